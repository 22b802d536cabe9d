//! Errors and panics in tasks.

use super::{add, blamed, each_backend, mix, on_gpu};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// Sums `60 / item`.
fn divide(flow: &mut Flow<'_>, x: &Data<u32>, total: &mut Data<u32>) -> Result<()> {
    flow.named("divide").task((x, total.write()), |s, (x, total)| {
        x.iter().map(op!(|v| 60 / v)).sum().store(total).run(s)
    })
}

type Failure = fn(&mut Flow<'_>, &mut Data<u32>) -> Result<()>;
type Check = fn(&Error) -> bool;

/// 8 and 15.
#[test]
fn a_failure_names_its_task_and_spoils_only_what_depends_on_it() {
    let failures: [(Failure, Check); 6] = [
        (
            |flow, x| flow.full(&[9000], 0).and_then(|zeros| divide(flow, &zeros, x)),
            |cause| matches!(cause, Error::Panic { location: Some(at), .. } if at.file.ends_with("failures.rs")),
        ),
        (
            |flow, x| {
                flow.scope(|flow| flow.full(&[9], 0).and_then(|zeros| divide(flow, &zeros, x)))
            },
            |cause| matches!(cause, Error::Panic { .. }),
        ),
        (
            |flow, x| flow.named("divide").host_task(x, |_| Err(Error::other("no luck"))),
            |cause| cause.to_string() == "no luck",
        ),
        (
            |flow, x| flow.named("divide").host_task(x, |_| panic!("no luck")),
            |cause| matches!(cause, Error::Panic { message: Some(text), .. } if text == "no luck"),
        ),
        (
            |flow, x| Ok(_ = blamed(flow.named("divide").task(x, |_, _| Err(Error::BadEdges)))),
            |cause| matches!(cause, Error::BadEdges),
        ),
        (
            |flow, x| {
                Ok(_ = blamed(flow.named("divide").task(x, |s, _| panic!("{:?}", s.cuda_handle()))))
            },
            |cause| matches!(cause, Error::Panic { .. }),
        ),
    ];
    each_backend(|device, builder| {
        let (s, builder) = (&device.stream()?, builder.resources(&Resources::new()));
        for (fail, is_cause) in failures {
            let (mut bad, mut later, mut good, mut by_token, mut buffer) =
                ([1u32], [2u32], [3u32], [4u32], s.full(1, 5u32)?);
            let (mut flow, has_run) =
                (builder.clone().on(device), Arc::new(AtomicBool::new(false)));
            let (mut x, mut y, mut z) = (
                flow.import_mut(&mut bad)?,
                flow.import_mut(&mut later)?,
                flow.import_mut(&mut good)?,
            );
            let (mut w, mut b, mut token, flag) = (
                flow.import_mut(&mut by_token)?,
                flow.import_mut(&mut buffer)?,
                flow.token(),
                has_run.clone(),
            );
            fail(&mut flow, &mut x)?;
            add(&mut flow, &mut z, 10)?;
            flow.task((&x, &mut y, &mut b, &mut token), |s, (x, y, b, ())| {
                mix(s, y, x).and(mix(s, b, x))
            })?;
            flow.task((&token, &mut w), |_, _| Ok(()))?;
            flow.host_task(&y, move |_| {
                flag.store(true, Ordering::Relaxed);
                Ok(())
            })?;
            let check = |(name, cause): (String, Error)| {
                assert!(name == "divide" && is_cause(&cause), "{name}: {cause}")
            };
            check(blamed(flow.wait(&z)));
            assert_eq!(flow.wait(&z)?, [13]);
            [&x, &y, &w, &b].into_iter().for_each(|spoiled| check(blamed(flow.wait(spoiled))));
            flow.task(x.write(), |s, x| fill(x, 7).run(s))?;
            assert_eq!(flow.wait(&x)?, [7]);
            check(blamed(flow.synchronize()));
            check(blamed(flow.finalize()));
            check(blamed(buffer.to_vec(s)));
            assert_eq!(
                ([bad, later, good, by_token], has_run.load(Ordering::Relaxed)),
                ([[7], [2], [13], [4]], false)
            );
        }
        Ok(())
    });
}

#[test]
fn the_first_error_wins_and_an_unnamed_task_has_its_line() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        let mut slow = flow.token();
        flow.task(&mut slow, |s, ()| crate::streams::stall(s))?;
        let line = line!() + 1;
        flow.host_task(&slow, |()| Err(Error::BadEdges))?;
        flow.host_task((), |()| Err(Error::BadEdges))?;
        let Err(Error::Task { number: 1, name, source }) = flow.finalize() else {
            panic!("not the first error")
        };
        assert!(
            name == format!("{}:{line}", file!()) && matches!(*source, Error::BadEdges),
            "{name}: {source}"
        );
        Ok(())
    });
}

