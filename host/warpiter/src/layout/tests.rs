//! Layout arithmetic against nested loops.

use super::copy_plan::{CopyPlan, Method};
use super::*;
use proptest::prelude::*;
use std::collections::BTreeSet;

fn walk<const N: usize>(
    start: [isize; N],
    axes: impl Iterator<Item = (usize, [isize; N])>,
) -> Vec<[isize; N]> {
    axes.fold(vec![start], |outer, (extent, strides)| {
        let along = |at: [isize; N]| {
            (0..extent as isize)
                .map(move |i| std::array::from_fn(|side| at[side] + i * strides[side]))
        };
        outer.into_iter().flat_map(along).collect()
    })
}

fn positions(layout: &Layout) -> Vec<isize> {
    walk([layout.offset], layout.axes().map(|(extent, stride)| (extent, [stride]))).concat()
}

fn pairs() -> impl Strategy<Value = [Layout; 2]> {
    proptest::collection::vec((1..5usize, -13..14isize, -13..14isize), 0..5).prop_map(|axes| {
        let (shape, from, to): (Vec<_>, Vec<_>, Vec<_>) = axes.into_iter().collect();
        [from, to].map(|strides| Layout::new(&shape, &strides, 200).unwrap())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn overlap_and_span_are_exact([layout, _] in pairs()) {
        let distinct: BTreeSet<_> = positions(&layout).into_iter().collect();
        prop_assert_eq!(layout.check_distinct().is_ok(), distinct.len() == layout.len());
        prop_assert_eq!(layout.reach, (*distinct.first().unwrap(), *distinct.last().unwrap()));
    }

    #[test]
    fn reshape_succeeds_just_when_strides_exist([layout, _] in pairs(), rows in 1..9usize) {
        prop_assume!(layout.len() % rows == 0 || rows > 2);
        let rows = if layout.len() % rows == 0 { rows } else { 1 };
        let (all, columns) = (positions(&layout), layout.len() / rows);
        let stride = |step: usize| all.get(step).map_or(0, |next| next - all[0]);
        let only_candidate = Layout::new(&[rows, columns], &[stride(columns), stride(1)], 1000).unwrap();
        let exists = positions(&only_candidate).iter().map(|p| p - 800).eq(all.iter().copied());
        prop_assert_eq!(layout.reshape(&[rows, columns]).ok().map(|new| positions(&new)), exists.then_some(all));
    }

    #[test]
    fn a_plan_moves_the_same_bytes_by_aligned_words([from, to] in pairs(), item in 1..25isize, base in 0..3usize) {
        let addresses = [64 + 4 * base, 128];
        let items = positions(&from).into_iter().zip(positions(&to));
        let mut expected: Vec<_> = items.flat_map(|(a, b)| (0..item).map(move |k| [a * item + k, b * item + k])).collect();
        let plan = CopyPlan::new([&from, &to], item as usize, addresses);
        let (word, axes) = match plan.method {
            Method::Memcpy { bytes } => (1, smallvec::smallvec![(bytes, [1, 1])]),
            Method::Gather { word, axes } => (word as isize, axes),
        };
        let words = walk(plan.offsets, axes.into_iter());
        prop_assert!(words.iter().all(|at| (0..2).all(|side| (addresses[side] as isize + at[side]) % word == 0)));
        let mut moved: Vec<_> = words.iter().flat_map(|at| (0..word).map(|k| at.map(|byte| byte + k))).collect();
        moved.sort_unstable();
        expected.sort_unstable();
        prop_assert_eq!(moved, expected);
    }
}

#[test]
fn copies_are_simplified() {
    let method = |from: &Layout, to: &Layout| CopyPlan::new([from, to], 4, [256, 512]).method;
    let dense = Layout::row_major(&[5, 1, 6, 8]).unwrap();
    let scrambled = dense.permute(&[2, 0, 3, 1]).unwrap().flip(1).unwrap();
    assert_eq!(method(&scrambled, &scrambled), Method::Memcpy { bytes: 960 });

    let padded = Layout::new(&[5, 1, 6, 8], &[72, 3, 12, 1], 0).unwrap();
    let axes = smallvec::smallvec![(30, [48, 32]), (2, [16, 16])];
    assert_eq!(method(&padded, &dense), Method::Gather { word: 16, axes });
}

#[test]
fn a_hopeless_overlap_search_ends() {
    // These 32 strides have distinct subset sums, but none is more than twice another.
    let strides: Vec<isize> = (0..32).map(|bit| (1 << 40) + (1 << bit)).collect();
    let layout = Layout::new(&[2; 32], &strides, 0).unwrap();
    assert!(matches!(layout.check_distinct(), Err(Error::OverlapUndecided { .. })));
}
