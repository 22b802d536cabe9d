//! Ops over items that may be absent, from which a filter is made.

use super::{Arithmetic, Precision, RawOp, ops};
use crate::DeviceValue;

ops! {
    /// The item, if it is there and the predicate holds.
    KeepIf<F> [T: Copy, F: RawOp<(T,), Out = bool>] |op, (item,)| (Option<T>,) => Option<T> {
        item.filter(#[inline(always)] |&item| op.0.apply((item,)))
    }
    /// The op's result, if the item is there.
    OnSome<F> [T, F: RawOp<(T,)>] |op, (item,)| (Option<T>,) => Option<F::Out> {
        item.map(#[inline(always)] |item| op.0.apply((item,)))
    }
    /// The item, or zero.
    OrZero [T: Arithmetic] |_op, (item,)| (Option<T>,) => T { item.unwrap_or(T::ZERO) }
    /// The item, or one.
    OrOne [T: Arithmetic] |_op, (item,)| (Option<T>,) => T { item.unwrap_or(T::ONE) }
    /// Whether the item is there.
    Presence [T] |_op, (item,)| (Option<T>,) => bool { item.is_some() }
    /// The item, which the caller knows to be there.
    Unwrap [T: Copy] |_op, (item,)| (Option<T>,) => T { item.unwrap_unchecked() }
    /// The item, as one that is there.
    Present [T: Copy] |_op, (item,)| (T,) => Option<T> { Some(item) }
}

/// The fold of those of two items that are there.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Lifted<F>(pub F);
describe!(op::Lifted<F> as "<$0>");

impl<T: DeviceValue, F> RawOp<(Option<T>, Option<T>)> for Lifted<F>
where
    F: RawOp<(T, T), Out = T, Precision: Precision<T>>,
{
    type Out = Option<T>;
    type Precision = <F::Precision as Precision<T>>::Lifted;
    const COMMUTES: bool = F::COMMUTES;

    #[inline(always)]
    unsafe fn apply(&self, (a, b): (Option<T>, Option<T>)) -> Option<T> {
        // SAFETY: the caller keeps this op's buffers alive.
        unsafe { self.fold(a, b) }
    }
}

impl<F> Lifted<F> {
    /// # Safety
    /// The buffers that `F` captured are alive and not being written.
    #[inline(always)]
    pub(crate) unsafe fn fold<T: Copy>(&self, a: Option<T>, b: Option<T>) -> Option<T>
    where
        F: RawOp<(T, T), Out = T>,
    {
        match (a, b) {
            // SAFETY: the caller keeps the buffers of `F` alive.
            (Some(a), Some(b)) => Some(unsafe { self.0.apply((a, b)) }),
            _ => a.or(b),
        }
    }
}
