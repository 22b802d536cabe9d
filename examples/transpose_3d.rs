//! The transpose of a distributed FFT: slabs along x become slabs along z, in which x is the fastest axis.
//!
//! ```sh
//! cargo build --release --features mpi --example transpose_3d
//! mpirun -n 4 target/release/examples/transpose_3d
//! ```

use warpiter::prelude::*;

const NX: usize = 50;
const NY: usize = 24;
const NZ: usize = 37;

/// The value of the field at a point.
#[device]
fn field(x: usize, y: usize, z: usize) -> Complex<f32> {
    Complex::new((x * 100 + y) as f32, z as f32)
}

/// Runs one rank.
pub fn main() -> warpiter::Result<()> {
    let world = Communicator::from_env()?;
    let stream = world.device().stream()?;
    let share =
        |len: usize| len * world.rank() / world.size()..len * (world.rank() + 1) / world.size();
    let (xs, zs) = (share(NX), share(NZ));
    let (first_x, first_z) = (xs.start, zs.start);
    let points = CountingIterator::new(0usize).take(xs.len() * NY * NZ);
    let slab = points
        .map(op!(|i| field(first_x + i / NZ / NY, i / NZ % NY, i % NZ)))
        .to_buffer()
        .run(&stream)?;

    // Both views have the axes x, y and z, and the target's memory has them in reverse. The scaling is fused with the packing.
    let mut turned = stream.zeros(zs.len() * NY * NX)?;
    let source = slab.shaped(&[xs.len(), NY, NZ])?;
    let target = turned.shaped_mut(&[zs.len(), NY, NX])?.permute(&[2, 1, 0])?;
    redistribute(source.iter().map(op!(|v| v * 0.5f32)), 0, target, 2, &world).run(&stream)?;

    let is_right = op!(|(i, v): (usize, Complex<f32>)| v
        == field(i % NX, i / NX % NY, first_z + i / NX / NY) * 0.5f32);
    assert!(turned.iter().enumerate().all(is_right).over(&world).run(&stream)?);
    println!(
        "{world:?} has z from {} to {}, and has sent {} bytes",
        zs.start,
        zs.end,
        world.traffic().bytes
    );
    Ok(())
}
