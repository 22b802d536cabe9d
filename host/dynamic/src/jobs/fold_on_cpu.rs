//! Folds on the CPU, where programs are quick only in batches.

use super::bundled::{self, Element, Fold};
use super::copy::words;
use super::fusion::Fusion;
use super::launch::Launcher;
use super::templates;
use crate::dtype::Class;
use crate::program::{Lowered, Node, Packing};
use crate::tree::Tree;
use crate::{Array, Binary, Op, Result};
use warpiter::bindings::{Hole, Span};
use warpiter::{Job, for_each};
use warpiter_device::dynamic::Halving;

/// The typed fold that does what the op does, if there may be one.
fn builtin(op: &Op, packing: &Packing) -> Option<(Element, Binary)> {
    let (element, dtype) = match (packing.item_type(), &packing.item_type().leaves()[..]) {
        (_, &[dtype]) => (Element::Real(dtype.scalar()), dtype),
        (Tree::Group(Some(tag), _), &[a, b]) if tag.class() == Class::Complex && a == b => {
            (Element::Complex(a.scalar()), a)
        }
        _ => return None,
    };
    if let Op::Builtin(builtin) = op { Some((element, builtin.on(dtype)?)) } else { None }
}

/// The plain array whose numbers an input only converts.
fn widened(input: &Lowered) -> Option<&Array> {
    match (&input.sources[..], &input.program.nodes[..]) {
        ([(array, _)], [(_, Node::Source(..)), (_, Node::Cast(_))])
            if array.is_plain() && array.dtype.is_real() =>
        {
            Some(array)
        }
        _ => None,
    }
}

/// The hole that reads a whole array of words, or else writes it.
fn plain<'a>(whole: &'a [(&'a Span, usize); 1], writes: bool) -> Hole<'a> {
    let [(span, len)] = *whole;
    let hole = Hole { len, lead: Some((span, span.item_bytes())), ..Hole::default() };
    if writes { Hole { written: whole, ..hole } } else { Hole { read: whole, ..hole } }
}

/// The holes are the fusion's input, op and output.
pub(super) fn run(
    fusion: &Fusion<'_, 3>,
    [input, op, output]: [Hole<'_>; 3],
    (fold, how): (Fold, &Op),
    packing: &Packing,
    init: Option<&[u8]>,
) -> Result<()> {
    let (stream, bytes, len, builtin) =
        (fusion.stream, packing.bytes, input.len, builtin(how, packing));
    let [from, _, to] = fusion
        .parts
        .each_ref()
        .map(|(lowered, len)| lowered.as_words().map(|array| array.part(0..*len)));
    let (from, to, launcher) = (from.transpose()?, to.transpose()?, Launcher::plain(stream));
    let typed = |from: &Array, to: &Array, init| {
        let (element, binary) = builtin?;
        bundled::fold(launcher.with((&from.span, &to.span, init)), fold, element, binary)
    };
    if fold == Fold::Reduce {
        let mut partials = words(stream, len.min(1), bytes)?;
        let quick = match (&from, widened(&fusion.parts[0].0), builtin) {
            _ if len == 0 => Some(Ok(())),
            (Some(from), ..) => typed(from, &partials, None),
            (_, Some(array), Some((Element::Real(scalar), Binary::Add))) => bundled::widening_sum(
                launcher.with((&array.part(0..len)?.span, &partials.span, None)),
                array.dtype.scalar(),
                scalar,
            ),
            _ => None,
        };
        if quick.transpose()?.is_none() {
            partials = words(stream, len.div_ceil(Halving::BLOCK_BYTES / bytes), bytes)?;
            // SAFETY: the holes have programs for these words, and there is a slot for each block.
            for_each(len.div_ceil(Halving::SPREAD), unsafe { input.halved(op, &partials.span) })
                .run(stream.get()?)?;
        }
        let whole = [(&partials.span, partials.len())];
        return Ok(templates::fold(
            launcher.with(([plain(&whole, false), op, output], init)),
            fold,
            bytes,
            bytes,
            false,
        )?);
    }
    let scanned = to.clone().map_or_else(|| words(stream, len, bytes), Ok)?;
    if from.is_none() {
        // SAFETY: the hole has a program that gives these words, and there is a slot for each.
        for_each(len, unsafe { input.in_batches([Some(&scanned.span), None]) })
            .run(stream.get()?)?;
    }
    let from = from.as_ref().unwrap_or(&scanned);
    typed(from, &scanned, init).unwrap_or_else(|| {
        let (read, written) = ([(&from.span, len)], [(&scanned.span, len)]);
        templates::fold(
            launcher.with(([plain(&read, false), op, plain(&written, true)], init)),
            fold,
            bytes,
            bytes,
            false,
        )
    })?;
    if to.is_none() {
        // SAFETY: the hole has a program that takes these words, and there is one for each slot.
        for_each(len, unsafe { output.in_batches([None, Some(&scanned.span)]) })
            .run(stream.get()?)?;
    }
    Ok(())
}
