//! The `keys` suite: folds by index, groups, joins, expansions, set operations and sorted bounds, beside CUB, Thrust and PyTorch.

mod cpu;
mod groups;
#[path = "../../../examples/tpch/queries.rs"]
mod queries;

use crate::beside_cub::{self, Group, at, same};
use crate::data;
use crate::harness::{Result, random, row, unit};
use crate::python::Python;
use queries::LineItems;
use warpiter::bounds::{CastTo, Index};
use warpiter::prelude::*;

const BINS: [usize; 8] = [4, 50, 256, 1000, 10_000, 250_000, 4_000_000, 30_000_000];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose names contain each comma-separated part of one of these
    filters: Vec<String>,
    /// Take random numbers of rows and of bins
    #[arg(long, value_name = "SEED")]
    random: Option<u64>,
    /// Leave out PyTorch
    #[arg(long)]
    no_torch: bool,
    /// Time the CPU beside plain loops instead
    #[arg(long)]
    cpu: bool,
}

/// Prints a case that must move so many bytes.
fn report(
    g: &Group,
    name: &str,
    bytes: usize,
    ours: f64,
    peer: Option<(&str, f64)>,
    is_right: bool,
) -> Result<()> {
    row("keys", &g.name(name), bytes, ours, peer, Some(g.time_memcpy(bytes)?));
    if is_right { Ok(()) } else { Err(format!("{}: our output is wrong", g.name(name)).into()) }
}

fn query(g: &Group) -> Result<()> {
    let s = &g.suite.bench.stream;
    let (table, mut groups) = (LineItems::new(s, g.len)?, s.zeros(queries::GROUPS)?);
    let ours = g.suite.bench.time_large(&mut || Ok(table.pricing_summary(s, &mut groups)?))?;
    report(g, "query-1", g.len * LineItems::ROW_BYTES, ours, None, table.is_right(s)?)
}

/// Indices of a distribution. Zipf's has the rank `r` about as often as `1 / r`, and scatters the ranks.
fn indices(s: &Stream, kind: &str, len: usize, bins: usize) -> Result<Buffer<u64>> {
    let (draws, is_zipf) = (data::random::<u64>(s, len, 1, 1 << 53)?, kind == "zipf");
    let mut indices = data::collect(
        s,
        draws.iter().map(op!(|draw| {
            let (draw, bins) = (draw as f64 / (1u64 << 53) as f64, bins as u64);
            let rank = (bins as f64 + 1.0).powf(draw) as u64 - 1;
            if is_zipf { rank * 2_654_435_761 % bins } else { (draw * bins as f64) as u64 }
        })),
    )?;
    if kind == "sorted" {
        radix_sort_in_place(&mut indices).run(s)?;
    }
    Ok(indices)
}

fn by_index<K: Index>(g: &Group, python: &mut Python, kind: &str, bins: usize) -> Result<()>
where
    u64: CastTo<K>,
{
    let (s, names) = (
        &g.suite.bench.stream,
        ["by-index", "any-order"].map(|what| format!("{what}/{kind}/{bins}")),
    );
    if !names.iter().any(|name| g.wants(name)) {
        return Ok(());
    }
    let keys = data::collect(s, indices(s, kind, g.len, bins)?.iter().cast::<K>())?;
    let values =
        data::collect(s, data::random::<f32>(s, g.len, 2, 1000)?.iter().map(op!(|v| v / 1000.0)))?;
    let (found, sums, count) = (s.zeros::<K>(bins)?, s.zeros::<f32>(bins)?, s.zeros::<usize>(1)?);
    let (mut table, pairs) = (s.zeros(bins)?, keys.iter().zip(&values));
    let arrays = [at(&keys), at(&values), at(&found), at(&sums), at(&count)];
    let peer = ("sort_and_sum", &arrays[..], [g.len, (bins - 1).ilog2() as usize + 1, 0]);
    let [ours, cub] = g.time(&mut || Ok(pairs.reduce_by_index(&mut table, Sum).run(s)?), peer)?;
    let any = g
        .suite
        .bench
        .time_large(&mut || Ok(pairs.reduce_by_index(&mut table, Sum).any_order().run(s)?))?;
    let torch = python.ask(&format!("{kind} {} {} {bins}", g.item_bytes, g.len))?.pop();
    let times = [(ours, Some(("cub", cub))), (any, torch.map(|peer| ("torch", peer.1)))];
    for (is_any_order, (name, (ours, peer))) in
        [false, true].into_iter().zip(names.iter().zip(times))
    {
        fill(&mut table, 0.0).run(s)?;
        let job = pairs.reduce_by_index(&mut table, Sum);
        if is_any_order { job.any_order() } else { job }.run(s)?;
        let both = table.iter().gather(found.iter().take(&count)).zip(sums.iter().take(&count));
        let agree = both.all(op!(|(a, b): (f32, f32)| (a - b).abs() <= 1e-3 * b)).run(s)?;
        let (total, expected) =
            (table.iter().cast::<f64>().sum().run(s)?, values.iter().cast::<f64>().sum().run(s)?);
        let bytes = g.len * (g.item_bytes + 4) + 8 * bins;
        report(g, name, bytes, ours, peer, agree && (total - expected).abs() <= 1e-3 * expected)?;
    }
    Ok(())
}

