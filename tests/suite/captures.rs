//! Jobs in a caller's graph, and on streams that a caller destroys.

use crate::streams::stall;
use crate::{assert_error, on_gpu, words};
use cudarc::driver::sys;
use std::ptr::null_mut;
use warpiter::Result;
use warpiter::foreign::Module;
use warpiter::prelude::*;

pub struct Captured(sys::CUgraph, sys::CUgraphExec);

fn raw(stream: &Stream) -> sys::CUstream {
    stream.cuda_handle().unwrap().cast()
}

/// Makes the stream's context current on this test's thread, for the driver's own calls.
fn enter(stream: &Stream) {
    let mut context = null_mut();
    // SAFETY: the stream is alive, and its context is never destroyed.
    unsafe {
        sys::cuStreamGetCtx(raw(stream), &mut context).result().unwrap();
        sys::cuCtxSetCurrent(context).result().unwrap();
    }
}

impl Captured {
    /// It panics if `work` invalidates the capture.
    pub fn of<R>(stream: &Stream, work: impl FnOnce() -> Result<R>) -> Result<(Self, R)> {
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        let mut own = Self(null_mut(), null_mut());
        enter(stream);
        // SAFETY: the stream is alive.
        unsafe {
            sys::cuStreamBeginCapture_v2(raw(stream), mode).result().unwrap();
            let result = work();
            let ended = sys::cuStreamEndCapture(raw(stream), &mut own.0).result();
            let result = result?;
            ended.unwrap();
            sys::cuGraphInstantiateWithFlags(&mut own.1, own.0, 0).result().unwrap();
            Ok((own, result))
        }
    }

    pub fn launch(&self, stream: &Stream, times: usize) {
        // SAFETY: the graph keeps its memory.
        (0..times)
            .for_each(|_| unsafe { sys::cuGraphLaunch(self.1, raw(stream)).result().unwrap() });
    }

    /// By the order in which the nodes were made.
    pub fn edges(&self) -> Vec<(usize, usize)> {
        let ([mut nodes, mut from, mut to], [mut count, mut edges]) =
            ([[null_mut(); 64]; 3], [64; 2]);
        // SAFETY: each array has that much room.
        unsafe {
            sys::cuGraphGetNodes(self.0, nodes.as_mut_ptr(), &mut count).result().unwrap();
            sys::cuGraphGetEdges(self.0, from.as_mut_ptr(), to.as_mut_ptr(), &mut edges)
                .result()
                .unwrap();
        }
        let number = |node| nodes.iter().position(|&own| own == node).unwrap();
        let mut edges: Vec<_> = (0..edges).map(|k| (number(from[k]), number(to[k]))).collect();
        edges.sort_unstable();
        edges
    }
}

