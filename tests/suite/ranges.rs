//! Segments with separate starts and ends, and the results of groups in new buffers.

use crate::{assert_error, compose, everywhere, noise, then, words};
use warpiter::prelude::*;

#[test]
fn ranges_can_overlap_be_empty_and_come_in_any_order() {
    everywhere(|s| {
        let items = words(5, 9000);
        let x = s.upload(&items)?;
        for (count, longest) in [(0, 1), (1, 1), (50, 1), (2000, 3), (300, 70), (5, 4000)] {
            let range =
                |bits: u64| ((bits % 5000) as u32, (bits % 5000 + (bits >> 20) % longest) as i64);
            let (starts, ends): (Vec<_>, Vec<_>) = noise(longest).take(count).map(range).unzip();
            let ranges = Ranges::build(&s.upload(&starts)?, &s.upload(&ends)?).run(s)?;
            let mut totals = s.zeros(count)?;
            segmented_reduce(
                x.iter().gather(ranges.positions()),
                ranges.offsets(),
                &mut totals,
                compose(),
                7,
            )
            .run(s)?;
            let fold = |(&start, &end)| {
                items[start as usize..end as usize].iter().fold(7, |a, &b| then(a, b))
            };
            assert_eq!(totals.to_vec(s)?, starts.iter().zip(&ends).map(fold).collect::<Vec<_>>());
        }
        Ok(())
    });
}

#[test]
fn bad_ranges_are_refused() {
    everywhere(|s| {
        let build = |starts: &[i64], ends: &[i64]| {
            Ranges::build(&s.upload(starts)?, &s.upload(ends)?).run(s)
        };
        assert_error!(build(&[0, 3], &[1, 2]), BadOffsets);
        assert_error!(build(&[-2], &[-1]), BadOffsets);
        assert_error!(build(&[0, 3], &[1]), LengthMismatch { .. });
        assert_error!(build(&[0; 3], &[i64::MAX; 3]), Overflow { .. });
        let (x, ranges) = (s.zeros::<u32>(4)?, build(&[3], &[5])?);
        assert_error!(
            x.iter().gather(ranges.positions()).to_vec().run(s),
            BadIndex { index: Some(4), len: 4, .. }
        );
        Ok(())
    });
}

#[test]
fn groups_and_windows_end_in_new_buffers() {
    everywhere(|s| {
        let (x, offsets) = (s.upload(&[9u32, 3, 1, 2, 8, 7])?, s.upload(&[1u32, 4, 5, 0])?);
        let (rows, count) = (x.iter().rows(3), s.upload(&[3usize])?);
        assert_eq!(rows.scan(Sum).to_buffer().run(s)?.to_vec(s)?, [9, 12, 13, 2, 10, 17]);
        assert_eq!(rows.argsort().to_vec().run(s)?, [2, 1, 0, 0, 2, 1]);
        assert_eq!(rows.top_k(1).to_vec().run(s)?, [(0, 9), (1, 8)]);
        assert_eq!(x.iter().windows(5).sum().to_vec().run(s)?, [23, 21]);
        assert_eq!(x.iter().windows(7).sum().to_vec().run(s)?, []);
        let segments = x.iter().segments(offsets.iter().take(&count));
        assert_eq!(segments.sum().to_buffer().run(s)?.to_vec(s)?, [6, 8]);
        assert_eq!(segments.sort().to_buffer().run(s)?.to_vec(s)?, [1, 2, 3, 8]);
        assert_error!(
            x.iter().segments(offsets.iter().take(&s.upload(&[4usize])?)).sort().to_vec().run(s),
            BadOffsets
        );
        Ok(())
    });
}

#[test]
fn an_expansion_can_be_searched() {
    everywhere(|s| {
        let all = CountingIterator::new(0u32)
            .take(300)
            .expand(op!(|v| v))
            .map(op!(|(v, k)| v * 1000 + k as u32));
        assert_eq!(all.minmax().run(s)?, Some((1000, 299_298)));
        for (least, found) in [(200, Some(201_200)), (299, None)] {
            let is_late = op!(|v: u32| v % 1000 >= least);
            assert_eq!(all.find(is_late).run(s)?, found);
            assert_eq!(all.any(is_late).run(s)?, found.is_some());
            assert_eq!(all.all(op!(|v| v % 1000 < least)).run(s)?, found.is_none());
        }
        Ok(())
    });
}
