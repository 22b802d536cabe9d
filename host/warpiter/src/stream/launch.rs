//! Launches a kernel, on a GPU or on the emulated block.

use super::Stream;
use super::queue::{Cuda, Queue};
use crate::backend::lock;
use crate::bind::Binder;
use crate::{Error, Result};
use std::cell::Cell;
use std::mem::MaybeUninit;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::failure::Reporter;
use warpiter_device::kernel::{Kernel, Parameter, Scratch, THREADS};

/// What every driver that we support allows.
pub(super) const MOST_PARAMETER_BYTES: usize = 4096;

/// What a launch plan can use.
pub(crate) struct Grid<'a> {
    /// How many of the kernel's blocks the device runs at once.
    pub(crate) resident: usize,
    queue: &'a Queue,
    ticket: usize,
    took_scratch: Cell<bool>,
}

impl Grid<'_> {
    pub(crate) fn scratch(&self) -> Scratch {
        self.took_scratch.set(true);
        self.queue.scratch(self.ticket)
    }
}

/// A kernel without its type.
struct Untyped<'a> {
    desc: &'static Desc,
    shared_bytes: usize,
    /// Writes the parameter, and returns its address and the number of blocks.
    plan: &'a mut dyn FnMut(&Grid<'_>, Reporter) -> (*const u8, usize),
    #[cfg(feature = "emulator")]
    run_thread: unsafe fn(*const u8),
}

impl Stream {
    /// Launches the kernel that `plan` returns, with that many blocks.
    ///
    /// # Safety
    /// The kernel is safe to run on that grid, and `binder` lists the memory that it uses.
    pub(crate) unsafe fn launch<K: Kernel + Describe>(
        &self,
        binder: &Binder,
        plan: impl Fn(&Grid<'_>) -> (K, usize),
    ) -> Result<()> {
        let bytes = size_of::<Parameter<K>>();
        if const { size_of::<Parameter<K>>() > MOST_PARAMETER_BYTES } {
            // The description is left out of the program, so no bundle tries to build it.
            Err(Error::ParametersTooLarge { bytes, limit: MOST_PARAMETER_BYTES })
        } else {
            let mut parameter = MaybeUninit::<Parameter<K>>::uninit();
            let untyped = Untyped {
                desc: Parameter::<K>::ENTRY,
                shared_bytes: K::SHARED_BYTES,
                plan: &mut |grid, reporter| {
                    let (kernel, blocks) = plan(grid);
                    (std::ptr::from_ref(parameter.write(Parameter { reporter, kernel })).cast(), blocks)
                },
                #[cfg(feature = "emulator")]
                // SAFETY: it is given the address that `plan` returned.
                run_thread: |parameter| unsafe { (*parameter.cast::<Parameter<K>>()).kernel.run() },
            };
            // SAFETY: passed on from the caller.
            unsafe { self.launch_untyped(binder, untyped) }
        }
    }

    unsafe fn launch_untyped(&self, binder: &Binder, kernel: Untyped<'_>) -> Result<()> {
        self.admit(binder)?;
        let Some(&Cuda { gpu, stream, .. }) = self.queue.cuda() else {
            // SAFETY: passed on from the caller.
            return unsafe { self.emulate(binder, kernel) };
        };
        let loaded = gpu.kernel(kernel.desc, kernel.shared_bytes)?;
        self.queue.enqueue(binder, &mut |turn| {
            let fallible = loaded.can_panic.then(|| lock(&self.queue.failures).start());
            let (job, log) = fallible.unwrap_or((0, std::ptr::null_mut()));
            let grid = self.grid(loaded.resident, turn.ticket);
            let (parameter, blocks) = (kernel.plan)(
                &grid,
                Reporter { word: self.queue.failure_word(), log, job, kernel: loaded.tag },
            );
            let blocks = i32::try_from(blocks)
                .map_err(|_| Error::Overflow { what: "the number of blocks in a grid" })?;
            let shape = [blocks as u32, THREADS as u32, kernel.shared_bytes as u32];
            // SAFETY: the function was built from this parameter's description, which asserts its layout.
            unsafe { gpu.enter()?.launch(loaded.function, shape, stream, parameter)? };
            turn.ticket ^= usize::from(grid.took_scratch.get());
            Ok(fallible.map(|(job, _)| job))
        })
    }

    fn grid(&self, resident: usize, ticket: usize) -> Grid<'_> {
        Grid { resident, queue: &self.queue, ticket, took_scratch: Cell::new(false) }
    }

    #[cfg(not(feature = "emulator"))]
    unsafe fn emulate(&self, _: &Binder, _: Untyped<'_>) -> Result<()> {
        unreachable!("the CPU back end launches no kernels")
    }

    #[cfg(feature = "emulator")]
    unsafe fn emulate(&self, binder: &Binder, kernel: Untyped<'_>) -> Result<()> {
        /// Few enough that short inputs already make blocks loop.
        const RESIDENT: usize = 5;
        self.queue.enqueue(binder, &mut |turn| {
            let grid = self.grid(RESIDENT, turn.ticket);
            let unused = Reporter {
                word: std::ptr::null_mut(),
                log: std::ptr::null_mut(),
                job: 0,
                kernel: 0,
            };
            let (parameter, blocks) = (kernel.plan)(&grid, unused);
            turn.ticket ^= usize::from(grid.took_scratch.get());
            // SAFETY: passed on from the caller.
            let thread = || unsafe { (kernel.run_thread)(parameter) };
            let outcome = crate::backend::panics::catch(&mut || {
                let launched = warpiter_device::emulator::launch(
                    blocks,
                    THREADS,
                    kernel.shared_bytes,
                    &thread,
                );
                launched.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
            });
            Ok(outcome.err().map(|panic| lock(&self.queue.failures).add_on_host(panic)))
        })
    }
}
