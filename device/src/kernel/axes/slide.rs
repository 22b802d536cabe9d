//! Folds over a view whose outputs overlap, as those of a filter over an image do.
//!
//! The outermost folded axis has the strides of a kept axis, so neighbouring outputs along that axis share *rows*: the
//! items along the other folded axes. Each thread has a column of outputs, and folds each row once for several of them.

use crate::index::OffsetCalculator;
use crate::iter::{MAX_OPERANDS, OutputOf, RawInput, Steps, Vector};
use crate::op::FoldOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, thread};

const OUTPUTS: usize = 8;
/// The rows of each output that a thread has at a time.
const DEPTH: usize = 4;
const ROWS: usize = OUTPUTS + DEPTH - 1;

/// What [`Slide`] does, whatever its types.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct SlidePlan {
    /// From a column to its first output, for all operands.
    pub columns_calculator: OffsetCalculator,
    /// From a column to that output's coordinate along the axis that slides.
    pub coordinate_calculator: OffsetCalculator,
    /// Over a row, for all operands.
    pub row_calculator: OffsetCalculator,
    /// The number of columns.
    pub columns: usize,
    /// The extent of the kept axis that slides.
    pub extent: usize,
    /// The rows in each output's fold, and the items in each row. Neither is 0.
    pub window: [u32; 2],
    /// Each operand's value for the first item.
    pub origins: [isize; MAX_OPERANDS],
    /// The strides of the kept axis that slides.
    pub steps: Steps,
}

impl SlidePlan {
    /// The outputs in a column.
    pub const OUTPUTS: usize = OUTPUTS;
    /// Larger items would not fit in a thread's registers.
    pub const MOST_ITEM_BYTES: usize = 8;
}

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Slide<I: RawInput, O, F> {
    /// Where the items are.
    pub plan: SlidePlan,
    /// The left operand of each output's fold, if any.
    pub init: Option<I::Item>,
    /// The input, which is read through its operands.
    pub input: I,
    /// The output, which is written through its operands.
    pub output: O,
    /// The op, which is associative.
    pub op: F,
}
describe!(kernel::axes::Slide<I: RawInput, O, F> as "<$0, $1, $2>");

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Slide<I, O, F> {
    /// The folds of `rows` rows from `first`. The last of those stands in for the rest.
    #[inline(always)]
    unsafe fn fold_rows<const M: usize>(&self, first: [isize; M], rows: u32) -> [T; ROWS] {
        let steps = &self.plan.steps;
        // SAFETY: the caller gives rows that exist, and the calculator has a stride for each operand.
        unsafe {
            let items = inlined!(|mut at: [isize; M]| -> [T; ROWS] {
                let fetched: [_; ROWS] = array!(|row| {
                    if row > 0 && (row as u32) < rows {
                        at = array!(|m| at[m] + steps.strides[m]);
                    }
                    // Hidden, or LLVM would keep each row's offset in registers.
                    at = array!(|m| arch::opaque(at[m]));
                    self.input.fetch_from::<1>(0, &Vector { first: at, steps })[0]
                });
                array!(|row| self.input.finish(fetched[row]))
            });
            let mut totals = items(first);
            for item in 1..self.plan.window[1] {
                arch::keep_rolled();
                let next = items(
                    self.plan.row_calculator.offsets_in::<M, 1, false>(M, first, [item as usize])
                        [0],
                );
                totals = array!(|row| self.op.apply((totals[row], next[row])));
            }
            totals
        }
    }

    #[inline(always)]
    unsafe fn run_with<const M: usize>(&self) {
        let (plan, column) = (&self.plan, thread::block_idx_x() * THREADS + thread::thread_idx_x());
        if column >= plan.columns {
            return;
        }
        let along = inlined!(|first: [isize; M], steps: u32| -> [isize; M] {
            array!(|m| first[m] + steps as isize * plan.steps.strides[m])
        });
        // SAFETY: the column exists, each calculator was made with this width, and only outputs that exist are used.
        unsafe {
            let [first] = plan.columns_calculator.offsets(M, array!(|m| plan.origins[m]), [column]);
            let [[coordinate]] = plan.coordinate_calculator.offsets(1, [0], [column]);
            let outputs = (plan.extent - coordinate as usize).min(OUTPUTS) as u32;
            let (mut totals, mut done) = ([self.init; OUTPUTS], 0);
            while done < plan.window[0] {
                arch::keep_rolled();
                let depth = (plan.window[0] - done).min(DEPTH as u32);
                let rows = self.fold_rows(along(first, done), outputs + depth - 1);
                each!(OUTPUTS, |output| {
                    if (output as u32) < outputs {
                        let mut total = totals[output].map_or(
                            rows[output],
                            inlined!(|total| self.op.apply((total, rows[output]))),
                        );
                        each!(DEPTH, |k| {
                            if k > 0 && (k as u32) < depth {
                                total = self.op.apply((total, rows[output + k]));
                            }
                        });
                        totals[output] = Some(total);
                    }
                });
                done += depth;
            }
            each!(OUTPUTS, |output| {
                if let Some(total) = totals[output].filter(|_| (output as u32) < outputs) {
                    let to = Vector { first: along(first, output as u32), steps: &plan.steps };
                    self.output.put_to(I::FOOTPRINT.operands, &to, [total]);
                }
            });
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Kernel for Slide<I, O, F> {
    const USES_TABLE: bool = true;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        self.plan.columns.div_ceil(THREADS)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let run = instance! {
            Self::run_with::<M>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        };
        // SAFETY: the launch follows the plan, which was made for these operands.
        unsafe { run(self) }
    }
}
