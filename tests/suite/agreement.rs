//! An op gives on every back end what the same closure gives on the host.

use crate::{noise, on_best};
use std::fmt::Debug;
use warpiter::prelude::*;

/// `Debug` tells the zeros apart, and takes all NaNs for one.
#[track_caller]
fn check<T: DeviceValue + Debug, U: DeviceValue + Debug>(
    items: &[T],
    op: impl Op<(T,), Out = U>,
    host: impl Fn(T) -> U,
) {
    on_best(|s| {
        for (&item, found) in items.iter().zip(s.upload(items)?.iter().map(&op).to_vec().run(s)?) {
            assert_eq!(format!("{found:?}"), format!("{:?}", host(item)), "of {item:?}");
        }
        Ok(())
    });
}

macro_rules! agree {
    ($items:expr, |$pattern:tt: $type:ty| $($body:expr),+) => {
        $(check($items, op!(|$pattern: $type| $body), |$pattern: $type| $body);)+
    };
}

fn pairs<T: Copy>(items: &[T]) -> Vec<(T, T)> {
    items.iter().flat_map(|&a| items.iter().map(move |&b| (a, b))).collect()
}

macro_rules! integers {
    ($($test:ident: $int:ident)*) => {$(
        #[test]
        fn $test() {
            let ends = [0, 1, 2, 7, $int::MAX, $int::MAX - 1, $int::MAX / 2 + 1, $int::MIN, $int::MIN + 1, !0, $int::BITS as $int];
            let random = noise(4).map(|bits| (u128::from(bits).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835) >> (bits % 120)) as $int);
            let items = pairs(&ends.into_iter().chain(random.take(20)).collect::<Vec<_>>());
            agree!(&items, |(a, b): ($int, $int)|
                (
                    [a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), a.wrapping_pow(b as u32 % 9), a.midpoint(b)],
                    [a.saturating_add(b), a.saturating_sub(b), a.saturating_mul(b), a.min(b), a.max(b)],
                    [a.overflowing_add(b).1, a.overflowing_sub(b).1, a.overflowing_mul(b).1, a < b],
                    a.abs_diff(b),
                ),
                (a.checked_div(b), a.checked_rem(b), a.checked_div_euclid(b), a.checked_rem_euclid(b), a / 7, a % 10),
                (
                    [a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a.rotate_left(b as u32), a.rotate_right(b as u32)],
                    [a.checked_shl(b as u32), a.checked_shr(b as u32)],
                    [a.unbounded_shl(b as u32), a.unbounded_shr(b as u32), a.swap_bytes(), a.reverse_bits()],
                    [a.count_ones(), a.leading_zeros(), a.trailing_zeros(), b.checked_ilog2().unwrap_or(999)],
                    (a as i8, a as u16, a as i32, a as u64, a as i128),
                    (a as f32, a as f64),
                )
            );
        }
    )*};
}
integers!(bytes: u8 signed_bytes: i8 shorts: i16 words: u32 signed_words: i32 longs: u64 signed_longs: i64 widest: u128 signed_widest: i128);

macro_rules! floats {
    ($($test:ident: $float:ident)*) => {$(
        #[test]
        fn $test() {
            let (tiny, least) = ($float::from_bits(1), $float::MIN_POSITIVE);
            let limits = [7, 8, 15, 16, 31, 32, 63, 64].map(|bits| (2.0 as $float).powi(bits)).map(|v| [v.next_down(), v, v.next_up()]);
            let special = [0.0, tiny, 3.0 * tiny, least.next_down(), least, 0.5, 1.0, 1.5, 2.5, 1e10, $float::MAX, $float::INFINITY, $float::NAN];
            let signed = |items: &[$float]| items.iter().flat_map(|&v| [v, -v]).collect::<Vec<_>>();
            agree!(&signed(&[&special[..], limits.as_flattened()].concat()), |v: $float|
                ((v as u8, v as i8, v as u16, v as i16), (v as u32, v as i32, v as u64, v as i64), (v as f32, v as f64)),
                (
                    [v.sqrt(), v.floor(), v.ceil(), v.round(), v.trunc(), v.signum(), v.next_up(), v.clamp(-1.0, 1.0), v.to_degrees()],
                    [v.is_nan(), v.is_finite(), v.is_subnormal(), v.is_sign_negative()],
                    [(-v).to_bits(), v.abs().to_bits()],
                )
            );
            agree!(&pairs(&signed(&special)), |(a, b): ($float, $float)|
                (
                    [a + b, a - b, a * b, a / b, a % b, a.rem_euclid(b), a.mul_add(b, a), a.midpoint(b)],
                    // Rust leaves open which of two zeros these give.
                    [a.min(b) + 0.0, a.max(b) + 0.0],
                    [a < b, a <= b, a == b, a != b],
                    (a.total_cmp(&b) as i8, a.partial_cmp(&b).map(|order| order as i8)),
                )
            );
            on_best(|s| {
                let folds = |items: &[$float]| s.upload(items).and_then(|x| Ok([x.iter().min().run(s)?, x.iter().max().run(s)?, Some(x.iter().sum().run(s)?)]));
                assert_eq!(format!("{:?}", folds(&[$float::NAN, 0.0, -0.0, $float::NAN])?), "[Some(-0.0), Some(0.0), Some(NaN)]");
                assert_eq!(folds(&[tiny; 5000])?, [tiny, tiny, 5000.0 * tiny].map(Some));
                Ok(())
            });
        }
    )*};
}
floats!(singles: f32 doubles: f64);

