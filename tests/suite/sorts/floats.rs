//! Floats have one order: by value, with the zeros equal, and every NaN equal and greatest.

use super::{bits, order_of};
use crate::{everywhere, noise};
use warpiter::prelude::*;

/// Both NaNs, both zeros and both infinities, many times each, among other floats.
pub fn awkward(len: usize) -> Vec<f32> {
    let special = [1.0, -f32::NAN, f32::NEG_INFINITY, f32::NAN, -2.0, 0.0, -0.0, f32::INFINITY];
    let others = noise(3).map(|bits| match bits % 3 {
        0 => special[(bits >> 8) as usize % special.len()],
        _ => f32::from_bits((bits >> 8) as u32),
    });
    special.into_iter().chain(others).take(len).collect()
}

/// An integer that is in the order of the float.
fn rank(value: f64) -> i64 {
    match value {
        _ if value.is_nan() => i64::MAX,
        _ if value < 0.0 => -((-value).to_bits() as i64),
        _ => value.abs().to_bits() as i64,
    }
}

fn sorted(items: &[f32], sign: i64) -> Vec<f32> {
    super::sorted_by_key(items, |&v| sign * rank(v.into()))
}

#[test]
fn in_every_sort_and_items_keep_their_bits() {
    everywhere(|s| {
        for len in [5, 200, 20_000] {
            let host = awkward(len);
            let (up, down) = (bits(sorted(&host, 1)), bits(sorted(&host, -1)));
            let (x, mut y, mut top) = (s.upload(&host)?, s.zeros(len)?, s.zeros(len * 2 / 3)?);
            radix_sort(&x, &mut y).run(s)?;
            assert_eq!(bits(y.to_vec(s)?), up);
            radix_sort(&x, &mut y).descending().run(s)?;
            assert_eq!(bits(y.to_vec(s)?), down);
            top_k(&x, &mut top).ascending().run(s)?;
            assert_eq!(bits(top.to_vec(s)?), up[..top.len()]);
            top_k(&x, &mut top).run(s)?;
            assert_eq!(bits(top.to_vec(s)?), down[..top.len()]);
            segmented_sort(&x, &s.upload(&[0, len as i32])?, &mut y).descending().run(s)?;
            assert_eq!(bits(y.to_vec(s)?), down);
        }
        Ok(())
    });
}

#[test]
fn in_every_width_and_in_each_field_of_a_tuple() {
    everywhere(|s| {
        let (host, mut order) = (awkward(3000), s.zeros::<u32>(3000)?);
        macro_rules! check {
            ($convert:expr) => {
                let items: Vec<_> = host.iter().copied().map($convert).collect();
                argsort(&s.upload(&items)?, &mut order).run(s)?;
                assert!(order.to_vec(s)? == order_of(3000, |k| rank(items[k].into())));
            };
        }
        check!(f64::from);
        check!(f16::from_f32);
        check!(bf16::from_f32);
        let pairs: Vec<_> = host.iter().zip(host.iter().rev()).map(|(&a, &b)| (a, b)).collect();
        argsort(&s.upload(&pairs)?, &mut order).run(s)?;
        let expected = order_of(3000, |k| (rank(pairs[k].0.into()), rank(pairs[k].1.into())));
        assert!(order.to_vec(s)? == expected);
        Ok(())
    });
}

#[test]
fn a_key_op_can_make_a_nan() {
    everywhere(|s| {
        let host: Vec<_> = noise(8).take(30_000).map(|bits| (bits % 5) as f32 - 2.0).collect();
        let mut x = s.upload(&host)?;
        x.sort_by_key(op!(|v| v / v.abs())).run(s)?;
        assert!(x.to_vec(s)? == super::sorted_by_key(&host, |&v| rank((v / v.abs()).into())));
        Ok(())
    });
}

#[test]
fn the_total_order_is_that_of_a_key_made_of_the_bits() {
    everywhere(|s| {
        let mut host = awkward(500);
        let mut x = s.upload(&host)?;
        x.sort_by_key(op!(|v: f32| {
            let bits = v.to_bits() as i32;
            bits ^ (bits >> 31 & i32::MAX)
        }))
        .run(s)?;
        host.sort_by(f32::total_cmp);
        assert_eq!(bits(x.to_vec(s)?), bits(host));
        Ok(())
    });
}

#[test]
fn in_the_searches() {
    everywhere(|s| {
        let mut at = s.zeros(3)?;
        let few = s.upload(&[1.0, 2.0, 3.0, f32::NAN, f32::NAN, f32::NAN, f32::NAN])?;
        upper_bound(&few, few.slice(..3)?, &mut at).run(s)?;
        assert_eq!(at.to_vec(s)?, [1, 2, 3]);

        let (values, host) = (awkward(700), sorted(&awkward(5000), 1));
        let (x, wanted, mut at) = (s.upload(&host)?, s.upload(&values)?, s.zeros(700)?);
        let bounds = |is_before: fn(&i64, &i64) -> bool| -> Vec<usize> {
            let bound = |&v: &f32| {
                host.partition_point(|&item| is_before(&rank(item.into()), &rank(v.into())))
            };
            values.iter().map(bound).collect()
        };
        lower_bound(&x, &wanted, &mut at).run(s)?;
        assert_eq!(at.to_vec(s)?, bounds(i64::lt));
        upper_bound(&x, &wanted, &mut at).run(s)?;
        assert_eq!(at.to_vec(s)?, bounds(i64::le));
        Ok(())
    });
}

#[test]
fn in_a_merge() {
    everywhere(|s| {
        let nan = f32::NAN;
        let few = (vec![1.0, nan, nan], vec![2.0, 3.0, 4.0]);
        for (a, b) in [few, (sorted(&awkward(9000), 1), sorted(&awkward(4000), 1))] {
            let mut y = s.zeros(a.len() + b.len())?;
            merge(&s.upload(&a)?, &s.upload(&b)?, &mut y).run(s)?;
            assert_eq!(bits(y.to_vec(s)?), bits(sorted(&[a, b].concat(), 1)));
        }

        let (a, b) =
            (s.upload(&[(1.0, 0u8), (nan, 1), (nan, 3)])?, s.upload(&[(2.0, 9), (-nan, 2)])?);
        let mut tags = s.zeros(5)?;
        merge(&a, &b, TransformOutputIterator::new(op!(|(_, tag): (f32, u8)| tag), &mut tags))
            .run(s)?;
        assert_eq!(tags.to_vec(s)?, [0, 9, 1, 2, 3]);
        Ok(())
    });
}

#[test]
fn merges_and_searches_take_any_item_with_an_order() {
    #[device]
    mod ranked {
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd, DeviceValue)]
        pub struct Version(pub u8, pub u8);
    }
    use ranked::Version;
    everywhere(|s| {
        let (a, b) = (s.upload(&[Version(1, 2), Version(3, 0)])?, s.upload(&[Version(1, 9)])?);
        let (mut y, mut at) = (s.full(3, Version(0, 0))?, s.zeros(1)?);
        merge(&a, &b, &mut y).run(s)?;
        assert_eq!(y.to_vec(s)?, [Version(1, 2), Version(1, 9), Version(3, 0)]);
        lower_bound(
            &s.upload(&[None, Some([1u8, 2]), Some([1, 5])])?,
            &s.upload(&[Some([1, 3])])?,
            &mut at,
        )
        .run(s)?;
        assert_eq!(at.to_vec(s)?, [2]);
        Ok(())
    });
}
