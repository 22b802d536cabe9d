//! The ops by which sorts take keys from items, and compare them.

use super::{RawOp, ops};
use crate::key::{Ordinal, SortKey};
use crate::plumbing::value::DeviceValue;
use core::cmp::Ordering;

ops! {
    /// The item itself.
    Identity [T: Copy] |_op, (item,)| (T,) => T { item }
    /// The op of a pair's key.
    OfKey<F> [K, V, F: RawOp<(K,)>] |op, ((key, _),)| ((K, V),) => F::Out { op.0.apply((key,)) }
    /// The op of the first of two operands.
    OfFirst<F> [A, B, F: RawOp<(A,)>] |op, (first, _)| (A, B) => F::Out { op.0.apply((first,)) }
    /// The op of two pairs' keys.
    OfKeys<F> [K, V, F: RawOp<(K, K)>] |op, (a, b)| ((K, V), (K, V)) => F::Out { op.0.apply((a.0, b.0)) }
    /// Whether the op says that the first item is less.
    IsLess<F> [T, F: RawOp<(T, T), Out = Ordering>] |op, items| (T, T) => bool { op.0.apply(items).is_lt() }
    /// Whether the key that the op takes from the first item comes before the second's.
    Precedes<F> [T, F: RawOp<(T,), Out: SortKey>] |op, (a, b)| (T, T) => bool {
        op.0.apply((a,)).precedes(op.0.apply((b,)))
    }
    /// Whether the first item's key comes after the second's.
    Follows<F> [T, F: RawOp<(T,), Out: SortKey>] |op, (a, b)| (T, T) => bool { Precedes(op.0).apply((b, a)) }
    /// `a < b`, with floats in the order of sorts.
    Ascending [T: DeviceValue + PartialOrd] |_op, (a, b)| (T, T) => bool { T::ascends(a, b) }
    /// The op with its operands exchanged.
    Swapped<F> [T, F: RawOp<(T, T)>] |op, (a, b)| (T, T) => F::Out { op.0.apply((b, a)) }
    /// Whether two keys are equal, as the sorts have them.
    Level [K: SortKey] |_op, (a, b)| (K, K) => bool { a.ordinal(false).is_level(b.ordinal(false)) }
    /// A key as a pair that has no value.
    KeyAlone [K: Copy] |_op, (key,)| (K,) => (K, ()) { (key, ()) }
    /// The fold of two such values.
    NoValue [] commutes true, |_op, _| ((), ()) => () {}
    /// `a < b`, for ordinals.
    Below [T: Ordinal] |_op, (a, b)| (T, T) => bool { a.is_below(b) }
}
