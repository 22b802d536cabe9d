//! Items of every kind and size survive loads, stores and shuffles.

use crate::{assert_error, everywhere, noise};
use std::fmt::Debug;
use warpiter::prelude::*;

/// Moves items through a kernel at two alignments, and folds them to the first and the last.
fn round_trip<T: DeviceValue + PartialEq + Debug>(item: impl Fn(u64) -> T) {
    let host: Vec<T> = noise(2).map(item).take(9000).collect();
    everywhere(|s| {
        let x = s.upload(&host)?;
        for start in [0, 1] {
            let items = x.slice(start..)?.iter();
            assert_eq!(items.map(op!(|v| v)).to_vec().run(s)?, host[start..]);
            assert_eq!(items.reduce(op!(|_, b| b)).run(s)?, host.last().copied());
        }
        Ok(())
    });
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Padded {
    small: u8,
    wide: u64,
    shade: Shade,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
enum Shade {
    Dark = 3,
    Light = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
struct Vector<T, const N: usize>([T; N]);

#[test]
fn scalars() {
    round_trip(|bits| bits % 3 == 0);
    round_trip(|bits| bits as i16);
    round_trip(|bits| i128::from(bits) << 66 | 5);
    round_trip(|bits| bf16::from_f32(bits as f32));
}

#[test]
fn compounds() {
    round_trip(|bits| [bits as u8, 1, (bits >> 8) as u8]);
    round_trip(|bits| (bits as u8, bits as f32, bits as u16));
    round_trip(|bits| Vector([bits as u32, 2, !bits as u32]));
    round_trip(|bits| (bits % 2 == 0).then_some(bits as u32));
    round_trip(|bits| Padded {
        small: bits as u8,
        wide: !bits,
        shade: if bits % 2 == 0 { Shade::Dark } else { Shade::Light },
    });
}

#[test]
fn wide_items_stay_whole() {
    let host: Vec<[u32; 24]> =
        (0..1000).map(|i| std::array::from_fn(|k| 100 * i + k as u32)).collect();
    everywhere(|s| {
        let x = s.upload(&host)?;
        assert_eq!(
            x.iter().reduce(op!(|a, b| if b[0] % 700 == 0 { b } else { a })).run(s)?,
            Some(host[994])
        );
        assert_eq!(s.full(3, host[5])?.to_vec(s)?, [host[5]; 3]);
        Ok(())
    });
}

#[test]
fn integers_of_every_width_wrap() {
    macro_rules! widths {
        ($($int:ty)*) => {$(
            let host: Vec<$int> = noise(3).map(|bits| (u128::from(bits) << 70 | u128::from(bits)) as $int).take(20_000).collect();
            everywhere(|s| {
                let x = s.upload(&host)?;
                assert_eq!(x.iter().sum().run(s)?, host.iter().fold(0, |a: $int, &b| a.wrapping_add(b)));
                assert_eq!(x.iter().min().run(s)?, host.iter().copied().min());
                Ok(())
            });
        )*};
    }
    widths!(u8 i8 u16 i16 u32 i32 u64 i64 u128 i128 usize);
}

#[test]
fn halves_and_complex_numbers_have_arithmetic() {
    everywhere(|s| {
        let counts = CountingIterator::new(1u8).take(20);
        assert_eq!(counts.cast::<f16>().sum().run(s)?, f16::from_f32(210.0));
        assert_eq!(counts.cast::<bf16>().max().run(s)?, Some(bf16::from_f32(20.0)));
        let halves = s.upload(&[f16::from_f32(2.25), f16::from_f32(16.0)])?;
        assert_eq!(
            halves
                .iter()
                .map(op!(|h| h.sqrt() * f16::from_f32(2.0)))
                .cast::<f64>()
                .to_vec()
                .run(s)?,
            [3.0, 8.0]
        );
        let z = s.upload(&[Complex::new(1.0f32, 2.0), Complex::new(3.0, -4.0)])?;
        assert_eq!(z.iter().product().run(s)?, Complex::new(11.0, 2.0));
        let widened = z.iter().map(op!(|z| Complex::new(z.norm_sqr() as f64, z.im as f64)));
        assert_eq!(widened.sum().run(s)?, Complex::new(30.0, -2.0));
        Ok(())
    });
}

#[test]
fn zeros_need_a_zero_value() {
    everywhere(|s| {
        assert_eq!(s.zeros::<Vector<f32, 2>>(2)?.to_vec(s)?, [Vector([0.0; 2]); 2]);
        assert_eq!(s.zeros::<()>(3)?.to_vec(s)?, [(); 3]);
        assert_error!(s.zeros::<Padded>(1), NotZeroable { .. });
        assert_error!(s.zeros::<u64>(usize::MAX / 2), Overflow { .. });
        assert_error!(s.zeros::<u8>(1 << 60), OutOfMemory { bytes: 0x1000_0000_0000_0000 });
        assert_eq!(s.zeros::<u8>(1)?.to_vec(s)?, [0]);
        Ok(())
    });
}
