//! Places in the cells of an array.

use crate::error::{Error, Result};
use crate::layout::Axes;
use crate::runtime::Place;
use std::sync::Arc;

/// A list of places that is not empty, with a shape of 1 to 4 axes. The last axis changes fastest.
///
/// ```
/// # use warpiter::prelude::*;
/// let grid = Grid::new(Device::cpu().split(24)?)?.reshape(&[2, 3, 4])?;
/// assert_eq!(grid.get(&[1, 0, 2]), Some(&grid.places()[14]));
/// assert_eq!(grid.collapse_axes(0, 1)?.shape(), [6, 4]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    places: Arc<[Place]>,
    shape: Axes<usize>,
}

impl Grid {
    /// The most axes that a grid can have.
    pub const MAX_RANK: usize = 4;

    /// The places along one axis.
    pub fn new(places: impl IntoIterator<Item = Place>) -> Result<Self> {
        let line = Self { places: places.into_iter().collect(), shape: Axes::new() };
        line.reshape(&[line.places.len()])
    }

    /// The places in C order.
    pub fn places(&self) -> &[Place] {
        &self.places
    }

    /// The extent of each axis. Extents of 1 count.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The place with these coordinates, if there is one.
    pub fn get(&self, coordinates: &[usize]) -> Option<&Place> {
        let step = |index, (&at, &extent)| (at < extent).then(|| index * extent + at);
        let index = coordinates.iter().zip(&self.shape).try_fold(0usize, step)?;
        self.places.get(index).filter(|_| coordinates.len() == self.shape.len())
    }

    /// Returns a grid of the same places in the same order, with another shape.
    pub fn reshape(&self, shape: &[usize]) -> Result<Self> {
        let reason = match shape.iter().copied().try_fold(1, usize::checked_mul) {
            _ if shape.is_empty() || shape.len() > Self::MAX_RANK => "a grid has 1 to 4 axes",
            _ if shape.contains(&0) => "an extent is zero",
            None => "its product overflows",
            Some(product) if product != self.places.len() => "its product is another number",
            Some(_) => return Ok(Self { places: self.places.clone(), shape: shape.into() }),
        };
        Err(Error::BadGrid { shape: shape.to_vec(), places: self.places.len(), reason })
    }

    /// Returns a grid with the axes from `first` to `last`, both included, made into one.
    pub fn collapse_axes(&self, first: usize, last: usize) -> Result<Self> {
        let rank = self.shape.len();
        if last >= rank {
            return Err(Error::BadAxis { axis: last, rank });
        }
        if first > last {
            return Err(Error::BadRange { start: first, end: last, len: rank });
        }
        let joined = self.shape[first..=last].iter().product();
        self.reshape(&[&self.shape[..first], &[joined], &self.shape[last + 1..]].concat())
    }

    /// The coordinate along one axis of the place with this index.
    pub(super) fn coordinate(&self, index: usize, axis: usize) -> usize {
        index / self.stride(axis) % self.shape[axis]
    }

    pub(super) fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }
}

/// The grid of shape `[1]`.
impl From<Place> for Grid {
    fn from(place: Place) -> Self {
        Self { places: [place].into(), shape: [1].into_iter().collect() }
    }
}
