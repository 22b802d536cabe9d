//! The `algorithms` suite. Each case runs beside CUB on the same input, and their outputs must agree.

mod cases;
mod data;

use crate::harness::{Bench, HEADER, Pace, Result, Work, large, row};
use std::ffi::{c_int, c_void};
use warpiter::prelude::*;

const SMALL: usize = 1 << 20;
/// CUB's histogram takes a copy of the bins for each block.
const SCRATCH_BYTES: usize = 8 << 30;

/// As in `algorithms.cu`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Call {
    scratch: *mut u8,
    bytes: usize,
    stream: *mut c_void,
    arrays: [*mut c_void; 5],
    numbers: [u64; 3],
}

struct Suite {
    bench: Bench,
    filters: Vec<String>,
    scratch: Buffer<u8>,
}

/// The cases of one length and size of item.
struct Group<'a> {
    suite: &'a Suite,
    len: usize,
    item_bytes: usize,
}

/// A call to a peer: its name, arrays and numbers.
type Peer<'a> = (&'a str, &'a [*mut c_void], [usize; 3]);

impl Group<'_> {
    fn name(&self, case: &str) -> String {
        format!("{case}/{}B/2^{}", self.item_bytes, self.len.ilog2())
    }

    fn wants(&self, case: &str) -> bool {
        let (filters, name) = (&self.suite.filters, self.name(case));
        filters.is_empty() || filters.iter().any(|filter| name.contains(filter))
    }

    /// Times a case.
    fn time(&self, ours: Work<'_>, (peer, arrays, numbers): Peer<'_>) -> Result<[f64; 2]> {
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
        // SAFETY: each case gives its peer the arrays that it has in `algorithms.cu`, and keeps them alive.
        let theirs = &mut || match unsafe { peer(call) } {
            0 => Ok(()),
            code => Err(format!("the peer failed with CUDA error {code}").into()),
        };
        let pace = if self.len <= SMALL { (Pace::Idle, 100) } else { (Pace::Queued, 9) };
        bench.time(pace, [ours, theirs])
    }

    /// Prints a case that reads and writes `bytes` in all.
    fn report(
        &self,
        case: &str,
        bytes: usize,
        [ours, peer]: [f64; 2],
        is_right: bool,
    ) -> Result<()> {
        let bench = &self.suite.bench;
        let (from, mut to) = (
            data::random::<u64>(&bench.stream, bytes / 16, 9, 0)?,
            bench.stream.zeros(bytes / 16)?,
        );
        let memcpy = bench.time_large(&mut || Ok(transform(&from, &mut to).run(&bench.stream)?))?;
        row("algorithms", &self.name(case), bytes, ours, Some(("cub", peer)), Some(memcpy));
        if is_right {
            Ok(())
        } else {
            Err(format!("{}: the outputs differ", self.name(case)).into())
        }
    }
}

pub fn run(filters: Vec<String>) -> Result<()> {
    println!("{HEADER}");
    let bench = Bench::new(String::new())?;
    let suite = &Suite { scratch: bench.stream.zeros(SCRATCH_BYTES)?, bench, filters };
    for len in [SMALL, large()] {
        cases::all::<u8>(&Group { suite, len, item_bytes: 1 })?;
        cases::all::<u32>(&Group { suite, len, item_bytes: 4 })?;
        cases::float_sum::<f32>(&Group { suite, len, item_bytes: 4 })?;
        cases::all::<u64>(&Group { suite, len, item_bytes: 8 })?;
        cases::float_sum::<f64>(&Group { suite, len, item_bytes: 8 })?;
    }
    Ok(())
}
