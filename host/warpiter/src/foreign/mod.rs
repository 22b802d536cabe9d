//! Kernels from elsewhere: PTX, cubins and fatbins of nvcc, NVRTC or rust-cuda.
//!
//! ```no_run
//! use warpiter::foreign::Module;
//! use warpiter::prelude::*;
//!
//! let stream = Device::cuda(0)?.stream()?;
//! // extern "C" __global__ void axpy(int n, float a, const float* x, float* y)
//! let axpy = Module::load(stream.device(), std::fs::read("axpy.ptx")?)?.kernel("axpy")?;
//! let (x, mut y) = (stream.full(1000, 1.0f32)?, stream.zeros::<f32>(1000)?);
//! // SAFETY: both arrays have `n` floats, and only `y` is written.
//! unsafe { axpy.launch(Launch::covering(1000, 256), (1000i32, 2.0f32, &x, &mut y)) }.run(&stream)?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub(crate) mod argument;
mod image;
mod list;

pub use argument::{Argument, ConditionalHandle};
pub use list::{ArgumentList, Arguments};
/// Lets a `#[repr(C)]` struct be an [`Argument`](trait@Argument), if its fields are.
///
/// The struct is laid out as CUDA C++ lays out the same fields, even where Rust's own layout differs.
pub use warpiter_macros::Argument;

use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::cuda::{Function, OwnedModule};
use crate::error::{Error, Result};
use crate::launch::{Launch, Limits};
use crate::runtime::{Binder, Device, Kind, Stream};
use list::Packer;
use std::ffi::CString;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;
use warpiter_device::desc::Desc;

/// Writes a launch's arguments.
type Pack<'a> = &'a dyn Fn(&mut Packer<'_>) -> Result<()>;

/// Launches with no more keep a small stack frame.
const USUAL_PARAMETER_BYTES: usize = 512;
/// The most bytes that a kernel's parameters can have on any GPU, rounded up.
const MOST_PARAMETER_BYTES: usize = 1 << 15;
const NOT_FOUND: u32 = 500;

/// Foreign code that is loaded on one GPU. Dropping the last of it and its kernels waits for that GPU.
#[derive(Clone, Debug)]
pub struct Module(Arc<OwnedModule>);

impl Module {
    /// Loads the text of PTX, or the bytes of a cubin or a fatbin. If that fails, [`Error::BadModule`] has the
    /// driver's log.
    pub fn load(device: &Device, image: impl AsRef<[u8]>) -> Result<Self> {
        image::check(image.as_ref()).map_err(|fault| Error::BadModule { log: fault.into() })?;
        let Kind::Cuda(gpu) = device.0 else {
            return Err(Error::UnsupportedDevice {
                reason: format!("foreign kernels need a GPU, and this is {device}"),
            });
        };
        let module = gpu.enter()?.load_module(image.as_ref()).map_err(|error| match error {
            Error::Driver { message, .. } => Error::BadModule { log: message.trim_end().into() },
            other => other,
        })?;
        Ok(Self(Arc::new(OwnedModule { gpu, module })))
    }

    /// The kernel with this name in the module, which for C++ is mangled unless it is `extern "C"`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let (gpu, missing) = (self.0.gpu, || Error::NoKernel { name: name.into() });
        let current = gpu.enter()?;
        let function =
            match current.function(self.0.module, &CString::new(name).map_err(|_| missing())?) {
                Err(Error::Driver { code: NOT_FOUND, .. }) => Err(missing()),
                found => found,
            }?;
        let parameters = current.parameters(function)?;
        let bytes = parameters.iter().map(|place| place.end).max().unwrap_or(0);
        if bytes > MOST_PARAMETER_BYTES {
            return Err(Error::ParametersTooLarge { bytes, limit: MOST_PARAMETER_BYTES });
        }
        Ok(Kernel {
            module: self.clone(),
            name: name.into(),
            function,
            limits: gpu.open_up(function)?,
            parameters,
            bytes,
        })
    }
}

