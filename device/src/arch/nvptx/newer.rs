//! Instructions that need compute capability 8.0, each with a form for older GPUs.
//!
//! A line has the older form, then `// on sm_80:`, and then the newer form. The host picks one when it loads the kernel.

use core::arch::asm;
use half::{bf16, f16};

/// Starts a copy of 16 bytes from global to shared memory, which takes no registers.
#[inline(always)]
pub(crate) unsafe fn start_copy(from: *const u8, to: u32) {
    // SAFETY: the caller guarantees that both places have 16 bytes, and are aligned to that.
    unsafe {
        asm!(
            "{{ .reg .b32 a, b, c, d; ld.global.nc.v4.b32 {{a, b, c, d}}, [{0}]; st.shared.v4.b32 [{1}], {{a, b, c, d}}; }} \
             // on sm_80: cp.async.cg.shared.global [{1}], [{0}], 16;",
            in(reg64) from, in(reg32) to, options(nostack)
        );
    }
}

/// Waits for the copies that this thread has started.
#[inline(always)]
pub(crate) fn finish_copies() {
    // SAFETY: the instruction only waits.
    unsafe { asm!("{{ }} // on sm_80: cp.async.wait_all;", options(nostack)) }
}

macro_rules! extremes {
    ($($name:ident: $type:ident, $operation:literal, $widen:literal, $narrow:literal;)*) => {$(
        /// As for `f32`, it skips NaN and puts -0 before +0.
        #[inline(always)]
        pub(crate) fn $name(a: $type, b: $type) -> $type {
            let bits;
            // SAFETY: the instructions only compute on registers.
            unsafe {
                asm!(
                    concat!(
                        "{{ .reg .b32 x, y; .reg .b16 z; ", $widen, $operation, ".f32 x, x, y; ", $narrow,
                        "}} // on sm_80: ", $operation, ".", stringify!($type), " {0}, {1}, {2};"
                    ),
                    out(reg16) bits, in(reg16) a.to_bits(), in(reg16) b.to_bits(), options(pure, nomem, nostack)
                );
            }
            $type::from_bits(bits)
        }
    )*};
}
extremes! {
    lesser_f16: f16, "min", "cvt.f32.f16 x, {1}; cvt.f32.f16 y, {2}; ", "cvt.rn.f16.f32 {0}, x; ";
    greater_f16: f16, "max", "cvt.f32.f16 x, {1}; cvt.f32.f16 y, {2}; ", "cvt.rn.f16.f32 {0}, x; ";
    lesser_bf16: bf16, "min", "mov.b16 z, 0; mov.b32 x, {{z, {1}}}; mov.b32 y, {{z, {2}}}; ", "mov.b32 {{z, {0}}}, x; ";
    greater_bf16: bf16, "max", "mov.b16 z, 0; mov.b32 x, {{z, {1}}}; mov.b32 y, {{z, {2}}}; ", "mov.b32 {{z, {0}}}, x; ";
}
