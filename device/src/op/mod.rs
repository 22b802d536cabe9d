//! Operators as kernels see them.

mod binned;
mod builtin;
mod callee;
mod captured;
mod compare;
mod extremes;
mod flag;
mod locate;
mod optional;
mod order;

pub use crate::plumbing::{cast::*, fields::*, op::*, precision::*};
pub(crate) use binned::Deposit;
pub use binned::{AddBinned, Binned, RoundBinned, Summand};
pub use builtin::{
    AddSaturating, Arithmetic, BitAnd, BitOr, BitXor, Bits, Max, Min, Ordered, Product, Sum,
};
pub use callee::{Binary, Callee, Comparison, Predicate, Unary};
pub(crate) use captured::member;
pub use captured::{Borrowed, Both, Captured, Member, Table, Value};
pub use compare::{Differ, Equal, Extreme, Greater, InOrder, Less};
pub use extremes::{MinMax, Twice};
pub use flag::{ByFlag, Difference, FirstOfRun, Flagged, Where, WithKey};
pub use locate::{Along, Locate, Located, Point};
pub use optional::{
    Earlier, KeepIf, OnSome, OrElse, OrFalse, OrOne, OrTrue, OrZero, Presence, Present, Unwrap,
};
pub use order::{
    Ascending, Below, Follows, Identity, IsLess, KeyAlone, Level, NoValue, OfFirst, OfKey, OfKeys,
    Precedes, Swapped,
};
