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
use core::mem::MaybeUninit;

const OUTPUTS: usize = 16;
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
    /// The extent of the kept axis that slides, which has at least one column's outputs.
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

/// A value that may be absent, in registers of its own. LLVM would pack short ones together, and unpack them for each use.
#[derive(Clone, Copy)]
#[repr(align(4))]
struct Held<T: Copy>(MaybeUninit<T>);

impl<T: Copy> Held<T> {
    const NONE: Self = Self(MaybeUninit::uninit());

    #[inline(always)]
    fn new(value: T) -> Self {
        Self(MaybeUninit::new(value))
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Slide<I, O, F> {
    #[inline(always)]
    unsafe fn merge(&self, a: Held<T>, b: Held<T>) -> Held<T> {
        // SAFETY: the caller gives values that are there, and keeps the op's memory alive.
        Held::new(unsafe { self.op.apply((a.0.assume_init(), b.0.assume_init())) })
    }

    /// The folds of the rows from `first` that a column's outputs have, if each has `depth`.
    #[inline(always)]
    unsafe fn fold_rows<const M: usize>(&self, first: [isize; M], depth: u32) -> [Held<T>; ROWS] {
        let (steps, exists) = (
            &self.plan.steps,
            inlined!(|row: usize| row < OUTPUTS || ((row + 1 - OUTPUTS) as u32) < depth),
        );
        // SAFETY: the caller gives rows that exist, and the calculator has a stride for each operand.
        unsafe {
            let items = inlined!(|first: [isize; M]| -> [Held<T>; ROWS] {
                let fetched: [_; ROWS] = array!(|row| {
                    let at = Vector {
                        first: array!(|m| first[m] + row as isize * steps.strides[m]),
                        steps,
                    };
                    if exists(row) {
                        Held::new(self.input.fetch_from::<1>(0, &at as &Vector<M>)[0])
                    } else {
                        Held::NONE
                    }
                });
                array!(|row| if exists(row) {
                    Held::new(self.input.finish(fetched[row].0.assume_init()))
                } else {
                    Held::NONE
                })
            });
            let mut totals = items(first);
            for item in 1..self.plan.window[1] {
                arch::keep_rolled();
                let [at] =
                    self.plan.row_calculator.offsets_in::<M, 1, false>(M, first, [item as usize]);
                let next = items(at);
                each!(ROWS, |row| {
                    if exists(row) {
                        totals[row] = self.merge(totals[row], next[row]);
                    }
                });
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
        let along = inlined!(|first: [isize; M], steps: isize| -> [isize; M] {
            array!(|m| first[m] + steps * plan.steps.strides[m])
        });
        // SAFETY: the column exists, and each calculator was made with this width. A last column that is short moves
        // back until it is whole, which the extent allows, and writes only its own outputs.
        unsafe {
            let [first] = plan.columns_calculator.offsets(M, array!(|m| plan.origins[m]), [column]);
            let [[coordinate]] = plan.coordinate_calculator.offsets(1, [0], [column]);
            let others = (coordinate as usize + OUTPUTS).saturating_sub(plan.extent) as u32;
            let first = along(first, -(others as isize));
            let (mut totals, mut done) = ([self.init.map_or(Held::NONE, Held::new); OUTPUTS], 0);
            while done < plan.window[0] {
                arch::keep_rolled();
                let depth = (plan.window[0] - done).min(DEPTH as u32);
                let rows = self.fold_rows(along(first, done as isize), depth);
                each!(DEPTH, |k| {
                    if k == 0 && done == 0 && self.init.is_none() {
                        totals = array!(|output| rows[output]);
                    } else if k == 0 || (k as u32) < depth {
                        totals = array!(|output| self.merge(totals[output], rows[output + k]));
                    }
                });
                done += depth;
            }
            each!(OUTPUTS, |output| {
                if output as u32 >= others {
                    let to = Vector { first: along(first, output as isize), steps: &plan.steps };
                    self.output.put_to(
                        I::FOOTPRINT.operands,
                        &to,
                        [totals[output].0.assume_init()],
                    );
                }
            });
        }
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> Kernel for Slide<I, O, F> {
    const USES_TABLE: bool = true;
    crate::tile::has_init!(T);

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
