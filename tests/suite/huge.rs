//! More than 2^32 items. Only a GPU has the time for most of these.

use crate::{on_best, on_gpu};
use warpiter::prelude::*;

const LEN: usize = (1 << 32) + 5;

#[test]
fn counts_do_not_wrap_at_32_bits() {
    on_best(|s| test_bulk::count_between(s, 1, LEN).map(|count| assert_eq!(count, LEN - 1)));
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn indices_do_not_wrap_at_32_bits() {
    on_gpu(|s| {
        let (mut x, mut y) = (s.zeros::<u8>(LEN)?, s.zeros::<u8>(LEN)?);
        let (mut count, mut pair) = (s.zeros::<usize>(1)?, s.zeros::<usize>(3)?);
        let at =
            |x: &Buffer<u8>, index: usize| x.slice(index..=index)?.to_vec(s).map(|item| item[0]);
        fill(x.slice_mut(2..3)?, 1).run(s)?;
        fill(x.slice_mut(LEN - 1..)?, 1).run(s)?;
        inclusive_scan_in_place(&mut x, Sum).run(s)?;
        assert_eq!([at(&x, 1)?, at(&x, 2)?, at(&x, LEN - 2)?, at(&x, LEN - 1)?], [0, 1, 1, 2]);

        assert_eq!(x.iter().argmax().run(s)?, Some((LEN - 1, 2)));
        assert_eq!(x.iter().position(op!(|v| v == 2)).run(s)?, Some(LEN - 1));
        run_length_encode(&x, y.slice_mut(..3)?, &mut pair, &mut count).run(s)?;
        assert_eq!(pair.to_vec(s)?, [2, LEN - 3, 1]);
        histogram_even(&x, &mut pair, 0..3).run(s)?;
        assert_eq!(pair.to_vec(s)?, [2, LEN - 3, 1]);
        upper_bound(&x, CountingIterator::new(0), &mut pair).run(s)?;
        assert_eq!(pair.to_vec(s)?, [2, LEN - 1, LEN]);
        segmented_reduce(x.iter().cast(), &s.upload(&[0, 3, LEN - 1, LEN])?, &mut pair, Sum, 0)
            .run(s)?;
        assert_eq!(pair.to_vec(s)?, [1, LEN - 4, 2]);
        select(&x, &mut y, &mut count, op!(|v| v > 0)).run(s)?;
        assert_eq!((count.to_vec(s)?[0], at(&y, LEN - 4)?, at(&y, LEN - 3)?), (LEN - 2, 1, 2));
        merge(x.slice(4..)?, x.slice(..4)?, &mut y).run(s)?;
        assert!(x.iter().zip(&y).all(op!(|(a, b)| a == b)).run(s)?);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn more_than_2_to_the_32_keys_are_sorted() {
    on_gpu(|s| {
        // An odd factor gives each `u32` once, and then five of them again.
        let keys = CountingIterator::new(0usize)
            .take(LEN)
            .map(op!(|i| (i as u32).wrapping_mul(0x9e37_79b1)));
        let mut again = keys.take(5).to_vec().run(s)?;
        again.sort();
        let (again, mut y) = (&s.upload(&again)?, s.zeros::<u32>(LEN)?);
        let is_right = op!(|(slot, key): (usize, u32)| {
            let earlier = again.iter().filter(|&&twice| twice < key).count();
            slot == key as usize + earlier
                || again.contains(&key) && slot == key as usize + earlier + 1
        });
        radix_sort(keys, &mut y).run(s)?;
        assert!(y.iter().enumerate().all(is_right).run(s)?);
        fill(&mut y, 0).run(s)?;
        merge_sort(keys, &mut y, Less).run(s)?;
        assert!(y.iter().enumerate().all(is_right).run(s)?);
        let (mut greatest, mut index) = (s.zeros(1)?, s.zeros::<usize>(1)?);
        top_k(&y, &mut greatest).indices(&mut index).run(s)?;
        assert_eq!((greatest.to_vec(s)?[0], index.to_vec(s)?[0]), (u32::MAX, LEN - 1));
        // One bin has more than 2^32 of these.
        drop(y);
        let mut flags = s.zeros::<u8>(LEN)?;
        fill(flags.slice_mut(..2)?, 1).run(s)?;
        flags.sort().run(s)?;
        assert_eq!(flags.iter().position(op!(|v| v == 1)).run(s)?, Some(LEN - 2));
        Ok(())
    });
}
