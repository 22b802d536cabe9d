//! The job that launches a `#[kernel]`, and how its arguments are bound.

#![allow(missing_docs, reason = "only the macros name most of these items")]

use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::launch::{Launch, product};
use crate::memory::{Buffer, Ranked, Slice, SliceMut, View, ViewMut};
use crate::op::Op;
use crate::op::closure::Closure;
use crate::runtime::{Binder, Mode, Stream};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::{Entry, LANES};
use warpiter_device::op::{Captured, RawOp, Table, Value};
use warpiter_device::user::{
    Atomic, AtomicValue, Called, Captures, Carver, Checked, NdSlice, NdTable, Slot, UserKernel,
};

/// What a kernel can have a reference to.
pub trait Borrowable {
    type Raw: Captured + Describe;
}

impl<T: Describe + 'static> Borrowable for [T] {
    type Raw = Table<T>;
}

impl<T: Describe + 'static, const RANK: usize> Borrowable for NdSlice<T, RANK> {
    type Raw = NdTable<T, RANK>;
}

/// An argument for a kernel's parameter of type `&X`.
///
/// # Safety
/// `lend` lists the memory behind its result, as written if `X` has cells.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to a kernel as a `&{X}`",
    note = "buffers and slices are `&[T]`, and views `&NdSlice<T, RANK>`; for `Slot`s and `Atomic`s they must be mutable"
)]
pub unsafe trait Lend<X: Borrowable + ?Sized>: Send + Sync {
    #[doc(hidden)]
    fn lend(&self, binder: &mut Binder) -> Result<X::Raw>;
}

macro_rules! lenders {
    ($($bound:ident, $item:ty, $mode:ident: [$($slice:ty),*] [$($view:ty),*];)*) => {$(
        $(
            // SAFETY: `lend` lists the slice's items, and the result has cells only if the slice is borrowed
            // mutably.
            unsafe impl<T: $bound> Lend<[$item]> for $slice {
                fn lend(&self, binder: &mut Binder) -> Result<Table<$item>> {
                    Ok(self.as_slice().table(binder, Mode::$mode))
                }
            }
        )*
        $(
            // SAFETY: `lend` lists the view's items, and the result has cells only if the view is borrowed
            // mutably.
            unsafe impl<T: $bound, const RANK: usize> Lend<NdSlice<$item, RANK>> for $view {
                fn lend(&self, binder: &mut Binder) -> Result<NdTable<$item, RANK>> {
                    Ok(Ranked::new(self.whole(), Mode::$mode)?.bind(binder))
                }
            }
        )*
    )*};
}
lenders! {
    DeviceValue, T, Read: [&Buffer<T>, Slice<'_, T>] [View<'_, T>, &View<'_, T>, &ViewMut<'_, T>];
    DeviceValue, Slot<T>, Update: [&mut Buffer<T>, SliceMut<'_, T>, &mut SliceMut<'_, T>] [ViewMut<'_, T>, &mut ViewMut<'_, T>];
    AtomicValue, Atomic<T>, Update: [&mut Buffer<T>, SliceMut<'_, T>, &mut SliceMut<'_, T>] [ViewMut<'_, T>, &mut ViewMut<'_, T>];
}

pub fn bind_value<T: DeviceValue>(value: T) -> Value<T> {
    Value(value)
}

pub fn bind_sequence<I: DeviceIterator>(
    iterator: &I,
    binder: &mut Binder,
) -> Result<Checked<I::Raw>> {
    let most = iterator.extent()?.addressable()?;
    // SAFETY: the raw iterator has `most` items, and is held only by the job whose binder lists its memory.
    Ok(unsafe { Checked::new(iterator.bind(binder), most) })
}

pub fn bind_function<Args, F: Op<Args>>(op: &F, binder: &mut Binder) -> Called<F::Raw> {
    Called(binder.bind_writer(op))
}

/// Gives the body its argument types.
pub fn kernel_body<Captures, Body: Fn(&Captures, ()) + Copy>(_: &Captures, body: Body) -> Body {
    body
}

/// # Safety
/// Only `#[kernel]` calls this, with a body that `C` spells out.
#[expect(clippy::type_complexity)]
pub unsafe fn user_kernel<C, A, Captures, Body>(
    _: C,
    _: A,
    captures: Captures,
    body: Body,
) -> UserKernel<Closure<Captures, Body, (C, (), (), A, ())>, Captures> {
    // SAFETY: only `#[kernel]` calls this, with a body that `C` spells out, as `Closure::new` requires.
    UserKernel(unsafe { Closure::new(captures, body) }, PhantomData)
}

pub struct UserLaunch<B> {
    launch: Launch,
    reserve: fn(&mut Carver),
    bind: B,
}

opaque_debug!(UserLaunch [B] [B];);

impl<B> UserLaunch<B> {
    /// # Safety
    /// `bind` lists all of its kernel's memory, and `reserve` the shared memory that it takes.
    pub unsafe fn new(launch: Launch, reserve: fn(&mut Carver), bind: B) -> Self {
        Self { launch, reserve, bind }
    }
}

impl<F, C, B> Job for UserLaunch<B>
where
    F: RawOp<(), Out = ()> + Describe,
    C: Captures + Describe,
    B: Fn(&mut Binder) -> Result<UserKernel<F, C>> + Send + Sync,
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let (binder, threads) = (&mut Binder::default(), product(self.launch.block));
        // A larger block is refused later, and its shared memory must not overflow meanwhile.
        let (kernel, mut carver) = ((self.bind)(binder)?, Carver::new(threads.min(1 << 16)));

        (self.reserve)(&mut carver);
        if carver.needs_whole_warps
            && (self.launch.block[0] != threads || !threads.is_multiple_of(LANES))
        {
            return Err(Error::BadLaunch {
                reason: "a `Stage` needs a block that is one row of whole warps",
            });
        }
        let launch = self.launch.shared_bytes(self.launch.shared_bytes.saturating_add(carver.end));
        // SAFETY: `binder` lists all of the memory, and the kernel is safe on any grid that has its shared memory.
        unsafe { stream.launch(binder, &kernel, Some(&launch)) }
    }

    fn kernels() -> Vec<&'static Desc> {
        vec![Entry::<UserKernel<F, C>>::DESC]
    }
}
