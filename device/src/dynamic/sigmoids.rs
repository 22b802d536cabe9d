//! `erf` and `tanh`, which networks apply to whole tensors. Those of an `f32` have no branch, so a GPU keeps up with its memory.
//!
//! The polynomials are minimax fits of the relative error. Each result is within 3 ulps.

use super::number::Libm;
use crate::arch::{quick_exp2, quick_mul_add, quick_reciprocal};

pub(super) trait Sigmoids {
    fn error_function(self) -> Self;
    fn hyperbolic_tangent(self) -> Self;
}

impl Sigmoids for f64 {
    #[inline(always)]
    fn error_function(self) -> Self {
        Libm::<Self>::erf(self)
    }

    #[inline(always)]
    fn hyperbolic_tangent(self) -> Self {
        self.tanh()
    }
}

/// The highest power's coefficient comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[1..].iter().fold(coefficients[0], |sum, &next| quick_mul_add(sum, x, next))
}

impl Sigmoids for f32 {
    #[inline(always)]
    fn error_function(self) -> Self {
        /// `erf(x) / x - 1` by `x²`, up to 1.
        const NEAR: [f32; 6] = [
            -0.000_563_134_03,
            0.004_917_532,
            -0.026_711_296,
            0.112_801_8,
            -0.376_123_25,
            0.128_379_12,
        ];
        /// `log2(erfc(x)) / x` by `x`, from 1 to 4.
        const FAR: [f32; 6] = [
            0.000_303_895_3,
            -0.004_597_804,
            0.032_891_27,
            -0.151_650_61,
            -0.917_310_83,
            -1.628_052_6,
        ];
        let size = self.abs().min(4.0);
        let (near, far) = (
            quick_mul_add(polynomial(self * self, NEAR), self, self),
            1.0 - quick_exp2(polynomial(size, FAR) * size),
        );
        if self.abs() >= 1.0 { far.copysign(self) } else { near }
    }

    #[inline(always)]
    fn hyperbolic_tangent(self) -> Self {
        /// `(tanh(x) / x - 1) / x²` by `x²`, up to 0.625.
        const NEAR: [f32; 5] =
            [-0.005_704_909_6, 0.020_639_021, -0.053_739_697, 0.133_314_42, -0.333_332_8];
        let (square, growth) =
            (self * self, quick_exp2(self.abs() * (2.0 * core::f32::consts::LOG2_E)));
        let near = quick_mul_add(polynomial(square, NEAR) * square, self, self);
        if self.abs() >= 0.625 {
            quick_mul_add(quick_reciprocal(growth + 1.0), -2.0, 1.0)
        } else {
            near
        }
        .copysign(self)
    }
}
