//! `e^x` by the GPU's own instruction for `2^x`. The suite checks its error for every `f32`.

use core::arch::asm;
use core::f64::consts::LOG2_E;

/// Adding this to a small number leaves its integer part in the low bits, biased as an exponent is.
const SHIFTER: f32 = (3 << 22) as f32 + 127.0;

/// Computes `2^n * 2^f`, where `n` is `x * log2(e)` rounded down. Beyond the normal exponents `n` stays at the last one,
/// and `f` takes the rest, so results overflow and become subnormal properly.
#[inline]
pub(crate) fn exp(x: f32) -> f32 {
    let (high, low) = (LOG2_E as f32, (LOG2_E - LOG2_E as f32 as f64) as f32);
    let (shifted, power): (f32, f32);
    // SAFETY: both instructions only compute on registers.
    unsafe {
        asm!("fma.rm.f32 {}, {}, {}, {};", out(reg32) shifted, in(reg32) x.max(-87.3).min(88.5), in(reg32) high,
            in(reg32) SHIFTER, options(pure, nomem, nostack));
        let fraction = x.mul_add(low, x.mul_add(high, SHIFTER - shifted));
        asm!("ex2.approx.ftz.f32 {}, {};", out(reg32) power, in(reg32) fraction, options(pure, nomem, nostack));
    }
    power * f32::from_bits(shifted.to_bits() << 23)
}
