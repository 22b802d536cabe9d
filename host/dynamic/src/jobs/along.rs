//! Folds, scans and sorts along one axis. The arrays have one shape, and a counter counts along the axis.

use super::copy::{copy, duplicate};
use super::fusion::{Fusion, InPlace};
use super::keyed::scan_rows;
use super::sort::as_radix_order;
use super::totals::{Folding, identities, of_nothing};
use super::{
    Pair, Segments, common_len, merge_sort, segmented_reduce, segmented_sort, templates, zipped,
};
use crate::error::refuse;
use crate::program::{Builder, Packing};
use crate::tree::Tree;
use crate::{Array, Binary, Builtin, Counter, DType, Op, Result, Sequence, Stream};

/// The arrays with the axis last, so that each line along it is a row.
pub(super) struct Lines<'a> {
    stream: &'a Stream,
    shape: Vec<usize>,
    order: Vec<usize>,
    pub(super) width: usize,
    pub(super) count: usize,
    /// The temporaries that stand in for outputs, and those outputs.
    stand_ins: Vec<[Array; 2]>,
}

impl<'a> Lines<'a> {
    pub(super) fn new(stream: &'a Stream, input: &Sequence, axis: isize) -> Result<Self> {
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
    pub(super) fn turned(&mut self, sequence: &Sequence, is_output: bool) -> Result<Sequence> {
        common_len(self.stream, &[sequence], Some(0))?;
        sequence.map_leaves(&mut |leaf| {
            let Sequence::Array(array, policy) = leaf else {
                return Ok(leaf.at(Sequence::indices().with(Builtin::Modulus, self.width.max(1))));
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

    pub(super) fn finish(&self) -> Result<()> {
        self.stand_ins.iter().try_for_each(|[stand_in, output]| copy(self.stream, stand_in, output))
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
    let mut lines = Lines::new(stream, input, axis)?;
    let input = &lines.turned(input, false)?;
    reduce_rows(stream, [input, output], [lines.count, lines.width], op, init)
}

/// Folds so many rows of so many items.
pub(super) fn reduce_rows(
    stream: &Stream,
    [input, output]: Pair<'_>,
    [count, width]: [usize; 2],
    op: &Op,
    init: Option<&Sequence>,
) -> Result<()> {
    check_slots(output, count)?;
    let total = Folding { input, output, op, init, len: count * width }.total_type()?;
    let init = match (init, op) {
        (None, _) if width == 0 && count > 0 && of_nothing(op, &total).is_none() => {
            return Err(warpiter::Error::EmptyInput.into());
        }
        (None, &Op::Builtin(builtin)) => Some(identities(builtin, &total)),
        _ => init.cloned(),
    };
    with_rows([count, width], |rows| {
        segmented_reduce(stream, [input, output], rows, op, init.as_ref())
    })
}

/// The output of a fold of so many groups has a slot for each, unless it has no end.
pub(super) fn check_slots(output: &Sequence, count: usize) -> Result<()> {
    match output.len().filter(|&slots| slots != count) {
        Some(expected) => Err(warpiter::Error::LengthMismatch { expected, found: count }.into()),
        None => Ok(()),
    }
}

fn with_rows(
    [count, width]: [usize; 2],
    job: impl FnOnce(Segments<'_>) -> Result<()>,
) -> Result<()> {
    let [starts, ends] =
        [0, width].map(|first| Sequence::Counting(Counter::of_indices(first, width as i128, None)));
    job(Segments { starts: &starts, ends: &ends, count: Some(count) })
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
    let mut lines = Lines::new(stream, pair[0], axis)?;
    let [input, output] = &lines.pair(pair)?;
    scan_rows(
        stream,
        Folding { input, output, op, init, len: lines.count * lines.width },
        lines.width.max(1),
        is_exclusive,
    )?;
    lines.finish()
}

/// Sorts each line along an axis by its keys, as a radix sort would.
pub fn sort_along(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    is_descending: bool,
    axis: isize,
) -> Result<()> {
    let mut lines = Lines::new(stream, keys[0], axis)?;
    let (keys, values) = (lines.pair(keys)?, values.map(|values| lines.pair(values)).transpose()?);
    let (keys, values) = (keys.each_ref(), values.as_ref().map(<[_; 2]>::each_ref));
    with_rows([lines.count, lines.width], |segments| {
        segmented_sort(
            stream,
            keys,
            values,
            segments,
            is_descending,
            Some(lines.count * lines.width),
        )
    })?;
    lines.finish()
}

/// Sorts each line along an axis, as a merge sort would.
pub fn merge_sort_along(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    less: &Op,
    axis: isize,
) -> Result<()> {
    if let Some(is_descending) = as_radix_order(less, keys[1]) {
        return sort_along(stream, keys, values, is_descending, axis);
    }
    let mut lines = Lines::new(stream, keys[0], axis)?;
    let ([input, output], values) =
        (lines.pair(keys)?, values.map(|values| lines.pair(values)).transpose()?);
    let dtype = if DType::U32.has(lines.count as i128) { DType::U32 } else { DType::U64 };
    let numbers =
        Sequence::indices().with(Builtin::Divides, lines.width.max(1)).map(Op::Convert(dtype));
    let less = less.clone();
    let by_line = Op::of(move |builder, both| {
        let ([first, a], [second, b]) = (both[0].pair()?, both[1].pair()?);
        let [is_same, is_earlier] = [Builtin::EqualTo, Builtin::Less]
            .map(|op| builder.call(&Op::Builtin(op), &[first.clone(), second.clone()]));
        let is_same = builder.truth(&is_same?)?;
        let is_less =
            builder.guarded(is_same, |builder| builder.call(&less, &[a.clone(), b.clone()]))?;
        builder.choose(is_same, &is_less, &is_earlier?)
    });
    let keys = [&numbers.zip(input), &Sequence::Discard.zip(output)];
    merge_sort(
        stream,
        keys,
        values.as_ref().map(<[_; 2]>::each_ref),
        &by_line,
        Some(lines.count * lines.width),
    )?;
    lines.finish()
}

/// Writes the greatest keys of each line in order, or else the least, with any values. The outputs' lines say how many.
pub fn top_k_along(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    takes_least: bool,
    (axis, asked): (isize, Option<usize>),
) -> Result<()> {
    let [input, output] = zipped(keys, values);
    let (mut lines, mut best) =
        (Lines::new(stream, &input, axis)?, Lines::new(stream, &output, axis)?);
    let (width, k, mut shape) = (lines.width, best.width, lines.shape.clone());
    shape[lines.order[lines.order.len() - 1]] = asked.unwrap_or(k);
    if shape != best.shape {
        return Err(warpiter::Error::ShapeMismatch { from: shape, to: best.shape }.into());
    } else if k > width {
        return Err(warpiter::Error::TooShort { asked: k, len: width }.into());
    }
    let (input, output) = (lines.turned(&input, false)?, best.turned(&output, true)?);
    let (len, slots, mut reader) = (lines.count * width, lines.count * k, Builder::default());
    let key = reader.item(&input, len)?.items()?[0].number()?;
    let (key, mut writer) = (reader.sort_key(key, takes_least)?, Builder::default());
    let position = writer.argument(0, &Packing::of(DType::I64)).number()?;
    let first =
        Sequence::indices().with(Builtin::Divides, k.max(1)).with(Builtin::Multiplies, width);
    let first = writer.item(&first, slots)?.number()?;
    let index = writer.binary(Binary::Add, first, position)?;
    writer.item_at(&input, index).and_then(|item| writer.store(&item, &output, slots))?;
    let keys = reader.returning(&Tree::Leaf(key), &Packing::of(key.dtype()), false)?;
    if slots > 0 {
        Fusion::new(stream, [(keys, len), (writer.finish(), slots)], InPlace::None, None)?.run(
            |launcher, holes| {
                templates::groups::greatest_of_rows(
                    launcher.with((holes, [width, k])),
                    key.dtype().bytes(),
                )
            },
        )?;
    }
    best.finish()
}
