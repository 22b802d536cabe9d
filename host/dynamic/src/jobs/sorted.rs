//! Jobs on inputs that are sorted by `less`, or else in the order of sorts. Their items are compared in a common type.

use super::carrier::{self, Carrier, counts};
use super::fusion::{Fusion, InPlace};
use super::templates::{self, Set};
use super::{Pair, common_len, keyed, slots};
use crate::error::refuse;
use crate::{Op, Result, Sequence, Stream};

/// Which of the places where a value could go is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The first.
    Lower,
    /// The last.
    Upper,
}

/// Writes the index in `sorted` at which each value could go. `lens` are those of the two.
pub fn search(
    stream: &Stream,
    sorted: &Sequence,
    [values, output]: Pair<'_>,
    less: Option<&Op>,
    bound: Bound,
    lens: [Option<usize>; 2],
) -> Result<()> {
    let (len, count) =
        (common_len(stream, &[sorted], lens[0])?, common_len(stream, &[values, output], lens[1])?);
    let (sorted, values) = (keyed(sorted, None), keyed(values, None));
    let (carrier, [sorted, values]) = Carrier::new([(&sorted, len), (&values, count)], 4..=32)?;
    let fusion = Fusion::new(
        stream,
        [sorted, values, carrier.comparison(less)?, counts(output, count, len)?],
        InPlace::None,
        None,
    )?;
    fusion.run(|launcher, holes| {
        templates::bounds(launcher.with(holes), carrier.packing.bytes, bound == Bound::Upper)
    })
}

/// Writes the keys of two inputs to the third sequence in order, with any values. Of equal keys, those of the first come first.
pub fn merge(
    stream: &Stream,
    keys: [&Sequence; 3],
    values: Option<[&Sequence; 3]>,
    less: Option<&Op>,
) -> Result<()> {
    let [a, b, slots] =
        [0, 1, 2].map(|k| common_len(stream, &[keys[k], values.unwrap_or(keys)[k]], None));
    let (lens, [a, b, output]) =
        ([a?, b?], [0, 1, 2].map(|k| keyed(keys[k], values.map(|values| values[k]))));
    let len = lens[0] + lens[1];
    if output.len().is_some() && slots.clone()? != len {
        refuse!(Value, "a merge of {len} items has an output of {}", slots?);
    }
    let (carrier, [a, b]) = Carrier::new([(&a, lens[0]), (&b, lens[1])], 4..=32)?;
    let fusion = Fusion::new(
        stream,
        [a, b, carrier.comparison(less)?, carrier.output(&output, len)?],
        InPlace::None,
        None,
    )?;
    fusion.run(|launcher, holes| templates::merged(launcher.with(holes), carrier.packing.bytes))
}

/// Writes some items of two inputs to the third sequence in order, and their number to `count`.
pub fn set_operation(
    stream: &Stream,
    set: Set,
    sequences: [&Sequence; 3],
    count: &Sequence,
    less: Option<&Op>,
) -> Result<()> {
    let [a, b, output] = sequences.map(|sequence| keyed(sequence, None));
    let lens = [common_len(stream, &[&a], None)?, common_len(stream, &[&b], None)?];
    let ((carrier, [a, b]), len) =
        (Carrier::new([(&a, lens[0]), (&b, lens[1])], 4..=8)?, lens[0] + lens[1]);
    let count = carrier::count(stream, count, len)?;
    let parts = [
        a,
        b,
        carrier.comparison(less)?,
        carrier.output(&output, slots(stream, &output, len)?)?,
        count,
    ];
    Fusion::new(stream, parts, InPlace::None, None)?
        .run(|launcher, holes| templates::sets(launcher.with(holes), carrier.packing.bytes, set))
}
