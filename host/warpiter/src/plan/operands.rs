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
    /// The coordinate along this axis.
    Coordinate(usize),
}

impl Operand<'_> {
    /// The part of its value that a plan does not depend on, and that is added at each launch.
    pub(crate) fn base(&self) -> isize {
        match self {
            Self::Array { first, .. } => (first - first % TilesPlan::SECTOR) as isize,
            _ => 0,
        }
    }
}

/// The operands of a job's raw iterators, in their order.
#[derive(Debug, Default)]
pub struct Operands<'a> {
    pub(crate) list: SmallVec<[Operand<'a>; 4]>,
    /// How many are the inputs'. The others are arrays that are written.
    pub(crate) inputs: usize,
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

    /// Whether the first `count` are all made for this shape. A view that was cut short is not.
    pub(crate) fn have_shape(&self, count: usize, shape: &[usize]) -> bool {
        self.list[..count].iter().all(|operand| match operand {
            Operand::Array { layout: Some(layout), .. } => layout.shape() == shape,
            _ => true,
        })
    }

    /// Turns a plan's origins into this job's.
    pub(crate) fn rebase<'b>(&self, origins: impl IntoIterator<Item = &'b mut isize>) {
        origins.into_iter().zip(&self.list).for_each(|(origin, operand)| *origin += operand.base());
    }
}
