//! A hash table from each distinct key to the rows that have it, and the ops that fill and probe it.
//!
//! The rows are sorted by key, so those of one key lie side by side. The table is at most half full, and is probed
//! linearly from a hash with a random seed. Where a key lands varies, but no answer does.

use crate::arch;
use crate::cache::NonCoherent;
use crate::iter::{RawInput, gallop};
use crate::key::{Ordinal, SortKey};
use crate::memory::load;
use crate::op::{RawOp, Unchanged};
use crate::plumbing::value::DeviceValue;
use crate::unroll::{array, inlined};

/// The rows that have one key.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Matches {
    /// Where the sorted rows have the first. If there is only one it is the row itself, which saves a load.
    first: u32,
    count: u32,
}
describe!(kernel::hash::Matches);

// SAFETY: it holds only numbers.
unsafe impl DeviceValue for Matches {
    const ZEROABLE: bool = true;
    const ANY_BITS: bool = true;
    crate::precision_unchanged!();
}

/// A place in the table, which is free if it has no rows. A key of up to 8 bytes is read with its rows as one vector.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Slot<O> {
    matches: Matches,
    key: O,
}
describe!(kernel::hash::Slot<O> as "<$0>");

// SAFETY: it holds only numbers, as an ordinal does.
unsafe impl<O: Ordinal> DeviceValue for Slot<O> {
    const ZEROABLE: bool = true;
    const ANY_BITS: bool = true;
    crate::precision_unchanged!();
}

/// The table, for keys of type `K`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Table<K: SortKey> {
    /// The slots, which start as zeros.
    pub slots: *mut Slot<K::Ordinal>,
    /// The number of distinct keys. The table uses at most eight slots for each, so that it stays in cache if they are few.
    pub keys: *const usize,
    /// The number of rows. There are twice as many slots, and one more.
    pub most: usize,
    /// The rows, sorted by key.
    pub rows: *const u32,
    /// What the hash starts from.
    pub seed: u64,
}
describe!(kernel::hash::Table<K: SortKey> as "<$0>");

/// The hash of a key. Which keys collide depends on the seed.
#[inline(always)]
pub fn seeded_hash<O: Ordinal>(seed: u64, key: O) -> u64 {
    let word =
        inlined!(|shift: u32| if shift < O::BITS { u64::from(key.bits_from(shift)) } else { 0 });
    let (mut hash, mut shift) = (seed, 0);
    while shift < O::BITS {
        // These are the steps and constants of SplitMix64's output function.
        hash ^= word(shift) | word(shift + 32) << 32;
        hash = (hash ^ hash >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        hash = (hash ^ hash >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        hash ^= hash >> 31;
        shift += 64;
    }
    hash
}

impl<K: SortKey> Table<K> {
    /// The slots that are used.
    #[inline(always)]
    unsafe fn len(&self) -> usize {
        // SAFETY: the caller keeps the count alive, which is no longer written.
        2 * self.most.min(4 * unsafe { load::<_, NonCoherent, false>(self.keys) }) + 1
    }

    /// The slot at which the search for a key starts, among so many.
    #[inline(always)]
    fn home(&self, key: K::Ordinal, len: usize) -> usize {
        ((u128::from(seeded_hash(self.seed, key)) * len as u128) >> 64) as usize
    }

    #[inline(always)]
    fn after(slot: usize, len: usize) -> usize {
        if slot + 1 < len { slot + 1 } else { 0 }
    }

    /// The rows of each key. The first loads of all are in flight together.
    #[inline(always)]
    unsafe fn look_up<const N: usize>(&self, keys: impl Fn(usize) -> (K,)) -> [Matches; N] {
        let keys: [_; N] = array!(|k| keys(k).0.ordinal(false));
        // SAFETY: the caller keeps the table alive.
        let len = unsafe { self.len() };
        let homes: [_; N] = array!(|k| self.home(keys[k], len));
        // SAFETY: `home` and `after` give only slots of the table, which is aligned and no longer written.
        let read =
            inlined!(|slot: usize| unsafe { load::<_, NonCoherent, true>(self.slots.add(slot)) });
        let firsts: [_; N] = array!(|k| read(homes[k]));
        array!(|k| {
            let (mut slot, mut found) = (homes[k], firsts[k]);
            while (found.matches.count != 0) & !found.key.is_level(keys[k]) {
                arch::keep_rolled();
                slot = Self::after(slot, len);
                found = read(slot);
            }
            found.matches
        })
    }

    /// One of some matches, which are this table's own and number more than `k`.
    #[inline(always)]
    unsafe fn row(&self, Matches { first, count }: Matches, k: usize) -> usize {
        if count == 1 {
            return first as usize;
        }
        // SAFETY: `Insert` has counted only rows that exist.
        unsafe { load::<_, NonCoherent, false>(self.rows.add(first as usize + k)) as usize }
    }

    #[inline(always)]
    unsafe fn any_row(&self, matches: Matches, k: usize) -> Option<usize> {
        // SAFETY: the number has just been checked.
        (k < matches.count as usize).then(inlined!(|| unsafe { self.row(matches, k) }))
    }
}

/// The op that gives 1 for an index at which a run of equal keys starts, and else 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Starts<I> {
    /// The most keys that there can be, which are fewer than `2^32`.
    pub len: usize,
    /// The keys of the sorted rows.
    pub keys: I,
}
describe!(kernel::hash::Starts<I> as "<$0>");

impl<I: RawInput<Item: SortKey>> RawOp<(usize,)> for Starts<I> {
    type Out = usize;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (index,): (usize,)) -> usize {
        // SAFETY: the index is checked against the length.
        unsafe {
            let key_at = inlined!(|index| self.keys.get(index).ordinal(false));
            usize::from(
                index < self.keys.len_within(self.len)
                    && (index == 0 || !key_at(index - 1).is_level(key_at(index))),
            )
        }
    }
}

