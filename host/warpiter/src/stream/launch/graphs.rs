//! Launches that become nodes of a graph, ours or a caller's. Their scratch and failure words are the graph's own.

use super::{Grid, NO_REPORTER, Source, Untyped};
use crate::backend::cuda::Loaded;
use crate::backend::lock;
use crate::bind::Binder;
use crate::stream::capture::Capture;
use crate::stream::doubts::Causes;
use crate::stream::queue::PARTIALS_BYTES;
use crate::stream::record::{Command, KernelCall, Recorder, copy_parameters};
use crate::{Launch, Result, Stream};
use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex};
use warpiter_device::failure::Reporter;
use warpiter_device::kernel::Scratch;

impl Untyped<'_> {
    /// As [`prepare`](Self::prepare), with scratch from a function that takes the kind of tickets and the bytes for partials.
    fn prepare_for_graph(
        &mut self,
        [resident, shared_bytes]: [usize; 2],
        reporter: Reporter,
        scratch: impl FnMut(usize, usize) -> Result<Scratch>,
    ) -> Result<(*const u8, Launch)> {
        let (scratch, failure) = (RefCell::new(scratch), Cell::new(None));
        let take = |kind, bytes| {
            let taken = scratch.borrow_mut()(kind, bytes);
            taken.map_err(|error| failure.set(Some(error))).unwrap_or(Scratch::NONE)
        };
        let grid =
            Grid { resident, shared_bytes, room: PARTIALS_BYTES, source: Source::Graph(&take) };
        let prepared = self.prepare(&grid, reporter);
        failure.take().map_or(prepared, Err)
    }
}

impl Stream {
    /// As [`Untyped::prepare`], with scratch of the kernel's own.
    pub(super) fn prepare_recorded(
        &self,
        recorder: &Mutex<Recorder>,
        kernel: &mut Untyped<'_>,
        [resident, shared_bytes]: [usize; 2],
        (can_fail, tag): (bool, u64),
    ) -> Result<(*const u8, Launch)> {
        let reporter = Reporter { job: 1, kernel: tag, ..NO_REPORTER };
        kernel.prepare_for_graph([resident, shared_bytes], reporter, |kind, bytes| {
            let arena = &mut lock(recorder).arena;
            arena.can_spoil |= can_fail;
            arena.scratch(&self.twin(), [1, Scratch::GROUP_TICKETS][kind], bytes)
        })
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    #[inline(never)]
    pub(super) unsafe fn capture_launch(
        &self,
        capture: &Arc<Capture>,
        binder: &Binder,
        mut kernel: Untyped<'_>,
        (loaded, resident): (&Loaded, usize),
    ) -> Result<()> {
        let ((gpu, stream), mut shared) = (self.on_gpu()?, lock(&capture.kernels));
        let reporter =
            if loaded.can_fail { shared.reporter(self, capture, loaded.tag)? } else { NO_REPORTER };
        let scratch = |kind, bytes| shared.scratch(self, kind, bytes);
        let (first, launch) =
            kernel.prepare_for_graph([resident, loaded.shared_bytes], reporter, scratch)?;
        // SAFETY: the function was built from this parameter's description, and the graph keeps its scratch.
        self.queue.enqueue_in(Some(capture), binder, &mut |_| unsafe {
            gpu.driver
                .launch(loaded.function, &launch, stream, (first, kernel.parameter_bytes))
                .map(|()| None)
        })?;
        if let Some(replays) = shared.replays.as_ref().filter(|_| loaded.can_fail) {
            Causes::of_replays(replays).add_to(&binder.accesses);
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn record_launch(
        &self,
        recorder: &Mutex<Recorder>,
        binder: &Binder,
        mut kernel: Untyped<'_>,
        (loaded, resident): (&Loaded, usize),
    ) -> Result<()> {
        let Loaded { function, shared_bytes, can_fail, tag, .. } = *loaded;
        let (first, launch) = self.prepare_recorded(
            recorder,
            &mut kernel,
            [resident, shared_bytes],
            (can_fail, tag),
        )?;
        // SAFETY: the plan has written a parameter of that size.
        let parameters = unsafe { copy_parameters(first, kernel.parameter_bytes) };
        lock(recorder).push(
            binder,
            Some(Command::Kernel(KernelCall {
                function,
                launch,
                parameters,
                can_fail,
                _module: None,
            })),
        )
    }
}
