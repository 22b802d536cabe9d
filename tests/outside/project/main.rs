//! The program of `tests/toolchain/projects.rs`. It is built with `panic = "abort"`.

use warpiter::Result;
use warpiter::prelude::*;

#[device]
mod world {
    extern crate base;
    pub extern crate physics;
    extern crate shapes;

    pub fn areas(side: u32) -> u32 {
        shapes::twice(base::Square(side)) + base::Square(side).area()
    }
}

fn ptx(op: impl Op<(u32,), Out = u32>) -> Result<String> {
    Ok(Device::cpu().stream()?.zeros::<u32>(1)?.iter().map(op).to_vec().ptx()?.concat())
}

/// The number of six digits that an op with a constant result has in its PTX.
fn in_ptx(op: impl Op<(u32,), Out = u32>) -> Result<Option<u32>> {
    let ptx = ptx(op)?;
    let moves = ptx.lines().filter(|line| line.contains("mov.") || line.contains("st."));
    let words = moves.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric()));
    Ok(words.filter_map(|word| word.parse().ok()).find(|n| (100_000..1_000_000).contains(n)))
}

fn on_cpu(op: impl Op<(u32,), Out = u32>) -> Result<u32> {
    ConstantIterator::new(0).take(1).map(op).sum().run(&Device::cpu().stream()?)
}

fn show(name: &str, op: impl Op<(u32,), Out = u32>) -> Result<()> {
    match in_ptx(&op)? {
        Some(value) => println!("{name}: {} on the CPU, {value} in the PTX", on_cpu(&op)?),
        // On the CPU, the op's panic would abort.
        None => println!("{name}: no value in the PTX"),
    }
    Ok(())
}

fn faults(s: &Stream) -> Result<()> {
    let len = 200_000;
    let (x, bad, mut y) = (s.full(len, 1u32)?, s.upload(&[0, 3 * len as u32, 2])?, s.zeros(len)?);
    let far = CountingIterator::with_step(0usize, 2).take(len);
    let results = [
        transform(x.iter().gather(far), &mut y).run(s).and_then(|()| s.synchronize()),
        transform(&x, PermutationOutputIterator::new(&mut y, far)).run(s).and_then(|()| s.synchronize()),
        segmented_reduce(&x, &bad, y.slice_mut(..2)?, Sum, 0).run(s).and_then(|()| s.synchronize()),
        segmented_sort(&x, &bad, &mut y).run(s).and_then(|()| s.synchronize()),
        histogram_range(&x, &bad, y.slice_mut(..2)?).run(s).and_then(|()| s.synchronize()),
        select(&x, y.slice_mut(..9)?, &mut s.zeros(1)?, op!(|v| v > 0)).run(s).and_then(|()| s.synchronize()),
    ];
    let name = |result| format!("{result:?}").split(|c: char| !c.is_alphabetic()).nth(1).unwrap().to_owned();
    println!("faults: {}, then {}", results.map(name).join(" "), x.slice(..6)?.iter().sum().run(s)?);
    Ok(())
}

fn main() -> Result<()> {
    show("unit", op!(|_| world::physics::unit()))?;
    show("area", op!(|_| world::areas(300)))?;
    show("overflow", op!(|_| world::physics::add(u32::MAX, 200_000)))?;
    // Only the patched `half` rounds an `f64` with the GPU's instruction. The suite compares the values.
    let half = ptx(op!(|v| f16::from_f64(v as f64).to_bits() as u32))?;
    println!("half: {}", if half.contains("cvt.rn.f16.f32") { "patched" } else { "portable" });
    let print = op!(|v: u32| {
        println!("printed: ({}, {:.2})", v + 7, 0.5);
        v
    });
    assert!(on_cpu(print)? == 0 && ptx(print)?.contains("vprintf"));
    faults(&Device::cpu().stream()?)
}
