//! Heat diffusion by a kernel of one's own, which holds a tile and its border in shared memory.

mod kernel;

use warpiter::prelude::*;

const SHAPE: [usize; 2] = [150, 200];
const STEPS: usize = 5;
const RATE: f32 = 0.2;

fn step_on_host(cells: &[f32]) -> Vec<f32> {
    let [height, width] = SHAPE;
    let at = |y: usize, x: usize| cells[y.min(height - 1) * width + x.min(width - 1)];
    let next = |index: usize| {
        let (y, x) = (index / width, index % width);
        let around =
            at(y.saturating_sub(1), x) + at(y + 1, x) + at(y, x.saturating_sub(1)) + at(y, x + 1);
        at(y, x) + RATE * (around - 4.0 * at(y, x))
    };
    (0..cells.len()).map(next).collect()
}

fn main() -> warpiter::Result<()> {
    let (stream, layout) = (Device::best()?.stream()?, Layout::row_major(&SHAPE)?);
    let mut expected: Vec<f32> =
        (0..layout.len()).map(|index| (index * index % 101) as f32).collect();
    let (mut cells, mut next) = (stream.upload(&expected)?, stream.zeros(layout.len())?);
    for _ in 0..STEPS {
        let (from, to) = (cells.view(layout.clone())?, next.view_mut(layout.clone())?);
        kernel::diffuse(kernel::launch(SHAPE), from, to, RATE).run(&stream)?;
        std::mem::swap(&mut cells, &mut next);
        expected = step_on_host(&expected);
    }
    assert!(cells.to_vec(&stream)? == expected);
    println!("{STEPS} steps on {} agree with the host, bit for bit", stream.device());
    Ok(())
}
