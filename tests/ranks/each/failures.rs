//! A failure on one rank is an error on all, after which the communicator still works.

use crate::common::assert_error;
use crate::everywhere;
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// Checks that the last rank has its own error and the others know of that, and then that all are in step.
#[track_caller]
fn check(
    world: &Communicator,
    s: &Stream,
    outcome: Result<()>,
    is_cause: fn(&Error) -> bool,
) -> Result<()> {
    match outcome.and(s.synchronize()).unwrap_err() {
        Error::RankFailed { rank } if world.rank() < rank => assert_eq!(rank + 1, world.size()),
        error => assert!(world.rank() + 1 == world.size() && is_cause(&error), "{error}"),
    }
    assert_eq!(s.full(2, 1u32)?.iter().sum().over(world).run(s)?, 2 * world.size() as u32);
    Ok(())
}

fn is_panic(error: &Error) -> bool {
    matches!(error, Error::Panic { .. })
}

/// Items of which the last rank has a bad one, and an op that panics there.
fn items(
    world: &Communicator,
    s: &Stream,
) -> Result<(Buffer<u32>, impl Op<(u32,), Out = u32> + Copy + use<>)> {
    let x = s.upload(&[4, 2, u32::from(world.rank() + 1 < world.size()), 3])?;
    Ok((x, op!(|v: u32| if v == 0 { panic!("a bad item") } else { v })))
}

#[test]
fn a_panic_on_one_rank_fails_the_job_on_all() {
    everywhere(|world, s| {
        let ((x, checked), mut y) = (items(world, s)?, s.zeros::<u32>(4)?);
        let bad = || x.iter().map(checked);
        check(world, s, bad().sum().over(world).run(s).map(drop), is_panic)?;
        check(world, s, inclusive_scan(bad(), &mut y, Sum).over(world).run(s), is_panic)?;
        assert!(y.to_vec(s).is_err());
        check(world, s, radix_sort(bad(), &mut y).over(world).run(s), is_panic)?;
        check(world, s, histogram_even(bad(), &mut y, 0..8).over(world).run(s), is_panic)?;
        check(world, s, bad().distinct().to_vec().over(world).run(s).map(drop), is_panic)?;
        let (source, mut z) =
            (x.shaped(&[4])?, s.zeros::<u32>(4 * world.size() * usize::from(world.rank() == 0))?);
        let len = z.len();
        check(
            world,
            s,
            redistribute(source.iter().map(checked), 0, z.shaped_mut(&[len])?, 0, world).run(s),
            is_panic,
        )
    });
}

#[test]
fn an_input_that_an_earlier_job_has_poisoned_fails_the_job_on_all() {
    everywhere(|world, s| {
        let ((x, checked), mut y, mut z) =
            (items(world, s)?, s.zeros::<u32>(4)?, s.zeros::<u32>(4)?);
        let is_its_cause =
            |error: &Error| is_panic(error) || matches!(error, Error::RankFailed { .. });
        // The first fold comes while the failure is still unknown to the host, and on another stream.
        let other = s.device().stream()?;
        transform(x.iter().map(checked), &mut y).run(&other)?;
        check(
            world,
            s,
            y.iter().sum().store(&mut z).over(world).run(s).and_then(|()| z.get(0, s).map(drop)),
            is_its_cause,
        )?;
        _ = other.synchronize();
        check(world, s, y.iter().sum().over(world).run(s).map(drop), is_panic)?;
        check(
            world,
            s,
            radix_sort(&y, &mut z).over(world).run(s).and_then(|()| z.to_vec(s).map(drop)),
            is_panic,
        )
    });
}

#[test]
fn bad_data_or_a_refusal_on_one_rank_fails_the_job_on_all() {
    everywhere(|world, s| {
        let (x, is_last) =
            (s.upload(&[1u32, 2, 3])?, usize::from(world.rank() + 1 == world.size()));
        let (indices, mut y) = (s.upload(&[0, 2 + is_last])?, s.zeros::<u32>(3)?);
        let outcome = x.iter().gather(&indices).sum().over(world).run(s).map(drop);
        check(world, s, outcome, |error| matches!(error, Error::BadIndex { .. }))?;
        let outcome = inclusive_scan(&x, y.slice_mut(is_last..)?, Sum).over(world).run(s);
        check(world, s, outcome, |error| matches!(error, Error::LengthMismatch { .. }))?;
        let job = inclusive_scan(&x, &mut y, Sum).over(world);
        let mut scratch = s.zeros(job.scratch_bytes()? - is_last)?;
        check(world, s, job.scratch(&mut scratch).run(s), |error| {
            matches!(error, Error::ScratchTooSmall { .. })
        })?;
        // A failure outside any job over ranks reaches the others at a barrier.
        transform(x.iter().gather(&indices), y.slice_mut(..2)?).run(s)?;
        check(world, s, world.synchronize(s), |error| matches!(error, Error::BadIndex { .. }))
    });
}

#[test]
fn ranks_that_call_different_jobs_get_an_error() {
    everywhere(|world, s| {
        let (x, mut y) = (s.upload(&[1u32, 2, 3])?, s.zeros::<u32>(3)?);
        for other in 0..if world.size() > 1 { 5 } else { 0 } {
            let outcome = match (world.rank(), other) {
                (1.., 0..4) => x.iter().sum().over(world).run(s).map(drop),
                (1.., _) => radix_sort(&x, &mut y).descending().over(world).run(s),
                (_, 0) => x.iter().max().over(world).run(s).map(drop),
                (_, 1) => inclusive_scan(&x, &mut y, Sum).over(world).run(s),
                (_, 2) => world.synchronize(s),
                _ => radix_sort(&x, &mut y).over(world).run(s),
            };
            assert_error!(outcome.and(s.synchronize()), DifferentJobs { .. });
        }
        assert_eq!(x.iter().sum().over(world).run(s)?, 6 * world.size() as u32);
        Ok(())
    });
}
