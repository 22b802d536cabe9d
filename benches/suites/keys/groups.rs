//! `group_reduce` and `distinct`, beside CUB's sort with its keyed fold or its `Unique`.

use super::{indices, report};
use crate::beside_cub::{self, Group, at, same};
use crate::data;
use crate::harness::Result;
use warpiter::bounds::{CastTo, SortKey};
use warpiter::prelude::*;

/// Keys that are spread over all of their type's bits, as hashes and random identifiers are.
fn spread<K: SortKey>(g: &Group, kind: &str, groups: usize) -> Result<Buffer<K>>
where
    u64: CastTo<K>,
{
    let s = &g.suite.bench.stream;
    let ranks = indices(s, kind, g.len, groups)?;
    let mut keys = data::collect(
        s,
        ranks.iter().map(op!(|rank| (rank ^ rank >> 7).wrapping_mul(0xd6e8_feb8_6659_fd93))).cast(),
    )?;
    if kind == "sorted" {
        radix_sort_in_place(&mut keys).run(s)?;
    }
    Ok(keys)
}

/// Times both jobs for keys of a distribution. Uniform ones are also timed as small integers, whose width CUB is told.
pub fn run<K: SortKey + PartialEq>(g: &Group, kind: &str, groups: usize) -> Result<()>
where
    u64: CastTo<K>,
{
    let s = &g.suite.bench.stream;
    for form in [kind].into_iter().chain((kind == "uniform").then_some("dense")) {
        let names = ["group-reduce", "distinct"].map(|what| format!("{what}/{form}/{groups}"));
        if !names.iter().any(|name| g.wants(name)) {
            continue;
        }
        let (keys, bits) = match form {
            "dense" => (
                data::collect(s, indices(s, kind, g.len, groups)?.iter().cast())?,
                (groups - 1).ilog2() as usize + 1,
            ),
            _ => (spread::<K>(g, kind, groups)?, 8 * g.item_bytes),
        };
        let values = data::collect(
            s,
            data::random::<f32>(s, g.len, 2, 1000)?.iter().map(op!(|v| v / 1000.0)),
        )?;
        let ((mut y, z), (mut sums, theirs)) =
            (beside_cub::outputs::<K>(s, groups)?, beside_cub::outputs::<f32>(s, groups)?);
        let (mut count, found) = beside_cub::outputs::<usize>(s, 1)?;
        let arrays = [at(&keys), at(&values), at(&z), at(&theirs), at(&found)];
        if g.wants(&names[0]) {
            let job = &mut || {
                Ok(keys
                    .iter()
                    .zip(&values)
                    .group_reduce(Sum)
                    .store((&mut y, &mut sums), &mut count)
                    .run(s)?)
            };
            let [ours, cub] = g.time(job, ("sort_and_sum", &arrays, [g.len, bits, 0]))?;
            let len = count.to_vec(s)?[0];
            radix_sort_in_place((y.slice_mut(..len)?, sums.slice_mut(..len)?))
                .by_key(op!(<K: Copy> |group: (K, f32)| group.0))
                .run(s)?;
            let agree = sums
                .iter()
                .zip(&theirs)
                .all(op!(|(a, b): (f32, f32)| (a - b).abs() <= 1e-3 * b))
                .run(s)?;
            let is_right = found.to_vec(s)? == [len] && same(s, &y, &z)? && agree;
            report(
                g,
                &names[0],
                (g.len + len) * (g.item_bytes + 4),
                ours,
                Some(("cub", cub)),
                is_right,
            )?;
        }
        if g.wants(&names[1]) {
            let job = &mut || Ok(keys.iter().distinct().store(&mut y, &mut count).run(s)?);
            let [ours, cub] = g.time(job, ("sort_and_unique", &arrays, [g.len, bits, 0]))?;
            let len = count.to_vec(s)?[0];
            radix_sort_in_place(y.slice_mut(..len)?).run(s)?;
            let is_right = found.to_vec(s)? == [len] && same(s, &y, &z)?;
            report(g, &names[1], (g.len + len) * g.item_bytes, ours, Some(("cub", cub)), is_right)?;
        }
    }
    Ok(())
}
