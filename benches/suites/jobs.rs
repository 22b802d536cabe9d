//! The `jobs` suite: the examples that are whole jobs, beside PyTorch.

#[path = "../../examples/frames/job.rs"]
mod frames;
#[path = "../../examples/jagged/job.rs"]
mod jagged;
#[path = "../../examples/kv_cache/job.rs"]
mod kv_cache;
#[path = "../../examples/monte_carlo/job.rs"]
mod monte_carlo;
#[path = "../../examples/sparse/job.rs"]
mod sparse;

use crate::harness::{HEADER, Result, by_clock, row};
use crate::python::Python;
use warpiter::prelude::*;

pub fn run() -> Result<()> {
    let stream = &Device::cuda(0)?.stream()?;
    let mut python = Python::start(include_str!("../peers/jobs.py"), &["torch".into()])?;
    eprintln!("on {}", stream.device());
    println!("{HEADER}");
    macro_rules! time {
        ($($case:ident::$job:ident),*) => {$(
            let mut job = $case::$job::new(stream)?;
            let ours = by_clock(&mut || Ok(job.run(stream).and_then(|()| stream.synchronize())?))?;
            if !job.is_right(stream)? {
                return Err(concat!(stringify!($case), " gave a wrong result").into());
            }
            for (peer, time) in python.ask(stringify!($case))? {
                row("jobs", stringify!($case), 0, ours, Some((&peer, time)), None);
            }
        )*};
    }
    time!(jagged::Lists, frames::Frames, sparse::Sparse, kv_cache::Offload, monte_carlo::Estimate);
    Ok(())
}
