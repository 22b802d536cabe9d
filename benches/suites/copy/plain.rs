//! Plain copies, beside a memcpy and the peers.

use super::cases::{Case, buffer_len};
use super::{CUDA_COPY, Suite};
use crate::harness::{Result, row};
use std::ffi::{c_int, c_void};
use warpiter::prelude::*;

/// What the destination holds before a copy, and in its gaps after.
const POISON: u8 = 0xa5;

/// `Case` in `copy.cu`.
#[repr(C)]
#[derive(Default)]
struct RawCase {
    item_bytes: usize,
    rank: usize,
    shape: [usize; 32],
    strides: [[isize; 32]; 2],
    offsets: [isize; 2],
    lengths: [usize; 2],
}

type CopyFn = unsafe extern "C" fn(&RawCase, *const u8, *mut u8, *mut c_void) -> bool;
type CheckFn =
    unsafe extern "C" fn(&RawCase, *const u8, *mut u8, u8, *mut u32, *mut c_void) -> c_int;

impl RawCase {
    fn new(case: &Case) -> Self {
        let (sides, rank) = ([&case.from, &case.to], case.to.rank());
        let (offsets, lengths) = (sides.map(Layout::offset), sides.map(buffer_len));
        let mut raw =
            Self { item_bytes: case.item_bytes, rank, offsets, lengths, ..Self::default() };
        raw.shape[..rank].copy_from_slice(case.to.shape());
        raw.strides
            .iter_mut()
            .zip(sides)
            .for_each(|(raw, side)| raw[..rank].copy_from_slice(side.strides()));
        raw
    }
}

/// The layout in bytes. An item of any size is then an axis, which the planner merges again.
fn in_bytes(layout: &Layout, item_bytes: usize) -> Result<Layout> {
    let strides: Vec<_> =
        layout.strides().iter().map(|stride| stride * item_bytes as isize).chain([1]).collect();
    Ok(Layout::new(
        &[layout.shape(), &[item_bytes]].concat(),
        &strides,
        layout.offset() as usize * item_bytes,
    )?)
}

/// Waits for the driver to clear this much freed memory. Meanwhile even a memcpy is 10% slower.
fn settle(bytes: usize) {
    std::thread::sleep(std::time::Duration::from_secs_f64(0.1 + bytes as f64 / 150e9));
}

/// The microseconds of one case.
pub struct Times {
    pub ours: f64,
    pub memcpy: f64,
    pub peers: Vec<(String, f64)>,
}

impl Suite {
    pub fn time_plain(&mut self, case: &Case) -> Result<Times> {
        let (bench, raw) = (&self.bench, RawCase::new(case));
        let stream = &bench.stream;
        let [from_bytes, to_bytes] = raw.lengths.map(|len| len * case.item_bytes);
        let (x, mut y) =
            (self.noise(from_bytes.max(case.bytes()))?, stream.full(to_bytes, POISON)?);
        let (source, target, raw_stream) =
            (x.as_device_ptr(), y.as_device_ptr(), bench.raw_stream().cast());
        let check = |who: &str, y: &Buffer<u8>| -> Result<()> {
            let wrong = stream.zeros::<u32>(1)?;
            // SAFETY: the function has this signature, and both buffers have their layouts' items.
            let failure = unsafe {
                bench.library.get::<CheckFn>(b"check_copy")?(
                    &raw,
                    source,
                    target,
                    POISON,
                    wrong.as_device_ptr(),
                    raw_stream,
                )
            };
            let stray = y.iter().map(op!(|byte| byte ^ POISON)).max().run(stream)?;
            if failure != 0 || wrong.to_vec(stream)? != [0] || stray != Some(0) {
                return Err(format!("{}: the output of {who} is wrong", case.name).into());
            }
            Ok(())
        };

        let (from, to) =
            (in_bytes(&case.from, case.item_bytes)?, in_bytes(&case.to, case.item_bytes)?);
        let copy = |y: &mut Buffer<u8>| {
            transform(x.view(from.clone())?, y.view_mut(to.clone())?).run(stream)
        };
        let ours = bench.time_large(&mut || Ok(copy(&mut y)?))?;
        check("warpiter", &y)?;

        let mut peers = Vec::new();
        // SAFETY: these functions have this signature, and get the buffers of their case.
        unsafe {
            let copy = bench.library.get::<CopyFn>(format!("copy_{}", case.item_bytes).as_bytes());
            if let Some(copy) =
                copy.ok().filter(|_| self.peers.iter().any(|peer| peer == CUDA_COPY))
                && copy(&raw, source, target, raw_stream)
            {
                let run = &mut || {
                    copy(&raw, source, target, raw_stream)
                        .then_some(())
                        .ok_or("cuda::copy failed".into())
                };
                peers.push((CUDA_COPY.to_owned(), bench.time_large(run)?));
                check(CUDA_COPY, &y)?;
            }
        }
        let memcpy = bench.time_large(&mut || {
            Ok(transform(x.slice(..case.bytes())?, y.slice_mut(..case.bytes())?).run(stream)?)
        })?;
        drop((x, y));
        self.release_memory()?;
        settle(from_bytes + to_bytes);
        peers.extend(self.python.ask(&format!("copy\t{}", case.fields()))?);
        if self.python.is_running() {
            settle(from_bytes + to_bytes + 6 * case.bytes());
        }
        Ok(Times { ours, memcpy, peers })
    }

    pub fn report(&mut self, suite: &str, case: &Case, Times { ours, memcpy, peers }: Times) {
        let print = |peer| row(suite, &case.name, 2 * case.bytes(), ours, peer, Some(memcpy));
        peers.iter().for_each(|(peer, time)| print(Some((peer.as_str(), *time))));
        if peers.is_empty() {
            print(None);
        }
        self.shares.push((memcpy / ours, peers.iter().map(|peer| peer.1 / ours).reduce(f64::min)));
    }
}
