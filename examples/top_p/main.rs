//! Draws a token for each of some rows of logits, without sorting the rows.

mod job;

use warpiter::prelude::*;

fn main() -> warpiter::Result<()> {
    let stream = Device::best()?.stream()?;
    let sampler = job::Sampler::new(&stream, 16, 131_072)?;
    println!("{:?}", sampler.sample(&stream)?);
    Ok(())
}
