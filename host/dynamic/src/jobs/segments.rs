//! Folds and sorts of each segment.

use super::carrier::Carrier;
use super::copy::{copy, temporary};
use super::fusion::{Fusion, InPlace, Part};
use super::sort::{Sorted, as_in};
use super::totals::{Folding, Totals, identities, of_nothing};
use super::{
    Bound, Pair, common_len, common_len_of, exclusive_scan, search, templates, transform, zipped,
};
use crate::program::{Builder, Number, Packing};
use crate::tree::{Tree, Type};
use crate::{
    Array, Binary, Builtin, Comparison, DType, Op, Result, Sequence, Stream, Strides, Value,
};
use warpiter_device::failure::Fault;

/// Segment `i` has the items from `starts[i]` up to `ends[i]`.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs)]
pub struct Segments<'a> {
    pub starts: &'a Sequence,
    pub ends: &'a Sequence,
    pub count: Option<usize>,
}

/// Segments of which each starts where the last has ended.
struct Adjacent {
    starts: Sequence,
    ends: Sequence,
    count: usize,
    /// If the caller's segments were not so, these run through this sequence of the indices of their items.
    positions: Option<Sequence>,
}

/// The same item without end.
fn nth(sequence: &Sequence, index: usize) -> Sequence {
    sequence.at(index.into())
}

/// Waits for an item that is a position.
fn read_back(stream: &Stream, sequence: &Sequence, index: usize) -> Result<usize> {
    let (slot, mut position) = (temporary(stream, 1, DType::I64)?, 0i64);
    transform(stream, &nth(sequence, index), &slot.clone().into(), None)?;
    // SAFETY: the variable outlives the copy, which has finished with the host's memory when it returns.
    let host = unsafe {
        Array::foreign(
            (&warpiter::Device::cpu(), (&raw mut position).cast()),
            DType::I64,
            (&[1], Strides::Dense),
            true,
            None,
        )
    };
    copy(stream, &slot, &host?)?;
    Ok(usize::try_from(position).map_err(|_| warpiter::Error::BadOffsets)?)
}

impl Adjacent {
    /// `count` is not 0. Unless the ends are plainly the later starts, this waits for the number of items.
    fn new(
        stream: &Stream,
        Segments { starts, ends, .. }: Segments<'_>,
        count: usize,
    ) -> Result<Self> {
        if count == 1 || starts.skipping(1).is_ok_and(|later| later.is_like(ends)) {
            return Ok(Self { starts: starts.clone(), ends: ends.clone(), count, positions: None });
        }
        let [starts, ends] = [starts, ends]
            .map(|bounds| Sequence::Map(vec![bounds.clone()], Op::Convert(DType::I64)));
        let offsets = Sequence::from(Array::new(stream, &[count + 1], DType::I64, true)?);
        transform(stream, &ends.with(Builtin::Minus, &starts), &offsets, Some(count))?;
        let lengths = offsets.with(Builtin::Maximum, 0);
        exclusive_scan(
            stream,
            &lengths,
            &offsets,
            &Op::Builtin(Builtin::Plus),
            None,
            &Value::Int(0).into(),
        )?;
        let (len, later) = (read_back(stream, &offsets, count)?, offsets.skipping(1)?);
        let positions = Sequence::from(temporary(stream, len, DType::I64)?);
        search(stream, &later, [&Sequence::indices(), &positions], None, Bound::Upper, [None; 2])?;
        let shifts = starts.with(Builtin::Minus, &offsets).at(positions.clone());
        transform(stream, &shifts.with(Builtin::Plus, Sequence::indices()), &positions, None)?;
        Ok(Self { starts: offsets, ends: later, count, positions: Some(positions) })
    }

    fn items_of(&self, sequence: &Sequence) -> Sequence {
        self.positions.clone().map_or_else(|| sequence.clone(), |positions| sequence.at(positions))
    }

    /// The program that gives each start, and then the last end.
    fn offsets(&self) -> Result<Part> {
        let (mut builder, packing) = (Builder::default(), Packing::of(DType::U64));
        let (index, count) = (builder.index(), Number::count(self.count));
        let is_start = builder.compare(Comparison::Less, index, count)?;
        let (is_start, last) = (
            builder.node(is_start, DType::Bool)?,
            builder.binary(Binary::Subtract, count, Number::literal(Value::Int(1)))?,
        );
        let (start, end) = (
            builder.guarded(is_start, |builder| builder.item_at(&self.starts, index))?,
            builder.item_at(&self.ends, last)?,
        );
        let (start, end) = (
            builder.converted(&start, &packing.item_type(), false)?,
            builder.converted(&end, &packing.item_type(), false)?,
        );
        let offset = builder.choose(is_start, &start, &end)?;
        Ok((builder.returning(&offset, &packing, false)?, self.count + 1))
    }
}

/// Sets slot `i` to the fold of `init` and segment `i`. Without `init`, an empty segment is an error unless the op has an identity.
pub fn segmented_reduce(
    stream: &Stream,
    pair: Pair<'_>,
    segments: Segments<'_>,
    op: &Op,
    init: Option<&Sequence>,
) -> Result<()> {
    reduce(stream, pair, segments, (op, init), true)
}

/// The same with no initial value, where the slot of an empty segment can get any total.
pub(super) fn reduce_unless_empty(
    stream: &Stream,
    pair: Pair<'_>,
    segments: Segments<'_>,
    op: &Op,
) -> Result<()> {
    reduce(stream, pair, segments, (op, None), false)
}

