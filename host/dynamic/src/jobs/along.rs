//! Folds, scans and sorts along one axis. The arrays have one shape, and a counter counts along the axis.

use super::copy::{copy, duplicate};
use super::keyed::scan_rows;
use super::totals::{Folding, Totals};
use super::{Pair, Segments, common_len, segmented_reduce, segmented_sort};
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::MOST_PACKED_BYTES;
use crate::tree::{Tree, Type};
use crate::{Array, Builtin, Constant, Counter, DType, Op, Result, Sequence, Stream, Value};

/// The arrays with the axis last, so that each line along it is a row.
struct Rows<'a> {
    stream: &'a Stream,
    shape: Vec<usize>,
    order: Vec<usize>,
    width: usize,
    count: usize,
    /// The temporaries that stand in for outputs, and those outputs.
    stand_ins: Vec<[Array; 2]>,
}

impl<'a> Rows<'a> {
    fn new(stream: &'a Stream, input: &Sequence, axis: isize) -> Result<Self> {
        common_len(stream, &[input], Some(0))?;
        let Some(shape) = input.arrays().first().map(|array| array.shape().to_vec()) else {
            refuse!(Type, "an axis needs an array")
        };
        let own = if axis < 0 { shape.len().wrapping_add_signed(axis) } else { axis as usize };
        let Some(&width) = shape.get(own) else {
            refuse!(Value, "an array of {} axes has no axis {axis}", shape.len())
        };
        let mut order: Vec<_> = (0..shape.len()).filter(|&other| other != own).collect();
        let count = order.iter().map(|&other| shape[other]).product();
        order.push(own);
        Ok(Self { stream, shape, order, width, count, stand_ins: Vec::new() })
    }

    /// An array that would be read or written across its rows in memory goes through a copy, which is tiled.
    fn turned(&mut self, sequence: &Sequence, is_output: bool) -> Result<Sequence> {
        common_len(self.stream, &[sequence], Some(0))?;
        sequence.map_leaves(&mut |leaf| {
            let Sequence::Array(array, policy) = leaf else {
                let width = Value::Int(self.width.max(1) as i128).into();
                return Ok(leaf.at(Sequence::Map(
                    vec![Sequence::indices(), width],
                    Op::Builtin(Builtin::Modulus),
                )));
            };
            if array.shape() != self.shape {
                return Err(warpiter::Error::ShapeMismatch {
                    from: self.shape.clone(),
                    to: array.shape().into(),
                }
                .into());
            }
            let turned = array.permuted(&self.order)?;
            Ok(match (turned.is_transposed(), is_output) {
                (false, _) => Sequence::Array(turned, *policy),
                (true, false) => duplicate(self.stream, &turned)?.into(),
                (true, true) => {
                    turned.check_output()?;
                    let stand_in = Array::new(self.stream, turned.shape(), turned.dtype, false)?;
                    self.stand_ins.push([stand_in.clone(), turned]);
                    stand_in.into()
                }
            })
        })
    }

    fn pair(&mut self, [input, output]: Pair<'_>) -> Result<[Sequence; 2]> {
        Ok([self.turned(input, false)?, self.turned(output, true)?])
    }

    fn with_segments(&self, job: impl FnOnce(Segments<'_>) -> Result<()>) -> Result<()> {
        let [starts, ends] = [0, self.width]
            .map(|first| Sequence::Counting(Counter::of_indices(first, self.width as i128, None)));
        job(Segments { starts: &starts, ends: &ends, count: Some(self.count) })?;
        self.finish()
    }

    fn finish(&self) -> Result<()> {
        self.stand_ins.iter().try_for_each(|[stand_in, output]| copy(self.stream, stand_in, output))
    }
}

/// The number of this type that a built-in operator leaves any other unchanged by.
fn identity(op: Builtin, dtype: DType) -> Value {
    let (bits, is_signed) = (8 * dtype.bytes(), dtype.class() == Class::Signed);
    match (op, dtype.class()) {
        (Builtin::Multiplies | Builtin::LogicalAnd, _)
        | (Builtin::Minimum | Builtin::BitAnd, Class::Bool) => Value::Int(1),
        (Builtin::Minimum | Builtin::Maximum, Class::Float) => Value::Float(f64::NAN),
        (Builtin::Minimum, _) => Value::Int((1 << (bits - usize::from(is_signed))) - 1),
        (Builtin::Maximum, Class::Signed) => Value::Int(-1 << (bits - 1)),
        (Builtin::BitAnd, _) => Value::Int(-1),
        _ => Value::Int(0),
    }
}

/// Folds each line along an axis. The output has a slot for each, in C order.
pub fn reduce_along(
    stream: &Stream,
    [input, output]: Pair<'_>,
    op: &Op,
    axis: isize,
    init: Option<&Sequence>,
) -> Result<()> {
    let mut rows = Rows::new(stream, input, axis)?;
    if let Some(slots) = output.len().filter(|&slots| slots != rows.count) {
        return Err(warpiter::Error::LengthMismatch { expected: slots, found: rows.count }.into());
    }
    let input = &rows.turned(input, false)?;
    let init = match (init, op) {
        (Some(init), _) => init.clone(),
        (_, Op::Builtin(Builtin::Minimum | Builtin::Maximum)) if rows.width == 0 => {
            return Err(warpiter::Error::EmptyInput.into());
        }
        (_, &Op::Builtin(builtin)) => {
            let total =
                Totals::new(Folding { input, output, op, init, len: 0 }, 1..=MOST_PACKED_BYTES)?
                    .packing
                    .item_type();
            identities(builtin, &total)
        }
        _ => refuse!(Type, "a fold along an axis by a function needs an initial value"),
    };
    rows.with_segments(|segments| segmented_reduce(stream, [input, output], segments, op, &init))
}

fn identities(op: Builtin, total: &Type) -> Sequence {
    match total {
        &Tree::Leaf(dtype) => {
            Sequence::Constant(Constant { value: identity(op, dtype), dtype: Some(dtype) })
        }
        Tree::Group(Some(tag), parts) if tag.class() == Class::Complex => Sequence::Zip(
            Some(*tag),
            vec![identities(op, &parts[0]), identities(Builtin::Plus, &parts[1])],
        ),
        Tree::Group(tag, parts) => {
            Sequence::Zip(*tag, parts.iter().map(|part| identities(op, part)).collect())
        }
    }
}

/// Scans each line along an axis. An exclusive scan has an initial value.
pub fn scan_along(
    stream: &Stream,
    pair: Pair<'_>,
    op: &Op,
    axis: isize,
    init: Option<&Sequence>,
    is_exclusive: bool,
) -> Result<()> {
    let mut rows = Rows::new(stream, pair[0], axis)?;
    let [input, output] = &rows.pair(pair)?;
    scan_rows(
        stream,
        Folding { input, output, op, init, len: rows.count * rows.width },
        rows.width.max(1),
        is_exclusive,
    )?;
    rows.finish()
}

/// Sorts each line along an axis by its keys, as a radix sort would.
pub fn sort_along(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    is_descending: bool,
    axis: isize,
) -> Result<()> {
    let mut rows = Rows::new(stream, keys[0], axis)?;
    let (keys, values) = (rows.pair(keys)?, values.map(|values| rows.pair(values)).transpose()?);
    let (keys, values) = (keys.each_ref(), values.as_ref().map(<[_; 2]>::each_ref));
    rows.with_segments(|segments| {
        segmented_sort(stream, keys, values, segments, is_descending, Some(rows.count * rows.width))
    })
}
