//! Gives an expansion's items to an ending, a part at a time.

use super::{Cut, Ending, PARTS, Rows, own_warp};
use crate::iter::RawInput;
use crate::tile::{Grid, Kernel};
use crate::tuning::WARPS;
use crate::unroll::inlined;
use crate::{arch, thread, warp};

/// The kernel.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Walk<R, I, E> {
    /// The rows, which have been measured.
    pub rows: R,
    /// The adaptors, over [`Steps`](super::Steps).
    pub tail: I,
    /// What takes the items.
    pub ending: E,
}
describe!(kernel::expand::Walk<R, I, E> as "<$0, $1, $2>");

impl<T: Copy, R: Rows, I: RawInput<Fetched = (R::Value, usize), Item = Option<T>>, E: Ending<T>>
    Walk<R, I, E>
{
    /// For the CPU: does one part.
    ///
    /// # Safety
    /// The memory is alive, the ending has begun with this cut, and no other thread has this part.
    pub unsafe fn run_on_host(self, cut: &Cut, part: usize) {
        // SAFETY: a span has positions that no other part has.
        unsafe {
            let mut state = self.ending.start::<false>(part);
            let visit =
                &mut |position, item| self.ending.visit::<false>(&mut state, position, item);
            self.rows.walk_on_host(cut.span::<false>(part), &self.tail, visit);
            self.ending.end::<false>(part, state);
        }
    }
}

impl<T: Copy, R: Rows, I: RawInput<Fetched = (R::Value, usize), Item = Option<T>>, E: Ending<T>>
    Kernel for Walk<R, I, E>
{
    const USES_TABLE: bool = R::USES_TABLE || E::USES_TABLE;
    const SHARED_BYTES: usize = WARPS * R::WARP_BYTES;
    const SHARERS: Option<usize> = if E::HAS_SHARED_MEMORY { Some(1) } else { None };

    fn shared_bytes(&self) -> usize {
        Self::SHARED_BYTES + self.ending.shared_bytes()
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        // With shared memory of its own, the kernel is offered one block on each multiprocessor, and three often fit.
        (PARTS / WARPS).min(if E::HAS_SHARED_MEMORY { 12 } else { 4 } * grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        if const { R::IS_SMALL && size_of::<T>() <= 16 } {
            arch::expect_blocks::<3>();
        }
        // SAFETY: each part goes to one warp, and its span has positions that no other part has.
        unsafe {
            let mut part = own_warp();
            let Some(cut) = self.ending.begin(self.rows.cut(), part == 0 && warp::lane() == 0)
            else {
                return;
            };
            while part < cut.parts {
                arch::keep_rolled();
                let (span, mut state) = (cut.span::<true>(part), self.ending.start::<true>(part));
                let visit = &mut inlined!(|position, item| self
                    .ending
                    .visit::<true>(&mut state, position, item));
                self.rows.walk(span, &self.tail, visit);
                self.ending.end::<true>(part, state);
                part += thread::grid_dim_x() * WARPS;
            }
        }
    }
}
