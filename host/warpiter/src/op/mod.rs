//! Operators: how a closure hands its captures and its description to a job.
//!
//! An op is a closure from a [`Request`] to a [`Reply`]. Because it is a bare closure, rustc infers
//! its argument types from the algorithm that it is passed to, as it does for std's iterators.

mod apply;
pub(crate) mod capture;
pub(crate) mod closure;
pub(crate) mod constant;
pub(crate) mod field;
pub mod methods;
pub(crate) mod probe;

use crate::error::Result;
use crate::runtime::Binder;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::op::{self as raw, Arithmetic, Bits, Ordered, Precision, RawOp};

const STRAY_ATOMIC: &str = "this op writes memory through `atomic()` or `slots()`: give it to `for_each` or a kernel, which call it once for each item";

/// A function of the tuple `Args` that can run on any device: an [`op!`](crate::op!) closure, or a
/// built-in operator such as [`Sum`].
///
/// ```
/// # use warpiter::prelude::*;
/// fn scaled_root(scale: f32) -> impl Op<(f32,), Out = f32> {
///     op!(|v| scale * v.sqrt())
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "this is not an op on `{Args}`",
    note = "wrap a closure in `op!(..)`"
)]
pub trait Op<Args>: Fn(Request<'_, Args>) -> Reply<<Self as Op<Args>>::Raw> + Send + Sync {
    /// What the op returns.
    type Out: DeviceValue;
    #[doc(hidden)]
    type Raw: RawOp<Args, Out = <Self as Op<Args>>::Out, Precision: Precision<<Self as Op<Args>>::Out>>
        + Describe;

    /// Calls the op on the host, with a tuple of arguments.
    ///
    /// An op that has captured this one calls it in the same way, and gets the result itself, not a `Result`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// fn twice(f: impl Op<(u32,), Out = u32>) -> impl Op<(u32,), Out = u32> {
    ///     op!(|v| f.apply((f.apply((v,)),)))
    /// }
    /// assert_eq!(twice(op!(|v| v * v)).apply((3,))?, 81);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Panic`](crate::Error::Panic) if the op panics, and [`WrongDevice`](crate::Error::WrongDevice) if it has
    /// captured a GPU's memory.
    fn apply(&self, args: Args) -> Result<<Self as Op<Args>>::Out>
    where
        Self: Sized,
        Args: DeviceValue,
    {
        apply::on_host(self, args)
    }
}

#[diagnostic::do_not_recommend]
impl<Args, R, F> Op<Args> for F
where
    F: Fn(Request<'_, Args>) -> Reply<R> + Send + Sync,
    R: RawOp<Args, Out: DeviceValue, Precision: Precision<R::Out>> + Describe,
{
    type Out = R::Out;
    type Raw = R;
}

/// Asks an op for its raw form.
pub type Request<'a, Args> = WrapThisClosureInTheOpMacro<'a, Args>;

/// A [`Request`]. A plain closure gets one as its argument, so this name is in the compiler's error, and gives the remedy.
#[derive(Debug)]
pub struct WrapThisClosureInTheOpMacro<'a, Args> {
    binder: std::cell::RefCell<&'a mut Binder>,
    serial: u64,
    arguments: PhantomData<fn(Args) -> Args>,
}

/// An op's raw form, which is valid for the job that asked.
#[derive(Debug)]
pub struct Reply<R> {
    raw: R,
    serial: u64,
}

/// The type of a built-in op whose raw form is `R`.
pub(crate) type Builtin<Args, R> = fn(Request<'_, Args>) -> Reply<R>;

impl<Args> Request<'_, Args> {
    pub(crate) fn answer<R>(self, raw: R) -> Reply<R> {
        Reply { raw, serial: self.serial }
    }

    /// Answers with an op that lists memory, or that has other ops in it.
    pub(crate) fn answer_with<R>(self, bind: impl FnOnce(&mut Binder) -> R) -> Reply<R> {
        let raw = bind(&mut self.binder.borrow_mut());
        self.answer(raw)
    }
}

/// The built-in op whose raw form holds nothing.
pub(crate) fn builtin<Args, R: Default>() -> Builtin<Args, R> {
    |request| request.answer(R::default())
}

/// The op `a == b`, for any type. It can be run only on those that have that.
pub(crate) fn equal<T>() -> Builtin<(T, T), raw::Equal> {
    builtin()
}

/// The comparison `a < b`, with floats in the order of sorts.
pub(crate) fn ascending<T>() -> Builtin<(T, T), raw::Ascending> {
    builtin()
}

/// The op that gives its argument.
pub(crate) fn identity<T>() -> Builtin<(T,), raw::Identity> {
    builtin()
}

/// The op on `Args` whose raw form is `op`'s, wrapped.
pub(crate) fn wrapped<Inner, Args, F: Op<Inner>, R>(
    op: F,
    wrap: fn(F::Raw) -> R,
) -> impl Op<Args, Out = R::Out>
where
    R: RawOp<Args, Out: DeviceValue, Precision: Precision<R::Out>> + Describe,
{
    move |request: Request<'_, Args>| request.answer_with(|binder| wrap(binder.bind_writer(&op)))
}

impl Binder {
    /// Lists the buffers that `op` captured, and returns its raw form. Most algorithms call an op any number of times,
    /// and rely on its giving the same result each time.
    pub(crate) fn bind_op<Args, F: Op<Args>>(&mut self, op: &F) -> F::Raw {
        const { assert!(!F::Raw::DESC.has_cells, "{}", STRAY_ATOMIC) };
        self.bind_writer(op)
    }

    /// As [`bind_op`](Self::bind_op), for an op that is called once for each item or is a part of another, and so may write.
    pub(crate) fn bind_writer<Args, F: Op<Args>>(&mut self, op: &F) -> F::Raw {
        // A hand-written closure could keep a reply until its buffers are gone.
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let reply = op(Request { binder: (&mut *self).into(), serial, arguments: PhantomData });
        self.largest_item = self.largest_item.max(size_of::<Args>()).max(size_of::<F::Out>());
        self.has_stale_op |= reply.serial != serial;
        reply.raw
    }
}

macro_rules! builtins {
    ($($(#[$doc:meta])* $name:ident: $bound:ident;)*) => {$(
        $(#[$doc])*
        #[expect(non_snake_case, reason = "it is passed as a value, never called")]
        pub fn $name<T: $bound>(request: Request<'_, (T, T)>) -> Reply<raw::$name> {
            request.answer(raw::$name)
        }
    )*};
}
builtins! {
    /// The op `a + b`. Integers wrap. A fold or a scan of `f16` or `bf16` works in `f32`, and rounds each result once.
    Sum: Arithmetic;
    /// The op `a * b`. Integers wrap, and 16-bit floats are folded as for [`Sum`].
    Product: Arithmetic;
    /// The op that gives the lesser operand. It skips NaN, and puts -0 before +0.
    Min: Ordered;
    /// The op that gives the greater operand. It skips NaN, and puts -0 before +0.
    Max: Ordered;
    /// The op `a & b`.
    BitAnd: Bits;
    /// The op `a | b`.
    BitOr: Bits;
    /// The op `a ^ b`.
    BitXor: Bits;
    /// The op `a < b`.
    Less: PartialOrd;
    /// The op `a > b`.
    Greater: PartialOrd;
    /// The op `a == b`.
    Equal: PartialEq;
}
