//! The chains over groups that are one kernel: those with one or two built-in folds and no scan, whose items and totals are small.

use super::Pair;
use super::chain::{Cut, Ending, Link};
use super::fusion::{Fusion, InPlace, Part};
use super::templates::groups::{self, CHAIN_SIZES, ChainForm, Folds};
use super::totals::{folder, of_nothing, packed, total_type, writer};
use crate::program::{Builder, Packing, Typed};
use crate::tree::Tree;
use crate::{DType, Op, Result, Sequence};

/// What the steps of a chain are given.
struct Slots<'a> {
    links: &'a [Link],
    has_positions: bool,
    /// The input's item and those of the zips.
    source: Packing,
    totals: Vec<Packing>,
}

impl Slots<'_> {
    /// The item that the fold with this number takes. One after the last gets the chain's own.
    fn item(&self, builder: &mut Builder, fold: usize) -> Result<Typed> {
        let first = usize::from(self.has_positions);
        let source = builder.argument(0, &self.source.in_slot(first));
        let (mut parts, mut folds) = (source.items()?.iter().cloned(), 0);
        let mut next =
            || parts.next().expect("the source has the input's item, and one for each zip");
        let mut item = next();
        for link in self.links {
            item = match link {
                Link::Map(op) => builder.call(op, &[item])?,
                Link::Zip(_) => Tree::Group(None, vec![item, next()]),
                Link::Enumerate => {
                    Tree::Group(None, vec![builder.argument(0, &Packing::of(DType::I64)), item])
                }
                Link::WithFold(of, _) if folds == fold => return builder.call(of, &[item]),
                Link::WithFold(..) => {
                    folds += 1;
                    Tree::Group(
                        None,
                        vec![
                            item,
                            builder.argument(0, &self.totals[folds - 1].in_slot(first + folds)),
                        ],
                    )
                }
                Link::Scan(..) => unreachable!("a chain with a scan is not fused"),
            };
        }
        Ok(item)
    }

    /// The step that gives that item as a word.
    fn step(&self, fold: usize, packing: &Packing, is_forced: bool) -> Result<Part> {
        let mut builder = Builder::default();
        let item = self.item(&mut builder, fold)?;
        Ok((builder.returning(&item, packing, is_forced)?, 0))
    }
}

/// Runs the chain if it is of that kind, and says whether it is.
pub(super) fn run(
    cut: &Cut<'_>,
    [input, output]: Pair<'_>,
    links: &[Link],
    ending: Option<Ending<'_>>,
) -> Result<bool> {
    let (mut ops, mut sources, mut has_positions) = (Vec::new(), vec![input.clone()], false);
    for link in links {
        match link {
            Link::Map(_) => {}
            Link::Zip(other) => sources.push(other.clone()),
            Link::Enumerate => has_positions = true,
            Link::WithFold(_, op) => ops.push(op),
            Link::Scan(..) => return Ok(false),
        }
    }
    let folds = match (ops.len(), ending) {
        (1, None) => Folds::One,
        (2, None) => Folds::Two,
        (1, Some(_)) => Folds::TwoAndEnd,
        _ => return Ok(false),
    };
    ops.extend(ending.map(|(op, _)| op));
    let mut reader = Builder::default();
    let source = reader.item(&Sequence::Zip(None, sources), cut.len)?;
    let mut slots = Slots {
        links,
        has_positions: true,
        source: Packing::new(&source.item_type(), 1),
        totals: Vec::new(),
    };
    if cut.len == 0 || !ops.iter().all(|op| matches!(op, Op::Builtin(_))) {
        return Ok(false);
    }
    for (fold, op) in ops.iter().enumerate() {
        let item = slots.item(&mut Builder::default(), fold)?;
        let (init, results) = ending
            .filter(|_| fold == 1)
            .map_or((None, None), |(_, init)| (init, output.slot_type()));
        slots.totals.push(Packing::new(&total_type(op, &item, init, results)?, 1));
    }
    let result = match (ending, output.slot_type()) {
        (Some(_), _) => slots.source.clone(),
        (_, Some(slot)) => Packing::new(&slot, 1),
        _ => Packing::new(&slots.item(&mut Builder::default(), ops.len())?.item_type(), 1),
    };
    let needs = [
        slots.source.bytes.max(result.bytes),
        slots.totals.iter().fold(0, |most, own| own.bytes.max(most)),
    ];
    let Some(sizes) = CHAIN_SIZES.into_iter().find(|own| own[0] >= needs[0] && own[1] >= needs[1])
    else {
        return Ok(false);
    };
    let mut form = ChainForm { folds, sizes, has_offsets: cut.offsets.is_some(), has_positions };
    form.has_positions |= !form.can_lack_positions();
    slots.has_positions = form.has_positions;

    let totals: Vec<_> = slots.totals.iter().map(|total| total.padded(sizes[1])).collect();
    let (result, nothing) = (result.padded(sizes[0]), || Ok((Builder::default().finish(), 0)));
    let (output, last, init) = match ending {
        Some((op, init)) => {
            let init = init.cloned().or_else(|| of_nothing(op, &totals[1].item_type()));
            let word = init.map(|init| packed(op, &init, &totals[1])).transpose()?;
            if word == Some(None) {
                return Ok(false);
            }
            (writer(output, &totals[1], cut.count)?, nothing()?, word.flatten())
        }
        None => (writer(output, &result, cut.len)?, slots.step(ops.len(), &result, false)?, None),
    };
    let offsets = cut.offsets.map_or_else(nothing, |offsets| {
        let mut builder = Builder::default();
        let offset = builder.item(offsets, cut.count + 1)?;
        Ok((builder.returning(&offset, &Packing::of(DType::U64), false)?, cut.count + 1))
    })?;
    let [(of, op), (later_of, later_op)] = [0, 1].map(|fold| match ops.get(fold) {
        Some(op) => (slots.step(fold, &totals[fold], op.is_logical()), folder(op, &totals[fold])),
        None => (nothing(), nothing()),
    });
    let input = (reader.returning(&source, &slots.source.padded(sizes[0]), false)?, cut.len);
    let parts = [input, output, offsets, last, of?, op?, later_of?, later_op?];
    // A group's last pass starts only when all of its totals are known, and reads each item before it writes that slot.
    let in_place =
        if ending.is_none() && cut.offsets.is_none() { InPlace::InStep } else { InPlace::None };
    Fusion::new(cut.stream, parts, in_place, None)?.run(|launcher, holes| {
        groups::chain(launcher.with((holes, cut.width, init.as_deref())), form)
    })?;
    Ok(true)
}