#[test]
fn a_failure_ends_its_loops_and_the_graph_can_be_launched_again() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        let (mut x, mut total) = (flow.empty::<u32>(&[20_000])?, flow.empty(&[1])?);
        let body = |flow: &mut Flow<'_>, x: &mut Data<u32>, total: &mut Data<u32>| {
            divide(flow, x, total).and_then(|()| add(flow, x, u32::MAX))
        };
        let thrice = flow.record(|flow| flow.repeat(3, |flow| body(flow, &mut x, &mut total)))?;
        let endless = flow.record(|flow| {
            flow.repeat(u64::MAX, |flow| {
                flow.repeat(u64::MAX, |flow| body(flow, &mut x, &mut total))
            })
        })?;
        for (graph, start, result) in [
            (&thrice, 2, None),
            (&thrice, 6, Some(15)),
            (&endless, 2, None),
            (&thrice, 1, None),
            (&thrice, 3, Some(60)),
        ] {
            flow.task(x.write(), |s, x| fill(x, start).run(s))?;
            flow.launch(graph)?;
            match result {
                Some(each) => assert_eq!(flow.wait(&total)?, [20_000 * each]),
                None => assert_eq!(blamed(flow.wait(&total)).0, "divide"),
            }
        }
        Ok(())
    });
}

#[test]
fn a_failure_does_not_reach_the_next_flow_that_has_the_same_resources() {
    each_backend(|device, builder| {
        let (builder, s) = (builder.resources(&Resources::new()), &device.stream()?);
        let mut results = Vec::new();
        for first in [0, 5, 0, 0, 4] {
            let mut result = s.zeros(1)?;
            let mut flow = builder.clone().on_stream(s)?;
            let (mut x, mut total) = (flow.full(&[20_000], 60)?, flow.import_mut(&mut result)?);
            flow.task(&mut x, |s, x| fill(x.slice(..1)?, first).run(s))?;
            divide(&mut flow, &x, &mut total)?;
            flow.finalize_async()?.detach()?;
            results.push((result, first));
        }
        let _ = s.synchronize();
        for (result, first) in results {
            assert_eq!(
                result.to_vec(s).ok(),
                60u32.checked_div(first).map(|own| vec![19_999 + own])
            );
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_host_task_cannot_use_a_gpu() {
    on_gpu(|device| {
        let (mut flow, stream) = (Flow::new(device), device.stream()?);
        flow.host_task((), move |()| stream.zeros::<u32>(1).map(drop))?;
        assert!(matches!(blamed(flow.finalize()).1, Error::GpuInHostTask));
        Ok(())
    });
}

#[test]
fn an_array_with_one_spoiled_part_is_not_written_back_at_all() {
    each_backend(|device, builder| {
        let (mut items, partition) = (
            [4u32, 4, 4, 0],
            Partition::new(&Grid::new(device.split(2)?)?, &[4], &[Split::cyclic(0)])?,
        );
        let mut flow = builder.on(device);
        let mut x = flow.import_mut(&mut items)?;
        flow.across(&partition).task(&mut x, |s, _, x| {
            update(x, ConstantIterator::new(60u32), op!(|v, all| all / v)).run(s)
        })?;
        assert!(matches!(blamed(flow.finalize()).1, Error::Panic { .. }));
        assert_eq!(items, [4, 4, 4, 0]);
        Ok(())
    });
}

/// 8.
#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_bodys_error_wins_over_that_of_the_capture_that_it_has_spoiled() {
    on_gpu(|device| {
        let mut flow = Flow::new(device);
        let mut x = flow.full(&[1], 1u32)?;
        for outcome in [Err(Error::BadEdges), Ok(())] {
            let body = |s: &Stream, _: SliceMut<'_, u32>| {
                // SAFETY: the stream is alive, and the call is refused.
                let waited = unsafe {
                    cudarc::driver::sys::cuStreamSynchronize(s.cuda_handle().unwrap().cast())
                };
                assert!(waited.result().is_err());
                outcome.clone()
            };
            let (_, cause) = blamed(flow.scope(|flow| flow.task(&mut x, body)));
            assert!(
                matches!(
                    (&outcome, &cause),
                    (Err(_), Error::BadEdges)
                        | (Ok(()), Error::Driver { call: "cuStreamEndCapture", .. })
                ),
                "{cause}"
            );
        }
        flow.repeat(2, |flow| add(flow, &mut x, 1))?;
        assert_eq!(flow.wait(&x)?, [3]);
        flow.finalize()
    });
}
