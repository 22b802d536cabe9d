//! Runs a kernel on the host's emulated block: users' kernels on the CPU, and all kernels in tests.

use super::{NO_REPORTER, Prepared, Untyped};
use crate::cpu::panics;
use crate::error::Result;
use crate::launch::{Launch, Limits};
use crate::runtime::{Binder, Device, Kind, Stream};
use crate::site::Site;
use crate::util::lock;
use std::any::Any;
use std::sync::OnceLock;
use warpiter_compile::Source;
use warpiter_device::emulator::{self, Shape};
use warpiter_device::kernel::Occupancy;

/// The blocks that run at once. They are so few that short inputs already make blocks loop.
const RESIDENT: usize = 5;
/// The most blocks in a cluster. Longer groups take the path of GPUs that have no clusters.
const CLUSTER: usize = 3;

/// Runs a kernel with this parameter on the emulated block.
pub type HostKernel = unsafe fn(Shape, *const u8) -> Result<(), Box<dyn Any + Send>>;
/// Builds a kernel's source for the host.
pub type HostCompiler = fn(&Source) -> Result<HostKernel>;

static HOST_COMPILER: OnceLock<HostCompiler> = OnceLock::new();
const COMPILING: Kind = Kind::Emulated(u8::MAX);

impl Device {
    /// An emulated GPU that runs the source that a real one would. For tests only, with one compiler in a process.
    ///
    /// # Safety
    /// The compiler gives the kernels that it is asked for.
    #[doc(hidden)]
    pub unsafe fn compiling(compiler: HostCompiler) -> Self {
        HOST_COMPILER.get_or_init(|| compiler);
        Self(COMPILING)
    }
}

impl Untyped<'_> {
    /// # Safety
    /// As for [`Stream::launch`], and the kernel's memory is the host's.
    pub(super) unsafe fn emulate(mut self, stream: &Stream, binder: &Binder) -> Result<()> {
        let compiler = HOST_COMPILER.get().filter(|_| stream.device.0 == COMPILING);
        let source = || Source::new(&self.desc.into());
        let compiled = compiler.map(|compile| compile(&source()?)).transpose()?;
        self.shape.map_or(Ok(()), |shape| Limits::CPU.check(shape))?;
        let (is_user, run_thread, tuning) =
            (self.shape.is_some(), self.run_thread, stream.tuning());
        let occupancy = Occupancy {
            resident: RESIDENT,
            shared_bytes: self.needs.shared_bytes,
            cluster: CLUSTER,
            can_cooperate: stream.recorder.is_none(),
            tuning,
        };
        let site = Site::current();
        let run =
            move |parameter, Launch { grid, block, shared_bytes, cluster, is_cooperative }| {
                // A user's kernel has no way to wait for another block.
                let cluster = if is_cooperative { Some(grid) } else { cluster }
                    .filter(|_| !is_user)
                    .map_or(1, |[blocks, ..]| blocks);
                let shape = Shape { grid, block, shared_bytes, cluster, is_user };
                panics::catch(&mut || {
                    // SAFETY: `prepare` wrote this parameter for this grid, and both functions were made for its type.
                    let ended = unsafe {
                        match (compiled, run_thread) {
                            (Some(launch), _) => launch(shape, parameter),
                            (_, Some(run_thread)) => {
                                emulator::launch(shape, &|| run_thread(parameter))
                            }
                            _ => unreachable!("the CPU back end launches only users' kernels"),
                        }
                    };
                    ended.unwrap_or_else(|payload| std::panic::resume_unwind(payload));
                })
                .map_err(|error| site.locate(error))
            };
        if let Some(recorder) = &stream.recorder {
            let Prepared { parameter, launch } =
                self.prepare_recorded((stream, recorder), occupancy, (true, 0))?;
            let mut copy = Box::<[u128]>::new_uninit_slice(self.parameter_bytes.div_ceil(16));
            // SAFETY: the copy is large enough and aligned for any device value, and the closure owns it.
            return unsafe {
                parameter.copy_to_nonoverlapping(copy.as_mut_ptr().cast(), self.parameter_bytes);
                stream.record_on_host(binder, Box::new(move || run(copy.as_ptr().cast(), launch)))
            };
        }
        stream.queue.enqueue(binder, &mut |turn| {
            self.start_on((&stream.queue, turn), occupancy, NO_REPORTER, |ready| {
                let panic = run(ready.parameter, ready.launch).err();
                Ok(panic.map(|panic| lock(&stream.queue.failures).add_on_host(panic)))
            })
        })
    }
}
