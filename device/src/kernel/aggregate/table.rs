//! One warp's hash table in shared memory.
//!
//! Its entries lie side by side in the order in which their keys came, so that order does not depend on timing. An index of
//! 16-bit slots leads to them, and is probed by double hashing.

use super::Entries;
use crate::group::read;
use crate::iter::RawOutput;
use crate::key::{Ordinal, SortKey};
use crate::memory::VECTOR;
use crate::tile::{fold_peers, is_last, low_bits};
use crate::tuning::LANES;
use crate::unroll::inlined;
use crate::{arch, shared, warp};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// The size of a table. Each slot of its index has one more than the number of an entry, or 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Size {
    /// The bytes of the index, which are a power of two from 512 to 8,192.
    pub index_bytes: u32,
    /// The entries that there is space for. They are a multiple of 32, and fewer than the slots.
    pub entries: u32,
}

/// A table of larger entries would have too few.
pub const MOST_ENTRY_BYTES: usize = 56;

/// The table. All lanes call each method together, while the job's memory is alive.
pub(super) struct Table<K, V> {
    /// The addresses of the index, which the keys follow, and of the totals.
    index: u32,
    totals: u32,
    index_bytes: u32,
    entries: u32,
    /// The entries that it has.
    pub(super) used: u32,
    /// Whether the table is *spread*: it has so few entries that each lane has a total of its own for each, after the warp's.
    is_spread: bool,
    /// Whether it ever is.
    can_spread: bool,
    /// A bit for each entry of which this lane has a total.
    own: u32,
    entry: PhantomData<(K, V)>,
}

impl<K: SortKey, V: Copy> Table<K, V> {
    /// The bytes of a table.
    #[inline(always)]
    pub(super) const fn bytes(Size { index_bytes, entries }: Size) -> u32 {
        index_bytes + entries * (size_of::<K>() + size_of::<V>()) as u32
    }

    /// An empty table at this address. It can spread only if operands need not keep their order.
    #[inline(always)]
    pub(super) unsafe fn new(
        index: u32,
        Size { index_bytes, entries }: Size,
        can_spread: bool,
    ) -> Self {
        let totals = index + index_bytes + entries * size_of::<K>() as u32;
        let is_spread = can_spread && size_of::<V>() > 0;
        let table = Self {
            index,
            totals,
            index_bytes,
            entries,
            used: 0,
            is_spread,
            can_spread: is_spread,
            own: 0,
            entry: PhantomData,
        };
        // SAFETY: the caller gives memory for the table.
        unsafe { table.clear() };
        table
    }

    #[inline(always)]
    unsafe fn clear(&self) {
        warp::sync();
        let mut at = warp::lane() * VECTOR as u32;
        while at < self.index_bytes {
            arch::keep_rolled();
            // SAFETY: the index has whole vectors.
            unsafe { shared::store(self.index + at, [0u32; 4]) };
            at += (LANES * VECTOR) as u32;
        }
        warp::sync();
    }

