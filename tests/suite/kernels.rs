//! Users' own kernels.

use crate::{assert_error, compose, on_best, then, words};
use warpiter::Error;
use warpiter::kernel::*;
use warpiter::prelude::*;

#[kernel]
fn places(output: &[Slot<[usize; 8]>]) {
    let (own, block, size, grid) =
        (thread::thread_idx(), thread::block_idx(), thread::block_dim(), thread::grid_dim());
    let Dim3 { x, y, z } = thread::index();
    let slot = (z * grid.y * size.y + y) * grid.x * size.x + x;
    output[slot].set([
        own.x,
        own.y,
        own.z,
        block.x,
        block.y,
        block.z,
        thread::rank(),
        warp::lane_id(),
    ]);
}

#[test]
fn threads_know_their_places() {
    on_best(|s| {
        let mut y = s.zeros(10 * 9 * 12)?;
        places(Launch::covering((6, 7, 9), (5, 3, 4)), &mut y).run(s)?;
        for (slot, found) in y.to_vec(s)?.into_iter().enumerate() {
            let (x, y, z) = (slot % 10, slot / 10 % 9, slot / 90);
            let rank = (z % 4 * 3 + y % 3) * 5 + x % 5;
            assert_eq!(found, [x % 5, y % 3, z % 4, x / 5, y / 3, z / 4, rank, rank % 32]);
        }
        Ok(())
    });
}

#[kernel]
fn folds(input: &[u32], output: &[Slot<[u32; 7]>], op: impl Fn(u32, u32) -> u32) {
    let value = input[thread::rank()];
    let (before, total) = block::exclusive_scan(value, 77, &op);
    output[thread::rank()].set([
        warp::inclusive_scan(value, &op),
        warp::exclusive_scan(value, 77, &op),
        warp::reduce(value, &op),
        block::inclusive_scan(value, &op),
        before,
        total,
        block::reduce(value, &op),
    ]);
}

