//! Where segments start within a tile.

use super::{EXTENTS, LENGTHS, MARKS, OCCUPIED};
use crate::kernel::heads::Unbroken;
use crate::tuning::{LANES, WARPS};
use crate::{arch, shared, thread, warp};
use core::ops::Range;

/// Segments up to this long are sorted by transposition, which is then quicker than five rounds of merging.
const SHORT: u32 = 64;

pub(super) trait Heads {
    /// A bit for each place among this thread's items at which a segment starts.
    fn own(&self) -> u32;

    /// From the last head before a thread's items to the first that is not. It can go past the last item.
    fn around(&self, thread: u32) -> Range<u32>;

    /// A bound on the segments' lengths, if they are all short.
    #[inline(always)]
    fn longest(&self) -> Option<u32> {
        None
    }
}

impl Heads for Unbroken {
    #[inline(always)]
    fn own(&self) -> u32 {
        0
    }

    #[inline(always)]
    fn around(&self, _: u32) -> Range<u32> {
        0..u32::MAX
    }
}

/// A word in shared memory for each thread's `I` places. The block calls each method together but `mark` and
/// `measure`, with a barrier between any two.
pub(super) struct Marks<const I: usize>(());

/// The heads that a block has marked in shared memory.
pub(super) struct Marked {
    own: u32,
    longest: Option<u32>,
}

impl<const I: usize> Marks<I> {
    #[inline(always)]
    fn word(thread: u32) -> u32 {
        shared::address(MARKS) + 4 * thread
    }

    #[inline(always)]
    pub(super) unsafe fn clear() -> Self {
        // SAFETY: there is a word for each thread.
        unsafe {
            shared::store(Self::word(thread::thread_here()), 0u32);
            if thread::thread_here() == 0 {
                shared::store(shared::address(LENGTHS), 0u32);
            }
        }
        Self(())
    }

    #[inline(always)]
    pub(super) unsafe fn mark(&self, place: u32) {
        // SAFETY: the caller has checked that the place is inside the tile.
        unsafe { arch::or_shared(Self::word(place / I as u32), 1 << (place % I as u32)) }
    }

    /// Notes a length that segments in the tile can have.
    #[inline(always)]
    pub(super) unsafe fn measure(&self, len: usize) {
        // SAFETY: the word was cleared.
        unsafe { arch::raise_shared(shared::address(LENGTHS), len.min(SHORT as usize + 1) as u32) }
    }

    #[inline(always)]
    pub(super) unsafe fn finish(self) -> Marked {
        let (thread, lane) = (thread::thread_here(), warp::lane());
        let occupied = |warp: u32| shared::address(OCCUPIED) + 4 * warp;
        // SAFETY: there is a word for each warp, and an extent for each thread.
        unsafe {
            let own: u32 = shared::load(Self::word(thread));
            let longest = Some(shared::load(shared::address(LENGTHS)))
                .filter(|&longest| longest <= SHORT.min(I as u32 * LANES as u32 / 2));
            let in_warp = warp::ballot(own != 0);
            if lane == 0 {
                shared::store(occupied(thread / LANES as u32), in_warp);
            }
            thread::sync_threads();
            // The nearest marked thread, first in this warp and then in each one further on.
            let nearest =
                crate::unroll::inlined!(|mut lanes: u32, step: u32, pick: fn(u32) -> u32| {
                    let mut warp = thread / LANES as u32;
                    while lanes == 0 && warp.wrapping_add(step) < WARPS as u32 {
                        arch::keep_rolled();
                        warp = warp.wrapping_add(step);
                        lanes = shared::load(occupied(warp));
                    }
                    (lanes != 0).then(
                        #[inline(always)]
                        || {
                            let thread = warp * LANES as u32 + pick(lanes);
                            thread * I as u32 + pick(shared::load(Self::word(thread)))
                        },
                    )
                });
            let highest = |bits: u32| 31u32.wrapping_sub(bits.leading_zeros());
            let before = nearest(in_warp & ((1 << lane) - 1), u32::MAX, highest).unwrap_or(0);
            let after = nearest(in_warp & (u32::MAX << lane), 1, u32::trailing_zeros)
                .unwrap_or(u32::from(u16::MAX));
            shared::store(shared::address(EXTENTS) + 4 * thread, before | after << 16);
            thread::sync_threads();
            Marked { own, longest }
        }
    }
}

impl Heads for Marked {
    #[inline(always)]
    fn own(&self) -> u32 {
        self.own
    }

    #[inline(always)]
    fn longest(&self) -> Option<u32> {
        self.longest
    }

    #[inline(always)]
    fn around(&self, thread: u32) -> Range<u32> {
        // SAFETY: `finish` wrote every thread's.
        let extent: u32 = unsafe { shared::load(shared::address(EXTENTS) + 4 * thread) };
        extent & 0xffff..extent >> 16
    }
}
