//! Expansions, and what they share with joins: an output of pairs whose number only the device knows.

use super::carrier::{self, Carrier, check_narrowing};
use super::fusion::{Fusion, InPlace, Part};
use super::templates::tables;
use super::{Pair, common_len, slots};
use crate::program::{Builder, Packing};
use crate::tree::Tree;
use crate::{DType, Op, Result, Sequence, Stream};

/// No expansion has so many items.
const MOST_PAIRS: usize = 1 << 53;

/// Whether a word and a position go to an output of so many slots in 4 bytes each. A kernel then works on more pairs at a time.
fn is_narrow(word: &Carrier<'_>, slots: usize) -> bool {
    word.packing.bytes == 4 && u32::try_from(slots).is_ok()
}

/// The output that takes two positions, and the one for their number. If there is a carrier, its word stands for the first.
/// `most` gives the greatest that each position can be, for an output of so many slots.
pub(super) fn pairs(
    stream: &Stream,
    [output, count]: Pair<'_>,
    first: Option<&Carrier<'_>>,
    most: impl FnOnce(usize) -> [usize; 2],
) -> Result<[Part; 2]> {
    let (mut builder, slots) = (Builder::default(), slots(stream, output, MOST_PAIRS)?);
    let position = Packing::of(DType::I64);
    let word = first.map_or(&position, |carrier| &carrier.packing);
    let places = match first {
        Some(first) if is_narrow(first, slots) => {
            [word.padded(8), Packing::of(DType::U32).shifted(4)]
        }
        _ => [word.padded(16), position.in_slot(1)],
    };
    let mut pair = places.map(|own| builder.argument(0, &own));
    pair[1] = builder.converted(&pair[1], &position.item_type(), false)?;
    if let Some(Tree::Group(_, types)) = output.slot_type() {
        let positions = pair.iter().zip(most(slots)).zip(&types);
        for ((position, most), slot) in positions.skip(usize::from(first.is_some())) {
            check_narrowing(&mut builder, (position.number()?, most), Some(slot))?;
        }
    }
    if let Some(carrier) = first {
        pair[0] = carrier.unpacked(&mut builder, pair[0].clone())?;
    }
    builder.store(&Tree::Group(None, pair.into()), output, slots)?;
    Ok([(builder.finish(), slots), carrier::count(stream, count, slots)?])
}

/// Writes `(v, 0)`, `(v, 1)` and so on for each item `v`, as many as `counter` gives for it, and their number to `count`.
pub fn expand(
    stream: &Stream,
    input: &Sequence,
    counter: &Op,
    outputs: Pair<'_>,
    len: Option<usize>,
) -> Result<()> {
    let (carrier, [input]) = Carrier::new([(input, common_len(stream, &[input], len)?)], 4..=8)?;
    let counter = carrier.program(|mut builder, item: [_; 1]| {
        let count = builder.call(counter, &item)?;
        builder.returning(&count, &Packing::of(DType::I64), false)
    })?;
    // Nothing is written unless every item has a slot.
    let [output, count] =
        pairs(stream, outputs, Some(&carrier), |slots| [slots.saturating_sub(1); 2])?;
    let (bytes, is_narrow) = (carrier.packing.bytes, is_narrow(&carrier, output.1));
    Fusion::new(stream, [input, counter, output, count], InPlace::None, None)?
        .run(|launcher, holes| tables::expansion(launcher.with(holes), bytes, is_narrow))
}

/// Writes `(row, 0)`, `(row, 1)` and so on, as many as `counts` has for each row, and their number to `count`.
pub fn expand_rows(stream: &Stream, counts: &Sequence, outputs: Pair<'_>) -> Result<()> {
    let (len, counts) = (common_len(stream, &[counts], None)?, counts.clone());
    let counter = Op::of(move |builder, row| builder.item_at(&counts, row[0].number()?));
    expand(stream, &Sequence::indices(), &counter, outputs, Some(len))
}
