//! Folds, scans, windows, top-k, sorts and top-p sampling.

use super::top_p::Sampler;
use super::{Cut, Suite, check, for_both_types};
use crate::beside_cub;
use crate::harness::{Result, by_clock, row};
use warpiter::prelude::*;

/// Whether two sums of floats agree, if the sum of the terms' sizes is at most `scale`.
fn are_close(
    s: &Stream,
    found: &Buffer<f32>,
    exact: &Buffer<f64>,
    relative: f64,
    scale: f64,
) -> Result<bool> {
    let is_close = op!(|(found, exact): (f32, f64)| (f64::from(found) - exact).abs()
        <= relative * exact.abs() + 1e-6 * scale);
    Ok(found.len() == exact.len() && found.iter().zip(exact).all(is_close).run(s)?)
}

for_both_types! {
    const BYTES: usize = size_of::<T>();
    const ROUNDING: f64 = if BYTES == 2 { 1.0 / 250.0 } else { 1e-6 };

    fn widen(s: &Stream, items: &Buffer<T>) -> Result<Buffer<f32>> {
        Ok(items.iter().cast().to_buffer().run(s)?)
    }

    fn folds_and_scans(suite: &mut Suite, s: &Stream, x: Slice<'_, T>, shape @ [count, width]: [usize; 2]) -> Result<()> {
        let (name, rows, wide) = (|what: &str| format!("{what}/{TYPE}/{count}x{width}"), x.iter().rows(width), x.iter().cast::<f64>());
        let offsets = CountingIterator::with_step(0, width).take(count + 1);
        if suite.wants(&name("sum")) {
            let (mut y, mut exact) = (s.zeros(count)?, s.zeros(count)?);
            suite.time(&name("sum"), shape, BYTES * (x.len() + count), &mut || Ok(rows.sum().store(&mut y).run(s)?))?;
            segmented_reduce(wide, offsets, &mut exact, Sum, 0.0).run(s)?;
            check(&name("sum"), are_close(s, &widen(s, &y)?, &exact, ROUNDING, 8.0 * width as f64)?)?;
        }
        if suite.wants(&name("max")) || suite.wants(&name("argmax")) {
            let (mut y, mut at, mut best, mut exact) = (s.zeros(count)?, s.zeros(count)?, s.zeros(count)?, s.zeros(count)?);
            suite.time(&name("max"), shape, BYTES * (x.len() + count), &mut || Ok(rows.max().store(&mut y).run(s)?))?;
            let bytes = BYTES * x.len() + (BYTES + 8) * count;
            suite.time(&name("argmax"), shape, bytes, &mut || Ok(rows.argmax().store((&mut at, &mut best)).run(s)?))?;
            segmented_reduce(wide, offsets, &mut exact, Max, f64::MIN).run(s)?;
            let there = x.iter().gather(at.iter().zip(offsets).map(op!(|(at, start)| at + start))).to_buffer().run(s)?;
            for found in [y, best, there] {
                check(&name("argmax"), are_close(s, &widen(s, &found)?, &exact, 0.0, 0.0)?)?;
            }
        }
        for (axis, name) in [name("scan-columns"), name("scan-rows")].into_iter().enumerate() {
            if suite.wants(&name) {
                let (view, mut y, mut exact) = (x.shaped(&shape)?, s.zeros(x.len())?, s.zeros(x.len())?);
                suite.time(&name, shape, 2 * BYTES * x.len(), &mut || Ok(view.lanes(axis)?.scan(Sum).store(&mut y).run(s)?))?;
                let (order, starts) = ([1 - axis, axis], CountingIterator::with_step(0, shape[axis]).take(shape[1 - axis] + 1));
                let lanes = strided_iter(view.permute(&order)?).cast::<f64>();
                inclusive_segmented_scan(lanes, starts, exact.shaped_mut(&shape)?.permute(&order)?, Sum).run(s)?;
                check(&name, are_close(s, &widen(s, &y)?, &exact, ROUNDING, 8.0 * shape[axis] as f64)?)?;
            }
        }
        Ok(())
    }

    fn sorts(suite: &mut Suite, s: &Stream, x: Slice<'_, T>, shape @ [count, width]: [usize; 2]) -> Result<()> {
        let name = |k: usize| if k == width { format!("sort/{TYPE}/{count}x{width}") } else { format!("top-{k}/{TYPE}/{count}x{width}") };
        let wanted: Vec<_> = [4, 50, 1024].into_iter().filter(|&k| k < width).chain([width]).filter(|&k| suite.wants(&name(k))).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        // One stable sort of everything, by row and then by value, gives every answer.
        let (cut, mut order) = (Cut::rows(s, count, width)?, s.zeros::<u32>(x.len())?);
        argsort(cut.owners.iter().zip(x.iter().map(op!(|v: T| -v))), &mut order).run(s)?;
        let order = &order;
        for k in wanted {
            let (mut at, mut best) = (s.zeros::<usize>(count * k)?, s.zeros::<T>(count * k)?);
            let bytes = BYTES * x.len() + (BYTES + 8) * count * k;
            suite.time(&name(k), shape, bytes, &mut || Ok(x.iter().rows(width).top_k(k).store((&mut at, &mut best)).run(s)?))?;
            let is_there = op!(|(slot, (at, best)): (usize, (usize, T))| {
                let index = order[slot / k * width + slot % k] as usize;
                at == index % width && best == x[index]
            });
            check(&name(k), at.iter().zip(&best).enumerate().all(is_there).run(s)?)?;
            if let Some(suite) = suite.cub.filter(|_| k < width) {
                let (theirs, positions) = (s.zeros::<T>(count * k)?, s.zeros::<u32>(count * k)?);
                let arrays = [x.as_device_ptr().cast_mut().cast(), beside_cub::at(&theirs), beside_cub::at(&positions)];
                let ours = &mut || Ok(x.iter().rows(width).top_k(k).store((&mut at, &mut best)).run(s)?);
                let group = beside_cub::Group { suite, len: x.len(), item_bytes: BYTES };
                let [ours, cub] = group.time(ours, ("batched_top", &arrays, [count, width, k]))?;
                row("groups", &format!("batched-{}", name(k)), bytes, ours, Some(("cub", cub)), None);
                check(&name(k), beside_cub::same(s, &best, &theirs)?)?;
            }
        }
        Ok(())
    }

    fn windows(suite: &mut Suite, s: &Stream, x: &Buffer<T>) -> Result<()> {
        for width in [2, 7, 32, 100, 1000, 4096, 100_000] {
            let (name, count) = (format!("window-sum/{TYPE}/{width}"), x.len() - width + 1);
            if suite.wants(&name) {
                let (mut y, mut sums) = (s.zeros(count)?, s.zeros(x.len() + 1)?);
                suite.time(&name, [x.len(), width], BYTES * (x.len() + count), &mut || Ok(x.iter().windows(width).sum().store(&mut y).run(s)?))?;
                inclusive_scan(x.iter().cast::<f64>(), sums.slice_mut(1..)?, Sum).run(s)?;
                let exact = sums.slice(width..)?.iter().zip(&sums).map(op!(|(to, from)| to - from)).to_buffer().run(s)?;
                check(&name, are_close(s, &widen(s, &y)?, &exact, ROUNDING, 8.0 * width as f64)?)?;
            }
        }
        for side in [x.len().isqrt(), 10_001] {
            let (name, inner) = (format!("max-3x3/{TYPE}/{side}"), side - 2);
            if suite.wants(&name) && side * side <= x.len() {
                let patches = x.view(Layout::new(&[inner, inner, 3, 3], &[side as isize, 1, side as isize, 1], 0)?)?;
                let (mut y, bytes) = (s.zeros(inner * inner)?, BYTES * (side * side + inner * inner));
                suite.time(&name, [side, side], bytes, &mut || Ok(reduce_axes(&patches, &[2, 3], &mut y, Max, T::MIN).run(s)?))?;
                let is_greatest = op!(|(index, found): (usize, T)| {
                    let corner = index / inner * side + index % inner;
                    let patch = (0..9).map(|k| x[corner + k / 3 * side + k % 3]);
                    patch.clone().all(|v| v <= found) && patch.clone().any(|v| v == found)
                });
                check(&name, y.iter().enumerate().all(is_greatest).run(s)?)?;
            }
        }
        Ok(())
    }

    pub(in super::super) fn run(suite: &mut Suite, all: &Buffer<T>) -> Result<()> {
        let s = &suite.bench.stream;
        for width in suite.widths.clone() {
            let (x, shape) = (all.slice(..all.len() / width * width)?, [all.len() / width, width]);
            folds_and_scans(suite, s, x, shape)?;
            sorts(suite, s, x, shape)?;
        }
        windows(suite, s, all)
    }
}

