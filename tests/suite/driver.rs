//! How jobs look from the CUDA driver's side.

use crate::on_gpu;
use crate::streams::stall;
use cudarc::driver::sys;
use std::ptr::null_mut;
use warpiter::prelude::*;

#[test]
fn a_stream_on_the_cpu_has_no_handle() {
    assert_eq!(Device::cpu().stream().unwrap().cuda_handle(), None);
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn only_a_wait_waits_and_the_context_is_left_alone() {
    on_gpu(|s| {
        let raw = s.cuda_handle().unwrap().cast();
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
