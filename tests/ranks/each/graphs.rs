//! Folds and scans in graphs.

use crate::common::assert_error;
use crate::on_device;
use cudarc::driver::sys;
use std::ptr::null_mut;
use warpiter::Error;
use warpiter::prelude::*;

/// An op that panics for a zero.
fn checked() -> impl Op<(u32,), Out = u32> + Copy {
    op!(|v: u32| if v == 0 { panic!("a bad item") } else { v })
}

#[test]
fn a_flows_graph_runs_folds_and_scans_again_and_tells_the_others_of_a_failure() {
    on_device(|world, s| {
        let (mut flow, n, rank) = (Flow::new(s.device()), world.size() as u32, world.rank() as u32);
        let (mut x, mut y, mut total) =
            (flow.full(&[2], 1u32)?, flow.full(&[2], 0u32)?, flow.empty::<u32>(&[1])?);
        let graph = flow.record(|flow| {
            flow.task((&x, y.write()), |s, (x, y)| transform(x.iter().map(checked()), y).run(s))?;
            flow.task(&mut y, |s, y| inclusive_scan_in_place(y, Sum).over(world).run(s))?;
            flow.task((&y, total.write()), |s, (y, total)| {
                y.iter().max().store(total).over(world).run(s)
            })
        })?;
        for (value, is_good) in [(1, true), (u32::from(rank + 1 < n), false)] {
            flow.task(x.write(), |s, x| fill(x, value).run(s))?;
            flow.launch(&graph)?;
            match flow.wait(&total) {
                Ok(total) => assert!(
                    is_good && total == [2 * n] && flow.wait(&y)? == [2 * rank + 1, 2 * rank + 2]
                ),
                Err(Error::Task { source, .. }) if rank + 1 < n => {
                    assert_error!(Err::<(), _>(*source), RankFailed { .. })
                }
                Err(error) => {
                    assert!(!is_good && error.to_string().contains("a bad item"), "{error}")
                }
            }
        }
        world.synchronize(s)
    });
}

#[test]
fn independent_tasks_and_loops_keep_the_ranks_in_step() {
    on_device(|world, s| {
        let (mut flow, n) = (Flow::new(s.device()), world.size() as u64);
        let (mut x, mut y) = (flow.full(&[1], 1u64)?, flow.full(&[1], 2u64)?);
        let (mut a, mut b) = (flow.empty::<u64>(&[1])?, flow.empty::<u64>(&[1])?);
        flow.repeat(3, |flow| {
            for (data, total) in [(&mut x, &mut a), (&mut y, &mut b)] {
                flow.task((&*data, total.write()), |s, (data, total)| {
                    data.iter().sum().store(total).over(world).run(s)
                })?;
                flow.task((&*total, data.write()), |s, (total, data)| {
                    transform(total, data).run(s)
                })?;
            }
            Ok(())
        })?;
        assert_eq!([flow.wait(&x)?, flow.wait(&y)?], [[n.pow(3)], [2 * n.pow(3)]]);
        Ok(())
    });
}

#[test]
fn a_failure_after_a_passes_last_exchange_ends_the_loop_on_all() {
    on_device(|world, s| {
        let mut flow = Flow::new(s.device());
        let left = if world.rank() == 0 { 2u32 } else { 9 };
        let (mut x, mut total) = (flow.full(&[1], left)?, flow.empty::<u32>(&[1])?);
        flow.repeat(5, |flow| {
            flow.task((&x, total.write()), |s, (x, total)| {
                x.iter().sum().store(total).over(world).run(s)
            })?;
            flow.task(&mut x, |s, x| {
                update(
                    x,
                    ConstantIterator::new(1),
                    op!(|v, step| match v - step {
                        0 => panic!("a bad item"),
                        left => left,
                    }),
                )
                .run(s)
            })
        })?;
        let error = flow.wait(&total).unwrap_err().to_string();
        assert!(error.contains(if world.rank() == 0 { "a bad item" } else { "rank 0" }), "{error}");
        assert_eq!(s.full(1, 1)?.iter().sum().over(world).run(s)?, world.size() as u32);
        Ok(())
    });
}

#[test]
fn a_graph_tells_the_others_of_an_input_that_failed_before_its_launch() {
    on_device(|world, s| {
        let (mut flow, n) = (Flow::new(s.device()), world.size() as u32);
        let (mut x, mut total) = (flow.full(&[1], 1u32)?, flow.empty::<u32>(&[1])?);
        let graph = flow.record(|flow| {
            flow.task((&x, total.write()), |s, (x, total)| {
                x.iter().sum().store(total).over(world).run(s)
            })
        })?;
        // The host learns of the first failure only after the launch, and of the second before it.
        for (is_good, waits) in
            [(true, false), (false, false), (true, false), (false, true), (true, true)]
        {
            let value = ConstantIterator::new(u32::from(is_good || world.rank() > 0)).take(1);
            flow.task(x.write(), |s, x| transform(value.map(checked()), x).run(s))?;
            if waits {
                assert_eq!(flow.wait(&x).is_ok(), is_good || world.rank() > 0);
            }
            flow.launch(&graph)?;
            assert_eq!(flow.wait(&total).ok(), is_good.then(|| vec![n]));
        }
        Ok(())
    });
}

#[test]
fn a_callers_capture_replays_a_fold() {
    on_device(|world, s| {
        let Some(raw) = s.cuda_handle().map(|handle| handle.cast()) else { return Ok(()) };
        let (mut x, mut y, mut total) = (s.full(5, 1u32)?, s.zeros(5)?, s.zeros::<u32>(1)?);
        let (mut graph, mut exec, mut context) = (null_mut(), null_mut(), null_mut());
        s.synchronize()?;
        // SAFETY: the stream is alive, and each handle is used between its making and its destruction.
        unsafe {
            sys::cuStreamGetCtx(raw, &mut context)
                .result()
                .and(sys::cuCtxSetCurrent(context).result())
                .unwrap();
            sys::cuStreamBeginCapture_v2(
                raw,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL,
            )
            .result()
            .unwrap();
            transform(x.iter().map(checked()), &mut y).run(s)?;
            y.iter().sum().store(&mut total).over(world).run(s)?;
            sys::cuStreamEndCapture(raw, &mut graph).result().unwrap();
            sys::cuGraphInstantiateWithFlags(&mut exec, graph, 0).result().unwrap();
            for (value, is_good) in [(2, true), (world.rank() as u32, false), (3, true)] {
                fill(&mut x, value).run(s)?;
                sys::cuGraphLaunch(exec, raw).result().unwrap();
                assert_eq!(s.synchronize().is_ok(), is_good);
                assert_eq!(
                    total.to_vec(s).ok(),
                    is_good.then(|| vec![5 * value * world.size() as u32])
                );
            }
            sys::cuGraphExecDestroy(exec)
                .result()
                .and(sys::cuGraphDestroy(graph).result())
                .unwrap();
        }
        Ok(())
    });
}
