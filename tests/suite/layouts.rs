//! Views, and random layouts for other tests.

use crate::{assert_error, everywhere, noise, on_best};
use warpiter::Result;
use warpiter::prelude::*;

/// Seeded shapes and layouts.
pub struct Random(Box<dyn Iterator<Item = u64>>);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(Box::new(noise(seed)))
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.next().unwrap() as usize % end
    }

    fn of<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// Tiny, a multiple of 16, or anything.
    pub fn extent(&mut self, most: usize) -> usize {
        let any = 1 + self.below(most);
        let tiny = 1 + self.below(8);
        self.of(&[tiny, any, any.next_multiple_of(16)])
    }

    /// Up to 7 axes, with about `most` items at most.
    pub fn shape(&mut self, most: usize) -> Vec<usize> {
        let (mut shape, mut left) = (Vec::new(), most);
        for others in (0..self.of(&[0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 7])).rev() {
            let share = (left as f64).powf(1.0 / (1.0 + others as f64)) as usize;
            let extent = self.extent((2 * share).min(left)).min(left);
            shape.insert(self.below(shape.len() + 1), extent);
            left /= extent;
        }
        shape
    }

    /// Often with its axes in another order. Half are also padded, stepped and flipped.
    pub fn layout(&mut self, shape: &[usize]) -> Result<Layout> {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        for axis in 1..order.len() {
            let other = self.below(axis + 1);
            order.swap(axis, self.of(&[axis, other]));
        }
        let (mut strides, mut offset, mut size) =
            (vec![0; shape.len()], self.of(&[0, 0, 0, 1, 6]), 1);
        let is_dense = self.below(2) == 0;
        for &axis in order.iter().rev() {
            let (pad, step) =
                (self.of(&[0, 0, 1, 4]), self.of(&[1, 1, 1, 1, 1, -1, -1, 2, -3isize]));
            let (pad, step) = if is_dense { (0, 1) } else { (pad, step) };
            strides[axis] = size as isize * step;
            offset += size * (pad + (shape[axis] - 1) * step.min(0).unsigned_abs());
            size *= pad + shape[axis] * step.unsigned_abs();
        }
        Layout::new(shape, &strides, offset)
    }

    /// A layout that may also repeat its items.
    pub fn source(&mut self, shape: &[usize]) -> Result<Layout> {
        let own: Vec<_> =
            shape.iter().map(|&extent| if self.below(10) == 0 { 1 } else { extent }).collect();
        self.layout(&own)?.broadcast(shape)
    }
}

#[test]
fn thirty_two_axes_that_do_not_merge() {
    on_best(|s| {
        let strides: Vec<isize> = (0..32).map(|axis| 1 + axis % 2 * 2).collect();
        let x = s.upload(&(0..=64).collect::<Vec<u32>>())?;
        let first = strided_iter(x.view(Layout::new(&[2; 32], &strides, 0)?)?).take(5);
        assert_eq!(first.to_vec().run(s)?, [0, 3, 1, 4, 3]);
        Ok(())
    });
}

#[test]
fn views_can_be_rearranged() {
    everywhere(|s| {
        let x = s.upload(&[0, 1, 2, 3, 4, 5])?;
        let (line, read) =
            (x.view(Layout::row_major(&[6])?)?, |view| strided_iter(view).to_vec().run(s));
        assert_eq!(read(line.clone().flip(0)?)?, [5, 4, 3, 2, 1, 0]);
        assert_eq!(read(line.clone().slice(0, .., -2)?)?, [5, 3, 1]);
        assert_eq!(read(line.clone().slice(0, 6.., 1)?.flip(0)?)?, []);
        assert_eq!(
            read(line.clone().flip(0)?.reshape(&[2, 3])?.permute(&[1, 0])?)?,
            [5, 2, 4, 1, 3, 0]
        );
        assert_eq!(read(line.clone().slice(0, 1..3, 1)?.broadcast(&[2, 2])?)?, [1, 2, 1, 2]);

        let mut y = s.full(7, -1)?;
        transform(line.slice(0, 2..5, 1)?, y.view_mut(Layout::new(&[3], &[1], 1)?)?).run(s)?;
        fill(y.view_mut(Layout::row_major(&[7])?)?.slice(0, .., 6)?, 8).run(s)?;
        assert_eq!(y.to_vec(s)?, [8, 2, 3, 4, -1, -1, 8]);
        Ok(())
    });
}

#[test]
fn each_fault_has_its_own_error() {
    everywhere(|s| {
        let (x, mut y, grid) = (s.zeros::<u8>(6)?, s.zeros::<u8>(6)?, Layout::row_major(&[2, 3])?);
        assert_error!(
            x.view(Layout::new(&[2, 3], &[3, 1], 1)?),
            OutOfBounds { lowest: 1, highest: 6, len: 6 }
        );
        assert_error!(x.view(Layout::new(&[3], &[-1], 1)?), OutOfBounds { lowest: -1, .. });
        assert_error!(Layout::new(&[3], &[isize::MAX], 0), Overflow { .. });
        assert_error!(Layout::new(&[2], &[isize::MIN], 0), Overflow { .. });
        assert_error!(Layout::new(&[1], &[1], usize::MAX), Overflow { .. });
        assert_error!(Layout::row_major(&[1 << 32, 0, 1 << 32]), Overflow { .. });
        assert_error!(Layout::row_major(&[1; 33]), RankTooLarge { rank: 33 });
        assert_error!(Layout::new(&[2, 3], &[1], 0), RankMismatch { axes: 2, strides: 1 });
        assert_error!(y.view_mut(Layout::new(&[2, 3], &[2, 1], 0)?), Overlap { .. });
        assert_error!(y.view_mut(Layout::new(&[2], &[0], 0)?), Overlap { .. });
        assert_error!(
            transform(x.view(grid.clone())?, y.view_mut(grid.reshape(&[3, 2])?)?).run(s),
            ShapeMismatch { .. }
        );
        assert_error!(grid.broadcast(&[4, 3]), ShapeMismatch { .. });
        assert_error!(grid.reshape(&[5]), ShapeMismatch { .. });
        assert_error!(grid.permute(&[1, 0])?.reshape(&[6]), ReshapeNeedsCopy { .. });
        assert_error!(grid.permute(&[1, 1]), BadPermutation { .. });
        assert_error!(grid.flip(2), BadAxis { axis: 2, rank: 2 });
        assert_error!(grid.slice(0, ..3, 1), BadRange { .. });
        assert_error!(grid.slice(0, .., 0), ZeroStep);
        Ok(())
    });
}

#[test]
fn a_shape_and_an_index_give_views() {
    crate::on_best(|s| {
        let (x, mut y) = (s.upload(&(0..24).collect::<Vec<u32>>())?, s.zeros::<u32>(16)?);
        transform(
            x.shaped(&[2, 3, 4])?.index_axis(1, 2)?,
            y.shaped_mut(&[2, 4, 2])?.index_axis(2, 1)?,
        )
        .run(s)?;
        assert_eq!(y.to_vec(s)?, [0, 8, 0, 9, 0, 10, 0, 11, 0, 20, 0, 21, 0, 22, 0, 23]);
        crate::assert_error!(x.shaped(&[5, 4]), ShapeMismatch { .. });
        crate::assert_error!(x.shaped(&[24])?.index_axis(0, 24), BadRange { .. });
        crate::assert_error!(x.shaped(&[24])?.index_axis(1, 0), BadAxis { .. });
        Ok(())
    });
}
