//! Scopes, loops and graphs that are launched again.

use super::{add, blamed, each_backend, mix, step};
use crate::assert_error;
use crate::streams::stall;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use warpiter::flow::Graph;
use warpiter::prelude::*;
use warpiter::{Error, Result};

fn below(flow: &mut Flow<'_>, x: &Data<u32>, limit: u32) -> Result<warpiter::flow::Condition> {
    flow.continue_if(x.map(op!(|x| x < limit)))
}

#[test]
fn loops_run_as_often_as_they_are_told() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        for count in [0, 1, 7] {
            let (mut x, mut bodies) = (flow.full(&[1], 0u32)?, 0);
            flow.repeat(count, |flow| add(flow, &mut x, 1).map(|()| bodies += 1))?;
            assert_eq!((flow.wait(&x)?, bodies), (vec![count as u32], 1));
        }
        // The body runs at least once, and all of it runs in the pass that ends the loop.
        for (most, limit, passes) in [(100, 5, 5), (3, 5, 3), (100, 0, 1), (0, 5, 0)] {
            let (mut x, mut later) = (flow.full(&[1], 0u32)?, flow.full(&[1], 0u32)?);
            flow.repeat_while(most, |flow| {
                add(flow, &mut x, 1)?;
                let condition = below(flow, &x, limit)?;
                add(flow, &mut later, 1).map(|()| condition)
            })?;
            assert_eq!([flow.wait(&x)?, flow.wait(&later)?], [[passes]; 2]);
        }
        let (mut a, mut b) = (flow.full(&[1], 0u32)?, flow.full(&[1], 100u32)?);
        flow.repeat_while(99, |flow| {
            add(flow, &mut a, 2)?;
            add(flow, &mut b, 1)?;
            flow.continue_if((&a, &b).map(op!(|(a, b)| !(a >= 50 || a > 10 && b % 7 == 0))))
        })?;
        assert_eq!(flow.wait(&a)?, [24]);
        Ok(())
    });
}

#[test]
fn inner_loops_start_afresh_each_time() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        let mut total = flow.full(&[1], 0u32)?;
        let graph = flow.record(|flow| {
            flow.repeat(3, |flow| {
                let mut inner = flow.full(&[1], 0u32)?;
                flow.repeat_while(9, |flow| {
                    flow.scope(|flow| flow.repeat(5, |flow| add(flow, &mut total, 1)))?;
                    add(flow, &mut inner, 1)?;
                    below(flow, &inner, 4)
                })
            })
        })?;
        (0..2).try_for_each(|_| flow.launch(&graph))?;
        assert_eq!(flow.wait(&total)?, [2 * 3 * 4 * 5]);
        Ok(())
    });
}

#[test]
fn each_pass_starts_from_valid_copies_and_fresh_buffers() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        let (mut x, mut y) = (flow.full(&[4], 1u32)?, flow.full(&[4], 0u32)?);
        flow.repeat(3, |flow| {
            flow.task((&x, &mut y), |s, (x, mut y)| {
                for mut fresh in [s.zeros(4)?, s.full(4, 0)?, s.upload(&[0; 4])?] {
                    update(&mut fresh, x, Sum).run(s)?;
                    update(&mut y, &fresh, Sum).run(s)?;
                }
                Ok(())
            })?;
            flow.task(x.read_write().at(DataPlace::Host), |s, x| step(s, x, 0))
        })?;
        assert_eq!([flow.wait(&x)?, flow.wait(&y)?], [[27; 4], [3 * (1 + 3 + 9); 4]]);
        Ok(())
    });
}

/// 6, 10 and 18.
#[test]
fn each_launch_of_a_graph_applies_it_once() {
    fn make(flow: &mut Flow<'_>, x: &mut Data<u32>, calls: Arc<AtomicU32>) -> Result<Graph> {
        let (mut token, ones) = (flow.token(), flow.full(&[2], 1u32)?);
        let original = flow.record(|flow| {
            flow.task((&mut *x, &ones, &mut token), |s, (x, ones, ())| {
                update(x, ones, Sum).run(s)
            })?;
            flow.scope(|flow| {
                flow.host_task(&token, move |()| Ok(_ = calls.fetch_add(1, Ordering::Relaxed)))
            })?;
            add(flow, x, 10)?;
            add(flow, x, 100)
        })?;
        Ok(Graph::clone(&original))
    }
    each_backend(|device, builder| {
        for launches in [0, 1, 5] {
            let (mut items, calls) = ([0u32; 2], Arc::new(AtomicU32::new(0)));
            let (mut flow, mut other) = (builder.clone().on(device), builder.clone().on(device));
            let mut x = flow.import_mut(&mut items)?;
            let graph = make(&mut flow, &mut x, calls.clone())?;
            for _ in 0..launches {
                flow.launch(&graph)?;
                flow.host_task(&mut x, |x| {
                    x[1] += 1000;
                    Ok(())
                })?;
            }
            assert_error!(other.launch(&graph), WrongOwner { what: "graph", .. });
            drop((graph, x));
            flow.finalize()?;
            assert_eq!(
                (items, calls.load(Ordering::Relaxed), Arc::strong_count(&calls)),
                ([111 * launches, 1111 * launches], launches, 1)
            );
        }
        Ok(())
    });
}

