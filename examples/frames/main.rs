//! 64 pitched 1080p frames to planar, normalised floats.

mod job;

fn main() -> warpiter::Result<()> {
    let stream = warpiter::Device::best()?.stream()?;
    let mut job = job::Frames::new(&stream)?;
    job.run(&stream)?;
    assert!(job.is_right(&stream)?);
    println!("frames is right on {}", stream.device());
    Ok(())
}
