//! Folds by index and groups by key. Keys or totals that are too large for the templates go through a sort and a keyed fold.

use super::carrier;
use super::copy::{items_for, records, temporary};
use super::fusion::{Fusion, InPlace};
use super::templates::tables::{self, GROUP_SIZES};
use super::totals::{Folding, Totals, writer};
use super::transform::transform_where;
use super::{Pair, common_len, merge_sort, reduce_by_key, slots, transform};
use crate::program::{Builder, Packing};
use crate::tree::{Tree, Type};
use crate::{Builtin, DType, Op, Result, Sequence, Stream};

/// The largest total that the templates of a fold by index have.
const MOST_BIN_BYTES: usize = 32;

/// Sets the slot of `table` at each index to the fold of that slot and the value. With `is_any_order`, floats can differ from run to run.
pub fn reduce_by_index(
    stream: &Stream,
    [indices, input, table]: [&Sequence; 3],
    op: &Op,
    is_any_order: bool,
    len: Option<usize>,
) -> Result<()> {
    let (len, bins) =
        (common_len(stream, &[indices, input], len)?, common_len(stream, &[table], None)?);
    let mut reader = Builder::default();
    let index = reader.item(indices, len)?;
    // A kernel loads indices ahead of their use, and would wait for any that it had to widen first.
    let is_narrow = matches!(
        index.item_type(),
        Tree::Leaf(own) if own.promoted(DType::I32) == DType::I32
    );
    let index_type = if is_narrow { DType::I32 } else { DType::I64 };
    let (folding, convert) =
        (Folding { input, output: table, op, init: None, len }, Op::Convert(index_type));
    let mut totals = Totals::new(folding, 4)?;
    let ([values, folder, (output, _)], packing) = (totals.programs(bins)?, totals.packing);
    if packing.bytes > MOST_BIN_BYTES {
        return update_by_sorting(stream, &indices.map(convert), folding, &packing.item_type());
    }
    let (words, stand_in) = match output.as_words() {
        Some(words) => (words.clone(), None),
        None => {
            let (words, slots) = records(stream, bins, &packing)?;
            let as_total = Op::conversion(packing.item_type(), op.is_logical());
            transform(stream, &table.map(as_total), &slots, Some(bins))?;
            (words, Some(slots))
        }
    };
    let index = reader.call(&convert, &[index])?;
    let indices = (reader.returning(&index, &Packing::of(index_type), false)?, len);
    let sum = match (op, packing.item_type()) {
        (Op::Builtin(Builtin::Plus), Tree::Leaf(dtype)) => Some(dtype.scalar()),
        _ => None,
    };
    // A built-in op commutes, and in any order it still repeats unless it goes by atomics, as only a sum can.
    let is_any_order = is_any_order || sum.is_none() && matches!(op, Op::Builtin(_));
    Fusion::new(stream, [values, folder, indices], InPlace::None, Some(&words))?.run(
        |launcher, holes| {
            let sizes = [index_type.bytes(), packing.bytes];
            tables::bins(launcher.with((holes, &words.span, is_any_order)), sizes, sum)
        },
    )?;
    stand_in.map_or(Ok(()), |slots| transform(stream, &slots, table, Some(bins)))
}

fn update_by_sorting(
    stream: &Stream,
    indices: &Sequence,
    folding: Folding<'_>,
    total: &Type,
) -> Result<()> {
    let Folding { input, output: table, op, len, .. } = folding;
    let [bins, count] = [len, 1].map(|len| temporary(stream, len, DType::I64).map(Sequence::from));
    let (bins, count, totals) = (bins?, count?, items_for(stream, len, total)?);
    by_sorting(stream, [indices, &bins], [input, &totals], &count, op, len)?;
    let slots = table.at(bins);
    let before = slots.map(Op::conversion(total.clone(), false));
    let is_group = Sequence::indices().with(Builtin::Less, count.at(0.into()));
    transform_where(
        stream,
        [&Sequence::Map(vec![before, totals], op.clone()), &slots, &is_group],
        len,
    )
}

/// Writes each distinct key and the fold of its values, and their number to `count`. They come in an order that repeats on one
/// device, or else by key.
pub fn group_reduce(
    stream: &Stream,
    keys: Pair<'_>,
    [input, output]: Pair<'_>,
    (count, op): (&Sequence, &Op),
    is_sorted: bool,
    len: Option<usize>,
) -> Result<()> {
    let (len, mut reader) = (common_len(stream, &[keys[0], input], len)?, Builder::default());
    let key = reader.item(keys[0], len)?;
    if is_sorted {
        key.numbers()?;
    }
    let (ordinal, key) = (reader.ordinal(&key)?, key.item_type());
    let firsts = Sequence::Through(
        keys[1].clone().into(),
        Op::of(move |builder, words| builder.key_of(&words[0], &key)),
    );
    let (packing, mut totals) = (
        Packing::new(&ordinal.item_type(), 4),
        Totals::new(Folding { input, output, op, init: None, len }, 4)?,
    );
    let Some(sizes) = GROUP_SIZES
        .into_iter()
        .find(|own| own[0] >= packing.bytes && own[1] >= totals.packing.bytes)
    else {
        let ordinals = keys[0].map(Op::of(|builder, key| builder.ordinal(&key[0])));
        return by_sorting(stream, [&ordinals, &firsts], [input, output], count, op, len);
    };
    // A key's word is compared whole, so it has no padding.
    let packing = Packing::new(
        &ordinal.with([if sizes[0] == 4 { DType::U32 } else { DType::U64 }]),
        sizes[0],
    );
    totals.packing.bytes = sizes[1];
    let slots = slots(stream, &keys[1].zip(output.clone()), len)?;
    let [values, folder, output] = totals.programs(slots)?;
    let parts = [
        values,
        folder,
        output,
        (reader.returning(&ordinal, &packing, false)?, len),
        writer(&firsts, &packing, slots)?,
        carrier::count(stream, count, len)?,
    ];
    let flags = [is_sorted, matches!(op, Op::Builtin(_))];
    Fusion::new(stream, parts, InPlace::None, None)?
        .run(|launcher, holes| tables::groups(launcher.with((holes, flags)), sizes))
}

/// The groups of keys that are integers, or tuples of those.
fn by_sorting(
    stream: &Stream,
    keys: Pair<'_>,
    [input, output]: Pair<'_>,
    count: &Sequence,
    op: &Op,
    len: usize,
) -> Result<()> {
    let sorted = items_for(stream, len, &Builder::default().item(keys[0], len)?.item_type())?;
    let (order, [less, same]) = (
        Sequence::from(temporary(stream, len, DType::I64)?),
        [Builtin::Less, Builtin::EqualTo].map(Op::Builtin),
    );
    merge_sort(stream, [keys[0], &sorted], Some([&Sequence::indices(), &order]), &less, Some(len))?;
    reduce_by_key(
        stream,
        [&sorted, keys[1]],
        [&input.at(order), output],
        count,
        [op, &same],
        Some(len),
    )
}
