//! The op protocol as kernels see it.

/// A function of the tuple `Args`, together with the values that it captured.
pub trait RawOp<Args>: Copy {
    /// The result.
    type Out: Copy;
    /// The [`Precision`](super::precision::Precision) of a fold by this op.
    type Precision;
    /// Whether the two arguments can be swapped.
    const COMMUTES: bool = false;
    /// Whether the op gives one of two indexed items, by their values alone.
    const PICKS: bool = false;

    /// If the op is a sum that the hardware can add in place, whether any order gives the same bits.
    const ATOMIC: Option<bool> = None;

    /// Calls the op.
    ///
    /// # Safety
    /// The buffers that it captured are alive and not being written.
    unsafe fn apply(&self, args: Args) -> Self::Out;

    /// If the op [picks](Self::PICKS), a value that is level with the one that it would, at either index.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline(always)]
    unsafe fn apply_roughly(&self, args: Args) -> Self::Out {
        // SAFETY: the caller keeps the buffers that the op has captured alive and unwritten.
        unsafe { self.apply(args) }
    }

    /// Has an op that is [atomic](Self::ATOMIC) add a value to a place, which is in global memory if `GLOBAL` and else in
    /// shared memory.
    ///
    /// # Safety
    /// The place is alive, and other threads change it only in this way.
    #[inline(always)]
    unsafe fn apply_atomically<const GLOBAL: bool>(
        &self,
        _place: *mut Self::Out,
        _value: Self::Out,
    ) {
    }

    /// Whether an op that [picks](Self::PICKS) gives the second item.
    #[inline(always)]
    fn picks_second(&self, _: Args) -> bool {
        false
    }

    /// A fold's result for some items, as it would be if so many others came before those. Only positions change.
    #[inline(always)]
    fn after(result: Self::Out, _items: usize) -> Self::Out {
        result
    }

    /// Calls the op for each item of a vector, in order. An op that branches on its own values can do so once.
    ///
    /// # Safety
    /// As for [`apply`](Self::apply).
    #[inline(always)]
    unsafe fn apply_all<const N: usize>(&self, args: impl Fn(usize) -> Args) -> [Self::Out; N] {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        crate::unroll::array!(|k| unsafe { self.apply(args(k)) })
    }
}

/// An op with a declaration of whether its operands can be swapped.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Commuting<F, const COMMUTES: bool>(pub F);
describe!(op::Commuting<F; const COMMUTES: bool> as "<$0, { $1 != 0 }>");

impl<Args, F: RawOp<Args>, const COMMUTES: bool> RawOp<Args> for Commuting<F, COMMUTES> {
    type Out = F::Out;
    type Precision = F::Precision;
    const COMMUTES: bool = COMMUTES || F::COMMUTES;

    #[inline(always)]
    unsafe fn apply(&self, args: Args) -> F::Out {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        unsafe { self.0.apply(args) }
    }
}

/// Declares ops of this crate that are one expression each, in which `$this` is the op.
macro_rules! ops {
    ($($(#[$doc:meta])* $name:ident $(<$inner:ident>)? [$($bounds:tt)*] $(commutes $commutes:expr,)? |$this:ident, $pattern:pat_param| $arguments:ty => $out:ty $body:block)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        #[repr(C)]
        pub struct $name $(<$inner>(pub $inner))?;
        $crate::op::ops!(@describe $name $($inner)?);

        impl<$($bounds)*> RawOp<$arguments> for $name$(<$inner>)? {
            type Out = $out;
            type Precision = $crate::plumbing::precision::Unchanged;
            $(const COMMUTES: bool = $commutes;)?

            #[inline(always)]
            unsafe fn apply(&self, $pattern: $arguments) -> $out {
                let $this = self;
                #[allow(unused_unsafe)]
                // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
                unsafe { $body }
            }
        }
    )*};
    (@describe $name:ident) => { describe!(op::$name); };
    (@describe $name:ident $inner:ident) => { describe!(op::$name<$inner> as "<$0>"); };
}
pub(crate) use ops;

/// An op that folds two items of type `T` into one.
pub trait FoldOp<T>: RawOp<(T, T), Out = T> {}
impl<T, F: RawOp<(T, T), Out = T>> FoldOp<T> for F {}

/// An op that compares two items of type `T`.
pub trait CompareOp<T>: RawOp<(T, T), Out = bool> {}
impl<T, F: RawOp<(T, T), Out = bool>> CompareOp<T> for F {}
