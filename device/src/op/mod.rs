//! Operators as kernels see them.

mod builtin;
mod captured;

mod compare;
mod flag;
mod locate;
mod optional;
mod order;

pub use builtin::{
    AddSaturating, Arithmetic, BitAnd, BitOr, BitXor, Bits, Max, Min, Ordered, Product, Sum,
};
pub use captured::{Borrowed, Both, Captured, Table, Value};

pub use crate::plumbing::{cast::*, fields::*, op::*, precision::*};
pub use compare::{Equal, Extreme, Greater, Less};
pub use flag::{ByFlag, Difference, FirstOfRun, Flagged, Where, WithKey};
pub use locate::{Along, Locate, Located, Point};
pub use optional::{KeepIf, OnSome, OrOne, OrZero, Presence, Present, Unwrap};
pub use order::{
    Ascending, Below, Follows, Identity, IsLess, KeyAlone, Level, NoValue, OfKey, OfKeys, Precedes,
    Swapped,
};
