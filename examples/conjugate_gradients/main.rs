//! Conjugate gradients in a loop that the device steers, with a cap on its passes.

mod solver;

use warpiter::prelude::*;

const SIDE: u32 = 96;
const LIMIT: f64 = 1e-16;

/// The solution, and the number of passes.
fn solve(device: &Device, b: &[f64], most: u64) -> warpiter::Result<(Vec<f64>, u32)> {
    let mut flow = Flow::builder().backend(Backend::Graph).on(device);
    let b = flow.import(b)?;
    let (x, passes) = solver::solve(&mut flow, &b, SIDE, LIMIT, most)?;
    Ok((flow.wait(&x)?, flow.wait(&passes)?[0]))
}

fn main() -> warpiter::Result<()> {
    let device = Device::best()?;
    let wanted: Vec<f64> = (0..SIDE * SIDE).map(|k| f64::from(k * 7919 % 1009) / 1009.0).collect();
    let mut b: Vec<f64> = (0..SIDE * SIDE).map(|k| solver::laplacian(&wanted, SIDE, k)).collect();

    let (x, passes) = solve(&device, &b, 2000)?;
    let error = x.iter().zip(&wanted).map(|(x, wanted)| (x - wanted).abs()).sum::<f64>();
    println!("on {device}: {passes} passes, and the errors add up to {error:.1e}");
    assert!(error < 1e-4 && passes < 2000);

    // The loop also ends at its cap, at an exact solution, and at a NaN.
    assert_eq!(solve(&device, &b, 10)?.1, 10);
    let zeros = vec![0.0; b.len()];
    assert!(solve(&device, &zeros, 2000)? == (zeros, 1));
    b[5] = f64::NAN;
    assert_eq!(solve(&device, &b, 2000)?.1, 1);
    Ok(())
}
