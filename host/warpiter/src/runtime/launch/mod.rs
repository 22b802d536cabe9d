//! Launches a kernel on a GPU.

mod emulate;
mod graphs;

pub use emulate::{HostCompiler, HostKernel};

use super::queue::{Cuda, Queue, Turn};
use super::record::{Command, KernelCall, copy_parameters};
use super::{Binder, Stream};
use crate::cuda::{Function, Needs, OwnedModule};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::util::lock;
use std::mem::MaybeUninit;
use std::sync::Arc;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::failure::Reporter;
use warpiter_device::index::TABLE_WORDS;
use warpiter_device::kernel::{
    Entry, Grid, Kernel, Occupancy, Parameter, Scratch, THREADS, Tickets, Together,
};

/// The size of parameters that every supported driver allows.
pub(super) const MOST_PARAMETER_BYTES: usize = 4096;

const NO_REPORTER: Reporter =
    Reporter { flag: std::ptr::null_mut(), log: std::ptr::null_mut(), job: 0, kernel: 0 };

/// Whether the kernel's parameter is small enough.
pub(crate) const fn can_launch<K: Kernel>() -> bool {
    Entry::<K>::BYTES <= MOST_PARAMETER_BYTES
}

/// A kernel's parameter, once it has been written, and its launch.
struct Prepared {
    parameter: *const u8,
    launch: Launch,
}

/// A kernel without its type, so that the rest of a launch is compiled once.
struct Untyped<'a> {
    desc: &'static Desc,
    needs: Needs,
    /// Plans the kernel for a grid, and writes its parameter.
    plan: &'a mut dyn FnMut(&mut Grid<'_>, Reporter) -> Prepared,
    parameter_bytes: usize,
    /// The launch that the user chose for a user kernel.
    shape: Option<&'a Launch>,
    /// Runs one thread on the host, if the kernel can be emulated.
    run_thread: Option<unsafe fn(*const u8)>,
}

/// # Safety
/// `parameter` points to such a parameter, and the caller is a thread of the grid that it was planned for.
unsafe fn run_thread<K: Kernel, const WORDS: usize>(parameter: *const u8) {
    // SAFETY: `launch_typed` pairs this function with a parameter of the same type.
    unsafe { (*parameter.cast::<Parameter<K, WORDS>>()).kernel.run() }
}

impl Untyped<'_> {
    /// Plans the launch. `scratch` takes the kind of tickets, and the bytes for partial results.
    #[inline]
    fn prepare(
        &mut self,
        occupancy: Occupancy,
        reporter: Reporter,
        mut scratch: impl FnMut(Tickets, usize) -> Result<Scratch>,
    ) -> Result<Prepared> {
        let mut outcome = Ok(());
        let scratch = &mut |tickets, bytes: usize| {
            let taken = scratch(tickets, bytes.min(Scratch::MOST_BYTES));
            taken.map_err(|error| outcome = Err(error)).unwrap_or(Scratch::NONE)
        };
        let prepared = (self.plan)(&mut Grid { occupancy, scratch }, reporter);
        i32::try_from(prepared.launch.grid[0])
            .map_err(|_| Error::Overflow { what: "the number of blocks in a grid" })?;
        outcome.map(|()| prepared)
    }

    /// Plans the launch with the queue's own scratch and gives it to `start`. The next kernel takes the other tickets.
    #[inline]
    fn start_on<R>(
        &mut self,
        (queue, turn): (&Queue, &mut Turn),
        occupancy: Occupancy,
        reporter: Reporter,
        start: impl FnOnce(Prepared) -> Result<R>,
    ) -> Result<R> {
        let mut banks = turn.banks;
        let prepared = self.prepare(occupancy, reporter, |tickets, _| {
            banks[tickets as usize] ^= 1;
            Ok(queue.scratch(tickets, banks[tickets as usize] ^ 1))
        })?;
        start(prepared).inspect(|_| turn.banks = banks)
    }
}

