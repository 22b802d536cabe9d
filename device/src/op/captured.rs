//! What an op carries from the scope around it.

use core::ops::Deref;

/// A captured variable.
pub trait Captured: Copy {
    /// Dereferences to what the variable's name stands for in the op.
    type Held<'a>: Deref
    where
        Self: 'a;

    /// Whether the capture has offset calculators: see
    /// [`Kernel::USES_TABLE`](crate::kernel::Kernel::USES_TABLE).
    const USES_TABLE: bool = false;

    /// Borrows the variable, without copying it out of the kernel's parameter.
    ///
    /// # Safety
    /// Any buffer behind the capture is alive and not written while the result is in use.
    unsafe fn hold(&self) -> Self::Held<'_>;
}

/// A capture that can be a field of a captured struct.
pub trait Member: Captured {
    /// What the op sees in that field.
    type Seen<'a>: Copy
    where
        Self: 'a;

    /// Copies what the variable's name would stand for.
    ///
    /// # Safety
    /// As for [`Captured::hold`].
    unsafe fn see(&self) -> Self::Seen<'_>;
}

/// Implements [`Member`] for a capture, by what it holds.
macro_rules! member {
    ([$($generics:tt)*] $type:ty => $seen:ty) => {
        impl<$($generics)*> $crate::op::Member for $type {
            type Seen<'a> = $seen where Self: 'a;

            #[inline(always)]
            unsafe fn see(&self) -> Self::Seen<'_> {
                // SAFETY: the caller keeps the capture's buffers alive.
                *unsafe { self.hold() }
            }
        }
    };
}
pub(crate) use member;

member!([T: Copy + 'static] Value<T> => T);
member!([T: Copy + 'static] Borrowed<T> => &'a T);
member!([T: 'static] Table<T> => &'a [T]);

/// A copy of a value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Value<T>(pub T);
describe!(op::Value<T> as "<$0>");

impl<T: Copy + 'static> Captured for Value<T> {
    type Held<'a> = &'a T;

    #[inline(always)]
    unsafe fn hold(&self) -> &T {
        &self.0
    }
}

/// A copy of a value, for a variable that was a reference to it.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Borrowed<T>(pub T);
describe!(op::Borrowed<T> as "<$0>");

impl<T: Copy + 'static> Captured for Borrowed<T> {
    type Held<'a> = Value<&'a T>;

    #[inline(always)]
    unsafe fn hold(&self) -> Value<&T> {
        Value(&self.0)
    }
}

/// A buffer, which the op sees as a slice.
#[derive(Debug)]
#[repr(C)]
pub struct Table<T> {
    /// The first item.
    pub first: *const T,
    /// The number of items.
    pub len: usize,
}
describe!(op::Table<T> as "<$0>");

impl<T> Copy for Table<T> {}

impl<T> Clone for Table<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: 'static> Captured for Table<T> {
    type Held<'a> = Value<&'a [T]>;

    #[inline(always)]
    unsafe fn hold(&self) -> Value<&[T]> {
        // SAFETY: the caller keeps the buffer alive, and unchanged but through cells.
        Value(unsafe { core::slice::from_raw_parts(self.first, self.len) })
    }
}

impl<T> Deref for Value<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// One capture and the rest of them: a tuple with a fixed layout.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Both<A, B>(pub A, pub B);
describe!(op::Both<A, B> as "<$0, $1>");

impl<T: crate::plumbing::value::Concrete> crate::plumbing::value::Concrete for Value<T> {}
impl<T: crate::plumbing::value::Concrete> crate::plumbing::value::Concrete for Borrowed<T> {}
impl<T: crate::plumbing::value::Concrete> crate::plumbing::value::Concrete for Table<T> {}
