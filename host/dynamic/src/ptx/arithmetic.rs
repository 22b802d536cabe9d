//! The operators that are one PTX instruction or a few. Each does what `warpiter_device::dynamic::Number` does.

use super::writer::{Number, Register, Writer, emit, is_signed, register_bits};
use crate::{Binary, Comparison, Unary};
use warpiter::Result;
use warpiter_device::dynamic::{BF16_SNIPPET, Scalar, binary_snippet, unary_snippet};

fn is_float(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::F16 | Scalar::Bf16 | Scalar::F32 | Scalar::F64)
}

/// PTX's name for a type, or for that of the register that a narrow integer is extended to.
fn kind(scalar: Scalar) -> String {
    let class = if is_float(scalar) {
        'f'
    } else if is_signed(scalar) {
        's'
    } else {
        'u'
    };
    format!("{class}{}", register_bits(scalar))
}

/// The type that a narrow integer is extended to.
fn widened(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::U8 | Scalar::U16 => Scalar::U32,
        Scalar::I8 | Scalar::I16 => Scalar::I32,
        other => other,
    }
}

impl Writer {
    pub(super) fn literal(&mut self, scalar: Scalar, word: u64) -> Number {
        let to = self.register_for(scalar);
        emit!(self, "mov.b{} {to}, {word:#x}", register_bits(scalar));
        Number::new(to, scalar, !is_signed(scalar))
    }

    /// A predicate that holds unless the truth value is 0.
    pub(super) fn holds(&mut self, truth: Number) -> Register {
        let (truth, to) = (self.extended(truth), self.predicate());
        emit!(self, "setp.ne.b32 {to}, {truth}, 0");
        to
    }

    pub(super) fn select(&mut self, condition: Number, a: Number, b: Number) -> Number {
        let (holds, to) = (self.holds(condition), self.register_for(a.scalar));
        emit!(self, "selp.b{} {to}, {}, {}, {holds}", a.bits(), a.register, b.register);
        Number::new(to, a.scalar, a.is_extended && b.is_extended)
    }

    pub(super) fn compare(&mut self, op: Comparison, a: Number, b: Number) -> Number {
        let test = match op {
            Comparison::Equal => "eq",
            Comparison::NotEqual if is_float(a.scalar) => "neu",
            Comparison::NotEqual => "ne",
            Comparison::Less => "lt",
            Comparison::LessOrEqual => "le",
        };
        let (first, second, holds, to) =
            (self.extended(a), self.extended(b), self.predicate(), self.narrow());
        emit!(self, "setp.{test}.{} {holds}, {first}, {second}", kind(a.scalar));
        emit!(self, "selp.b32 {to}, 1, 0, {holds}");
        Number::new(to, Scalar::U8, true)
    }

    pub(super) fn unary(&mut self, op: Unary, a: Number) -> Result<Number> {
        if let Some(snippet) = unary_snippet(a.scalar, op) {
            return self.snippet(snippet, [a, a], a.scalar);
        }
        let (own, bits) = (kind(a.scalar), a.bits());
        let instruction = match (op, is_float(a.scalar)) {
            // These change just the sign of a NaN too.
            (Unary::Negate, true) | (Unary::Abs, true) => {
                let (to, sign) = (self.register_for(a.scalar), 1u64 << (bits - 1));
                let (logic, mask) =
                    if op == Unary::Abs { ("and", sign - 1) } else { ("xor", sign) };
                emit!(self, "{logic}.b{bits} {to}, {}, {mask:#x}", a.register);
                return Ok(Number::new(to, a.scalar, true));
            }
            (Unary::Negate, false) => format!("neg.s{bits}"),
            (Unary::Invert, false) => format!("not.b{bits}"),
            (Unary::Abs, false) if is_signed(a.scalar) => format!("abs.{own}"),
            (Unary::Floor, true) => format!("cvt.rmi.{own}.{own}"),
            (Unary::Ceil, true) => format!("cvt.rpi.{own}.{own}"),
            (Unary::Trunc, true) => format!("cvt.rzi.{own}.{own}"),
            (Unary::Round, true) => format!("cvt.rni.{own}.{own}"),
            (Unary::Sqrt, true) => format!("sqrt.rn.{own}"),
            _ => return Ok(a),
        };
        let (from, to) = (
            if op == Unary::Abs { self.extended(a) } else { a.register },
            self.register_for(a.scalar),
        );
        emit!(self, "{instruction} {to}, {from}");
        Ok(Number::new(to, a.scalar, false))
    }

    /// A shift's count as 32 bits. PTX shifts every bit out if that is too great, as a negative one then is.
    fn count(&mut self, count: Number) -> Register {
        if count.bits() == 32 {
            return self.extended(count);
        }
        let to = self.narrow();
        emit!(self, "cvt.sat.u32.u64 {to}, {}", count.register);
        to
    }

