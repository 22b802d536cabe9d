//! Seeded random inputs, made on the device.

use crate::harness::Result;
use warpiter::bounds::CastTo;
use warpiter::prelude::*;

/// Random numbers below `modulus`, or of 64 bits if that is 0, cast to `T`.
pub fn random<T: DeviceValue>(s: &Stream, len: usize, seed: u64, modulus: u64) -> Result<Buffer<T>>
where
    u64: CastTo<T>,
{
    let bits = CountingIterator::new(seed << 40).take(len).map(op!(|index: u64| {
        let bits = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let bits = (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (bits ^ bits >> 29).checked_rem(modulus).unwrap_or(bits ^ bits >> 29)
    }));
    collect(s, bits.cast())
}

pub fn collect<I: DeviceIterator + Copy>(s: &Stream, items: I) -> Result<Buffer<I::Item>> {
    let len = items.count().run(s)?;
    let mut buffer = s.zeros(len)?;
    transform(items, &mut buffer).run(s)?;
    Ok(buffer)
}

/// Keys in runs of about `mean` items.
pub fn runs<T: DeviceValue>(s: &Stream, len: usize, mean: u64) -> Result<Buffer<T>>
where
    u64: CastTo<T>,
{
    let mut steps =
        collect(s, random::<u64>(s, len, 3, mean)?.iter().map(op!(|v| u64::from(v == 0))))?;
    inclusive_scan_in_place(&mut steps, Sum).run(s)?;
    collect(s, steps.iter().cast())
}

/// Ascending items that spread over most of their type's range.
pub fn sorted<T: DeviceValue>(s: &Stream, len: usize, seed: u64) -> Result<Buffer<T>>
where
    u64: CastTo<T>,
{
    let (mut gaps, shift) =
        (random::<u64>(s, len, seed, u64::MAX / len as u64)?, 64 - 8 * size_of::<T>());
    inclusive_scan_in_place(&mut gaps, Sum).run(s)?;
    collect(s, gaps.iter().map(op!(|v| v >> shift)).cast())
}

/// Offsets from 0 to `len`, of a segment of `first` items and then of segments of up to `longest`.
pub fn offsets(s: &Stream, len: usize, first: usize, longest: usize) -> Result<Buffer<i32>> {
    let count = 2 * (len - first) / longest + 2;
    let mut sums = random::<u64>(s, count, 4, longest as u64 + 1)?;
    inclusive_scan_in_place(&mut sums, Sum).run(s)?;
    let offsets = sums.iter().enumerate().map(op!(|(index, sum)| match index {
        0 => 0,
        _ if index + 1 == count => len as i32,
        _ => (first + sum as usize).min(len) as i32,
    }));
    collect(s, offsets)
}
