//! Segmented sort.

use super::{LONG, order_of, tied};
use crate::{assert_error, everywhere, noise, on_best, sized};
use warpiter::Result;
use warpiter::prelude::*;

/// Offsets to `len`, of segments whose seeded lengths are below each bound in turn.
fn offsets(len: usize, bounds: &[u64]) -> Vec<i32> {
    let lengths =
        noise(len as u64).zip(bounds.iter().cycle()).map(|(bits, bound)| (bits % bound) as i32);
    let ends = lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length)));
    ends.take_while(|&end| end < len as i32).chain([len as i32]).collect()
}

fn check(s: &Stream, offsets: &[i32]) -> Result<()> {
    let len = offsets[offsets.len() - 1] as usize;
    let (host, cuts) = (tied(1, len, 500), s.upload(offsets)?);
    let (mut x, mut y, mut order) = (s.upload(&host)?, s.zeros(len)?, s.zeros(len)?);
    segmented_sort(&x, &cuts, &mut y).values(CountingIterator::new(0u32), &mut order).run(s)?;
    let mut moved = s.upload(&(0..len as u32).collect::<Vec<_>>())?;
    segmented_sort_in_place(&mut x, &cuts).values(&mut moved).run(s)?;
    assert!(moved.to_vec(s)? == order.to_vec(s)?);
    let segments: Vec<_> =
        offsets.windows(2).flat_map(|ends| (ends[0]..ends[1]).map(|_| ends[0])).collect();
    let expected = order_of(len, |index| (segments[index], host[index]));
    assert!(order.to_vec(s)? == expected, "{len} items in {} segments", offsets.len() - 1);
    let expected: Vec<_> = expected.into_iter().map(|index| host[index as usize]).collect();
    assert!(x.to_vec(s)? == expected && y.to_vec(s)? == expected);
    Ok(())
}

#[test]
fn segments_of_every_length_are_sorted_stably() {
    everywhere(|s| {
        for bounds in [&[2][..], &[17], &[65], &[700], &[9000], &[3, 3, 40_000, 300]] {
            check(s, &offsets(if bounds.len() > 1 { 90_000 } else { 25_000 }, bounds))?;
        }
        [&[0][..], &[0, 0, 0], &[0, 1], &[0, 0, 36_000, 36_000]]
            .iter()
            .try_for_each(|offsets| check(s, offsets))
    });
    on_best(|s| check(s, &offsets(sized(s, LONG, 900_000), &[9, 9, 500, 6000, 90_000])));
}

#[test]
fn segments_can_start_anywhere_near_the_edge_of_a_tile() {
    on_best(|s| {
        // The length is a prime, so the starts meet every place in a tile.
        let lengths = 0..sized(s, 6000, 200) as i32;
        check(s, &lengths.map(|segment| segment * 5381).collect::<Vec<_>>())
    });
}

#[test]
fn short_segments_in_reverse_order_are_sorted() {
    everywhere(|s| {
        for size in [2, 13, 20, 21, 22, 43, 63, 64, 65] {
            let len = 2000 / size * size;
            let (host, offsets): (Vec<_>, Vec<_>) =
                ((0..len as u32).rev().collect(), (0..=len).step_by(size as usize).collect());
            let mut x = s.upload(&host)?;
            segmented_sort_in_place(&mut x, &s.upload::<i32>(&offsets)?).run(s)?;
            assert!(
                x.to_vec(s)?
                    .iter()
                    .eq(host.chunks(size as usize).flat_map(|segment| segment.iter().rev())),
                "{size}"
            );
        }
        Ok(())
    });
}

#[test]
fn bad_offsets_are_an_error() {
    everywhere(|s| {
        let (x, mut y) = (s.upload(&tied(2, 30_000, 99))?, s.zeros(30_000)?);
        let cases: [&[i32]; 6] = [
            &[30_001],
            &[-1, 30_000],
            &[29_999, 1],
            &[0, 30_001],
            &[0, 20_000, 9000, 30_000],
            &[0, -5, 30_000],
        ];
        for offsets in cases {
            segmented_sort(&x, &s.upload(offsets)?, &mut y)
                .values(CountingIterator::new(0u32), &mut s.zeros(30_000)?)
                .run(s)?;
            assert_error!(y.to_vec(s), BadOffsets);
            let mut z = s.zeros::<u32>(30_000)?;
            segmented_sort_in_place(&mut z, &s.upload(offsets)?).run(s)?;
            assert_error!(z.to_vec(s), BadOffsets);
        }
        assert_error!(segmented_sort_in_place(&mut y, &s.zeros::<i32>(0)?).run(s), BadOffsets);
        Ok(())
    });
}
