//! `transform`, `update` and `fill`.

use crate::{LENGTHS, assert_error, everywhere, noise};
use warpiter::prelude::*;

#[test]
fn every_length_and_alignment_leaves_the_neighbours() {
    let host: Vec<u8> = noise(7).map(|bits| bits as u8).take(100_010).collect();
    everywhere(|s| {
        let x = s.upload(&host)?;
        for (len, (from, to)) in
            LENGTHS.into_iter().flat_map(|len| [(0, 0), (5, 1), (2, 3)].map(|at| (len, at)))
        {
            let (mut y, mut expected) = (s.full(len + 8, -1.0f32)?, vec![-1.0; len + 8]);
            transform(x.slice(from..from + len)?.iter().cast(), y.slice_mut(to..to + len)?)
                .run(s)?;
            (0..len).for_each(|i| expected[to + i] = host[from + i].into());
            assert_eq!(y.to_vec(s)?, expected, "{len} from {from} to {to}");
        }
        Ok(())
    });
}

#[test]
fn copies_at_all_offsets() {
    let host: Vec<u16> = (0..1030).collect();
    everywhere(|s| {
        let x = s.upload(&host)?;
        for (from, to) in (0..64).map(|both| (both / 8, both % 8)) {
            let mut expected = vec![9999; 1030];
            expected[to..][..1000].copy_from_slice(&host[from..][..1000]);
            let (mut y, mut z, source) =
                (s.full(1030, 9999u16)?, s.full(1030, 9999u16)?, x.slice(from..from + 1000)?);
            transform(source, y.slice_mut(to..to + 1000)?).run(s)?;
            transform(source.iter().cast(), z.slice_mut(to..to + 1000)?).run(s)?;
            assert!(y.to_vec(s)? == expected && z.to_vec(s)? == expected, "from {from} to {to}");
        }
        assert_eq!(x.slice(1..1001)?.iter().cast::<u64>().sum().run(s)?, 500_500);
        Ok(())
    });
}

#[test]
fn update_works_in_place() {
    everywhere(|s| {
        let host: Vec<f32> = (0..5000).map(|i| i as f32).collect();
        let (x, mut u, mut r, a) =
            (s.upload(&host)?, s.full(5000, 1.0f32)?, s.full(5000, 7u8)?, 2.0);
        update(&mut u, &x, op!(|y, x| a * x + y)).run(s)?;
        update(
            (&mut u, &mut r),
            CountingIterator::new(0u32),
            op!(|(u, r), i| (u + r as f32, i as u8)),
        )
        .run(s)?;
        assert!(u.to_vec(s)?.iter().zip(&host).all(|(u, x)| *u == 2.0 * x + 8.0));
        assert!(r.to_vec(s)?.into_iter().eq((0..5000).map(|i| i as u8)));

        let mut y = s.upload(&[1, 2, 3, 4, 5])?;
        let mut odd_places = y.view_mut(Layout::new(&[2], &[2], 1)?)?;
        update(odd_places.reborrow(), CountingIterator::new(10), op!(|y, i| y * i)).run(s)?;
        assert_eq!(strided_iter(odd_places.as_view()).to_vec().run(s)?, [20, 44]);
        let (left, right) = y.as_slice_mut().slice(1..)?.split_at(2)?;
        transform(left.as_slice(), right).run(s)?;
        assert_eq!(y.to_vec(s)?, [1, 20, 3, 20, 3]);
        Ok(())
    });
}

#[test]
fn lengths_must_agree_and_nothing_is_written_if_not() {
    everywhere(|s| {
        let (x, mut y, mut z) = (s.upload(&[1, 2, 3])?, s.zeros::<i32>(4)?, s.zeros::<i32>(2)?);
        assert_error!(transform(&x, &mut y).run(s), LengthMismatch { expected: 4, found: 3 });
        assert_error!(transform(&x, &mut z).run(s), LengthMismatch { expected: 2, found: 3 });
        assert_error!(fill((&mut y, &mut z), (1, 1)).run(s), LengthMismatch { .. });
        assert_eq!([y.to_vec(s)?, z.to_vec(s)?].concat(), [0; 6]);
        Ok(())
    });
}
