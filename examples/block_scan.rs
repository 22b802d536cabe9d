//! A running total along each row of a matrix, by a kernel that gives each row a block.

use warpiter::kernel::*;
use warpiter::prelude::*;

/// The neighbouring items that each thread has at a time.
const ITEMS: usize = 8;

#[kernel]
fn scan_rows<T>(
    input: &[T],
    output: &[Slot<T>],
    width: usize,
    zero: T,
    add: impl Fn(T, T) -> T,
    #[shared] stage: &Stage<T, ITEMS>,
) {
    let first = thread::block_idx().x * width;
    let (input, output) = (&input[first..][..width], &output[first..][..width]);
    let mut carry = zero;
    for start in (0..width).step_by(thread::block_dim().x * ITEMS) {
        let mut items = stage.load(input, start, zero);
        for k in 1..ITEMS {
            items[k] = add(items[k - 1], items[k]);
        }
        let before;
        (before, carry) = block::exclusive_scan(items[ITEMS - 1], carry, &add);
        stage.store(items.map(|item| add(before, item)), output, start);
    }
}

fn main() -> warpiter::Result<()> {
    let (stream, rows, width) = (Device::best()?.stream()?, 40, 5000);
    let host: Vec<u64> = (0..rows * width).map(|index| (index % 97) as u64).collect();
    let (input, mut output) = (stream.upload(&host)?, stream.zeros(host.len())?);
    scan_rows(Launch::new(rows, 128), &input, &mut output, width, 0, Sum).run(&stream)?;

    for (row, totals) in host.chunks(width).zip(output.to_vec(&stream)?.chunks(width)) {
        let expected = row.iter().scan(0, |total, item| {
            *total += item;
            Some(*total)
        });
        assert!(expected.eq(totals.iter().copied()));
    }
    println!("scanned {rows} rows of {width} on {}", stream.device());
    Ok(())
}