#[test]
fn a_graph_can_be_recorded_before_its_inputs_are_written() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        let (mut input, mut output) = (flow.empty::<u32>(&[3])?, flow.empty(&[3])?);
        let graph = flow.record(|flow| {
            flow.task((&input, output.write()), |s, (input, output)| {
                inclusive_scan(input, output, Sum).run(s)
            })
        })?;
        assert_error!(flow.launch(&graph), Unwritten);
        assert_error!(flow.wait(&output), Unwritten);
        for value in [2, 5] {
            flow.host_task(input.write(), move |input| {
                input.fill(value);
                Ok(())
            })?;
            flow.launch(&graph)?;
            assert_eq!(flow.wait(&output)?, [value, 2 * value, 3 * value]);
        }
        Ok(())
    });
}

/// 5.
#[test]
fn the_end_waits_for_a_scope_that_has_only_tokens() {
    each_backend(|device, builder| {
        let (done, mut flow) = (Arc::new(AtomicU32::new(0)), builder.on(device));
        let (mut token, theirs) = (flow.token(), done.clone());
        flow.scope(|flow| {
            flow.task(&mut token, |s, ()| stall(s))?;
            flow.host_task(&token, move |()| {
                theirs.store(1, Ordering::Relaxed);
                Ok(())
            })
        })?;
        flow.finalize()?;
        assert_eq!(done.load(Ordering::Relaxed), 1);
        Ok(())
    });
}

/// 7.
#[test]
fn a_body_can_have_a_loop_of_its_own() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        let mut x = flow.full(&[1], 0u32)?;
        let mut task = |flow: &mut Flow<'_>| {
            flow.task(&mut x, |stream, x| {
                let mut inner = Flow::builder().on_stream(stream)?;
                let (mut x, mut passes) = (inner.import_mut(x)?, inner.full(&[1], 0)?);
                inner.repeat_while(9, |flow| {
                    add(flow, &mut x, 1)?;
                    add(flow, &mut passes, 1)?;
                    below(flow, &passes, 4)
                })?;
                inner.finalize()
            })
        };
        task(&mut flow)?;
        flow.repeat(2, task)?;
        assert_eq!(flow.wait(&x)?, [12]);
        Ok(())
    });
}

/// 15.
#[test]
fn what_a_scope_cannot_hold_is_refused_and_nothing_is_launched() {
    each_backend(|device, builder| {
        let (mut flow, halves, own) =
            (builder.clone().on(device), device.split(2)?, Place::from(Arc::new(device.stream()?)));
        let (mut x, mut y) = (flow.full(&[1], 1u32)?, flow.full(&[1], 1u32)?);
        let mut in_loop = |body: &mut dyn FnMut(&mut Flow<'_>) -> Result<()>| {
            flow.repeat(2, |flow| add(flow, &mut x, 1).and_then(|()| body(flow)))
        };
        assert_error!(
            in_loop(&mut |flow| flow.host_task((), |()| Ok(()))),
            NotRecordable { what: "a host task", whole: "a loop" }
        );
        assert_error!(
            in_loop(&mut |flow| flow.scope(|flow| flow.host_task((), |()| Ok(())))),
            NotRecordable { what: "a host task", .. }
        );
        assert_error!(
            in_loop(&mut |flow| flow.task_at(&halves[0], (), |_, ()| Ok(()))),
            NotRecordable { what: "a second place", .. }
        );
        assert_error!(
            in_loop(&mut |flow| flow.task_at(&own, (), |_, ()| Ok(()))),
            NotRecordable { whole: "a scope", .. }
        );
        assert_error!(
            in_loop(&mut |flow| flow.wait(&y).map(drop)),
            NotRecordable { whole: "a scope", .. }
        );
        assert_error!(
            in_loop(&mut |flow| flow.fence().map(drop)),
            NotRecordable { whole: "a scope", .. }
        );
        assert_error!(
            in_loop(&mut |flow| flow.synchronize()),
            NotRecordable { whole: "a scope", .. }
        );
        assert_error!(in_loop(&mut |_| Err(Error::BadEdges)), BadEdges);
        assert!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| in_loop(&mut |_| {
                std::panic::resume_unwind(Box::new(()))
            })))
            .is_err()
        );
        // A body's error ends the scope even if it is ignored.
        assert!(matches!(
            blamed(in_loop(&mut |flow| Ok(_ = flow.task(&mut y, |_, _| Err(Error::BadEdges))))).1,
            Error::BadEdges
        ));

        let outside = below(&mut flow, &x, 9)?;
        assert_error!(flow.repeat_while(2, |_| Ok(outside)), WrongOwner { what: "condition", .. });
        let pair = flow.full(&[2], 0u32)?;
        assert!(matches!(
            blamed(flow.repeat_while(2, |flow| below(flow, &pair, 9))).1,
            Error::LengthMismatch { .. }
        ));
        assert_eq!([flow.wait(&x)?, flow.wait(&y)?], [[1]; 2]);
        flow.synchronize()?;

        let swapped = flow.scope(|flow| {
            assert_error!(
                std::mem::replace(flow, builder.on(device)).finalize(),
                NotRecordable { whole: "a scope", .. }
            );
            Ok(())
        });
        assert_error!(swapped, WrongOwner { what: "scope", .. });
        Ok(())
    });
}

