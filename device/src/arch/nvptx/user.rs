//! Instructions for users' kernels, whose blocks have any shape and whose addresses are in any state space.

use super::{Bits32, opaque};
use crate::arch::{Change, Class, Register};
use core::arch::{asm, nvptx};
use core::mem::MaybeUninit;
use warpiter_spaces::is_shared;

/// Marks the PTX of a user's kernel.
#[inline(always)]
pub(crate) fn begin_user_kernel() {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* own kernel */", options(nostack, nomem)) }
}

/// Has any other kernel refused: an op's barrier or shuffle would upset the library's.
#[inline(always)]
pub(crate) fn only_in_own_kernels() {
    // SAFETY: the assembly is only a comment.
    unsafe { asm!("/* own kernels only */", options(nostack, nomem)) }
}

#[inline(always)]
pub(crate) fn place(register: Register) -> [u32; 3] {
    use nvptx::*;
    // SAFETY: reading special registers has no side effect.
    let [x, y, z] = unsafe {
        match register {
            Register::Thread => [_thread_idx_x(), _thread_idx_y(), _thread_idx_z()],
            Register::Block => [_block_idx_x(), _block_idx_y(), _block_idx_z()],
            Register::BlockSize => [_block_dim_x(), _block_dim_y(), _block_dim_z()],
            Register::GridSize => [_grid_dim_x(), _grid_dim_y(), _grid_dim_z()],
        }
    };
    [x as u32, y as u32, z as u32]
}

#[inline(always)]
pub(crate) fn lane_register() -> u32 {
    let lane;
    // SAFETY: the instruction only reads a special register, which is below 32.
    unsafe {
        asm!("mov.u32 {}, %laneid;", out(reg32) lane, options(pure, nomem, nostack));
        core::hint::assert_unchecked(lane < 32);
    }
    lane
}

#[inline(always)]
pub(crate) fn shared_size() -> u32 {
    let bytes;
    // SAFETY: reading special registers has no side effect.
    unsafe {
        asm!("mov.u32 {}, %dynamic_smem_size;", out(reg32) bytes, options(pure, nomem, nostack))
    };
    bytes
}

/// Waits for the threads of the block that have not ended. It is defined even if they are at different barriers.
#[inline(always)]
pub(crate) fn barrier() {
    // SAFETY: at worst it waits for ever.
    unsafe { asm!("barrier.sync 0;", options(nostack)) }
}

#[inline(always)]
pub(crate) fn fence() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("fence.acq_rel.gpu;", options(nostack)) }
}

/// The start of the block's shared memory. LLVM is told where that is, and so picks the quicker loads and stores.
#[inline(always)]
pub(crate) fn own_shared_memory() -> *mut u8 {
    let address = super::shared_memory();
    let is_there = is_shared(address);
    // SAFETY: the kernel's entry declares this shared memory. The comment uses the answer, or LLVM drops it
    // before the pass that infers state spaces.
    unsafe {
        asm!("/* {} */", in(reg32) is_there as u32, options(nomem, nostack));
        core::hint::assert_unchecked(is_there);
    }
    address
}

/// Copies `bytes` by words of this size, of which LLVM knows nothing afterwards.
///
/// To LLVM a load that races, or is of memory that nothing has written, gives an undefined value and does no more harm.
/// Passing that through assembly makes it some fixed value.
#[inline(always)]
unsafe fn copy_words(from: *const u8, to: *mut u8, bytes: usize, word: usize, is_load: bool) {
    #[derive(Clone, Copy)]
    #[repr(C, align(16))]
    struct Vector([MaybeUninit<u64>; 2]);

    let mut at = 0;
    macro_rules! copy {
        ($type:ty, |$value:ident| $fixed:expr) => {{
            let (from, to) = (from.add(at).cast::<$type>(), to.add(at).cast::<$type>());
            if is_load {
                let $value = from.read();
                to.write_unaligned($fixed)
            } else {
                to.write(from.read_unaligned())
            }
        }};
    }
    while at < bytes {
        // SAFETY: the caller guarantees that both ranges have `bytes` bytes, and that the side in memory is
        // aligned to `word`.
        unsafe {
            match word {
                16 => copy!(Vector, |vector| Vector([opaque(vector.0[0]), opaque(vector.0[1])])),
                8 => copy!(MaybeUninit<u64>, |word| opaque(word)),
                4 => copy!(Bits32, |word| opaque(word)),
                2 => copy!(MaybeUninit<u16>, |half| opaque([half, MaybeUninit::new(0)])[0]),
                _ => copy!(MaybeUninit<u8>, |byte| opaque([
                    byte,
                    MaybeUninit::new(0),
                    MaybeUninit::new(0),
                    MaybeUninit::new(0)
                ])[0]),
            }
        }
        at += word;
    }
}

/// Copies `bytes` from any state space. If another thread is writing them, each word is old or new.
#[inline(always)]
pub(crate) unsafe fn load_anywhere(from: *const u8, to: *mut u8, bytes: usize, word: usize) {
    // SAFETY: the caller guarantees that `from` has `bytes` readable bytes, aligned to `word`.
    unsafe { copy_words(from, to, bytes, word, true) }
}

#[inline(always)]
pub(crate) unsafe fn store_anywhere(from: *const u8, to: *mut u8, bytes: usize, word: usize) {
    // SAFETY: the caller guarantees that `to` has `bytes` writable bytes, aligned to `word`.
    unsafe { copy_words(from, to, bytes, word, false) }
}

