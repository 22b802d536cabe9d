//! How a block's threads form teams, and how the members of a team exchange their totals.

use super::merge_options;
use super::region::read;
use crate::tile::{has, low_bits};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::inlined;
use crate::{shared, thread, warp};
use core::mem::MaybeUninit;

pub(super) const LANE_BITS: u32 = LANES.ilog2();

/// How a block's threads form teams. The lowest bits of a thread's number pick one of several neighbouring teams, the
/// next bits are its rank in that team, and the rest pick the team again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Arrangement {
    /// The logarithm of the number of neighbouring teams.
    pub column_bits: u32,
    /// The logarithm of a team's size.
    pub rank_bits: u32,
}

impl Arrangement {
    /// Shared memory has a few words for the kernel, and then a total for each column and part from this offset.
    const TOTALS: u32 = 16;

    /// One team of the whole block.
    pub const BLOCK: Self = Self { column_bits: 0, rank_bits: THREADS.ilog2() };

    /// The logarithm of the size of a block's *parts*, each of which has one total for each column: a warp, or else a
    /// thread for each column.
    #[inline(always)]
    const fn part_bits(self) -> u32 {
        if self.column_bits > LANE_BITS { self.column_bits } else { LANE_BITS }
    }

    /// An odd number keeps neighbouring columns in different banks.
    #[inline(always)]
    const fn slots_in_column(self) -> u32 {
        THREADS as u32 >> self.part_bits() | 1
    }

    /// The end of the totals in shared memory, if each has at most so many bytes.
    pub const fn shared_bytes(self, total_bytes: usize) -> usize {
        Self::TOTALS as usize
            + ((self.slots_in_column() as usize * total_bytes) << self.column_bits)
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

    /// The exchange among a team's members in one warp.
    #[inline(always)]
    fn in_warp<T: Copy, const SCAN: bool>(
        self,
        own: Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> [Option<T>; 2] {
        let (lane, columns) = (thread::thread_here() % LANES as u32, 1 << self.column_bits);
        let span = 1 << (self.column_bits + self.rank_bits).min(LANE_BITS);
        let (live, behind) = (warp::ballot(own.is_some()), lane & (span - columns));
        let own_value = own.map_or(MaybeUninit::uninit(), MaybeUninit::new);
        // SAFETY: the members that have values come first, so each merge and each result reads one of theirs.
        unsafe {
            let join = inlined!(|a: MaybeUninit<T>, b: MaybeUninit<T>| MaybeUninit::new(merge(
                a.assume_init(),
                b.assume_init()
            )));
            // Bit `d` says that the lane `d` after this one is a member that has a value, if `d` is a power of two.
            let ahead = live >> lane & low_bits(span - (lane & (span - 1))) & !low_bits(columns);
            let (mut total, mut through, mut distance) = (own_value, own_value, 1);
            while distance < LANES as u32 {
                let later = warp::shuffle_down(total, distance);
                if has(ahead, distance as usize) {
                    total = join(total, later);
                }
                if SCAN {
                    let earlier = warp::shuffle(through, lane.wrapping_sub(distance));
                    if own.is_some() && (columns..=behind).contains(&distance) {
                        through = join(earlier, through);
                    }
                }
                distance *= 2;
            }
            let total = warp::shuffle(total, lane - behind);
            let before =
                if SCAN { warp::shuffle(through, lane.wrapping_sub(columns)) } else { total };
            [
                (SCAN && own.is_some() && behind > 0).then(inlined!(|| before.assume_init())),
                (live >> (lane - behind) & 1 != 0).then(inlined!(|| total.assume_init())),
            ]
        }
    }

    /// The folds of the values of the members before this one, if `SCAN` and this one has a value, and of all members.
    /// Every member gets the same bits for the second. It also orders the members' earlier reads of shared memory before
    /// their later writes.
    ///
    /// # Safety
    /// The whole block calls this together, with [`shared_bytes`](Self::shared_bytes) for an `Option<T>`. The members
    /// that have a value come before those that have none.
    #[inline(always)]
    pub(crate) unsafe fn exchange<T: Copy, const SCAN: bool>(
        self,
        own: Option<T>,
        merge: &impl Fn(T, T) -> T,
    ) -> [Option<T>; 2] {
        let (span_bits, part_bits) = (self.column_bits + self.rank_bits, self.part_bits());
        let [before, total] = if self.rank_bits > 0 && self.column_bits < LANE_BITS {
            self.in_warp::<T, SCAN>(own, merge)
        } else {
            [None, own]
        };
        if span_bits <= part_bits {
            warp::sync();
            return [before, total];
        }
        let (part, parts) = (thread::thread_here() >> part_bits, 1 << (span_bits - part_bits));
        let (size, earlier_parts) = (size_of::<Option<T>>() as u32, part & (parts - 1));
        let first = shared::address(Self::TOTALS)
            + (self.column() * self.slots_in_column() + part - earlier_parts) * size;
        // SAFETY: each part has a slot for each column, and barriers lie on both sides of the writes. A part has a total
        // only if the first has.
        unsafe {
            thread::sync_threads();
            if (thread::thread_here() % LANES as u32) >> self.column_bits == 0 {
                shared::store(first + earlier_parts * size, total);
            }
            thread::sync_threads();
            let ([mut total], mut earlier) = (read::<Option<T>, 1>(first), None);
            for next in 1..WARPS as u32 {
                if next.is_power_of_two() && next == parts {
                    break;
                }
                if SCAN && next == earlier_parts {
                    earlier = total;
                }
                if let [Some(theirs)] = read::<Option<T>, 1>(first + next * size) {
                    total = Some(merge(total.unwrap_unchecked(), theirs));
                }
            }
            [merge_options(earlier, before, merge), total]
        }
    }
}
