//! Folds an expansion: each part by itself, and then the parts in order.

use super::{Ending, Maybe, PARTS};
use crate::cache::All;
use crate::group::{Folding, merge_options};
use crate::iter::RawOutput;
use crate::memory::load;
use crate::op::RawOp;
use crate::tile::{Grid, Kernel};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each, inlined};
use crate::{arch, block, thread, warp};
use core::marker::PhantomData;
use core::ops::Range;

/// Folds each part's items.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Fold<T, F> {
    /// A [`Maybe`] total for each part. They start as zeros.
    pub partials: *mut u8,
    /// The op, which is associative.
    pub op: F,
    /// The items' type.
    pub item: PhantomData<T>,
}
describe!(kernel::expand::Fold<T, F> as "<$0, $1>");

impl<T: Copy, F: Folding<T>> Fold<T, F> {
    #[inline(always)]
    fn partial(&self, part: usize) -> *mut Maybe<F::Total> {
        self.partials.cast::<Maybe<F::Total>>().wrapping_add(part)
    }

    #[inline(always)]
    unsafe fn merge(&self, a: Option<F::Total>, b: Option<F::Total>) -> Option<F::Total> {
        // SAFETY: the caller keeps the op's buffers alive.
        merge_options(a, b, &inlined!(|a, b| unsafe { self.op.merge(a, b) }))
    }

    #[inline(always)]
    unsafe fn merge_lanes(&self, total: Option<F::Total>) -> Option<F::Total> {
        // SAFETY: the caller keeps the op's buffers alive.
        warp::reduce::<_, true>(
            total,
            warp::rolled(LANES),
            &inlined!(|a, b| unsafe { self.merge(a, b) }),
        )
    }
}

impl<T: Copy, F: Folding<T>> Ending<T> for Fold<T, F> {
    /// If the op commutes each lane has a total of its own, and else all have the warp's.
    type State = Option<F::Total>;

    #[inline(always)]
    unsafe fn start<const IN_WARP: bool>(&self, _: usize) -> Self::State {
        None
    }

    #[inline(always)]
    unsafe fn visit<const IN_WARP: bool>(
        &self,
        total: &mut Self::State,
        _: usize,
        item: Option<T>,
    ) {
        let item = item.map(inlined!(|item| F::widen(item)));
        // SAFETY: the job keeps the op's buffers alive.
        *total = unsafe {
            self.merge(*total, if IN_WARP && !F::COMMUTES { self.merge_lanes(item) } else { item })
        };
    }

    #[inline(always)]
    unsafe fn end<const IN_WARP: bool>(&self, part: usize, total: Self::State) {
        // SAFETY: the job keeps the op's buffers alive, and each part has a partial of its own.
        unsafe {
            let total = if IN_WARP && F::COMMUTES { self.merge_lanes(total) } else { total };
            if !IN_WARP || warp::lane() == 0 {
                self.partial(part).write(Maybe::new(total));
            }
        }
    }
}

/// The kernel of one block that folds the partials.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Finish<T, F, R, O> {
    /// The partials and the op.
    pub fold: Fold<T, F>,
    /// The op that makes the result of the fold, which is `None` if there are no items.
    pub result: R,
    /// Where the result goes.
    pub output: O,
}
describe!(kernel::expand::Finish<T, F, R, O> as "<$0, $1, $2, $3>");

impl<T: Copy, F: Folding<T>, R: RawOp<(Option<T>,), Out = O::Item>, O: RawOutput>
    Finish<T, F, R, O>
{
    #[inline(always)]
    unsafe fn total_of(&self, mut parts: Range<usize>) -> Option<F::Total> {
        const AT_ONCE: usize = 4;
        let (at_once, mut total) = (if size_of::<F::Total>() <= 32 { AT_ONCE } else { 1 }, None);
        while parts.start < parts.end {
            arch::keep_rolled();
            // SAFETY: the caller gives whole fours of parts, and keeps the op's buffers alive.
            unsafe {
                let partials: [_; AT_ONCE] = array!(|k| {
                    (k < at_once).then(inlined!(|| load::<_, All, false>(
                        self.fold.partial(parts.start + k)
                    )))
                });
                each!(AT_ONCE, |k| if let Some(next) = partials[k] {
                    total = self.fold.merge(total, next.get());
                });
            }
            parts.start += at_once;
        }
        total
    }

    #[inline(always)]
    unsafe fn write(&self, total: Option<F::Total>) {
        // SAFETY: the host has checked that the output has a slot, and only one thread calls this.
        unsafe {
            self.output.put(0, self.result.apply((total.map(inlined!(|total| F::round(total))),)))
        }
    }

    /// For the CPU: does all of the work.
    ///
    /// # Safety
    /// The memory is alive, and every part has ended.
    pub unsafe fn run_on_host(&self) {
        // SAFETY: the caller keeps the memory alive.
        unsafe { self.write(self.total_of(0..PARTS)) }
    }
}

impl<T: Copy, F: Folding<T>, R: RawOp<(Option<T>,), Out = O::Item>, O: RawOutput> Kernel
    for Finish<T, F, R, O>
{
    crate::tile::uses_table!(O);
    const SHARED_BYTES: usize = block::reduce_bytes::<Option<F::Total>>();

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let (thread, share) = (thread::thread_idx_x(), PARTS / THREADS);
        // SAFETY: all threads take part, and the shared memory is the fold's own.
        unsafe {
            let own = self.fold.merge_lanes(self.total_of(thread * share..(thread + 1) * share));
            let total = block::reduce_warps(own, &inlined!(|a, b| self.fold.merge(a, b)));
            if thread == 0 {
                self.write(total);
            }
        }
    }
}
