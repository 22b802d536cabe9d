//! The first `k` items in sorted order, without sorting the others.
//!
//! A random sample gives a bound, one read of the input keeps the candidates up to it, and only those are
//! sorted. Each has its index beside its key, so no two are equal, and the time does not depend on how the
//! keys are spread. If a sample keeps too few or too many, another is drawn. The result is the same.
//!
//! A result in any order needs no sort (`narrow.rs`).

mod buckets;
mod candidates;
mod narrow;
mod sampling;

use super::merge::MergeSort;
use super::{Alternate, DoubleBuffer};
use crate::iter::OutputOf;
use crate::iter::{Contiguous, ContiguousOut, RawInput, RawOutput, RawUpdate};
use crate::kernel::heads::Unbroken;
use crate::key::{Ordinal, SortKey};
use crate::op::{Below, RawOp};
use crate::tile::{self, Grid, Kernel, Phases, Storage, Workspace, sweep_len, sweep_part};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined};
use crate::{arch, cache, thread, warp};
use buckets::Buckets;
use candidates::CandidateBuffer;
use core::hint::select_unpredictable as select;
use sampling::{GROUPS, Sampling};

/// Up to this many candidates are ranked by counting, which takes one phase.
const MOST_COUNTED: usize = 8192;
/// The candidates that a warp counts for at a time.
const COUNTED_AT_ONCE: usize = 2;
/// The items that a lane loads at a time for the sample.
const DRAWN_AT_ONCE: usize = 4;
/// The count of candidates has the number of its attempt above this many bits.
const COUNT_BITS: u32 = 44;
/// Shared memory has the [`Buckets`] from here, and then some candidates for each warp.
const BUCKETS: u32 = 128;

/// An item's key as bits that ascend, and its index.
pub type Candidate<K> = (<K as SortKey>::Ordinal, u64);
type List<K> = ContiguousOut<Candidate<K>>;
type Sorter<K> = MergeSort<Contiguous<Candidate<K>, cache::All>, List<K>, Unbroken, Below>;

/// The start of the workspace. The sorter's follows, which starts with the work queue, and then the counts of `narrow.rs` if
/// nothing is sorted. Then come the groups' first items, which are sorted to be splitters, and two lists.
#[repr(C, align(128))]
struct Control {
    count: u64,
    drawn: u32,
}

/// The candidates that are still undecided. The first `wanted` go to the slots after those that are `done`.
#[derive(Clone, Copy)]
struct Left {
    list: usize,
    len: usize,
    wanted: usize,
    done: usize,
}

/// The top-k kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct TopK<I, O, F, const SORTED: bool> {
    /// See [`Self::workspace`].
    pub workspace: *mut u8,
    /// The most items that there can be.
    pub len: usize,
    /// The output's slots.
    pub k: usize,
    /// The capacity of each list, which the plan sets.
    pub capacity: usize,
    /// The items.
    pub input: I,
    /// Gets the first of them.
    pub output: O,
    /// Whether the greatest key comes first.
    pub is_descending: bool,
    /// Takes each item's key.
    pub key: F,
}
describe!(kernel::sort::TopK<I, O, F; const SORTED: bool> as "<$0, $1, $2, { $3 != 0 }>");

impl<
    T: Copy,
    K: SortKey,
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: RawOp<(T,), Out = K>,
    const SORTED: bool,
