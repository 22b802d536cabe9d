//! The `launch` suite: the host time of a launch, and kernels of one's own beside CUDA C++.

#[path = "../../examples/stencil/kernel.rs"]
mod stencil;

use crate::data::{collect, random};
use crate::harness::{Bench, HEADER, Result, Timing, Work, bare_launch, median, row, status};
use cudarc::driver::sys;
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::time::Instant;
use warpiter::foreign::{ArgumentList, Module};
use warpiter::kernel::Slot;
use warpiter::prelude::*;

/// Few enough calls that the driver's queue never fills.
const CALLS: usize = 100;
const EIGHT: &CStr = c".version 7.0\n.target sm_70\n.address_size 64
.visible .entry eight(.param .u64 a, .param .u64 b, .param .u64 c, .param .u64 d, .param .u32 e, .param .f32 f,
                      .param .f64 g, .param .u8 h) { ret; }\n";
const RATE: f32 = 0.2;

#[kernel]
fn eight(_: &[f32], _: &[f32], _: &[Slot<f32>], _: usize, _: u32, _: f32, _: f64, _: bool) {}

/// Prints the median host time of each call, which take turns in batches, beside that of `bare`. Only that has a
/// context current, as most callers have none.
fn time_calls(stream: &Stream, bare: Work<'_>, calls: &mut [(&str, Work<'_>)]) -> Result<()> {
    let batch = |call: Work<'_>| -> Result<f64> {
        stream.synchronize()?;
        let start = Instant::now();
        (0..CALLS).try_for_each(|_| call())?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / CALLS as f64)
    };
    let (mut theirs, mut ours, mut context) =
        (Vec::new(), vec![Vec::new(); calls.len()], null_mut());
    for _ in 0..500 {
        theirs.push(batch(bare)?);
        // SAFETY: the context is put back before anything else needs it.
        unsafe { sys::cuCtxPopCurrent_v2(&mut context).result()? };
        for ((_, call), times) in calls.iter_mut().zip(&mut ours) {
            times.push(batch(call)?);
        }
        // SAFETY: it is the one that was current.
        unsafe { sys::cuCtxPushCurrent_v2(context).result()? };
    }
    let theirs = median(theirs);
    for ((case, _), times) in calls.iter().zip(ours) {
        row("launch", case, 0, median(times), Some(("cuLaunchKernel", theirs)), None);
    }
    Ok(())
}

/// Three of the eight arguments are arrays.
fn calls(bench: &Bench) -> Result<()> {
    let (s, launch, raw) = (&bench.stream, Launch::new(1, 256), bench.raw_stream());
    let zeros = || s.zeros::<f32>(256);
    let (a, b, mut c, mut d, mut e) = (&zeros()?, &zeros()?, zeros()?, zeros()?, zeros()?);
    let kernel = Module::load(s.device(), EIGHT.to_bytes())?.kernel("eight")?;
    let (mut module, mut function, [p, q, r]) =
        (null_mut(), null_mut(), [a, b, &c].map(Buffer::as_device_ptr));
    let mut values = (p, q, r, 256usize, 1u32, 2f32, 3f64, true);
    macro_rules! addresses {
        ($($field:tt)*) => { [$((&raw mut values.$field).cast::<c_void>()),*] };
    }
    let (copy, mut addresses, mut list) =
        (values, addresses!(0 1 2 3 4 5 6 7), ArgumentList::new());
    list.push(a).push(b).push(&mut d).push(256usize).push(1u32).push(2f32).push(3f64).push(true);
    // SAFETY: the text ends in a zero, the context is current, and the kernel takes those arguments and does nothing.
    unsafe {
        sys::cuModuleLoadData(&mut module, EIGHT.as_ptr().cast()).result()?;
        sys::cuModuleGetFunction(&mut function, module, c"eight".as_ptr()).result()?;
        time_calls(
            s,
            &mut || bare_launch(function, raw, &mut addresses),
            &mut [
                ("call/pointers", &mut || Ok(kernel.launch(launch, copy).run(s)?)),
                ("call/buffers", &mut || {
                    Ok(kernel
                        .launch(launch, (a, b, &mut c, 256usize, 1u32, 2f32, 3f64, true))
                        .run(s)?)
                }),
                ("call/list", &mut || Ok(kernel.launch(launch, &list).run(s)?)),
                ("call/rust", &mut || {
                    Ok(eight(launch, a, b, &mut e, 256, 1, 2.0, 3.0, true).run(s)?)
                }),
            ],
        )
    }
}

