//! Ops over items that may be absent, from which a filter is made.

use super::{Arithmetic, RawOp, ops};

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
    /// The item, or `true`.
    OrTrue [] |_op, (item,)| (Option<bool>,) => bool { item.unwrap_or(true) }
    /// The item, or `false`.
    OrFalse [] |_op, (item,)| (Option<bool>,) => bool { item.unwrap_or(false) }
    /// The first operand if it is there, and otherwise the second.
    OrElse [T: Copy] |_op, (first, second)| (Option<T>, T) => Option<T> { first.or(Some(second)) }
    /// The earlier of two items.
    Earlier [T: Copy] |_op, (first, _)| (T, T) => T { first }
    /// Whether the item is there.
    Presence [T] |_op, (item,)| (Option<T>,) => bool { item.is_some() }
    /// The item, which the caller knows to be there.
    Unwrap [T: Copy] |_op, (item,)| (Option<T>,) => T { item.unwrap_unchecked() }
    /// The item, as one that is there.
    Present [T: Copy] |_op, (item,)| (T,) => Option<T> { Some(item) }
}