/// Builds an index of a quarter as many rows, in which each key is about `repeats` times, and joins the rows to it.
fn join<K: Index + PartialEq + warpiter::bounds::SortKey>(
    g: &Group,
    kind: &str,
    repeats: usize,
) -> Result<()>
where
    u64: CastTo<K>,
{
    let (s, name, rows) = (&g.suite.bench.stream, format!("join/{kind}/{repeats}"), g.len / 4);
    if !g.wants(&name) {
        return Ok(());
    }
    // So many left keys have no match that there are about as many pairs as left rows.
    let (right, bits) =
        (data::random::<K>(s, rows, 3, (rows / repeats) as u64)?, rows.ilog2() as usize + 1);
    let left = data::collect(s, indices(s, kind, g.len, rows)?.iter().cast::<K>())?;
    let numbers = data::collect(s, CountingIterator::new(0u32).take(rows))?;
    let (lower, upper) = beside_cub::outputs::<u32>(s, g.len)?;
    let room = HashIndex::build(&right).run(s)?.join(&left).count().run(s)?;
    let (mut pairs, mut count) = (s.zeros::<(usize, usize)>(room)?, s.zeros(1)?);
    let arrays = [at(&right), at(&left), at(&numbers), at(&lower), at(&upper)];
    let ours = &mut || {
        Ok(HashIndex::build(&right).run(s)?.join(&left).store(&mut pairs, &mut count).run(s)?)
    };
    let [ours, cub] = g.time(ours, ("sort_and_search", &arrays[..], [rows, g.len, bits]))?;
    let (lefts, rights) =
        (pairs.iter().map(op!(|pair| pair.0)), pairs.iter().map(op!(|pair| pair.1)));
    let is_right = upper.iter().zip(&lower).map(op!(|(a, b)| (a - b) as usize)).sum().run(s)?
        == room
        && pairs.iter().zip(pairs.iter().skip(1)).all(op!(|(a, b)| a < b)).run(s)?
        && same(
            s,
            &data::collect(s, left.iter().gather(lefts))?,
            &data::collect(s, right.iter().gather(rights))?,
        )?;
    report(g, &name, (g.len + rows) * g.item_bytes + 16 * room, ours, Some(("cub", cub)), is_right)
}

/// Decodes runs of about `mean` items. If `is_skewed`, one more run has as many as all of those.
fn expand<K: Index + PartialEq>(g: &Group, mean: usize, is_skewed: bool) -> Result<()>
where
    u64: CastTo<K>,
{
    let (s, name) = (
        &g.suite.bench.stream,
        format!("expand/{}/{mean}", if is_skewed { "skewed" } else { "uniform" }),
    );
    if !g.wants(&name) {
        return Ok(());
    }
    let rows = g.len / mean / (1 + usize::from(is_skewed));
    let (values, mut lengths) = (
        data::random::<K>(s, rows, 1, 1 << 32)?,
        data::random::<u32>(s, rows, 2, 2 * mean as u64 + 1)?,
    );
    if is_skewed {
        fill(lengths.slice_mut(rows / 3..=rows / 3)?, g.len as u32 / 2).run(s)?;
    }
    let (total, mut ends) = (lengths.iter().sum().run(s)?, s.zeros(rows)?);
    let ((mut y, mut owners), mut count) =
        ((s.zeros::<K>(total as usize)?, s.zeros(total as usize)?), s.zeros(1)?);
    let runs = values.iter().zip(&lengths).expand(op!(<K: Copy> |run: (K, u32)| run.1));
    let items = runs.map(op!(<K: Copy> |item: ((K, u32), usize)| item.0.0));
    let ours = g.suite.bench.time_large(&mut || Ok(items.store(&mut y, &mut count).run(s)?))?;
    inclusive_scan(&lengths, &mut ends, Sum).run(s)?;
    upper_bound(&ends, CountingIterator::new(0).take(y.len()), &mut owners).run(s)?;
    let is_right = count.to_vec(s)? == [y.len()]
        && same(s, &y, &data::collect(s, values.iter().gather(&owners))?)?;
    report(g, &name, rows * 4 + (rows + y.len()) * g.item_bytes, ours, None, is_right)
}

