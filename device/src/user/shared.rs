//! Shares out a block's shared memory among a kernel's `#[shared]` parameters, alike on the host and in the kernel.

use super::{Atomic, AtomicValue, Slot, require_any_bits};
use crate::arch;
use crate::memory::VECTOR;
use crate::plumbing::value::DeviceValue;

/// The start is for the [`block`](super::block)'s folds.
pub(super) const BLOCK_BYTES: usize = 1024;

/// What a `#[shared]` parameter can refer to.
///
/// # Safety
/// Any bits are a valid one, and it takes no more than it says.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be in shared memory",
    note = "that holds `Slot`s, `Atomic`s, arrays of those, one slice of those, and `Stage`s"
)]
pub unsafe trait Shared {
    /// The alignment that it needs.
    const ALIGNMENT: usize = VECTOR;
    /// Whether the type is only for blocks that are one row of whole warps.
    const NEEDS_WHOLE_WARPS: bool = false;

    /// The type's size in bytes, in a block of so many threads.
    fn bytes(threads: usize) -> usize;

    /// The one at this address, which has so many bytes after it.
    fn at(address: *mut u8, bytes: usize) -> *const Self;
}

/// Cells, for which any bits are valid if this compiles.
///
/// # Safety
/// `require` refuses to compile unless every bit pattern is a valid value of the type.
pub unsafe trait Cells: Sized {
    fn require();
}

// SAFETY: `require` refuses a type for which some bits are not a value.
unsafe impl<T: DeviceValue> Cells for Slot<T> {
    #[inline(always)]
    fn require() {
        require_any_bits::<T>()
    }
}

// SAFETY: `require` refuses a type for which some bits are not a value.
unsafe impl<T: AtomicValue> Cells for Atomic<T> {
    #[inline(always)]
    fn require() {
        require_any_bits::<T>()
    }
}

// SAFETY: `require` asks the same of the array's cells.
unsafe impl<C: Cells, const N: usize> Cells for [C; N] {
    #[inline(always)]
    fn require() {
        C::require()
    }
}

// SAFETY: `Cells` allows any bits, and cells are aligned to at most a vector.
unsafe impl<C: Cells> Shared for C {
    #[inline(always)]
    fn bytes(_: usize) -> usize {
        size_of::<C>()
    }

    #[inline(always)]
    fn at(address: *mut u8, _: usize) -> *const C {
        C::require();
        address.cast()
    }
}

// SAFETY: the slice has only the cells that fit in the bytes that are left.
unsafe impl<C: Cells> Shared for [C] {
    #[inline(always)]
    fn bytes(_: usize) -> usize {
        0
    }

    #[inline(always)]
    fn at(address: *mut u8, bytes: usize) -> *const [C] {
        C::require();
        core::ptr::slice_from_raw_parts(address.cast(), bytes / size_of::<C>().max(1))
    }
}

/// Places parameters one after another.
#[derive(Clone, Copy, Debug)]
pub struct Carver {
    threads: usize,
    /// The bytes that are taken.
    pub end: usize,
    /// See [`Shared::NEEDS_WHOLE_WARPS`].
    pub needs_whole_warps: bool,
}

impl Carver {
    /// For a block of so many threads.
    #[inline(always)]
    pub fn new(threads: usize) -> Self {
        Self { threads, end: BLOCK_BYTES, needs_whole_warps: false }
    }

    /// For the block that is running.
    #[inline(always)]
    pub fn here() -> Self {
        let size = super::thread::block_dim();
        Self::new(size.x * size.y * size.z)
    }

    /// Makes room for the next parameter, and returns its offset.
    #[inline(always)]
    pub fn reserve<S: Shared + ?Sized>(&mut self) -> usize {
        let start = self.end.next_multiple_of(S::ALIGNMENT);
        self.end = start + S::bytes(self.threads);
        self.needs_whole_warps |= S::NEEDS_WHOLE_WARPS;
        start
    }

    /// The next parameter.
    ///
    /// # Safety
    /// The host reserved the same ones, and the result does not outlive the block.
    #[inline(always)]
    pub unsafe fn take<'a, S: Shared + ?Sized>(&mut self) -> &'a S {
        let start = self.reserve::<S>();
        // SAFETY: the host reserved the same parameters in the same order, so `S` fits from `start`.
        unsafe {
            &*S::at(arch::own_shared_memory().add(start), arch::shared_size() as usize - start)
        }
    }
}
