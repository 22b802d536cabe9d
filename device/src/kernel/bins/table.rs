//! One warp's private table in shared memory.

use super::Tables;
use crate::group::{Folding, read};
use crate::iter::{RawInput, RawUpdate};
use crate::memory::{VECTOR, store};
use crate::tile::{fold_peers, is_last};
use crate::tuning::LANES;
use crate::unroll::{array, each, inlined};
use crate::{arch, shared, warp};
use core::mem::MaybeUninit;

/// The most bins in a window.
pub const MOST_SLOTS: usize = 2048;

/// One warp's table: a total for each slot, and then a byte for each that says whether it has one.
#[derive(Clone, Copy, Debug)]
pub struct Private {
    totals: u32,
    flags: u32,
}

impl Private {
    /// The offset of the flags in a warp's table of so many slots, and the table's size.
    #[inline(always)]
    pub fn lay_out<T>(slots: usize) -> [usize; 2] {
        let flags = (slots * size_of::<T>()).next_multiple_of(VECTOR);
        [flags, flags + slots.next_multiple_of(VECTOR)]
    }

    /// A warp's table of so many slots, if the first warp's is at this offset.
    #[inline(always)]
    pub(super) fn of<T>(offset: u32, warp: u32, slots: u32) -> Self {
        let [flags, bytes] = Self::lay_out::<T>(slots as usize);
        let totals = shared::address(offset + warp * bytes as u32);
        Self { totals, flags: totals + flags as u32 }
    }

    #[inline(always)]
    pub(super) unsafe fn read<T: Copy>(self, slot: u32) -> (bool, MaybeUninit<T>) {
        // SAFETY: the caller gives a slot of the table.
        unsafe {
            (
                shared::load::<u8>(self.flags + slot) != 0,
                read::<_, 1>(self.totals + slot * size_of::<T>() as u32)[0],
            )
        }
    }

    #[inline(always)]
    pub(super) unsafe fn add<T: Copy>(self, slot: u32, total: T, merge: &impl Fn(T, T) -> T) {
        // SAFETY: the caller gives a slot of the table that no other lane has.
        unsafe {
            let (address, (has_total, earlier)) =
                (self.totals + slot * size_of::<T>() as u32, self.read::<T>(slot));
            if has_total {
                shared::store(address, merge(earlier.assume_init(), total));
            } else {
                shared::store(address, total);
                shared::store(self.flags + slot, 1u8);
            }
        }
    }

    /// Has the warp empty the table, which has so many slots.
    #[inline(always)]
    pub(super) unsafe fn clear(self, slots: u32) {
        warp::sync();
        let mut first = 0;
        while first < slots {
            arch::keep_rolled();
            let own = first + warp::lane() * VECTOR as u32;
            if own < slots {
                // SAFETY: the flags have space for whole vectors.
                unsafe { shared::store(self.flags + own, [0u32; 4]) };
            }
            first += (LANES * VECTOR) as u32;
        }
        warp::sync();
    }
}

impl<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> Tables<O, F> {
    /// Has the warp fold a row into its table. Only the lanes in `live` have a total.
    #[inline(always)]
    pub(super) unsafe fn add_row(
        &self,
        table: Private,
        live: u32,
        slot: u32,
        total: MaybeUninit<F::Total>,
    ) {
        // SAFETY: the job keeps the op's buffers alive. Live lanes have totals, and only the last of any peers writes their slot.
        unsafe {
            let merge = &inlined!(|a, b| self.op.merge(a, b));
            let (peers, total) = fold_peers(live, (slot, self.window), total, merge);
            if is_last(peers) {
                table.add(slot, total.assume_init(), merge);
            }
        }
        warp::sync();
    }

    /// Has the warp empty its table of a window: to the private table with this number if there is one, and else to the bins.
    #[inline(always)]
    pub(super) unsafe fn flush(&self, table: Private, window: u32, number: Option<u32>) {
        const AT_ONCE: usize = 4;
        let (tables, mut first) = (self, 0);
        // SAFETY: each lane takes slots of its own. No other warp folds this window into the bins.
        unsafe {
            while first < tables.window {
                arch::keep_rolled();
                let slot = inlined!(|k: usize| first + (k * LANES) as u32 + warp::lane());
                let totals: [(bool, MaybeUninit<F::Total>); AT_ONCE] =
                    array!(|k| table.read(slot(k).min(tables.window - 1)));
                if let Some(number) = number {
                    each!(AT_ONCE, |k| if slot(k) < tables.window {
                        let place = tables.slot(number, slot(k));
                        if totals[k].0 {
                            store::<_, false>(place, Some(totals[k].1.assume_init()))
                        } else {
                            place.write(None)
                        }
                    });
                } else {
                    // The bins are read together, and the window's first stands in for those that get nothing.
                    let (start, current) =
                        (window as usize * tables.window as usize, tables.output.current());
                    let has_total = inlined!(|k: usize| totals[k].0 & (slot(k) < tables.window));
                    let earlier: [_; AT_ONCE] =
                        array!(|k| current
                            .fetch(start + if has_total(k) { slot(k) as usize } else { 0 }));
                    each!(AT_ONCE, |k| if has_total(k) {
                        tables.put(
                            start + slot(k) as usize,
                            current.finish(earlier[k]),
                            totals[k].1.assume_init(),
                        )
                    });
                }
                first += (AT_ONCE * LANES) as u32;
            }
            if let Some(number) = number.filter(|_| warp::lane() == 0) {
                store::<_, false>(tables.owners.add(number as usize), window + 1);
            }
            table.clear(tables.window);
        }
    }
}
