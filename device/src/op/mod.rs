//! Operators as kernels see them.

mod builtin;
mod captured;
mod cast;

pub use builtin::{Arithmetic, BitAnd, BitOr, BitXor, Bits, Max, Min, Ordered, Product, Sum};
pub use captured::{Borrowed, Both, Captured, Table, Value};
pub use cast::{Cast, CastTo};

/// A function of the tuple `Args`, together with the values that it captured.
pub trait RawOp<Args>: Copy {
    /// The result.
    type Out: Copy;
    /// Whether the two arguments can be swapped.
    const COMMUTES: bool = false;

    /// Calls the op.
    ///
    /// # Safety
    /// The buffers that it captured are alive and not being written.
    unsafe fn apply(&self, args: Args) -> Self::Out;
}

/// An op that its user has declared commutative.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Commuting<F>(pub F);
describe!(op::Commuting<F> as "<$0>");

impl<Args, F: RawOp<Args>> RawOp<Args> for Commuting<F> {
    type Out = F::Out;
    const COMMUTES: bool = true;

    #[inline(always)]
    unsafe fn apply(&self, args: Args) -> F::Out {
        // SAFETY: the caller's promise is the op's.
        unsafe { self.0.apply(args) }
    }
}
