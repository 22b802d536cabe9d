//! Flows on a stream that the caller is capturing.

use super::{add, blamed, mix, on_gpu};
use crate::assert_error;
use crate::captures::Captured;
use cudarc::driver::sys;
use std::ptr::null_mut;
use warpiter::Result;
use warpiter::prelude::*;

fn in_own_context(test: impl Fn(&Device, &Stream) -> Result<()>) {
    on_gpu(|_| {
        let (mut context, mut handle) = (null_mut(), null_mut());
        // SAFETY: neither is ever destroyed.
        unsafe {
            sys::cuCtxCreate_v3(&mut context, null_mut(), 0, 0, 0).result().unwrap();
            sys::cuStreamCreate(&mut handle, 1).result().unwrap();
            let device = Device::from_context(context.cast())?;
            test(&device, &Stream::from_cuda_handle(&device, handle.cast())?)
        }
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn independent_tasks_stay_unordered_in_the_callers_graph() {
    in_own_context(|_, s| {
        for backend in [Backend::Streams, Backend::Graph] {
            let (mut sums, mut last) = (s.zeros::<u32>(6)?, s.zeros::<u32>(1)?);
            let (graph, ()) = Captured::of(s, || {
                assert_error!(
                    Flow::builder().resources(&Resources::new()).on_stream(s),
                    NotRecordable { whole: "a capture", .. }
                );
                fill(&mut last, 2).run(s)?;
                let mut flow = Flow::builder().backend(backend).on_stream(s)?;
                let (x, unwritten) = (flow.full(&[100_000], 1u32)?, flow.token());
                let mut totals = (0..6).map(|_| flow.empty(&[1])).collect::<Result<Vec<_>>>()?;
                for total in &mut totals {
                    flow.task((&x, total.write()), |s, (x, total)| {
                        x.iter().sum().store(total).run(s)
                    })?;
                }
                flow.task(&unwritten, |s, ()| s.full(1, 0u32).map(drop))?;
                let mut all = flow.import_mut(&mut sums)?;
                flow.task((Vec::from_iter(&totals), &mut all), |s, (totals, all)| {
                    update(all.slice(..1)?, totals[5], Sum).run(s)
                })?;
                assert_error!(flow.wait(&x), NotRecordable { what: "a wait", whole: "a capture" });
                flow.finalize()?;
                update(&mut last, sums.slice(..1)?, Sum).run(s)
            })?;
            let mut expected = vec![(0, 1), (0, 8), (8, 10), (9, 10)];
            expected.extend((2..8).flat_map(|reader| [(1, reader), (reader, 9)]));
            expected.sort_unstable();
            assert_eq!(graph.edges(), expected);
            s.device().trim()?;
            graph.launch(s, 3);
            assert_eq!(last.to_vec(s)?, [300_002]);
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn loops_graphs_host_tasks_and_host_data_can_be_captured() {
    in_own_context(|device, s| {
        let (mut items, table) = ([0u32; 2], [1u32, 2]);
        let (graph, pending) = Captured::of(s, || {
            // SAFETY: the stream outlives this one, which is made during the capture.
            std::mem::forget(unsafe {
                Stream::from_cuda_handle(device, s.cuda_handle().unwrap())?
            });
            let mut flow = Flow::builder().on_stream(s)?;
            let (mut x, table) = (flow.import_mut(&mut items)?, flow.import(&table)?);
            let stored = flow.record(|flow| flow.repeat(5, |flow| add(flow, &mut x, 1)))?;
            flow.launch(&stored)?;
            flow.host_task(&mut x, |x| {
                x[0] += 100;
                Ok(())
            })?;
            flow.task((&table, &mut x), |s, (table, x)| mix(s, x, table))?;
            assert_error!(
                flow.task_at(&Place::host(), &x, |_, _| Ok(())),
                NotRecordable { whole: "a capture", .. }
            );
            flow.finalize_async()
        })?;
        graph.launch(s, 2);
        pending.wait()?;
        assert_eq!(items, [(316 + 105) * 3 + 1, (17 + 5) * 3 + 2]);

        let (graph, pending) = Captured::of(s, || {
            let mut flow = Flow::builder().on_stream(s)?;
            let mut x = flow.import_mut(&mut items)?;
            flow.named("divide").task(&mut x, |s, x| {
                update(x, ConstantIterator::new(0u32), op!(|a, b| a / b)).run(s)
            })?;
            flow.finalize_async()
        })?;
        graph.launch(s, 1);
        assert_eq!(blamed(pending.wait()).0, "divide");
        assert_eq!(items[1], 68);
        Ok(())
    });
}
