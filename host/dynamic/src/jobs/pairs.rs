//! The transforms that the bundle has: a built-in operator on a plain array, and on another of its type or a constant.

use super::Run;
use super::bundled::{self, Pairs};
use crate::dtype::Class;
use crate::{Array, Binary, Builtin, DType, Op, Result, Sequence, Stream};

/// For a comparison, the answers that [`warpiter_device::dynamic::Relation`] takes.
fn answers(op: Builtin) -> Option<[u8; 4]> {
    Some(match op {
        Builtin::Less => [0, 1, 0, 0],
        Builtin::LessEqual => [0, 1, 1, 0],
        Builtin::EqualTo => [0, 0, 1, 0],
        Builtin::NotEqualTo => [1, 1, 0, 1],
        Builtin::GreaterEqual => [0, 0, 1, 1],
        Builtin::Greater => [0, 0, 0, 1],
        _ => return None,
    })
}

/// Runs the transform, if it is one of those.
pub(super) fn transform(
    stream: &Stream,
    input: &Sequence,
    outputs: &[Array],
    len: usize,
) -> Option<Result<()>> {
    let (Sequence::Map(parts, Op::Builtin(builtin)), [output]) = (input, outputs) else {
        return None;
    };
    let [first, second] = &parts[..] else { return None };
    let first = first.as_array()?;
    let (dtype, class) = (first.dtype, first.dtype.class());
    let (second, constant) = match second {
        // Any other would make a wider type.
        Sequence::Constant(constant)
            if constant.dtype.map_or(
                class == Class::Float || constant.own_dtype().class() < Class::Float,
                |own| own == dtype,
            ) && constant.own_dtype().class() != Class::Complex =>
        {
            (first, Some(constant.word(dtype).ok()?))
        }
        _ => (second.as_array()?, None),
    };
    let (answers, op) = (answers(*builtin), builtin.on(dtype));
    let is_known = match op {
        None => answers.is_some(),
        Some(Binary::Remainder) => false,
        Some(Binary::Divide) => class == Class::Float,
        Some(Binary::And | Binary::Or | Binary::Xor) => class != Class::Float,
        Some(_) => true,
    };
    let is_fit = |array: &Array| {
        array.is_plain()
            && array.len() == len
            && (!array.may_overlap(output) || array.is_in_step(output))
    };
    let is_bundled = is_known
        && (dtype.is_integer() || class == Class::Float)
        && (second.dtype, output.dtype)
            == (dtype, if answers.is_some() { DType::Bool } else { dtype })
        && [first, second, output].into_iter().all(is_fit);
    is_bundled.then(|| {
        let pairs = Pairs {
            arrays: [&first.span, &second.span],
            constant: constant.unwrap_or(0),
            output: &output.span,
            op: op.unwrap_or(Binary::Add),
            answers: answers.unwrap_or_default(),
            flip: u64::from(class == Class::Signed) << (8 * dtype.bytes() - 1),
        };
        Ok(bundled::pairs(
            Run(stream.get()?, pairs),
            dtype.scalar(),
            answers.is_some(),
            constant.is_some(),
        )?)
    })
}
