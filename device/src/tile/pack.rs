//! The items that a warp keeps, side by side, until it learns where they go.

use crate::failure::Fault;
use crate::iter::OutputOf;
use crate::iter::RawOutput;
use crate::memory::word;
use crate::tuning::LANES;
use crate::unroll::each;
use crate::{arch, shared, warp};
use core::mem::MaybeUninit;

/// An output whose length is checked as it fills.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Sink<O> {
    /// Where the items go.
    pub output: O,
    /// The number of slots in the output.
    pub capacity: usize,
}

impl<O: RawOutput> Sink<O> {
    /// Writes a slot, or raises a fault.
    ///
    /// # Safety
    /// The memory is alive, and no other thread uses the slot.
    #[inline(always)]
    pub unsafe fn put(&self, slot: usize, item: O::Item) {
        if slot < self.capacity {
            // SAFETY: the slot has just been checked against the capacity, and no other thread has its rank.
            unsafe { self.output.put(slot, item) }
        } else {
            Fault::Capacity.unless(O::IS_VOID);
        }
    }

    /// Has the warp write `item(k)` to slot `start + k`, for each `k` below `count` that there is room
    /// for. It is a fault if that is not all.
    ///
    /// # Safety
    /// As for [`put`](Self::put).
    #[inline(always)]
    pub(crate) unsafe fn put_all(&self, start: usize, count: u32, item: impl Fn(u32) -> O::Item) {
        if O::IS_VOID {
            return;
        }
        let fit = self.capacity.saturating_sub(start).min(count as usize) as u32;
        Fault::Capacity.unless(fit == count);
        // Each store of the warp starts at a multiple of 32 slots, and so fills whole sectors.
        let skew = (start % LANES) as u32;
        let (mut k, mut slot) =
            (warp::lane().wrapping_sub(skew), start - skew as usize + warp::lane_id());
        while (k as i32) < fit as i32 {
            arch::keep_rolled();
            each!(4, |row| {
                let k = k.wrapping_add((row * LANES) as u32);
                if k < fit {
                    // SAFETY: the slot has just been checked against the capacity, and no other thread has its
                    // rank.
                    unsafe { self.output.put(slot + row * LANES, item(k)) }
                }
            });
            (k, slot) = (k.wrapping_add(4 * LANES as u32), slot + 4 * LANES);
        }
    }
}

/// A warp's kept items. If each lane has only one, as when they are wide, it stays in registers.
#[derive(Clone, Copy)]
pub(crate) struct Pack<T: Copy> {
    /// The address of rank 0, and the step to the next.
    first: u32,
    step: u32,
    is_held: bool,
    /// This lane's item, and its rank if it has one.
    held: (MaybeUninit<T>, u32),
}

impl<T: Copy> Pack<T> {
    /// The shared memory for a warp whose lanes have this many items each.
    pub(crate) const fn bytes(share: usize) -> usize {
        super::stage_bytes::<T>(share)
    }

    /// One in that much memory at this address.
    #[inline(always)]
    pub(crate) fn new(first: u32, share: usize) -> Self {
        Self {
            first,
            step: size_of::<T>() as u32,
            is_held: share == 1,
            held: (MaybeUninit::uninit(), u32::MAX),
        }
    }

    /// Returns a pack that starts after `count` items of this one, which is empty.
    #[inline(always)]
    pub(crate) fn after(self, count: u32) -> Self {
        Self { first: self.place(count), ..self }
    }

    /// Returns a pack that goes down from the last of `count` items of this one, which is empty.
    #[inline(always)]
    pub(crate) fn reversed(self, count: u32) -> Self {
        Self { step: self.step.wrapping_neg(), ..self.after(count - 1) }
    }

    /// Where the item of this rank goes.
    #[inline(always)]
    pub(crate) fn place(&self, rank: u32) -> u32 {
        if self.is_held { rank } else { self.first.wrapping_add(rank.wrapping_mul(self.step)) }
    }

    /// Keeps an item at a place, and moves that on.
    ///
    /// # Safety
    /// The place is of a rank that there is room for, and that no other lane has.
    #[inline(always)]
    pub(crate) unsafe fn push(&mut self, place: &mut u32, item: T) {
        if self.is_held {
            self.held = (MaybeUninit::new(item), *place);
        } else {
            // SAFETY: the caller gives a place inside the pack that no other lane has.
            unsafe { shared::store(*place, item) };
            *place = place.wrapping_add(self.step);
        }
    }

    /// The item of this rank.
    ///
    /// # Safety
    /// The item was pushed before a sync. If the pack is held in registers, the item is this lane's.
    #[inline(always)]
    pub(crate) unsafe fn get(&self, rank: u32) -> T {
        // SAFETY: the caller has synced the warp since the items were pushed, so their places hold valid items.
        unsafe {
            if self.is_held {
                return self.held.0.assume_init();
            }
            shared::load_words(
                const { word(size_of::<T>()) },
                #[inline(always)]
                |at| self.place(rank) + at,
            )
        }
    }

    /// Replaces the item of rank 0, which there is. The warp calls this together.
    ///
    /// # Safety
    /// The items were pushed before a sync.
    #[inline(always)]
    pub(crate) unsafe fn change_first(&mut self, change: impl FnOnce(T) -> T) {
        if if self.is_held { self.held.1 == 0 } else { warp::lane() == 0 } {
            // SAFETY: the caller has synced the warp since the items were pushed, so their places hold valid
            // items.
            unsafe { self.push(&mut self.place(0), change(self.get(0))) };
        }
        warp::sync();
    }

    /// Writes the items of these ranks to the slots from `start`. The warp calls this together.
    ///
    /// # Safety
    /// The items were pushed before a sync, and the rest is as for [`Sink::put`].
    #[inline(always)]
    pub(crate) unsafe fn flush<O: OutputOf<T>>(
        &self,
        ranks: core::ops::Range<u32>,
        sink: &Sink<O>,
        start: usize,
    ) {
        // SAFETY: the caller has synced the warp since the items were pushed, so their places hold valid items.
        unsafe {
            if !self.is_held {
                sink.put_all(
                    start,
                    ranks.end - ranks.start,
                    #[inline(always)]
                    |k| self.get(ranks.start + k),
                );
            } else if ranks.contains(&self.held.1) {
                sink.put(start + (self.held.1 - ranks.start) as usize, self.get(0));
            }
        }
    }
}
