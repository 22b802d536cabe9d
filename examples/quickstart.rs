//! The main job: lazy iterators, a reduction and a strided copy, on the best device there is.

use warpiter::prelude::*;

fn main() -> warpiter::Result<()> {
    let device = Device::best()?; // GPU 0, else the CPU; also Device::cuda(0)?, Device::cpu()
    let stream = device.stream()?;
    println!("running on {device}");

    // One kernel, and no input array.
    let squares = TransformIterator::new(op!(|i: u64| i * i), CountingIterator::new(0u64));
    let mut total = stream.zeros::<u64>(1)?;
    reduce_into(squares, &mut total, Sum, 1_000_000, 0u64).run(&stream)?;
    println!("sum of squares: {:?}", total.to_vec(&stream)?);

    // The same parts, spelled as Rust iterators are. `scale` is a run-time value: no recompile.
    let scale = 0.5f32;
    let x = stream.upload(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let energy: f32 = x.iter().map(op!(|v: f32| scale * v * v)).sum().run(&stream)?;
    println!("energy: {energy}");

    // A strided copy is a transform. Shape and strides count items; the offset is in the layout.
    let mut y = stream.zeros::<f32>(6)?;
    let src = x.view(Layout::new(&[3, 2], &[1, 3], 0)?)?;
    let dst = y.view_mut(Layout::row_major(&[3, 2])?)?;
    transform(strided_iter(src), strided_out(dst)).run(&stream)?;
    println!("transposed: {:?}", y.to_vec(&stream)?);
    Ok(())
}
