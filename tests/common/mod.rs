//! What the suite and the tests of many ranks share.

use warpiter::prelude::*;

/// Seeded random bits.
pub fn noise(seed: u64) -> impl Iterator<Item = u64> {
    (seed << 32..).map(|i| {
        let bits = (i + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 7
    })
}

/// Seeded random words.
pub fn words(seed: u64, len: usize) -> Vec<u32> {
    noise(seed).take(len).map(|bits| bits as u32).collect()
}

/// Applies one affine map after another, each an odd factor and an addend of 16 bits. It is
/// associative, and every operand and its place matter.
#[device]
pub fn then(f: u32, g: u32) -> u32 {
    let factor = (g >> 16 | 1) & 0xffff;
    (((f >> 16 | 1) * factor) << 16) | (((f & 0xffff) * factor + (g & 0xffff)) & 0xffff)
}

pub fn compose() -> impl Op<(u32, u32), Out = u32> + Copy {
    op!(|f, g| then(f, g))
}

/// Checks that a result is an error of this form.
macro_rules! assert_error {
    ($result:expr, $($pattern:tt)*) => {
        match $result.map(drop) {
            Err(warpiter::Error::$($pattern)*) => {}
            other => panic!("expected {}, got {other:?}", stringify!($($pattern)*)),
        }
    };
}
pub(crate) use assert_error;
