//! Folds values into the bins of a table, each by its own index.
//!
//! Each warp takes its own range of the entries in order, and folds them into a private table in shared memory. If that
//! cannot hold every bin, the entries are first sorted by *window*: the aligned range of bins that it can hold. A second
//! kernel then folds the private tables that share bins, in order. No result depends on timing.

mod atomic;
mod expanded;
mod gather;
mod private;
mod table;

pub use atomic::AddAtomically;
pub use expanded::IntoTables;
pub use gather::Gather;
pub use private::{FoldPrivately, mode};
pub use table::MOST_SLOTS;

use crate::arch;
use crate::failure::Fault;
use crate::group::Folding;
use crate::iter::{Index, RawInput, RawUpdate};
use crate::op::{RawOp, Unchanged};
use crate::plumbing::value::DeviceValue;
use crate::unroll::inlined;
use core::mem::MaybeUninit;

/// The number of an entry whose index is negative, or too great for any table.
const FAR: u32 = u32::MAX;

/// Fails the job if an entry's number is past those of so many bins.
#[inline(always)]
fn check(number: u32, bins: u32) {
    if number > bins {
        let fault = if number == FAR { Fault::UnknownIndex } else { Fault::Index };
        arch::raise(fault, [u64::from(number - 1), u64::from(bins)]);
    }
}

/// A value and its bin, or nothing.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Entry<T: Copy> {
    /// One more than the index, or 0 if there is no value, or [`FAR`]. A bad one is a fault when it comes to be folded.
    number: u32,
    value: MaybeUninit<T>,
}
describe!(kernel::bins::Entry<T: Copy> as "<$0>");

// SAFETY: an entry holds only a number and a device value, and one of zeros has no value.
unsafe impl<T: DeviceValue> DeviceValue for Entry<T> {
    const ZEROABLE: bool = true;
    const ANY_BITS: bool = T::ANY_BITS;
    crate::precision_unchanged!();
}

impl<T: Copy> Entry<T> {
    /// The bin and the value, if the entry has one of so many bins.
    #[inline(always)]
    pub fn within(self, bins: u32) -> Option<(u32, T)> {
        check(self.number, bins);
        let bin = self.number.wrapping_sub(1);
        // SAFETY: the number is not 0.
        (bin < bins).then(inlined!(|| (bin, unsafe { self.value.assume_init() })))
    }
}

/// The op that makes an entry for a table of fewer than `2^32 - 1` bins.
#[derive(Clone, Copy, Debug, Default)]
pub struct ToEntry;
describe!(kernel::bins::ToEntry);

impl<J: Index, T: Copy> RawOp<(Option<(J, T)>,)> for ToEntry {
    type Out = Entry<T>;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (Option<(J, T)>,)) -> Entry<T> {
        let Some((index, value)) = item else {
            return Entry { number: 0, value: MaybeUninit::zeroed() };
        };
        Entry {
            number: index.to_index().min(FAR as usize - 1) as u32 + 1,
            value: MaybeUninit::new(value),
        }
    }
}

/// The op that gives an entry's bin, or else any number.
#[derive(Clone, Copy, Debug, Default)]
pub struct BinOf;
describe!(kernel::bins::BinOf);

impl<T: Copy> RawOp<(Entry<T>,)> for BinOf {
    type Out = u32;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (entry,): (Entry<T>,)) -> u32 {
        entry.number.wrapping_sub(1)
    }
}

/// The table, and the private tables that are left for [`Gather`]. Those have a slot for each bin of a window.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tables<O, F> {
    /// For each private table, one more than its window's number, or 0 if it was not written. They start as zeros.
    pub owners: *mut u32,
    /// The private tables, whose slots are optional totals.
    pub totals: *mut u8,
    /// The most private tables that there can be.
    pub count: u32,
    /// The bins in the table, which are not 0.
    pub bins: u32,
    /// The bins in a window. It is a power of two, unless it is all of them.
    pub window: u32,
    /// The table.
    pub output: O,
    /// The op, which is associative.
    pub op: F,
}
describe!(kernel::bins::Tables<O, F> as "<$0, $1>");

impl<T: Copy, O: RawUpdate<Item = T>, F: Folding<T>> Tables<O, F> {
    /// One slot of a private table.
    #[inline(always)]
    pub fn slot(&self, table: u32, slot: u32) -> *mut Option<F::Total> {
        self.totals
            .cast::<Option<F::Total>>()
            .wrapping_add(table as usize * self.window as usize + slot as usize)
    }

    /// Writes the fold of what a bin held and a total to that bin.
    #[inline(always)]
    unsafe fn put(&self, bin: usize, earlier: T, total: F::Total) {
        // SAFETY: the caller gives a bin that no other thread uses, and keeps the memory alive.
        unsafe { self.output.put(bin, F::round(self.op.merge(F::widen(earlier), total))) }
    }

    /// Folds a total, if there is one, into a slot of a window.
    ///
    /// # Safety
    /// The memory is alive. If there is a total, the slot is a bin that no other thread uses.
    #[inline(always)]
    pub unsafe fn add(&self, window: u32, slot: u32, total: Option<F::Total>) {
        let bin = window as usize * self.window as usize + slot as usize;
        if let Some(total) = total {
            // SAFETY: the caller gives such a bin.
            unsafe { self.put(bin, self.output.current().get(bin), total) }
        }
    }
}
