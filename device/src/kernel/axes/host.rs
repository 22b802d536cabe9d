//! The CPU's version of the folds over axes, which makes one output at a time.

use super::Axes;
use crate::iter::OutputOf;
use crate::iter::{RawInput, Vector};
use crate::op::FoldOp;
use crate::unroll::instance;

/// For the CPU, with a plan for single items. These are safe to call as [`Kernel::run`](crate::kernel::Kernel::run) is, for
/// outputs and items that the plan has.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>, const VARIANT: u8>
    Axes<I, O, F, VARIANT>
{
    /// Folds a range of an output's items onto `total`.
    pub unsafe fn fold_on_host(
        &self,
        output: usize,
        total: Option<T>,
        items: core::ops::Range<usize>,
    ) -> Option<T> {
        let fold = instance! {
            Self::fold_serially::<M>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        };
        // SAFETY: the caller guarantees a plan for these operands, host memory behind them, and an output
        // number below the count.
        unsafe { fold(self, output, total, items) }
    }

    unsafe fn fold_serially<const M: usize>(
        &self,
        output: usize,
        total: Option<T>,
        items: core::ops::Range<usize>,
    ) -> Option<T> {
        // SAFETY: the caller guarantees a plan for these operands, host memory behind them, and an output
        // number below the count.
        unsafe {
            let origins = self.origins_of::<M>(output);
            let items = items.map(|number| {
                let [first] = self.plan.folded_calculator.offsets(M, origins, [number]);
                let [fetched] =
                    self.input.fetch_from(0, &Vector { first, steps: &self.plan.steps });
                self.input.finish(fetched)
            });
            total.into_iter().chain(items).reduce(|a, b| self.apply(a, b))
        }
    }

    /// Writes an output, given the fold of its items.
    pub unsafe fn store_on_host(&self, output: usize, total: Option<T>) {
        let store = instance! {
            Self::store_one::<M>;
            M = I::FOOTPRINT.and(O::FOOTPRINT).tracked(), in [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
        };
        // SAFETY: the caller guarantees a plan for these operands, host memory behind them, and an output
        // number below the count.
        unsafe { store(self, output, total) }
    }

    unsafe fn store_one<const M: usize>(&self, output: usize, total: Option<T>) {
        // SAFETY: the caller guarantees a plan for these operands, host memory behind them, and an output
        // number below the count.
        unsafe { self.store(self.origins_of::<M>(output), total.map(|total| [total])) }
    }
}
