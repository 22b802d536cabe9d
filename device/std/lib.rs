//! What kernels get for `std`: all of `core`, and the float methods that `std` adds to it.
//!
//! The methods are inherent, as on the host, so a call in an op resolves to the same method on both
//! back ends. num-traits is built against this crate, which gives generic ops the same code.

#![no_std]
#![feature(asm_experimental_arch, core_intrinsics, rustc_attrs)]
#![allow(internal_features)]

mod exp;
mod math;

pub use core::*;
pub use libm;

use core::intrinsics as llvm;

macro_rules! methods {
    ($(fn $name:ident($x:ident $(, $arg:ident: $kind:ty)*) -> $result:ty = $single:expr $(, $double:expr)?;)*) => {
        impl f32 {$(
            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn $name(self $(, $arg: $kind)*) -> $result {
                let $x = self;
                $single
            }
        )*}
        impl f64 {$(
            #[rustc_allow_incoherent_impl]
            #[inline]
            pub fn $name(self $(, $arg: $kind)*) -> $result {
                let $x = self;
                methods!(@last $single $(, $double)?)
            }
        )*}
    };
    (@last $single:expr) => { $single };
    (@last $single:expr, $double:expr) => { $double };
}

// Each line has the body for `f32`, then for `f64` where that differs.
methods! {
    fn floor(x) -> Self = llvm::floorf32(x), llvm::floorf64(x);
    fn ceil(x) -> Self = llvm::ceilf32(x), llvm::ceilf64(x);
    fn trunc(x) -> Self = llvm::truncf32(x), llvm::truncf64(x);
    fn round_ties_even(x) -> Self = llvm::round_ties_even_f32(x), llvm::round_ties_even_f64(x);
    fn round(x) -> Self = if x.fract().abs() >= 0.5 { x.trunc() + x.signum() } else { x.trunc() };
    fn fract(x) -> Self = x - x.trunc();
    fn mul_add(x, a: Self, b: Self) -> Self = llvm::fmaf32(x, a, b), llvm::fmaf64(x, a, b);
    fn sqrt(x) -> Self = llvm::sqrtf32(x), llvm::sqrtf64(x);
    fn cbrt(x) -> Self = libm::cbrtf(x), libm::cbrt(x);
    fn hypot(x, y: Self) -> Self = math::hypot(x, y), libm::hypot(x, y);
    fn abs_sub(x, y: Self) -> Self = libm::fdimf(x, y), libm::fdim(x, y);
    fn rem_euclid(x, y: Self) -> Self = {
        let r = libm::Libm::<Self>::fmod(x, y);
        if r < 0.0 { r + y.abs() } else { r }
    };
    fn div_euclid(x, y: Self) -> Self = {
        let q = (x / y).trunc();
        if libm::Libm::<Self>::fmod(x, y) < 0.0 { q - y.signum() } else { q }
    };
    fn powi(x, n: i32) -> Self = {
        let (mut power, mut square, mut bits) = (1.0, x, n.unsigned_abs());
        while bits != 0 {
            if bits & 1 == 1 {
                power *= square;
            }
            square *= square;
            bits >>= 1;
        }
        if n < 0 { 1.0 / power } else { power }
    };
    fn powf(x, y: Self) -> Self = math::powf(x, y), libm::pow(x, y);
    fn exp(x) -> Self = exp::exp(x), libm::exp(x);
    fn exp2(x) -> Self = math::exp2(x), libm::exp2(x);
    fn exp_m1(x) -> Self = math::exp_m1(x), libm::expm1(x);
    fn ln(x) -> Self = math::ln(x), libm::log(x);
    fn ln_1p(x) -> Self = libm::log1pf(x), libm::log1p(x);
    fn log(x, base: Self) -> Self = x.ln() / base.ln();
    fn log2(x) -> Self = math::log2(x), libm::log2(x);
    fn log10(x) -> Self = libm::log10f(x), libm::log10(x);
    fn sin(x) -> Self = math::sin_cos(x).0, libm::sin(x);
    fn cos(x) -> Self = math::sin_cos(x).1, libm::cos(x);
    fn sin_cos(x) -> (Self, Self) = math::sin_cos(x), libm::sincos(x);
    fn tan(x) -> Self = math::tan(x), libm::tan(x);
    fn asin(x) -> Self = libm::asinf(x), libm::asin(x);
    fn acos(x) -> Self = libm::acosf(x), libm::acos(x);
    fn atan(x) -> Self = libm::atanf(x), libm::atan(x);
    fn atan2(y, x: Self) -> Self = libm::atan2f(y, x), libm::atan2(y, x);
    fn sinh(x) -> Self = libm::sinhf(x), libm::sinh(x);
    fn cosh(x) -> Self = libm::coshf(x), libm::cosh(x);
    fn tanh(x) -> Self = math::tanh(x), libm::tanh(x);
    fn asinh(x) -> Self = libm::asinhf(x), libm::asinh(x);
    fn acosh(x) -> Self = libm::acoshf(x), libm::acosh(x);
    fn atanh(x) -> Self = libm::atanhf(x), libm::atanh(x);
}
