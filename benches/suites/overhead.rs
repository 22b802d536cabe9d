//! Host time: of a warm call, and of loading a kernel.

use crate::harness::{Bench, Result, Work, bare_launch, median, row};
use cudarc::driver::sys;
use std::process::Command;
use std::ptr::null_mut;
use std::time::Instant;
use warpiter::prelude::*;

/// The argument that makes this program time kernel loads, which needs a fresh process.
pub const LOAD_CHILD: &str = "time-loads";
/// Few enough calls that the driver's queue never fills.
const CALLS: usize = 100;
const EMPTY_KERNEL: &std::ffi::CStr = c".version 7.0\n.target sm_70\n.address_size 64\n.visible .entry empty(.param .u64 p) { ret; }\n";

/// The median host microseconds of one call.
fn host_time(stream: &Stream, call: &mut dyn FnMut() -> Result<()>) -> Result<f64> {
    let mut batch = |_| {
        stream.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / CALLS as f64)
    };
    Ok(median((0..200).map(&mut batch).collect::<Result<_>>()?))
}

/// Times calls beside the launch of an empty kernel.
pub struct Calls<'a> {
    bench: &'a Bench,
    suite: &'a str,
    empty: sys::CUfunction,
}

impl<'a> Calls<'a> {
    pub fn new(bench: &'a Bench, suite: &'a str) -> Result<Self> {
        let (mut module, mut empty) = (null_mut(), null_mut());
        // SAFETY: the text ends in a zero, and the context is current.
        unsafe {
            sys::cuModuleLoadData(&mut module, EMPTY_KERNEL.as_ptr().cast()).result()?;
            sys::cuModuleGetFunction(&mut empty, module, c"empty".as_ptr()).result()?;
        }
        Ok(Self { bench, suite, empty })
    }

    pub fn compare(&self, case: &str, call: Work<'_>) -> Result<()> {
        let (stream, raw_stream, mut argument) =
            (&self.bench.stream, self.bench.raw_stream(), 0u64);
        let mut arguments = [(&raw mut argument).cast()];
        // SAFETY: the kernel takes that one argument, and does nothing.
        let bare = host_time(stream, &mut || unsafe {
            bare_launch(self.empty, raw_stream, &mut arguments)
        })?;
        let mut context = null_mut();
        // Most callers have no context current, so our calls are timed without one.
        // SAFETY: the context is put back before anything else needs it.
        let ours = unsafe {
            sys::cuCtxPopCurrent_v2(&mut context).result()?;
            let ours = host_time(stream, call);
            sys::cuCtxPushCurrent_v2(context).result()?;
            ours?
        };
        row(self.suite, case, 0, ours, Some(("cuLaunchKernel", bare)), None);
        Ok(())
    }
}

fn warm_calls(bench: &Bench) -> Result<()> {
    let (stream, calls) = (&bench.stream, Calls::new(bench, "core")?);
    let (x, mut y, mut total, k) =
        (&stream.upload(&[1.0f32; 256])?, stream.zeros(256)?, stream.zeros(1)?, 2.0);
    calls.compare("call/reduce", &mut || {
        Ok(reduce_into(x, &mut total, Sum, 256, 0.0).run(stream)?)
    })?;
    calls.compare("call/transform", &mut || {
        Ok(transform(x.iter().map(op!(|v| k * v)), &mut y).run(stream)?)
    })?;
    if total.to_vec(stream)? != [256.0] || y.to_vec(stream)? != [2.0; 256] {
        return Err("call: wrong results".into());
    }
    calls.compare("call/can-panic", &mut || {
        Ok(update(&mut y, x, op!(|y, v| y + x[v as usize])).run(stream)?)
    })?;
    Ok(stream.synchronize()?)
}

/// Times the first call of several kernels, and prints the slowest.
pub fn load(case: &str) -> Result<()> {
    let stream = &Device::cuda(0)?.stream()?;
    let (x, mut y) = (&stream.upload(&[3i16; 64])?, stream.zeros(64)?);
    let mut slowest = 0.0f64;
    let mut first_call = |call: &mut dyn FnMut() -> warpiter::Result<()>| {
        let start = Instant::now();
        call().map(|()| slowest = slowest.max(start.elapsed().as_secs_f64() * 1e6))
    };
    first_call(&mut || transform(x.iter().map(op!(|v| v * 2)), &mut y).run(stream))?;
    first_call(&mut || x.iter().sum().store(&mut y).run(stream))?;
    first_call(&mut || {
        x.iter().reduce(op!(|a, b| a + b + 1)).store(y.slice_mut(1..)?).run(stream)
    })?;
    if y.to_vec(stream)?[..3] != [192, 255, 6] {
        return Err("load: wrong results".into());
    }
    row("core", case, 0, slowest, None, None);
    Ok(())
}

pub fn run(bench: &Bench) -> Result<()> {
    if bench.wants("call/") {
        warm_calls(bench)?;
    }
    let (program, driver_cache) = (std::env::current_exe()?, tempfile::tempdir()?);
    for case in ["load/cubin", "load/ptx-first-time", "load/ptx"]
        .into_iter()
        .filter(|_| bench.wants("load/"))
    {
        let mut child = Command::new(&program);
        child
            .args([LOAD_CHILD, case])
            .env("CUDA_CACHE_PATH", driver_cache.path())
            .env_remove("CUDA_CACHE_DISABLE");
        if case == "load/cubin" {
            child.env("WARPITER_BUNDLE", program.with_file_name("cubins.warpiter"));
        }
        if !child.status()?.success() {
            return Err(format!("{case} failed").into());
        }
    }
    Ok(())
}
