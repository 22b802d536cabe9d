//! Layout arithmetic against nested loops.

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
}

#[test]
fn a_hopeless_overlap_search_ends() {
    // These 32 strides have distinct subset sums, but none is more than twice another.
    let strides: Vec<isize> = (0..32).map(|bit| (1 << 40) + (1 << bit)).collect();
    let layout = Layout::new(&[2; 32], &strides, 0).unwrap();
    assert!(matches!(layout.check_distinct(), Err(Error::OverlapUndecided { .. })));
}