    /// Whether another row might not fit.
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.used + LANES as u32 > self.entries
    }

    #[inline(always)]
    fn key(&self, entry: u32) -> u32 {
        self.index + self.index_bytes + entry * size_of::<K>() as u32
    }

    #[inline(always)]
    fn total(&self, entry: u32) -> u32 {
        self.totals + entry * size_of::<V>() as u32
    }

    /// The most entries of a table that is spread.
    #[inline(always)]
    fn few(&self) -> u32 {
        self.entries / (LANES as u32 + 1)
    }

    /// The address of this lane's own total of an entry.
    #[inline(always)]
    fn own_total(&self, entry: u32) -> u32 {
        self.total(self.few() + entry * LANES as u32 + warp::lane())
    }

    /// The address of a live lane's slot, and its entry. For a new key, that is the spare entry of one of the lanes that have it.
    /// Also says whether any key is new.
    #[inline(always)]
    unsafe fn find(&self, is_live: bool, (key, hash): (MaybeUninit<K>, u32)) -> (u32, u32, bool) {
        // Keys of one window share the leading bits of their hashes.
        let (mixed, mask) = (hash.wrapping_mul(0xc2b2_ae35), self.index_bytes - 2);
        let (mut at, step, mut has_new) = (mixed >> 19, mixed >> 7 | 2, false);
        // SAFETY: the mask keeps the slot in the index, which has a free one. A slot that is taken names a key that was written.
        unsafe {
            loop {
                arch::keep_rolled();
                let slot = self.index + (at & mask);
                let mut number = arch::load_shared_half(slot);
                if warp::ballot(is_live & (number == 0)) != 0 {
                    // Whichever lane wins a slot, the keys get the same entries in the end.
                    if is_live & (number == 0) {
                        shared::store(self.key(self.used + warp::lane()), key);
                        arch::store_shared_half(slot, self.used + warp::lane() + 1);
                    }
                    warp::sync();
                    (number, has_new) = (arch::load_shared_half(slot), true);
                }
                let differs = is_live
                    && !read::<K, 1>(self.key(number - 1))[0]
                        .ordinal(false)
                        .is_level(key.assume_init().ordinal(false));
                if warp::ballot(differs) == 0 {
                    return (slot, number.wrapping_sub(1), has_new);
                }
                at = if differs { at.wrapping_add(step & !1) } else { at };
            }
        }
    }

    /// Folds the lanes' own totals into the warp's.
    #[inline(always)]
    unsafe fn gather(&mut self, merge: &impl Fn(V, V) -> V) {
        for entry in 0..self.used {
            arch::keep_rolled();
            // SAFETY: a lane has written the totals of its bits, and each entry has the warp's.
            unsafe {
                let live = warp::ballot(self.own >> entry & 1 != 0);
                let (peers, total) =
                    fold_peers(live, (0, 1), read::<_, 1>(self.own_total(entry))[0], merge);
                if is_last(peers) {
                    self.fold_into(self.total(entry), total.assume_init(), merge);
                }
            }
        }
        self.is_spread = false;
        warp::sync();
    }

    #[inline(always)]
    unsafe fn fold_into(&self, address: u32, total: V, merge: &impl Fn(V, V) -> V) {
        // SAFETY: the caller gives the address of a total that no other lane has.
        unsafe { shared::store(address, merge(read::<V, 1>(address)[0], total)) }
    }

    /// Adds a row, of which only the live lanes have a key, its hash and a value. The table is not full.
    #[inline(always)]
    pub(super) unsafe fn add_row(
        &mut self,
        is_live: bool,
        key: (MaybeUninit<K>, u32),
        value: MaybeUninit<V>,
        merge: &impl Fn(V, V) -> V,
    ) {
        // SAFETY: a table that is not full has a spare entry for each lane. One of any peers writes their key, and one their total.
        unsafe {
            let (slot, entry, has_new) = self.find(is_live, key);
            if size_of::<V>() == 0 && !has_new {
                return;
            }
            if self.is_spread && !has_new {
                if is_live && self.own >> entry & 1 != 0 {
                    self.fold_into(self.own_total(entry), value.assume_init(), merge);
                } else if is_live {
                    shared::store(self.own_total(entry), value);
                    self.own |= 1 << entry;
                }
                return;
            }
            let (peers, total) =
                fold_peers(warp::ballot(is_live), (entry, self.used + LANES as u32), value, merge);
            let is_new = is_live & (entry >= self.used);
            if is_last(peers) & !is_new {
                self.fold_into(self.total(entry), total.assume_init(), merge);
            }
            if has_new {
                let lasts = warp::ballot(is_last(peers) & is_new);
                if self.is_spread && self.used + lasts.count_ones() > self.few() {
                    self.gather(merge);
                }
                warp::sync();
                let entry = self.used
                    + (lasts & (u32::MAX >> 1).unbounded_shr(peers.leading_zeros())).count_ones();
                if is_new & (peers & low_bits(warp::lane()) == 0) {
                    shared::store(self.key(entry), key.0);
                    arch::store_shared_half(slot, entry + 1);
                }
                if is_new & is_last(peers) {
                    shared::store(self.total(entry), total);
                }
                self.used += lasts.count_ones();
            }
            warp::sync();
        }
    }

    /// Moves the entries to `groups`, from this place. Gives their number.
    #[inline(always)]
    pub(super) unsafe fn flush(
        &mut self,
        groups: &Entries<K, V>,
        first: usize,
        merge: &impl Fn(V, V) -> V,
    ) -> usize {
        // SAFETY: the entries that are used have been written, and the caller gives a place for each.
        unsafe {
            warp::sync();
            if self.is_spread {
                self.gather(merge);
            }
            let (mut entry, held) = (
                warp::lane(),
                inlined!(|entry| (
                    read::<K, 1>(self.key(entry))[0],
                    read::<V, 1>(self.total(entry))[0]
                )),
            );
            while entry < self.used {
                arch::keep_rolled();
                groups.put(first + entry as usize, held(entry));
                entry += LANES as u32;
            }
            self.clear();
        }
        // The next window is likely to have about as many keys.
        (self.is_spread, self.own) = (self.can_spread & (self.used <= self.few()), 0);
        core::mem::take(&mut self.used) as usize
    }
}
