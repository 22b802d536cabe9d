//! The jobs of `peers/fusion.py` as typed Rust, on data of the same kind.

use crate::data::random;
use crate::harness::{Bench, Result};
use warpiter::HashIndex;
use warpiter::prelude::*;

const LARGE: usize = 1 << 28;

/// The microseconds of the job for a case, if it has one. The other suites check these algorithms' outputs.
pub fn time(bench: &Bench, case: &str) -> Result<Option<f64>> {
    let Some(("op" | "more", name)) = case.split_once('/') else { return Ok(None) };
    let len = if matches!(name, "transform" | "sum" | "byte-scan" | "select") {
        LARGE
    } else {
        LARGE >> 2
    };
    let (s, below) =
        (&bench.stream, |seed, limit: usize| random::<i32>(&bench.stream, len, seed, limit as u64));
    let (mut out, mut count) = (s.zeros::<i32>(2 * len)?, s.zeros::<usize>(1)?);
    macro_rules! timed {
        ($job:expr) => {
            bench.time_large(&mut || Ok($job.run(s)?)).map(Some)
        };
    }
    let x = &below(1, 1 << 30)?;
    let (keys, values, mut other) = (&below(2, 1000)?, &below(3, 4)?, s.zeros::<i32>(2 * len)?);
    match name {
        "transform" => timed!(transform(
            x.iter().map(op!(|v: i32| if v > 50 { v } else { -v })),
            out.slice_mut(..len)?
        )),
        "sum" => timed!(reduce_into(x, &mut out, op!(|a: i32, b: i32| a.wrapping_add(b)), len, 0)),
        "byte-scan" => {
            let (x, mut out) = (random::<u8>(s, len, 1, 256)?, s.zeros(len)?);
            timed!(exclusive_scan(&x, &mut out, op!(|a: u8, b: u8| a.wrapping_add(b)), 0))
        }
        "select" => timed!(select(x, &mut out, &mut count, op!(|v: i32| v & 1 != 0))),
        "merge-sort" => timed!(merge_sort(x, out.slice_mut(..len)?, op!(|a: i32, b: i32| a < b))),
        "softmax" => {
            let (x, mut out) = (random::<f32>(s, len, 1, 2)?, s.zeros(len)?);
            let powers = || {
                x.iter().rows(4096).with_fold(Max).map(op!(|(v, top): (f32, f32)| (v - top).exp()))
            };
            timed!(powers().with_fold(Sum).map(op!(|(e, all): (f32, f32)| e / all)).store(&mut out))
        }
        "by-index" => {
            timed!(
                keys.iter().zip(values).reduce_by_index(
                    out.slice_mut(..1000)?,
                    op!(|a: i32, b: i32| a.wrapping_add(b))
                )
            )
        }
        "group" => {
            let groups =
                || keys.iter().zip(values).group_reduce(op!(|a: i32, b: i32| a.wrapping_add(b)));
            timed!(groups().store((&mut out, &mut other), &mut count))
        }
        "expand" => {
            let pairs = || {
                values.iter().expand(op!(|v: i32| v)).map(op!(|(v, k): (i32, usize)| (v, k as i32)))
            };
            timed!(pairs().store((&mut out, &mut other), &mut count))
        }
        _ => {
            let (index, keys) = (
                HashIndex::build(CountingIterator::new(0i32).take(len >> 2)).run(s)?,
                below(4, len >> 1)?,
            );
            let pairs = || {
                index
                    .join(&keys)
                    .map(op!(|(left, right): (usize, usize)| (left as i32, right as i32)))
            };
            timed!(pairs().store((&mut out, &mut other), &mut count))
        }
    }
}
