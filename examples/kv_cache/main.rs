//! A key-value cache, rearranged and moved to the host.

mod job;

fn main() -> warpiter::Result<()> {
    let stream = warpiter::Device::best()?.stream()?;
    let mut job = job::Offload::new(&stream)?;
    job.run(&stream)?;
    assert!(job.is_right(&stream)?);
    println!("kv_cache is right on {}", stream.device());
    Ok(())
}
