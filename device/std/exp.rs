//! `e^x` by the GPU's own instruction for `2^x`. The suite checks its error for every `f32`.

use core::arch::asm;
use core::f64::consts::LOG2_E;

/// The normal exponents from the least, which is -126, that a result is scaled by.
const EXPONENTS: f32 = 252.0;
/// Adding this to a small number leaves its integer part in the low bits, biased as an exponent is.
const SHIFTER: f32 = (3 << 22) as f32 + 127.0;

/// Computes `2^n * 2^f`, where `n` is about `x * log2(e)` rounded down. Beyond the normal exponents `n` stays at the last
/// one, and `f` takes the rest, so results overflow and become subnormal properly.
#[inline]
pub(crate) fn exp(x: f32) -> f32 {
    let (high, low) = (LOG2_E as f32, (LOG2_E - LOG2_E as f32 as f64) as f32);
    let (share, shifted, power): (f32, f32, f32);
    // SAFETY: the instructions only compute on registers.
    unsafe {
        // `share` says where `n` is among the exponents, from 0 to 1.
        asm!("fma.rn.sat.f32 {}, {}, {}, 0f3F000000;", out(reg32) share, in(reg32) x, in(reg32) high / EXPONENTS,
            options(pure, nomem, nostack));
        asm!("fma.rm.f32 {}, {}, {}, {};", out(reg32) shifted, in(reg32) share, in(reg32) EXPONENTS,
            in(reg32) SHIFTER - EXPONENTS / 2.0, options(pure, nomem, nostack));
        let fraction = x.mul_add(low, x.mul_add(high, SHIFTER - shifted));
        asm!("ex2.approx.ftz.f32 {}, {};", out(reg32) power, in(reg32) fraction, options(pure, nomem, nostack));
    }
    power * f32::from_bits(shifted.to_bits() << 23)
}