    pub(super) fn binary(&mut self, op: Binary, a: Number, b: Number) -> Result<Number> {
        use Binary::*;
        let (scalar, own, bits) = (a.scalar, kind(a.scalar), a.bits());
        if let Some(snippet) = binary_snippet(widened(scalar), op) {
            let operands =
                [a, b].map(|number| Number::new(self.extended(number), widened(scalar), true));
            return Ok(Number::new(
                self.snippet(snippet, operands, widened(scalar))?.register,
                scalar,
                false,
            ));
        }
        let (plain, are_extended) = ([a.register, b.register], a.is_extended && b.is_extended);
        // An explicit rounding keeps a product and a sum from being fused.
        let (instruction, [first, second], is_extended) = match (op, is_float(scalar)) {
            (Add, true) => (format!("add.rn.{own}"), plain, true),
            (Subtract, true) => (format!("sub.rn.{own}"), plain, true),
            (Multiply, true) => (format!("mul.rn.{own}"), plain, true),
            (Divide, true) => (format!("div.rn.{own}"), plain, true),
            (CopySign, true) => (format!("copysign.{own}"), [b.register, a.register], true),
            (Add, false) => (format!("add.{own}"), plain, false),
            (Subtract, false) => (format!("sub.{own}"), plain, false),
            (Multiply, false) => (format!("mul.lo.{own}"), plain, false),
            (And, false) => (format!("and.b{bits}"), plain, are_extended),
            (Or, false) => (format!("or.b{bits}"), plain, are_extended),
            (Xor, false) => (format!("xor.b{bits}"), plain, are_extended),
            (Min, false) => (format!("min.{own}"), [self.extended(a), self.extended(b)], true),
            (Max, false) => (format!("max.{own}"), [self.extended(a), self.extended(b)], true),
            (ShiftLeft, false) => (format!("shl.b{bits}"), [a.register, self.count(b)], false),
            (ShiftRight, false) => (format!("shr.{own}"), [self.extended(a), self.count(b)], true),
            _ => return Ok(a),
        };
        let to = self.register_for(scalar);
        emit!(self, "{instruction} {to}, {first}, {second}");
        Ok(Number::new(to, scalar, is_extended))
    }

    /// Converts as `CastTo` does: integers wrap, floats saturate with 0 for NaN, and 16-bit floats go by way of `f32`.
    pub(super) fn cast(&mut self, a: Number, scalar: Scalar) -> Result<Number> {
        use Scalar::*;
        let (from, to) = (a.register, self.register_for(scalar));
        match (a.scalar, scalar) {
            _ if a.scalar == scalar => return Ok(a),
            (F16, F32) => {
                self.text +=
                    &format!("{{ .reg .b16 h; cvt.u16.u32 h, {from}; cvt.f32.f16 {to}, h; }}\n")
            }
            (Bf16, F32) => match a.place {
                Some((word, 2)) => emit!(self, "and.b32 {to}, {word}, 0xffff0000"),
                _ => emit!(self, "shl.b32 {to}, {from}, 16"),
            },
            (F32, F16) => {
                self.text += &format!(
                    "{{ .reg .b16 h; cvt.rn.f16.f32 h, {from}; mov.b32 {to}, {{h, h}}; }}\n"
                )
            }
            (F32, Bf16) => return self.snippet(BF16_SNIPPET, [a, a], Bf16),
            (F16 | Bf16, _) | (_, F16 | Bf16) => {
                return self.cast(a, F32).and_then(|single| self.cast(single, scalar));
            }
            (F32, F64) => emit!(self, "cvt.f64.f32 {to}, {from}"),
            (_, F32 | F64) => {
                let from = self.extended(a);
                emit!(self, "cvt.rn.{}.{} {to}, {from}", kind(scalar), kind(a.scalar));
            }
            (F32 | F64, _) => {
                let (is_nan, sign) = (self.predicate(), if is_signed(scalar) { 's' } else { 'u' });
                emit!(self, "cvt.rzi.{sign}{}.{} {to}, {from}", 8 * scalar.bytes(), kind(a.scalar));
                emit!(self, "setp.nan.{} {is_nan}, {from}, {from}", kind(a.scalar));
                emit!(self, "selp.b{} {to}, 0, {to}, {is_nan}", register_bits(scalar));
            }
            _ => {
                let from = if scalar.bytes() > a.scalar.bytes() { self.extended(a) } else { from };
                let is_extended = scalar.bytes() > a.scalar.bytes() && !is_signed(a.scalar);
                if register_bits(scalar) == a.bits() {
                    return Ok(Number::new(from, scalar, is_extended));
                }
                emit!(self, "cvt.{}.{} {to}, {from}", kind(scalar), kind(a.scalar));
            }
        }
        Ok(Number::new(to, scalar, false))
    }
}
