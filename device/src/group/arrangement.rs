//! How a block's threads form teams, and how the members of a team exchange their totals.

use super::merge_options;
use super::region::read;
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::inlined;
use crate::{arch, shared, thread, warp};

pub(super) const LANE_BITS: u32 = LANES.ilog2();

/// How a block's threads form teams. The lowest bits of a thread's number pick one of several neighbouring teams, the
/// next bits are its rank in that team, and the rest pick the team again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Arrangement {
    /// At most 5, so that a warp has members of all the neighbouring teams.
    pub column_bits: u32,
    /// The logarithm of a team's size.
    pub rank_bits: u32,
}

impl Arrangement {
    /// Shared memory has a few words for the kernel, and then a total for each warp and column from this offset.
    const TOTALS: u32 = 16;

    /// The end of the totals in shared memory, if each has at most so many bytes.
    pub const fn shared_bytes(self, total_bytes: usize) -> usize {
        Self::TOTALS as usize + ((WARPS * total_bytes) << self.column_bits)
    }

    /// The number of teams in a block.
    #[inline(always)]
    pub(crate) fn teams(self) -> u32 {
        THREADS as u32 >> self.rank_bits
    }

    #[inline(always)]
    pub(crate) fn column(self) -> u32 {
        thread::thread_here() & ((1 << self.column_bits) - 1)
    }

    /// The number of this thread's team.
    #[inline(always)]
    pub(crate) fn team(self) -> u32 {
        self.column()
            | thread::thread_here() >> (self.column_bits + self.rank_bits) << self.column_bits
    }

    #[inline(always)]
    pub(crate) fn rank(self) -> u32 {
        (thread::thread_here() >> self.column_bits) & ((1 << self.rank_bits) - 1)
    }

    /// The folds of the values of the members before this one, if `SCAN`, and of all members. Every member gets the
    /// same bits for the second. It also orders the members' earlier reads of shared memory before their later writes.
    ///
    /// # Safety
    /// The whole block calls this together, with [`shared_bytes`](Self::shared_bytes) for an `Option<T>`.
    #[inline(always)]
    pub(crate) unsafe fn exchange<T: Copy, const SCAN: bool>(
        self,
        mut total: Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> [Option<T>; 2] {
        let (span_bits, lane, mut before) =
            (self.column_bits + self.rank_bits, thread::thread_here() % LANES as u32, None);
        let mut bit = 1 << self.column_bits;
        while bit < 1 << span_bits.min(LANE_BITS) {
            arch::keep_rolled();
            let (theirs, is_second) = (warp::shuffle(total, lane ^ bit), lane & bit != 0);
            if SCAN && is_second {
                before = merge_options(theirs, before, merge);
            }
            let (left, right) = if is_second { (theirs, total) } else { (total, theirs) };
            (total, bit) = (merge_options(left, right, merge), 2 * bit);
        }
        if span_bits <= LANE_BITS {
            warp::sync();
            return [before, total];
        }
        let (own, warps) = (thread::thread_here() >> LANE_BITS, 1 << (span_bits - LANE_BITS));
        let slot = inlined!(|warp: u32| {
            shared::address(Self::TOTALS)
                + (warp << self.column_bits | self.column()) * size_of::<Option<T>>() as u32
        });
        // SAFETY: each warp has a slot for each column, and barriers lie on both sides of the writes.
        unsafe {
            thread::sync_threads();
            if lane >> self.column_bits == 0 {
                shared::store(slot(own), total);
            }
            thread::sync_threads();
            let (first, mut earlier) = (own & !(warps - 1), None);
            let mut add = inlined!(|warp: u32, theirs: Option<T>| {
                if warp == own {
                    earlier = total;
                }
                total = if warp == first { theirs } else { merge_options(total, theirs, merge) };
            });
            for pair in 0..warps / 2 {
                arch::keep_rolled();
                let warp = first + 2 * pair;
                let [[a], [b]] = [read(slot(warp)), read(slot(warp + 1))];
                add(warp, a);
                add(warp + 1, b);
            }
            let earlier = earlier.filter(|_| own > first);
            [if SCAN { merge_options(earlier, before, merge) } else { None }, total]
        }
    }
}
