//! Complex numbers, as arithmetic on their parts.

use super::numbers::common;
use super::{Builder, Number, Typed};
use crate::dtype::Class;
use crate::error::refuse;
use crate::tree::Tree;
use crate::{Binary, Comparison, DType, Result, Unary, Value};
use Binary::{Add, Divide, Multiply, Subtract};

type Parts = [Number; 2];

impl Typed {
    pub(super) fn complex(&self) -> Option<Parts> {
        match self {
            Self::Group(Some(dtype), _) if dtype.class() == Class::Complex => {
                self.leaves()[..].try_into().ok()
            }
            _ => None,
        }
    }

    /// The real and the imaginary part of any number.
    pub(super) fn parts(&self) -> Result<Parts> {
        self.complex().map_or_else(|| Ok([self.number()?, Number::literal(Value::Int(0))]), Ok)
    }
}

impl Builder {
    /// The complex number with these parts, which get one type of float.
    pub(super) fn complex(&mut self, [a, b]: Parts) -> Result<Typed> {
        let (is_weak, dtype) = (a.is_weak() && b.is_weak(), common(a, b).promoted(DType::F32));
        let parts = [self.convert(a, dtype, is_weak)?, self.convert(b, dtype, is_weak)?];
        Ok(Tree::Group(
            Some(if dtype == DType::F32 { DType::C64 } else { DType::C128 }),
            parts.map(Tree::Leaf).into(),
        ))
    }

    /// `a * b op c * d`
    fn products(&mut self, [a, b]: Parts, op: Binary, [c, d]: Parts) -> Result<Number> {
        let (first, second) = (self.binary(Multiply, a, b)?, self.binary(Multiply, c, d)?);
        self.binary(op, first, second)
    }

    /// Smith's method, which divides by the larger part so that no square overflows.
    fn quotient(&mut self, [a, b]: Parts, [c, d]: Parts) -> Result<Parts> {
        let (sizes, one) = (
            [self.unary(Unary::Abs, c)?, self.unary(Unary::Abs, d)?],
            Number::literal(Value::Int(1)),
        );
        let is_steep = self.compare(Comparison::Less, sizes[0], sizes[1])?;
        let is_steep = self.node(is_steep, DType::Bool)?;
        let (large, small) = (self.select(is_steep, d, c)?, self.select(is_steep, c, d)?);
        let (ratio, is_flat) = (
            self.divide(small, large)?,
            self.compare(Comparison::Equal, small, Number::literal(Value::Int(0)))?,
        );
        let is_flat = self.node(is_flat, DType::Bool)?;
        let ratio = self.select(is_flat, small, ratio)?;
        let (c_part, d_part) =
            (self.select(is_steep, ratio, one)?, self.select(is_steep, one, ratio)?);
        let scale = self.products([c, c_part], Add, [d, d_part])?;
        let parts = [
            self.products([a, c_part], Add, [b, d_part])?,
            self.products([b, c_part], Subtract, [a, d_part])?,
        ];
        Ok([self.divide(parts[0], scale)?, self.divide(parts[1], scale)?])
    }

    fn polar(&mut self, size: Number, angle: Number) -> Result<Parts> {
        let (cosine, sine) = (self.unary(Unary::Cos, angle)?, self.unary(Unary::Sin, angle)?);
        Ok([self.binary(Multiply, size, cosine)?, self.binary(Multiply, size, sine)?])
    }

    fn square_root(&mut self, [a, b]: Parts) -> Result<Parts> {
        let (half, zero) = (Number::literal(Value::Float(0.5)), Number::literal(Value::Int(0)));
        let (size, along) = (self.binary(Binary::Hypot, a, b)?, self.unary(Unary::Abs, a)?);
        let mean = self.products([size, half], Add, [along, half])?;
        let large = self.unary(Unary::Sqrt, mean)?;
        let (twice, across) = (self.binary(Add, large, large)?, self.unary(Unary::Abs, b)?);
        let (small, is_zero) =
            (self.divide(across, twice)?, self.compare(Comparison::Equal, large, zero)?);
        let is_left = self.compare(Comparison::Less, a, zero)?;
        let (is_zero, is_left) =
            (self.node(is_zero, DType::Bool)?, self.node(is_left, DType::Bool)?);
        let small = self.select(is_zero, large, small)?;
        let imaginary = self.select(is_left, large, small)?;
        Ok([self.select(is_left, small, large)?, self.binary(Binary::CopySign, imaginary, b)?])
    }

    pub(super) fn complex_unary(&mut self, op: Unary, [a, b]: Parts) -> Result<Typed> {
        let parts = match op {
            Unary::Abs => return self.binary(Binary::Hypot, a, b).map(Tree::Leaf),
            Unary::Negate => [self.unary(op, a)?, self.unary(op, b)?],
            Unary::Sqrt => self.square_root([a, b])?,
            Unary::Exp => self.unary(op, a).and_then(|size| self.polar(size, b))?,
            Unary::Log => {
                let size = self.binary(Binary::Hypot, a, b)?;
                [self.unary(op, size)?, self.binary(Binary::Atan2, b, a)?]
            }
            _ => {
                refuse!(Type, "{} does not take a complex number", format!("{op:?}").to_lowercase())
            }
        };
        self.complex(parts)
    }

    /// One of the two is complex.
    pub(super) fn complex_binary(&mut self, op: Binary, x: &Typed, y: &Typed) -> Result<Typed> {
        let ([a, b], [c, d]) = (x.parts()?, y.parts()?);
        let parts = match (op, y.complex(), c.exact()) {
            (Add | Subtract, ..) => [self.binary(op, a, c)?, self.binary(op, b, d)?],
            (Multiply | Divide, None, _) => [self.binary(op, a, c)?, self.binary(op, b, c)?],
            (Multiply, ..) => {
                [self.products([a, c], Subtract, [b, d])?, self.products([a, d], Add, [b, c])?]
            }
            (Divide, ..) => self.quotient([a, b], [c, d])?,
            // As in NumPy, a small whole power is a product.
            (Binary::Power, None, Some((Value::Int(power @ 1..100), true))) => {
                return (1..power)
                    .try_fold(x.clone(), |product, _| self.complex_binary(Multiply, &product, x));
            }
            (Binary::Power, ..) => return self.power([a, b], y),
            _ => {
                refuse!(Type, "{} does not take a complex number", format!("{op:?}").to_lowercase())
            }
        };
        self.complex(parts)
    }

    fn power(&mut self, base: Parts, exponent: &Typed) -> Result<Typed> {
        let (base, zero) = (self.complex(base)?, Tree::Leaf(Number::literal(Value::Int(0))));
        let logarithm = self.complex_unary(Unary::Log, base.parts()?)?;
        let product = self.complex_binary(Multiply, &logarithm, exponent)?;
        let power = self.complex_unary(Unary::Exp, product.parts()?)?;
        // 0 has no logarithm. Its power is 1 for the exponent 0, and otherwise 0.
        let (is_zero, of_zero) = (
            self.compare_all(Comparison::Equal, &base, &zero)?,
            self.compare_all(Comparison::Equal, exponent, &zero)?,
        );
        let is_zero = self.node(is_zero, DType::Bool)?;
        self.choose(is_zero, &Tree::Leaf(of_zero), &power)
    }
}
