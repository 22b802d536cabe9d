//! Every algorithm gives the same in the body of a loop as it does on a stream.

use super::devices;
use crate::words;
use warpiter::Result;
use warpiter::kernel::*;
use warpiter::prelude::*;

#[kernel]
fn block_sums(input: &[u32], sums: &[Slot<u32>]) {
    let own = input.get(thread::index().x).copied().unwrap_or(0);
    let sum = block::reduce(own, |a, b| a.wrapping_add(b));
    if thread::rank() == 0 {
        sums[thread::block_idx().x].set(sum);
    }
}

/// It reads the first, and writes some of the second, which is as long.
type Algorithm = fn(&Stream, Slice<'_, u32>, SliceMut<'_, u32>) -> Result<()>;

fn keys(s: &Stream, x: Slice<'_, u32>) -> Result<Buffer<u32>> {
    let mut keys = s.zeros(x.len())?;
    transform(x.iter().map(op!(|v| v >> 30)), &mut keys).run(s).map(|()| keys)
}

fn sorted(s: &Stream, x: Slice<'_, u32>) -> Result<Buffer<u32>> {
    let mut sorted = s.zeros(x.len())?;
    radix_sort(x, &mut sorted).run(s).map(|()| sorted)
}

fn offsets(s: &Stream, len: usize) -> Result<Buffer<usize>> {
    s.upload(&[0, 3, 3, len / 3, len - 1, len])
}

fn indices(
    s: &Stream,
    y: SliceMut<'_, u32>,
    job: impl FnOnce(&mut Buffer<usize>) -> Result<()>,
) -> Result<()> {
    let mut found = s.zeros(y.len())?;
    job(&mut found)?;
    transform(found.iter().cast(), y).run(s)
}

const ALGORITHMS: [(&str, Algorithm); 31] = [
    ("copy", |s, x, mut y| y.copy_from(x).run(s)),
    ("transpose", |s, x, y| {
        transform(x.view(Layout::new(&[10, x.len() / 10], &[1, 10], 0)?)?, y).run(s)
    }),
    ("fused transpose", |s, x, y| {
        transform(
            strided_iter(x.view(Layout::new(&[10, x.len() / 10], &[1, 10], 0)?)?).map(op!(|v| !v)),
            y,
        )
        .run(s)
    }),
    ("copy_within", |s, x, mut y| {
        let (line, len) = (Layout::row_major(&[x.len()])?, x.len());
        y.copy_from(x).run(s)?;
        y.copy_within(line.slice(0, ..len - 5, 1)?, line.slice(0, 5.., 1)?).run(s)
    }),
    ("reduce", |s, x, y| reduce_into(x, y, crate::compose(), x.len(), 3).run(s)),
    ("reduce a view", |s, x, y| {
        strided_iter(x.view(Layout::new(&[5, x.len() / 10], &[2, 10], 0)?)?).sum().store(y).run(s)
    }),
    ("reduce_axes", |s, x, y| {
        reduce_axes(x.view(Layout::row_major(&[x.len() / 10, 10])?)?, &[0], y.slice(..10)?, Sum, 0)
            .run(s)
    }),
    ("any", |s, x, y| {
        let mut found = s.zeros(1)?;
        x.iter().any(op!(|v| v % 4099 == 0)).store(&mut found).run(s)?;
        transform(found.iter().map(op!(|found| found as u32 + 1)), y.slice(..1)?).run(s)
    }),
    ("inclusive_scan", |s, x, y| inclusive_scan(x, y, Sum).run(s)),
    ("exclusive_scan_in_place", |s, x, mut y| {
        y.copy_from(x).run(s).and_then(|()| exclusive_scan_in_place(y, Sum, 1).run(s))
    }),
    ("scan_by_key", |s, x, y| inclusive_scan_by_key(&keys(s, x)?, x, y, Sum).run(s)),
    ("segmented_scan", |s, x, y| inclusive_segmented_scan(x, &offsets(s, x.len())?, y, Sum).run(s)),
    ("select", |s, x, y| {
        let (mut kept, mut count) = (s.zeros(x.len())?, s.zeros(1)?);
        select(x, &mut kept, &mut count, op!(|v| v % 3 == 0)).run(s)?;
        kept.iter().take(&count).sum().store(y).run(s)
    }),
    ("partition", |s, x, y| {
        partition(x, y, &mut s.zeros(x.len())?, &mut s.zeros(1)?, op!(|v| v % 3 == 0)).run(s)
    }),
    ("unique", |s, x, y| unique(&keys(s, x)?, y, &mut s.zeros(1)?).run(s)),
    ("reduce_by_key", |s, x, y| {
        reduce_by_key(&keys(s, x)?, x, &mut s.zeros(x.len())?, y, &mut s.zeros(1)?, Sum).run(s)
    }),
    ("run_length_encode", |s, x, y| {
        indices(s, y, |lengths| {
            run_length_encode(&keys(s, x)?, &mut s.zeros(x.len())?, lengths, &mut s.zeros(1)?)
                .run(s)
        })
    }),
    ("segmented_reduce", |s, x, y| {
        segmented_reduce(x, &offsets(s, x.len())?, y.slice(..5)?, Sum, 0).run(s)
    }),
    ("segmented_reduce_fixed", |s, x, y| {
        segmented_reduce_fixed(x, 10, y.slice(..x.len() / 10)?, Sum, 0).run(s)
    }),
    ("histogram_even", |s, x, y| histogram_even(x, y.slice(..100)?, 0..u32::MAX).run(s)),
    ("adjacent_difference", |s, x, y| adjacent_difference(x, y, BitXor).run(s)),
    ("lower_bound", |s, x, y| indices(s, y, |found| lower_bound(&sorted(s, x)?, x, found).run(s))),
    ("merge", |s, x, y| {
        let half = x.len() / 2;
        merge(&sorted(s, x.slice(..half)?)?, &sorted(s, x.slice(half..)?)?, y).run(s)
    }),
    ("radix_sort", |s, x, y| radix_sort(x, y).descending().run(s)),
    ("radix_sort_in_place", |s, x, mut y| {
        y.copy_from(x).run(s).and_then(|()| radix_sort_in_place(y).run(s))
    }),
    ("merge_sort", |s, x, y| merge_sort(x, y, Less).run(s)),
    ("segmented_sort", |s, x, y| segmented_sort(x, &offsets(s, x.len())?, y).run(s)),
    ("argsort", |s, x, y| argsort(x, y).run(s)),
    ("top_k", |s, x, y| top_k(x, y.slice(..50)?).run(s)),
    ("for_each", |s, x, y| {
        let cells = y.atomic();
        for_each(
            x.len(),
            op!(|i| {
                cells[x[i] as usize % 97].fetch_add(1);
            }),
        )
        .run(s)
    }),
    ("kernel", |s, x, y| block_sums(Launch::covering(x.len().min(2000), 64), x, y).run(s)),
];

