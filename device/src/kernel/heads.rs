//! Where a scan starts afresh: nowhere, at each new key, or at offsets.

use crate::failure::Fault;
use crate::iter::{Ends, Footprint, Index, Raw, RawInput, partition_points};
use crate::op::CompareOp;
use crate::tile::{HeadCount, Tile};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// Every block can read so many offsets in less time than a search and a look-back take.
pub const FEW_OFFSETS: usize = 8192;

/// Marks the items that start a segment. Item 0 does, whether or not it is marked.
///
/// The methods are safe to call while the memory behind it is alive, for a sequence that it fits.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Heads: Raw {
    /// What a scan must know of the marks in a range.
    type HeadCount: HeadCount;
    /// The size of what it loads for each item.
    const KEY_BYTES: usize = 0;
    /// Whether segments are given by offsets, which need not cover every item.
    const HAS_OFFSETS: bool = false;

    /// The items that are in a segment, of `len`, and the heads of just those. If the first and last offsets do not
    /// suit `len`, it raises a fault and gives no items.
    #[inline(always)]
    unsafe fn covered(&self, len: usize) -> (Range<usize>, Self) {
        (0..len, *self)
    }

    /// As [`covered`](Self::covered), for a block that is about to look for its heads.
    #[inline(always)]
    unsafe fn covered_for_block(&self, len: usize) -> (Range<usize>, Self) {
        (0..len, *self)
    }

    /// A bit for each head among this thread's items. The warp calls this together.
    unsafe fn mask<const I: usize>(&self, tile: &Tile) -> u32;

    /// For the CPU: says of each index in turn, from `start`, whether it is a head.
    unsafe fn head_flags(&self, start: usize) -> impl FnMut(usize) -> bool;

    /// For the CPU: how many parts there are to [`check`](Self::check).
    unsafe fn parts(&self) -> usize {
        0
    }

    /// For the CPU: raises a fault if this part does not suit `len` items.
    unsafe fn check(&self, _part: usize, _len: usize) {}
}

/// All items are one segment.
#[derive(Clone, Copy, Debug)]
pub struct Unbroken;
describe!(kernel::heads::Unbroken);

impl Raw for Unbroken {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl Heads for Unbroken {
    type HeadCount = ();

    #[inline(always)]
    unsafe fn mask<const I: usize>(&self, _: &Tile) -> u32 {
        0
    }

    unsafe fn head_flags(&self, _: usize) -> impl FnMut(usize) -> bool {
        |_| false
    }
}

/// Each run of keys that the op calls equal is a segment.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Keys<K, E> {
    /// A key for each item.
    pub keys: K,
    /// Says whether two keys are equal.
    pub same: E,
}
describe!(kernel::heads::Keys<K, E> as "<$0, $1>");

impl<K: Raw, E: Copy> Raw for Keys<K, E> {
    const FOOTPRINT: Footprint = K::FOOTPRINT;

    crate::iter::alongside!(keys);
}

impl<K: RawInput, E: CompareOp<K::Item>> Heads for Keys<K, E> {
    type HeadCount = bool;
    const KEY_BYTES: usize = size_of::<K::Item>();

    #[inline(always)]
    unsafe fn mask<const I: usize>(&self, tile: &Tile) -> u32 {
        if tile.len == 0 {
            return 0;
        }
        // SAFETY: the whole warp calls `mask`, and the tile's length is at most that of the keys.
        unsafe {
            tile.heads::<K, I>(
                &self.keys,
                #[inline(always)]
                |a, b| self.same.apply((a, b)),
            )
        }
    }

    unsafe fn head_flags(&self, _: usize) -> impl FnMut(usize) -> bool {
        let Self { keys, same } = *self;
        // SAFETY: the caller gives indices below the keys' length, and `index - 1` is read only after a test
        // for 0.
        move |index| unsafe { index == 0 || !same.apply((keys.get(index - 1), keys.get(index))) }
    }
}

/// Segments start at offsets.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Offsets<S> {
    pub(super) offsets: S,
    /// The most offsets that there can be.
    pub(super) most: usize,
    /// What is taken from each offset. One that is less becomes too large for any input.
    base: usize,
}
describe!(kernel::heads::Offsets<S> as "<$0>");

impl<S: Raw> Raw for Offsets<S> {
    const FOOTPRINT: Footprint = S::FOOTPRINT.looked_up();
}

impl<S: RawInput<Item: Index>> Offsets<S> {
    /// At most `most` of these offsets.
    pub fn new(offsets: S, most: usize) -> Self {
        Self { offsets, most, base: 0 }
    }

    #[inline(always)]
    pub(crate) unsafe fn get(&self, part: usize) -> usize {
        // SAFETY: the caller gives an index below the count that `parts` returns.
        unsafe { self.offsets.get(part) }.to_index().wrapping_sub(self.base)
    }

    /// Whether there are offsets, and they ascend in steps of at most `longest`, to at most `len`. Each block reads them all, so
    /// that all agree, and there should be at most [`FEW_OFFSETS`].
    ///
    /// # Safety
    /// The block calls this together, and `parts` is the number of offsets.
    #[inline(always)]
    pub(crate) unsafe fn all_fit(&self, parts: usize, longest: usize, len: usize) -> bool {
        const AT_ONCE: usize = 8;
        let (mut first, mut fit) = (thread::thread_idx_x() * AT_ONCE, parts > 0);
        while first < parts {
            arch::keep_rolled();
            // SAFETY: each index is below `parts`.
            let offsets: [_; AT_ONCE + 1] = unsafe {
                self.offsets.finish_all(array!(|k| self.offsets.fetch((first + k).min(parts - 1))))
            };
            each!(AT_ONCE, |k| {
                let (start, end) = (offsets[k].to_index(), offsets[k + 1].to_index());
                fit &= (start <= end) & (end <= len) & (end.wrapping_sub(start) <= longest);
            });
            first += THREADS * AT_ONCE;
        }
        // This barrier ends the block if a thread has panicked, and so has not checked its offsets.
        thread::sync_threads();
        !arch::any_in_block(!fit)
    }

