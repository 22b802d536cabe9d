//! Folds and scans of each run of keys for which a test holds.

use super::carrier::{self, Carrier};
use super::fusion::{Fusion, InPlace};
use super::totals::{Folding, Totals};
use super::{Pair, common_len, keyed, slots, templates, zipped};
use crate::error::refuse;
use crate::{Builtin, Op, Result, Sequence, Stream};
use std::ops::RangeInclusive;

/// The least size of a total's word.
const TOTALS: usize = 4;

/// The sizes that the words of keys can have beside these totals.
fn key_sizes(totals: &Totals<'_>) -> RangeInclusive<usize> {
    if totals.packing.bytes > 32 { 8..=8 } else { 4..=8 }
}

/// Writes the first key and the fold of each run, and their number to `count`.
pub fn reduce_by_key(
    stream: &Stream,
    keys: Pair<'_>,
    [input, output]: Pair<'_>,
    count: &Sequence,
    [op, same]: [&Op; 2],
    len: Option<usize>,
) -> Result<()> {
    let (len, [keys, firsts]) = (common_len(stream, &[keys[0], input], len)?, zipped(keys, None));
    let mut totals = Totals::new(Folding { input, output, op, init: None, len }, TOTALS)?;
    let (carrier, [keys]) = Carrier::new([(&keys, len)], key_sizes(&totals))?;
    let ([input, op, output], sizes) = (
        totals.programs(slots(stream, output, len)?)?,
        [carrier.packing.bytes, totals.packing.bytes],
    );
    let (firsts, count) = (
        carrier.output(&firsts, slots(stream, &firsts, len)?)?,
        carrier::count(stream, count, len)?,
    );
    let parts = [input, op, output, keys, carrier.comparison(Some(same))?, firsts, count];
    Fusion::new(stream, parts, InPlace::None, None)?
        .run(|launcher, holes| templates::keyed_fold(launcher.with(holes), sizes))
}

/// Scans each run afresh. It is exclusive if there is an initial value.
pub fn scan_by_key(
    stream: &Stream,
    keys: &Sequence,
    [input, output]: Pair<'_>,
    [op, same]: [&Op; 2],
    len: Option<usize>,
    init: Option<&Sequence>,
) -> Result<()> {
    let len = common_len(stream, &[keys, input, output], len)?;
    run_scan(
        stream,
        keys,
        same,
        Totals::new(Folding { input, output, op, init, len }, TOTALS)?,
        len,
    )
}

/// As [`scan_by_key`], for rows of `width` items. An inclusive scan can have an initial value too.
pub(super) fn scan_rows(
    stream: &Stream,
    folding: Folding<'_>,
    width: usize,
    is_exclusive: bool,
) -> Result<()> {
    let by_width = |op| Sequence::indices().with(op, width);
    let mut totals = Totals::new(folding, TOTALS)?;
    if !is_exclusive {
        let is_first = by_width(Builtin::Modulus).map(Op::Builtin(Builtin::LogicalNot));
        totals.start_items(|builder| builder.item(&is_first, folding.len)?.number())?;
    }
    run_scan(
        stream,
        &by_width(Builtin::Divides),
        &Op::Builtin(Builtin::EqualTo),
        totals,
        folding.len,
    )
}

fn run_scan(
    stream: &Stream,
    keys: &Sequence,
    same: &Op,
    mut totals: Totals<'_>,
    len: usize,
) -> Result<()> {
    if totals.has_init_on_device() {
        refuse!(Type, "this scan's initial value must be on the host");
    }
    let items = keyed(keys, None);
    let (carrier, [keys_part]) = Carrier::new([(&items, len)], key_sizes(&totals))?;
    let ([input, op, output], sizes) =
        (totals.programs(len)?, [carrier.packing.bytes, totals.packing.bytes]);
    // A key is read again for the next item.
    let overwrites_keys = output
        .0
        .targets
        .iter()
        .any(|target| keys.arrays().iter().any(|key| key.may_overlap(target)));
    let (parts, init) =
        ([input, op, output, keys_part, carrier.comparison(Some(same))?], totals.init.as_deref());
    let fusion = Fusion::new(
        stream,
        parts,
        if overwrites_keys { InPlace::None } else { InPlace::InStep },
        None,
    )?;
    fusion.run(|launcher, holes| {
        templates::keyed_scan(launcher.with((holes, init)), sizes, init.is_some())
    })
}