> TopK<I, O, F, SORTED>
{
    /// The most items that an input can have.
    pub const MOST_ITEMS: usize = (1 << COUNT_BITS) - 1;

    /// The workspace that is needed for `k` of at most `len` items.
    pub fn workspace(len: usize, k: usize) -> Workspace {
        let capacity = sampling::capacity(len, k);
        let bytes = Self::entries_start() + (GROUPS + 1 + 2 * capacity) * size_of::<Candidate<K>>();
        Workspace { zeroed: Self::zeroed(), bytes }
    }

    /// The bytes that start as zeros.
    #[inline(always)]
    fn zeroed() -> usize {
        let levels = if SORTED { 0 } else { narrow::BYTES };
        size_of::<Control>() + Sorter::<K>::workspace(0).zeroed + levels
    }

    #[inline(always)]
    fn entries_start() -> usize {
        let sorter = Sorter::<K>::workspace(if SORTED { Self::MOST_ITEMS } else { 0 });
        (Self::zeroed() + sorter.bytes - sorter.zeroed).next_multiple_of(Workspace::ALIGNMENT)
    }

    /// An item's key, as bits that ascend in the order.
    ///
    /// # Safety
    /// The op's memory is alive.
    #[inline(always)]
    pub unsafe fn ordinal(&self, item: T) -> K::Ordinal {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe { self.key.apply((item,)) }.ordinal(self.is_descending)
    }

    #[inline(always)]
    fn control(&self) -> *mut Control {
        self.workspace.cast()
    }

    /// An entry with an even number is aligned to 16 bytes.
    #[inline(always)]
    fn entry(&self, number: usize) -> *mut Candidate<K> {
        self.workspace
            .wrapping_add(Self::entries_start())
            .cast::<Candidate<K>>()
            .wrapping_add(number)
    }

    /// The workspace's entries from this one.
    #[inline(always)]
    fn entries(&self, first: usize) -> List<K> {
        List::<K>::new(self.entry(first))
    }

    /// The first entry of one of the two lists.
    #[inline(always)]
    fn list(&self, number: usize) -> usize {
        GROUPS + number * self.capacity.next_multiple_of(2)
    }

    #[inline(always)]
    fn candidates(&self) -> List<K> {
        self.entries(self.list(0))
    }

    /// Has each warp find the first item of one group. The last block to do so sorts those.
    #[inline(always)]
    unsafe fn draw(&self, task: u32, attempt: u32, len: usize, group: usize) {
        let (thread, first) =
            (thread::thread_here() as usize, |a: Candidate<K>, b: Candidate<K>| {
                select(b.is_below(a), b, a)
            });
        let (own, mut drawn, mut best) = (task as usize * WARPS + thread / LANES, 0, None);
        // SAFETY: the indices are below `len`, and the workspace and shared memory have an entry for each group.
        unsafe {
            let best = loop {
                arch::keep_rolled();
                let indices: [usize; DRAWN_AT_ONCE] = array!(|k| {
                    sampling::random_index(
                        attempt,
                        own * group + (drawn + k * LANES + warp::lane_id()).min(group - 1),
                        len,
                    )
                });
                let items: [T; DRAWN_AT_ONCE] =
                    self.input.finish_all(array!(|k| self.input.fetch(indices[k])));
                let candidate = |k: usize| (self.ordinal(items[k]), indices[k] as u64);
                let mut least = best.unwrap_or(candidate(0));
                each!(DRAWN_AT_ONCE, |k| least = first(least, candidate(k)));
                (best, drawn) = (Some(least), drawn + DRAWN_AT_ONCE * LANES);
                if drawn >= group {
                    break warp::reduce::<_, false>(least, warp::rolled(LANES), &first);
                }
            };
            if warp::lane() == 0 {
                self.entries(0).put(own, best);
            }
            thread::sync_threads();
            let last = (GROUPS / WARPS - 1) as u32;
            if !arch::any_in_block(
                thread == 0 && arch::take_ticket(&raw mut (*self.control()).drawn, last) == last,
            ) {
                return;
            }
            let own = self.entries(0).current().get(thread);
            self.entries(0).put(Buckets::<K>::place_in_block(own) as usize, own);
            if const { !SORTED } {
                arch::store_atomic(self.level(0).bucket(), 0);
            }
            if thread == 0 {
                arch::store_atomic(
                    &raw mut (*self.control()).count,
                    u64::from(attempt) << COUNT_BITS,
                );
            }
        }
    }

    /// Has the block sweep one part of the input, for the items up to the splitter of this rank, or else for all.
    #[inline(always)]
    unsafe fn sweep(&self, len: usize, part: [usize; 2], rank: Option<u32>) {
        // SAFETY: if there is a rank, an earlier phase has written the splitters.
        unsafe {
            let splitters = self.entries(0).current();
            let bound = rank.map(inlined!(|rank| splitters.get(rank as usize)));
            let is_counted = !SORTED && rank.is_some();
            if is_counted {
                let thread = thread::thread_here();
                Buckets::<K>::start(thread, splitters.get(thread as usize));
            }
            let mut buffer = CandidateBuffer::new(self, bound);
            sweep_part(&self.input, len, part, &mut buffer);
            buffer.flush(1);
            if is_counted {
                Buckets::<K>::finish(self.level(0).bucket());
            }
        }
    }

    /// Keeps at least `k` candidates, among which are the first `k`. Returns their number.
    #[inline(always)]
    unsafe fn keep(
        &self,
        phases: &mut Phases,
        [len, k]: [usize; 2],
        sampling: Option<Sampling>,
    ) -> usize {
        let parts = len.div_ceil(sweep_len(I::FOOTPRINT)).min(thread::grid_dim_x());
        // SAFETY: the plan put the control words and the lists in the workspace, and a list is written only
        // below `capacity`.
        unsafe {
            let (count, mut attempt) = (&raw mut (*self.control()).count, 0);
            loop {
                arch::keep_rolled();
                if let Some(sampling) = sampling {
                    phases.phase(
                        (GROUPS / WARPS) as u32,
                        #[inline(always)]
                        |task| self.draw(task, attempt, len, sampling.group),
                    );
                    phases.wait();
                }
                let rank = sampling.map(|sampling| sampling.rank);
                phases.phase(
                    parts as u32,
                    inlined!(|part| self.sweep(len, [part as usize, parts], rank)),
                );
                // A block that comes late can find the count of a later attempt.
                let kept =
                    phases.wait_for(count).wrapping_sub(u64::from(attempt) << COUNT_BITS) as usize;
                if k <= kept && kept <= self.capacity {
                    return kept;
                }
                attempt += 1;
            }
        }
    }

    #[inline(always)]
    unsafe fn emit(&self, slot: usize, candidate: Candidate<K>) {
        // SAFETY: the caller gives a slot below `k`, which is the output's length, and a candidate's index is
        // an item's.
        unsafe { self.output.put(slot, self.input.get(candidate.1 as usize)) }
    }

    /// Has each warp count the candidates before a few others, and write those that are wanted.
    #[inline(always)]
    unsafe fn rank(&self, task: u32, left: Left) {
        let (list, lane) = (self.entries(self.list(left.list)).current(), warp::lane());
        let kept = left.len as u32;
        let first =
            (task * WARPS as u32 + thread::thread_here() / LANES as u32) * COUNTED_AT_ONCE as u32;
        // SAFETY: each place is below the number that were kept.
        unsafe {
            let get = |place: u32| list.get(place.min(kept - 1) as usize);
            let own: [_; COUNTED_AT_ONCE] = array!(|c| get(first + c as u32));
            // The warps start at different places, and so bring the list to L1 for each other.
            let (mut before, steps) = ([0u32; COUNTED_AT_ONCE], kept.div_ceil(4 * LANES as u32));
            let mut step = steps * (thread::thread_here() / LANES as u32) / WARPS as u32;
            for _ in 0..steps {
                arch::keep_rolled();
                let place = step * 4 * LANES as u32 + lane;
                let others: [_; 4] = array!(|row| get(place + (row * LANES) as u32));
                each!(4, |row| {
                    each!(COUNTED_AT_ONCE, |c| {
                        before[c] += u32::from(
                            others[row].is_below(own[c]) & (place + ((row * LANES) as u32) < kept),
                        );
                    })
                });
                step = if step + 1 < steps { step + 1 } else { 0 };
            }
            let (mut slot, mut candidate) = (0, own[0]);
            each!(COUNTED_AT_ONCE, |c| {
                let total = warp::reduce::<_, false>(before[c], LANES, &|a, b| a + b);
                if lane == c as u32 {
                    (slot, candidate) = (total as usize, own[c]);
                }
            });
            if lane < COUNTED_AT_ONCE as u32 && first + lane < kept && slot < left.wanted {
                self.emit(left.done + slot, candidate);
            }
        }
    }
}

