//! Ranks that die, or never come.

use crate::common::assert_error;
use crate::launch::{assert_passed, mpirun};
use std::time::{Duration, Instant};
use warpiter::prelude::*;

/// The last rank does this, and the others go on with a job.
fn survive(leave: fn(), waits: bool) -> warpiter::Result<()> {
    let world = Communicator::from_env()?;
    let s = &world.device().stream()?;
    let (x, mut y) = (s.upload(&[3, 1, 2])?, s.zeros::<i32>(3)?);
    let mut job = |world| match waits {
        true => radix_sort(&x, &mut y).over(world).run(s),
        false => inclusive_scan(&x, &mut y, Sum).over(world).run(s).and_then(|()| s.synchronize()),
    };
    job(&world)?;
    if world.size() == 1 {
        return Ok(());
    } else if world.rank() + 1 == world.size() {
        leave();
    }
    let start = Instant::now();
    world.set_timeout(Duration::from_millis(500));
    assert_error!(job(&world), RanksLost { .. });
    assert_error!(x.iter().sum().over(&world).run(s), RanksLost { .. });
    assert!(start.elapsed() < Duration::from_secs(60));
    // The device still works.
    assert_eq!(x.iter().sum().run(s)?, 6);
    Ok(())
}

#[test]
#[ignore = "it is a rank's part of another test"]
fn part_with_a_death() -> warpiter::Result<()> {
    survive(|| std::process::abort(), true)
}

#[test]
#[ignore = "it is a rank's part of another test"]
fn part_with_a_stall() -> warpiter::Result<()> {
    let stall = || {
        std::thread::sleep(Duration::from_secs(4));
        std::process::abort()
    };
    survive(stall, false)
}

#[test]
fn a_rank_that_dies_or_stalls_is_an_error_on_the_others() {
    for test in ["part_with_a_death", "part_with_a_stall"] {
        // Otherwise `mpirun` itself ends the others.
        assert_passed(&mpirun(3, &["--enable-recovery"], test), 2);
    }
}
