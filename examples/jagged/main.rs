//! Sums and maxima over 20 million jagged lists.

mod job;

fn main() -> warpiter::Result<()> {
    let stream = warpiter::Device::best()?.stream()?;
    let mut job = job::Lists::new(&stream)?;
    job.run(&stream)?;
    assert!(job.is_right(&stream)?);
    println!("jagged is right on {}", stream.device());
    Ok(())
}
