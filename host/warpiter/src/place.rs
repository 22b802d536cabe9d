//! Where jobs run.

use crate::backend::cuda::Gpu;
use crate::{Error, Result, Stream};
use std::fmt;

/// A GPU, or the CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device(pub(crate) Place);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Cpu,
    Cuda(&'static Gpu),
    #[cfg(feature = "emulator")]
    Emulated(u8),
}

impl Device {
    /// GPU 0, or the CPU if the machine has no NVIDIA GPU.
    ///
    /// `WARPITER_DEVICE=cpu` or `cuda:N` overrides the choice. A GPU that is present but fails is
    /// an error, never a silent switch to the CPU.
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
    pub fn cuda(ordinal: usize) -> Result<Self> {
        Ok(Self(Place::Cuda(Gpu::get(ordinal)?)))
    }

    /// The CPU. Jobs run on rayon's current thread pool.
    pub fn cpu() -> Self {
        Self(Place::Cpu)
    }

    /// A small, slow GPU that runs the real kernels and launch plans on the host. For tests only.
    #[cfg(feature = "emulator")]
    pub fn emulated() -> Self {
        Self(Place::Emulated(0))
    }

    /// A second such GPU, which has peer access with the first.
    #[cfg(feature = "emulator")]
    pub fn emulated_peer() -> Self {
        Self(Place::Emulated(1))
    }

    /// Whether this is a GPU.
    pub fn is_cuda(&self) -> bool {
        matches!(self.0, Place::Cuda(_))
    }

    /// A new stream. Jobs on one stream run in order; jobs on different streams may overlap.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(self.clone())
    }

    /// Gives back to the system the memory of dropped buffers, which is otherwise kept for reuse.
    pub fn trim(&self) -> Result<()> {
        if let Place::Cuda(gpu) = self.0 { gpu.trim() } else { Ok(()) }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Place::Cpu => f.write_str("cpu"),
            Place::Cuda(gpu) => write!(f, "{gpu:?}"),
            #[cfg(feature = "emulator")]
            Place::Emulated(number) => write!(f, "emulated:{number}"),
        }
    }
}
