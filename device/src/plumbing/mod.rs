//! The traits that values, ops and iterators implement. Other crates name them through `op` and `iter`.
//!
//! These parts are one module because they refer to each other: a value's type chooses the precision of its sums, and a
//! precision wraps the iterators and the op of a fold.

pub(crate) mod cast;
pub(crate) mod fields;
pub(crate) mod map;
pub(crate) mod op;
pub(crate) mod operand;
pub(crate) mod precision;
pub(crate) mod sequence;
pub(crate) mod value;
