//! Jobs over many ranks, checked against the same job on one.
//!
//! The tests in `each` are one rank's program. They run as a world of one, and `launch` runs them under `mpirun`.

#[path = "../common/mod.rs"]
mod common;
mod launch;
mod lost;

mod each {
    mod arrays;
    mod examples;
    mod failures;
    mod folds;
    mod graphs;
    mod keys;
    mod sorts;
    mod start;
}

use std::ops::Range;
use std::sync::{LazyLock, Mutex, PoisonError};
use warpiter::prelude::*;
use warpiter::{Result, Traffic};

/// Runs a test on this rank's device, and if that is the CPU also on the emulated block.
fn everywhere(test: impl Fn(&Communicator, &Stream) -> Result<()>) {
    on_device(|world, s| {
        test(world, s)?;
        if s.device().is_cuda() { Ok(()) } else { test(world, &Device::emulated().stream()?) }
    });
}

fn on_device(test: impl Fn(&Communicator, &Stream) -> Result<()>) {
    static WORLD: LazyLock<Mutex<Communicator>> = LazyLock::new(|| {
        let world = Communicator::from_env().unwrap();
        if world.size() > 1 {
            // A rank that fails a test ends at once, and `mpirun` then ends the others.
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                report(panic);
                if !panic.to_string().contains(MEANT) {
                    std::process::abort();
                }
            }));
        }
        Mutex::new(world)
    });
    let world = &*WORLD.lock().unwrap_or_else(PoisonError::into_inner);
    test(world, &world.device().stream().unwrap()).unwrap();
}

/// The message of the panics that tests cause in ops.
const MEANT: &str = "a bad item";

/// This rank's part of `len` items, in each of several ways to share them: evenly, unevenly with gaps, and all on the last.
fn parts(world: &Communicator, len: usize) -> [Range<usize>; 3] {
    let (rank, size) = (world.rank(), world.size());
    let uneven =
        |rank: usize| if rank == size { len } else { len * (rank / 2 * 2).pow(2) / size.pow(2) };
    [
        len * rank / size..len * (rank + 1) / size,
        uneven(rank)..uneven(rank + 1),
        0..len * usize::from(rank + 1 == size),
    ]
}

/// The rounds and the bytes of some work.
fn cost(world: &Communicator, work: impl FnOnce() -> Result<()>) -> Result<(u64, u64)> {
    let Traffic { rounds, bytes, .. } = world.traffic();
    work().map(|()| (world.traffic().rounds - rounds, world.traffic().bytes - bytes))
}
