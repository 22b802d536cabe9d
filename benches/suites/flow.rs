//! The `flow` suite: what a task costs the host, and graphs beside the same kernels on a stream.

#[path = "../../examples/conjugate_gradients/solver.rs"]
mod solver;

use crate::harness::{HEADER, Result, Work, median, random, row, unit};
use std::time::Instant;
use warpiter::prelude::*;

const ARRAYS: usize = 8;
/// Few enough tasks that the driver's queue never fills, so that the host is never waiting for the GPU.
const BATCH: usize = 250;

fn micros(work: impl FnOnce() -> warpiter::Result<()>) -> Result<f64> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed().as_secs_f64() * 1e6)
}

/// The median time of each, which take turns after one call to warm up.
fn in_turn<const N: usize>(rounds: usize, mut works: [Work<'_>; N]) -> Result<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..=rounds {
        for (work, times) in works.iter_mut().zip(&mut times) {
            let start = Instant::now();
            work()?;
            times.push(start.elapsed().as_secs_f64() * 1e6);
        }
    }
    Ok(times.map(|times| median(times[1..].to_vec())))
}

fn check(case: &str, holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(format!("{case} gave a wrong result").into()) }
}

fn resident_bytes() -> Result<usize> {
    let pages = std::fs::read_to_string("/proc/self/statm")?;
    Ok(pages.split(' ').nth(1).ok_or("no resident size")?.parse::<usize>()? * 4096)
}

fn mix(
    stream: &Stream,
    to: SliceMut<u32>,
    from: Slice<u32>,
    can_panic: bool,
) -> warpiter::Result<()> {
    if can_panic {
        let one = 1u32;
        update(to, from, op!(|to, from| to.wrapping_mul(3).wrapping_add(from) / one)).run(stream)
    } else {
        update(to, from, op!(|to, from| to.wrapping_mul(3).wrapping_add(from))).run(stream)
    }
}

/// The host time of a task that writes one array and reads another, beside that of its job on a stream. The bytes are the
/// growth of the process.
fn tasks(
    device: &Device,
    case: &str,
    backend: Backend,
    count: usize,
    pick: &dyn Fn(usize) -> [usize; 2],
) -> Result<()> {
    let (s, can_panic, resources) =
        (&device.stream()?, case.contains("fallible"), Resources::new());
    let arrays =
        || (0..ARRAYS as u32).map(|k| s.full(256, k + 1)).collect::<warpiter::Result<Vec<_>>>();
    let (mut ours, mut theirs, mut growth) = (Vec::new(), Vec::new(), 0);
    for _ in 0..(20_000 / count).max(2) + 1 {
        let (mut plain, mut imported, before) = (arrays()?, arrays()?, resident_bytes()?);
        let mut flow = Flow::builder().backend(backend).resources(&resources).on(device);
        let mut data = imported
            .iter_mut()
            .map(|array| flow.import_mut(array))
            .collect::<warpiter::Result<Vec<_>>>()?;
        let mut totals = [0.0; 2];
        for first in (0..count).step_by(BATCH) {
            let pairs = || (first..count.min(first + BATCH)).map(pick);
            totals[0] += micros(|| {
                pairs().try_for_each(|pair| {
                    let [to, from] = data.get_disjoint_mut(pair).expect("a pair has two arrays");
                    flow.task((to, &*from), |s, (to, from)| mix(s, to, from, can_panic))
                })?;
                flow.submit()
            })?;
            // This lets the GPU catch up, and tells the flow nothing.
            flow.fence()?.record()?.synchronize()?;
            totals[1] += micros(|| {
                pairs().try_for_each(|pair| {
                    let [to, from] = plain.get_disjoint_mut(pair).expect("a pair has two arrays");
                    mix(s, to.as_slice_mut(), from.as_slice(), can_panic)
                })
            })?;
            s.synchronize()?;
        }
        growth = resident_bytes()?.saturating_sub(before);
        flow.finalize()?;
        for (a, b) in plain.iter().zip(&imported) {
            check(case, a.to_vec(s)? == b.to_vec(s)?)?;
        }
        ours.push(totals[0] / count as f64);
        theirs.push(totals[1] / count as f64);
    }
    let [ours, theirs] = [ours, theirs].map(|times| median(times[1..].to_vec()));
    row("flow", &format!("task/{case}/{count}"), growth, ours, Some(("stream", theirs)), None);
    Ok(())
}

