//! The types that a foreign kernel can be given, laid out as CUDA C++ has them.

use crate::memory::{Buffer, Slice, SliceMut};
use crate::runtime::{Binder, Mode};
use std::alloc::Layout;
use warpiter_device::DeviceValue;
use warpiter_device::half::{bf16, f16};
use warpiter_device::num_complex::Complex;

/// An argument of a foreign kernel.
///
/// | Rust | CUDA C++ |
/// |---|---|
/// | `bool`, integers, `usize`, `f32`, `f64` | the same, and `size_t` |
/// | `f16`, `bf16` | `__half`, `__nv_bfloat16` |
/// | `Complex<T>` | `cuda::std::complex<T>`, which is aligned to its whole size |
/// | `&Buffer<T>`, `Slice` | `const T*` |
/// | `&mut Buffer<T>`, `SliceMut` | `T*` |
/// | `*const T`, `*mut T` | the same; jobs are not ordered by these |
/// | [`ConditionalHandle`] | `cudaGraphConditionalHandle` |
/// | arrays, and structs that [derive it](macro@super::Argument) | structs, by value |
///
/// # Safety
/// `write` keeps within the layout, and the type can be used from any thread.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a foreign kernel's argument",
    note = "arguments are numbers, buffers, pointers, arrays, and `repr(C)` structs with `#[derive(Argument)]`"
)]
pub unsafe trait Argument {
    /// The type's size and alignment in CUDA C++.
    const LAYOUT: Layout;

    /// # Safety
    /// The cursor has room for the layout.
    #[doc(hidden)]
    unsafe fn write(&self, to: Cursor<'_>);
}

/// Where an argument goes. Its bytes start as zeros.
#[derive(Debug)]
pub struct Cursor<'a> {
    first: *mut u8,
    offset: usize,
    binder: &'a mut Binder,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(first: *mut u8, binder: &'a mut Binder) -> Self {
        Self { first, offset: 0, binder }
    }

    /// Writes the next field.
    ///
    /// # Safety
    /// The cursor has space for the field.
    pub unsafe fn put<A: Argument>(&mut self, field: &A) {
        let start = self.offset.next_multiple_of(A::LAYOUT.align());
        self.offset = start + A::LAYOUT.size();
        // SAFETY: the caller guarantees that the cursor has space for what is written.
        unsafe { field.write(Cursor::new(self.first.add(start), self.binder)) }
    }

    /// # Safety
    /// There is room for the values.
    pub(super) unsafe fn copy<T: Copy>(self, values: &[T]) {
        // SAFETY: the caller guarantees that the cursor has space for what is written.
        unsafe { self.first.copy_from_nonoverlapping(values.as_ptr().cast(), size_of_val(values)) }
    }
}

const fn layout(size: usize, alignment: usize) -> Layout {
    match Layout::from_size_align(size, alignment) {
        Ok(layout) => layout,
        Err(_) => panic!("this argument is too large"),
    }
}

/// The layout of a C++ struct with these fields, and at least this alignment.
pub const fn struct_layout(mut alignment: usize, mut fields: &[Layout]) -> Layout {
    let mut end = 0usize;
    while let [field, rest @ ..] = fields {
        end = end.next_multiple_of(field.align()) + field.size();
        alignment = if field.align() > alignment { field.align() } else { alignment };
        fields = rest;
    }
    // C++ has no struct without a size.
    layout(if end == 0 { alignment } else { end.next_multiple_of(alignment) }, alignment)
}

/// The handle by which a kernel sets the condition of a node in a CUDA graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct ConditionalHandle(u64);

impl ConditionalHandle {
    /// The handle that `cuGraphConditionalHandleCreate` gave.
    pub fn from_raw(handle: u64) -> Self {
        Self(handle)
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: the type is passed as its own bytes, and in CUDA is aligned to its size.
        unsafe impl Argument for $type {
            const LAYOUT: Layout = layout(size_of::<Self>(), size_of::<Self>());

            unsafe fn write(&self, to: Cursor<'_>) {
                // SAFETY: the caller gives space for `LAYOUT`, which is that of the value written.
                unsafe { to.copy(&[*self]) }
            }
        }
    )*};
}
plain!(bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);
plain!(f16, bf16, f32, f64, ConditionalHandle);
plain!(Complex<f16>, Complex<bf16>, Complex<f32>, Complex<f64>);

macro_rules! pointers {
    ($([$($generics:tt)*] |$this:ident: $type:ty, $binder:pat_param| $address:expr;)*) => {$(
        // SAFETY: the argument is one address.
        unsafe impl<$($generics)*> Argument for $type {
            const LAYOUT: Layout = usize::LAYOUT;

            unsafe fn write(&self, to: Cursor<'_>) {
                let ($this, $binder) = (self, &mut *to.binder);
                let address = $address.expose_provenance();
                // SAFETY: the caller gives space for `LAYOUT`, which is that of the value written.
                unsafe { address.write(to) }
            }
        }
    )*};
}
pointers! {
    [T] |pointer: *const T, _| pointer;
    [T] |pointer: *mut T, _| pointer;
    [T: DeviceValue] |buffer: &Buffer<T>, binder| buffer.as_slice().bind(binder, Mode::Read);
    [T: DeviceValue] |slice: Slice<'_, T>, binder| slice.bind(binder, Mode::Read);
    [T: DeviceValue] |buffer: &mut Buffer<T>, binder| buffer.as_slice().bind(binder, Mode::Update);
    [T: DeviceValue] |slice: SliceMut<'_, T>, binder| slice.as_slice().bind(binder, Mode::Update);
}

// SAFETY: each item keeps within its own layout.
unsafe impl<A: Argument, const N: usize> Argument for [A; N] {
    const LAYOUT: Layout = layout(N * A::LAYOUT.size(), A::LAYOUT.align());

    unsafe fn write(&self, mut to: Cursor<'_>) {
        // SAFETY: the caller gives space for `LAYOUT`, which has a place for each item.
        self.iter().for_each(|item| unsafe { to.put(item) });
    }
}
