//! Finds the first item for which a predicate holds, and stops soon after it.

use crate::iter::OutputOf;
use crate::iter::RawInput;
use crate::memory::store;
use crate::op::RawOp;
use crate::plumbing::value::DeviceValue;
use crate::tile::{Grid, Kernel, Scratch, Tickets, Visitor, sweep, sweep_len};
use crate::unroll::each;
use crate::{arch, thread, warp};

/// What a search is for.
pub trait Question<T>: Copy {
    /// The answer.
    type Answer: Copy;
    /// What the predicate gives for the item that is sought.
    const SOUGHT: bool = true;

    /// The answer, given where the item is.
    fn answer(found: Option<usize>, item: impl FnOnce(usize) -> T) -> Self::Answer;

    /// Whether this is the answer for an item that has been found.
    fn is_found(answer: Self::Answer) -> bool;

    /// The answer as it would be if so many more items came first.
    #[inline(always)]
    fn after(answer: Self::Answer, _items: usize) -> Self::Answer {
        answer
    }
}

macro_rules! questions {
    ($($(#[$doc:meta])* $name:ident: $answer:ty, $sought:literal, |$found:ident, $item:pat_param| $body:expr, $is_found:expr $(, $after:expr)?;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name;
        describe!(kernel::find::$name);

        impl<T: DeviceValue> Question<T> for $name {
            type Answer = $answer;
            const SOUGHT: bool = $sought;

            #[inline(always)]
            fn answer($found: Option<usize>, $item: impl FnOnce(usize) -> T) -> $answer {
                $body
            }

            #[inline(always)]
            fn is_found(answer: $answer) -> bool {
                let is_found: fn($answer) -> bool = $is_found;
                is_found(answer)
            }

            $(#[inline(always)]
            fn after(answer: $answer, items: usize) -> $answer {
                let after: fn($answer, usize) -> $answer = $after;
                after(answer, items)
            })?
        }
    )*};
}
questions! {
    /// Where the first match is.
    Position: Option<usize>, true, |found, _| found, |at| at.is_some(), |at, items| Some(items + at?);
    /// The item that was found.
    First: Option<T>, true, |found, item| found.map(item), |item| item.is_some();
    /// Whether there is one.
    Any: bool, true, |found, _| found.is_some(), |any| any;
    /// Whether all items match.
    All: bool, false, |found, _| found.is_none(), |all| !all;
}

/// The item that was found, among items that can be absent.
#[derive(Clone, Copy, Debug)]
pub struct FirstPresent;
describe!(kernel::find::FirstPresent);

impl<T: Copy> Question<Option<T>> for FirstPresent {
    type Answer = Option<T>;

    #[inline(always)]
    fn answer(found: Option<usize>, item: impl FnOnce(usize) -> Option<T>) -> Option<T> {
        found.and_then(item)
    }

    #[inline(always)]
    fn is_found(answer: Option<T>) -> bool {
        answer.is_some()
    }
}

/// The search kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Find<In, O, F, Q> {
    /// The scratch, which has tickets for groups. The first counts blocks, and a word after it has the
    /// complement of the least index that has been found.
    pub scratch: Scratch,
    /// The most items that there can be.
    pub len: usize,
    /// The items.
    pub input: In,
    /// The output, whose first slot gets the answer.
    pub output: O,
    /// The predicate.
    pub op: F,
    /// What is asked.
    pub question: Q,
}
describe!(kernel::Find<In, O, F, Q> as "<$0, $1, $2, $3>");

struct Seeker<F> {
    op: F,
    sought: bool,
    best: *mut u64,
    /// The least offset in this tile at which this thread has found the item.
    offset: u32,
}

impl<T: Copy, F: RawOp<(T,), Out = bool>> Visitor<T> for Seeker<F> {
    #[inline(always)]
    unsafe fn visit<const N: usize>(&mut self, offset: u32, items: [T; N]) {
        let mut first = N as u32;
        each!(N, |k| {
            // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
            if unsafe { self.op.apply((items[N - 1 - k],)) } == self.sought {
                first = (N - 1 - k) as u32;
            }
        });
        if first < N as u32 {
            self.offset = self.offset.min(offset + first);
        }
    }

    #[inline(always)]
    unsafe fn end_tile(&mut self, start: usize) -> bool {
        // SAFETY: the word is the scratch's. Tiles are taken in order, so later ones cannot do better.
        unsafe {
            let seen = if thread::thread_idx_x() == 0 { arch::load_atomic(self.best) } else { 0 };
            if arch::any_in_block(self.offset != u32::MAX || !seen < start as u64) {
                let offset = warp::reduce::<_, false>(
                    self.offset,
                    warp::rolled(crate::tuning::LANES),
                    &u32::min,
                );
                if offset != u32::MAX && warp::lane_id() == 0 {
                    arch::raise_to(self.best, !((start + offset as usize) as u64));
                }
                return false;
            }
        }
        true
    }
}

impl<T: Copy, In, O, F, Q> Find<In, O, F, Q>
where
    In: RawInput<Item = T>,
    O: OutputOf<Q::Answer>,
    F: RawOp<(T,), Out = bool>,
    Q: Question<T>,
{
    /// Writes the answer.
    ///
    /// # Safety
    /// The memory is alive, and any item that was found exists.
    #[inline(always)]
    pub unsafe fn put(&self, found: Option<usize>) {
        // SAFETY: the host has checked that the output has a slot, and an index that was found is below the
        // input's length.
        unsafe {
            self.output.put(
                0,
                Q::answer(
                    found,
                    #[inline(always)]
                    |index| self.input.get(index),
                ),
            )
        }
    }
}

impl<T: Copy, In, O, F, Q> Kernel for Find<In, O, F, Q>
where
    In: RawInput<Item = T>,
    O: OutputOf<Q::Answer>,
    F: RawOp<(T,), Out = bool>,
    Q: Question<T>,
{
    crate::tile::uses_table!(In, O);

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.scratch = (grid.scratch)(Tickets::PerGroup, 0);
        self.len.div_ceil(sweep_len(In::FOOTPRINT)).min(grid.occupancy.resident).max(1)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // The word is far from the ticket, so that polls do not hold that up.
        let (best, last) =
            (self.scratch.ticket.wrapping_add(64).cast::<u64>(), thread::grid_dim_x() as u32 - 1);
        // SAFETY: the launch follows the plan, and the last block to take a ticket sees every find.
        unsafe {
            if thread::block_idx_x() == 0 {
                self.scratch.clear_next_group_tickets();
            }
            let mut seeker = Seeker { op: self.op, sought: Q::SOUGHT, best, offset: u32::MAX };
            sweep(&self.input, self.input.len_within(self.len), &mut seeker);
            thread::sync_threads();
            if thread::thread_idx_x() == 0 && arch::take_ticket(self.scratch.ticket, last) == last {
                let found = arch::load_atomic(best);
                store::<u64, false>(best, 0);
                self.put((found != 0).then_some(!found as usize));
            }
        }
    }
}
