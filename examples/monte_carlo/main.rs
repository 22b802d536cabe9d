//! A Monte Carlo estimate with a counter-based generator and no input array.

mod job;

fn main() -> warpiter::Result<()> {
    let stream = warpiter::Device::best()?.stream()?;
    let mut job = job::Estimate::new(&stream)?;
    job.run(&stream)?;
    assert!(job.is_right(&stream)?);
    println!("monte_carlo is right on {}", stream.device());
    Ok(())
}
