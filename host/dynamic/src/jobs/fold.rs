//! Reductions and scans. They fold in the type that [`Totals`] chooses, and convert each result once.
//!
//! An op must be associative. An initial value is the first item of its sequence, which can be on the device.

use super::bundled::Fold;
use super::copy::words;
use super::fusion::{Fusion, InPlace};
use super::totals::{Folding, Totals};
use super::transform::for_each;
use super::{common_len, fold_on_cpu, templates, transform};
use crate::program::{Builder, MOST_PACKED_BYTES, Number};
use crate::{Binary, Comparison, DType, Op, Result, Sequence, Stream, Value};

/// Folds `init` and the items with `op`, into the first slot of `output`.
pub fn reduce(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: Option<&Sequence>,
) -> Result<()> {
    common_len(stream, &[output], Some(1))?;
    let len = common_len(stream, &[input], len)?;
    if len == 0 && init.is_none() {
        return Err(warpiter::Error::EmptyInput.into());
    }
    run(stream, Fold::Reduce, Folding { input, output, op, init, len })
}

/// Sets slot `i` to the fold of `init`, if there is one, and items `0..=i`.
pub fn inclusive_scan(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: Option<&Sequence>,
) -> Result<()> {
    let len = common_len(stream, &[input, output], len)?;
    run(stream, Fold::InclusiveScan, Folding { input, output, op, init, len })
}

/// Sets slot `i` to the fold of `init` and items `0..i`.
pub fn exclusive_scan(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: &Sequence,
) -> Result<()> {
    let len = common_len(stream, &[input, output], len)?;
    run(stream, Fold::ExclusiveScan, Folding { input, output, op, init: Some(init), len })
}

fn run(stream: &Stream, fold: Fold, folding: Folding<'_>) -> Result<()> {
    let (mut totals, len) = (Totals::new(folding, 1..=MOST_PACKED_BYTES)?, folding.len);
    let slots = if fold == Fold::Reduce { 1 } else { len };
    if let Some(init) = folding.init.filter(|_| totals.has_init_on_device() && slots > 0) {
        if fold == Fold::ExclusiveScan {
            let first = totals_for(stream, &totals, 1)?;
            transform(stream, init, &first, Some(1))?;
            let rest = Folding {
                output: &folding.output.skipping(1)?,
                init: Some(&first),
                len: len - 1,
                ..folding
            };
            run(stream, Fold::InclusiveScan, rest)?;
            return transform(stream, &first, folding.output, Some(1));
        } else if len == 0 {
            return transform(stream, init, folding.output, Some(1));
        }
    }
    let commutes = matches!(folding.op, Op::Builtin(_));
    if fold == Fold::InclusiveScan || totals.has_init_on_device() {
        totals.start_items(|builder| {
            let index = builder.index();
            builder.compare(Comparison::Equal, index, Number::literal(Value::Int(0)))
        })?;
    }
    let (parts, bytes, init) =
        (totals.programs(slots)?, totals.packing.bytes, totals.init.as_deref());
    if slots == 0 {
        return Ok(());
    }
    let mut fusion = Fusion::new(
        stream,
        parts,
        if fold == Fold::Reduce { InPlace::All } else { InPlace::InStep },
        None,
    )?;
    if fold == Fold::Reduce && commutes {
        fusion.parts[0].0.follow_memory(len)?;
    }
    let widest = fusion.parts[0].0.widest().unwrap_or(bytes);
    fusion.run(|launcher, holes| {
        templates::fold(
            launcher.only_on_gpus().with((holes, init)),
            fold,
            bytes,
            widest,
            commutes,
        )?;
        if stream.is_cpu() {
            fold_on_cpu::run(&fusion, holes, (fold, folding.op), &totals.packing, init)?;
        }
        Ok(())
    })
}

/// A temporary for so many totals.
fn totals_for(stream: &Stream, totals: &Totals<'_>, len: usize) -> Result<Sequence> {
    let (all, packing) = (words(stream, len, totals.packing.bytes)?, &totals.packing);
    let columns = packing
        .fields
        .leaves()
        .into_iter()
        .map(|(dtype, offset)| all.field(dtype, offset).map(Sequence::from));
    Ok(Sequence::shaped(
        &packing.item_type(),
        &mut columns.collect::<Result<Vec<_>>>()?.into_iter(),
    ))
}

/// As [`reduce`], with the same bits on every device. It folds neighbours until one is left, and each round is a pass.
pub fn reduce_in_pairs(
    stream: &Stream,
    input: &Sequence,
    output: &Sequence,
    op: &Op,
    len: Option<usize>,
    init: Option<&Sequence>,
) -> Result<()> {
    let mut len = common_len(stream, &[input], len)?;
    let totals = Totals::new(Folding { input, output, op, init, len }, 1..=MOST_PACKED_BYTES)?;
    let (total, mut items) = (totals.packing.item_type(), input.clone());
    while len > 1 {
        let (mut builder, pairs) =
            (Builder::default(), totals_for(stream, &totals, len.div_ceil(2))?);
        let (index, last) = (builder.index(), Number::count(len - 1));
        let first = builder.binary(Binary::Add, index, index)?;
        let (second, has_second) = (
            builder.binary(Binary::Add, first, Number::literal(Value::Int(1)))?,
            builder.compare(Comparison::Less, first, last)?,
        );
        let (own, has_second) =
            (builder.item_at(&items, first)?, builder.node(has_second, DType::Bool)?);
        let own = builder.converted(&own, &total, true)?;
        let both = builder.guarded(has_second, |builder| {
            let other = builder.item_at(&items, second)?;
            let other = builder.converted(&other, &total, true)?;
            let both = builder.call(op, &[own.clone(), other])?;
            builder.converted(&both, &total, false)
        })?;
        let folded = builder.choose(has_second, &both, &own)?;
        len = len.div_ceil(2);
        builder.store(&folded, &pairs, len)?;
        for_each(stream, builder, len)?;
        items = pairs;
    }
    reduce(stream, &items, output, op, Some(len), init)
}
