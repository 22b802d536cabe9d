//! The same jobs on the CPU, beside plain loops on one thread. Those use the standard library's `HashMap` and `HashSet`.

use crate::harness::{HEADER, Result, random, row};
use std::collections::{HashMap, HashSet};
use std::time::Instant;
use warpiter::prelude::*;

const ROWS: usize = 20_000_000;

fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let (start, result) = (Instant::now(), work());
    (start.elapsed().as_secs_f64() * 1e6, result)
}

/// Prints our median of three runs beside one of the loop, and gives the loop's result.
fn compare<T>(
    case: &str,
    bytes: usize,
    mut ours: impl FnMut() -> warpiter::Result<()>,
    theirs: impl FnOnce() -> T,
) -> Result<T> {
    let mut times = Vec::new();
    for _ in 0..3 {
        let (time, outcome) = timed(&mut ours);
        outcome.map(|()| times.push(time))?;
    }
    times.sort_by(f64::total_cmp);
    let (time, result) = timed(theirs);
    row("keys", &format!("cpu/{case}"), bytes, times[1], Some(("loop", time)), None);
    Ok(result)
}

fn check(is_right: bool) -> Result<()> {
    if is_right { Ok(()) } else { Err("our output is wrong".into()) }
}

fn groups(s: &Stream, groups: usize) -> Result<()> {
    let (keys, values) =
        (random(ROWS, 1, |bits| bits % groups as u64), random(ROWS, 2, |bits| bits as u32 % 100));
    let (x, y) = (Slice::from_host(&keys), Slice::from_host(&values));
    let sums = || {
        let mut sums = HashMap::<u64, u32>::new();
        keys.iter().zip(&values).for_each(|(&key, value)| *sums.entry(key).or_default() += value);
        sums
    };
    let (mut table, mut found, mut once, mut count) =
        (s.zeros(groups)?, s.zeros(groups)?, s.zeros(groups)?, s.zeros(1)?);
    let ours = || {
        fill(&mut table, 0)
            .run(s)
            .and_then(|()| x.iter().zip(y).reduce_by_index(&mut table, Sum).run(s))
    };
    let expected = compare(&format!("by-index/{groups}"), 12 * ROWS, ours, sums)?;
    check(
        (0..)
            .zip(table.to_vec(s)?)
            .all(|(key, sum)| sum == expected.get(&key).copied().unwrap_or(0)),
    )?;
    let ours = || x.iter().zip(y).group_reduce(Sum).store(&mut found, &mut count).run(s);
    let expected = compare(&format!("group-reduce/{groups}"), 12 * ROWS, ours, sums)?;
    let found = found.iter().take(&count).to_vec().run(s)?;
    check(found.len() == expected.len() && HashMap::from_iter(found) == expected)?;
    let ours = || x.iter().distinct().store(&mut once, &mut count).run(s);
    let expected = compare(&format!("distinct/{groups}"), 8 * ROWS, ours, || {
        let mut seen = HashSet::new();
        keys.iter().for_each(|&key| _ = seen.insert(key));
        seen
    })?;
    let once = once.iter().take(&count).to_vec().run(s)?;
    check(once.len() == expected.len() && HashSet::from_iter(once) == expected)
}

fn join(s: &Stream) -> Result<()> {
    let [right, left] =
        [ROWS / 4, ROWS].map(|len| random(len, len as u64, |bits| bits % (ROWS / 4) as u64));
    let (mut pairs, mut count) = (s.zeros(2 * ROWS)?, s.zeros(1)?);
    let ours = || {
        HashIndex::build(Slice::from_host(&right))
            .run(s)?
            .join(Slice::from_host(&left))
            .store(&mut pairs, &mut count)
            .run(s)
    };
    let expected = compare("join", 26 * ROWS, ours, || {
        let mut index = HashMap::<u64, Vec<usize>>::new();
        right.iter().enumerate().for_each(|(row, &key)| index.entry(key).or_default().push(row));
        let matches =
            left.iter().enumerate().filter_map(|(place, key)| Some((place, index.get(key)?)));
        matches
            .flat_map(|(place, rows)| rows.iter().map(move |&row| (place, row)))
            .collect::<Vec<_>>()
    })?;
    check(pairs.iter().take(&count).to_vec().run(s)? == expected)
}

fn expand(s: &Stream) -> Result<()> {
    let runs = random(ROWS / 4, 1, |bits| ((bits >> 32) as u32, bits as u32 % 9));
    let (mut items, mut count, mut expected) = (s.zeros(2 * ROWS)?, s.zeros(1)?, vec![1; 2 * ROWS]);
    let ours = || {
        Slice::from_host(&runs)
            .iter()
            .expand(op!(|(_, n)| n))
            .map(op!(|((v, _), _)| v))
            .store(&mut items, &mut count)
            .run(s)
    };
    compare("expand", 6 * ROWS, ours, || {
        expected.clear();
        runs.iter().for_each(|&(v, n)| expected.extend(std::iter::repeat_n(v, n as usize)));
    })?;
    check(items.iter().take(&count).to_vec().run(s)? == expected)
}

fn intersection(s: &Stream) -> Result<()> {
    let [a, b] = [1, 2].map(|seed| {
        (0u64..)
            .zip(random(ROWS, seed, |bits| bits >> 9 & 1))
            .filter(|pair| pair.1 == 1)
            .map(|pair| pair.0)
            .collect::<Vec<_>>()
    });
    let (mut both, mut count) = (s.zeros(a.len())?, s.zeros(1)?);
    let ours = || {
        set_intersection(Slice::from_host(&a), Slice::from_host(&b), &mut both, &mut count).run(s)
    };
    let expected = compare("set_intersection", 10 * ROWS, ours, || {
        let others: HashSet<_> = b.iter().collect();
        a.iter().filter(|key| others.contains(key)).copied().collect::<Vec<_>>()
    })?;
    check(both.iter().take(&count).to_vec().run(s)? == expected)
}

pub fn run() -> Result<()> {
    println!("{HEADER}");
    let s = &Device::cpu().stream()?;
    [4, 1000, 250_000, 10_000_000].into_iter().try_for_each(|count| groups(s, count))?;
    join(s).and_then(|()| expand(s)).and_then(|()| intersection(s))
}