#[test]
fn warps_and_blocks_of_any_shape_fold_in_order() {
    on_best(|s| {
        for block @ (x, y) in [(1, 1), (31, 1), (32, 1), (11, 3), (16, 16), (7, 100), (1024, 1)] {
            let host = words(1, x * y);
            let mut output = s.zeros(host.len())?;
            folds(Launch::new(1, block), &s.upload(&host)?, &mut output, compose()).run(s)?;
            let fold = |range: std::ops::Range<usize>| host[range].iter().copied().reduce(then);
            let after = |range| fold(range).map_or(77, |total| then(77, total));
            for (rank, found) in output.to_vec(s)?.into_iter().enumerate() {
                let (warp, all) = (rank / 32 * 32, 0..host.len());
                let [in_warp, of_warp, through, total] =
                    [warp..rank + 1, warp..all.end.min(warp + 32), 0..rank + 1, all.clone()]
                        .map(|range| fold(range).unwrap());
                assert_eq!(
                    found,
                    [
                        in_warp,
                        after(warp..rank),
                        of_warp,
                        through,
                        after(0..rank),
                        after(all),
                        total
                    ]
                );
            }
        }
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Reading {
    sensor: u8,
    value: f64,
}

#[kernel]
fn exchanges(readings: &[Slot<[Reading; 4]>], votes: &[Slot<[u32; 5]>]) {
    let rank = thread::rank();
    let own = Reading { sensor: rank as u8, value: rank as f64 };
    readings[rank].set([
        warp::shuffle(own, 3),
        warp::shuffle_up(own, 2),
        warp::shuffle_down(own, 5),
        warp::shuffle_xor(own, 1),
    ]);
    let (ballot, is_last) = (warp::ballot(rank.is_multiple_of(3)), rank == 39);
    votes[rank].set([
        ballot,
        warp::any(is_last) as u32,
        warp::all(!is_last) as u32,
        block::any(is_last) as u32,
        block::all(!is_last) as u32,
    ]);
}

#[test]
fn lanes_exchange_structs_and_votes() {
    on_best(|s| {
        let (mut readings, mut votes) = (s.zeros(40)?, s.zeros(40)?);
        exchanges(Launch::new(1, (8, 5)), &mut readings, &mut votes).run(s)?;
        for (rank, (readings, votes)) in
            readings.to_vec(s)?.into_iter().zip(votes.to_vec(s)?).enumerate()
        {
            let warp = rank / 32 * 32..(rank / 32 * 32 + 32).min(40);
            let within = |other: usize| if warp.contains(&other) { other } else { rank };
            let sources =
                [warp.start + 3, within(rank.wrapping_sub(2)), within(rank + 5), rank ^ 1];
            assert_eq!(
                readings,
                sources.map(|rank| Reading { sensor: rank as u8, value: rank as f64 })
            );
            let ballot =
                warp.clone().filter(|rank| rank % 3 == 0).map(|rank| 1 << (rank % 32)).sum();
            assert_eq!(votes, [ballot, u32::from(rank >= 32), u32::from(rank < 32), 1, 0]);
        }
        Ok(())
    });
}

const SIDE: usize = 8;

/// Threads outside the input return before the barrier.
#[kernel]
fn transposed<T: Float, const NEGATE: bool>(
    input: &NdSlice<T, 2>,
    output: &NdSlice<Slot<T>, 2>,
    scale: T,
    #[shared] tile: &[[Slot<T>; SIDE + 1]; SIDE],
) {
    let (own, block) = (thread::thread_idx(), thread::block_idx());
    let (top, left) = (block.y * SIDE, block.x * SIDE);
    let (from, to) =
        (input.get([top + own.y, left + own.x]), output.get([left + own.y, top + own.x]));
    if from.is_none() && to.is_none() {
        return;
    }
    if let Some(&item) = from {
        tile[own.y][own.x].set(item * if NEGATE { -scale } else { scale });
    }
    thread::sync_threads();
    if let Some(slot) = to {
        slot.set(tile[own.x][own.y].get());
    }
}

#[test]
fn a_generic_kernel_moves_a_view_through_shared_memory() {
    on_best(|s| {
        let (host, launch) = (
            (0..19 * 13).map(f64::from).collect::<Vec<_>>(),
            Launch::covering((13, 19), (SIDE, SIDE)),
        );
        let (x, mut y) = (s.upload(&host)?, s.zeros(host.len())?);
        let (from, to) = (
            x.view(Layout::row_major(&[19, 13])?)?.flip(1)?,
            y.view_mut(Layout::row_major(&[13, 19])?)?,
        );
        transposed::<_, true>(launch, from, to, 2.0).run(s)?;
        assert!(
            y.to_vec(s)?
                .into_iter()
                .eq((0..host.len()).map(|slot| -2.0 * host[slot % 19 * 13 + 12 - slot / 19]))
        );

        let (x, mut y) = (s.upload(&[f16::ONE; 2])?, s.zeros(2)?);
        let (from, mut to) =
            (x.view(Layout::row_major(&[1, 2])?)?, y.view_mut(Layout::row_major(&[2, 1])?)?);
        assert_error!(
            transposed::<_, false>(launch, from.clone().reshape(&[2])?, &mut to, f16::PI).run(s),
            WrongRank { asked: 2, rank: 1 }
        );
        transposed::<_, false>(launch, &from, to, f16::PI).run(s)?;
        assert_eq!(y.to_vec(s)?, [f16::PI; 2]);
        Ok(())
    });
}

#[kernel]
fn reversed_stretches<T, const N: usize>(
    input: impl Sequence<Item = T>,
    output: &[Slot<T>],
    fill: T,
    #[shared] stage: &Stage<T, N>,
) {
    let start = thread::block_idx().x * thread::block_dim().x * N;
    let mut items = stage.load(input, start, fill);
    items.reverse();
    stage.store(items, output, start);
}

#[test]
fn a_stage_loads_any_input_and_stores_any_length() {
    fn expected<T: Copy, const N: usize>(input: &[T], fill: T, len: usize) -> Vec<T> {
        (0..len).map(|slot| input.get(slot ^ (N - 1)).copied().unwrap_or(fill)).collect()
    }
    on_best(|s| {
        let host = words(2, 3000);
        let (x, mut y) = (s.upload(&host)?, s.zeros(3100)?);
        for (skip, threads) in [(0, 96), (1, 32), (3000, 64)] {
            reversed_stretches::<_, 8>(
                Launch::covering(400, threads),
                x.slice(skip..)?,
                y.slice_mut(skip % 2..)?,
                5,
            )
            .run(s)?;
            assert_eq!(
                y.to_vec(s)?[skip % 2..],
                expected::<_, 8>(&host[skip..], 5, 3100 - skip % 2)
            );
        }
        let columns = strided_iter(x.view(Layout::new(&[50, 60], &[1, 50], 0)?)?)
            .map(op!(|v| [v as u8, 1, 2]));
        let (host, mut y) = (columns.clone().to_vec().run(s)?, s.zeros(2999)?);
        reversed_stretches::<_, 2>(Launch::covering(1500, 128), columns.clone(), &mut y, [0; 3])
            .run(s)?;
        assert_eq!(y.to_vec(s)?, expected::<_, 2>(&host, [0; 3], 2999));
        assert_error!(
            reversed_stretches::<_, 2>(Launch::new(1, (16, 2)), columns, &mut y, [0; 3]).run(s),
            BadLaunch { .. }
        );
        Ok(())
    });
}

#[device]
mod counting {
    use warpiter::kernel::{Atomic, thread};

    /// Calls `work` with this thread's share of the indices below `len`.
    pub fn share(len: usize, work: impl Fn(usize)) {
        (thread::rank()..len).step_by(thread::block_dim().x).for_each(work);
    }

    pub fn flush(from: &[Atomic<u32>], to: &[Atomic<u32>]) {
        share(from.len(), |bin| _ = to[bin].fetch_add(from[bin].load()));
    }
}

#[kernel]
fn histogram(
    samples: impl Sequence<Item = usize>,
    bins: &[Atomic<u32>],
    #[shared] skipped: &Slot<u32>,
    #[shared] own: &[Atomic<u32>],
) {
    counting::share(own.len(), |bin| own[bin].store(0));
    counting::share(1, |_| skipped.set(0));
    thread::sync_threads();
    counting::share(samples.len(), |index| {
        match samples.item(index).and_then(|bin| own.get(bin)) {
            Some(bin) => _ = bin.fetch_add(1),
            None => _ = skipped.atomic().fetch_add(1),
        }
    });
    thread::sync_threads();
    counting::flush(own, bins);
    counting::share(1, |_| _ = bins[own.len()].fetch_add(skipped.get()));
}

#[test]
fn a_shared_slice_has_what_the_launch_gives_it() {
    on_best(|s| {
        let (host, count) = (words(3, 5000), s.upload(&[4000])?);
        let x = s.upload(&host)?;
        // The second is more than a kernel gets without asking.
        for len in [10, 15_000] {
            let (mut bins, mut expected) = (s.zeros(len + 1)?, vec![0; len + 1]);
            let samples = x.iter().map(op!(|v| v as usize % (len + 5))).take(&count);
            histogram(Launch::new(3, 100).shared_bytes(4 * len), samples, &mut bins).run(s)?;
            host[..4000].iter().for_each(|&v| expected[(v as usize % (len + 5)).min(len)] += 3);
            assert_eq!(bins.to_vec(s)?, expected);
        }
        Ok(())
    });
}

const FAILS_AT: u32 = line!() + 4;
#[kernel]
fn fails(output: &[Slot<u32>], last: usize) {
    thread::sync_threads();
    output[thread::index().x.min(last)].set(block::reduce(1, |a, b| a + b));
    thread::sync_threads();
}

#[test]
fn a_panic_names_its_line_and_the_next_launch_is_right() {
    on_best(|s| {
        let mut y = s.zeros(100)?;
        fails(Launch::new(4, 64), &mut y, 100).run(s)?;
        let Err(Error::Panic { location: Some(at), .. }) = y.to_vec(s) else {
            panic!("it did not fail")
        };
        assert_eq!((&*at.file, at.line), (file!(), FAILS_AT));
        // A kernel need not write every item, so only a job that does makes the buffer good.
        fill(&mut y, 0).run(s)?;
        fails(Launch::new(4, 64), &mut y, 99).run(s)?;
        assert_eq!(y.to_vec(s)?, [64; 100]);
        Ok(())
    });
}

#[test]
fn a_launch_is_checked_and_an_empty_one_does_nothing() {
    on_best(|s| {
        let mut y = s.zeros(0)?;
        let mut run = |launch| fails(launch, &mut y, 0).run(s);
        run(Launch::covering(0, 64))?;
        run(Launch::new((3, 0), 64))?;
        assert_error!(
            run(Launch::new(1, (32, 33))),
            LaunchTooLarge { asked: 1056, limit: 1024, .. }
        );
        assert_error!(run(Launch::new(1, (1, 1, 65))), LaunchTooLarge { asked: 65, limit: 64, .. });
        assert_error!(run(Launch::new((1, 65_536), 1)), LaunchTooLarge { limit: 65_535, .. });
        assert_error!(run(Launch::new(1 << 32, 1)), LaunchTooLarge { .. });
        assert_error!(run(Launch::new(1, 1).shared_bytes(usize::MAX)), LaunchTooLarge { .. });
        assert_error!(run(Launch::covering(1, 0)), BadLaunch { .. });
        assert_error!(run(Launch::new(3, 1).cluster(2)), BadLaunch { .. });
        s.synchronize()
    });
}