/// Two sorted inputs that share the rows as `1` to `ratio`, and have keys below `keys`.
fn sets<K: Index + PartialOrd + warpiter::bounds::SortKey>(
    g: &Group,
    ratio: usize,
    keys: usize,
) -> Result<()>
where
    u64: CastTo<K>,
{
    let (s, lens) = (&g.suite.bench.stream, [g.len / (ratio + 1), g.len / (ratio + 1) * ratio]);
    let sorted = |seed, len| -> Result<Buffer<K>> {
        let mut items = data::random::<K>(s, len, seed, keys as u64)?;
        Ok(radix_sort_in_place(&mut items).run(s).map(|()| items)?)
    };
    let name = |what: &str| format!("{what}/1:{ratio}/{keys}");
    let (a, b, mut count) = (sorted(1, lens[0])?, sorted(2, lens[1])?, s.zeros(1)?);
    macro_rules! cases {
        ($($operation:ident)*) => {$(
            if g.wants(&name(stringify!($operation))) {
                let ((mut y, z), mut theirs) = (beside_cub::outputs::<K>(s, g.len)?, 0usize);
                let arrays = [at(&a), at(&b), at(&z), (&raw mut theirs).cast()];
                let peer = (stringify!($operation), &arrays[..], [lens[0], lens[1], 0]);
                let [ours, thrust] = g.time(&mut || Ok($operation(&a, &b, &mut y, &mut count).run(s)?), peer)?;
                let (bytes, is_right) = ((g.len + theirs) * g.item_bytes, count.to_vec(s)? == [theirs] && same(s, &y, &z)?);
                report(g, &name(stringify!($operation)), bytes, ours, Some(("thrust", thrust)), is_right)?;
            }
        )*};
    }
    cases!(set_union set_intersection set_difference set_symmetric_difference);
    if g.wants(&name("sorted-bounds")) {
        let (mut y, z) = beside_cub::outputs(s, a.len())?;
        let peer = ("sorted_bounds", &[at(&b), at(&a), at(&z)][..], [b.len(), a.len(), 0]);
        let [ours, cub] =
            g.time(&mut || Ok(lower_bound(&b, &a, &mut y).sorted_values().run(s)?), peer)?;
        report(
            g,
            &name("sorted-bounds"),
            g.len * g.item_bytes + 8 * a.len(),
            ours,
            Some(("cub", cub)),
            same(s, &y, &z)?,
        )?;
    }
    Ok(())
}

pub fn run(Options { filters, random: seed, no_torch, cpu }: Options) -> Result<()> {
    if cpu {
        return cpu::run();
    }
    let (suite, peers) = (
        &beside_cub::Suite::new("keys", filters)?,
        Vec::from_iter((!no_torch).then(|| "torch".to_owned())),
    );
    let python = &mut Python::start(include_str!("../../peers/keys.py"), &peers)?;
    let len = seed.map_or(60_000_000, |seed| {
        random(1, seed, |bits| 60_000_000 + bits as usize % 40_000_000)[0]
    });
    let all_bins = seed.map_or(BINS.into(), |seed| {
        random(BINS.len(), seed, |bits| (4.0 * 7.5e6f32.powf(unit(bits))) as usize)
    });
    let [short, long] = [4, 8].map(|item_bytes| Group { suite, len, item_bytes });
    if long.wants("query-1") {
        query(&long)?;
    }
    for (kind, &bins) in ["uniform", "zipf", "sorted"]
        .into_iter()
        .flat_map(|kind| all_bins.iter().map(move |bins| (kind, bins)))
    {
        by_index::<u32>(&short, python, kind, bins)?;
        by_index::<u64>(&long, python, kind, bins)?;
        groups::run::<u32>(&short, kind, bins)?;
        groups::run::<u64>(&long, kind, bins)?;
    }
    for (kind, repeats) in [("uniform", 1), ("zipf", 1), ("sorted", 1), ("uniform", 1000)] {
        join::<u32>(&short, kind, repeats)?;
        join::<u64>(&long, kind, repeats)?;
    }
    for (mean, is_skewed) in [(1, false), (4, false), (30, false), (1000, false), (4, true)] {
        expand::<u32>(&short, mean, is_skewed)?;
        expand::<u64>(&long, mean, is_skewed)?;
    }
    for (ratio, keys) in [(1, len), (1, 1000), (1, 1 << 32), (10, len)] {
        sets::<u32>(&short, ratio, keys)?;
        sets::<u64>(&long, ratio, keys)?;
    }
    Ok(())
}