/// The time of a pass, beside loops on the host that wait for each dot product, or only for the residual.
fn conjugate_gradients(device: &Device, side: u32) -> Result<()> {
    const LIMIT: f64 = 1e-12;
    const MOST: u32 = 10_000;
    let (s, len) = (&device.stream()?, (side * side) as usize);
    let items = random(len, 1, |bits| f64::from(unit(bits)));
    let (b, mut flow, mut solved) = (s.upload(&items)?, Flow::new(device), None);
    let rhs = flow.import(&items)?;
    let graph = flow.record(|flow| {
        solver::solve(flow, &rhs, side, LIMIT, MOST.into()).map(|result| solved = Some(result))
    })?;
    let mut results = [None, None];
    let host_loop = |waits_twice: bool| -> Result<(Buffer<f64>, u32)> {
        let (mut x, mut r, mut p, mut q) =
            (s.zeros(len)?, s.zeros(len)?, s.zeros(len)?, s.zeros(len)?);
        let (mut rr, mut old, mut pq) = (s.zeros(1)?, s.zeros(1)?, s.zeros(1)?);
        let dot = |a: &Buffer<f64>, b: &Buffer<f64>| {
            a.iter().zip(b).map(op!(|(a, b)| a * b)).sum().run(s)
        };
        transform((&b, &b), (&mut r, &mut p)).run(s)?;
        solver::dot(s, b.as_slice(), b.as_slice(), rr.as_slice_mut())?;
        let (mut residual, mut passes) = (rr.to_vec(s)?[0], 0);
        while residual > LIMIT && passes < MOST {
            solver::apply(s, side, p.as_slice(), q.as_slice_mut())?;
            if waits_twice {
                let alpha = residual / dot(&p, &q)?;
                update(
                    (&mut x, &mut r),
                    (&p, &q),
                    op!(|(x, r), (p, q)| (x + alpha * p, r - alpha * q)),
                )
                .run(s)?;
                let before = std::mem::replace(&mut residual, dot(&r, &r)?);
                let beta = residual / before;
                update(&mut p, &r, op!(|p, r| r + beta * p)).run(s)?;
            } else {
                std::mem::swap(&mut rr, &mut old);
                solver::dot(s, p.as_slice(), q.as_slice(), pq.as_slice_mut())?;
                solver::advance(
                    s,
                    (x.as_slice_mut(), r.as_slice_mut()),
                    [&p, &q, &old, &pq].map(Buffer::as_slice),
                )?;
                solver::dot(s, r.as_slice(), r.as_slice(), rr.as_slice_mut())?;
                solver::turn(s, p.as_slice_mut(), [&r, &rr, &old].map(Buffer::as_slice))?;
                residual = rr.to_vec(s)?[0];
            }
            passes += 1;
        }
        Ok((x, passes))
    };
    let [first, second] = &mut results;
    let times = in_turn(
        9,
        [
            &mut || Ok(flow.launch(&graph).and_then(|()| flow.synchronize())?),
            &mut || host_loop(true).map(|result| *first = Some(result)),
            &mut || host_loop(false).map(|result| *second = Some(result)),
        ],
    )?;
    let (x, passes) = solved.ok_or("nothing was recorded")?;
    let solves = |x: Vec<f64>| {
        (0..side * side).all(|k| (solver::laplacian(&x, side, k) - items[k as usize]).abs() < 1e-5)
    };
    let ours = times[0] / f64::from(flow.wait(&passes)?[0]);
    check("cg", solves(flow.wait(&x)?))?;
    for ((peer, time), (x, passes)) in
        ["two waits", "one wait"].into_iter().zip(&times[1..]).zip(results.into_iter().flatten())
    {
        check(peer, solves(x.to_vec(s)?))?;
        row("flow", &format!("cg/{len}"), 0, ours, Some((peer, time / f64::from(passes))), None);
    }
    Ok(())
}

