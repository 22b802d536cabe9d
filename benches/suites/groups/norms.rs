//! Softmax, layer norm and RMS norm, as a user writes them.

#![expect(clippy::useless_conversion, reason = "the same code serves `bf16`")]

use super::{Cut, Suite, check, for_both_types};
use crate::harness::{Result, random, unit};
use warpiter::groups::{Chain, Grouping, Groups};
use warpiter::prelude::*;

const EPSILON: f32 = 1e-5;

#[derive(Clone, Copy, PartialEq)]
enum Norm {
    Softmax,
    Layer,
    Rms,
}

const NORMS: [(Norm, &str); 3] =
    [(Norm::Softmax, "softmax"), (Norm::Layer, "layer-norm"), (Norm::Rms, "rms-norm")];

/// Whether `found` is within `tolerance` of the norm of `x`, as segmented folds in `f64` give it.
fn is_right(
    s: &Stream,
    norm: Norm,
    cut: &Cut,
    [x, found, gain, bias]: [&Buffer<f32>; 4],
    tolerance: f64,
) -> Result<bool> {
    let (offsets, is_softmax, is_centred) =
        (&cut.offsets, norm == Norm::Softmax, norm == Norm::Layer);
    let (items, mut sums, mut seconds) =
        (x.iter().cast::<f64>().zip(&cut.owners), s.zeros(cut.groups())?, s.zeros(cut.groups())?);
    segmented_reduce(x.iter().cast::<f64>(), offsets, &mut sums, Sum, 0.0).run(s)?;
    let sums = &sums;
    let shifted = items.map(op!(|(v, group)| {
        let len = (offsets[group as usize + 1] - offsets[group as usize]) as f64;
        (if is_centred { v - sums[group as usize] / len } else { v }, len, group as usize)
    }));
    let terms = shifted.map(op!(|(v, len, _)| if is_softmax { v.exp() } else { v * v / len }));
    segmented_reduce(terms, offsets, &mut seconds, Sum, 0.0).run(s)?;
    let seconds = &seconds;
    let is_close = op!(|(index, ((v, _, group), found)): (usize, ((f64, f64, usize), f32))| {
        let (j, found) = (index - offsets[group], f64::from(found));
        let scaled = f64::from(gain[j]) * v / (seconds[group] + f64::from(EPSILON)).sqrt();
        match is_softmax {
            true => (found * seconds[group] / v.exp() - 1.0).abs() <= tolerance,
            false => {
                (found - scaled - if is_centred { f64::from(bias[j]) } else { 0.0 }).abs()
                    <= tolerance * (2.0 + scaled.abs())
            }
        }
    });
    Ok(shifted.zip(found).enumerate().all(is_close).run(s)?)
}

