//! Ops on pairs whose operator is a value, so that one kernel has all that are short.
//!
//! Unsigned integers serve for signed ones, whose order they have once the top bit is flipped.

use super::{Binary, Number, Packed};
use crate::op::{CastTo, RawOp};
use crate::unroll::array;
use core::hint::select_unpredictable as select;
use half::{bf16, f16};

/// What these ops take.
pub trait Operand: Packed {
    /// Whether [`Arithmetic`] can divide it.
    const IS_FLOAT: bool;
    /// What it is worked on as.
    type Wide: Number;

    /// It, with these bits flipped if it is an integer.
    fn widened(self, flip: Self) -> Self::Wide;
    /// The way back.
    fn narrowed(wide: Self::Wide, flip: Self) -> Self;
}

macro_rules! operands {
    ($($is_float:literal, |$value:ident, $flip:pat_param| $body:expr, $($type:ty as $wide:ty),*;)*) => {$($(
        impl Operand for $type {
            const IS_FLOAT: bool = $is_float;
            type Wide = $wide;

            #[inline(always)]
            fn widened(self, $flip: Self) -> $wide {
                let $value = self;
                $body
            }

            #[inline(always)]
            fn narrowed($value: $wide, $flip: Self) -> Self {
                $body
            }
        }
    )*)*};
}
operands! {
    false, |value, flip| value ^ flip, u8 as u8, u16 as u16, u32 as u32, u64 as u64;
    true, |value, _| value.cast_to(), f16 as f32, bf16 as f32, f32 as f32, f64 as f64;
}

/// Applies one of the basic operators, or divides floats.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Arithmetic<T> {
    /// What a minimum or a maximum flips in each operand, and in the result.
    pub flip: T,
    /// The operator.
    pub op: Binary,
}
describe!(dynamic::Arithmetic<T> as "<$0>");

impl<T: Operand> Arithmetic<T> {
    #[inline(always)]
    fn by<const N: usize>(&self, op: Binary, pairs: [(T, T); N]) -> [T; N] {
        let flip =
            if matches!(op, Binary::Min | Binary::Max) { self.flip } else { T::from_word(0) };
        array!(|k| {
            let (a, b) = (pairs[k].0.widened(flip), pairs[k].1.widened(flip));
            T::narrowed(Number::binary(op, a, b), flip)
        })
    }
}

impl<T: Operand> RawOp<((T, T),)> for Arithmetic<T> {
    type Out = T;
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, args: ((T, T),)) -> T {
        // SAFETY: it reaches no memory.
        unsafe { self.apply_all::<1>(|_| args)[0] }
    }

    #[inline(always)]
    unsafe fn apply_all<const N: usize>(&self, args: impl Fn(usize) -> ((T, T),)) -> [T; N] {
        let pairs = array!(|k| args(k).0);
        let results = self.op.basic(
            #[inline(always)]
            |op| self.by(op, pairs),
        );
        match results {
            Some(results) => results,
            None => self.by(if T::IS_FLOAT { Binary::Divide } else { Binary::Add }, pairs),
        }
    }
}

/// Compares.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Relation<T> {
    /// What is flipped in each operand.
    pub flip: T,
    /// The answers if the two have no order, and if the first is less, equal and greater.
    pub answers: [u8; 4],
}
describe!(dynamic::Relation<T> as "<$0>");

impl<T: Operand> RawOp<((T, T),)> for Relation<T> {
    type Out = u8;
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((a, b),): ((T, T),)) -> u8 {
        let (a, b) = (a.widened(self.flip), b.widened(self.flip));
        let [unordered, less, equal, greater] = self.answers;
        select(a < b, less, select(a > b, greater, select(a == b, equal, unordered)))
    }
}
