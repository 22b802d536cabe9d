//! Cases that run beside CUB on the same input, whose outputs must agree.

use crate::data;
use crate::harness::{Bench, HEADER, Result, Timing, Work, length_name, row, status};
use std::ffi::{c_int, c_void};
use warpiter::prelude::*;

/// CUB's histogram takes a copy of the bins for each block.
const SCRATCH_BYTES: usize = 8 << 30;

/// As in `call.cuh`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Call {
    scratch: *mut u8,
    bytes: usize,
    stream: *mut c_void,
    arrays: [*mut c_void; 5],
    numbers: [u64; 3],
}

pub struct Suite {
    name: &'static str,
    pub bench: Bench,
    filters: Vec<String>,
    scratch: Buffer<u8>,
}

impl Suite {
    /// Prints the header. If there are filters, a case is run only if its name has each comma-separated
    /// part of one.
    pub fn new(name: &'static str, filters: Vec<String>) -> Result<Self> {
        println!("{HEADER}");
        let bench = Bench::new(String::new())?;
        Ok(Self { name, scratch: bench.stream.zeros(SCRATCH_BYTES)?, bench, filters })
    }
}

/// The cases of one length and size of item.
pub struct Group<'a> {
    pub suite: &'a Suite,
    pub len: usize,
    pub item_bytes: usize,
}

/// A call to a peer: its name, arrays and numbers.
type Peer<'a> = (&'a str, &'a [*mut c_void], [usize; 3]);

impl Group<'_> {
    pub fn name(&self, case: &str) -> String {
        format!("{case}/{}B/{}", self.item_bytes, length_name(self.len))
    }

    pub fn wants(&self, case: &str) -> bool {
        let (filters, name) = (&self.suite.filters, self.name(case));
        filters.is_empty()
            || filters.iter().any(|filter| filter.split(',').all(|part| name.contains(part)))
    }

    /// Times a case.
    pub fn time(&self, ours: Work<'_>, (peer, arrays, numbers): Peer<'_>) -> Result<[f64; 2]> {
        let Suite { bench, scratch, .. } = self.suite;
        let mut call = Call {
            scratch: scratch.as_device_ptr(),
            bytes: scratch.len(),
            stream: bench.raw_stream().cast(),
            arrays: [std::ptr::null_mut(); 5],
            numbers: numbers.map(|number| number as u64),
        };
        call.arrays[..arrays.len()].copy_from_slice(arrays);
        // SAFETY: every peer has this signature.
        let peer: unsafe extern "C" fn(Call) -> c_int =
            unsafe { *bench.library.get(format!("{peer}_{}", self.item_bytes).as_bytes())? };
        // SAFETY: each case gives its peer the arrays that its source names, and keeps them alive.
        let theirs = &mut || status(unsafe { peer(call) });
        let timing = Timing::of(self.len);
        bench.time((timing, if timing == Timing::Idle { 100 } else { 9 }), [ours, theirs])
    }

    /// Times a memcpy that reads and writes `bytes` in all.
    pub fn time_memcpy(&self, bytes: usize) -> Result<f64> {
        let bench = &self.suite.bench;
        let (from, mut to) = (
            data::random::<u64>(&bench.stream, bytes / 16, 9, 0)?,
            bench.stream.zeros(bytes / 16)?,
        );
        bench.time_large(&mut || Ok(transform(&from, &mut to).run(&bench.stream)?))
    }

    /// Prints a case that reads and writes `bytes` in all.
    pub fn report(
        &self,
        case: &str,
        bytes: usize,
        [ours, peer]: [f64; 2],
        is_right: bool,
    ) -> Result<()> {
        let memcpy = self.time_memcpy(bytes)?;
        row(self.suite.name, &self.name(case), bytes, ours, Some(("cub", peer)), Some(memcpy));
        if is_right {
            Ok(())
        } else {
            Err(format!("{}: the outputs differ", self.name(case)).into())
        }
    }
}

pub fn at<T: DeviceValue>(buffer: &Buffer<T>) -> *mut c_void {
    buffer.as_device_ptr().cast()
}

/// Zeros for our output, and for the peer's.
pub fn outputs<T: DeviceValue>(s: &Stream, len: usize) -> Result<(Buffer<T>, Buffer<T>)> {
    Ok((s.zeros(len)?, s.zeros(len)?))
}

pub fn same<T: DeviceValue + PartialEq>(s: &Stream, y: &Buffer<T>, z: &Buffer<T>) -> Result<bool> {
    Ok(y.iter().zip(z).all(op!(<T: PartialEq> |pair: (T, T)| pair.0 == pair.1)).run(s)?)
}

/// Runs a case if it is wanted: its set-up, our job beside the peer, and then its size and its check.
macro_rules! case {
    ($g:ident, $name:expr; $(let $pattern:pat = $value:expr;)* => $job:expr, $peer:tt [$($array:ident),*] $numbers:expr; $bytes:expr, $is_right:expr) => {
        if $g.wants($name) {
            $(let $pattern = $value;)*
            let peer = ($peer, &[$(at(&$array)),*][..], $numbers);
            let times = $g.time(&mut || Ok($job.run(&$g.suite.bench.stream)?), peer)?;
            $g.report($name, $bytes, times, $is_right)?;
        }
    };
}

pub(crate) use case;
