//! Comparisons.

use super::{RawOp, ops};

ops! {
    /// `a < b`
    Less [T: PartialOrd] |_op, (a, b)| (T, T) => bool { a < b }
    /// `a > b`
    Greater [T: PartialOrd] |_op, (a, b)| (T, T) => bool { a > b }
    /// `a == b`
    Equal [T: PartialEq] |_op, (a, b)| (T, T) => bool { a == b }
    /// Of two indexed items, the first, unless the second beats it or only the first is NaN.
    Extreme<F> [T: PartialEq + Copy, F: RawOp<(T, T), Out = bool>] |op, (a, b)| ((usize, T), (usize, T)) => (usize, T) {
        let is_nan = |item: T| item.ne(&item);
        if op.0.apply((b.1, a.1)) | (is_nan(a.1) & !is_nan(b.1)) { b } else { a }
    }
}
