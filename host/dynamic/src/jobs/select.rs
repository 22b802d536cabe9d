//! Selections. Each keeps its input's order, and leaves the slots after its count as they were.

use super::carrier::{self, Carrier, counts};
use super::fusion::{Fusion, InPlace, Part};
use super::{Pair, common_len, slots, templates, zipped};
use crate::{Op, Result, Sequence, Stream};

/// Keeps the items for which `test` holds, and writes their number to `count`.
pub fn select(
    stream: &Stream,
    [input, output]: Pair<'_>,
    count: &Sequence,
    test: &Op,
    len: Option<usize>,
) -> Result<()> {
    let len = common_len(stream, &[input], len)?;
    run(stream, [input, output, count], len, |carrier| carrier.test(test), false)
}

/// Keeps the first key and value of each run of keys for which `same` holds.
pub fn unique_by_key(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    count: &Sequence,
    same: &Op,
    len: Option<usize>,
) -> Result<()> {
    let (inputs, [input, output]) = ([keys[0], values.unwrap_or(keys)[0]], zipped(keys, values));
    run(
        stream,
        [&input, &output, count],
        common_len(stream, &inputs, len)?,
        |carrier| carrier.comparison(Some(same)),
        true,
    )
}

fn run(
    stream: &Stream,
    [input, output, count]: [&Sequence; 3],
    len: usize,
    test: impl FnOnce(&Carrier<'_>) -> Result<Part>,
    is_unique: bool,
) -> Result<()> {
    let (carrier, [input]) = Carrier::new([(input, len)], 1..=32)?;
    let count = carrier::count(stream, count, len)?;
    let parts =
        [input, test(&carrier)?, carrier.output(output, slots(stream, output, len)?)?, count];
    Fusion::new(stream, parts, InPlace::None, None)?.run(|launcher, holes| {
        templates::selection(launcher.with(holes), carrier.packing.bytes, is_unique)
    })
}

/// Sends each item to the output of the first test that holds, or else to the third. `count` gets the first two's numbers.
pub fn three_way_partition(
    stream: &Stream,
    input: &Sequence,
    outputs: [&Sequence; 3],
    count: &Sequence,
    tests: [&Op; 2],
    len: Option<usize>,
) -> Result<()> {
    let len = common_len(stream, &[input], len)?;
    let (carrier, [input]) = Carrier::new([(input, len)], 4..=32)?;
    let [first, second, rest] =
        outputs.map(|output| carrier.output(output, slots(stream, output, len)?));
    let count = counts(count, common_len(stream, &[count], Some(2))?, len)?;
    let parts =
        [input, carrier.test(tests[0])?, carrier.test(tests[1])?, first?, second?, rest?, count];
    Fusion::new(stream, parts, InPlace::None, None)?
        .run(|launcher, holes| templates::three_ways(launcher.with(holes), carrier.packing.bytes))
}
