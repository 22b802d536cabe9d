//! Which place of a grid owns each item of an array.

use super::indices::Indices;
use super::{Grid, Part};
use crate::error::{Error, Result};
use crate::layout::Layout;
use crate::memory::Buffer;
use crate::runtime::Device;
use crate::util::{lock, opaque_debug};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

/// How one axis of an array is shared among the places along one axis of a grid.
///
/// Below, the array's axis has `n` indices and the grid's has `p` places.
#[derive(Clone, Copy)]
pub struct Split<'a>(Option<(usize, Rule<'a>)>);

#[derive(Clone, Copy)]
enum Rule<'a> {
    Blocked,
    Dealt(usize),
    Mapped(&'a dyn Fn(usize) -> usize),
}

opaque_debug!(Split ['a] ['a];);

impl<'a> Split<'a> {
    /// Every place has all of the axis.
    pub const WHOLE: Self = Self(None);

    /// Index `i` goes to place `i / n.div_ceil(p)`. The last places can get none.
    pub fn blocked(grid_axis: usize) -> Self {
        Self(Some((grid_axis, Rule::Blocked)))
    }

    /// Index `i` goes to place `i % p`.
    pub fn cyclic(grid_axis: usize) -> Self {
        Self::block_cyclic(grid_axis, 1)
    }

    /// Index `i` goes to place `i / block % p`.
    pub fn block_cyclic(grid_axis: usize, block: usize) -> Self {
        Self(Some((grid_axis, Rule::Dealt(block))))
    }

    /// Index `i` goes to place `mapper(i)`, which is asked once, when the partition is made.
    ///
    /// Moving a part takes a copy for each series of equal and evenly spaced blocks, so a mapper with no pattern is slow.
    pub fn mapped(grid_axis: usize, mapper: &'a dyn Fn(usize) -> usize) -> Self {
        Self(Some((grid_axis, Rule::Mapped(mapper))))
    }
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::BadPartition { reason })
}

impl Rule<'_> {
    fn apply(self, len: usize, places: usize) -> Result<Vec<Indices>> {
        let deal =
            |block| Ok((0..places).map(|own| Indices::dealt(len, block, (own, places))).collect());
        let mapper = match self {
            Self::Blocked => return deal(len.div_ceil(places)),
            Self::Dealt(0) => return refuse("a block has no indices".into()),
            Self::Dealt(block) => return deal(block),
            Self::Mapped(mapper) => mapper,
        };
        let (mut all, mut start, mut owner) = (vec![Indices::default(); places], 0, 0);
        for index in 0..len {
            let next = mapper(index);
            if next >= places {
                return refuse(format!("index {index} is mapped to place {next} of {places}"));
            }
            if next != owner {
                all[owner].push(start..index);
                (start, owner) = (index, next);
            }
        }
        all[owner].push(start..len);
        Ok(all)
    }
}

#[derive(Debug, PartialEq)]
struct Axis {
    grid_axis: Option<usize>,
    /// For each place along that, or else the one set that all have.
    indices: Vec<Indices>,
}

#[derive(Debug)]
struct Shared {
    grid: Grid,
    layout: Layout,
    axes: Vec<Axis>,
    /// For a part and an axis whose indices have no pattern, a list of them on the part's device.
    tables: Mutex<HashMap<(usize, usize), Buffer<usize>>>,
}

/// An array's shape, cut into a [`Part`] for each place of a [`Grid`]. It is cheap to clone.
///
/// ```
/// # use warpiter::prelude::*;
/// let grid = Grid::new(Device::cpu().split(6)?)?.reshape(&[2, 3])?;
/// let partition = Partition::new(&grid, &[5, 6], &[Split::blocked(0), Split::cyclic(1)])?;
/// assert_eq!(partition.owner(&[3, 4]), Some(4));
/// assert_eq!(partition.parts().nth(4).unwrap().indices(1)?.collect::<Vec<_>>(), [1, 4]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Partition(Arc<Shared>);

