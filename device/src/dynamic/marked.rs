//! Inputs, outputs and ops whose code is pasted in at run time. A kernel that has any is a *template*.
//!
//! Each is a *hole* with a number, and its methods are marks (`arch/nvptx/marks.rs`). Items travel through marks as their
//! bytes, so one template serves all types of a size.

use super::Step;
#[cfg(not(target_arch = "nvptx64"))]
use super::{Base, batches::run_once};
use crate::arch::{give, run_mark, take};
use crate::iter::{Contiguous, Footprint, Raw, RawInput, RawOutput};
use crate::op::{RawOp, Table, Unchanged};
use crate::unroll::array;
use core::marker::PhantomData;

/// A hole's number, and the memory that its kernel is to be tuned for: the size of the widest array's items, and that of all
/// that is moved for an item. A number alone is a form too, for one array of the hole's own items.
pub const fn form(hole: usize, widest: usize, bytes: usize) -> usize {
    hole | widest << 8 | bytes << 24
}

/// An input or an output of this [`form`]. The pasted code knows each array's alignment, so any run that starts at a multiple of
/// its length counts as a vector.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Marked<T, const FORM: usize> {
    /// The first byte of a dense array that is worth prefetching.
    pub lead: *mut u8,
    /// The size of that array's items, or 0 if there is none.
    pub lead_bytes: usize,
    /// Whether the items are just those of that array, and it is aligned for vectors.
    pub is_array: bool,
    /// The CPU's program. If it has no steps, the items are those of that array.
    pub steps: Table<Step>,
    /// The item, for which any bits are valid.
    pub item: PhantomData<T>,
}
describe!(dynamic::Marked<T; const FORM: usize> as "<$0, $1>");

impl<T: Copy, const FORM: usize> Raw for Marked<T, FORM> {
    const FOOTPRINT: Footprint = {
        let (widest, bytes) = if FORM >> 8 == 0 {
            (size_of::<T>(), size_of::<T>())
        } else {
            (FORM >> 8 & 0xffff, FORM >> 24)
        };
        Footprint { widest, largest: widest, bytes, ..Footprint::NONE }.by_index()
    };

    #[inline(always)]
    fn is_aligned(&self, index: usize, width: usize) -> bool {
        index.is_multiple_of(width)
    }

    #[inline(always)]
    fn prefetch(&self, index: usize, count: usize) {
        Contiguous::<u8>::new(self.lead.cast_const())
            .prefetch(index * self.lead_bytes, count * self.lead_bytes);
    }
}

/// The result of a program for the CPU.
///
/// # Safety
/// The program takes these arguments and gives an `Out`, for which zeros are valid.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
unsafe fn interpret<T, Out>(steps: Table<Step>, [a, b]: [*mut T; 2], index: usize) -> Out {
    let mut out = core::mem::MaybeUninit::<Out>::zeroed();
    // SAFETY: the caller vouches for the program.
    unsafe {
        run_once(steps, &[Base::of(out.as_mut_ptr()), Base::of(a), Base::of(b)], index);
        out.assume_init()
    }
}

impl<T: Copy, const FORM: usize> RawInput for Marked<T, FORM> {
    type Item = T;
    type Fetched = T;
    const IS_ARRAY: bool = true;
    const IS_PLAIN: bool = true;

    #[inline(always)]
    fn is_array(&self) -> bool {
        self.is_array
    }

    #[inline(always)]
    fn array_at(&self, index: usize) -> *const u8 {
        self.lead.wrapping_add(index * size_of::<T>())
    }

    #[inline(always)]
    unsafe fn fetch(&self, index: usize) -> T {
        // SAFETY: the caller has checked the index, and the program or the array has an item for it.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            return self.fetch_vector::<1>(index)[0];
            #[cfg(not(target_arch = "nvptx64"))]
            match self.steps.len {
                0 => self.lead.cast::<T>().add(index).read_unaligned(),
                _ => interpret::<T, T>(self.steps, [core::ptr::null_mut(); 2], index),
            }
        }
    }

    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [T; N] {
        // SAFETY: the caller has checked the indices, and the program gives an item for each.
        unsafe {
            if cfg!(not(target_arch = "nvptx64")) {
                return array!(|k| self.fetch(index + k));
            }
            run_mark::<FORM, N>(index);
            take()
        }
    }

    #[inline(always)]
    unsafe fn finish(&self, item: T) -> T {
        item
    }
}

