//! Expansions, and what they share with joins: an output of pairs whose number only the device knows.

use super::carrier::{self, check_narrowing};
use super::fusion::{Fusion, InPlace, Part};
use super::templates::tables;
use super::{Pair, common_len, slots};
use crate::program::{Builder, Packing, Typed};
use crate::tree::Tree;
use crate::{DType, Result, Sequence, Stream};

/// No expansion has so many items.
const MOST_PAIRS: usize = 1 << 53;

/// The output that takes two positions, and the one for their number. `first` says what stands for the first, if anything does.
pub(super) fn pairs(
    stream: &Stream,
    [output, count]: Pair<'_>,
    first: Option<&Sequence>,
) -> Result<[Part; 2]> {
    let (mut builder, slots) = (Builder::default(), slots(stream, output, MOST_PAIRS)?);
    let both =
        builder.argument(0, &Packing::new(&Tree::Group(None, vec![Tree::Leaf(DType::I64); 2]), 1));
    let mut pair: [Typed; 2] = both.pair()?.clone();
    if let Some(Tree::Group(_, types)) = output.slot_type() {
        for (position, slot) in pair.iter().zip(&types).skip(usize::from(first.is_some())) {
            check_narrowing(&mut builder, position.number()?, Some(slot))?;
        }
    }
    if let Some(first) = first {
        pair[0] = builder.item_at(first, pair[0].number()?)?;
    }
    builder.store(&Tree::Group(None, pair.into()), output, slots)?;
    Ok([(builder.finish(), slots), carrier::count(stream, count, slots)?])
}

/// Writes `(v, 0)`, `(v, 1)` and so on for each item `v`, as many as `counts` has for it, and their number to `count`.
pub fn expand(
    stream: &Stream,
    [input, counts]: [&Sequence; 2],
    [output, count]: Pair<'_>,
    len: Option<usize>,
) -> Result<()> {
    let (len, mut counter) = (common_len(stream, &[input, counts], len)?, Builder::default());
    // The lowering checks that any counter has so many items.
    Builder::default().item(input, len)?;
    let row = counter.argument(0, &Packing::of(DType::U64)).number()?;
    let own = counter.item_at(counts, row)?;
    let (counter, [output, count]) = (
        counter.returning(&own, &Packing::of(DType::I64), false)?,
        pairs(stream, [output, count], Some(input))?,
    );
    Fusion::new(stream, [(counter, 0), output, count], InPlace::None, None)?
        .run(|launcher, holes| tables::expansion(launcher.with((holes, len))))
}
