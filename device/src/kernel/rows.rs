//! A transform whose arrays all have the same fastest axis, with rows that are whole vectors.
//!
//! Threads move runs straight from the inputs to the outputs, in the order of the first output.

use super::{Kernel, THREADS};
use crate::index::Walk;
use crate::iter::{Dense, MAX_OPERANDS, RawInput, RawOutput, Run, Steps};
use crate::thread;
use crate::unroll::{array, each, instance};

/// Runs that each thread loads before it stores any.
const RUNS: usize = 2;

/// What [`Rows`] does, whatever its types.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct RowsPlan {
    /// The number of runs, at least 1.
    pub runs: usize,
    /// From a run's number to each operand.
    pub walk: Walk,
    /// Each operand's value for the first item.
    pub origins: [isize; MAX_OPERANDS],
    /// The runs of all outputs are vectors.
    pub steps: Steps,
}

impl RowsPlan {
    /// The size of the grid.
    pub fn blocks(&self) -> usize {
        self.runs.div_ceil(THREADS * RUNS)
    }
}

/// The kernel. Its runs have as many items as [`Footprint::shaped_run`](crate::iter::Footprint::shaped_run) says.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows<I, O> {
    /// Where the items are.
    pub plan: RowsPlan,
    /// Read by its operands.
    pub input: I,
    /// Written by its operands.
    pub output: O,
}
describe!(kernel::Rows<I, O> as "<$0, $1>");

impl<I: RawInput, O: RawOutput<Item = I::Item>> Rows<I, O> {
    #[inline(always)]
    unsafe fn move_runs<const M: usize, const N: usize>(&self) {
        let plan = &self.plan;
        let first = thread::block_idx_x() * THREADS * RUNS + thread::thread_idx_x();
        // SAFETY: threads past the end read the last run and store nothing.
        unsafe {
            let numbers: [_; RUNS] = array(
                #[inline(always)]
                |r| (first + r * THREADS).min(plan.runs - 1),
            );
            let origins: [_; M] = array(
                #[inline(always)]
                |m| plan.origins[m],
            );
            let places = plan.walk.offsets(M, origins, numbers);
            let fetched: [[_; N]; RUNS] = array(
                #[inline(always)]
                |r| self.input.fetch_from(0, &Run { first: places[r], steps: &plan.steps }),
            );
            each::<RUNS>(
                #[inline(always)]
                |r| {
                    if first + r * THREADS < plan.runs {
                        let (to, items) =
                            (Dense::<M, true>(places[r]), self.input.finish_all(fetched[r]));
                        self.output.put_to(I::FOOTPRINT.operands, &to, items);
                    }
                },
            );
        }
    }
}

impl<I: RawInput, O: RawOutput<Item = I::Item>> Kernel for Rows<I, O> {
    const USES_TABLE: bool = true;

    #[inline(always)]
    unsafe fn run(&self) {
        let move_runs = instance! {
            Self::move_runs::<M, N>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
            N = I::FOOTPRINT.and(O::FOOTPRINT).shaped_run(), in [1, 2, 4, 8, 16];
        };
        // SAFETY: passed on from the caller.
        unsafe { move_runs(self) }
    }
}