fn reduce(
    stream: &Stream,
    [input, output]: Pair<'_>,
    segments: Segments<'_>,
    (op, init): (&Op, Option<&Sequence>),
    needs_items: bool,
) -> Result<()> {
    let count = common_len(stream, &[segments.starts, segments.ends, output], segments.count)?;
    common_len(stream, &[input], Some(0))?;
    if count == 0 {
        return Ok(());
    }
    let adjacent = Adjacent::new(stream, segments, count)?;
    let input = &adjacent.items_of(input);
    let len = input.len().map_or_else(|| read_back(stream, &adjacent.ends, count - 1), Ok)?;
    let folding = Folding { input, output, op, init, len };
    let neutral = match (init, op) {
        (Some(_), _) => None,
        (_, &Op::Builtin(builtin)) if !needs_items => {
            Some(identities(builtin, &folding.total_type()?))
        }
        _ => of_nothing(op, &folding.total_type()?),
    };
    let (mut totals, optional) =
        (Totals::new(Folding { init: init.or(neutral.as_ref()), ..folding }, 4)?, &mut None);
    if totals.init.is_none() {
        let ([input, output, init], op) =
            optional.insert(lifted(folding, totals.packing.item_type(), needs_items));
        totals = Totals::new(Folding { input, output, op, init: Some(init), len }, 4)?;
    }
    let [input, op, output] = totals.programs(count)?;
    let fusion =
        Fusion::new(stream, [input, op, output, adjacent.offsets()?], InPlace::None, None)?;
    fusion.run(|launcher, holes| {
        templates::segments_fold(
            launcher.with((holes, totals.init.as_deref())),
            totals.packing.bytes,
        )
    })
}

/// The input, the output, the initial value and the op of a fold whose totals say whether they have any items. The output folds
/// in the job's own initial value, which can so be on the device.
fn lifted(
    Folding { input, output, op, init, .. }: Folding<'_>,
    total: Type,
    needs_items: bool,
) -> ([Sequence; 3], Op) {
    let (is_forced, init) = (op.is_logical(), init.cloned());
    let nothing = Sequence::from(Value::Bool(false)).zip(identities(Builtin::Plus, &total));
    let as_total = Op::conversion(total, is_forced);
    let items = Sequence::from(Value::Bool(true)).zip(input.map(as_total.clone()));
    let op = op.clone();
    let join = Op::of(move |builder, both| {
        let ([has_first, first], [has_second, second]) = (both[0].pair()?, both[1].pair()?);
        let has_any = builder.binary(Binary::Or, has_first.number()?, has_second.number()?)?;
        let (has_first, has_second) = (builder.truth(has_first)?, builder.truth(has_second)?);
        let folded = builder.guarded(has_first, |builder| {
            builder
                .guarded(has_second, |builder| builder.call(&op, &[first.clone(), second.clone()]))
        })?;
        let folded = builder.converted(&folded, &first.item_type(), false)?;
        let with_first = builder.choose(has_second, &folded, first)?;
        Ok(Tree::Group(
            None,
            vec![Tree::Leaf(has_any), builder.choose(has_first, &with_first, second)?],
        ))
    });
    let start = init.map(|init| Sequence::from(Value::Bool(true)).zip(init.map(as_total)));
    let joined = join.clone();
    let finish = Op::of(move |builder, total| {
        let (zero, mut total) = (Number::literal(Value::Int(0)), total[0].clone());
        if let Some(start) = &start {
            let start = builder.item_at(start, zero)?;
            total = builder.call(&joined, &[start, total])?;
        }
        let [has_any, total] = total.pair()?;
        let (has_any, zero) = (builder.truth(has_any)?, builder.node(zero, DType::U64)?);
        if needs_items {
            builder.check(has_any, Fault::Short, [zero; 2]);
        }
        Ok(total.clone())
    });
    ([items, Sequence::Through(output.clone().into(), finish), nothing], join)
}

/// Sorts each segment by its keys, as a radix sort would. Slots that are in none stay as they are.
pub fn segmented_sort(
    stream: &Stream,
    keys: Pair<'_>,
    values: Option<Pair<'_>>,
    segments: Segments<'_>,
    is_descending: bool,
    len: Option<usize>,
) -> Result<()> {
    let (len, count) = (
        common_len_of(stream, keys, values, len)?,
        common_len(stream, &[segments.starts, segments.ends], segments.count)?,
    );
    if count == 0 {
        return Ok(());
    }
    let adjacent = Adjacent::new(stream, segments, count)?;
    let [input, output] = zipped([&as_in(keys[0], keys[1]), keys[1]], values)
        .map(|sequence| adjacent.items_of(&sequence));
    let len = adjacent.positions.as_ref().and_then(Sequence::len).unwrap_or(len);
    let (carrier, [input]) = Carrier::new([(&input, len)], 4..=32)?;
    let (sorted, (key, key_bytes)) =
        (Sorted::new(stream, &carrier, &output, len)?, carrier.sort_key(is_descending)?);
    let fusion = Fusion::new(
        stream,
        [input, key, adjacent.offsets()?],
        InPlace::InStep,
        Some(&sorted.words),
    )?;
    fusion.run(|launcher, holes| {
        templates::segments_sort(
            launcher.with((holes, &sorted.words.span)),
            [carrier.packing.bytes, key_bytes],
        )
    })?;
    let is_after = nth(&adjacent.starts, 0).with(Builtin::LessEqual, Sequence::indices());
    let is_before = Sequence::indices().with(Builtin::Less, nth(&adjacent.ends, count - 1));
    sorted.finish(stream, &carrier, &output, Some(&is_after.with(Builtin::LogicalAnd, is_before)))
}
