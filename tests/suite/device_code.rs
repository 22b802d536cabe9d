//! `#[device]` functions and modules, and derived types, inside ops.

use crate::check_map;
use warpiter::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Meters(f32);

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Range<T> {
    low: T,
    high: T,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
enum Reading {
    Missing,
    Exact(Meters),
    Between { range: Range<f32> },
}

#[device]
fn gcd(a: u32, b: u32) -> u32 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[device]
fn lcm(a: u32, b: u32) -> u32 {
    a / gcd(a, b) * b
}

#[device]
fn middle<T: Float>(range: Range<T>) -> T {
    (range.low + range.high) / (T::one() + T::one())
}

#[device]
mod parity {
    pub const BASE: u32 = 2;

    pub fn is_even(n: u32) -> bool {
        n == 0 || is_odd(n - 1)
    }

    fn is_odd(n: u32) -> bool {
        n != 0 && is_even(n - 1)
    }
}

#[device]
mod shapes {
    use super::parity::{self, BASE};
    use super::{Meters, lcm};
    use std::ops::Add;
    use warpiter::prelude::*;

    /// A point with a private field.
    #[derive(Clone, Copy, Debug, Default, PartialEq, DeviceValue)]
    pub struct Point {
        pub x: f32,
        y: f32,
    }

    impl Point {
        pub fn new(x: f32, y: f32) -> Self {
            Self { x, y }
        }

        pub fn norm(&self) -> Meters {
            Meters(Complex::new(self.x, self.y).norm())
        }
    }

    impl Add for Point {
        type Output = Self;

        fn add(self, other: Self) -> Self {
            Self::new(self.x + other.x, self.y + other.y)
        }
    }

    pub fn classify(n: u32) -> u32 {
        assert!(n < 1000, "{n} is too large");
        match n {
            BASE => 0,
            _ if parity::is_even(n) => lcm(n, 6),
            _ => 1,
        }
    }
}

#[test]
fn helpers_call_helpers() {
    use lcm as gcd;
    check_map(&[4u32, 9], op!(|v| gcd(v, 6)), |v| lcm(v, 6));
    check_map(&[1u32, 2, 8], op!(|v| shapes::classify(v) + parity::BASE), |v| {
        shapes::classify(v) + 2
    });
}

#[test]
fn a_module_takes_its_impls_along() {
    use shapes::Point;
    let shift = Point::new(2.0, 3.0);
    let op = op!(|p: Point| ((p + shift + Point::default()).norm(), p == Point::new(1.0, 1.0)));
    check_map(&[Point::new(1.0, 1.0)], op, |_| (Meters(5.0), true));
}

#[test]
fn derived_types_are_built_and_matched() {
    let high = 9.0;
    let inputs = [
        Reading::Missing,
        Reading::Exact(Meters(2.0)),
        Reading::Between { range: Range { low: 1.0, high: 4.0 } },
    ];
    let op = op!(|reading| match reading {
        Reading::Missing => Reading::Exact(Meters(0.0)),
        Reading::Exact(Meters(low)) => Reading::Between { range: Range { low, high } },
        Reading::Between { range } => Reading::Exact(Meters(middle(range))),
    });
    check_map(&inputs, op, |reading| match reading {
        Reading::Missing => Reading::Exact(Meters(0.0)),
        Reading::Exact(_) => Reading::Between { range: Range { low: 2.0, high: 9.0 } },
        Reading::Between { .. } => Reading::Exact(Meters(2.5)),
    });
}

#[test]
fn items_can_be_local_to_a_function() {
    #[derive(Clone, Copy, DeviceValue)]
    struct Pair(u8, u8);
    #[device]
    fn swap(pair: Pair) -> Pair {
        Pair(pair.1, pair.0)
    }
    check_map(&[Pair(1, 2)], op!(|pair| swap(pair).0), |_| 2);
}

#[device]
mod surveys {
    pub extern crate geometry as plane;
    use plane::shapes::Rectangle;

    pub fn fence(side: u32) -> u32 {
        Rectangle(side, 1).perimeter()
    }
}

#[test]
fn a_no_std_crate_goes_to_the_gpu_with_its_features_and_dependencies() {
    check_map(&[1u32, 7], op!(|v| surveys::fence(v) + surveys::plane::norm([v, 2])), |v| {
        200 * (v + 1) + v * v + 4
    });
    crate::on_best(|s| {
        let aspects =
            CountingIterator::new(0).take(2).map(op!(|v| surveys::plane::shapes::aspect(v, 3)));
        crate::assert_error!(aspects.sum().run(s), Panic { .. });
        Ok(())
    });
}

#[test]
fn a_device_function_sees_numbers_that_are_constants() {
    const STEP: i16 = -3;
    const SCALE: f64 = 0.1;
    #[device]
    fn shifted(v: i16) -> f64 {
        f64::from(v + STEP) * SCALE
    }
    check_map(&[0, 9], op!(|v| shifted(v)), |v| f64::from(v - 3) * 0.1);
}
