//! Outputs that depend on where their groups are.

use crate::iter::{Footprint, Raw, RawInput, RawOutput, RawUpdate, alongside};
use crate::unroll::array;

/// A sequence in C order, seen lane by lane: each lane's items are neighbours.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ByLanes<S> {
    /// The sequence.
    pub base: S,
    /// The items in a lane, and the distance between them in `base`. Neither is 0.
    pub lane: [usize; 2],
}
describe!(group::ByLanes<S> as "<$0>");

impl<S> ByLanes<S> {
    #[inline(always)]
    fn index(&self, index: usize) -> usize {
        let [len, inner] = self.lane;
        if inner <= 1 {
            return index;
        }
        let (lane, position) = (index / len.max(1), index % len.max(1));
        (lane / inner * len + position) * inner + lane % inner
    }
}

impl<S: Raw> Raw for ByLanes<S> {
    const FOOTPRINT: Footprint = S::FOOTPRINT.singly();
}

impl<I: RawInput> RawInput for ByLanes<I> {
    type Item = I::Item;
    type Fetched = I::Fetched;

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> I::Fetched {
        // SAFETY: the length is made of whole lanes, so `index` rearranges the indices below it.
        unsafe { self.base.fetch(self.index(index)) }
    }

    #[inline(always)]
    unsafe fn finish(&self, fetched: I::Fetched) -> I::Item {
        // SAFETY: `fetched` came from `base`, and the job keeps the memory behind that alive.
        unsafe { self.base.finish(fetched) }
    }
}

impl<O: RawOutput> RawOutput for ByLanes<O> {
    type Item = O::Item;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: O::Item) {
        // SAFETY: the length is made of whole lanes, so `index` rearranges the slots below it.
        unsafe { self.base.put(self.index(index), item) }
    }
}

impl<O: RawUpdate> RawUpdate for ByLanes<O> {
    type Current = ByLanes<O::Current>;
    type Columns = O::Columns;

    #[inline(always)]
    fn current(&self) -> Self::Current {
        ByLanes { base: self.base.current(), lane: self.lane }
    }

    fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> O::Columns {
        O::columns(array)
    }
}

/// Takes items that have an index, and makes each index count from that of its slot, where its window starts.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct FromSlot<O>(pub O);
describe!(group::FromSlot<O> as "<$0>");

impl<O: Raw> Raw for FromSlot<O> {
    const FOOTPRINT: Footprint = O::FOOTPRINT.by_index();

    alongside!(0);
}

impl<T: Copy, O: RawOutput<Item = (usize, T)>> RawOutput for FromSlot<O> {
    type Item = (usize, T);

    #[inline(always)]
    unsafe fn put(&self, slot: usize, (index, item): (usize, T)) {
        // SAFETY: this adaptor has the slots of its output.
        unsafe { self.0.put(slot, (index - slot, item)) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, slot: usize, items: [(usize, T); N]) {
        // SAFETY: this adaptor has the slots and the alignment of its output.
        unsafe { self.0.put_vector::<N>(slot, array!(|k| (items[k].0 - (slot + k), items[k].1))) }
    }
}
