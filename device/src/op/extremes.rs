//! The least and the greatest item in one fold.

use super::{Max, Min, Ordered, RawOp, ops};

ops! {
    /// An item as both the least and the greatest.
    Twice [T: Copy] |_op, (item,)| (T,) => (T, T) { (item, item) }
    /// The lesser of the first fields, and the greater of the second.
    MinMax [T: Ordered] commutes true, |_op, (a, b)| ((T, T), (T, T)) => (T, T) {
        (Min.apply((a.0, b.0)), Max.apply((a.1, b.1)))
    }
}
