//! Comparisons. Those of integers are exact, whatever their types.

use super::Node;
use super::numbers::{Builder, Number, common};
use crate::dtype::Class;
use crate::{Comparison, DType, Result, Value};
use warpiter_device::dynamic::Scalar;

impl Builder {
    fn compare_as(&mut self, op: Comparison, pair: [Number; 2], dtype: DType) -> Result<Number> {
        let ([a, b], _) = self.operands(pair, dtype)?;
        let node = self.push(Scalar::U8, Node::Compare(op, a, b));
        Ok(Number::Computed {
            node,
            dtype: DType::Bool,
            is_weak: pair.iter().all(|number| number.is_weak()),
        })
    }

    /// As [`compare`](Self::compare), with each integer taken as one.
    pub(super) fn typed_compare(&mut self, op: Comparison, a: Number, b: Number) -> Result<Number> {
        if a.dtype().class().max(b.dtype().class()) >= Class::Float {
            return self.compare_as(op, [a, b], common(a, b));
        }
        let is_weak = a.is_weak() && b.is_weak();
        let known = |a: i128, b: i128| {
            let (value, dtype) = (Value::Bool(op.of(a, b) != 0), (!is_weak).then_some(DType::Bool));
            Number::Known { constant: crate::Constant { value, dtype }, is_literal: false }
        };
        let fits = |number: Number, dtype: DType| {
            number.exact().map_or(number.dtype().promoted(dtype) == dtype, |(value, _)| match dtype
            {
                DType::Bool => matches!(value.whole(), 0 | 1),
                _ => dtype.has(value.whole()),
            })
        };
        let candidates =
            [a.dtype(), b.dtype(), a.dtype().promoted(b.dtype()), DType::I64, DType::U64];
        let holding = candidates
            .into_iter()
            .filter(|&dtype| dtype.class() < Class::Float && fits(a, dtype) && fits(b, dtype));
        if let Some(dtype) = holding.min_by_key(|dtype| dtype.bytes()) {
            return self.compare_as(op, [a, b], dtype);
        }
        // A constant that no type holds beside the other number is beyond all of that one's values.
        let whole = |number: Number| number.exact().map(|(value, _)| value.whole());
        if whole(a).or(whole(b)).is_some() {
            return Ok(known(whole(a).unwrap_or(0), whole(b).unwrap_or(0)));
        }
        // One is a `uint64` and the other is signed.
        let (signed, if_negative) =
            if a.may_be_negative() { (a, known(-1, 0)) } else { (b, known(0, -1)) };
        let is_negative = self.compare_as(
            Comparison::Less,
            [signed, Number::literal(Value::Int(0))],
            DType::I64,
        )?;
        let (is_negative, otherwise) =
            (self.node(is_negative, DType::Bool)?, self.compare_as(op, [a, b], DType::U64)?);
        self.typed_select(is_negative, if_negative, otherwise)
    }
}
