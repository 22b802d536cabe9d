//! An op that panics never hangs a job or a thread, writes outside its outputs, or harms the next job.

use crate::everywhere;
use warpiter::kernel::*;
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// The items on each side of an output.
const GUARD: usize = 67;
const TRAP_LINE: u32 = line!() + 4;

#[device]
fn pass(v: u32, [first, end]: [u32; 2]) -> u32 {
    assert!(v < first || v >= end);
    v
}

#[kernel]
fn block_maxima(input: &[u32], bad: [u32; 2], maxima: &[Slot<u32>]) {
    let own = input.get(thread::index().x).map_or(0, |&v| pass(v, bad));
    let most = block::reduce(own, |a, b| a.max(b));
    if thread::rank() == 0 {
        maxima[thread::block_idx().x].set(most);
    }
}

/// Ops that panic at the items in a range.
#[derive(Clone, Copy)]
struct Bad([u32; 2]);

impl Bad {
    fn same(self) -> impl Op<(u32,), Out = u32> + Copy {
        let Self(bad) = self;
        op!(|v| pass(v, bad))
    }

    fn is_odd(self) -> impl Op<(u32,), Out = bool> + Copy {
        let Self(bad) = self;
        op!(|v| pass(v, bad) % 2 == 1)
    }

    fn max(self) -> impl Op<(u32, u32), Out = u32> + Copy {
        let Self(bad) = self;
        op!(|a, b| pass(a, bad).max(pass(b, bad)))
    }

    /// Also tells runs of three items apart.
    fn less(self) -> impl Op<(u32, u32), Out = bool> + Copy {
        let Self(bad) = self;
        op!(|a, b| pass(a, bad) / 3 < pass(b, bad) / 3)
    }

    fn equal(self) -> impl Op<(u32, u32), Out = bool> + Copy {
        let Self(bad) = self;
        op!(|a, b| pass(a, bad) / 3 == pass(b, bad) / 3)
    }
}

/// It reads items that are their own indices, and writes some of as many slots.
type Algorithm = fn(&Stream, Slice<'_, u32>, Bad, SliceMut<'_, u32>) -> Result<()>;

fn offsets(s: &Stream, len: usize) -> Result<Buffer<usize>> {
    s.upload(&[0, 3, 3, 40, len / 3, len - 2, len])
}