impl<
    T: Copy,
    K: SortKey,
    I: RawInput<Item = T>,
    O: OutputOf<T>,
    F: RawOp<(T,), Out = K>,
    const SORTED: bool,
> Kernel for TopK<I, O, F, SORTED>
{
    crate::tile::uses_table!(I, O);
    const SHARED_BYTES: usize = tile::most(
        Sorter::<K>::SHARED_BYTES,
        Buckets::<K>::END + WARPS * candidates::capacity::<K>() * size_of::<Candidate<K>>(),
    );

    fn storage(&mut self) -> Storage<'_> {
        Storage::Workspace(&mut self.workspace, Self::workspace(self.len, self.k))
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.capacity = sampling::capacity(self.len, self.k);
        let blocks = self.len.div_ceil(sweep_len(I::FOOTPRINT));
        blocks.max(self.capacity / (2 * WARPS * COUNTED_AT_ONCE)).clamp(1, grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the workspace is the plan's, and each phase reads only what earlier ones wrote.
        unsafe {
            let len = self.input.len_within(self.len);
            let k = self.k.min(len);
            if k == 0 {
                return;
            }
            let workspace = self.control().wrapping_add(1).cast();
            let phases = &mut Sorter::<K>::join(workspace);
            let sampling = Sampling::new(len, k);
            let kept = self.keep(phases, [len, k], sampling);
            let mut left = Left { list: 0, len: kept, wanted: k, done: 0 };
            if const { !SORTED } {
                left = self.narrow(phases, left, sampling.is_some());
            }
            if const { !SORTED } || kept <= MOST_COUNTED {
                let tasks = left.len.div_ceil(WARPS * COUNTED_AT_ONCE) as u32;
                return phases.phase(
                    tasks,
                    #[inline(always)]
                    |task| self.rank(task, left),
                );
            }
            let (output, second) = (self.candidates(), self.list(1));
            let alternate =
                Alternate { first: self.entry(second).cast(), columns: self.entries(second) };
            let buffers = DoubleBuffer { len: kept, input: output.current(), output, alternate };
            Sorter::<K> { workspace, buffers, segments: Unbroken, less: Below }
                .sort(phases, kept, false);
            let tasks = k.div_ceil(THREADS).min(thread::grid_dim_x());
            phases.phase(
                tasks as u32,
                #[inline(always)]
                |task| {
                    let mut slot = task as usize * THREADS + thread::thread_here() as usize;
                    while slot < k {
                        arch::keep_rolled();
                        self.emit(slot, output.current().get(slot));
                        slot += tasks * THREADS;
                    }
                },
            );
        }
    }
}
