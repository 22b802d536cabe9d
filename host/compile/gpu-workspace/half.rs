//! The GPU's instructions for 16-bit floats. This file becomes a module of the GPU's copy of `half`.

use core::arch::asm;

macro_rules! instructions {
    ($(fn $name:ident($($argument:ident: $type:ty as $register:ident),*) -> $result:ty as $out:ident = $text:literal;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name($($argument: $type),*) -> $result {
            let result;
            // SAFETY: the instructions only compute on registers.
            unsafe { asm!($text, out($out) result, $(in($register) $argument,)* options(pure, nomem, nostack)) };
            result
        }
    )*};
}
instructions! {
    fn f16_to_f32(bits: u16 as reg16) -> f32 as reg32 = "cvt.f32.f16 {}, {};";
    fn f32_to_f16(value: f32 as reg32) -> u16 as reg16 = "cvt.rn.f16.f32 {}, {};";
    fn add_f16(a: u16 as reg16, b: u16 as reg16) -> u16 as reg16 = "add.rn.f16 {}, {}, {};";
    fn subtract_f16(a: u16 as reg16, b: u16 as reg16) -> u16 as reg16 = "sub.rn.f16 {}, {}, {};";
    fn multiply_f16(a: u16 as reg16, b: u16 as reg16) -> u16 as reg16 = "mul.rn.f16 {}, {}, {};";
    // The form for pairs runs on the arithmetic units, and the one for single values on the slower special ones.
    fn f32_to_bf16(value: f32 as reg32) -> u16 as reg16 =
        "{{ .reg .b32 x; .reg .pred p; bfe.u32 x, {1}, 16, 1; add.u32 x, x, {1}; add.u32 x, x, 0x7fff; shr.u32 x, x, 16; \
         setp.nan.f32 p, {1}, {1}; selp.b32 x, 0x7fff, x, p; cvt.u16.u32 {0}, x; }} \
         // on sm_80: {{ .reg .b32 x; cvt.rn.bf16x2.f32 x, 0f00000000, {1}; cvt.u16.u32 {0}, x; }}";
}

#[inline(always)]
pub(crate) fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

#[inline(always)]
pub(crate) fn f16_to_f64(bits: u16) -> f64 {
    f16_to_f32(bits).into()
}
