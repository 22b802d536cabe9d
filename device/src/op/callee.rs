//! An op that another op has captured.

use super::{Captured, RawOp, Value};
use crate::plumbing::value::Concrete;
use core::marker::PhantomData;
use core::mem::{ManuallyDrop, transmute_copy};

/// An op from `Real`, which its caller spells as one from `Args` to `Out`.
///
/// Both spellings name the same types. They differ in the text of a generic op, which has its own parameters in the second.
#[derive(Debug)]
#[repr(C)]
pub struct Callee<F, Real, Args, Out>(F, PhantomData<fn(Real, Args) -> Out>);
describe!(op::Callee<F, Real, Args, Out> as "<$0, $1, $2, $3>");

/// A map that keeps the type `P`.
pub type Unary<F, Real, P> = Callee<F, Real, (P,), P>;
/// A fold of two items of type `P`.
pub type Binary<F, Real, P> = Callee<F, Real, (P, P), P>;
/// A predicate on items of type `P`.
pub type Predicate<F, Real, P> = Callee<F, Real, (P,), bool>;
/// A comparison of two items of type `P`.
pub type Comparison<F, Real, P> = Callee<F, Real, (P, P), bool>;

impl<F: RawOp<Args>, Args> Callee<F, Args, Args, F::Out> {
    /// Wraps an op.
    pub fn new(op: F) -> Self {
        Self(op, PhantomData)
    }
}

impl<F: Copy, Real, Args, Out> Copy for Callee<F, Real, Args, Out> {}

impl<F: Copy, Real, Args, Out> Clone for Callee<F, Real, Args, Out> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F, Real, Args: Concrete, Out: Concrete> Concrete for Callee<F, Real, Args, Out> {}

impl<F: Copy, Real, Args, Out> Captured for Callee<F, Real, Args, Out> {
    type Held<'a>
        = Value<Callable<'a, Self>>
    where
        Self: 'a;

    #[inline(always)]
    unsafe fn hold(&self) -> Self::Held<'_> {
        Value(Callable(self))
    }
}

super::member!([F: Copy, Real, Args, Out] Callee<F, Real, Args, Out> => Callable<'a, Self>);

/// What the name of a captured op stands for. The memory that the op has captured is alive for as long as this is.
#[derive(Clone, Copy, Debug)]
pub struct Callable<'a, C>(&'a C);

impl<F: RawOp<Real>, Real, Args, Out> Callable<'_, Callee<F, Real, Args, Out>> {
    /// Calls the op with a tuple of arguments.
    #[inline(always)]
    pub fn apply(self, args: Args) -> Out {
        // SAFETY: `Callee::new` has made `Args` and `Out` the op's own types, and the caller of `hold` keeps its memory alive.
        unsafe { transmute_copy(&self.0.0.apply(transmute_copy(&ManuallyDrop::new(args)))) }
    }
}