impl Stream {
    /// Launches a kernel on the grid that it plans, or for a user kernel with `shape`, which is checked here.
    ///
    /// # Safety
    /// The kernel's iterators are valid for its length, and `binder` lists the memory that it uses.
    pub(crate) unsafe fn launch<K: Kernel + Describe>(
        &self,
        binder: &Binder,
        kernel: &K,
        shape: Option<&Launch>,
    ) -> Result<()> {
        // SAFETY: the caller has checked the kernel, and the parameter has a table just if the kernel uses one.
        unsafe {
            if const { !can_launch::<K>() } {
                // The description is left out of the program, so no bundle tries to build it.
                let (bytes, limit) = (Entry::<K>::BYTES, MOST_PARAMETER_BYTES);
                Err(Error::ParametersTooLarge { bytes, limit })
            } else if const { K::USES_TABLE } {
                self.launch_typed::<K, TABLE_WORDS>(binder, kernel, shape)
            } else {
                self.launch_typed::<K, 0>(binder, kernel, shape)
            }
        }
    }

    unsafe fn launch_typed<K: Kernel + Describe, const WORDS: usize>(
        &self,
        binder: &Binder,
        kernel: &K,
        shape: Option<&Launch>,
    ) -> Result<()> {
        let mut storage = MaybeUninit::<Parameter<K, WORDS>>::uninit();
        let parameter = storage.as_mut_ptr();
        if self.is_recording() {
            // Equal jobs then get equal bytes, and a graph that has them needs no update.
            // SAFETY: `parameter` points to `storage`.
            unsafe { parameter.write_bytes(0, 1) };
        }
        let untyped = Untyped {
            desc: Entry::<K>::DESC,
            needs: Needs {
                shared_bytes: K::SHARED_BYTES,
                sharers: K::SHARERS,
                runs_together: K::RUNS_TOGETHER,
            },
            plan: &mut |grid, reporter| {
                let mut kernel = *kernel;
                let blocks = kernel.plan(grid);
                let words = if WORDS > 0 { binder.table().words().unwrap_or(&[]) } else { &[] };
                // SAFETY: the fields are in `storage`, and `Table::words` gives at most `TABLE_WORDS` words.
                unsafe {
                    (&raw mut (*parameter).reporter).write(reporter);
                    (&raw mut (*parameter).kernel).write(kernel);
                    let table = (&raw mut (*parameter).table).cast();
                    words.as_ptr().copy_to_nonoverlapping(table, words.len());
                }
                let planned = Launch::new(blocks, THREADS).shared_bytes(kernel.shared_bytes());
                let planned = match kernel.together() {
                    Together::Cluster(1) => planned,
                    Together::Cluster(blocks) => planned.cluster(blocks),
                    Together::Grid => planned.cooperative(),
                };
                Prepared { parameter: parameter.cast(), launch: shape.copied().unwrap_or(planned) }
            },
            parameter_bytes: Entry::<K>::BYTES,
            shape,
            // Programs are spared the host's copy of kernels that they never run there.
            run_thread: const {
                if K::IS_USER || cfg!(feature = "emulator") {
                    Some(run_thread::<K, WORDS> as _)
                } else {
                    None
                }
            },
        };
        // SAFETY: the caller of `launch` has checked the kernel, and `untyped` describes that kernel.
        unsafe {
            match &binder.pasting {
                Some(pasting) => self.launch_with_values(binder, untyped, &pasting.values),
                None => self.launch_untyped(binder, untyped),
            }
        }
    }