fn columns(x: Slice<'_, u32>) -> Result<warpiter::View<'_, u32>> {
    x.shaped(&[x.len() / 70, 70])?.permute(&[1, 0])
}

fn as_u32(y: SliceMut<'_, u32>) -> impl warpiter::Output<Item = usize> {
    TransformOutputIterator::new(op!(|index: usize| index as u32), y)
}

const MAPS: &[(&str, Algorithm)] = &[
    ("transform", |s, x, bad, y| transform(x.iter().map(bad.same()), y).run(s)),
    ("an output's op", |s, x, bad, y| {
        transform(x, TransformOutputIterator::new(bad.same(), y)).run(s)
    }),
    ("update", |s, x, bad, y| update(y, x, bad.max()).run(s)),
    ("transpose", |s, x, bad, y| transform(strided_iter(columns(x)?).map(bad.same()), y).run(s)),
    ("scatter", |s, x, bad, y| {
        transform(x, PermutationOutputIterator::new(y, x.iter().rev().map(bad.same()))).run(s)
    }),
    ("adjacent_difference", |s, x, bad, y| adjacent_difference(x, y, bad.max()).run(s)),
    ("for_each", |s, x, Bad(bad), y| {
        let cells = y.atomic();
        for_each(x.len(), op!(|i| cells[i].fetch_add(pass(x[i], bad)))).run(s)
    }),
    ("a kernel", |s, x, Bad(bad), y| {
        block_maxima(Launch::covering(x.len(), 128), x, bad, y).run(s)
    }),
];

const FOLDS: &[(&str, Algorithm)] = &[
    ("reduce", |s, x, bad, y| x.iter().reduce(bad.max()).store(y).run(s)),
    ("a commutative reduce", |s, x, bad, y| {
        x.iter().reduce(bad.max()).commutative().store(y).run(s)
    }),
    ("reduce_axes", |s, x, bad, y| {
        reduce_axes(columns(x)?, &[1], y.slice(..70)?, bad.max(), u32::MAX).run(s)
    }),
    ("argmax", |s, x, bad, y| {
        x.iter()
            .map(bad.same())
            .argmax()
            .store(TransformOutputIterator::new(op!(|(_, v): (usize, u32)| v), y))
            .run(s)
    }),
    ("any", |s, x, bad, y| {
        x.iter()
            .map(bad.same())
            .any(op!(|v| v == u32::MAX))
            .store(TransformOutputIterator::new(op!(|any: bool| any as u32), y))
            .run(s)
    }),
    ("segmented_reduce", |s, x, bad, y| {
        segmented_reduce(x, &offsets(s, x.len())?, y.slice(..6)?, bad.max(), u32::MAX).run(s)
    }),
    ("segmented_reduce_fixed", |s, x, bad, y| {
        segmented_reduce_fixed(x, 7, y.slice(..x.len() / 7)?, bad.max(), u32::MAX).run(s)
    }),
    ("reduce_by_key", |s, x, bad, y| {
        let keys = x.iter().map(op!(|v| v / 70));
        reduce_by_key(keys, x, DiscardIterator::new(), y, &mut s.zeros(1)?, bad.max()).run(s)
    }),
    ("run_length_encode", |s, x, bad, y| {
        run_length_encode(x, DiscardIterator::new(), as_u32(y), &mut s.zeros(1)?)
            .by(bad.equal())
            .run(s)
    }),
    ("histogram_even", |s, x, bad, y| {
        histogram_even(x.iter().map(bad.same()), y, 0..x.len() as u32).run(s)
    }),
    ("histogram_range", |s, x, bad, y| {
        histogram_range(x.iter().map(bad.same()), x.slice(..9)?, y.slice(..8)?).run(s)
    }),
];

const CHAINS: &[(&str, Algorithm)] = &[
    ("inclusive_scan", |s, x, bad, y| inclusive_scan(x, y, bad.max()).run(s)),
    ("exclusive_scan", |s, x, bad, y| exclusive_scan(x.iter().map(bad.same()), y, Sum, 1).run(s)),
    ("a scan in place", |s, x, bad, mut y| {
        y.copy_from(x).run(s).and_then(|()| inclusive_scan_in_place(y, bad.max()).run(s))
    }),
    ("a scan by key", |s, x, bad, y| inclusive_scan_by_key(x, x, y, Sum).by(bad.equal()).run(s)),
    ("a segmented scan", |s, x, bad, y| {
        inclusive_segmented_scan(x, &offsets(s, x.len())?, y, bad.max()).run(s)
    }),
    ("select", |s, x, bad, y| select(x, y, &mut s.zeros(1)?, bad.is_odd()).run(s)),
    ("select_flagged", |s, x, bad, y| {
        select_flagged(x, x.iter().map(bad.is_odd()), y, &mut s.zeros(1)?).run(s)
    }),
    ("partition", |s, x, bad, y| {
        y.split_at(x.len() / 2)
            .and_then(|(a, b)| partition(x, a, b, &mut s.zeros(1)?, bad.is_odd()).run(s))
    }),
    ("three_way_partition", |s, x, bad, y| {
        let (a, b) = y.split_at(x.len() / 2)?;
        let (rest, counts) = (DiscardIterator::new(), &mut s.zeros(2)?);
        three_way_partition(x, a, b, rest, counts, bad.is_odd(), op!(|v| v % 4 == 0)).run(s)
    }),
    ("unique", |s, x, bad, y| unique(x, y, &mut s.zeros(1)?).by(bad.equal()).run(s)),
    ("unique_by_key", |s, x, bad, y| {
        unique_by_key(x, x, DiscardIterator::new(), y, &mut s.zeros(1)?).by(bad.equal()).run(s)
    }),
];

const ORDERS: &[(&str, Algorithm)] = &[
    ("lower_bound", |s, x, bad, y| lower_bound(x, x, as_u32(y)).by(bad.less()).run(s)),
    ("upper_bound", |s, x, bad, y| upper_bound(x, x.iter().map(bad.same()), as_u32(y)).run(s)),
    ("merge", |s, x, bad, y| {
        merge(x.iter().map(bad.same()).step_by(2), x.iter().map(bad.same()).skip(1).step_by(2), y)
            .by(bad.less())
            .run(s)
    }),
    ("radix_sort", |s, x, bad, y| radix_sort(x, y).by_key(bad.same()).descending().run(s)),
    ("a radix sort in place", |s, x, bad, mut y| {
        y.copy_from(columns(x)?)
            .run(s)
            .and_then(|()| radix_sort_in_place(y).by_key(bad.same()).run(s))
    }),
    ("merge_sort", |s, x, bad, y| merge_sort(x.iter().rev(), y, bad.less()).run(s)),
    ("segmented_sort", |s, x, bad, y| {
        segmented_sort(x, &offsets(s, x.len())?, y).by_key(bad.same()).descending().run(s)
    }),
    ("argsort", |s, x, bad, y| argsort(x.iter().rev().map(bad.same()), y).run(s)),
    ("top_k", |s, x, bad, y| top_k(x, y.slice(..99)?).by_key(bad.same()).run(s)),
];

/// What the outputs are filled with. It is not an index.
const BLANK: u32 = 1 << 30;

fn check(s: &Stream, name: &str, algorithm: Algorithm, len: usize) -> Result<()> {
    let (indices, n, other) =
        ((0..len as u32).collect::<Vec<_>>(), len as u32, &s.device().stream()?);
    let run = |s: &Stream, x: &Buffer<u32>, bad| {
        let mut y = s.full(len + 2 * GUARD, BLANK)?;
        algorithm(s, x.as_slice(), Bad(bad), y.slice_mut(GUARD..GUARD + len)?).map(|()| y)
    };
    let (x, cpu) = (s.upload(&indices)?, &Device::cpu().stream()?);
    let expected = run(cpu, &cpu.upload(&indices)?, [0, 0])?.to_vec(cpu)?;
    let check_error = |result: Result<()>, bad| match result {
        Err(Error::Panic { location: Some(at), .. })
            if (&*at.file, at.line) == (file!(), TRAP_LINE) => {}
        other => panic!("{name} at {bad:?} gave {other:?}"),
    };
    for bad in [[0, 1], [n / 2, n / 2 + 1], [n - 1, n], [0, n]] {
        let (failed, next) = (run(s, &x, bad)?, run(s, &x, [0, 0])?);
        std::thread::scope(|scope| {
            scope.spawn(|| check_error(failed.to_vec(other).map(drop), bad));
            scope.spawn(|| s.record().and_then(|end| end.synchronize()).unwrap());
            check_error(s.synchronize(), bad);
        });
        assert!(next.to_vec(s)? == expected, "{name} is wrong after a panic at {bad:?}");
        assert_eq!(
            [failed.slice(..GUARD)?.to_vec(s)?, failed.slice(GUARD + len..)?.to_vec(s)?],
            [[BLANK; GUARD]; 2],
            "{name}"
        );
    }
    assert!(x.to_vec(s)? == indices, "{name} wrote its input");
    Ok(())
}

macro_rules! groups {
    ($($test:ident: $group:ident,)*) => {$(
        #[test]
        fn $test() {
            everywhere(|s| {
                let len = 70 * crate::sized(s, 30_011, if *s.device() == Device::emulated() { 131 } else { 601 });
                $group.iter().try_for_each(|&(name, algorithm)| check(s, name, algorithm, len))
            });
        }
    )*};
}
groups! {
    in_maps_and_kernels: MAPS,
    in_folds_and_histograms: FOLDS,
    in_scans_and_selections: CHAINS,
    in_searches_and_sorts: ORDERS,
}

#[test]
fn at_each_level_of_a_look_back() {
    everywhere(|s| {
        let len = 8192 * 34;
        let mut y = s.zeros(len)?;
        // These limits are passed in a thread, and between lanes, warps, tiles and groups of tiles.
        for limit in [1, 100, 3000, 20_000, 8192 * 32 - 1, len as u32 - 1, len as u32] {
            let capped = op!(|a: u32, b: u32| if a + b > limit { panic!() } else { a + b });
            inclusive_scan(ConstantIterator::new(1), &mut y, capped).run(s)?;
            assert_eq!(
                y.to_vec(s).ok().map(|y| y[len - 1]),
                (limit == len as u32).then_some(limit)
            );
        }
        Ok(())
    });
}