/// A kernel of a [`Module`].
#[derive(Clone, Debug)]
pub struct Kernel {
    module: Module,
    name: String,
    function: Function,
    limits: Limits,
    /// The bytes of each parameter when they are packed, and the end of the last.
    parameters: Vec<Range<usize>>,
    bytes: usize,
}

impl Kernel {
    /// The size of each of its parameters.
    pub fn parameter_sizes(&self) -> impl ExactSizeIterator<Item = usize> {
        self.parameters.iter().map(Range::len)
    }

    /// The job that launches it with a tuple of [`Argument`](trait@Argument)s, or an [`ArgumentList`].
    ///
    /// Running that checks the number and the sizes of the arguments, and the launch. It is ordered with other
    /// streams' jobs by the buffers among the arguments. With a tuple of up to 16 of those, it allocates nothing.
    ///
    /// # Safety
    /// The kernel is safe to run so. It keeps inside its buffers, writes only those that are mutable, and leaves valid
    /// items in them. Memory behind raw pointers lives until it has ended.
    pub unsafe fn launch<A: Arguments>(&self, launch: Launch, arguments: A) -> Call<'_, A> {
        Call { kernel: self, launch, arguments }
    }

    fn run(&self, stream: &Stream, launch: &Launch, count: usize, pack: Pack<'_>) -> Result<()> {
        if stream.device().0 != Kind::Cuda(self.module.0.gpu) || count != self.parameters.len() {
            return Err(self.mismatch(stream, count));
        }
        if self.bytes > USUAL_PARAMETER_BYTES {
            return self.run_large(stream, launch, pack);
        }
        self.run_in(&mut [MaybeUninit::uninit(); USUAL_PARAMETER_BYTES], stream, launch, pack)
    }

    #[cold]
    fn mismatch(&self, stream: &Stream, found: usize) -> Error {
        let gpu = self.module.0.gpu;
        if stream.device().0 == Kind::Cuda(gpu) {
            Error::ArgumentCount {
                kernel: self.name.clone(),
                expected: self.parameters.len(),
                found,
            }
        } else {
            Error::ForeignModule { module: format!("{gpu:?}"), stream: stream.device().to_string() }
        }
    }

    #[cold]
    #[inline(never)]
    fn run_large(&self, stream: &Stream, launch: &Launch, pack: Pack<'_>) -> Result<()> {
        self.run_in(&mut [MaybeUninit::uninit(); MOST_PARAMETER_BYTES], stream, launch, pack)
    }

    fn run_in(
        &self,
        packed: &mut [MaybeUninit<u8>],
        stream: &Stream,
        launch: &Launch,
        pack: Pack<'_>,
    ) -> Result<()> {
        let (gpu, binder) = (self.module.0.gpu, &mut Binder::default());
        pack(&mut Packer::new(&self.name, &self.parameters, &mut packed[..self.bytes], binder))?;
        stream.admit(binder)?;
        gpu.check(self.function, &self.limits, launch)?;
        if launch.is_empty() {
            return Ok(());
        }
        let parameters = (packed.as_ptr().cast(), self.bytes);
        // SAFETY: whoever made the job vouched for the kernel, and the rest was checked.
        unsafe {
            stream.launch_foreign(binder, (&self.module.0, self.function), launch, parameters)
        }
    }
}

/// The job of [`Kernel::launch`].
#[derive(Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct Call<'a, A> {
    kernel: &'a Kernel,
    launch: Launch,
    arguments: A,
}

// SAFETY: arguments are plain data, borrowed buffers, and pointers that the host never follows.
unsafe impl<A: Arguments> Send for Call<'_, A> {}
// SAFETY: `Arguments` requires a type that can be used from any thread.
unsafe impl<A: Arguments> Sync for Call<'_, A> {}

impl<A: Arguments> Job for Call<'_, A> {
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        self.kernel.run(stream, &self.launch, self.arguments.count(), &|packer| {
            self.arguments.pack(packer)
        })
    }

    fn kernels() -> Vec<&'static Desc> {
        Vec::new()
    }
}
