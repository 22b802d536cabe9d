//! One GPU, and what all of its streams share.

use super::OwnedEvent;
use super::driver::{Context, Current, Driver, Function, Pool, RawStream};
use super::kernels::Kernels;
use super::pool::Memory;
use super::reclaim::Released;
use crate::error::{Error, Result};
use crate::util::lock;
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use std::collections::BinaryHeap;
use std::sync::{Mutex, MutexGuard, OnceLock};

/// The oldest compute capability that our PTX runs on.
const OLDEST_CAPABILITY: usize = 70;

static OPEN: Mutex<Vec<&'static Gpu>> = Mutex::new(Vec::new());

/// A GPU. It is opened once and stays open, as its primary context does.
pub(crate) struct Gpu {
    pub(crate) ordinal: usize,
    /// The number of its context, if that is a caller's and not the primary one.
    pub(crate) context: Option<u64>,
    name: String,
    pub(crate) driver: Driver,
    pub(crate) capability: usize,
    pub(crate) multiprocessors: usize,
    /// The shared memory of each, and what the driver keeps of that for each block.
    pub(super) shared_bytes: [usize; 2],
    /// The most shared memory that one block can opt in to.
    pub(super) block_shared_bytes: usize,
    /// Whether the host can touch managed memory while a kernel runs.
    pub(crate) shares_managed_memory: bool,
    pub(super) kernels: Kernels,
    pub(super) memory: Memory,
    pub(super) released: Mutex<Released>,

    /// Uploads wait on this stream, so that they do not wait for the user's jobs.
    pub(crate) transfers: RawStream,
    pub(super) spare_pages: Mutex<BinaryHeap<usize>>,
    /// The kernels of a graph's loops.
    pub(crate) gates: OnceLock<[Function; 3]>,
}

impl Gpu {
    pub(crate) fn get(ordinal: usize) -> Result<&'static Self> {
        Self::find((ordinal, None), || Self::open(ordinal, Driver::open(ordinal)?, None))
    }

    /// A GPU as a caller's context sees it, with modules and streams of its own.
    ///
    /// # Safety
    /// The context is alive for as long as the result is used.
    pub(crate) unsafe fn of_context(context: Context) -> Result<&'static Self> {
        // SAFETY: the caller keeps the context alive for as long as the result is used.
        let (driver, ordinal, id) = unsafe { Driver::borrow(context)? };
        let primary = Self::get(ordinal)?;
        if primary.driver.is(&driver) {
            return Ok(primary);
        }
        Self::find((ordinal, Some(id)), || {
            Self::open(ordinal, driver, Some((id, primary.memory.pool)))
        })
    }

    /// The open GPUs whose contexts are the primary ones. A caller's context can be destroyed at any time.
    pub(super) fn primaries() -> Vec<&'static Self> {
        lock(&OPEN).iter().copied().filter(|gpu| gpu.context.is_none()).collect()
    }

    fn find(
        key: (usize, Option<u64>),
        open: impl FnOnce() -> Result<Self>,
    ) -> Result<&'static Self> {
        let mut all = lock(&OPEN);
        if let Some(gpu) = all.iter().find(|gpu| (gpu.ordinal, gpu.context) == key) {
            return Ok(gpu);
        }
        let gpu = Box::leak(Box::new(open()?));
        all.push(gpu);
        Ok(gpu)
    }

    /// A borrowed context comes with its number, and with the pool that all of the GPU's contexts share.
    fn open(ordinal: usize, driver: Driver, borrowed: Option<(u64, Option<Pool>)>) -> Result<Self> {
        let name = driver.name()?;
        let capability = 10
            * driver.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?
            + driver.attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        if capability < OLDEST_CAPABILITY {
            return Err(Error::UnsupportedDevice {
                reason: format!("{name} is older than compute capability 7.0"),
            });
        }
        let current = driver.enter()?;
        Ok(Self {
            ordinal,
            context: borrowed.map(|(id, _)| id),
            name,
            driver,
            capability,
            multiprocessors: driver
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            shared_bytes: [
                driver.attribute(
                    Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
                )?,
                driver
                    .attribute(Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?,
            ],
            block_shared_bytes: driver
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            shares_managed_memory: driver
                .attribute(Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?
                != 0,
            kernels: Kernels::default(),
            memory: Memory::new(borrowed.map_or_else(|| current.new_pool(), |(_, pool)| Ok(pool))?),
            released: Mutex::default(),

            transfers: current.new_stream()?,

            spare_pages: Mutex::default(),
            gates: OnceLock::new(),
        })
    }

    /// Makes this GPU's context current until the result is dropped.
    pub(crate) fn enter(&self) -> Result<Current> {
        self.driver.enter()
    }

    /// Waits for what is now on a stream.
    pub(crate) fn synchronize(&self, stream: RawStream) -> Result<()> {
        self.refuse_wait(stream)?;
        self.enter()?.synchronize(stream)
    }

    /// A wait for a stream that is being captured would invalidate the capture.
    pub(crate) fn refuse_wait(&self, stream: RawStream) -> Result<()> {
        let refusal = Error::NotRecordable { what: "a wait", whole: "a capture" };
        self.driver.capture_id(stream)?.map_or(Ok(()), |_| Err(refusal))
    }

    /// Makes later work on `stream` wait for what is now on `other`. If only `other` is being captured, `stream` joins
    /// that capture. A capture cannot wait for work outside it, so the host does.
    pub(crate) fn order_after(&'static self, stream: RawStream, other: RawStream) -> Result<()> {
        if self.driver.capture_id(stream)?.is_some() {
            match self.driver.capture_id(other) {
                Ok(Some(_)) => {}
                Ok(None) => return self.enter()?.synchronize(other),
                Err(_) => return self.enter()?.wait_for_all(),
            }
        }
        OwnedEvent::new(self)?.recorded(other)?.make_stream_wait(self, stream)
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Gpu {}

impl std::hash::Hash for Gpu {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

impl std::fmt::Debug for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "cuda:{} ({})", self.ordinal, self.name)?;
        self.context.map_or(Ok(()), |id| write!(f, " in context {id}"))
    }
}

/// A value for each GPU, for the state that a higher layer keeps in a `static`.
pub(crate) struct PerGpu<T: 'static>(Mutex<Vec<(&'static Gpu, &'static Mutex<T>)>>);

impl<T: Default> PerGpu<T> {
    pub(crate) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// The GPUs that have a value.
    pub(crate) fn gpus(&self) -> Vec<&'static Gpu> {
        lock(&self.0).iter().map(|(gpu, _)| *gpu).collect()
    }

    /// Locks the value of one GPU, which starts as the default.
    pub(crate) fn lock(&self, gpu: &'static Gpu) -> MutexGuard<'static, T> {
        let mut all = lock(&self.0);
        let known = all.iter().find(|(own, _)| *own == gpu).map(|&(_, value)| value);
        let value = known.unwrap_or_else(|| all.push_mut((gpu, Box::leak(Box::default()))).1);
        drop(all);
        lock(value)
    }
}