    /// Whether this offset, of `parts`, fits those beside it and `len` items.
    #[inline(always)]
    unsafe fn is_good(&self, part: usize, parts: usize, len: usize) -> bool {
        // SAFETY: the caller gives an index below the count that `parts` returns.
        let (offset, next) = unsafe { (self.get(part), self.get((part + 1).min(parts - 1))) };
        offset <= next && (part > 0 || offset == 0) && (part + 1 < parts || offset == len)
    }
}

/// The heads among a warp's items, as a word for each lane in shared memory.
pub(super) struct Marks<const I: usize>(u32);

impl<const I: usize> Marks<I> {
    /// # Safety
    /// The warp calls this together, and has 128 bytes at this address.
    #[inline(always)]
    pub(super) unsafe fn clear(at: u32) -> Self {
        warp::sync();
        // SAFETY: the caller gives the warp 128 bytes at `at`, and each lane writes its own word.
        unsafe { shared::store(at + 4 * warp::lane(), 0u32) };
        warp::sync();
        Self(at)
    }

    /// Marks the item at this place among the warp's, if there is one.
    #[inline(always)]
    pub(super) fn mark(&self, place: u32) {
        if place < (LANES * I) as u32 {
            // SAFETY: the word is one of those that were cleared.
            unsafe { arch::or_shared(self.0 + 4 * (place / I as u32), 1 << (place % I as u32)) }
        }
    }

    /// This lane's marks. The warp calls this together.
    #[inline(always)]
    pub(super) fn take(self) -> u32 {
        warp::sync();
        // SAFETY: `clear` was given 128 bytes at this address, and each lane reads its own word.
        unsafe { shared::load(self.0 + 4 * warp::lane()) }
    }
}

impl<S: RawInput<Item: Index>> Heads for Offsets<S> {
    type HeadCount = bool;
    const KEY_BYTES: usize = 1;
    const HAS_OFFSETS: bool = true;

    #[inline(always)]
    unsafe fn covered(&self, len: usize) -> (Range<usize>, Self) {
        // SAFETY: `Ends` has every item, and the caller keeps the memory alive.
        let [first, last] = unsafe { Ends { offsets: self.offsets, most: self.most }.get(0) };
        let fits = first <= last && last <= len;
        Fault::Offsets.unless(fits);
        (if fits { first..last } else { 0..0 }, Self { base: first, ..*self })
    }

    /// While it waits for the ends, each thread checks an offset. A few offsets are then all in L1 for the search.
    #[inline(always)]
    unsafe fn covered_for_block(&self, len: usize) -> (Range<usize>, Self) {
        // SAFETY: the index is below `parts`, and the caller keeps the memory alive.
        unsafe {
            let parts = self.offsets.len_within(self.most);
            let sample = (1..=FEW_OFFSETS).contains(&parts).then(
                #[inline(always)]
                || self.offsets.fetch(thread::thread_idx_x() * parts / THREADS),
            );
            let covered = self.covered(len);
            if let Some(sample) = sample {
                Fault::Offsets.unless(self.offsets.finish(sample).to_index() <= len);
            }
            covered
        }
    }

    #[inline(always)]
    unsafe fn mask<const I: usize>(&self, tile: &Tile) -> u32 {
        const HALF: usize = LANES / 2;
        let (start, lane) = (tile.warp_start(), warp::lane_id());
        if start > tile.len {
            return 0;
        }
        // SAFETY: each index is below `parts`.
        unsafe {
            // Whatever the offsets are, the warps' ranges of them leave no gap, so all are checked.
            let (parts, bound) = (self.parts(), start + lane / HALF * LANES * I);
            let found = warp::partition_point(
                0..parts,
                HALF,
                #[inline(always)]
                |part| bound > tile.len || self.get(part) < bound,
            );
            let (marks, mut are_good) = (Marks::<I>::clear(tile.warp_memory), true);
            for part in
                (warp::shuffle(found, 0) + lane..warp::shuffle(found, HALF as u32)).step_by(LANES)
            {
                marks.mark(self.get(part).wrapping_sub(start) as u32);
                are_good &= self.is_good(part, parts, tile.len);
            }
            Fault::Offsets.unless(are_good);
            marks.take()
        }
    }

    unsafe fn head_flags(&self, start: usize) -> impl FnMut(usize) -> bool {
        // SAFETY: each index is below `parts`.
        unsafe {
            let (offsets, parts) = (*self, self.parts());
            let at = move |part: usize| if part < parts { offsets.get(part) } else { usize::MAX };
            let [mut part] = partition_points(&self.offsets, parts, |_, offset| {
                offset.to_index().wrapping_sub(self.base) < start
            });
            let mut next = at(part);
            move |index| {
                let is_head = next == index;
                while next <= index {
                    part += 1;
                    next = at(part);
                }
                is_head
            }
        }
    }

    #[inline(always)]
    unsafe fn parts(&self) -> usize {
        // SAFETY: `len_within` reads only a count on the device, which the job keeps alive.
        let parts = unsafe { self.offsets.len_within(self.most) };
        Fault::Offsets.unless(parts > 0 || !S::FOOTPRINT.is_bounded);
        parts
    }

    unsafe fn check(&self, part: usize, len: usize) {
        // SAFETY: `is_good` reads an offset only if its index is below the count that `parts` gives.
        Fault::Offsets.unless(unsafe { self.is_good(part, self.parts(), len) });
    }
}
