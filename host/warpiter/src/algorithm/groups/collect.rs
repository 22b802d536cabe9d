//! `to_buffer` and `to_vec`, for groups and windows.

use super::grouping::Grouping;
use super::windows::FromSlot;
use super::{FoldGroups, FoldWindows, SortGroups, StoreGroups, TopKOfGroups};
use crate::algorithm::Job;
use crate::algorithm::collect::copy_of;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::iter::groups::{
    Chain, GroupFold, Groups, SortedGroups, TopOfGroups, WindowFold, Windows,
};
use crate::memory::{Buffer, SliceMut};
use crate::op::Op;
use crate::runtime::Stream;
use crate::util::opaque_debug;
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;

/// The end of a chain, whose `store` can write a new buffer.
pub trait Results: Sized + Send + Sync {
    type Item: DeviceValue;
    type Store<'a>;

    /// The slots that `store` needs, and those of them that it writes.
    fn slots(&self, stream: &Stream) -> Result<(usize, Range<usize>)>;

    fn store_in(self, slots: SliceMut<'_, Self::Item>) -> Self::Store<'_>;
}

impl<G: Grouping, C: Chain> Groups<G, C> {
    fn slot_for_each_item(&self, stream: &Stream) -> Result<(usize, Range<usize>)> {
        let counts = self.grouping.counts(self.chain.extent()?)?;
        Ok((counts.items, self.grouping.covered(stream, counts)?))
    }

    fn slots_for_each_group(&self, each: usize) -> Result<(usize, Range<usize>)> {
        let counts = self.grouping.counts(self.chain.extent()?)?;
        let all = counts
            .groups
            .checked_mul(each)
            .ok_or(Error::Overflow { what: "the number of items" })?;
        Ok((all, 0..self.grouping.count(counts) * each))
    }
}

impl<I: DeviceIterator> Windows<I> {
    fn slot_for_each(&self) -> Result<(usize, Range<usize>)> {
        let count = self.input.extent()?.most()?.saturating_sub(self.width.saturating_sub(1));
        Ok((count, 0..count))
    }
}

macro_rules! results {
    ($([$($generics:tt)*] $type:ty: $item:ty, $store:ty, |$this:ident, $stream:pat_param| $slots:expr;)*) => {$(
        impl<$($generics)*> Results for $type {
            type Item = $item;
            type Store<'a> = $store;

            fn slots(&self, $stream: &Stream) -> Result<(usize, Range<usize>)> {
                let $this = self;
                $slots
            }

            fn store_in(self, slots: SliceMut<'_, $item>) -> Self::Store<'_> {
                self.store(slots)
            }
        }

        impl<$($generics)*> $type {
            /// Puts what `store` would write in a new buffer. It waits only for the number of results of segments.
            pub fn to_buffer(self) -> CollectGroups<Self, false> {
                CollectGroups(self)
            }

            /// Copies what `store` would write to the host.
            pub fn to_vec(self) -> CollectGroups<Self, true> {
                CollectGroups(self)
            }
        }
    )*};
}
results! {
    [G: Grouping, C: Chain] Groups<G, C>:
        C::Item, StoreGroups<G, C, SliceMut<'a, C::Item>>, |groups, stream| groups.slot_for_each_item(stream);
    [G: Grouping, C: Chain, F: Op<(C::Item, C::Item), Out = C::Item>, const I: bool] GroupFold<G, C, F, I>:
        C::Item, FoldGroups<G, C, SliceMut<'a, C::Item>, F, I>, |fold, _| fold.groups.slots_for_each_group(1);
    [G: Grouping, C: Chain, K: Send + Sync, D: Send + Sync] SortedGroups<G, C, K, D, false>:
        C::Item, SortGroups<G, C, K, D, SliceMut<'a, C::Item>, false>, |sort, stream| sort.groups.slot_for_each_item(stream);
    [G: Grouping, C: Chain, K: Send + Sync, D: Send + Sync] SortedGroups<G, C, K, D, true>:
        usize, SortGroups<G, C, K, D, SliceMut<'a, usize>, true>, |sort, stream| sort.groups.slot_for_each_item(stream);
    [G: Grouping, C: Chain, K: Send + Sync, D: Send + Sync] TopOfGroups<G, C, K, D>:
        (usize, C::Item), TopKOfGroups<G, C, K, D, SliceMut<'a, (usize, C::Item)>>, |top, _| top.sorted.groups.slots_for_each_group(top.k);
    [I: DeviceIterator, F: Send + Sync] WindowFold<I, F, false>:
        I::Item, FoldWindows<I, SliceMut<'a, I::Item>, F>, |fold, _| fold.windows.slot_for_each();
    [I: DeviceIterator, F: Send + Sync] WindowFold<I, F, true>:
        I::Item, FoldWindows<I, FromSlot<SliceMut<'a, I::Item>>, F>, |fold, _| fold.windows.slot_for_each();
}

/// The job of `to_buffer` after groups or windows, or if `TO_HOST`, of `to_vec`. Items that are in no segment are left out.
#[must_use = "a job does nothing until it is run"]
pub struct CollectGroups<R, const TO_HOST: bool>(R);

opaque_debug!(CollectGroups [R, const H: bool] [R, H];);

/// A buffer with the results, and where they are in it.
fn stored<R: for<'a> Results<Store<'a>: Job<Output = ()>>>(
    results: R,
    stream: &Stream,
) -> Result<(Buffer<R::Item>, Range<usize>)> {
    let (len, written) = results.slots(stream)?;
    let mut items = stream.unfilled(len)?;
    results.store_in(items.as_slice_mut()).run(stream)?;
    Ok((items, written))
}

impl<R: for<'a> Results<Store<'a>: Job<Output = ()>>> Job for CollectGroups<R, false> {
    type Output = Buffer<R::Item>;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Self::Output> {
        let (items, written) = stored(self.0, stream)?;
        if written.len() == items.len() {
            Ok(items)
        } else {
            copy_of(items.slice(written)?, stream)
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        R::Store::kernels()
    }
}

impl<R: for<'a> Results<Store<'a>: Job<Output = ()>>> Job for CollectGroups<R, true> {
    type Output = Vec<R::Item>;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Self::Output> {
        let (items, written) = stored(self.0, stream)?;
        items.slice(written)?.to_vec(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        R::Store::kernels()
    }
}
