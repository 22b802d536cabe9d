//! Folds of overlapping windows, at a cost for each that does not depend on their width.
//!
//! The method is van Herk's (1992), and Gil and Werman's (1993): a window is a suffix of one run of items, some whole
//! runs, and a prefix of a later run. Each thread has the windows that start in one short run. The whole runs between
//! are found in the same way, from prefixes and suffixes of up to 32 runs' totals.
//!
//! Windows that are too wide for a tile take two scans over runs of `width - 1` items instead. The first stores the
//! suffixes, and the second joins each prefix to one through [`AfterSuffixes`].

use crate::group::{Region, read};
use crate::iter::{Contiguous, Footprint, OutputOf, Raw, RawInput, RawOutput};
use crate::kernel::heads::Heads;
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel, Tile, first_aligned};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, shared, thread, warp};

/// How a block keeps a tile of windows.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct WindowsPlan {
    /// The windows in a tile.
    pub tile: u32,
    /// The items in a run, which is one of the kernel's two lengths.
    pub run: u32,
    /// The whole runs in a window after its first, and the items after those.
    pub between: [u32; 2],
    /// The offsets in shared memory of the runs' prefixes, their suffixes, the warps' results, and the end. The tile's
    /// items come first.
    pub arrays: [u32; 4],
    /// The first index from which the input's vectors are aligned. The launch sets it.
    pub first_aligned: Option<u32>,
}

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Windows<I: RawInput, O, F> {
    /// See [`WindowsPlan`].
    pub plan: WindowsPlan,
    /// The number of windows, at least 1.
    pub count: usize,
    /// The items in each, at least 1.
    pub width: usize,
    /// What each fold starts from, if anything.
    pub init: Option<I::Item>,
    /// The items.
    pub input: I,
    /// The output, which has a slot for each window.
    pub output: O,
    /// The op, which is associative.
    pub op: F,
}
describe!(kernel::groups::Windows<I: RawInput, O, F> as "<$0, $1, $2>");

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Windows<I, O, F> {
    /// The items that a thread loads at once.
    pub const VECTOR: usize = if size_of::<I::Fetched>() <= 64 { I::FOOTPRINT.width() } else { 1 };

    /// The items in a run of narrow windows, and of wide ones. An odd number keeps neighbouring threads in different banks.
    pub const RUNS: [usize; 2] = match size_of::<T>() {
        ..=4 => [5, 15],
        5..=16 => [5, 5],
        _ => [1, 1],
    };

    #[inline(always)]
    fn merge(&self, a: T, b: T) -> T {
        // SAFETY: only `run` leads here, and its caller keeps the op's buffers alive.
        unsafe { self.op.apply((a, b)) }
    }

    /// The item at a place of the tile, which must have been filled.
    #[inline(always)]
    unsafe fn item(&self, place: u32) -> T {
        // SAFETY: the caller gives a place that was filled, and the job keeps the input's memory alive.
        unsafe {
            self.input
                .finish(read::<_, 1>(shared::address(place * size_of::<I::Fetched>() as u32))[0])
        }
    }

    /// `total`, followed by the items at these places.
    #[inline(always)]
    unsafe fn fold(&self, total: T, places: core::ops::Range<u32>) -> T {
        // SAFETY: the caller gives places that were filled.
        places.fold(total, inlined!(|total, place| self.merge(total, unsafe { self.item(place) })))
    }

    #[inline(always)]
    fn slot(&self, array: usize, index: u32) -> u32 {
        shared::address(self.plan.arrays[array]) + index * size_of::<T>() as u32
    }

    /// The `L` items from a place.
    #[inline(always)]
    unsafe fn items<const L: usize>(&self, place: u32) -> [T; L] {
        // SAFETY: the caller gives places that were filled.
        array!(|k| unsafe { self.item(place + k as u32) })
    }

    /// Stores the prefix and the suffix of each of `runs` runs of `L` items, within aligned groups of `group` runs.
    #[inline(always)]
    unsafe fn scan_runs<const L: usize>(&self, lead: u32, runs: u32, group: u32) {
        let (merge, lane, mut run) =
            (&inlined!(|a, b| self.merge(a, b)), warp::lane(), thread::thread_here());
        while run - lane < runs {
            arch::keep_rolled();
            // SAFETY: a run below `runs` is whole and inside the tile, and has a slot in both arrays.
            unsafe {
                let items = self.items::<L>(lead + run.min(runs - 1) * L as u32);
                let mut total = items[0];
                each!(L, |k| total = if k > 0 { merge(total, items[k]) } else { total });
                let (behind, last) = (run & (group - 1), (run | (group - 1)).min(runs - 1));
                let prefix = warp::scan_within(total, if run < runs { behind } else { 0 }, merge);
                let (mut suffix, mut distance, ahead) = (total, 1, last.saturating_sub(run));
                while distance < LANES as u32 {
                    let later = warp::shuffle_down(suffix, distance);
                    if distance <= ahead {
                        suffix = merge(suffix, later);
                    }
                    distance *= 2;
                }
                if run < runs {
                    shared::store(self.slot(0, run), prefix);
                    shared::store(self.slot(1, run), suffix);
                }
            }
            run += THREADS as u32;
        }
        thread::sync_threads();
    }

    /// The folds of the first `count` windows that start in a run of `L` items, which is shorter than a window.
    #[inline(always)]
    unsafe fn fold_run<const L: usize>(
        &self,
        lead: u32,
        run: u32,
        count: u32,
        group: u32,
    ) -> [T; L] {
        let ([whole, rest], start) = (self.plan.between, lead + run * L as u32);
        let end = start + self.width as u32;
        // SAFETY: the tile has every item of these windows, and `scan_runs` has covered each whole run in them.
        unsafe {
            let mut totals = self.items::<L>(start);
            each!(L, |later| {
                if later > 0 {
                    totals[L - 1 - later] = self.merge(totals[L - 1 - later], totals[L - later]);
                }
            });
            let mut right = if whole > 0 {
                let (mut total, mut last) =
                    (read::<T, 1>(self.slot(1, run + 1))[0], (run + 1) | (group - 1));
                while last < run + whole {
                    arch::keep_rolled();
                    last = (last + group).min(run + whole);
                    total = self.merge(total, read::<T, 1>(self.slot(0, last))[0]);
                }
                self.fold(total, end - rest..end)
            } else {
                self.fold(self.item(end - rest), end + 1 - rest..end)
            };
            each!(L, |k| {
                if (k as u32) < count {
                    right = if k > 0 {
                        self.merge(right, self.item(end + k as u32 - 1))
                    } else {
                        right
                    };
                    totals[k] = self.merge(totals[k], right);
                }
            });
            totals
        }
    }

    /// The folds of the first `count` windows from a place, item by item. This suits only very narrow windows.
    #[inline(always)]
    unsafe fn fold_each<const L: usize>(&self, start: u32, count: u32) -> [T; L] {
        let items = inlined!(|offset: u32| -> [T; L] {
            // SAFETY: the tile has every item of these windows, and the last window stands in for those after it.
            array!(|k| unsafe { self.item(start + offset + (k as u32).min(count - 1)) })
        });
        let mut totals = items(0);
        for offset in 1..self.width as u32 {
            arch::keep_rolled();
            let next = items(offset);
            totals = array!(|k| self.merge(totals[k], next[k]));
        }
        totals
    }

    /// Writes a tile's `count` windows. `fold` gives those of one run of `L`, by its number and how many it has.
    #[inline(always)]
    unsafe fn write<const L: usize>(
        &self,
        first: usize,
        count: u32,
        fold: impl Fn(u32, u32) -> [T; L],
    ) {
        let (lane, len, warp_start) =
            (warp::lane(), L as u32, thread::thread_here() - warp::lane());
        let mut run = warp_start;
        // SAFETY: each thread has `L` slots, which its warp reads between two barriers, and only windows are written.
        unsafe {
            while run * len < count {
                arch::keep_rolled();
                let own = count.saturating_sub((run + lane) * len).min(len);
                if own > 0 {
                    let totals = fold(run + lane, own);
                    each!(L, |k| shared::store(
                        self.slot(2, (warp_start + lane) * len + k as u32),
                        totals[k]
                    ));
                }
                warp::sync();
                let (left, slot) = (count - run * len, first + (run * len + lane) as usize);
                let total = inlined!(|k: usize| {
                    read::<T, 1>(self.slot(2, warp_start * len + lane + (k * LANES) as u32))[0]
                });
                let put = inlined!(|k: usize, total: T| {
                    let total = self.init.map_or(total, inlined!(|init| self.merge(init, total)));
                    self.output.put(slot + k * LANES, total)
                });
                if left >= len * LANES as u32 {
                    let totals: [T; L] = crate::unroll::array(total);
                    each!(L, |k| put(k, totals[k]));
                } else {
                    for k in 0..left.saturating_sub(lane).div_ceil(LANES as u32) as usize {
                        arch::keep_rolled();
                        put(k, total(k));
                    }
                }
                warp::sync();
                run += THREADS as u32;
            }
        }
    }

    #[inline(always)]
    unsafe fn in_runs<const L: usize>(&self, lead: u32, first: usize, count: u32) {
        let whole = self.plan.between[0];
        let group = (1 << (whole | 1).ilog2()).min(LANES as u32);
        // SAFETY: the plan has sized the arrays for a whole tile in runs of this length.
        unsafe {
            if whole > 0 {
                self.scan_runs::<L>(lead, count.div_ceil(L as u32) + whole, group);
            }
            self.write::<L>(
                first,
                count,
                inlined!(|run, own| self.fold_run::<L>(lead, run, own, group)),
            );
        }
    }

    #[inline(always)]
    unsafe fn run_with<const V: usize, const SHORT: usize, const LONG: usize>(&self) {
        let WindowsPlan { tile, run, first_aligned, .. } = self.plan;
        let first = thread::block_idx_x() * tile as usize;
        let count = (self.count - first).min(tile as usize) as u32;
        let region = Region::contiguous(first, count + self.width as u32 - 1, first_aligned, V);
        // SAFETY: the input has every item of every window, and the plan has one of the two lengths of run.
        unsafe {
            region.fill::<I, V>(&self.input, shared::address(0));
            thread::sync_threads();
            if self.width <= SHORT {
                self.write::<SHORT>(
                    first,
                    count,
                    inlined!(|run, own| self.fold_each(region.lead + run * SHORT as u32, own)),
                );
            } else if SHORT < LONG && run == SHORT as u32 {
                self.in_runs::<SHORT>(region.lead, first, count);
            } else {
                self.in_runs::<LONG>(region.lead, first, count);
            }
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Kernel for Windows<I, O, F> {
    crate::tile::uses_table!(I, O);
    const SHARERS: Option<usize> = Some(1);

    fn shared_bytes(&self) -> usize {
        self.plan.arrays[3] as usize
    }

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        let found = first_aligned(Self::VECTOR, |index| self.input.is_aligned(index, Self::VECTOR));
        self.plan.first_aligned = found.map(|index| index as u32);
        self.count.div_ceil(self.plan.tile as usize)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let run = instance! {
            Self::run_with::<V, SHORT, LONG>;
            V = Self::VECTOR, in [1, 2, 4, 8, 16];
            SHORT = Self::RUNS[0], in [1, 5];
            LONG = Self::RUNS[1], in [1, 5, 15];
        };
        // SAFETY: the launch follows the plan, which was made for this width and these types.
        unsafe { run(self) }
    }
}

/// A scan starts afresh after every so many items, at least 1.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Every(pub usize);
describe!(kernel::groups::Every);

impl Raw for Every {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl Heads for Every {
    type HeadCount = bool;

    #[inline(always)]
    unsafe fn mask<const I: usize>(&self, tile: &Tile) -> u32 {
        let period = self.0.max(1);
        let (mut next, mut mask) = (period - 1 - (tile.index() + period - 1) % period, 0);
        while next < I {
            arch::keep_rolled();
            (mask, next) = (mask | 1 << next, next + period);
        }
        mask
    }

    unsafe fn head_flags(&self, start: usize) -> impl FnMut(usize) -> bool {
        let (period, mut next) = (self.0, start.next_multiple_of(self.0));
        move |index| {
            let is_head = index == next;
            next += if is_head { period } else { 0 };
            is_head
        }
    }
}

/// Writing a prefix to a slot writes the fold of `init`, the suffix that has the slot's index, and that prefix.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct AfterSuffixes<O: RawOutput, F> {
    /// A suffix for each slot.
    pub suffixes: Contiguous<O::Item>,
    /// What each fold starts from, if anything.
    pub init: Option<O::Item>,
    /// Whether a window is one item, which is then both its suffix and its prefix.
    pub is_alone: bool,
    /// The output.
    pub output: O,
    /// The op.
    pub op: F,
}
describe!(kernel::groups::AfterSuffixes<O: RawOutput, F> as "<$0, $1>");

impl<T: Copy, O: RawOutput<Item = T>, F: FoldOp<T>> AfterSuffixes<O, F> {
    #[inline(always)]
    unsafe fn join(&self, suffix: T, prefix: T) -> T {
        // SAFETY: the job keeps the op's buffers alive.
        unsafe {
            let total = if self.is_alone { prefix } else { self.op.apply((suffix, prefix)) };
            self.init.map_or(total, inlined!(|init| self.op.apply((init, total))))
        }
    }
}

impl<O: RawOutput, F: Copy> Raw for AfterSuffixes<O, F> {
    const FOOTPRINT: Footprint = O::FOOTPRINT.and(Contiguous::<O::Item>::FOOTPRINT).by_index();

    crate::iter::alongside!(suffixes, output);
}

impl<T: Copy, O: RawOutput<Item = T>, F: FoldOp<T>> RawOutput for AfterSuffixes<O, F> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, prefix: T) {
        // SAFETY: the caller gives a slot of the output, and an earlier scan has stored a suffix for each.
        unsafe { self.output.put(index, self.join(self.suffixes.get(index), prefix)) }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, prefixes: [T; N]) {
        // SAFETY: each slot has a suffix, and `is_aligned` has asked about both arrays.
        unsafe {
            let suffixes = self.suffixes.fetch_vector::<N>(index);
            self.output.put_vector::<N>(index, array!(|k| self.join(suffixes[k], prefixes[k])));
        }
    }
}