impl Partition {
    /// There is a split for each axis of `shape`. Each axis of the grid is used once, or not at all if its extent is 1.
    pub fn new(grid: &Grid, shape: &[usize], splits: &[Split<'_>]) -> Result<Self> {
        let (layout, places) = (Layout::row_major(shape)?, grid.shape());
        if splits.len() != shape.len() {
            return refuse(format!("{} splits were given for {} axes", splits.len(), shape.len()));
        }
        let mut is_used = [false; Grid::MAX_RANK];
        for (axis, _) in splits.iter().filter_map(|split| split.0) {
            if axis >= places.len() {
                return Err(Error::BadAxis { axis, rank: places.len() });
            }
            if std::mem::replace(&mut is_used[axis], true) {
                return Err(Error::RepeatedAxis { axis });
            }
        }
        if let Some(axis) = (0..places.len()).find(|&axis| places[axis] > 1 && !is_used[axis]) {
            return refuse(format!(
                "nothing is split over axis {axis} of the grid: collapse it first"
            ));
        }
        let axis = |(split, &len): (&Split<'_>, &usize)| {
            let indices = split.0.map_or_else(
                || Rule::Blocked.apply(len, 1),
                |(axis, rule)| rule.apply(len, places[axis]),
            )?;
            Ok(Axis { grid_axis: split.0.map(|(axis, _)| axis), indices })
        };
        let axes = splits.iter().zip(shape).map(axis).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Shared { grid: grid.clone(), layout, axes, tables: Mutex::default() })))
    }

    /// The first axis of `shape` in blocks over the first axis of the grid.
    pub fn blocked(grid: &Grid, shape: &[usize]) -> Result<Self> {
        let split = |axis| if axis == 0 { Split::blocked(0) } else { Split::WHOLE };
        Self::new(grid, shape, &(0..shape.len()).map(split).collect::<Vec<_>>())
    }

    /// The grid.
    pub fn grid(&self) -> &Grid {
        &self.0.grid
    }

    /// The array's shape.
    pub fn shape(&self) -> &[usize] {
        self.0.layout.shape()
    }

    /// The index in the grid of the place that owns the item with these coordinates, if there is such an item.
    pub fn owner(&self, coordinates: &[usize]) -> Option<usize> {
        let offset = |((axis, &index), &extent): ((&Axis, &usize), &usize)| {
            let own = axis
                .indices
                .iter()
                .position(|indices| index < extent && indices.contains(index))?;
            Some(axis.grid_axis.map_or(0, |grid_axis| own * self.grid().stride(grid_axis)))
        };
        let owner =
            self.0.axes.iter().zip(coordinates).zip(self.shape()).map(offset).sum::<Option<_>>();
        owner.filter(|_| coordinates.len() == self.0.axes.len())
    }

    /// The part of each place in the grid's order. Some can be empty.
    pub fn parts(&self) -> impl ExactSizeIterator<Item = Part<'_>> + Clone {
        (0..self.grid().places().len()).map(|index| Part { partition: self, index })
    }

    pub(super) fn layout(&self) -> &Layout {
        &self.0.layout
    }

    pub(super) fn indices(&self, part: usize, axis: usize) -> &Indices {
        let Axis { grid_axis, indices } = &self.0.axes[axis];
        &indices[grid_axis.map_or(0, |grid_axis| self.grid().coordinate(part, grid_axis))]
    }

    /// Gives `work` the list of those indices on the part's device. It lasts as long as the partition.
    pub(super) fn with_table<R>(
        &self,
        part: usize,
        axis: usize,
        work: impl FnOnce(&Buffer<usize>) -> R,
    ) -> Result<R> {
        Ok(work(match lock(&self.0.tables).entry((part, axis)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let list: Vec<_> = self.indices(part, axis).iter().collect();
                let table = self.grid().places()[part].device().stream()?.upload(&list)?;
                // SAFETY: the table is only ever lent for reading.
                entry.insert(unsafe { table.into_constant() })
            }
        }))
    }

    /// The device of all the places, if each part is also a contiguous range of the whole in C order. One array
    /// then holds them all.
    pub(crate) fn shared_device(&self) -> Option<&Device> {
        let device = self.grid().places()[0].device();
        self.parts()
            .all(|part| part.place().device() == device && part.range().is_some())
            .then_some(device)
    }

    /// Whether the parts, one after another, are the whole in C order.
    pub(crate) fn is_in_order(&self) -> bool {
        let mut parts = self.parts().filter(|part| !part.is_empty());
        parts
            .try_fold(0, |end, part| {
                part.range().filter(|range| range.start == end).map(|range| range.end)
            })
            .is_some()
    }
}

/// Two are equal if they split one shape over one grid in the same way.
impl PartialEq for Partition {
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&*self.0, &*other.0);
        std::ptr::eq(a, b) || (&a.grid, &a.layout, &a.axes) == (&b.grid, &b.layout, &b.axes)
    }
}
