//! Merges a few sorted pieces in one round, in which each item finds its slot by a search of every piece.
//!
//! That is more work than merging them two by two, but a round of so few pieces leaves most of a GPU idle. A comparison that
//! contradicts itself can give two items one slot. A bit for each slot finds that out, and the pieces then stay as they are.

use super::{MergeSort, Segmentation};
use crate::iter::{RawInput, RawUpdate};
use crate::op::CompareOp;
use crate::tile::Phases;
use crate::tuning::{THREADS, WARPS};
use crate::unroll::{self, array, each, inlined};
use crate::{arch, thread, warp};
use core::hint::select_unpredictable as select;

/// The most searches, which are the items times the pieces. More take longer than the rounds that they save.
const MOST_SEARCHES: usize = 3_500_000;
/// Shorter pieces are sorted sooner, and are worth up to so many searches.
const FEW_SEARCHES: usize = 1 << 20;
/// A piece is at least a warp's share of a tile.
const MOST_HALVINGS: u32 = WARPS.ilog2();
/// The pieces that a thread searches at a time.
const AT_ONCE: usize = 4;
/// Up to `2^MOST_LANE_BITS` lanes share an item's searches.
const MOST_LANE_BITS: u32 = 3;

impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>, S: Segmentation, F: CompareOp<T>>
    MergeSort<I, O, S, F>
{
    /// The most items that are merged in this way.
    pub(super) const MOST_MULTIWAY: usize = if S::HAS_OFFSETS || Self::ITEMS_PER_THREAD == 1 {
        0
    } else {
        (MOST_SEARCHES * Self::TILE).isqrt()
    };

    /// The length of a piece, if so many items are merged in this way.
    #[inline(always)]
    pub(super) fn multiway_piece(len: usize) -> Option<u32> {
        // Each caller works this out anew, or it would hold registers for the whole of every sort.
        let len = arch::anew(len.min(Self::MOST_MULTIWAY + 1) as u32);
        let is_few = |&halvings: &u32| {
            u64::from(len).pow(2) <= (FEW_SEARCHES * (Self::TILE >> halvings)) as u64
        };
        (Self::TILE < len as usize && len as usize <= Self::MOST_MULTIWAY)
            .then(|| Self::TILE as u32 >> (1..=MOST_HALVINGS).filter(is_few).count())
    }

    /// The logarithm of the lanes that share an item, and the number of tasks. There are at most `blocks` of those if that can be.
    #[inline(always)]
    pub(super) fn multiway_tasks([len, piece]: [u32; 2], blocks: u32) -> (u32, u32) {
        let tasks = |bits: u32| (len << bits).div_ceil(THREADS as u32);
        let is_of_use = |bits: u32| (AT_ONCE as u32 * piece) << (bits - 1) < len;
        let bits =
            (1..=MOST_LANE_BITS).filter(|&bits| is_of_use(bits) && tasks(bits) <= blocks).count();
        (bits as u32, tasks(bits as u32))
    }

    #[inline(always)]
    fn slot_word(&self, word: u32) -> *mut u32 {
        self.control().wrapping_add(1).cast::<u32>().wrapping_add(word as usize)
    }

    /// Has the block clear the bits of the slots of the piece with this number.
    #[inline(always)]
    pub(super) unsafe fn clear_slots(&self, number: u32, piece: u32) {
        let (words, thread) = (piece / 32, thread::thread_here());
        if thread < words {
            // SAFETY: the workspace has a bit for each slot of the tiles that the pieces are in.
            unsafe { arch::store_atomic_u32(self.slot_word(number * words + thread), 0) }
        }
    }

    /// How many items of `AT_ONCE` pieces from `first` come before the one at `index`, leaving out its own piece.
    #[inline(always)]
    unsafe fn count_before(
        &self,
        (item, index): (T, u32),
        first: u32,
        [len, piece]: [u32; 2],
    ) -> u32 {
        let pieces = self.buffers.alternate;
        let start = inlined!(|k: usize| ((first + k as u32) * piece).min(len));
        let starts: [_; AT_ONCE] = unroll::array(start);
        let ends: [_; AT_ONCE] = array!(|k| if (start(k)..start(k + 1)).contains(&index) {
            start(k)
        } else {
            start(k + 1)
        });
        // A piece's last item stands in for any after it. Each answer is one of so many `choices` from what has been found.
        let lasts: [_; AT_ONCE] = array!(|k| ends[k].max(1) - 1);
        let (mut found, mut choices) = (starts, piece + 1);
        while choices > 1 {
            arch::keep_rolled();
            let step = choices / 2;
            // SAFETY: each index is below `len`, and the first phase has written the pieces.
            unsafe {
                let fetched =
                    array!(|k| pieces.fetch((found[k] + step - 1).min(lasts[k]) as usize));
                let probes: [T; AT_ONCE] = pieces.finish_all(fetched);
                each!(AT_ONCE, |k| {
                    // Of equal items, those of earlier pieces come first.
                    let is_earlier = starts[k] < index;
                    let pair = select(is_earlier, (item, probes[k]), (probes[k], item));
                    found[k] += select(self.less.apply(pair) != is_earlier, step, 0);
                });
            }
            choices -= step;
        }
        let mut count = 0;
        each!(AT_ONCE, |k| count += found[k].min(ends[k]) - starts[k]);
        count
    }

    /// Moves the pieces from the alternate buffer to the output, as the grid's next phases.
    #[inline(always)]
    pub(super) unsafe fn merge_all(&self, phases: &mut Phases, [len, piece]: [u32; 2]) {
        let (lane_bits, tasks) = Self::multiway_tasks([len, piece], thread::grid_dim_x() as u32);
        let lanes = 1 << lane_bits;
        // SAFETY: a slot counts fewer than `len` items, and only the thread that sets its bit writes it.
        unsafe {
            let (tangled, mut is_again) = (&raw mut (*self.control()).tangled, false);
            loop {
                arch::keep_rolled();
                phases.phase(
                    tasks,
                    #[inline(always)]
                    |task| {
                        let own = task * THREADS as u32 + thread::thread_here();
                        let (index, rank) = ((own >> lane_bits).min(len - 1), own & (lanes - 1));
                        let (item, is_writer) = (
                            self.buffers.alternate.get(index as usize),
                            rank == 0 && own >> lane_bits < len,
                        );
                        let (mut slot, mut first) = (0, rank * AT_ONCE as u32);
                        while !is_again && first * piece < len {
                            arch::keep_rolled();
                            slot += self.count_before((item, index), first, [len, piece]);
                            first += lanes * AT_ONCE as u32;
                        }
                        slot = warp::reduce::<_, false>(slot, lanes as usize, &|a, b| a + b);
                        slot +=
                            if is_again { index } else { index.checked_rem(piece).unwrap_or(0) };
                        if !is_writer {
                            return;
                        }
                        let bit = 1 << (slot % 32);
                        if is_again || arch::fetch_or_u32(self.slot_word(slot / 32), bit) & bit == 0
                        {
                            self.buffers.output.put(slot as usize, item);
                        } else {
                            arch::set_bits(tangled, 1);
                        }
                    },
                );
                is_again = phases.wait_for(tangled) != 0 && !is_again;
                if !is_again {
                    return;
                }
            }
        }
    }
}
