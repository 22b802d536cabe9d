//! What the jobs over groups need from each way of grouping.

use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::layout::Extent;
use crate::op::Op;
use crate::output::{InPlace, Output, Usage};
use crate::runtime::{Binder, Stream};
use std::ops::Range;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::group::{Chain, Ending, Sizes, Work};
use warpiter_device::iter::Index;
use warpiter_device::kernel::groups::Shape;
use warpiter_device::kernel::sort::Spans;

/// The size of a job. For a length on the device, it has the most that there can be.
#[derive(Clone, Copy, Debug)]
pub struct Counts {
    pub(super) items: usize,
    pub(super) groups: usize,
    /// The groups' shape, if they all have one length.
    pub(super) shape: Option<Shape>,
}

impl Counts {
    /// The most items that a group can have.
    pub(super) fn longest(self) -> usize {
        self.shape.map_or(self.items, |shape| shape.len)
    }

    /// Refuses groups that the host knows to have fewer than so many items.
    pub(super) fn require_each(self, items: usize) -> Result<()> {
        if self.groups > 0 && self.shape.is_some_and(|shape| shape.len < items) {
            Err(Error::ShortGroup)
        } else {
            Ok(())
        }
    }
}

/// A way to cut a sequence into groups: [`Rows`](crate::groups::Rows), [`Segments`](crate::groups::Segments) or
/// [`Lanes`](crate::groups::Lanes). Other crates cannot implement it.
pub trait Grouping: Sized + Send + Sync {
    /// The job that folds each group of a plain iterator.
    #[doc(hidden)]
    type Fold<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item, I::Item), Out = I::Item>>: Job<Output = ()>;
    /// Whether that job goes by operands, and so cannot take every iterator.
    #[doc(hidden)]
    const FOLDS_BY_OPERANDS: bool = false;
    /// Whether the counts have a shape.
    #[doc(hidden)]
    const IS_EVEN: bool = false;
    /// Whether `prefers_plain` is always true.
    #[doc(hidden)]
    const ALWAYS_PLAIN: bool = true;
    /// An output in an order in which each group's items are neighbours.
    #[doc(hidden)]
    type InOrder<O: InPlace>: InPlace<Item = O::Item>;
    /// Where the groups start in that order.
    #[doc(hidden)]
    type Offsets<'a>: DeviceIterator<Item: Index>
    where
        Self: 'a;
    #[doc(hidden)]
    type Spans: Spans + Describe;

    /// Checks that a sequence can be cut into such groups.
    #[doc(hidden)]
    fn counts(&self, items: Extent<'_>) -> Result<Counts>;

    /// Checks that an output has `slots` slots for each group of `items`, whose counts these are.
    #[doc(hidden)]
    fn check_slots(
        &self,
        items: Extent<'_>,
        counts: Counts,
        slots: usize,
        output: Extent<'_>,
    ) -> Result<()> {
        let all = counts
            .groups
            .checked_mul(slots)
            .ok_or(Error::Overflow { what: "the number of items" })?;
        self.check_shape(items, slots, output)?;
        Extent::flat(all).filling(output)?.len().map(drop)
    }

    /// Checks the shape of such an output, if the grouping gives its results one.
    #[doc(hidden)]
    fn check_shape(&self, _items: Extent<'_>, _slots: usize, _output: Extent<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether [`fold`](Self::fold) is the quicker way to fold these groups of a plain iterator.
    #[doc(hidden)]
    fn prefers_plain(_: Counts) -> bool {
        true
    }

    /// How a job uses an output that has a slot for each item.
    #[doc(hidden)]
    fn usage_of_items(&self, _: &Stream, _: &impl Output) -> Usage {
        Usage::All
    }

    /// How a job uses an output that has so many slots for each group.
    #[doc(hidden)]
    fn usage_of_groups(&self, _: &Stream, _: &impl Output, _slots: usize) -> Usage {
        Usage::All
    }

    /// Runs a chain and its ending over every group.
    ///
    /// # Safety
    /// `counts` is from this grouping, the work's sequences are valid for it, and `binder` lists the work's memory.
    #[doc(hidden)]
    unsafe fn run<C: Chain + Describe, E: Ending<C::Item> + Describe>(
        &self,
        stream: &Stream,
        binder: &mut Binder,
        storage: TempStorage<'_>,
        counts: Counts,
        work: Work<C, E>,
    ) -> Result<()>;

    /// The scratch that `run` needs, on any device.
    #[doc(hidden)]
    fn scratch_bytes(counts: Counts, sizes: Sizes) -> Result<usize>;

    /// The kernels that `run` and `usage_of_items` can launch.
    #[doc(hidden)]
    fn kernels<C: Chain + Describe, E: Ending<C::Item> + Describe>() -> Vec<&'static Desc>;

    #[doc(hidden)]
    fn fold<I, O, F>(self, input: I, output: O, op: F, init: I::Item) -> Self::Fold<I, O, F>
    where
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>;

    #[doc(hidden)]
    fn in_order<O: InPlace>(counts: Counts, output: O) -> Self::InOrder<O>;

    #[doc(hidden)]
    fn offsets(&self, counts: Counts) -> Self::Offsets<'_>;

    #[doc(hidden)]
    fn spans(&self, counts: Counts, binder: &mut Binder) -> Self::Spans;

    /// The items that are in a group. It waits if only the device knows.
    #[doc(hidden)]
    fn covered(&self, _: &Stream, counts: Counts) -> Result<Range<usize>> {
        Ok(0..counts.items)
    }

    /// The number of groups. It waits if only the device knows.
    #[doc(hidden)]
    fn count(&self, counts: Counts) -> usize {
        counts.groups
    }
}
