//! Calls an op with each item that a filter keeps.

use crate::iter::RawInput;
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::{arch, thread};

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Visit<I, F> {
    /// The most items that there can be.
    pub len: usize,
    /// The items, some of which are absent.
    pub input: I,
    /// The op.
    pub op: F,
}
describe!(kernel::Visit<I, F> as "<$0, $1>");

impl<T: Copy, I: RawInput<Item = Option<T>>, F: RawOp<(T,)>> Visit<I, F> {
    /// Calls the op with one item, if it is present.
    ///
    /// # Safety
    /// The memory is alive, and the index is below the length.
    #[inline(always)]
    pub unsafe fn visit(&self, index: usize) {
        // SAFETY: the caller gives such an index, and the op writes only through atomics.
        unsafe {
            if let Some(item) = self.input.get(index) {
                self.op.apply((item,));
            }
        }
    }
}

impl<T: Copy, I: RawInput<Item = Option<T>>, F: RawOp<(T,)>> Kernel for Visit<I, F> {
    crate::tile::uses_table!(I);

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.len.div_ceil(THREADS).clamp(1, 8 * grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let mut index = thread::block_idx_x() * THREADS + thread::thread_idx_x();
        // SAFETY: each index is checked against the length.
        unsafe {
            let len = self.input.len_within(self.len);
            while index < len {
                arch::keep_rolled();
                self.visit(index);
                index += thread::grid_dim_x() * THREADS;
            }
        }
    }
}
