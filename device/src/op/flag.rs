//! Ops that say where a selection puts each item.

use super::{Both, RawOp, ops};

/// An item, and whether it goes to a selection's first output, and whether to its second.
pub type Flagged<T> = (T, [bool; 2]);

ops! {
    /// Picks the items for which the op holds.
    Where<F> [T: Copy, F: RawOp<(T,), Out = bool>] |op, (item,)| (T,) => Flagged<T> {
        (item, [op.0.apply((item,)), false])
    }
    /// Picks those of each pair's items whose flags are set.
    ByFlag [T: Copy] |_op, ((item, flag),)| ((T, bool),) => Flagged<T> { (item, [flag, false]) }
    /// Picks the first of each run of items that the op calls equal.
    FirstOfRun<E> [T: Copy, E: RawOp<(T, T), Out = bool>] |op, ((item, before),)| ((T, Option<T>),) => Flagged<T> {
        (item, [!before.is_some_and(#[inline(always)] |before| op.0.apply((before, item))), false])
    }
    /// Has a value go wherever its key does.
    WithKey [K: Copy, V: Copy] |_op, (((key, picks), value),)| ((Flagged<K>, V),) => Flagged<(K, V)> { ((key, value), picks) }
    /// The op of an item and the one before it, or the first item as it is.
    Difference<F> [T: Copy, F: RawOp<(T, T), Out = T>] |op, ((item, before),)| ((T, Option<T>),) => T {
        before.map_or(item, #[inline(always)] |before| op.0.apply((item, before)))
    }
}

/// Picks the items for which the first op holds, and of the others those for which the second does.
impl<T: Copy, F: RawOp<(T,), Out = bool>, G: RawOp<(T,), Out = bool>> RawOp<(T,)>
    for Both<Where<F>, Where<G>>
{
    type Out = Flagged<T>;
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (T,)) -> Flagged<T> {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe {
            let is_first = self.0.0.apply((item,));
            (item, [is_first, !is_first && self.1.0.apply((item,))])
        }
    }
}