/// Stirs the algorithm's result into its next input.
fn pass(
    s: &Stream,
    algorithm: Algorithm,
    x: SliceMut<'_, u32>,
    mut y: SliceMut<'_, u32>,
) -> Result<()> {
    algorithm(s, x.as_slice(), y.reborrow())?;
    update(x, &y, op!(|x, y| (x ^ y).wrapping_mul(0x9e37_79b1).wrapping_add(x >> 7))).run(s)
}

#[test]
fn every_algorithm_can_be_replayed_in_a_while_loop() -> Result<()> {
    for device in devices() {
        let (s, mut flow) = (&device.stream()?, Flow::new(&device));
        let both = [3000, crate::sized(s, 3_000_010, 40_010)];
        let lengths = if device.is_cuda() {
            &both[..]
        } else if device == Device::cpu() {
            &both[1..]
        } else {
            &both[..1]
        };
        for (&len, (name, algorithm)) in
            lengths.iter().flat_map(|len| ALGORITHMS.map(|algorithm| (len, algorithm)))
        {
            let start = words(len as u64, len);
            let (mut x, mut y) = (s.upload(&start)?, s.zeros(len)?);
            (0..4).try_for_each(|_| pass(s, algorithm, x.as_slice_mut(), y.as_slice_mut()))?;

            let (mut a, mut b) = (flow.empty(&[len])?, flow.full(&[len], 0)?);
            flow.task(a.write(), |s, mut a| a.copy_from(&start).run(s))?;
            let graph = flow.record(|flow| {
                let mut passes = flow.full(&[1], 0)?;
                flow.repeat_while(9, |flow| {
                    flow.task((&mut a, &mut b), |s, (a, b)| pass(s, algorithm, a, b))?;
                    super::add(flow, &mut passes, 1)?;
                    flow.continue_if(passes.map(op!(|passes| passes < 2)))
                })
            })?;
            (0..2).try_for_each(|_| flow.launch(&graph))?;
            let expected = y.to_vec(s)?;
            assert!(expected.iter().any(|&item| item != 0), "{name} wrote nothing");
            assert!(
                flow.wait(&a)? == x.to_vec(s)? && flow.wait(&b)? == expected,
                "{name} of {len} on {device}"
            );
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_graph_keeps_launch_attributes_and_moves_more_than_four_gibibytes() {
    const RANK: &str = ".version 7.8\n.target sm_90\n.address_size 64
.visible .entry rank(.param .u64 to) {
    .reg .u64 a; .reg .u32 block, own;
    ld.param.u64 a, [to]; mov.u32 block, %ctaid.x; mad.wide.u32 a, block, 4, a; mov.u32 own, %cluster_ctarank; st.u32 [a], own;
}";
    super::on_gpu(|device| {
        let (len, mut flow) =
            ((5usize << 30) / 4, Flow::builder().backend(Backend::Graph).on(device));
        let (ones, mut copy, mut total) =
            (flow.full(&[len], 1u32)?, flow.empty(&[len])?, flow.empty(&[1])?);
        flow.repeat(2, |flow| {
            flow.task((&ones, copy.write()), |s, (ones, mut copy)| {
                let mut zeros = s.zeros(len)?;
                update(&mut zeros, ones, Sum).run(s)?;
                copy.copy_from(&zeros).run(s)
            })
        })?;
        flow.task((&copy, total.write()), |s, (copy, total)| {
            copy.iter().sum().store(total).run(s)
        })?;
        assert_eq!(flow.wait(&total)?, [len as u32]);

        flow.task((&ones, &mut total), |s, (ones, total)| {
            block_sums(Launch::new(1, 64).cooperative(), ones, total).run(s)
        })?;
        assert_eq!(flow.wait(&total)?, [64]);
        // Older GPUs have no clusters.
        let Ok(module) = warpiter::foreign::Module::load(device, RANK) else { return Ok(()) };
        let (rank, mut ranks) = (module.kernel("rank")?, flow.full(&[6], 9u32)?);
        // SAFETY: there is an item for each block.
        flow.task(&mut ranks, |s, ranks| unsafe {
            rank.launch(Launch::new(6, 1).cluster(3), (ranks,)).run(s)
        })?;
        // The recording keeps the module.
        drop((module, rank));
        assert_eq!(flow.wait(&ranks)?, [0, 1, 2, 0, 1, 2]);
        Ok(())
    });
}
