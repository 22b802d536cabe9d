//! The `cpu` suite: the CPU back end beside rayon and ndarray, on the same threads.

use crate::harness::{FACTOR, HEADER, Result, Work, by_clock, random, row, unit};
use ndarray::{ArrayView, ArrayViewMut, Dimension, Zip};
use rayon::prelude::*;
use std::hint::black_box;
use warpiter::prelude::*;

const LEN: usize = 1 << 26;
/// What hand-written code gives each task.
const CHUNK: usize = 1 << 14;

/// They take turns, and each keeps its best median: a shared machine's speed drifts.
pub fn compare(
    case: &str,
    bytes: usize,
    ours: Work<'_>,
    (peer, theirs): (&str, Work<'_>),
) -> Result<()> {
    let mut best = [f64::MAX; 2];
    for _ in 0..3 {
        best = [best[0].min(by_clock(ours)?), best[1].min(by_clock(theirs)?)];
    }
    row("cpu", case, bytes, best[0], Some((peer, best[1])), None);
    Ok(())
}

pub fn check(case: &str, is_right: bool) -> Result<()> {
    if is_right { Ok(()) } else { Err(format!("{case}: the outputs differ").into()) }
}

/// A sum with independent lanes, which is what it takes to vectorise one of floats.
fn lane_sum(items: &[f32], item: impl Fn(f32) -> f32) -> f32 {
    let mut lanes = [0.0; 16];
    items
        .as_chunks::<16>()
        .0
        .iter()
        .for_each(|chunk| lanes.iter_mut().zip(chunk).for_each(|(lane, &v)| *lane += item(v)));
    lanes.iter().sum()
}

fn flat(s: &Stream) -> Result<()> {
    let (a, b, words, k) = (
        random(LEN, 1, unit),
        random(LEN, 2, unit),
        random(LEN, 3, |bits| bits as u32),
        black_box(FACTOR),
    );
    let (x, y, w) = (Slice::from_host(&a), Slice::from_host(&b), Slice::from_host(&words));
    macro_rules! reduce {
        ($case:literal, $ours:expr, $theirs:expr, $agree:expr) => {
            let (mut ours, mut theirs) = Default::default();
            compare(
                $case,
                4 * LEN,
                &mut || Ok(ours = $ours.run(s)?),
                ("rayon", &mut || Ok(theirs = $theirs)),
            )?;
            check($case, $agree(ours, theirs))?;
        };
    }
    let close = |a: f32, b: f32| (a - b).abs() <= 1e-4 * b;
    reduce!(
        "reduce/sum-f32",
        x.iter().sum(),
        a.par_chunks(CHUNK).map(|part| lane_sum(part, |v| v)).sum(),
        close
    );
    reduce!(
        "reduce/squares-f32",
        x.iter().map(op!(|v| v * v)).sum(),
        a.par_chunks(CHUNK).map(|part| lane_sum(part, |v| v * v)).sum(),
        close
    );
    reduce!(
        "reduce/max-u32",
        w.iter().max(),
        words.par_chunks(CHUNK).filter_map(|part| part.iter().copied().max()).max(),
        |a: Option<u32>, b| a == b
    );
    reduce!(
        "reduce/closure-u32",
        w.iter().reduce(op!(|a, b| a ^ b)),
        words
            .par_chunks(CHUNK)
            .map(|part| part.iter().fold(0, |a, b| a ^ b))
            .reduce_with(|a, b| a ^ b),
        |a: Option<u32>, b| a == b
    );

    let (mut ours, mut theirs) = (vec![0.0; LEN], vec![0.0; LEN]);
    let scale = &mut || {
        theirs.par_iter_mut().zip(&a).for_each(|(out, v)| *out = k * v);
        Ok(())
    };
    compare(
        "transform/scale",
        8 * LEN,
        &mut || Ok(transform(x.iter().map(op!(|v| k * v)), SliceMut::from_host(&mut ours)).run(s)?),
        ("rayon", scale),
    )?;
    check("transform/scale", ours == theirs)?;
    let triad = &mut || {
        theirs.par_iter_mut().zip(&a).zip(&b).for_each(|((out, p), q)| *out = p + k * q);
        Ok(())
    };
    let items = x.iter().zip(y).map(op!(|(p, q)| p + k * q));
    compare(
        "transform/triad",
        12 * LEN,
        &mut || Ok(transform(items, SliceMut::from_host(&mut ours)).run(s)?),
        ("rayon", triad),
    )?;
    check("transform/triad", ours == theirs)
}

/// ndarray gets a rank that is known when it is compiled.
fn permute<T: DeviceValue + Default + PartialEq, const RANK: usize>(
    s: &Stream,
    case: &str,
    shape: [usize; RANK],
    order: [usize; RANK],
    item: fn(u64) -> T,
) -> Result<()>
where
    [usize; RANK]: ndarray::IntoDimension<Dim: Dimension>,
{
    let len = shape.iter().product();
    let (items, mut ours, mut theirs) =
        (random(len, 4, item), vec![T::default(); len], vec![T::default(); len]);
    let (from, to_shape) =
        (Layout::row_major(&shape)?.permute(&order)?, order.map(|axis| shape[axis]));
    let source = ArrayView::from_shape(shape, &items)?.permuted_axes(order);
    let assign = &mut || {
        Zip::from(ArrayViewMut::from_shape(to_shape, &mut theirs)?)
            .and(&source)
            .par_for_each(|out, v| *out = *v);
        Ok(())
    };
    let copy =
        &mut || Ok(Slice::from_host(&items).view(from.clone())?.copy_to(&mut ours).run(s)?);
    compare(case, 2 * len * size_of::<T>(), copy, ("ndarray", assign))?;
    check(case, ours == theirs)
}

pub fn run() -> Result<()> {
    eprintln!("on {} threads", rayon::current_num_threads());
    println!("{HEADER}");
    let s = &Device::cpu().stream()?;
    flat(s)?;
    permute(s, "permute/transpose-f32", [8192, 4096], [1, 0], unit)?;
    permute(s, "permute/transpose-f64-odd", [4001, 4003], [1, 0], |bits| bits as f64)?;
    permute(s, "permute/transpose-u8", [10_000, 10_000], [1, 0], |bits| bits as u8)?;
    permute(s, "permute/reverse-3d", [320, 320, 320], [2, 1, 0], unit)?;
    permute(s, "permute/hwc-to-chw", [16, 1080, 1920, 3], [0, 3, 1, 2], |bits| bits as u8)?;
    permute(s, "permute/chw-to-hwc", [16, 3, 1080, 1920], [0, 2, 3, 1], |bits| bits as u8)?;
    permute(s, "permute/nchw-to-nhwc", [64, 256, 56, 56], [0, 2, 3, 1], |bits| bits as u16)?;
    permute(s, "permute/heads", [4, 2048, 32, 128], [0, 2, 1, 3], unit)?;
    permute(s, "permute/reverse-6d", [17, 18, 19, 17, 18, 19], [5, 4, 3, 2, 1, 0], unit)
}
