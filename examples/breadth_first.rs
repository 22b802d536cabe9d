//! Breadth-first search of a skewed graph. The whole search is one graph launch, with its loop on the device.

use std::collections::VecDeque;
use warpiter::Result;
use warpiter::prelude::*;

const UNSEEN: u32 = u32::MAX;

/// Where each vertex's edges start, and the edges. The vertex of rank `r` has about `1 / r` of them.
fn skewed(vertices: usize) -> (Vec<usize>, Vec<u32>) {
    let (mut starts, mut edges, mut state) = (vec![0], Vec::new(), 1u64);
    for vertex in 0..vertices {
        let degree = vertex % 4 + vertices / 4 / (vertex + 1);
        edges.extend((0..degree).map(|_| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            ((state >> 32) % vertices as u64) as u32
        }));
        starts.push(edges.len());
    }
    (starts, edges)
}

/// Each vertex's distance from `root`.
fn search(device: &Device, starts: &[usize], edges: &[u32], root: u32) -> Result<Vec<u32>> {
    let (mut flow, vertices) = (Flow::new(device), starts.len() - 1);
    let (starts, edges) = (flow.import(starts)?, flow.import(edges)?);
    let mut levels = flow.full(&[vertices], UNSEEN)?;
    let (mut frontier, mut size) = (flow.full(&[vertices], root)?, flow.full(&[1], 1usize)?);
    let (mut next, mut found) = (flow.full(&[vertices], 0u32)?, flow.full(&[1], 0usize)?);
    flow.task(&mut levels, |stream, levels| {
        fill(levels.slice(root as usize..=root as usize)?, 0).run(stream)
    })?;
    flow.repeat_while(vertices as u64, |flow| {
        let (graph, new) = ((&starts, &edges), (&mut levels, &mut next, &mut found));
        flow.task(
            (graph, (&frontier, &size), new),
            |stream, ((starts, edges), (frontier, size), (levels, next, found))| {
                let (levels, next, found) = (levels.atomic(), next.atomic(), found.atomic());
                frontier
                    .iter()
                    .take(size)
                    .cast::<usize>()
                    .expand(op!(|v| starts[v + 1] - starts[v]))
                    .map(op!(|(v, k)| (v, edges[starts[v] + k])))
                    .for_each(op!(|(v, w)| {
                        if levels[w as usize].compare_exchange(UNSEEN, levels[v].load() + 1).is_ok()
                        {
                            next[found[0].fetch_add(1)].store(w);
                        }
                    }))
                    .run(stream)
            },
        )?;
        flow.task(
            (&next, &mut found, &mut frontier, &mut size),
            |stream, (next, found, frontier, size)| {
                transform(next.iter().take(found.as_slice()), frontier).run(stream)?;
                transform(&found, size).run(stream)?;
                fill(found, 0).run(stream)
            },
        )?;
        flow.continue_if((&size).map(op!(|size| size > 0)))
    })?;
    flow.wait(&levels)
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let (vertices, root) = (if device.is_cuda() { 4_000_000 } else { 100_000 }, 1001);
    let (starts, edges) = skewed(vertices);
    let levels = search(&device, &starts, &edges, root as u32)?;

    let (mut expected, mut queue) = (vec![UNSEEN; vertices], VecDeque::from([root]));
    expected[root] = 0;
    while let Some(v) = queue.pop_front() {
        for w in edges[starts[v]..starts[v + 1]].iter().map(|&w| w as usize) {
            if expected[w] == UNSEEN {
                expected[w] = expected[v] + 1;
                queue.push_back(w);
            }
        }
    }
    let seen = || levels.iter().filter(|&&level| level != UNSEEN);
    assert!(levels == expected && seen().count() > vertices / 2);
    println!(
        "{} of {vertices} vertices are within {:?} steps, on {device}",
        seen().count(),
        seen().max().unwrap_or(&0)
    );
    Ok(())
}