impl<T: Copy, const FORM: usize> RawOutput for Marked<T, FORM> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the caller has checked the index, and the program or the array takes an item for it.
        unsafe {
            #[cfg(target_arch = "nvptx64")]
            self.put_vector(index, [item]);
            #[cfg(not(target_arch = "nvptx64"))]
            match self.steps.len {
                0 => self.lead.cast::<T>().add(index).write_unaligned(item),
                _ => interpret(self.steps, [(&raw const item).cast_mut(); 2], index),
            }
        }
    }

    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [T; N]) {
        // SAFETY: the caller has checked the indices, and the program takes an item for each.
        unsafe {
            if cfg!(not(target_arch = "nvptx64")) {
                return (0..N).for_each(|k| self.put(index + k, items[k]));
            }
            give::<0, _>(&items);
            run_mark::<FORM, N>(index)
        }
    }
}

/// An op of one item, or of two.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MarkedOp<Out, const FORM: usize> {
    /// The CPU's program.
    pub steps: Table<Step>,
    /// What the op gives.
    pub result: PhantomData<Out>,
}
describe!(dynamic::MarkedOp<Out; const FORM: usize> as "<$0, $1>");

impl<Out: Copy, const FORM: usize> MarkedOp<Out, FORM> {
    /// # Safety
    /// The program takes so many of `T`, and gives an `Out`.
    #[inline(always)]
    unsafe fn call<T, const N: usize>(&self, arguments: [T; N]) -> Out {
        // SAFETY: the caller vouches for the program.
        unsafe {
            #[cfg(not(target_arch = "nvptx64"))]
            return interpret(
                self.steps,
                [0, N - 1].map(|k| (&raw const arguments[k]).cast_mut()),
                0,
            );
            #[cfg(target_arch = "nvptx64")]
            {
                give::<0, _>(&arguments[0]);
                if N > 1 {
                    give::<1, _>(&arguments[N - 1]);
                }
                run_mark::<FORM, 1>(0);
                take()
            }
        }
    }
}

impl<T: Copy, Out: Copy, const FORM: usize> RawOp<(T,)> for MarkedOp<Out, FORM> {
    type Out = Out;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (T,)) -> Out {
        // SAFETY: whoever made the op has vouched for its program.
        unsafe { self.call([item]) }
    }
}

impl<T: Copy, Out: Copy, const FORM: usize> RawOp<(T, T)> for MarkedOp<Out, FORM> {
    type Out = Out;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (a, b): (T, T)) -> Out {
        // SAFETY: whoever made the op has vouched for its program.
        unsafe { self.call([a, b]) }
    }
}

/// The op of a transform by tiles. It gets each item's index and what the tiles have for it, which is one array's item or a
/// pair's. A vector's items have neighbouring indices, from a multiple of their number.
#[derive(Clone, Copy, Debug)]
pub struct MarkedMap<Out, const FORM: usize>(pub PhantomData<Out>);
describe!(dynamic::MarkedMap<Out; const FORM: usize> as "<$0, $1>");

/// What the tiles have for one item.
pub trait Staged: Copy {
    /// Gives the next mark an argument for each array.
    ///
    /// # Safety
    /// That mark's program takes those.
    unsafe fn give_all<const N: usize>(items: [Self; N]);
}

macro_rules! staged {
    ($($word:ty)*) => {$(
        impl Staged for $word {
            #[inline(always)]
            unsafe fn give_all<const N: usize>(items: [Self; N]) {
                // SAFETY: the caller runs the mark next.
                unsafe { give::<0, _>(&items) }
            }
        }
    )*};
}
staged!(u8 u16 u32 u64);

impl<T: Copy> Staged for (T, T) {
    #[inline(always)]
    unsafe fn give_all<const N: usize>(items: [Self; N]) {
        // SAFETY: the caller runs the mark next.
        unsafe {
            give::<0, [T; N]>(&array!(|k| items[k].0));
            give::<1, [T; N]>(&array!(|k| items[k].1));
        }
    }
}

impl<S: Staged, Out: Copy, const FORM: usize> RawOp<((usize, S),)> for MarkedMap<Out, FORM> {
    type Out = Out;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, args: ((usize, S),)) -> Out {
        // SAFETY: the caller keeps the program's arrays alive.
        unsafe { self.apply_all::<1>(|_| args)[0] }
    }

    #[inline(always)]
    unsafe fn apply_all<const N: usize>(&self, args: impl Fn(usize) -> ((usize, S),)) -> [Out; N] {
        // SAFETY: whoever made the op has vouched that its program takes these items and gives an `Out` for each.
        unsafe {
            S::give_all::<N>(array!(|k| args(k).0.1));
            run_mark::<FORM, N>(args(0).0.0);
            take()
        }
    }
}
