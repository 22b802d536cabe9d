//! A sparse matrix times a vector.

mod job;

fn main() -> warpiter::Result<()> {
    let stream = warpiter::Device::best()?.stream()?;
    let mut job = job::Sparse::new(&stream)?;
    job.run(&stream)?;
    assert!(job.is_right(&stream)?);
    println!("sparse is right on {}", stream.device());
    Ok(())
}
