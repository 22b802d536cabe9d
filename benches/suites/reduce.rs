//! Reductions of arrays, through iterators, and of small inputs.

use crate::harness::{Bench, Result, random, unit};
use std::fmt::Debug;
use warpiter::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, DeviceValue)]
#[repr(C)]
struct Quad(u32, u32, u32, u32);

struct Case<'a, T> {
    name: &'a str,
    /// The name of the peer's function.
    peer: &'a str,
    inputs: [&'a Buffer<T>; 2],
    len: usize,
    bytes: usize,
}

impl<'a, T: DeviceValue> Case<'a, T> {
    fn new(name: &'a str, x: &'a Buffer<T>) -> Self {
        Self { name, peer: name, inputs: [x, x], len: x.len(), bytes: x.len() * size_of::<T>() }
    }

    /// Times the fold of `input` by `op`, and checks our result and the peer's.
    fn run<U: DeviceValue + Debug>(
        self,
        bench: &Bench,
        (input, op, init): (
            impl IntoDeviceIterator<Item = U> + Copy,
            impl Op<(U, U), Out = U> + Copy,
            U,
        ),
        is_right: impl Fn(U) -> bool,
    ) -> Result<()> {
        if !bench.wants(self.name) {
            return Ok(());
        }
        let stream = &bench.stream;
        let (mut ours, theirs) = (stream.zeros::<U>(1)?, stream.zeros::<U>(1)?);
        let mut job = || Ok(reduce_into(input, &mut ours, op, self.len, init).run(stream)?);
        bench.compare(
            self.name,
            (self.len, self.bytes),
            &mut job,
            &mut bench.peer(self.peer, self.inputs, self.len, &theirs)?,
        )?;
        let results = [ours.to_vec(stream)?[0], theirs.to_vec(stream)?[0]];
        if results.into_iter().all(is_right) {
            Ok(())
        } else {
            Err(format!("{}: wrong results {results:?}", self.name).into())
        }
    }
}

fn exactly<T: PartialEq>(expected: Option<T>) -> impl Fn(T) -> bool {
    move |got| Some(got) == expected
}

fn near<T: Into<f64>>(terms: impl Iterator<Item = T>) -> impl Fn(T) -> bool {
    let expected: f64 = terms.map(Into::into).sum();
    move |got| (got.into() - expected).abs() <= 1e-5 * expected
}

/// Sum, min, and a closure that is not declared commutative, so its operands keep their order.
pub fn plain(bench: &Bench, len: usize) -> Result<()> {
    macro_rules! numbers {
        ($($type:ident: $item:expr, |$items:ident| $sum_check:expr;)*) => {$(
            let name = |op: &str| format!("reduce/{}/{op}", stringify!($type));
            if bench.wants(&name("")) {
                let host: Vec<$type> = random(len, 1, $item);
                let (x, $items, zero) = (&bench.stream.upload(&host)?, host.iter().copied(), 0 as $type);
                let greater = op!(|a: $type, b: $type| if a > b { a } else { b });
                Case::new(&name("min"), x).run(bench, (x, Min, $type::MAX), exactly($items.clone().reduce($type::min)))?;
                Case::new(&name("closure"), x).run(bench, (x, greater, zero), exactly($items.clone().reduce($type::max)))?;
                Case::new(&name("sum"), x).run(bench, (x, Sum, zero), $sum_check)?;
            }
        )*};
    }
    numbers! {
        u8: |bits| (bits % 250) as u8 + 3, |items| exactly(items.reduce(u8::wrapping_add));
        i32: |bits| bits as i32, |items| exactly(items.reduce(i32::wrapping_add));
        f32: unit, |items| near(items);
        f64: |bits| bits as f64 / u64::MAX as f64, |items| near(items);
    }
    if !bench.wants("reduce/quad/") {
        return Ok(());
    }
    let host = random(len, 2, |bits| {
        Quad(bits as u32, (bits >> 11) as u32, (bits >> 22) as u32, (bits >> 32) as u32)
    });
    let x = &bench.stream.upload(&host)?;
    macro_rules! quads {
        ($($name:literal: $init:expr, |$p:ident, $q:ident| $body:expr;)*) => {$(
            let expected = exactly(host.iter().copied().reduce(|$p, $q| $body));
            Case::new($name, x).run(bench, (x, op!(|$p: Quad, $q: Quad| $body), $init), expected)?;
        )*};
    }
    quads! {
        "reduce/quad/sum": Quad(0, 0, 0, 0), |p, q| Quad(p.0.wrapping_add(q.0), p.1.wrapping_add(q.1), p.2.wrapping_add(q.2), p.3.wrapping_add(q.3));
        "reduce/quad/min": Quad(!0, !0, !0, !0), |p, q| Quad(p.0.min(q.0), p.1.min(q.1), p.2.min(q.2), p.3.min(q.3));
        "reduce/quad/closure": Quad(0, !0, 0, 0), |p, q| Quad(p.0.wrapping_add(q.0), p.1.min(q.1), p.2.max(q.2), p.3 ^ q.3);
    }
    Ok(())
}

pub fn fused(bench: &Bench, len: usize) -> Result<()> {
    if !bench.wants("fused/") {
        return Ok(());
    }
    let (a, b, c) = (random(len, 3, unit), random(len, 4, unit), random(len, 5, |bits| bits as u8));
    let (x, y, bytes) =
        (&bench.stream.upload(&a)?, &bench.stream.upload(&b)?, &bench.stream.upload(&c)?);

    let squares = x.iter().map(op!(|v| v * v));
    Case::new("fused/map-f32", x).run(bench, (squares, Sum, 0.0), near(a.iter().map(|v| v * v)))?;

    let squares = bytes.iter().map(op!(|v| u32::from(v) * u32::from(v)));
    let expected = c.iter().map(|&v| u32::from(v).pow(2)).reduce(u32::wrapping_add);
    Case::new("fused/map-u8", bytes).run(bench, (squares, Sum, 0), exactly(expected))?;

    let products = x.iter().zip(y).map(op!(|(p, q)| p * q));
    let case = Case { inputs: [x, y], bytes: 8 * len, ..Case::new("fused/dot", x) };
    case.run(bench, (products, Sum, 0.0), near(a.iter().zip(&b).map(|(p, q)| p * q)))?;

    let squares = CountingIterator::new(0u64).map(op!(|i| i * i));
    let case = Case { bytes: 0, ..Case::new("fused/counting", bytes) };
    case.run(
        bench,
        (squares, Sum, 0),
        exactly((0..len as u64).map(|i| i * i).reduce(u64::wrapping_add)),
    )
}

pub fn small(bench: &Bench) -> Result<()> {
    for power in 10..=20 {
        let host = random(1 << power, 6, unit);
        let x = &bench.stream.upload(&host)?;
        let case = Case { peer: "reduce_f32_sum", ..Case::new("small", x) };
        case.run(bench, (x, Sum, 0.0), near(host.iter().copied()))?;
    }
    Ok(())
}
