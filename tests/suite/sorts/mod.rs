//! Sorts, against the standard library's stable ones.

mod floats;
mod merge;
mod radix;
mod segmented;
mod top;

use crate::words;
use warpiter::prelude::*;

/// Lengths around a warp's batch and the tiles, and of more tiles than a portion of the emulator's.
const LENGTHS: [usize; 10] = [0, 1, 2, 33, 257, 2048, 2049, 5376, 10_753, 70_001];
/// More tiles than a GPU runs at once.
const LONG: usize = 9_000_001;

/// Seeded keys with many ties, all of whose bytes vary.
fn tied(seed: u64, len: usize, distinct: u32) -> Vec<u32> {
    words(seed, len).into_iter().map(|v| (v % distinct).wrapping_mul(0x9e37_79b1)).collect()
}

fn sorted_by_key<T: Clone, K: Ord>(items: &[T], key: impl FnMut(&T) -> K) -> Vec<T> {
    let mut items = items.to_vec();
    items.sort_by_key(key);
    items
}

/// The indices of the items in order.
fn order_of<K: Ord>(len: usize, key: impl Fn(usize) -> K) -> Vec<u32> {
    sorted_by_key(&(0..len as u32).collect::<Vec<_>>(), |&index| key(index as usize))
}

fn bits(floats: Vec<f32>) -> Vec<u32> {
    floats.into_iter().map(f32::to_bits).collect()
}

#[test]
fn scratch_is_a_copy_and_at_most_a_tenth_more() {
    crate::on_best(|s| {
        for len in [1 << 20, 3_000_000, 1 << 23] {
            let (mut bytes, mut keys, mut values) =
                (s.zeros::<u8>(len)?, s.zeros::<u64>(len)?, s.zeros::<u32>(len)?);
            let offsets = s.upload(&[0, len as i32])?;
            let needs = [
                (bytes.sort().scratch_bytes()?, 1),
                (values.sort().scratch_bytes()?, 4),
                (radix_sort_in_place((&mut keys, &mut values)).scratch_bytes()?, 12),
                (merge_sort_in_place(&mut values, Less).scratch_bytes()?, 4),
                (segmented_sort_in_place(&mut values, &offsets).scratch_bytes()?, 4),
                (top_k(&values, &mut s.zeros(1000)?).scratch_bytes()?, 4),
            ];
            for (needed, item_bytes) in needs {
                assert!(
                    needed <= len * item_bytes * 11 / 10,
                    "{needed} bytes for {len} of {item_bytes}"
                );
            }
        }
        Ok(())
    });
}

#[test]
fn lent_scratch_can_hold_anything_and_start_anywhere() {
    crate::everywhere(|s| {
        let host = words(4, 12_000);
        let (x, expected) = (s.upload(&host)?, sorted_by_key(&host, |&v| v));
        macro_rules! check {
            ($y:ident, $job:expr, $expected:expr) => {
                let mut $y = s.zeros::<u32>($expected.len())?;
                let needed = $job.scratch_bytes()?;
                let mut memory = s.full(needed + 6, 0x7fu8)?;
                $job.scratch(memory.slice_mut(3..needed + 3)?).run(s)?;
                assert_eq!($y.to_vec(s)?, $expected);
                let memory = memory.to_vec(s)?;
                assert_eq!([&memory[..3], &memory[needed + 3..]], [[0x7f; 3]; 2]);
            };
        }
        check!(y, radix_sort(&x, &mut y), expected);
        check!(y, merge_sort(&x, &mut y, Less), expected);
        check!(y, top_k(&x, &mut y).ascending(), expected[..50]);
        check!(y, argsort(&x, &mut y), order_of(host.len(), |index| host[index]));
        Ok(())
    });
}
