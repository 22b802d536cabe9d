//! Launches a kernel, on a GPU or on the emulated block.

mod graphs;

use super::Stream;
use super::queue::{Cuda, PARTIALS_BYTES, Queue, Turn};
use super::record::{Command, KernelCall, copy_parameters};
use crate::backend::cuda::Function;
use crate::backend::lock;
use crate::bind::Binder;
use crate::foreign::Module;
use crate::launch::Limits;
use crate::{Error, Launch, Result};
use std::cell::Cell;
use std::mem::MaybeUninit;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::emulator::{self, Shape};
use warpiter_device::failure::Reporter;
use warpiter_device::index::TABLE_WORDS;
use warpiter_device::kernel::{Entry, Kernel, Parameter, Scratch, THREADS};

/// What every driver that we support allows.
pub(super) const MOST_PARAMETER_BYTES: usize = 4096;

const NO_REPORTER: Reporter =
    Reporter { word: std::ptr::null_mut(), log: std::ptr::null_mut(), job: 0, kernel: 0 };

/// Whether the kernel's parameter is small enough.
pub(crate) const fn can_launch<K: Kernel>() -> bool {
    Entry::<K>::BYTES <= MOST_PARAMETER_BYTES
}

/// What a launch plan can use.
pub(crate) struct Grid<'a> {
    /// How many of the kernel's blocks the device runs at once.
    pub(crate) resident: usize,
    /// The shared memory that each of those can have.
    pub(crate) shared_bytes: usize,
    /// The size of the scratch's room for partials.
    pub(crate) room: usize,
    source: Source<'a>,
}

/// Where a kernel's scratch comes from.
enum Source<'a> {
    /// With the banks that the next kernels take, of single tickets and of groups' tickets.
    Queue(&'a Queue, [Cell<usize>; 2]),
    /// A graph's own. The function takes the kind of tickets and the bytes for partials.
    Graph(&'a dyn Fn(usize, usize) -> Scratch),
}

impl Grid<'_> {
    /// With one ticket, and with `bytes` for partials or else all the room.
    pub(crate) fn scratch(&self, bytes: usize) -> Scratch {
        self.take(0, bytes)
    }

    /// The same, with [`Scratch::GROUP_TICKETS`] tickets.
    pub(crate) fn scratch_for_groups(&self, bytes: usize) -> Scratch {
        self.take(1, bytes)
    }

    fn take(&self, kind: usize, bytes: usize) -> Scratch {
        match &self.source {
            Source::Queue(queue, banks) => {
                queue.scratch(kind, banks[kind].replace(1 - banks[kind].get()))
            }
            Source::Graph(take) => take(kind, bytes.min(self.room)),
        }
    }

    /// Notes that the kernel was launched.
    fn finish(self, turn: &mut Turn) {
        if let Source::Queue(_, banks) = self.source {
            turn.banks = banks.map(Cell::into_inner);
        }
    }
}

/// A kernel without its type.
struct Untyped<'a> {
    desc: &'static Desc,
    shared_bytes: usize,
    sharers: Option<usize>,
    /// Writes the parameter, and returns its address, the number of blocks and their shared memory.
    plan: &'a mut dyn FnMut(&Grid<'_>, Reporter) -> (*const u8, usize, usize),
    parameter_bytes: usize,
    /// A user's kernel has one, in place of its plan's.
    shape: Option<&'a Launch>,
    /// If it can be emulated. It takes the address that `plan` returned.
    run_thread: Option<unsafe fn(*const u8)>,
}

unsafe fn run_thread<K: Kernel, const WORDS: usize>(parameter: *const u8) {
    // SAFETY: the caller vouches for the parameter, and for the block.
    unsafe { (*parameter.cast::<Parameter<K, WORDS>>()).kernel.run() }
}