fn stencils(bench: &Bench, shape @ [height, width]: [usize; 2]) -> Result<()> {
    type Peer =
        unsafe extern "C" fn(*const f32, *mut f32, c_int, c_int, f32, sys::CUstream) -> c_int;
    let (s, layout, len) = (&bench.stream, Layout::row_major(&shape)?, height * width);
    let x = collect(s, random::<f32>(s, len, 1, 1 << 20)?.iter().map(op!(|v| v / 1048576.0)))?;
    let zeros = || s.zeros::<f32>(len);
    let (mut y, mut w, mut copy, z, u) = (zeros()?, zeros()?, zeros()?, zeros()?, zeros()?);
    let (from, to) =
        (x.view(layout.clone())?.ranked::<2>()?, w.view_mut(layout.clone())?.atomic::<2>()?);
    let simple = op!(|[y, x]: [usize; 2]| {
        let (own, above, below) =
            (from[[y, x]], from[[y.saturating_sub(1), x]], from[[(y + 1).min(height - 1), x]]);
        let around =
            above + below + from[[y, x.saturating_sub(1)]] + from[[y, (x + 1).min(width - 1)]];
        to[[y, x]].store(own + RATE * (around - 4.0 * own))
    });
    let peer = |name: &[u8], to: &Buffer<f32>| {
        let (from, to, [height, width]) =
            (x.as_device_ptr(), to.as_device_ptr(), shape.map(|extent| extent as c_int));
        // SAFETY: both peers have this signature.
        let peer = unsafe { bench.library.get::<Peer>(name) }.map(|peer| *peer);
        peer.map(|peer| {
            // SAFETY: both arrays have the shape.
            move || status(unsafe { peer(from, to, height, width, RATE, bench.raw_stream()) })
        })
    };
    let [tiled, tiled_peer, each, each_peer, memcpy] = bench.time(
        (Timing::Queued, 20),
        [
            &mut || {
                let (from, to) = (x.view(layout.clone())?, y.view_mut(layout.clone())?);
                Ok(stencil::diffuse(stencil::launch(shape), from, to, RATE).run(s)?)
            },
            &mut peer(b"stencil", &z)?,
            &mut || Ok(for_each(shape, simple).run(s)?),
            &mut peer(b"stencil_untiled", &u)?,
            &mut || Ok(transform(&x, &mut copy).run(s)?),
        ],
    )?;
    for (case, time, peer) in [("stencil", tiled, tiled_peer), ("for_each", each, each_peer)] {
        let case = format!("{case}/{height}x{width}");
        row("launch", &case, 8 * len, time, Some(("cuda-c++", peer)), Some(memcpy));
    }
    // nvcc fuses multiplications and additions, so its last bits differ.
    let agree =
        op!(|(y, w, z, u): (f32, f32, f32, f32)| y == w && (y - z).abs().max((y - u).abs()) < 1e-6);
    let agree = (&y, &w, &z, &u).into_device_iter().all(agree);
    if agree.run(s)? { Ok(()) } else { Err("the stencils' outputs differ".into()) }
}

pub fn run() -> Result<()> {
    println!("{HEADER}");
    let bench = &Bench::new(String::new())?;
    calls(bench)?;
    [[16_384, 16_384], [10_001, 7777], [1_000_000, 200], [4096, 4096]]
        .into_iter()
        .try_for_each(|shape| stencils(bench, shape))
}
