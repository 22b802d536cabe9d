//! How jobs look from the CUDA driver's side. With no GPU, a stream just has no handle.

use crate::on_best;
use crate::streams::stall;
use cudarc::driver::sys;
use std::ptr::null_mut;
use warpiter::Result;
use warpiter::prelude::*;

fn on_gpu(test: impl Fn(&Stream, sys::CUstream) -> Result<()>) {
    on_best(|s| {
        assert_eq!(s.cuda_handle().is_some(), s.device().is_cuda());
        s.cuda_handle().map_or(Ok(()), |handle| test(s, handle.cast()))
    });
}

#[test]
fn only_a_wait_waits_and_the_context_is_left_alone() {
    on_gpu(|s, raw| {
        // Other tests load modules, which can block any call, so one clean attempt is enough.
        for _ in 0..200 {
            stall(s)?;
            let (x, mut y, mut total) = (s.upload(&[1u32, 2])?, s.zeros::<u32>(2)?, s.zeros(1)?);
            update(&mut y, &x, op!(|y, x| y + 4 / x)).run(s)?;
            y.iter().sum().store(&mut total).run(s)?;
            drop((x, y));
            let mut context = null_mut();
            // SAFETY: the stream is alive, and the other call only fills in its argument.
            let is_busy = unsafe {
                sys::cuCtxGetCurrent(&mut context).result().unwrap();
                sys::cuStreamQuery(raw) == sys::CUresult::CUDA_ERROR_NOT_READY
            };
            assert_eq!((total.to_vec(s)?, context), (vec![6], null_mut()));
            if is_busy {
                return Ok(());
            }
        }
        panic!("the stream was always idle after enqueuing");
    });
}

/// A capture also fails on any wait, driver allocation or outside event.
#[test]
fn warm_jobs_can_be_captured_and_replayed() {
    on_gpu(|s, raw| {
        let (x, mut y, mut total) = (s.full(1 << 20, 1u32)?, s.zeros::<u32>(1 << 20)?, s.zeros(1)?);
        let mut step = || {
            update(&mut y, &x, op!(|y, x| y + 1 / x)).run(s)?;
            y.iter().sum().store(&mut total).run(s)
        };
        step()?;
        let (mut context, mut graph, mut executable) = (null_mut(), null_mut(), null_mut());
        // SAFETY: the stream and the buffers outlive the replays, which `to_vec` waits for.
        unsafe {
            sys::cuStreamGetCtx(raw, &mut context).result().unwrap();
            sys::cuCtxSetCurrent(context).result().unwrap();
            sys::cuStreamBeginCapture_v2(
                raw,
                sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
            )
            .result()
            .unwrap();
            step()?;
            sys::cuStreamEndCapture(raw, &mut graph).result().unwrap();
            sys::cuGraphInstantiateWithFlags(&mut executable, graph, 0).result().unwrap();
            (0..3).for_each(|_| sys::cuGraphLaunch(executable, raw).result().unwrap());
            sys::cuCtxSetCurrent(null_mut()).result().unwrap();
        }
        assert_eq!(total.to_vec(s)?, [4 << 20]);
        Ok(())
    });
}
