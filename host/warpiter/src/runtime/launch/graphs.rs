//! Launches that become nodes of a graph, ours or a caller's. Their scratch and failure flags are the graph's own.

use super::{NO_REPORTER, Prepared, Untyped};
use crate::cuda::Loaded;
use crate::error::Result;
use crate::runtime::capture::Capture;
use crate::runtime::poison::Causes;
use crate::runtime::record::{Command, KernelCall, Recorder, copy_parameters};
use crate::runtime::{Binder, Stream};
use crate::util::lock;
use std::sync::{Arc, Mutex};
use warpiter_device::failure::Reporter;
use warpiter_device::kernel::Occupancy;

impl Untyped<'_> {
    /// Plans a launch that is being recorded, with scratch from the recorder's arena.
    pub(super) fn prepare_recorded(
        &mut self,
        (stream, recorder): (&Stream, &Mutex<Recorder>),
        occupancy: Occupancy,
        (can_fail, tag): (bool, u64),
    ) -> Result<Prepared> {
        self.prepare(
            occupancy,
            Reporter { job: 1, kernel: tag, ..NO_REPORTER },
            |tickets, bytes| {
                let arena = &mut lock(recorder).arena;
                arena.can_fail |= can_fail;
                arena.scratch(&stream.twin(), tickets.count(), bytes)
            },
        )
    }

    #[inline(never)]
    pub(super) fn record(
        mut self,
        stream: &Stream,
        recorder: &Mutex<Recorder>,
        binder: &Binder,
        loaded @ &Loaded { function, can_fail, .. }: &Loaded,
        occupancy: Occupancy,
    ) -> Result<()> {
        let Prepared { parameter, launch } =
            self.prepare_recorded((stream, recorder), occupancy, (can_fail, loaded.tag()))?;
        // SAFETY: `prepare_recorded` has written a parameter of that size.
        let parameters = unsafe { copy_parameters(parameter, self.parameter_bytes) };
        let call = KernelCall { function, launch, parameters, can_fail, _module: None };
        lock(recorder).push(binder, Some(Command::Kernel(call)))
    }

    /// # Safety
    /// As for [`Stream::launch`], and `loaded` is this kernel.
    #[inline(never)]
    pub(super) unsafe fn capture(
        mut self,
        stream: &Stream,
        capture: &Arc<Capture>,
        binder: &Binder,
        loaded: &Loaded,
        occupancy: Occupancy,
    ) -> Result<()> {
        let ((gpu, raw), mut shared) = (stream.on_gpu()?, lock(&capture.kernels));
        let reporter = if loaded.can_fail {
            shared.reporter(stream, capture, loaded.tag())?
        } else {
            NO_REPORTER
        };
        let scratch = |tickets, bytes| shared.scratch(stream, tickets, bytes);
        let Prepared { parameter, launch } = self.prepare(occupancy, reporter, scratch)?;
        let parameters = (parameter, self.parameter_bytes);
        // SAFETY: the function was built from this parameter's description, and the graph keeps its scratch.
        stream.queue.enqueue_in(Some(capture), binder, &mut |_| unsafe {
            gpu.driver.launch(loaded.function, &launch, raw, parameters).map(|()| None)
        })?;
        if let Some(replays) = shared.replays.as_ref().filter(|_| loaded.can_fail) {
            Causes::of_replays(replays).add_to(&binder.accesses);
        }
        Ok(())
    }
}
