//! Fences, and flows on a caller's stream.

use super::{add, each_backend, mix, on_gpu, step};
use crate::streams::stall;
use cudarc::driver::sys;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use warpiter::prelude::*;

/// 22.
#[test]
fn a_fence_is_behind_every_task_and_the_flow_goes_on() {
    each_backend(|device, builder| {
        let (done, mut flow) = (Arc::new(AtomicU32::new(0)), builder.on(device));
        for round in 1..3 {
            for in_scope in [false, true, false] {
                let (mut token, done) = (flow.token(), done.clone());
                let tasks = |flow: &mut Flow<'_>| {
                    flow.task(&mut token, |s, ()| stall(s))?;
                    flow.host_task(&token, move |()| Ok(_ = done.fetch_add(1, Ordering::Relaxed)))
                };
                if in_scope { flow.scope(tasks)? } else { ({ tasks })(&mut flow)? }
            }
            flow.fence()?.record()?.synchronize()?;
            assert_eq!(done.load(Ordering::Relaxed), 3 * round);
        }
        flow.finalize()
    });
}

/// 2 and 16. Raw memory has no history, so only the caller's stream orders this.
#[test]
fn flows_on_one_stream_follow_each_other_and_its_other_work() {
    each_backend(|device, builder| {
        let s = &device.stream()?;
        for builder in [builder.clone(), builder.resources(&Resources::new())] {
            let (buffer, mut expected) = (s.zeros::<u32>(64)?, 0u32);
            // SAFETY: each slice is used after the last, in the order of one stream.
            let raw = || unsafe { SliceMut::from_raw_parts(buffer.as_device_ptr(), 64) };
            for addend in 1..4 {
                stall(s)?;
                step(s, raw()?, addend)?;
                let mut flow = builder.clone().on_stream(s)?;
                let (mut x, ones) = (flow.import_mut(raw()?)?, flow.full(&[64], 1)?);
                flow.task((&mut x, &ones), |s, (x, ones)| stall(s).and(mix(s, x, ones)))?;
                assert_eq!(flow.fence()?.cuda_handle(), s.cuda_handle());
                flow.host_task(&mut x, |x| {
                    x.iter_mut().for_each(|v| *v += 5);
                    Ok(())
                })?;
                flow.finalize_async()?.detach()?;
                expected = (expected * 3 + addend) * 3 + 1 + 5;
            }
            drop(builder);
            assert_eq!(buffer.to_vec(s)?, [expected; 64]);
        }
        Ok(())
    });
}

#[test]
fn an_asynchronous_end_does_not_wait_and_its_guard_writes_back() {
    each_backend(|device, builder| {
        let (s, builder) = (&device.stream()?, builder.resources(&Resources::new()));
        // Other tests load modules, which can block any call, so one clean attempt is enough.
        for _ in 0..200 {
            let mut items = [1u32; 3];
            let mut flow = builder.clone().on_stream(s)?;
            let mut x = flow.import_mut(&mut items)?;
            flow.task(&mut x, |s, _| stall(s))?;
            add(&mut flow, &mut x, 1)?;
            let pending = flow.finalize_async()?;
            let was_busy = !s.record()?.is_done()?;
            pending.wait()?;
            assert_eq!(items, [2; 3]);
            if was_busy || !device.is_cuda() {
                return Ok(());
            }
        }
        panic!("the stream was always idle at the end");
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn another_library_can_put_work_on_a_tasks_stream() {
    on_gpu(|device| {
        for (backend, passes) in
            [(Backend::Streams, None), (Backend::Graph, None), (Backend::Graph, Some(2))]
        {
            let mut flow = Flow::builder().backend(backend).on(device);
            let (mut x, mut y) = (flow.full(&[2], 1u32)?, flow.full(&[2], 0u32)?);
            let tasks = |flow: &mut Flow<'_>| {
                flow.task(&mut x, |s, mut x| {
                    let (handle, first) = (s.cuda_handle().unwrap(), x.as_device_ptr());
                    // SAFETY: the stream and the items last as long as the body.
                    let set = |k, value| unsafe {
                        let mut context = std::ptr::null_mut();
                        sys::cuDevicePrimaryCtxRetain(&mut context, 0).result().unwrap();
                        sys::cuCtxPushCurrent_v2(context).result().unwrap();
                        sys::cuMemsetD32Async(first.add(k) as u64, value, 1, handle.cast())
                            .result()
                            .unwrap();
                        sys::cuCtxPopCurrent_v2(&mut context).result().unwrap();
                    };
                    stall(s)?;
                    set(0, 10);
                    // Unloading this at once would invalidate a capture.
                    drop(warpiter::foreign::Module::load(
                        device,
                        ".version 7.0\n.target sm_70\n.address_size 64",
                    )?);
                    step(s, x.reborrow(), 1)?;
                    set(1, 20);
                    Ok(())
                })?;
                flow.task((&x, &mut y), |s, (x, y)| update(y, x, Sum).run(s))
            };
            if let Some(count) = passes {
                flow.repeat(count, tasks)?
            } else {
                ({ tasks })(&mut flow)?
            }
            assert_eq!(flow.wait(&y)?, [31, 20].map(|v| v * passes.unwrap_or(1) as u32));
        }
        Ok(())
    });
}
