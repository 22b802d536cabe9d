//! Merge sort.

use super::{LENGTHS, LONG, bits, order_of, sorted_by_key, tied};
use crate::{everywhere, on_best, sized, words};
use warpiter::Result;
use warpiter::prelude::*;

fn check_pairs(s: &Stream, host: &[u32]) -> Result<()> {
    let (x, mut y, mut order) = (s.upload(host)?, s.zeros(host.len())?, s.zeros(host.len())?);
    merge_sort(&x, &mut y, Greater).values(CountingIterator::new(0u32), &mut order).run(s)?;
    assert!(order.to_vec(s)? == order_of(host.len(), |index| !host[index]), "{} items", host.len());
    assert!(y.to_vec(s)? == sorted_by_key(host, |&v| !v));
    Ok(())
}

#[test]
fn pairs_are_sorted_stably() {
    everywhere(|s| {
        LENGTHS.iter().try_for_each(|&len| check_pairs(s, &tied(1, len, 1000)))?;
        check_pairs(s, &(0..20_000).collect::<Vec<_>>())?;
        check_pairs(s, &(0..20_000).rev().collect::<Vec<_>>())
    });
    on_best(|s| check_pairs(s, &tied(2, sized(s, LONG, 900_000), 100_000)));
}

#[device]
mod shapes {
    #[derive(Clone, Copy, Debug, PartialEq, DeviceValue)]
    pub enum Shape {
        Dot,
        Line(u16),
        Mesh([u32; 45]),
    }

    impl Shape {
        pub fn size(self) -> u32 {
            match self {
                Self::Dot => 0,
                Self::Line(len) => u32::from(len % 50),
                Self::Mesh(corners) => corners[7] % 50,
            }
        }
    }
}

#[test]
fn items_of_any_size_are_sorted_in_place() {
    use shapes::Shape;
    everywhere(|s| {
        let shape =
            |v: u32| [Shape::Dot, Shape::Line(v as u16), Shape::Mesh([v; 45])][v as usize % 3];
        let host: Vec<_> = words(3, 1500).into_iter().map(shape).collect();
        let mut x = s.upload(&host)?;
        x.sort_by(op!(|a, b| a.size().cmp(&b.size()))).run(s)?;
        assert!(x.to_vec(s)? == sorted_by_key(&host, |shape| shape.size()));

        let host: Vec<_> =
            words(4, 30_000).into_iter().map(|v| [v as u8, (v >> 8) as u8, 3]).collect();
        let mut x = s.upload(&host)?;
        merge_sort_in_place(x.slice_mut(1..)?, op!(|a, b| a[1] < b[1])).run(s)?;
        assert!(x.to_vec(s)?[1..] == sorted_by_key(&host[1..], |item| item[1]));
        Ok(())
    });
}

fn check_contradictions(s: &Stream, len: usize) -> Result<()> {
    let host: Vec<_> = (0..len as u32).collect();
    for kind in 0..4 {
        let mut x = s.upload(&host)?;
        let less = op!(|a: u32, b: u32| match kind {
            0 => a % 7 <= b % 7,
            1 => true,
            2 => (a % 3 + 1) % 3 == b % 3,
            _ => (a.wrapping_mul(0x9e37_79b1) ^ b).wrapping_mul(0x85eb_ca6b) >> 31 == 1,
        });
        merge_sort_in_place(&mut x, less).run(s)?;
        assert!(sorted_by_key(&x.to_vec(s)?, |&v| v) == host, "kind {kind} of {len}");
    }
    Ok(())
}

#[test]
fn a_comparison_that_contradicts_itself_loses_nothing() {
    everywhere(|s| {
        check_contradictions(s, 5000)?;
        check_contradictions(s, 30_000)?;
        check_contradictions(s, 135_000)?;
        let host = super::floats::awkward(40_000);
        let mut x = s.upload(&host)?;
        merge_sort_in_place(&mut x, Less).run(s)?;
        assert!(sorted_by_key(&bits(x.to_vec(s)?), |&v| v) == sorted_by_key(&bits(host), |&v| v));
        Ok(())
    });
    on_best(|s| check_contradictions(s, sized(s, LONG, 300_000)));
}