/// One kernel, then some branches of so many kernels each, then one that joins them. The time is from making the flow to
/// the end of its work.
fn fork_join(device: &Device, [branches, depth, len]: [usize; 3], is_varied: bool) -> Result<()> {
    let (s, resources) = (&device.stream()?, Resources::new());
    let arrays =
        || (0..=branches as u32).map(|k| s.full(len, k)).collect::<warpiter::Result<Vec<_>>>();
    let (mut plain, mut imported, mut rounds) = (arrays()?, arrays()?, [0, 0]);
    let scale = |s: &Stream, to: SliceMut<u32>, from: Slice<u32>, k: u32| {
        update(to, from, op!(|to, from| to.wrapping_mul(k).wrapping_add(from))).run(s)
    };
    let start = |s: &Stream, root: SliceMut<u32>, k: u32| {
        update(root, ConstantIterator::new(k), Sum).run(s)
    };
    let join = |s: &Stream, root: SliceMut<u32>, [a, b]: [Slice<u32>; 2]| {
        update(root, (a, b), op!(|root, (a, b)| root ^ a.wrapping_add(b))).run(s)
    };
    let factor = |round: &mut u32| {
        *round += u32::from(is_varied);
        3 + 2 * *round
    };
    let [our_round, their_round] = &mut rounds;
    let [ours, theirs] = in_turn(
        2000,
        [
            &mut || {
                let (k, mut flow) = (
                    factor(our_round),
                    Flow::builder().backend(Backend::Graph).resources(&resources).on_stream(s)?,
                );
                let mut data = imported
                    .iter_mut()
                    .map(|array| flow.import_mut(array))
                    .collect::<warpiter::Result<Vec<_>>>()?;
                let (root, leaves) = data.split_first_mut().ok_or("no root")?;
                flow.task(&mut *root, |s, root| start(s, root, k))?;
                for leaf in &mut *leaves {
                    (0..depth).try_for_each(|_| {
                        flow.task((&mut *leaf, &*root), |s, (leaf, root)| scale(s, leaf, root, k))
                    })?;
                }
                flow.task((root, Vec::from_iter(&*leaves)), |s, (root, leaves)| {
                    join(s, root, [leaves[0], leaves[branches - 1]])
                })?;
                Ok(flow.finalize()?)
            },
            &mut || {
                let (k, (root, leaves)) =
                    (factor(their_round), plain.split_first_mut().ok_or("no root")?);
                start(s, root.as_slice_mut(), k)?;
                for leaf in &mut *leaves {
                    (0..depth)
                        .try_for_each(|_| scale(s, leaf.as_slice_mut(), root.as_slice(), k))?;
                }
                join(
                    s,
                    root.as_slice_mut(),
                    [leaves[0].as_slice(), leaves[branches - 1].as_slice()],
                )?;
                Ok(s.synchronize()?)
            },
        ],
    )?;
    for (a, b) in plain.iter().zip(&imported) {
        check("fork-join", a.to_vec(s)? == b.to_vec(s)?)?;
    }
    let case =
        format!("fork-join/{branches}x{depth}/{len}{}", if is_varied { "/new-values" } else { "" });
    row("flow", &case, 0, ours, Some(("stream", theirs)), None);
    Ok(())
}

pub fn run(prefix: &str) -> Result<()> {
    let (device, wants) = (&Device::cuda(0)?, |case: &str| case.starts_with(prefix));
    eprintln!("on {device}");
    println!("{HEADER}");
    let bits = random(100_000, 2, |bits| (bits >> 20) as usize);
    let (chain, periodic) =
        (|_| [0, 1], |k: usize| [1 + k % 5, if k.is_multiple_of(5) { 5 } else { 1 }]);
    let any = |k: usize| {
        [bits[k] % ARRAYS, (bits[k] % ARRAYS + 1 + bits[k] / ARRAYS % (ARRAYS - 1)) % ARRAYS]
    };
    type Pick<'a> = &'a dyn Fn(usize) -> [usize; 2];
    let cases: [(&str, Backend, Pick<'_>); 7] = [
        ("streams/chain", Backend::Streams, &chain),
        ("streams/fan", Backend::Streams, &periodic),
        ("streams/random", Backend::Streams, &any),
        ("streams/random-fallible", Backend::Streams, &any),
        ("graph/chain", Backend::Graph, &chain),
        ("graph/fan", Backend::Graph, &periodic),
        ("graph/random", Backend::Graph, &any),
    ];
    for (case, backend, pick) in cases.into_iter().filter(|_| wants("task")) {
        [1000, 10_000, 100_000]
            .into_iter()
            .try_for_each(|count| tasks(device, case, backend, count, pick))?;
    }
    [256, 100, 1024]
        .into_iter()
        .filter(|_| wants("cg"))
        .try_for_each(|side| conjugate_gradients(device, side))?;
    for shape in [[2, 1, 1 << 12], [4, 1, 1 << 12], [3, 2, 1 << 16], [8, 2, 1 << 12]]
        .into_iter()
        .filter(|_| wants("fork-join"))
    {
        [false, true].into_iter().try_for_each(|is_varied| fork_join(device, shape, is_varied))?;
    }
    Ok(())
}