for_both_types! {
    fn softmax<G: Grouping, C: Chain<Item = f32>>(s: &Stream, groups: Groups<G, C>, y: &mut Buffer<T>) -> Result<()> {
        let powers = groups.with_fold(Max).map(op!(|(v, top)| (v - top).exp())).with_fold(Sum);
        Ok(powers.map(op!(|(e, total)| e / total)).cast().store(y).run(s)?)
    }

    fn over_rows(s: &Stream, norm: Norm, x: Slice<'_, T>, [gain, bias]: [Slice<'_, T>; 2], y: &mut Buffer<T>) -> Result<()> {
        let (rows, n) = (x.iter().cast::<f32>().rows(gain.len()), gain.len() as f32);
        Ok(match norm {
            Norm::Softmax => return softmax(s, rows, y),
            Norm::Layer => {
                let centred = rows.with_fold(Sum).map(op!(|(v, sum)| v - sum / n)).with_fold_of(op!(|v| v * v), Sum);
                let scaled = op!(|(j, (v, squares)): (usize, (f32, f32))| {
                    f32::from(gain[j]) * v * (squares / n + EPSILON).sqrt().recip() + f32::from(bias[j])
                });
                centred.enumerate().map(scaled).cast().store(y).run(s)
            }
            Norm::Rms => {
                let scaled = op!(|(j, (v, squares)): (usize, (f32, f32))| f32::from(gain[j]) * v / (squares / n + EPSILON).sqrt());
                rows.with_fold_of(op!(|v| v * v), Sum).enumerate().map(scaled).cast().store(y).run(s)
            }
        }?)
    }

    /// A segment's length is not known in advance, so each fold counts its items too.
    fn over_segments(s: &Stream, norm: Norm, x: Slice<'_, T>, offsets: &Buffer<usize>, [gain, bias]: [Slice<'_, T>; 2], y: &mut Buffer<T>) -> Result<()> {
        let (lists, add) = (x.iter().cast::<f32>().segments(offsets), op!(|a: (f32, f32), b: (f32, f32)| (a.0 + b.0, a.1 + b.1)));
        Ok(match norm {
            Norm::Softmax => return softmax(s, lists, y),
            Norm::Layer => {
                let centred = lists.with_fold_of(op!(|v| (v, 1.0f32)), add).map(op!(|(v, (sum, n))| (v - sum / n, n)));
                let scaled = op!(|(j, ((v, n), squares)): (usize, ((f32, f32), f32))| {
                    f32::from(gain[j]) * v * (squares / n + EPSILON).sqrt().recip() + f32::from(bias[j])
                });
                centred.with_fold_of(op!(|(v, _)| v * v), Sum).enumerate().map(scaled).cast().store(y).run(s)
            }
            Norm::Rms => {
                let scaled = op!(|(j, (v, (squares, n))): (usize, (f32, (f32, f32)))| f32::from(gain[j]) * v / (squares / n + EPSILON).sqrt());
                lists.with_fold_of(op!(|v| (v * v, 1.0f32)), add).enumerate().map(scaled).cast().store(y).run(s)
            }
        }?)
    }

    pub(in super::super) fn run(suite: &mut Suite, all: &Buffer<T>) -> Result<()> {
        let s = &suite.bench.stream;
        let widen = |items: Slice<'_, T>| items.iter().cast::<f32>().to_buffer().run(s);
        let table = |seed| s.upload(&random(1 << 20, seed, unit))?.iter().cast::<T>().to_buffer().run(s);
        let (gain, bias, tolerance) = (table(3)?, table(4)?, if size_of::<T>() == 2 { 1.0 / 200.0 } else { 1e-4 });
        let tables = [widen(gain.slice(..)?)?, widen(bias.slice(..)?)?];
        for width in suite.widths.clone() {
            for (kind, count) in [("all", all.len() / width), ("1", 1), ("8", 8), ("256", 256), ("jagged", 0)] {
                let name = |norm: &str| format!("{norm}/{TYPE}/{kind}x{width}");
                let norms: Vec<_> = NORMS.into_iter().filter(|norm| suite.wants(&name(norm.1))).collect();
                if norms.is_empty() {
                    continue;
                }
                let cut = if count > 0 {
                    Cut::rows(s, count, width)?
                } else {
                    // Lengths are uniform from 0 to twice the width.
                    let lengths = random(all.len() / width, 5, |bits| bits).into_iter().map(|bits| bits as usize % (2 * width + 1));
                    let starts = lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
                    Cut::new(s, s.upload(&starts.take_while(|&start| start <= all.len()).collect::<Vec<_>>())?)?
                };
                let (x, mut y) = (all.slice(..cut.len())?, s.zeros(cut.len())?);
                for (norm, name) in norms.into_iter().map(|norm| (norm.0, name(norm.1))) {
                    let offset_bytes = if count > 0 { 0 } else { size_of::<usize>() * cut.groups() };
                    suite.time(&name, [count, width], 2 * size_of::<T>() * cut.len() + offset_bytes, &mut || match count {
                        0 => over_segments(s, norm, x, &cut.offsets, [gain.slice(..)?, bias.slice(..)?], &mut y),
                        _ => over_rows(s, norm, x, [gain.slice(..width)?, bias.slice(..width)?], &mut y),
                    })?;
                    let arrays = [&widen(x)?, &widen(y.slice(..)?)?, &tables[0], &tables[1]];
                    check(&name, is_right(s, norm, &cut, arrays, tolerance)?)?;
                }
            }
        }
        Ok(())
    }
}
