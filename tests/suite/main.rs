//! One suite for every back end, checked against plain sequential Rust.
//!
//! Each test runs on `Device::best()`. Where that is the CPU, it also runs on the emulated block.

mod adaptors;
mod aggregations;
mod agreement;
mod alone;
mod axes;
mod bins;
mod calls;
mod captures;
mod copies;
mod cpu;
mod crates;
mod device_code;
mod driver;
mod each;
mod expansions;
mod failures;
mod feeds;
mod floats;
mod flow;
mod foreign;
mod groups;
mod halves;
mod histograms;
mod huge;
mod interop;
mod items;
mod iterators;
mod joins;
mod kernels;
mod layouts;
mod meaning;
mod methods;
mod ops;
mod panics;
mod partial;
mod parts;
mod processes;
mod random;
mod ranges;
mod recursion;
mod reduce;
mod reproducible;
mod scans;
mod scatters;
mod searches;
mod seeds;
mod segments;
mod selections;
mod sets;
mod sorts;
mod soundness;
mod streams;
mod transfers;
mod transform;
mod tuples;

#[path = "../common/mod.rs"]
mod common;

use common::{assert_error, compose, noise, then, words};
use std::fmt::Debug;
use warpiter::Result;
use warpiter::prelude::*;

/// Lengths around a run, a warp, a tile and the emulated grid.
const LENGTHS: [usize; 14] =
    [0, 1, 2, 15, 31, 33, 257, 1023, 2048, 4097, 16_384, 20_481, 50_000, 100_003];

/// Runs a test whose input is too large for the emulator.
fn on_best(test: impl Fn(&Stream) -> Result<()>) {
    test(&Device::best().unwrap().stream().unwrap()).unwrap();
}

/// The GPU of a test that is ignored where there is none.
fn gpu() -> Device {
    Some(Device::best().unwrap()).filter(Device::is_cuda).expect("this test needs a GPU")
}

fn on_gpu(test: impl Fn(&Stream) -> Result<()>) {
    test(&gpu().stream().unwrap()).unwrap();
}

fn everywhere(test: impl Fn(&Stream) -> Result<()>) {
    on_best(&test);
    if !Device::best().unwrap().is_cuda() {
        test(&Device::emulated().stream().unwrap()).unwrap();
    }
}

/// A size or a number of cases. Under a sanitizer, `WARPITER_SMALL_TESTS` has a GPU take the smaller.
fn sized(s: &Stream, on_gpu: usize, elsewhere: usize) -> usize {
    let is_large = s.device().is_cuda() && std::env::var_os("WARPITER_SMALL_TESTS").is_none();
    if is_large { on_gpu } else { elsewhere }
}

/// Seeded keys in runs of about `mean` items.
fn runs(len: usize, mean: u64) -> Vec<u8> {
    let steps = noise(mean).map(|bits| u8::from(bits % mean == 0));
    steps
        .scan(0u8, |key, step| {
            *key = key.wrapping_add(step);
            Some(*key)
        })
        .take(len)
        .collect()
}

/// The first `count` items of a buffer.
fn prefix<T: DeviceValue>(s: &Stream, items: &Buffer<T>, count: &Buffer<usize>) -> Result<Vec<T>> {
    items.slice(..count.to_vec(s)?[0])?.to_vec(s)
}

/// Checks that `op` maps `inputs` to what `expected` does.
#[track_caller]
fn check_map<T: DeviceValue, U: DeviceValue + PartialEq + Debug>(
    inputs: &[T],
    op: impl Op<(T,), Out = U>,
    expected: impl Fn(T) -> U,
) {
    let expected: Vec<U> = inputs.iter().copied().map(expected).collect();
    everywhere(|stream| {
        assert_eq!(stream.upload(inputs)?.iter().map(&op).to_vec().run(stream)?, expected);
        Ok(())
    });
}
