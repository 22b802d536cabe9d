//! One warp's hash table in shared memory.
//!
//! Its entries lie side by side in the order in which their keys came, so that order does not depend on timing. An index of
//! 16-bit slots leads to them, and is probed by double hashing.

use super::Entries;
use crate::group::read;
use crate::iter::RawOutput;
use crate::key::{Ordinal, SortKey};
use crate::memory::VECTOR;
use crate::tile::{fold_peers, low_bits};
use crate::tuning::LANES;
use crate::unroll::{each, inlined};
use crate::{arch, shared, warp};
use core::marker::PhantomData;
use core::mem::MaybeUninit;

/// The slots of the index. Each has one more than the number of an entry, or 0.
const SLOTS: u32 = 1024;
/// The size of the index.
pub const INDEX_BYTES: usize = 2 * SLOTS as usize;
/// The most entries. The last 32 are for the row that fills the table.
pub const MOST_ENTRIES: usize = 640;
/// A table of larger entries would have too few.
pub const MOST_ENTRY_BYTES: usize = 56;

/// The table. All lanes call each method together, while the job's memory is alive.
pub(super) struct Table<K, V> {
    /// The addresses of the index, which the keys follow, and of the totals.
    index: u32,
    totals: u32,
    /// The entries that there is space for, which are a multiple of 32.
    entries: u32,
    /// The entries that it has.
    pub(super) used: u32,
    /// Whether the table is *spread*: it has so few entries that each lane has a total of its own for each, after the warp's.
    is_spread: bool,
    /// A bit for each entry of which this lane has a total.
    own: u32,
    entry: PhantomData<(K, V)>,
}

impl<K: SortKey, V: Copy> Table<K, V> {
    /// The size of a table with so many entries.
    #[inline(always)]
    pub(super) const fn bytes(entries: u32) -> u32 {
        INDEX_BYTES as u32 + entries * (size_of::<K>() + size_of::<V>()) as u32
    }

    /// An empty table at this address. It can spread only if operands need not keep their order.
    #[inline(always)]
    pub(super) unsafe fn new(index: u32, entries: u32, can_spread: bool) -> Self {
        let totals = index + INDEX_BYTES as u32 + entries * size_of::<K>() as u32;
        let is_spread = can_spread && size_of::<V>() > 0;
        let table = Self { index, totals, entries, used: 0, is_spread, own: 0, entry: PhantomData };
        // SAFETY: the caller gives memory for the table.
        unsafe { table.clear() };
        table
    }

    #[inline(always)]
    unsafe fn clear(&self) {
        warp::sync();
        // SAFETY: the stores cover just the index.
        each!({ INDEX_BYTES / VECTOR / LANES }, |k| unsafe {
            shared::store(
                self.index + ((k * LANES) as u32 + warp::lane()) * VECTOR as u32,
                [0u32; 4],
            )
        });
        warp::sync();
    }

    /// Whether another row might not fit.
    #[inline(always)]
    pub(super) fn is_full(&self) -> bool {
        self.used + LANES as u32 > self.entries
    }

    #[inline(always)]
    fn key(&self, entry: u32) -> u32 {
        self.index + INDEX_BYTES as u32 + entry * size_of::<K>() as u32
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

    /// The address of a key's slot, and its entry. For a new key, that is the spare entry of one of the lanes that have it.
    #[inline(always)]
    unsafe fn find(&self, key: K, hash: u32) -> (u32, u32) {
        // Keys of one window share the leading bits of their hashes.
        let (mixed, ordinal) = (hash.wrapping_mul(0xc2b2_ae35), key.ordinal(false));
        let (mut at, step) = (mixed >> (31 - SLOTS.ilog2()), mixed >> 11 | 2);
        // SAFETY: the mask keeps the slot in the index, which has a free one. A slot that is taken names a key that was written.
        unsafe {
            loop {
                arch::keep_rolled();
                at &= INDEX_BYTES as u32 - 2;
                let (pair, shift) = (self.index + (at & !2), 8 * (at & 2));
                let known = arch::load_shared_atomic(pair);
                let number = known >> shift & 0xffff;
                if number == 0 {
                    let own = self.used + warp::lane();
                    if arch::replace_shared(pair, known, known | (own + 1) << shift) == known {
                        return (self.index + at, own);
                    }
                } else if read::<K, 1>(self.key(number - 1))[0].ordinal(false).is_level(ordinal) {
                    return (self.index + at, number - 1);
                } else {
                    at += step;
                }
            }
        }
    }

    /// Folds the lanes' own totals into the warp's.
    #[inline(always)]
    unsafe fn gather(&mut self, merge: &impl Fn(V, V) -> V) {
        warp::sync();
        for entry in 0..self.used {
            arch::keep_rolled();
            // SAFETY: a lane has written the totals of its bits, and each entry has the warp's.
            unsafe {
                let live = warp::ballot(self.own >> entry & 1 != 0);
                let (is_first, total) = fold_peers::<V, 0>(
                    live,
                    (0, false),
                    read::<_, 1>(self.own_total(entry))[0],
                    merge,
                );
                if is_first {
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
        (key, hash): (MaybeUninit<K>, u32),
        value: MaybeUninit<V>,
        merge: &impl Fn(V, V) -> V,
    ) {
        // SAFETY: a table that is not full has a spare entry for each lane. Only the first of any peers writes their entry.
        unsafe {
            shared::store(self.key(self.used + warp::lane()), key);
            warp::sync();
            let (slot, entry) = if is_live { self.find(key.assume_init(), hash) } else { (0, 0) };
            let is_new = is_live & (entry >= self.used);
            let has_new = warp::ballot(is_new) != 0;
            if size_of::<V>() == 0 && !has_new {
                return warp::sync();
            }
            if self.is_spread && !has_new {
                if self.own >> entry & u32::from(is_live) != 0 {
                    self.fold_into(self.own_total(entry), value.assume_init(), merge);
                } else if is_live {
                    shared::store(self.own_total(entry), value);
                    self.own |= 1 << entry;
                }
                return warp::sync();
            }
            let live = warp::ballot(is_live);
            let (is_first, total) =
                fold_peers::<V, 2>(live, (entry, self.used + LANES as u32 > 256), value, merge);
            if is_first & !is_new {
                self.fold_into(self.total(entry), total.assume_init(), merge);
            }
            if has_new {
                let firsts = warp::ballot(is_first & is_new);
                if self.is_spread && self.used + firsts.count_ones() > self.few() {
                    self.gather(merge);
                }
                warp::sync();
                if is_first & is_new {
                    let entry = self.used + (firsts & low_bits(warp::lane())).count_ones();
                    shared::store(self.key(entry), key);
                    shared::store(self.total(entry), total);
                    shared::store(slot, entry as u16 + 1);
                }
                self.used += firsts.count_ones();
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
        core::mem::take(&mut self.used) as usize
    }
}
