//! Tuples of inputs and outputs: their adaptors, broadcasting, and parts that are discarded.

use crate::{assert_error, everywhere, words};
use warpiter::prelude::*;

#[test]
fn eight_inputs_go_to_eight_outputs() {
    everywhere(|s| {
        let host = words(1, 3001);
        let (x, bytes) =
            (s.upload(&host)?, s.upload(&host)?.iter().cast::<u8>().to_buffer().run(s)?);
        let (mut a, mut b, mut c, mut d) =
            (s.zeros(3001)?, s.zeros(3001)?, s.zeros(3001)?, s.zeros(3001)?);
        let (mut e, mut f, mut g, mut h) =
            (s.zeros(3001)?, s.zeros(3001)?, s.zeros(3001)?, s.zeros(3001)?);
        let inputs = (
            &x,
            &bytes,
            CountingIterator::new(0u16),
            x.iter().rev(),
            ConstantIterator::new(true),
            x.iter().cast::<u64>(),
            &x,
            &bytes,
        );
        inputs.store((&mut a, &mut b, &mut c, &mut d, &mut e, &mut f, &mut g, &mut h)).run(s)?;
        radix_sort_in_place((&mut a, &mut b, &mut c, &mut d, &mut e, &mut f, &mut g, &mut h))
            .by_key(op!(|row| row.7))
            .run(s)?;
        let row = |(k, &v): (usize, &u32)| {
            (v, v as u8, k as u16, host[3000 - k], true, u64::from(v), v, v as u8)
        };
        let mut expected: Vec<_> = host.iter().enumerate().map(row).collect();
        expected.sort_by_key(|row| row.7);
        assert_eq!((&a, &b, &c, &d, &e, &f, &g, &h).to_vec().run(s)?, expected);
        Ok(())
    });
}

#[test]
fn a_tuple_takes_adaptors() {
    everywhere(|s| {
        let (x, y) = (s.upload(&[1u32, 2, 3, 4])?, s.upload(&['a', 'b', 'c', 'd'])?);
        assert_eq!((&x, &y).skip(1).step_by(2).to_vec().run(s)?, [(2, 'b'), (4, 'd')]);
        assert_eq!((&x, &y).filter(op!(|(v, _)| v > 3)).to_vec().run(s)?, [(4, 'd')]);
        assert_eq!((&x, &y).indexed::<1>().take(1).to_vec().run(s)?, [([0], (1, 'a'))]);
        Ok(())
    });
}

#[test]
fn views_in_a_zip_broadcast() {
    everywhere(|s| {
        let (depth, height, width) = (3, 37, 70);
        let (cube, column, row) = (words(1, depth * width), words(2, height), words(3, width));
        let (x, y, z) = (s.upload(&cube)?, s.upload(&column)?, s.upload(&row)?);
        let inner = (y.shaped(&[height, 1])?, z.shaped(&[width])?, ConstantIterator::new(1))
            .map(op!(|(y, z, one)| (y ^ z) | one));
        let mut output = s.zeros(depth * height * width)?;
        let job = (x.shaped(&[depth, 1, width])?, inner).map(op!(|(x, v)| x & v));
        job.store(output.shaped_mut(&[depth, height, width])?).run(s)?;
        let item = |i: usize| {
            cube[i / (height * width) * width + i % width]
                & (column[i / width % height] ^ row[i % width] | 1)
        };
        assert!(output.to_vec(s)?.into_iter().eq((0..output.len()).map(item)));

        let (none, one) = (x.slice(..0)?.shaped(&[0, 1])?, z.shaped(&[1, width])?);
        assert_eq!((none, one).iter().count().run(s)?, 0);
        assert_error!(
            (y.shaped(&[height])?, z.shaped(&[1, width])?).iter().count().run(s),
            ShapeMismatch { .. }
        );
        // An index or a buffer has no shape in which to repeat.
        let numbered = z.shaped(&[width])?.iter().enumerate();
        assert_error!(
            (y.shaped(&[height, 1])?, numbered).iter().count().run(s),
            ShapeMismatch { .. }
        );
        Ok(())
    });
}

#[test]
fn a_discarded_part_leaves_a_job_planned() {
    everywhere(|s| {
        let (height, width, host) = (70, 130, words(4, 70 * 130));
        let (x, mut y) = (s.upload(&host)?, s.zeros::<u32>(host.len())?);
        let turned = x.shaped(&[height, width])?.permute(&[1, 0])?;
        let pairs = turned.clone().iter().map(op!(|v| (v as u8, !v)));
        let alone = turned.clone().iter().map(op!(|v| !v)).store(&mut y).plan()?.to_string();
        let job = pairs.clone().store((DiscardIterator::new(), &mut y));
        assert_eq!(job.plan()?.to_string(), alone);
        job.run(s)?;
        assert!(
            y.to_vec(s)?
                .into_iter()
                .eq((0..host.len()).map(|i| !host[i % height * width + i / height]))
        );

        let mut greatest = s.zeros::<u32>(width)?;
        pairs
            .clone()
            .reduce_axes(&[1], (DiscardIterator::new(), &mut greatest), Max, (0, 0))
            .run(s)?;
        let of_column = |c: usize| (0..height).map(|r| !host[r * width + c]).max().unwrap();
        assert!(greatest.to_vec(s)?.into_iter().eq((0..width).map(of_column)));

        // A job that keeps nothing still runs its ops.
        let first = host[5];
        let checked = turned.iter().map(op!(|v| {
            assert!(v != first);
            v
        }));
        checked.clone().store(DiscardIterator::new()).run(s)?;
        assert_error!(s.synchronize(), Panic { .. });
        pairs.map(op!(|(_, v)| v)).max().store(DiscardIterator::new()).run(s)?;
        x.segmented_reduce_fixed(width, DiscardIterator::new(), Max, 0).run(s)?;
        x.iter().rows(width).sum().store(DiscardIterator::new()).run(s)?;
        for layout in [Layout::row_major(&[height, width])?, Layout::new(&[100, 3], &[1, 1], 0)?] {
            for axis in [0, 1] {
                x.view(layout.clone())?.lanes(axis)?.sum().store(DiscardIterator::new()).run(s)?;
                x.view(layout.clone())?
                    .reduce_axes(&[axis], DiscardIterator::new(), Max, 0)
                    .run(s)?;
            }
        }
        s.synchronize()
    });
}