/// One instruction on a place in shared or global memory.
macro_rules! at {
    ($place:ident, $name:literal, $($text:literal)+; $($operands:tt)*) => {
        if is_shared($place) { at!(@in "shared", $place, $name, $($text)+; $($operands)*) } else { at!(@in "global", $place, $name, $($text)+; $($operands)*) }
    };
    (@in $space:literal, $place:ident, $name:literal, $($text:literal)+; $($operands:tt)*) => {
        asm!(
            concat!("{{ .reg .b64 a; cvta.to.", $space, ".u64 a, {place}; ", $name, ".relaxed.gpu.", $space, ".", $($text,)+ " }}"),
            $($operands)*, place = in(reg64) $place, options(nostack)
        )
    };
}

/// An instruction that gives a word, which is widened to 64 bits.
macro_rules! word {
    ($type:ty: $register:ident, $name:literal, $($text:literal)+, $place:ident $(, $operand:expr)*) => {{
        let result: $type;
        at!($place, $name, $($text)+; out($register) result $(, in($register) $operand as $type)*);
        result as u64
    }};
}

#[inline(always)]
pub(crate) unsafe fn atomic_load(place: *mut u8, bytes: usize) -> u64 {
    // SAFETY: the caller of this unsafe function guarantees that `place` is aligned and alive.
    unsafe {
        match bytes {
            1 => word!(u32: reg32, "ld", "u8 {}, [a];", place),
            2 => word!(u32: reg32, "ld", "u16 {}, [a];", place),
            4 => word!(u32: reg32, "ld", "b32 {}, [a];", place),
            _ => word!(u64: reg64, "ld", "b64 {}, [a];", place),
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn atomic_store(place: *mut u8, bytes: usize, bits: u64) {
    // SAFETY: the caller of this unsafe function guarantees that `place` is aligned and alive.
    unsafe {
        match bytes {
            1 => at!(place, "st", "u8 [a], {};"; in(reg32) bits as u32),
            2 => at!(place, "st", "u16 [a], {};"; in(reg32) bits as u32),
            4 => at!(place, "st", "b32 [a], {};"; in(reg32) bits as u32),
            _ => at!(place, "st", "b64 [a], {};"; in(reg64) bits),
        }
    }
}

/// Writes `new` if the place holds `old`, and returns what it held.
#[inline(always)]
pub(crate) unsafe fn compare_swap(place: *mut u8, bytes: usize, [old, new]: [u64; 2]) -> u64 {
    // SAFETY: the caller guarantees that `place` is aligned and alive. The word around a byte is in the same
    // page, and its other bytes are only ever replaced by themselves.
    unsafe {
        match bytes {
            2 => word!(u16: reg16, "atom", "cas.b16 {}, [a], {}, {};", place, old, new),
            4 => word!(u32: reg32, "atom", "cas.b32 {}, [a], {}, {};", place, old, new),
            8 => word!(u64: reg64, "atom", "cas.b64 {}, [a], {}, {};", place, old, new),
            _ => {
                let (around, shift) =
                    (place.wrapping_sub(place.addr() % 4), 8 * (place.addr() % 4));
                let mut seen = atomic_load(around, 4);
                while seen >> shift & 0xff == old {
                    let found = word!(u32: reg32, "atom", "cas.b32 {}, [a], {}, {};", around, seen, seen ^ (old ^ new) << shift);
                    if core::mem::replace(&mut seen, found) == found {
                        break;
                    }
                }
                seen >> shift & 0xff
            }
        }
    }
}

/// Makes the change and returns what the place held, if one instruction does that.
#[inline(always)]
pub(crate) unsafe fn try_change(
    place: *mut u8,
    bytes: usize,
    how: (Change, Class),
    bits: u64,
) -> Option<u64> {
    macro_rules! instructions {
        ($($pattern:pat => $name:literal,)*) => {
            match (how, bytes) {
                $(
                    ($pattern, 4) => word!(u32: reg32, "atom", $name "32 {}, [a], {};", place, bits),
                    ($pattern, 8) => word!(u64: reg64, "atom", $name "64 {}, [a], {};", place, bits),
                )*
                _ => return None,
            }
        };
    }
    // SAFETY: the caller of this unsafe function guarantees that `place` is aligned and alive.
    Some(unsafe {
        instructions! {
            (Change::Swap, _) => "exch.b",
            (Change::Add, Class::Float) => "add.f",
            (Change::Add, _) => "add.u",
            (Change::Min, Class::Signed) => "min.s",
            (Change::Min, Class::Unsigned) => "min.u",
            (Change::Max, Class::Signed) => "max.s",
            (Change::Max, Class::Unsigned) => "max.u",
            (Change::And, _) => "and.b",
            (Change::Or, _) => "or.b",
            (Change::Xor, _) => "xor.b",
        }
    })
}

#[inline(always)]
pub(crate) unsafe fn load_slot<T>(from: *mut T, to: *mut T, word: usize, _is_number: bool) {
    // SAFETY: the caller gives a live slot and a place of its own, both aligned to `word`.
    unsafe { load_anywhere(from.cast(), to.cast(), size_of::<T>(), word) }
}

#[inline(always)]
pub(crate) unsafe fn store_slot<T>(from: *const T, to: *mut T, word: usize, _is_number: bool) {
    // SAFETY: the caller gives a live slot and a place of its own, both aligned to `word`.
    unsafe { store_anywhere(from.cast(), to.cast(), size_of::<T>(), word) }
}