#[test]
fn a_recorded_body_cannot_wait_or_reach_past_its_dependencies() {
    each_backend(|device, builder| {
        let s = &device.stream()?;
        let (outside, mut halves, mut escaped) = (s.full(2, 1u32)?, s.full(4, 1u32)?, None);
        let (first, mut second) = halves.as_slice_mut().split_at(2)?;
        let mut flow = builder.on(device);
        let mut x = flow.import_mut(first)?;
        let mut cause = |body: &mut dyn FnMut(&Stream, SliceMut<'_, u32>) -> Result<()>| {
            blamed(flow.scope(|flow| flow.task(&mut x, body))).1
        };
        assert!(matches!(cause(&mut |s, x| mix(s, x, outside.as_slice())), Error::Undeclared));
        assert!(matches!(cause(&mut |s, _| step(s, second.reborrow(), 1)), Error::Undeclared));
        assert!(matches!(
            cause(&mut |s, _| s.zeros::<u32>(1).map(|buffer| escaped = Some(buffer))),
            Error::Undeclared
        ));
        assert!(matches!(
            cause(&mut |s, _| Flow::builder().on_stream(s)?.import(&outside).map(drop)),
            Error::Undeclared
        ));
        assert!(matches!(
            cause(&mut |s, _| s.synchronize()),
            Error::NotRecordable { what: "a wait", .. }
        ));
        assert!(matches!(
            cause(&mut |s, x| x.as_slice().to_vec(s).map(drop)),
            Error::NotRecordable { what: "a wait", .. }
        ));
        assert!(matches!(
            cause(&mut |s, x| x.as_slice().iter().sum().run(s).map(drop)),
            Error::NotRecordable { what: "a wait", .. }
        ));
        assert!(matches!(
            cause(&mut |s, _| s.record().map(drop)),
            Error::NotRecordable { what: "an event", .. }
        ));
        assert!(matches!(
            cause(&mut |s, mut x| x.copy_from(&[1, 2]).run(s)),
            Error::NotRecordable { .. } | Error::WrongDevice { .. }
        ));
        assert_eq!(flow.wait(&x)?, [1, 1]);
        Ok(())
    });
}

/// 18: graphs of one form share an instantiation, and must not share values.
#[test]
fn a_cached_graph_takes_new_values_addresses_and_lengths() {
    each_backend(|device, builder| {
        let (builder, s) = (builder.resources(&Resources::new()), &device.stream()?);
        let mut results = Vec::new();
        for round in 0..12u32 {
            let (len, passes) = (100 + 2000 * (round as usize % 3), 1 + round % 4);
            let mut buffer = s.zeros::<u32>(len)?;
            let mut flow = builder.clone().on_stream(s)?;
            let (mut x, y) = (flow.import_mut(&mut buffer)?, flow.full(&[len], round)?);
            flow.scope(|flow| flow.task((&y, x.write()), |s, (y, x)| transform(y, x).run(s)))?;
            flow.submit()?;
            flow.repeat(passes.into(), |flow| add(flow, &mut x, round))?;
            flow.finalize_async()?.detach()?;
            results.push((buffer, vec![round * (1 + passes); len]));
        }
        results.into_iter().try_for_each(|(buffer, expected)| {
            buffer.to_vec(s).map(|found| assert!(found == expected))
        })
    });
}

#[test]
fn a_loop_can_move_data_through_managed_memory() {
    each_backend(|device, builder| {
        let mut flow = builder.on(device);
        for len in [64, 100_003] {
            let mut x = flow.full(&[len], 1u32)?;
            flow.repeat(3, |flow| {
                flow.task(x.read_write().at(DataPlace::Managed), |s, x| step(s, x, 1))?;
                flow.task(&mut x, |s, x| step(s, x, 0))
            })?;
            assert!(flow.wait(&x)? == vec![1002; len]);
        }
        flow.finalize()
    });
}
