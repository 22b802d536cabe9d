//! The merge sort and top-k. Both are stable.

use super::carrier::Carrier;
use super::copy::words;
use super::fusion::{Fusion, InPlace};
use super::transform::for_each;
use super::{Order, Pair, common_len, common_len_of, radix_sort, templates, zipped};
use crate::program::Builder;
use crate::tree::Tree;
use crate::{Array, Builtin, CachePolicy, DType, Op, Result, Sequence, Stream};

/// Keys as their output has them, since they are sorted in that type.
pub(super) fn as_in(keys: &Sequence, output: &Sequence) -> Sequence {
    match (keys, output) {
        (_, Sequence::Array(array, _)) => {
            Sequence::Map(vec![keys.clone()], Op::Convert(array.dtype))
        }
        (Sequence::Zip(tag, parts), Sequence::Zip(_, outputs)) if parts.len() == outputs.len() => {
            Sequence::Zip(
                *tag,
                parts.iter().zip(outputs).map(|(part, output)| as_in(part, output)).collect(),
            )
        }
        _ => keys.clone(),
    }
}

/// Where a sort leaves its words: in its output, if that takes them as they are.
pub(super) struct Sorted {
    pub(super) words: Array,
    is_output: bool,
}

impl Sorted {
    pub(super) fn new(
        stream: &Stream,
        carrier: &Carrier<'_>,
        output: &Sequence,
        len: usize,
    ) -> Result<Self> {
        Ok(match carrier.output(output, len)?.0.as_words() {
            Some(array) => Self { words: array.part(0..len)?, is_output: true },
            None => Self { words: words(stream, len, carrier.packing.bytes)?, is_output: false },
        })
    }

    /// Moves the items to the output. If there is a sequence `is_sorted`, they go only to the slots for which that is true.
    pub(super) fn finish(
        self,
        stream: &Stream,
        carrier: &Carrier<'_>,
        output: &Sequence,
        is_sorted: Option<&Sequence>,
    ) -> Result<()> {
        if self.is_output {
            return Ok(());
        }
        let (mut builder, len) = (Builder::default(), self.words.len());
        let word = builder.source((self.words, CachePolicy::Nc), &carrier.packing.fields);
        let store = |builder: &mut Builder| {
            carrier.unpacked(builder, word).and_then(|item| builder.store(&item, output, len))
        };
        match is_sorted {
            Some(is_sorted) => {
                let holds = builder.item(is_sorted, len)?.number()?;
                let holds = builder.node(holds, DType::Bool)?;
                builder.guarded(holds, store)?;
            }
            None => store(&mut builder)?,
        }
        for_each(stream, builder, len)
    }
}

/// If a radix sort into this output can do the work of a merge sort by `less`, whether it descends.
pub(super) fn as_radix_order(less: &Op, output: &Sequence) -> Option<bool> {
    match (less, output.slot_type()?) {
        (Op::Builtin(Builtin::Less), Tree::Leaf(_)) => Some(false),
        (Op::Builtin(Builtin::Greater), Tree::Leaf(_)) => Some(true),
        _ => None,
    }
}

/// Sorts keys so that `less` holds of no key and an earlier one, and moves any values with them.
pub fn merge_sort(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    less: &Op,
    len: Option<usize>,
) -> Result<()> {
    let len = common_len_of(stream, keys, values, len)?;
    if let Some(is_descending) = as_radix_order(less, keys[1]) {
        let order = Order { is_descending, ..Order::default() };
        return radix_sort(stream, keys, values, order, Some(len));
    }
    let [input, output] = zipped([&as_in(keys[0], keys[1]), keys[1]], values);
    let (carrier, [input]) = Carrier::new([(&input, len)], 1..=32)?;
    let sorted = Sorted::new(stream, &carrier, &output, len)?;
    let fusion = Fusion::new(
        stream,
        [input, carrier.comparison(Some(less))?],
        InPlace::InStep,
        Some(&sorted.words),
    )?;
    fusion.run(|launcher, holes| {
        templates::sort(launcher.with((holes, &sorted.words.span)), carrier.packing.bytes)
    })?;
    sorted.finish(stream, &carrier, &output, None)
}

/// Writes the `k` greatest keys in order, or else the least, with any values. Of equal keys the first win.
pub fn top_k(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    takes_least: bool,
    [k, len]: [Option<usize>; 2],
) -> Result<()> {
    let [len, k] = [(0, len), (1, k)].map(|(side, asked)| {
        common_len(stream, &[keys[side], values.unwrap_or(keys)[side]], asked)
    });
    let [input, output] = zipped(keys, values);
    let (carrier, [input]) = Carrier::new([(&input, len?)], 4..=32)?;
    let (key, key_bytes) = carrier.sort_key(takes_least)?;
    let fusion =
        Fusion::new(stream, [input, key, carrier.output(&output, k?)?], InPlace::None, None)?;
    fusion.run(|launcher, holes| {
        templates::greatest(launcher.with(holes), [carrier.packing.bytes, key_bytes])
    })
}
