//! One suite for every back end, checked against plain sequential Rust.
//!
//! Each test runs on `Device::best()`. Where that is the CPU, it also runs on the emulated block.

mod adaptors;
mod aggregations;
mod agreement;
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

/// Seeded random bits.
fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (seed << 32..).map(|i| {
        let bits = (i + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 7
    })
}

/// Seeded random words.
fn words(seed: u64, len: usize) -> Vec<u32> {
    noise(seed).take(len).map(|bits| bits as u32).collect()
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

/// Applies one affine map after another, each an odd factor and an addend of 16 bits. It is
/// associative, and every operand and its place matter.
#[device]
fn then(f: u32, g: u32) -> u32 {
    let factor = (g >> 16 | 1) & 0xffff;
    (((f >> 16 | 1) * factor) << 16) | (((f & 0xffff) * factor + (g & 0xffff)) & 0xffff)
}

fn compose() -> impl Op<(u32, u32), Out = u32> + Copy {
    op!(|f, g| then(f, g))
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

/// Checks that a result is an error of this form.
macro_rules! assert_error {
    ($result:expr, $($pattern:tt)*) => {
        match $result.map(drop) {
            Err(warpiter::Error::$($pattern)*) => {}
            other => panic!("expected {}, got {other:?}", stringify!($($pattern)*)),
        }
    };
}
use assert_error;
