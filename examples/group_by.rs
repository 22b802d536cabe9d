//! The mean of each key's values, as `SELECT key, AVG(value) GROUP BY key` gives it.

use std::collections::HashMap;
use std::time::Instant;
use warpiter::prelude::*;

const KEYS: usize = 50_000;

/// A row of the table: a customer, and what they spent in cents.
#[device]
fn row(index: u64, keys: usize) -> (u32, u32) {
    let bits = (index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 8;
    ((bits % keys as u64) as u32, (bits >> 40) as u32)
}

fn main() -> warpiter::Result<()> {
    let device = Device::best()?;
    let (stream, rows) = (device.stream()?, if device.is_cuda() { 100_000_000 } else { 2_000_000 });
    let (mut keys, mut values) = (stream.zeros(rows)?, stream.zeros(rows)?);
    transform(
        CountingIterator::new(0).map(op!(|index| row(index, KEYS))),
        (&mut keys, &mut values),
    )
    .run(&stream)?;

    let (mut groups, mut totals) = (stream.zeros(KEYS)?, stream.zeros(KEYS)?);
    let mut count = stream.zeros(1)?;
    let mut group_by = || {
        let tallies =
            keys.iter().zip(&values).map(op!(|(key, value)| (key, (u64::from(value), 1u32))));
        tallies
            .group_reduce(Sum)
            .sorted()
            .store((&mut groups, &mut totals), &mut count)
            .run(&stream)?;
        stream.synchronize()
    };
    // The first run loads the kernels.
    group_by()?;
    let start = Instant::now();
    group_by()?;
    let elapsed = start.elapsed();

    let mut expected = HashMap::<u32, (u64, u32)>::new();
    for (key, value) in (0..rows as u64).map(|index| row(index, KEYS)) {
        let (sum, rows) = expected.entry(key).or_default();
        (*sum, *rows) = (*sum + u64::from(value), *rows + 1);
    }
    let means = totals.iter().map(op!(|(sum, rows)| sum as f64 / f64::from(rows)));
    let found = groups.iter().zip(means).take(&count).to_vec().run(&stream)?;
    assert_eq!(found.len(), expected.len());
    assert!(found.is_sorted_by(|a, b| a.0 < b.0));
    for (key, mean) in &found {
        assert_eq!(*mean, expected[key].0 as f64 / f64::from(expected[key].1));
    }
    println!("{} groups of {rows} rows in {elapsed:.1?} on {device}", found.len());
    Ok(())
}