/// The example, beside a segmented sort and a segmented scan of all the logits.
pub(super) fn sampling(suite: &Suite) -> Result<()> {
    let (name, s, [rows, width]) = ("top-p/f32/256x131072", &suite.bench.stream, [256, 131_072]);
    if !suite.wants(name) {
        return Ok(());
    }
    let (sampler, offsets) =
        (Sampler::new(s, rows, width)?, CountingIterator::with_step(0, width).take(rows + 1));
    let (mut sorted, mut indices, mut mass) =
        (s.zeros(rows * width)?, s.zeros::<u32>(rows * width)?, s.zeros(rows * width)?);
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    let quick = by_clock(&mut || Ok(sampler.sample(s).map(|tokens| ours = tokens)?))?;
    let slow = by_clock(&mut || {
        segmented_sort(&sampler.logits, offsets, &mut sorted)
            .values(CountingIterator::new(0), &mut indices)
            .descending()
            .run(s)?;
        let sorted = &sorted;
        let weights = sorted
            .iter()
            .enumerate()
            .map(op!(|(index, v): (usize, f32)| (v - sorted[index - index % width]).exp()));
        inclusive_segmented_scan(weights, offsets, &mut mass, Sum).run(s)?;
        let totals = mass.iter().skip(width - 1).step_by(width).to_buffer().run(s)?;
        theirs =
            sampler.draw(s, &indices, &mass, &totals)?.ok_or("a whole row has too few tokens")?;
        Ok(())
    })?;
    // The two round their sums in different orders, which moves a draw that falls on a boundary.
    let differences =
        ours.iter().zip(theirs).filter(|&(&token, index)| token != index as usize % width).count();
    check(name, ours.len() == rows && differences <= rows / 50)?;
    row("groups", name, 4 * rows * width, quick, Some(("sort-and-scan", slow)), None);
    Ok(())
}
