//! Comparisons.

use super::{RawOp, Unchanged, ops};
use crate::plumbing::value::DeviceValue;

ops! {
    /// `a < b`
    Less [T: PartialOrd] |_op, (a, b)| (T, T) => bool { a < b }
    /// `a > b`
    Greater [T: PartialOrd] |_op, (a, b)| (T, T) => bool { a > b }
    /// `a == b`
    Equal [T: PartialEq] |_op, (a, b)| (T, T) => bool { a == b }
    /// Whether the two items of a pair are unequal.
    Differ [T: PartialEq] |_op, ((a, b),)| ((T, T),) => bool { a != b }
    /// Whether an item is not less than the one before it, by this comparison.
    InOrder<F> [T, F: RawOp<(T, T), Out = bool>] |op, ((item, before),)| ((T, Option<T>),) => bool {
        before.is_none_or(#[inline(always)] |before| !op.0.apply((item, before)))
    }
}

/// [`Less`] or [`Greater`].
pub trait Direction: Copy {
    /// Whether it is `Greater`.
    const IS_GREATER: bool;
}

impl Direction for Less {
    const IS_GREATER: bool = false;
}

impl Direction for Greater {
    const IS_GREATER: bool = true;
}

/// Of two indexed items, the first, unless the second beats it or only the first is NaN.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Extreme<D>(pub D);
describe!(op::Extreme<D> as "<$0>");

impl<T: DeviceValue + PartialOrd, D: Direction> RawOp<((usize, T), (usize, T))> for Extreme<D> {
    type Out = (usize, T);
    type Precision = Unchanged;
    // Other types can have values that are not ordered, and not NaN either.
    const PICKS: bool = T::IS_SCALAR;

    #[inline(always)]
    unsafe fn apply(&self, (a, b): ((usize, T), (usize, T))) -> (usize, T) {
        if self.picks_second((a, b)) { b } else { a }
    }

    #[inline(always)]
    unsafe fn apply_roughly(&self, (a, b): ((usize, T), (usize, T))) -> (usize, T) {
        (a.0, T::extreme(a.1, b.1, D::IS_GREATER))
    }

    #[inline(always)]
    fn after((index, item): (usize, T), items: usize) -> (usize, T) {
        (items + index, item)
    }

    #[inline(always)]
    fn picks_second(&self, ((_, a), (_, b)): ((usize, T), (usize, T))) -> bool {
        let is_nan = |item: T| item.ne(&item);
        (if D::IS_GREATER { b > a } else { b < a }) | (is_nan(a) & !is_nan(b))
    }
}
