//! Comparisons, and the order of sorts. Integers compare exactly, whatever their types.

use super::numbers::{Builder, Number, common};
use super::{Node, Typed};
use crate::dtype::Class;
use crate::error::refuse;
use crate::tree::Tree;
use crate::{Binary, Comparison, DType, Result, Unary, Value};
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

    /// Tuples and structs compare as in Python: the first items that differ decide.
    pub(super) fn compare_all(&mut self, op: Comparison, a: &Typed, b: &Typed) -> Result<Number> {
        let (a, b) = match (a.complex().or(b.complex()), op) {
            (None, _) => (a.numbers()?, b.numbers()?),
            (_, Comparison::Equal | Comparison::NotEqual) => {
                (a.parts()?.into_iter().collect(), b.parts()?.into_iter().collect())
            }
            _ => refuse!(Type, "complex numbers have no order"),
        };
        let mut pairs = a.iter().zip(&b).rev();
        let (Some((&p, &q)), true) = (pairs.next(), a.len() == b.len()) else {
            refuse!(Type, "tuples of different sizes are compared")
        };
        let last = self.compare(op, p, q)?;
        pairs.try_fold(last, |later, (&p, &q)| {
            let (same, own) = (self.compare(Comparison::Equal, p, q)?, self.compare(op, p, q)?);
            let same = self.node(same, DType::Bool)?;
            self.select(same, later, own)
        })
    }

    /// An unsigned number of 4 or 8 bytes that has this one's order. -0 equals +0, and every NaN is greatest.
    pub(crate) fn sort_key(&mut self, number: Number, is_descending: bool) -> Result<Number> {
        let (class, bytes) = (number.dtype().class(), number.dtype().bytes().max(4));
        let of = |letter| DType::of(letter, bytes).unwrap_or(DType::U64);
        let (dtype, wide) = (
            of('u'),
            of(if class == Class::Float {
                'f'
            } else if class == Class::Signed {
                'i'
            } else {
                'u'
            }),
        );
        let (own, scalar) = (self.node(number, wide)?, dtype.scalar());
        let [sign, all] = [1 << (8 * bytes - 1), u64::MAX >> (64 - 8 * bytes)]
            .map(|word| self.push(scalar, Node::Literal(word)));
        let mut node = match class {
            Class::Float => {
                let zero = self.push(wide.scalar(), Node::Literal(0));
                let tests = [(Comparison::Less, zero), (Comparison::NotEqual, own)];
                let [is_negative, is_nan] =
                    tests.map(|(op, other)| self.push(Scalar::U8, Node::Compare(op, own, other)));
                let bits = self.push(scalar, Node::Copy(own));
                let (negative, positive) =
                    (self.plain(Binary::Xor, bits, all), self.plain(Binary::Or, bits, sign));
                let key = self.push(scalar, Node::Select(is_negative, negative, positive));
                self.push(scalar, Node::Select(is_nan, all, key))
            }
            Class::Signed => {
                let bits = self.push(scalar, Node::Copy(own));
                self.plain(Binary::Xor, bits, sign)
            }
            _ => own,
        };
        if is_descending {
            node = self.push(scalar, Node::Unary(Unary::Invert, node));
        }
        Ok(Number::Computed { node, dtype, is_weak: false })
    }

    /// Whether `a` comes before `b` in an ascending sort. They have one type.
    pub(crate) fn precedes(&mut self, a: &Typed, b: &Typed) -> Result<Number> {
        let mut key = |item: &Typed| {
            let keys = item
                .numbers()?
                .into_iter()
                .map(|number| self.sort_key(number, false).map(Tree::Leaf));
            keys.collect::<Result<_>>().map(|keys| Tree::Group(None, keys))
        };
        let (a, b) = (key(a)?, key(b)?);
        self.compare_all(Comparison::Less, &a, &b)
    }
}
