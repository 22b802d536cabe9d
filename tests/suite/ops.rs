//! An op means on the GPU what it means on the host.

use crate::{assert_error, check_map, everywhere};
use warpiter::prelude::*;

const INPUTS: [i32; 6] = [-7, -1, 0, 2, 9, 40];

/// Checks an op against the same closure outside `op!`.
macro_rules! same_as_closure {
    ($inputs:expr, $closure:expr) => {
        check_map(&$inputs, op!($closure), $closure)
    };
}

#[test]
fn types_are_inferred() {
    everywhere(|s| {
        let x = s.upload(&[4.0f32, 9.0])?;
        assert_eq!(x.iter().map(op!(|v| v.sqrt())).reduce(op!(|a, b| a.max(b))).run(s)?, Some(3.0));
        Ok(())
    });
    fn shifted_root(by: f32) -> impl Op<(f32,), Out = f32> {
        op!(|v| v.sqrt() + by)
    }
    check_map(&[4.0], shifted_root(1.0), |_| 3.0);
    // The host makes these literals `u8`, where the GPU alone would make them `i32`.
    let k = 200;
    check_map(&[100u8], op!(|v| (v.wrapping_add(k), !0)), |_| (44, 255u8));
}

#[test]
fn a_cached_kernel_takes_each_new_value() {
    for k in [3, 11] {
        check_map(&[0i32; 5], op!(|x| x + k), |_| k);
    }
}

#[test]
fn variables_fields_and_constants_are_captured() {
    const BIAS: i32 = 100;
    const TAPS: usize = 3;
    struct Filter {
        gain: i32,
        taps: ([i32; TAPS], u8),
        _stays_on_the_host: String,
    }
    impl Filter {
        const FLOOR: i32 = -5;

        fn op(&self) -> impl Op<(i32,), Out = i32> {
            op!(|v| (v * self.gain + self.taps.0[v.unsigned_abs() as usize % TAPS] + BIAS)
                .max(Self::FLOOR))
        }
    }
    let filter = Filter { gain: 20, taps: ([1, 2, 3], 0), _stays_on_the_host: String::new() };
    check_map(&INPUTS, filter.op(), |v| (v * 20 + 1 + v.abs() % 3 + 100).max(-5));

    let by_reference = &4;
    same_as_closure!(INPUTS, |v: i32| [v * *by_reference; TAPS].iter().sum::<i32>()
        + std::f32::consts::PI as i32
        + i32::MAX / 2);
}

#[test]
fn buffers_are_captured_as_slices() {
    everywhere(|s| {
        let (table, keys) = (&s.upload(&[10u32, 20, 30])?, s.upload(&[2usize, 0, 7])?);
        let (tail, owned, empty) = (table.slice(1..)?, s.upload(&[5u32])?, &s.zeros::<u32>(0)?);
        let op = op!(|key| table.get(key).copied().unwrap_or(owned[0])
            + tail.iter().sum::<u32>()
            + empty.len() as u32);
        assert_eq!(keys.iter().map(op).to_vec().run(s)?, [80, 60, 55]);
        Ok(())
    });
}

#[test]
fn control_flow_and_scopes() {
    let (steps, n) = (1000, 3);
    same_as_closure!(INPUTS, |v: i32| {
        const LIMIT: i32 = 20;
        let Some(mut n) = (v > 0).then_some(v + n) else { return steps };
        let (before, mut steps) = (steps, 0);
        'collatz: while n != 1 {
            for n in 0..2 {
                if steps + n > LIMIT {
                    break 'collatz;
                }
            }
            n = match n % 2 {
                0 => n / 2,
                _ => 3 * n + 1,
            };
            steps += 1;
        }
        let double = |v: i32| 2 * v;
        debug_assert!(steps >= 0, "{steps} steps from {v} with {before}");
        if let 1..=10 = steps {
            double(steps)
        } else {
            before + i32::from(matches!(v, x if x > n || [x, 1] == [9, 1]))
        }
    });
}

#[test]
fn imported_names_keep_their_meaning() {
    use std::cmp::{Ordering as Order, max as larger, min as max};
    type Byte = u8;
    check_map(&INPUTS, op!(|v| (max(v, 3), larger(v, 3), core::cmp::max(v, 5))), |v| {
        (v.min(3), v.max(3), v.max(5))
    });
    same_as_closure!(INPUTS, |v: i32| match v.cmp(&0) {
        Order::Less => Byte::MAX,
        _ => Byte::try_from(v).unwrap_or(Default::default()) + <u8 as From<bool>>::from(v > 2),
    });
}

#[test]
fn macro_hygiene_is_kept() {
    macro_rules! scaled {
        (|$argument:ident| $term:expr) => {
            op!(|$argument| {
                let v = 1000;
                v * $term
            })
        };
    }
    check_map(&INPUTS, scaled!(|v| v + 1), |v| 1000 * (v + 1));
    let v = 7;
    check_map(&INPUTS, scaled!(|w| v - w), |w| 1000 * (7 - w));
}

#[device]
mod twist {
    /// Has a method that `i32` has too, with another meaning.
    pub trait Twist: Copy {
        fn abs(self) -> Self;
    }

    impl Twist for i32 {
        fn abs(self) -> Self {
            self + 1000
        }
    }
}

#[test]
fn generic_ops_stay_generic() {
    fn affine<T: Float + DeviceValue>(gain: T, taps: [T; 2]) -> impl Op<(T,), Out = T> {
        let third = 3.0f32;
        op!(<T: Float> |v: T| v.sqrt() * gain + taps[1] + T::from(third.floor()).unwrap_or(T::zero()))
    }
    check_map(&[4.0f32, 9.0], affine(2.0, [0.0, 0.5]), |v| v.sqrt() * 2.0 + 3.5);
    check_map(&[4.0f64, 9.0], affine(2.0, [0.0, 0.5]), |v| v.sqrt() * 2.0 + 3.5);

    fn twisted<T: twist::Twist + DeviceValue>() -> impl Op<(T,), Out = (T, u8)> {
        op!(<T: twist::Twist> |v: T| -> (T, u8) { (v.abs(), 1) })
    }
    check_map(&INPUTS, twisted(), |v| (v + 1000, 1));
}

#[test]
fn overflow_follows_the_build() {
    everywhere(|s| {
        let doubled = s.upload(&[200u8])?.iter().map(op!(|v| v + v)).to_vec().run(s);
        if cfg!(debug_assertions) {
            assert_error!(doubled, Panic { .. });
        } else {
            assert_eq!(doubled?, [144]);
        }
        Ok(())
    });
}

#[test]
fn wide_integers_and_casts() {
    let floats = [-3.9e30f64, 3.3e38, f64::NAN, 1e300, -1e300, 12.7, -0.5, 2e19];
    same_as_closure!(floats, |v: f64| (
        (i128::from(v as i64) << 40) / 7,
        v as u8,
        (u128::from(v as u64) << 50) as f32
    ));
    everywhere(|s| {
        let x = s.upload(&floats)?;
        let wide = x.iter().cast::<i128>().zip(x.iter().cast::<u128>());
        assert_eq!(wide.to_vec().run(s)?, floats.map(|v| (v as i128, v as u128)));
        Ok(())
    });
}
