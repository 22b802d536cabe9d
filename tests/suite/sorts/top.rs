//! Top-k.

use super::{LONG, order_of, tied};
use crate::{assert_error, everywhere, on_best, sized, words};
use warpiter::Result;
use warpiter::prelude::*;

fn check(s: &Stream, host: &[u32], ks: &[usize]) -> Result<()> {
    let (x, expected) = (s.upload(host)?, order_of(host.len(), |index| !host[index]));
    for &k in ks {
        let (mut y, mut indices) = (s.zeros(k)?, s.zeros::<u32>(k)?);
        top_k(&x, &mut y).indices(&mut indices).run(s)?;
        assert!(indices.to_vec(s)? == expected[..k], "{k} of {}", host.len());
        assert!(
            y.to_vec(s)?.into_iter().eq(expected[..k].iter().map(|&index| host[index as usize]))
        );

        top_k(&x, &mut y).unsorted().indices(&mut indices).run(s)?;
        let (mut found, mut wanted) = (indices.to_vec(s)?, expected[..k].to_vec());
        assert!(y.to_vec(s)?.into_iter().eq(found.iter().map(|&index| host[index as usize])));
        found.sort();
        wanted.sort();
        assert!(found == wanted, "{k} of {} in any order", host.len());
    }
    Ok(())
}

#[test]
fn the_greatest_come_first_and_the_first_of_equals() {
    everywhere(|s| {
        check(s, &[], &[0])?;
        check(s, &tied(1, 700, 50), &[0, 1, 33, 700])?;
        for host in [words(2, 40_000), tied(3, 40_000, 3), vec![7; 40_000], (0..40_000).collect()] {
            check(s, &host, &[1, 400])?;
        }
        check(s, &tied(4, 40_000, 999), &[4000, 9000, 20_000])
    });
    on_best(|s| {
        let len = sized(s, LONG, 900_000);
        check(s, &tied(5, len, 100_000), &[1, 1000, 6000, 100_000, len / 4])
    });
}

#[test]
fn a_sample_that_misleads_is_drawn_again() {
    // About one sample in a thousand does, so a GPU meets several.
    on_best(|s| {
        let (len, mut y) = (20_000, s.zeros(300)?);
        for seed in 0..sized(s, 20_000, 20) as u64 {
            let mut indices = s.zeros(300)?;
            let x = ShuffleIterator::new(len, seed);
            top_k(x, &mut y).indices(&mut indices).ascending().run(s)?;
            let found = x.gather::<&Buffer<u32>>(&indices).zip(&y).enumerate();
            assert!(found.all(op!(|(slot, (a, b))| a == slot && b == slot)).run(s)?);
        }
        Ok(())
    });
}

#[test]
fn buckets_are_counted_afresh_with_each_sample() {
    on_best(|s| {
        let (len, mut y) = (60_000, s.zeros(5000)?);
        for seed in 0..sized(s, 8000, 5) as u64 {
            top_k(ShuffleIterator::new(len, seed), &mut y).ascending().unsorted().run(s)?;
            y.sort().run(s)?;
            assert!(y.iter().enumerate().all(op!(|(slot, v)| v == slot)).run(s)?);
        }
        Ok(())
    });
}

#[test]
fn indices_alone_can_be_taken_by_any_key() {
    everywhere(|s| {
        let host = words(6, 5000);
        let (x, mut indices) = (s.upload(&host)?, s.zeros::<u32>(20)?);
        let job =
            top_k(&x, DiscardIterator::new()).by_key(op!(|v| (v % 3 == 0, v as i16))).ascending();
        job.indices(&mut indices).run(s)?;
        assert_eq!(
            indices.to_vec(s)?,
            order_of(5000, |index| (host[index].is_multiple_of(3), host[index] as i16))[..20]
        );
        assert_error!(
            top_k(&x, &mut s.zeros(5001)?).ascending().run(s),
            TooShort { asked: 5001, len: 5000 }
        );
        Ok(())
    });
}
