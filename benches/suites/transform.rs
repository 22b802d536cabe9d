//! Maps from one or two arrays to another.

use crate::harness::{Bench, FACTOR, Result, random, unit};
use warpiter::prelude::*;

fn case<T: DeviceValue>(
    bench: &Bench,
    name: &str,
    inputs: &[&Buffer<T>],
    items: impl DeviceIterator<Item = f32> + Copy,
    expected: impl Fn(usize) -> f32,
) -> Result<()> {
    if !bench.wants(name) {
        return Ok(());
    }
    let (stream, len) = (&bench.stream, inputs[0].len());
    let (mut ours, theirs) = (stream.full(len, f32::NAN)?, stream.full(len, f32::NAN)?);
    let mut peer = bench.peer(name, [inputs[0], inputs[inputs.len() - 1]], len, &theirs)?;
    let bytes = len * (inputs.len() * size_of::<T>() + size_of::<f32>());
    bench.compare(
        name,
        (len, bytes),
        &mut || Ok(transform(items, &mut ours).run(stream)?),
        &mut peer,
    )?;
    // Ours matches the CPU bit for bit. nvcc fuses a multiplication with an addition.
    for (who, output, tolerance) in [("our", ours, 0.0), ("the peer's", theirs, 1e-6)] {
        if !output
            .to_vec(stream)?
            .iter()
            .enumerate()
            .all(|(i, got)| (got - expected(i)).abs() <= tolerance)
        {
            return Err(format!("{name}: {who} output is wrong").into());
        }
    }
    Ok(())
}

pub fn run(bench: &Bench, len: usize) -> Result<()> {
    if !bench.wants("transform/") {
        return Ok(());
    }
    let k = FACTOR;
    let (a, b, c) = (random(len, 3, unit), random(len, 4, unit), random(len, 5, |bits| bits as u8));
    let (x, y, bytes) =
        (&bench.stream.upload(&a)?, &bench.stream.upload(&b)?, &bench.stream.upload(&c)?);
    case(bench, "transform/scale", &[x], x.iter().map(op!(|v| k * v)), |i| k * a[i])?;
    case(bench, "transform/triad", &[x, y], x.iter().zip(y).map(op!(|(p, q)| p + k * q)), |i| {
        a[i] + k * b[i]
    })?;
    case(bench, "transform/u8-to-f32", &[bytes], bytes.iter().map(op!(|v| k * v as f32)), |i| {
        k * c[i] as f32
    })
}
