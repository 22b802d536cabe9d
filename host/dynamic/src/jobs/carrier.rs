//! How items travel through a job that moves them: packed into words, or as their indices if they are too large for that.

use super::common_len;
use super::fusion::Part;
use crate::error::refuse;
use crate::program::{Builder, Lowered, Number, Packing, Typed};
use crate::tree::{Tree, Type};
use crate::{Binary, Comparison, DType, Op, Result, Sequence, Stream};
use std::ops::RangeInclusive;
use warpiter_device::failure::Fault;

pub(super) struct Carrier<'a> {
    pub(super) packing: Packing,
    item: Type,
    /// If the words are indices, the inputs that they run through, with their lengths.
    indexed: Option<Vec<(&'a Sequence, usize)>>,
}

/// The type that holds the items of two inputs.
fn common(a: &Typed, b: &Typed) -> Result<Type> {
    let b = b.shaped_as(&a.item_type())?;
    Ok(a.with(a.leaves().into_iter().zip(b.leaves()).map(|(a, b)| a.dtype().common(b.dtype()))))
}

impl<'a> Carrier<'a> {
    /// The carrier for one input or two, and their programs. `sizes` are those that the job's words can have.
    pub(super) fn new<const N: usize>(
        inputs: [(&'a Sequence, usize); N],
        sizes: RangeInclusive<usize>,
    ) -> Result<(Self, [Part; N])> {
        let mut lowered = Vec::new();
        for (input, len) in inputs {
            let mut builder = Builder::default();
            lowered.push((builder.item(input, len)?, builder, len));
        }
        let item = common(&lowered[0].0, &lowered[N - 1].0)?;
        let mut carrier =
            Self { packing: Packing::new(&item, *sizes.start()), item, indexed: None };
        if carrier.packing.bytes > *sizes.end() {
            (carrier.packing, carrier.indexed) = (Packing::of(DType::U64), Some(inputs.into()));
        }
        let (mut parts, mut before) = (Vec::new(), 0);
        for (mut item, mut builder, len) in lowered {
            if carrier.indexed.is_some() {
                builder = Builder::default();
                let index = builder.index();
                item = Tree::Leaf(builder.binary(Binary::Add, index, Number::count(before))?);
            }
            parts.push((builder.returning(&item, &carrier.packing, false)?, len));
            before += len;
        }
        Ok((carrier, parts.try_into().expect("there is a part for each input")))
    }

    /// The item that a word stands for.
    pub(super) fn unpacked(&self, builder: &mut Builder, word: Typed) -> Result<Typed> {
        let Some(inputs) = &self.indexed else { return Ok(word) };
        let (mut index, mut item) = (word.number()?, None);
        for &(input, len) in inputs {
            // An index into an earlier input has wrapped.
            let is_own = builder.compare(Comparison::Less, index, Number::count(len))?;
            let is_own = builder.node(is_own, DType::Bool)?;
            let own = builder.guarded(is_own, |builder| builder.item_at(input, index))?;
            let own = builder.converted(&own, &self.item, false)?;
            item = Some(
                item.map_or(Ok(own.clone()), |earlier| builder.choose(is_own, &own, &earlier))?,
            );
            index = builder.binary(Binary::Subtract, index, Number::count(len))?;
        }
        Ok(item.expect("there is an input"))
    }

    /// The program that `body` makes of so many items.
    pub(super) fn program<const N: usize>(
        &self,
        body: impl FnOnce(Builder, [Typed; N]) -> Result<Lowered>,
    ) -> Result<Part> {
        let mut builder = Builder::default();
        let items = (0..N).map(|number| {
            let word = builder.argument(number, &self.packing);
            self.unpacked(&mut builder, word)
        });
        let items = items.collect::<Result<Vec<_>>>()?.try_into().expect("there are so many");
        Ok((body(builder, items)?, 0))
    }

    pub(super) fn test(&self, op: &Op) -> Result<Part> {
        self.program(|mut builder, items: [_; 1]| {
            builder.call(op, &items).and_then(|truth| builder.deciding(&truth))
        })
    }

    /// A test of the keys of two items, which are their first parts. By default it is the order of sorts.
    pub(super) fn comparison(&self, op: Option<&Op>) -> Result<Part> {
        self.program(|mut builder, [a, b]| {
            let keys = [a.items()?[0].clone(), b.items()?[0].clone()];
            let truth = match op {
                Some(op) => builder.call(op, &keys)?,
                None => Tree::Leaf(builder.precedes(&keys[0], &keys[1])?),
            };
            builder.deciding(&truth)
        })
    }

    /// The op that gives an unsigned number in the order of an item's key, and that number's size.
    pub(super) fn sort_key(&self, is_descending: bool) -> Result<(Part, usize)> {
        let part = self.program(|mut builder, [item]| {
            let Tree::Leaf(key) = item.items()?[0] else {
                refuse!(Type, "a key is a real number, and not {}", item.items()?[0].name())
            };
            let key = builder.sort_key(key, is_descending)?;
            let dtype = if self.packing.bytes > 8 { DType::U64 } else { key.dtype() };
            builder.returning(&Tree::Leaf(key), &Packing::of(dtype), false)
        })?;
        let bytes = part.0.program.result_bytes;
        Ok((part, bytes))
    }

    /// The output that has so many slots.
    pub(super) fn output(&self, output: &Sequence, slots: usize) -> Result<Part> {
        let (lowered, _) = self.program(|mut builder, [item]| {
            builder.store(&item, output, slots).map(|()| builder.finish())
        })?;
        Ok((lowered, slots))
    }
}

/// Fails the job if a count or a position does not fit a slot of this type. It is known to be from 0 to `most`, unless that
/// is `usize::MAX`.
pub(super) fn check_narrowing(
    builder: &mut Builder,
    (count, most): (Number, usize),
    slot: Option<&Type>,
) -> Result<()> {
    if let Some(&Tree::Leaf(dtype)) = slot
        && dtype.is_integer()
        && dtype.bytes() < 8
        && !dtype.has(most as i128)
    {
        let narrowed = builder.cast(count, dtype, false)?;
        let fits = builder.compare(Comparison::Equal, narrowed, count)?;
        let (fits, count) = (builder.node(fits, DType::Bool)?, builder.node(count, DType::U64)?);
        builder.check(fits, Fault::Narrow, [count; 2]);
    }
    Ok(())
}

/// Stores a count or a position, with that check.
pub(super) fn store_count(
    builder: &mut Builder,
    (count, most): (Number, usize),
    output: &Sequence,
    slots: usize,
) -> Result<()> {
    check_narrowing(builder, (count, most), output.slot_type().as_ref())?;
    builder.store(&Tree::Leaf(count), output, slots)
}

/// The output for a job's one count, which is at most `most`.
pub(super) fn count(stream: &Stream, output: &Sequence, most: usize) -> Result<Part> {
    counts(output, common_len(stream, &[output], Some(1))?, most)
}

/// The output for so many counts or positions, of which none is greater than `most`.
pub(super) fn counts(output: &Sequence, slots: usize, most: usize) -> Result<Part> {
    let mut builder = Builder::default();
    let count = builder.argument(0, &Packing::of(DType::U64));
    store_count(&mut builder, (count.number()?, most), output, slots)?;
    Ok((builder.finish(), slots))
}
