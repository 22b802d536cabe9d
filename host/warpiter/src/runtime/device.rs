//! A GPU, or the CPU.

use super::Stream;
use crate::cuda::{Context, Gpu};
use crate::error::{Error, Result};
use rayon::prelude::*;
use std::fmt;
use warpiter_compile::BATCH;

/// A GPU, or the CPU.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Device(pub(crate) Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Cpu,
    Cuda(&'static Gpu),
    Emulated(u8),
}

impl Device {
    /// GPU 0, or the CPU if the machine has no NVIDIA GPU.
    ///
    /// `WARPITER_DEVICE=cpu` or `cuda:N` overrides the choice. A GPU that is present but fails is
    /// an error, never a silent switch to the CPU.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// println!("running on {}", Device::best()?);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`BadDeviceName`](crate::Error::BadDeviceName) if the variable cannot be understood, and otherwise the
    /// errors of [`cuda`](Self::cuda).
    pub fn best() -> Result<Self> {
        let value =
            std::env::var_os("WARPITER_DEVICE").unwrap_or_default().to_string_lossy().into_owned();
        match &*value.trim().to_lowercase() {
            "" => match Self::cuda(0) {
                Err(Error::NoDevice { .. }) => Ok(Self::cpu()),
                found => found,
            },
            "cpu" => Ok(Self::cpu()),
            name => match name.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok()) {
                Some(ordinal) => Self::cuda(ordinal),
                None => Err(Error::BadDeviceName { value }),
            },
        }
    }

    /// The GPU with this number.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// assert!(matches!(Device::cuda(1000), Err(warpiter::Error::NoDevice { .. })));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`NoDevice`](crate::Error::NoDevice) if there is no such GPU or no driver,
    /// [`UnsupportedDevice`](crate::Error::UnsupportedDevice) if either is too old, and
    /// [`Driver`](crate::Error::Driver) if the driver fails.
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self(Kind::Cuda(Gpu::get(ordinal)?)))
    }

    /// The GPU of a caller's `CUcontext`, on which everything then runs in that context. Unless it is the primary one, it
    /// counts as another device than [`cuda`](Self::cuda) gives. The context is never destroyed.
    ///
    /// # Safety
    /// The context outlives the device and all that is made with it.
    pub unsafe fn from_context(context: *mut std::ffi::c_void) -> Result<Self> {
        if context.is_null() {
            return Err(Error::BadPointer { address: 0, alignment: 1 });
        }
        // SAFETY: the caller guarantees that the context outlives the device and all that is made with it.
        Ok(Self(Kind::Cuda(unsafe { Gpu::of_context(Context(context))? })))
    }

    /// The CPU. Jobs run on rayon's current thread pool.
    pub fn cpu() -> Self {
        Self(Kind::Cpu)
    }

    /// A small, slow GPU that runs the real kernels and launch plans on the host. For tests only.
    #[cfg(feature = "emulator")]
    pub fn emulated() -> Self {
        Self(Kind::Emulated(0))
    }

    /// A second such GPU, which has peer access with the first.
    #[cfg(feature = "emulator")]
    pub fn emulated_peer() -> Self {
        Self(Kind::Emulated(1))
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        matches!(self.0, Kind::Cuda(_))
    }

    pub(crate) fn gpu(&self) -> Option<&'static Gpu> {
        if let Kind::Cuda(gpu) = self.0 { Some(gpu) } else { None }
    }

    pub(crate) fn gpu_for_handles(&self) -> Result<&'static Gpu> {
        let reason = || format!("a `CUstream` needs a GPU, and this is {self}");
        self.gpu().ok_or_else(|| Error::UnsupportedDevice { reason: reason() })
    }

    /// A new stream. Jobs on one stream run in order; jobs on different streams may overlap.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let stream = Device::cpu().stream()?;
    /// assert!(!stream.device().is_cuda());
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`OutOfMemory`](crate::Error::OutOfMemory) or [`Driver`](crate::Error::Driver) if the GPU cannot make the
    /// stream or its workspace.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self.clone())
    }

    /// Compiles every kernel in the program's executable for this device now, on all of rayon's threads. Otherwise each job
    /// compiles its own when it first runs, one after another. The CPU needs no kernels, and there the call does nothing.
    ///
    /// The PTX stays in the disk cache, so a later process finds it too. The driver still assembles each kernel when it is first
    /// launched. The call can run on a thread of its own, while the program reads its data.
    ///
    /// ```no_run
    /// # use warpiter::prelude::*;
    /// Device::best()?.precompile()?;
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Compile`](crate::Error::Compile) if a kernel cannot be built, even one that the program would never launch. The
    /// other kernels are compiled all the same.
    pub fn precompile(&self) -> Result<()> {
        let sources = if self.is_cuda() { warpiter_compile::own_sources()? } else { Vec::new() };
        // A few batches for each thread even out their times.
        let batch = (sources.len() / (4 * rayon::current_num_threads())).clamp(1, BATCH);
        let found = sources.par_chunks(batch).flat_map_iter(warpiter_compile::find_all);
        let errors: Vec<_> = found.filter_map(|ptx| ptx.err()).collect();
        errors.into_iter().next().map_or(Ok(()), |first| Err(first.into()))
    }

    /// Gives back to the system the memory of dropped buffers, which is otherwise kept for a second or two.
    pub fn trim(&self) -> Result<()> {
        self.gpu().map_or(Ok(()), Gpu::trim)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Cpu => f.write_str("cpu"),
            Kind::Cuda(gpu) => write!(f, "{gpu:?}"),
            Kind::Emulated(number) => write!(f, "emulated:{number}"),
        }
    }
}
