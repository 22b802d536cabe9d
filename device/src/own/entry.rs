//! A user's kernel as the library launches it: an op without arguments, whose captures are the kernel's.

use crate::arch;
use crate::kernel::Kernel;
use crate::op::{Both, Captured, RawOp, Value};
use core::marker::PhantomData;

/// Nested pairs of captures.
pub trait Captures: Copy {
    /// Whether any has walks.
    const USES_TABLE: bool;
}

impl Captures for () {
    const USES_TABLE: bool = false;
}

impl<First: Captured, Rest: Captures> Captures for Both<First, Rest> {
    const USES_TABLE: bool = First::USES_TABLE || Rest::USES_TABLE;
}

/// The kernel whose threads each call the op, which has the captures `C`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Own<F, C>(pub F, pub PhantomData<C>);
describe!(own::Own<F, C> as "<$0, $1>");

impl<F: RawOp<(), Out = ()>, C: Captures> Kernel for Own<F, C> {
    const USES_TABLE: bool = C::USES_TABLE;
    const IS_OWN: bool = true;

    #[inline(always)]
    unsafe fn run(&self) {
        arch::begin_own_kernel();
        // SAFETY: passed on from the caller.
        unsafe { self.0.apply(()) }
    }
}

/// An op that is a kernel's argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Called<F>(pub F);
describe!(own::Called<F> as "<$0>");

impl<F: Copy> Captured for Called<F> {
    type Held<'a>
        = Value<&'a F>
    where
        F: 'a;

    #[inline(always)]
    unsafe fn hold(&self) -> Value<&F> {
        Value(&self.0)
    }
}
