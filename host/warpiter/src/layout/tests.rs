//! Layout arithmetic against nested loops.

use super::*;
use proptest::prelude::*;
use std::collections::BTreeSet;

fn calculator<const N: usize>(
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
    calculator([layout.offset], layout.axes().map(|(extent, stride)| (extent, [stride]))).concat()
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
}

#[test]
fn a_hopeless_overlap_search_ends() {
    // These 32 strides have distinct subset sums, but none is more than twice another.
    let strides: Vec<isize> = (0..32).map(|bit| (1 << 40) + (1 << bit)).collect();
    let layout = Layout::new(&[2; 32], &strides, 0).unwrap();
    assert!(matches!(layout.check_distinct(), Err(Error::OverlapUndecided { .. })));
}

/// Numbers near zero and near the ends of their type.
fn extreme() -> impl Strategy<Value = usize> + Clone {
    let near = (0..64u32, 0..3usize, any::<bool>()).prop_map(|(bit, step, is_negative)| {
        let value = (1usize << bit).wrapping_add(step).wrapping_sub(1);
        if is_negative { value.wrapping_neg() } else { value }
    });
    prop_oneof![3 => 0..4usize, 2 => near]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 20_000, rng_seed: proptest::test_runner::RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn extreme_numbers_give_an_error_or_a_true_reach(
        axes in proptest::collection::vec((extreme(), extreme()), 0..4),
        offset in extreme(),
        changes in proptest::collection::vec((0..6u8, 0..4usize, [extreme(), extreme(), extreme()]), 0..4),
    ) {
        let (shape, strides): (Vec<_>, Vec<_>) = axes.into_iter().map(|(extent, stride)| (extent, stride as isize)).unzip();
        let mut all: Vec<_> = [Layout::new(&shape, &strides, offset), Layout::row_major(&shape)].into_iter().flatten().collect();
        for (kind, axis, [a, b, c]) in changes {
            let change = |old: &Layout| match kind {
                0 => old.slice(axis, a..b, c as isize),
                1 => old.slice(axis, .., a as isize),
                2 => old.index_axis(axis, a),
                3 => old.broadcast(&[&[a, b][..axis % 3], old.shape()].concat()),
                4 => old.reshape(&[a, old.len() / a.max(1), c][..axis]),
                _ => old.permute(&(0..old.rank()).rev().collect::<Vec<_>>()),
            };
            for (old, new) in all.clone().iter().filter_map(|old| Some((old, change(old).ok()?))) {
                prop_assert!(new.is_empty() || !old.is_empty() && old.reach.0 <= new.reach.0 && new.reach.1 <= old.reach.1);
                all.push(new);
            }
        }
        for layout in all.iter().filter(|layout| !layout.is_empty()) {
            let spans = || layout.axes().map(|(extent, stride)| (extent as i128 - 1) * stride as i128);
            let reach = [i128::min, i128::max].map(|side| layout.offset as i128 + spans().map(|span| side(span, 0)).sum::<i128>());
            prop_assert_eq!(reach, [layout.reach.0 as i128, layout.reach.1 as i128]);
            prop_assert_eq!(layout.shape().iter().map(|&extent| extent as u128).product::<u128>(), layout.len() as u128);
            if layout.check_within(isize::MAX as usize).is_ok() && layout.len() < 1000 {
                let distinct = positions(layout).into_iter().collect::<BTreeSet<_>>().len() == layout.len();
                prop_assert_eq!(layout.check_distinct().is_ok(), distinct);
            }
        }
    }
}
