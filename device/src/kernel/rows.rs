//! A transform whose arrays all have the same fastest axis, with rows that are whole vectors.
//!
//! Threads move runs straight from the inputs to the outputs, in the order of the first output.

use crate::index::OffsetCalculator;
use crate::iter::OutputOf;
use crate::iter::{Dense, MAX_OPERANDS, RawInput, Steps, Vector};
use crate::thread;
use crate::tile::{Grid, Kernel};
use crate::tuning::{THREADS, Tuning};
use crate::unroll::{array, each, instance};

/// Vectors that each thread loads before it stores any.
const VECTORS: usize = Tuning::COMPILED.row_stages;

/// What [`Rows`] does, whatever its types.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct RowsPlan {
    /// The number of vectors, at least 1.
    pub vectors: usize,
    /// From a vector's number to each operand.
    pub calculator: OffsetCalculator,
    /// Each operand's value for the first item.
    pub origins: [isize; MAX_OPERANDS],
    /// The vectors of all outputs are vectors.
    pub steps: Steps,
}

/// The kernel. Its vectors have as many items as [`Footprint::shaped_width`](crate::iter::Footprint::shaped_width) says.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Rows<I, O> {
    /// Where the items are.
    pub plan: RowsPlan,
    /// The input, which is read through its operands.
    pub input: I,
    /// The output, which is written through its operands.
    pub output: O,
}
describe!(kernel::Rows<I, O> as "<$0, $1>");

impl<I: RawInput, O: OutputOf<I::Item>> Rows<I, O> {
    #[inline(always)]
    unsafe fn move_vectors<const M: usize, const N: usize>(&self) {
        let plan = &self.plan;
        let first = thread::block_idx_x() * THREADS * VECTORS + thread::thread_idx_x();
        // SAFETY: threads past the end read the last vector and store nothing.
        unsafe {
            let numbers: [_; VECTORS] = array!(|r| (first + r * THREADS).min(plan.vectors - 1));
            let origins: [_; M] = array!(|m| plan.origins[m]);
            let places = plan.calculator.offsets(M, origins, numbers);
            let fetched: [[_; N]; VECTORS] = array!(|r| self
                .input
                .fetch_from(0, &Vector { first: places[r], steps: &plan.steps }));
            each!(VECTORS, |r| {
                if first + r * THREADS < plan.vectors {
                    let (to, items) =
                        (Dense::<M, true>(places[r]), self.input.finish_all(fetched[r]));
                    self.output.put_to(I::FOOTPRINT.operands, &to, items);
                }
            });
        }
    }
}

impl<I: RawInput, O: OutputOf<I::Item>> Kernel for Rows<I, O> {
    const USES_TABLE: bool = true;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.plan.vectors.div_ceil(THREADS * VECTORS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let move_vectors = instance! {
            Self::move_vectors::<M, N>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
            N = I::FOOTPRINT.and(O::FOOTPRINT).shaped_width(), in [1, 2, 4, 8, 16];
        };
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { move_vectors(self) }
    }
}