impl Drop for Captured {
    fn drop(&mut self) {
        // SAFETY: nothing else has them, and launches that are under way still end.
        let _ = unsafe { (sys::cuGraphExecDestroy(self.1), sys::cuGraphDestroy(self.0)) };
    }
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn graphs_of_one_stream_replay_beside_each_other_and_beside_it() {
    const LEN: usize = 1 << 18;
    const JOBS: usize = 50;
    on_gpu(|s| {
        let mut sets = Vec::new();
        for value in [1, 2] {
            let (x, mut sums, mut scanned) = (s.full(LEN, value)?, s.zeros(JOBS)?, s.zeros(LEN)?);
            let mut rows = s.zeros::<u32>(4)?;
            let (graph, ()) = Captured::of(s, || {
                (0..JOBS).try_for_each(|k| {
                    x.iter().sum().store(sums.slice_mut(k..=k)?).run(s)?;
                    reduce_axes(x.shaped(&[4, LEN / 4])?, &[1], &mut rows, Sum, 0).run(s)?;
                    inclusive_scan(&x, &mut scanned, Sum).run(s)
                })
            })?;
            sets.push((graph, s.device().stream()?, value, [sums, scanned, rows]));
        }
        let own = s.full(LEN, 3u32)?;
        s.synchronize()?;
        for _ in 0..5 {
            sets.iter().for_each(|(graph, stream, ..)| graph.launch(stream, 2));
            assert_eq!(own.iter().sum().run(s)?, 3 * LEN as u32);
            for (_, stream, value, [sums, scanned, rows]) in &sets {
                assert_eq!(sums.to_vec(stream)?, [value * LEN as u32; JOBS]);
                assert_eq!(rows.to_vec(stream)?, [value * LEN as u32 / 4; 4]);
                assert!(
                    scanned.to_vec(stream)?.into_iter().eq((1..=LEN as u32).map(|k| k * value))
                );
            }
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_graph_keeps_its_scratch_buffers_and_modules() {
    const BUMP: &str = ".version 7.0\n.target sm_70\n.address_size 64
.visible .entry bump(.param .u64 p) { .reg .u64 a; ld.param.u64 a, [p]; red.global.add.u32 [a], 1; }";
    on_gpu(|s| {
        let (mut items, mut sorted) = (words(3, 300_000), s.zeros::<u32>(300_000)?);
        let (mut launches, mut total) = (s.zeros::<u32>(1)?, s.pinned_zeros::<u32>(1)?);
        let (own, idle) = (s.device().stream()?, s.full(1 << 20, 1u8)?);
        stall(&own)?;
        let earlier = own.full(1 << 20, 1u8)?;
        let (graph, ()) = Captured::of(&own, || {
            drop((idle, earlier, s.pinned_zeros::<u8>(1)?));
            let (x, bump) = (own.upload(&items)?, Module::load(s.device(), BUMP)?.kernel("bump")?);
            for _ in 0..3 {
                radix_sort(&x, &mut sorted).run(&own)?;
            }
            drop(Module::load(s.device(), BUMP)?);
            // SAFETY: it adds to one word.
            unsafe { bump.launch(Launch::new(1, 1), (&mut launches,)).run(&own)? };
            launches.copy_to(&mut total).run(&own)
        })?;
        drop(own);
        s.device().trim()?;
        let others = (0..40).map(|_| s.full(300_000, 7u32)).collect::<Result<Vec<_>>>()?;
        graph.launch(s, 2);
        items.sort_unstable();
        assert!(sorted.to_vec(s)? == items && total.read()? == [2]);
        others.iter().try_for_each(|x| x.iter().sum().run(s).map(|sum| assert_eq!(sum, 2_100_000)))
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn each_replay_reports_its_own_failure() {
    on_gpu(|s| {
        let (mut x, mut total, other) =
            (s.full(1 << 20, 1u32)?, s.zeros(1)?, &s.device().stream()?);
        let (graph, ()) =
            Captured::of(s, || x.iter().map(op!(|v| 4 / v)).sum().store(&mut total).run(s))?;
        for value in [1, 0, 2, 0, 0, 4] {
            fill(&mut x, value).run(s)?;
            s.synchronize()?;
            graph.launch(other, 1);
            match 4u32.checked_div(value) {
                Some(each) => assert_eq!(total.to_vec(other)?, [each << 20]),
                None => {
                    assert_error!(total.to_vec(other), Panic { location: Some(_), .. });
                    assert_error!(s.synchronize(), Panic { .. });
                    assert_error!(total.to_vec(s), Panic { .. });
                }
            }
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn what_cannot_be_captured_is_refused_and_spoils_nothing() {
    on_gpu(|s| {
        let mut x = s.full(2, 1u32)?;
        let (graph, ()) = Captured::of(s, || {
            assert_error!(s.synchronize(), NotRecordable { whole: "a capture", .. });
            assert_error!(x.to_vec(s), NotRecordable { .. });
            assert_error!(x.iter().sum().run(s), NotRecordable { .. });
            assert_error!(x.copy_from(&[7, 7]).run(s), NotRecordable { .. });
            update(&mut x, ConstantIterator::new(1), Sum).run(s)
        })?;
        graph.launch(s, 3);
        x.to_vec(s).map(|x| assert_eq!(x, [4, 4]))
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn a_capture_is_in_order_with_other_streams() {
    on_gpu(|s| {
        let [outside, fork] = [&s.device().stream()?, &s.device().stream()?];
        let [mut x, mut y, mut z, mut early] = [0; 4].map(|_| s.zeros::<u32>(1000).unwrap());
        // The first round loads the kernels, which waits for the GPU.
        for value in [1, 2] {
            stall(outside).and(stall(outside)).and(stall(s))?;
            fill(&mut x, value).run(outside)?;
            let before = s.full(1000, value)?;
            let (graph, ()) = Captured::of(s, || {
                fork.wait_for_event(&s.record()?)?;
                stall(fork)?;
                update(&mut y, &x, Sum).run(fork)?;
                update(&mut z, &y, Sum).run(s)?;
                // This stream stays out of the capture, and still comes after the earlier job.
                update(&mut early, &before, Sum).run(outside)
            })?;
            graph.launch(s, 1);
            s.synchronize()?;
        }
        assert_eq!([z.to_vec(s)?, early.to_vec(s)?], [[4; 1000], [3; 1000]]);
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn buffers_outlive_a_callers_stream() {
    on_gpu(|s| {
        enter(s);
        for value in 1..4u32 {
            let mut handle = null_mut();
            // SAFETY: the stream is destroyed after the one on it is dropped.
            let (x, unread) = unsafe {
                sys::cuStreamCreate(&mut handle, 1).result().unwrap();
                let own = Stream::from_cuda_handle(s.device(), handle.cast())?;
                stall(&own)?;
                let buffers = (own.full(1000, value)?, own.full(1000, 9u32)?);
                drop(own);
                sys::cuStreamDestroy_v2(handle).result().unwrap();
                buffers
            };
            drop(unread);
            assert_eq!(
                [s.zeros::<u32>(1000)?.iter().sum().run(s)?, x.iter().sum().run(s)?],
                [0, 1000 * value]
            );
        }
        Ok(())
    });
}
