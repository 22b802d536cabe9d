//! Estimates for many GPUs: one rank's local work, timed here, plus its bytes and rounds at assumed rates.

use crate::data::random;
use crate::harness::{Result, by_clock, large};
use warpiter::prelude::*;

/// The GPUs of one machine.
const NODE: usize = 8;
/// A sort of pairs has so many rounds if its search takes eight steps, and a redistribution in one chunk so many.
const SORT_ROUNDS: usize = 55;
const REDISTRIBUTE_ROUNDS: usize = 4;

#[derive(clap::Args)]
pub struct Links {
    /// The model's GB/s from a GPU to the others of its machine
    #[arg(long, default_value_t = 360.0)]
    within: f64,
    /// The model's GB/s from a GPU to other machines
    #[arg(long, default_value_t = 45.0)]
    between: f64,
    /// The model's microseconds for each round
    #[arg(long, default_value_t = 100.0)]
    round: f64,
}

impl Links {
    /// Prints the estimate for a job that sends each rank an equal part of these bytes.
    fn print(&self, job: &str, ranks: usize, (bytes, rounds): (usize, usize), local: f64) {
        let to_each = bytes as f64 * 1.02 / ranks as f64 / 1e3;
        let wire =
            to_each * ((NODE - 1) as f64 / self.within).max((ranks - NODE) as f64 / self.between);
        let [local, wire, rounds] =
            [local, wire, rounds as f64 * self.round].map(|time| time / 1e3);
        println!(
            "{job}\t{ranks}\t{local:.1}\t{wire:.1}\t{rounds:.1}\t{:.1}",
            local + wire + rounds
        );
    }
}

/// The microseconds to sort a rank's pairs, and to merge as many sorted runs as there are ranks.
fn sort(s: &Stream, len: usize, ranks: usize) -> Result<f64> {
    let keys = random::<u32>(s, len, 1, 0)?;
    let [mut from, mut to] =
        [(s.zeros(len)?, s.zeros::<u32>(len)?), (s.zeros(len)?, s.zeros::<u32>(len)?)];
    let sort = by_clock(&mut || {
        radix_sort(&keys, &mut from.0).values(&keys, &mut from.1).run(s)?;
        Ok(s.synchronize()?)
    })?;
    let edge = |run: usize| len * run / ranks;
    let mut merges = 0.0;
    for run in (0..ranks).map(|run| edge(run)..edge(run + 1)) {
        let own = keys.slice(run.clone())?;
        radix_sort(own, from.0.slice_mut(run.clone())?)
            .values(own, from.1.slice_mut(run)?)
            .run(s)?;
    }
    for width in (0..ranks.ilog2()).map(|round| 1 << round) {
        merges += by_clock(&mut || {
            for first in (0..ranks).step_by(2 * width) {
                let [start, middle, end] = [0, 1, 2].map(|k| edge(first + k * width));
                let (a, b) = (start..middle, middle..end);
                let pairs = |run: std::ops::Range<usize>| {
                    Result::Ok(from.0.slice(run.clone())?.iter().zip(from.1.slice(run)?))
                };
                let output = (to.0.slice_mut(start..end)?, to.1.slice_mut(start..end)?);
                merge(pairs(a)?, pairs(b)?, output)
                    .by(op!(|a: (u32, u32), b: (u32, u32)| a.0 < b.0))
                    .run(s)?;
            }
            Ok(s.synchronize()?)
        })?;
        std::mem::swap(&mut from, &mut to);
    }
    radix_sort(&keys, &mut to.0).run(s)?;
    let is_right = from.1.iter().zip(&to.0).all(op!(|(a, b)| a == b)).run(s)?;
    if is_right { Ok(sort + merges) } else { Err("the merged runs are not sorted".into()) }
}

/// The microseconds to pack a block for each rank, and to unpack as many into a transposed slab.
fn copies(s: &Stream, len: usize, ranks: usize) -> Result<f64> {
    let [ny, nz] = [16, 16_384];
    let (nx, own) = (len / ny / nz, nz / ranks);
    let (x, block) = (random::<u32>(s, nx * ny * nz, 1, 0)?, nx * ny * own);
    let (mut packed, mut y) = (s.zeros(x.len())?, s.zeros(x.len())?);
    let time = by_clock(&mut || {
        for peer in 0..ranks {
            let source = x.shaped(&[nx, ny, nz])?.slice(2, peer * own..(peer + 1) * own, 1)?;
            let mut slots = packed.slice_mut(peer * block..(peer + 1) * block)?;
            transform(source, slots.reborrow().shaped(&[nx, ny, own])?).run(s)?;
            let target = y.shaped_mut(&[own, ny, nx * ranks])?.permute(&[2, 1, 0])?;
            transform(
                slots.as_slice().shaped(&[nx, ny, own])?,
                target.slice(0, peer * nx..(peer + 1) * nx, 1)?,
            )
            .run(s)?;
        }
        Ok(s.synchronize()?)
    })?;
    let turned = y.shaped(&[own, ny, ranks, nx])?.permute(&[3, 1, 2, 0])?;
    let is_right =
        turned.iter().zip(x.shaped(&[nx, ny, ranks, own])?).all(op!(|(a, b)| a == b)).run(s)?;
    if is_right { Ok(time) } else { Err("the blocks are not transposed".into()) }
}

pub fn run(s: &Stream, links: &Links) -> Result<()> {
    println!("model\tranks\tlocal_ms\twire_ms\trounds_ms\ttotal_ms");
    let len = large();
    for ranks in [8, 64, 1024] {
        links.print("sort", ranks, (8 * len, SORT_ROUNDS), sort(s, len, ranks)?);
        links.print("redistribute", ranks, (4 * len, REDISTRIBUTE_ROUNDS), copies(s, len, ranks)?);
    }
    Ok(())
}