#[device]
mod shapes {
    use warpiter::prelude::*;

    #[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
    pub struct Padded {
        pub flag: bool,
        pub wide: u128,
        pub letter: Option<char>,
        pub small: i16,
    }

    #[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
    pub enum Shape {
        Empty,
        Dot(u8),
        Line { len: f64, ends: Option<Option<bool>> },
        Block(Padded),
    }

    pub fn of(bits: u64) -> Shape {
        match bits % 4 {
            0 => Shape::Empty,
            1 => Shape::Dot((bits >> 8) as u8),
            2 => Shape::Line {
                len: bits as f64,
                ends: [None, Some(None), Some(Some(false)), Some(Some(true))]
                    [(bits >> 2) as usize % 4],
            },
            _ => Shape::Block(Padded {
                flag: bits & 16 > 0,
                wide: u128::from(bits) << 60,
                letter: char::from_u32(bits as u32 >> 11),
                small: bits as i16,
            }),
        }
    }

    pub fn bits(shape: Shape) -> Option<u64> {
        Some(match shape {
            Shape::Empty => return None,
            Shape::Dot(dot) => dot.into(),
            Shape::Line { len, ends } => len as u64 + u64::from(ends??),
            Shape::Block(block) => {
                (block.wide >> 64) as u64
                    ^ u64::from(block.letter?)
                    ^ block.small as u64
                    ^ u64::from(block.flag)
            }
        })
    }
}

#[test]
fn enums_options_and_padding_are_made_and_read_alike() {
    let bits: Vec<_> = noise(5).take(300).collect();
    agree!(&bits, |v: u64| (shapes::of(v), Some(shapes::of(v >> 3)).filter(|_| v & 32 > 0)));
    let all: Vec<_> = bits.iter().map(|&v| shapes::of(v)).collect();
    agree!(&pairs(&all[..30]), |(a, b): (shapes::Shape, shapes::Shape)| (
        shapes::bits(a).or(shapes::bits(b)),
        a == b,
        shapes::bits(a) < shapes::bits(b)
    ));
}

#[test]
fn every_half_converts_alike() {
    on_best(|s| {
        let halves: Vec<_> =
            (0..=u16::MAX).map(f16::from_bits).filter(|half| !half.is_nan()).collect();
        // Each is between two halves, or just to one side of the middle.
        let middles = halves
            .windows(2)
            .map(|pair| pair[0].to_f32().midpoint(pair[1].to_f32()))
            .filter(|v| !v.is_nan());
        let singles: Vec<_> = middles.flat_map(|v| [v.next_down(), v, v.next_up()]).collect();
        let (x, y) = (s.upload(&halves)?, s.upload(&singles)?);
        assert!(
            x.iter()
                .cast::<f32>()
                .to_vec()
                .run(s)?
                .iter()
                .map(|v| v.to_bits())
                .eq(halves.iter().map(|half| half.to_f32().to_bits()))
        );
        let narrowed = y.iter().cast::<f16>().zip(y.iter().cast::<bf16>()).to_vec().run(s)?;
        let expected =
            singles.iter().map(|&v| (f16::from_f32(v).to_bits(), bf16::from_f32(v).to_bits()));
        assert!(narrowed.iter().map(|(a, b)| (a.to_bits(), b.to_bits())).eq(expected));
        Ok(())
    });
}
