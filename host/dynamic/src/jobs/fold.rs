//! Reductions and scans. They fold in the type that [`Totals`] chooses, and convert each result once.
//!
//! An op must be associative. An initial value is the first item of its sequence, which can be on the device.

use super::bundled::Fold;
use super::copy::items_for;
use super::fusion::{Fusion, InPlace};
use super::totals::{Folding, Totals};
use super::transform::for_each;
use super::{common_len, fold_on_cpu, templates, transform};
use crate::program::{Builder, Number};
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
    let (mut totals, len) = (Totals::new(folding, 1)?, folding.len);
    let slots = if fold == Fold::Reduce { 1 } else { len };
    if let Some(init) = folding.init.filter(|_| totals.has_init_on_device() && slots > 0) {
        if fold == Fold::ExclusiveScan {
            let first = items_for(stream, 1, &totals.packing.item_type())?;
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
    let (total, mut items) =
        (Folding { input, output, op, init, len }.total_type()?, input.clone());
    while len > 1 {
        let (mut builder, pairs) =
            (Builder::default(), items_for(stream, len.div_ceil(2), &total)?);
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