impl Untyped<'_> {
    /// Has the plan write the parameter. Returns its address, and the launch.
    fn prepare(&mut self, grid: &Grid<'_>, reporter: Reporter) -> Result<(*const u8, Launch)> {
        let (parameter, blocks, shared_bytes) = (self.plan)(grid, reporter);
        i32::try_from(blocks)
            .map_err(|_| Error::Overflow { what: "the number of blocks in a grid" })?;
        Ok((
            parameter,
            self.shape.copied().unwrap_or(Launch::new(blocks, THREADS).shared_bytes(shared_bytes)),
        ))
    }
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
        // SAFETY: passed on from the caller.
        unsafe { self.launch_as(None, binder, plan) }
    }

    /// The same, with a shape of the user's if there is one. That is checked here.
    pub(crate) unsafe fn launch_as<K: Kernel + Describe>(
        &self,
        shape: Option<&Launch>,
        binder: &Binder,
        plan: impl Fn(&Grid<'_>) -> (K, usize),
    ) -> Result<()> {
        // SAFETY: passed on from the caller.
        unsafe {
            if const { !can_launch::<K>() } {
                // The description is left out of the program, so no bundle tries to build it.
                Err(Error::ParametersTooLarge {
                    bytes: Entry::<K>::BYTES,
                    limit: MOST_PARAMETER_BYTES,
                })
            } else if const { K::USES_TABLE } {
                self.launch_typed::<K, TABLE_WORDS>(shape, binder, plan)
            } else {
                self.launch_typed::<K, 0>(shape, binder, plan)
            }
        }
    }

    unsafe fn launch_typed<K: Kernel + Describe, const WORDS: usize>(
        &self,
        shape: Option<&Launch>,
        binder: &Binder,
        plan: impl Fn(&Grid<'_>) -> (K, usize),
    ) -> Result<()> {
        let mut storage = MaybeUninit::<Parameter<K, WORDS>>::uninit();
        let parameter = storage.as_mut_ptr();
        if self.is_recording() {
            // SAFETY: it is `storage`. Equal jobs then get equal bytes, and a graph that has them needs no update.
            unsafe { parameter.write_bytes(0, 1) };
        }
        let untyped = Untyped {
            desc: Entry::<K>::DESC,
            shared_bytes: K::SHARED_BYTES,
            sharers: K::SHARERS,
            plan: &mut |grid, reporter| {
                let (kernel, blocks) = plan(grid);
                let words = if WORDS > 0 { binder.table().words().unwrap_or(&[]) } else { &[] };
                // SAFETY: the fields are in `storage`, and a table has no more words than that one.
                unsafe {
                    (&raw mut (*parameter).reporter).write(reporter);
                    (&raw mut (*parameter).kernel).write(kernel);
                    words
                        .as_ptr()
                        .copy_to_nonoverlapping((&raw mut (*parameter).table).cast(), words.len());
                }
                (parameter.cast_const().cast(), blocks, kernel.shared_bytes())
            },
            parameter_bytes: Entry::<K>::BYTES,
            shape,
            // Programs are spared the host's copy of kernels that they never run there.
            run_thread: const {
                if K::IS_OWN || cfg!(feature = "emulator") {
                    Some(run_thread::<K, WORDS> as _)
                } else {
                    None
                }
            },
        };
        // SAFETY: passed on from the caller.
        unsafe { self.launch_untyped(binder, untyped) }
    }

    unsafe fn launch_untyped(&self, binder: &Binder, mut kernel: Untyped<'_>) -> Result<()> {
        self.admit(binder)?;
        let Some(&Cuda { gpu, stream, .. }) = self.queue.cuda() else {
            // SAFETY: passed on from the caller.
            return unsafe { self.emulate(binder, kernel) };
        };
        let loaded = gpu.kernel(kernel.desc, &binder.fills, kernel.shared_bytes, kernel.sharers)?;
        if let Some(shape) = kernel.shape {
            gpu.check(loaded.function, loaded.limits(gpu)?, shape)?;
            if shape.is_empty() {
                return Ok(());
            }
        }
        let resident = self
            .multiprocessors
            .map_or(loaded.resident, |own| loaded.resident / gpu.multiprocessors * own);
        if let Some(recorder) = &self.recorder {
            return self.record_launch(recorder, binder, kernel, (&loaded, resident));
        }
        if let Some(capture) = self.queue.capture()? {
            // SAFETY: the caller vouches for the kernel and for `binder`.
            return unsafe { self.capture_launch(&capture, binder, kernel, (&loaded, resident)) };
        }
        self.queue.enqueue_in(None, binder, &mut |turn| {
            let fallible = loaded.can_fail.then(|| lock(&self.queue.failures).start());
            let (job, log) = fallible
                .as_ref()
                .map_or((0, std::ptr::null_mut()), |(job, log)| (job.last(), *log));
            let grid = self.grid(resident, loaded.shared_bytes, turn);
            let (parameter, launch) = kernel.prepare(
                &grid,
                Reporter { word: self.queue.failure_word(), log, job, kernel: loaded.tag },
            )?;
            // SAFETY: the function was built from this parameter's description, which asserts its layout.
            unsafe {
                gpu.driver.launch(
                    loaded.function,
                    &launch,
                    stream,
                    (parameter, kernel.parameter_bytes),
                )?
            };
            grid.finish(turn);
            Ok(fallible.map(|(job, _)| job))
        })
    }

    /// Enqueues a foreign kernel, which cannot report a failure, on a GPU's stream.
    ///
    /// # Safety
    /// As for the driver's launch, and `binder` lists the kernel's memory and has been admitted.
    #[inline]
    pub(crate) unsafe fn launch_foreign(
        &self,
        binder: &Binder,
        (module, function): (&Module, Function),
        launch: &Launch,
        (first, len): (*const u8, usize),
    ) -> Result<()> {
        let Some(&Cuda { gpu, stream, .. }) = self.queue.cuda() else {
            return self.on_gpu().map(drop);
        };
        // SAFETY: passed on from the caller.
        unsafe {
            let call = || KernelCall {
                function,
                launch: *launch,
                parameters: copy_parameters(first, len),
                can_fail: false,
                _module: Some(module.clone()),
            };
            self.recorded(binder, || Some(Command::Kernel(call()))).unwrap_or_else(|| {
                let capture = self.queue.capture()?;
                capture
                    .iter()
                    .for_each(|own| own.keep(module.identity(), || Box::new(module.clone())));
                self.queue.enqueue_in(capture.as_deref(), binder, &mut |_| {
                    gpu.driver.launch(function, launch, stream, (first, len)).map(|()| None)
                })
            })
        }
    }

    fn grid(&self, resident: usize, shared_bytes: usize, turn: &Turn) -> Grid<'_> {
        Grid {
            resident,
            shared_bytes,
            room: PARTIALS_BYTES,
            source: Source::Queue(&self.queue, turn.banks.map(Cell::new)),
        }
    }

    unsafe fn emulate(&self, binder: &Binder, mut kernel: Untyped<'_>) -> Result<()> {
        /// Few enough that short inputs already make blocks loop.
        const RESIDENT: usize = 5;
        let (run_thread, compiled) = (
            kernel.run_thread,
            self.device.compile_for_host(|| binder.fills.describe(kernel.desc))?,
        );
        kernel.shape.map_or(Ok(()), |shape| Limits::CPU.check(shape))?;
        let (is_own, sizes) = (kernel.shape.is_some(), [RESIDENT, kernel.shared_bytes]);
        let run = move |parameter, Launch { grid, block, shared_bytes, .. }| {
            let shape = Shape { grid, block, shared_bytes, is_own };
            crate::backend::panics::catch(&mut || {
                // SAFETY: passed on from the caller.
                let ended = unsafe {
                    match (compiled, run_thread) {
                        (Some(launch), _) => launch(shape, parameter),
                        (_, Some(run_thread)) => emulator::launch(shape, &|| run_thread(parameter)),
                        _ => unreachable!("the CPU back end launches only users' kernels"),
                    }
                };
                ended.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
            })
        };
        if let Some(recorder) = &self.recorder {
            let (parameter, launch) =
                self.prepare_recorded(recorder, &mut kernel, sizes, (true, 0))?;
            let mut copy =
                Box::<[u128]>::new_uninit_slice(kernel.parameter_bytes.div_ceil(size_of::<u128>()));
            // SAFETY: the copy has room and is aligned for any device value, and the closure owns it.
            return unsafe {
                parameter.copy_to_nonoverlapping(copy.as_mut_ptr().cast(), kernel.parameter_bytes);
                self.record_on_host(binder, Box::new(move || run(copy.as_ptr().cast(), launch)))
            };
        }
        self.queue.enqueue(binder, &mut |turn| {
            let grid = self.grid(RESIDENT, kernel.shared_bytes, turn);
            let (parameter, launch) = kernel.prepare(&grid, NO_REPORTER)?;
            grid.finish(turn);
            Ok(run(parameter, launch)
                .err()
                .map(|panic| lock(&self.queue.failures).add_on_host(panic)))
        })
    }
}
