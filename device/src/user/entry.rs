//! A user's kernel as the library launches it: an op without arguments, whose captures are the kernel's.

use crate::arch;
use crate::op::{Both, Captured, RawOp, Value};
use crate::tile::{Grid, Kernel};
use core::marker::PhantomData;

/// Nested pairs of captures.
pub trait Captures: Copy {
    /// Whether any capture has an offset calculator.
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
pub struct UserKernel<F, C>(pub F, pub PhantomData<C>);
describe!(user::UserKernel<F, C> as "<$0, $1>");

impl<F: RawOp<(), Out = ()>, C: Captures> Kernel for UserKernel<F, C> {
    const USES_TABLE: bool = C::USES_TABLE;
    const IS_USER: bool = true;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        // The user chooses the launch.
        0
    }

    #[inline(always)]
    unsafe fn run(&self) {
        arch::begin_user_kernel();
        // SAFETY: the host's binder keeps everything that the kernel has captured alive until the launch ends.
        unsafe { self.0.apply(()) }
    }
}

/// An op that is a kernel's argument.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Called<F>(pub F);
describe!(user::Called<F> as "<$0>");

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