/// The op that gives the run of equal keys that starts at an index a slot, if one does start there.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Insert<K: SortKey, I> {
    /// The table, whose keys have been counted.
    pub table: Table<K>,
    /// Where the runs start.
    pub starts: Starts<I>,
}
describe!(kernel::hash::Insert<K: SortKey, I> as "<$0, $1>");

impl<K: SortKey, I: RawInput<Item = K>> RawOp<(usize,)> for Insert<K, I> {
    type Out = ();
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (index,): (usize,)) {
        // SAFETY: each index is checked against the length. There are more slots than runs, and one thread claims each.
        unsafe {
            if self.starts.apply((index,)) == 0 {
                return;
            }
            let Starts { len, keys } = &self.starts;
            let (len, key_at) =
                (keys.len_within(*len), inlined!(|index| keys.get(index).ordinal(false)));
            let key = key_at(index);
            let count =
                1 + gallop(len - index - 1, inlined!(|k| key_at(index + 1 + k).is_level(key)));
            let first = if count == 1 { self.table.rows.add(index).read() } else { index as u32 };
            let slots = self.table.len();
            let mut slot = self.table.home(key, slots);
            while arch::compare_swap(
                self.table.slots.add(slot).cast(),
                8,
                [0, u64::from(first) | (count as u64) << 32],
            ) != 0
            {
                arch::keep_rolled();
                slot = Table::<K>::after(slot, slots);
            }
            (&raw mut (*self.table.slots.add(slot)).key).write(key);
        }
    }
}

/// Declares ops that look a key up, and make something of its matches.
macro_rules! probes {
    ($($(#[$doc:meta])* $name:ident |$table:pat_param, $matches:ident| -> $out:ty $body:block)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name<K: SortKey>(pub Table<K>);
        describe!(kernel::hash::$name<K: SortKey> as "<$0>");

        impl<K: SortKey> RawOp<(K,)> for $name<K> {
            type Out = $out;
            type Precision = Unchanged;

            #[inline(always)]
            unsafe fn apply(&self, key: (K,)) -> $out {
                // SAFETY: the job keeps the table alive.
                unsafe { self.apply_all::<1>(inlined!(|_| key))[0] }
            }

            #[inline(always)]
            unsafe fn apply_all<const N: usize>(&self, keys: impl Fn(usize) -> (K,)) -> [$out; N] {
                // SAFETY: the job keeps the table alive, and the matches are its own.
                unsafe {
                    let (all, $table) = (self.0.look_up::<N>(keys), &self.0);
                    array!(|k| {
                        let $matches = all[k];
                        $body
                    })
                }
            }
        }
    )*};
}
probes! {
    /// The op that gives a key's matches.
    AllRows |_, matches| -> Matches { matches }
    /// The op that gives the first row that has a key.
    FirstRow |table, matches| -> Option<usize> { table.any_row(matches, 0) }
    /// The op that says whether any row has a key.
    Contains |_, matches| -> bool { matches.count != 0 }
}

/// An item of a join's left side, and its matches.
pub type Probed<L = usize> = (L, Matches);

/// The op that looks up the key that another op takes from an item.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Probe<K: SortKey, F>(pub Table<K>, pub F);
describe!(kernel::hash::Probe<K: SortKey, F> as "<$0, $1>");

impl<L: Copy, K: SortKey, F: RawOp<(L,), Out = K>> RawOp<(L,)> for Probe<K, F> {
    type Out = Probed<L>;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (left,): (L,)) -> Probed<L> {
        // SAFETY: the job keeps the table and the op's buffers alive.
        (left, unsafe { AllRows(self.0).apply((self.1.apply((left,)),)) })
    }
}

/// The op that gives the number of pairs that a join makes of a left row. It is at least one if `KEEPS_ALL`.
#[derive(Clone, Copy, Debug, Default)]
pub struct PairCount<const KEEPS_ALL: bool>;
describe!(kernel::hash::PairCount<; const KEEPS_ALL: bool> as "<{ $0 != 0 }>");

impl<L, const KEEPS_ALL: bool> RawOp<(Probed<L>,)> for PairCount<KEEPS_ALL> {
    type Out = u32;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((_, matches),): (Probed<L>,)) -> u32 {
        matches.count.max(KEEPS_ALL.into())
    }
}

/// The op that makes one pair of a join. The right row is optional if `KEEPS_ALL`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pair<K: SortKey, const KEEPS_ALL: bool>(pub Table<K>);
describe!(kernel::hash::Pair<K: SortKey; const KEEPS_ALL: bool> as "<$0, { $1 != 0 }>");

impl<L: Copy, K: SortKey> RawOp<((Probed<L>, usize),)> for Pair<K, false> {
    type Out = (L, usize);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (((left, matches), k),): ((Probed<L>, usize),)) -> Self::Out {
        // SAFETY: a join gives only matches of its own table, and an expansion only numbers below their count.
        (left, unsafe { self.0.row(matches, k) })
    }
}

impl<L: Copy, K: SortKey> RawOp<((Probed<L>, usize),)> for Pair<K, true> {
    type Out = (L, Option<usize>);
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (((left, matches), k),): ((Probed<L>, usize),)) -> Self::Out {
        // SAFETY: a join gives only matches of its own table.
        (left, unsafe { self.0.any_row(matches, k) })
    }
}
