//! The raw form of an `op!` closure, and the description of a unit of user code.

use super::capture::Capture;
use super::{Reply, Request};
use std::marker::PhantomData;
use warpiter_device::desc::{DEBUG_ASSERTIONS, Desc, Describe, OVERFLOW_CHECKS, UNIT};
use warpiter_device::op::RawOp;
use warpiter_device::{named, number};

/// The text of a unit, and how the crate that it is in was compiled.
///
/// # Safety
/// Only the macros implement it, with text that means what their host code means.
#[expect(missing_docs)]
pub unsafe trait Code {
    const TEXT: &'static Desc;
    const FILE: &'static Desc;
    const LINE: usize;
    const OVERFLOW_CHECKS: bool;
    const DEBUG_ASSERTIONS: bool;
}

/// Nested pairs of described types, ending in `()`.
pub trait Arguments {
    const LIST: &'static Desc;
}

impl Arguments for () {
    const LIST: &'static Desc = Desc::END;
}

impl<First: Describe, Rest: Arguments> Arguments for (First, Rest) {
    const LIST: &'static Desc = &Desc::pair(First::DESC, Rest::LIST);
}

/// A unit's flags.
pub const fn flags(overflow_checks: bool, debug_assertions: bool) -> u128 {
    overflow_checks as u128 * OVERFLOW_CHECKS + debug_assertions as u128 * DEBUG_ASSERTIONS
}

struct Unit<C, A>(C, A);

impl<C: Code, A: Arguments> Unit<C, A> {
    const FLAGS: u128 = flags(C::OVERFLOW_CHECKS, C::DEBUG_ASSERTIONS);
    const AFTER_FILE: &'static Desc =
        &Desc::pair(number!(C::LINE), &Desc::pair(number!(Self::FLAGS), A::LIST));
    const DESC: &'static Desc =
        &Desc::pair(UNIT, &Desc::pair(C::TEXT, &Desc::pair(C::FILE, Self::AFTER_FILE)));
}

/// The description of a unit. The closure is never called: only its type matters.
pub const fn unit<C: Code, A: Arguments>(_arguments: &impl Fn() -> A) -> &'static Desc {
    Unit::<C, A>::DESC
}

/// An op's captures, and its body, which takes them as an argument and so has no size.
#[repr(C)]
pub struct Closure<Captures, Body, About> {
    captures: Captures,
    body: Body,
    about: PhantomData<About>,
}

impl<Captures, Body, About> Closure<Captures, Body, About> {
    /// # Safety
    /// The code in `About` spells the body out.
    pub(crate) unsafe fn new(captures: Captures, body: Body) -> Self {
        const { assert!(size_of::<Body>() == 0, "`op!` did not recognise a variable that this op uses") };
        Self { captures, body, about: PhantomData }
    }
}

impl<Captures: Copy, Body: Copy, About> Copy for Closure<Captures, Body, About> {}

impl<Captures: Copy, Body: Copy, About> Clone for Closure<Captures, Body, About> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Captures, Body, About> std::fmt::Debug for Closure<Captures, Body, About> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("op!(..)")
    }
}

impl<Args, Out: Copy, Captures: Copy, Body, About> RawOp<Args> for Closure<Captures, Body, About>
where
    Body: Fn(&Captures, Args) -> Out + Copy,
{
    type Out = Out;
    type Precision = warpiter_device::op::Unchanged;

    unsafe fn apply(&self, args: Args) -> Out {
        (self.body)(&self.captures, args)
    }
}

// SAFETY: the unit's `Op` is `repr(C)` around the same captures, and runs the same text.
unsafe impl<Captures: Describe, Body, C: Code, Args: Describe, Out: Describe, A: Arguments, B>
    Describe for Closure<Captures, Body, (C, Args, Out, A, B)>
{
    const DESC: &'static Desc = named!("$0::Op", Unit::<C, (Args, (Out, (Captures, A)))>::DESC);
}

impl<Args> Request<'_, Args> {
    pub fn capture<T: Capture<HOW, A>, const HOW: u8, A>(&self, variable: &T) -> T::Raw {
        variable.capture(&mut self.binder.borrow_mut())
    }

    /// Gives the body its argument types.
    pub fn body<Captures, Out, Body: Fn(&Captures, Args) -> Out + Copy>(
        &self,
        _: &Captures,
        body: Body,
    ) -> Body {
        body
    }

    pub fn arguments(&self) -> super::probe::Named<Args> {
        super::probe::named()
    }

    pub fn result_of<Captures, Out>(
        &self,
        _: &Captures,
        _: &impl Fn(&Captures, Args) -> Out,
    ) -> PhantomData<Out> {
        PhantomData
    }

    /// `B` has the types of the captured variables. A closure that passes its request on to an op therefore cannot give
    /// a reply that outlives what the op borrows.
    ///
    /// # Safety
    /// Only `op!` calls this, with captures from this request and a body that `C` spells out.
    #[expect(clippy::type_complexity)]
    pub unsafe fn reply<C, A, B, Captures, Out, Body: Fn(&Captures, Args) -> Out>(
        self,
        _: C,
        _: A,
        _: B,
        captures: Captures,
        body: Body,
    ) -> Reply<Closure<Captures, Body, (C, Args, Out, A, B)>> {
        // SAFETY: only `op!` calls `reply`, with a body that `C` spells out, as `Closure::new` requires.
        self.answer(unsafe { Closure::new(captures, body) })
    }
}