    /// Launches a template, whose parameter has some values after its own bytes.
    #[inline(never)]
    unsafe fn launch_with_values(
        &self,
        binder: &Binder,
        kernel: Untyped<'_>,
        values: &[u64],
    ) -> Result<()> {
        let (own, bytes) = (kernel.parameter_bytes, kernel.parameter_bytes + size_of_val(values));
        if bytes > MOST_PARAMETER_BYTES {
            return Err(Error::ParametersTooLarge { bytes, limit: MOST_PARAMETER_BYTES });
        }
        let mut storage = MaybeUninit::<[u128; MOST_PARAMETER_BYTES / 16]>::uninit();
        let (parameter, plan_own) = (storage.as_mut_ptr().cast::<u8>(), kernel.plan);
        let plan = &mut |grid: &mut Grid<'_>, reporter| {
            let prepared = plan_own(grid, reporter);
            // SAFETY: the two parts have been found to fit in `storage`.
            unsafe {
                prepared.parameter.copy_to_nonoverlapping(parameter, own);
                values
                    .as_ptr()
                    .cast::<u8>()
                    .copy_to_nonoverlapping(parameter.add(own), size_of_val(values));
            }
            Prepared { parameter, ..prepared }
        };
        // SAFETY: the caller has checked the kernel, and the pasted code declares a parameter of this size.
        unsafe { self.launch_untyped(binder, Untyped { plan, parameter_bytes: bytes, ..kernel }) }
    }

    unsafe fn launch_untyped(&self, binder: &Binder, mut kernel: Untyped<'_>) -> Result<()> {
        self.admit(binder)?;
        let Some(&Cuda { gpu, stream, .. }) = self.queue.cuda() else {
            // SAFETY: `admit` found that the kernel's memory is the host's.
            return unsafe { kernel.emulate(self, binder) };
        };
        let loaded = gpu.kernel(kernel.desc, binder.pasting.as_deref(), kernel.needs)?;
        if let Some(shape) = kernel.shape {
            gpu.check(loaded.function, loaded.limits(gpu)?, shape)?;
            if shape.is_empty() {
                return Ok(());
            }
        }
        let of_share = |own| loaded.resident / gpu.multiprocessors * own;
        let resident = self.multiprocessors.map_or(loaded.resident, of_share);
        // The driver's limits are for the whole GPU. A place or a caller's context can be a part of it, which has less.
        let is_whole = self.multiprocessors.is_none() && gpu.context.is_none();
        let occupancy = Occupancy {
            resident,
            shared_bytes: loaded.shared_bytes,
            cluster: if is_whole { loaded.cluster } else { 1 },
            // Older drivers have no cooperative launches in graphs.
            can_cooperate: is_whole && loaded.can_cooperate && self.recorder.is_none(),
            tuning: self.tuning(),
        };
        if let Some(recorder) = &self.recorder {
            return kernel.record(self, recorder, binder, &loaded, occupancy);
        }
        if let Some(capture) = self.queue.capture()? {
            // SAFETY: `admit` found that the kernel's memory is this GPU's, and `loaded` was built from its description.
            return unsafe { kernel.capture(self, &capture, binder, &loaded, occupancy) };
        }
        self.queue.enqueue_in(None, binder, &mut |turn| {
            let fallible = loaded.can_fail.then(|| lock(&self.queue.failures).start());
            let (job, log) = fallible
                .as_ref()
                .map_or((0, std::ptr::null_mut()), |(job, log)| (job.last(), *log));
            let reporter =
                Reporter { flag: self.queue.failure_flag(), log, job, kernel: loaded.tag() };
            let bytes = kernel.parameter_bytes;
            // SAFETY: the function was built from this parameter's description, which asserts its layout.
            kernel.start_on((&self.queue, turn), occupancy, reporter, |ready| unsafe {
                gpu.driver.launch(loaded.function, &ready.launch, stream, (ready.parameter, bytes))
            })?;
            Ok(fallible.map(|(job, _)| job))
        })
    }

    /// Enqueues a foreign kernel, which cannot report a failure, on a GPU's stream.
    ///
    /// # Safety
    /// The kernel is safe to run with these parameters. `binder` lists its memory, and has been admitted.
    #[inline]
    pub(crate) unsafe fn launch_foreign(
        &self,
        binder: &Binder,
        (module, function): (&Arc<OwnedModule>, Function),
        launch: &Launch,
        (first, len): (*const u8, usize),
    ) -> Result<()> {
        let Some(&Cuda { gpu, stream, .. }) = self.queue.cuda() else {
            return self.on_gpu().map(drop);
        };
        // SAFETY: `foreign::Kernel::run_in` has packed `len` bytes at `first`, and checked the launch.
        unsafe {
            let call = || KernelCall {
                function,
                launch: *launch,
                parameters: copy_parameters(first, len),
                can_fail: false,
                _module: Some(module.clone()),
            };
            self.recorded(binder, || Some(Command::Kernel(call()))).unwrap_or_else(|| {
                let (capture, address) = (self.queue.capture()?, Arc::as_ptr(module).addr());
                capture.iter().for_each(|own| own.keep(address, || Box::new(module.clone())));
                self.queue.enqueue_in(capture.as_deref(), binder, &mut |_| {
                    gpu.driver.launch(function, launch, stream, (first, len)).map(|()| None)
                })
            })
        }
    }
}
