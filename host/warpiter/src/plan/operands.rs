//! A job's operands, as its iterators list them for a planner.

use crate::layout::Layout;
use smallvec::SmallVec;
use warpiter_device::kernel::tiles::TilesPlan;

/// The size and alignment of an array's items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub(crate) bytes: usize,
    pub(crate) align: usize,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Operand<'a> {
    /// `first` is the address of the item whose coordinates are all zero. Without a layout the
    /// items are dense, in C order.
    Array { first: usize, item: Item, layout: Option<&'a Layout> },
    /// The position in C order.
    Index,
    /// The coordinate along one axis of this shape.
    Coordinate { axis: usize, shape: &'a [usize] },
    /// What an index or a coordinate becomes in a [`Part`](super::Part). `is_slow` marks a coordinate along any axis but the last.
    Number { first: isize, layout: &'a Layout, is_slow: bool },
}

impl Operand<'_> {
    /// Whether it is a coordinate along any axis but the last.
    pub(super) fn is_slow(&self) -> bool {
        match *self {
            Self::Coordinate { axis, shape } => axis + 1 < shape.len(),
            Self::Number { is_slow, .. } => is_slow,
            _ => false,
        }
    }

    /// The part of its value that a plan does not depend on, and that is added at each launch.
    pub(crate) fn base(&self) -> isize {
        match self {
            Self::Array { first, .. } => (first - first % TilesPlan::SECTOR) as isize,
            Self::Number { first, .. } => *first,
            _ => 0,
        }
    }
}

/// Which of its own items an operand gives for each of a job's: that at `first + step * index`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Indices {
    pub(crate) first: isize,
    pub(crate) step: isize,
}

impl Indices {
    pub(super) const SAME: Self = Self { first: 0, step: 1 };

    pub(crate) fn backwards(len: usize) -> Self {
        Self { first: len as isize - 1, step: -1 }
    }

    /// The sum can wrap only for an index that the job does not have.
    pub(super) fn at(self, index: isize) -> isize {
        self.first.wrapping_add(self.step.wrapping_mul(index))
    }
}

/// The operands of a job's raw iterators, in their order.
#[derive(Debug, Default)]
pub struct Operands<'a> {
    pub(crate) list: SmallVec<[Operand<'a>; 4]>,
    /// How many are the inputs'. The others are arrays that are written.
    pub(crate) inputs: usize,
    /// For each operand up to the last that an adaptor has reindexed, which items it gives.
    pub(super) indices: Vec<Indices>,
}

impl<'a> Operands<'a> {
    /// Lets `input` and then `output` list theirs.
    pub(crate) fn of(input: impl FnOnce(&mut Self), output: impl FnOnce(&mut Self)) -> Self {
        let mut operands = Self::default();
        input(&mut operands);
        operands.inputs = operands.list.len();
        output(&mut operands);
        operands
    }

    /// Lets `base` list its operands, for an adaptor that takes these items of it.
    pub(crate) fn reindexed(&mut self, taken: Indices, base: impl FnOnce(&mut Self)) {
        let first = self.list.len();
        base(self);
        self.indices.resize(self.list.len(), Indices::SAME);
        for own in &mut self.indices[first..] {
            *own = Indices { first: own.at(taken.first), step: own.step.wrapping_mul(taken.step) };
        }
    }

    /// Adds an array in the buffer that starts at `base`.
    pub(crate) fn array<T>(&mut self, base: *mut T, layout: Option<&'a Layout>) {
        let first = base.wrapping_offset(layout.map_or(0, Layout::offset)).expose_provenance();
        let item = Item { bytes: size_of::<T>(), align: align_of::<T>() };
        self.list.push(Operand::Array { first, item, layout });
    }

    /// Adds an array for a plain copy, whose item at coordinates zero is at `first`.
    pub(crate) fn bytes(&mut self, first: *mut u8, bytes: usize, layout: &'a Layout) {
        self.list.push(Operand::Array {
            first: first.expose_provenance(),
            item: Item { bytes, align: 1 },
            layout: Some(layout),
        });
    }

    /// Whether the first `count` are all made for this shape. A view that was cut short is not, and nor is what was reindexed.
    pub(crate) fn have_shape(&self, count: usize, shape: &[usize]) -> bool {
        self.indices.is_empty()
            && self.list[..count].iter().all(|operand| match operand {
                Operand::Array { layout: Some(layout), .. } => layout.shape() == shape,
                _ => true,
            })
    }

    /// Turns a plan's origins into this job's.
    pub(crate) fn rebase<'b>(&self, origins: impl IntoIterator<Item = &'b mut isize>) {
        origins.into_iter().zip(&self.list).for_each(|(origin, operand)| *origin += operand.base());
    }
}
