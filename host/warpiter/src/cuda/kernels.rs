//! The kernels that are loaded on one GPU.

use super::Gpu;
use super::driver::{Function, Property};
use crate::error::{Error, Result};
use crate::launch::{Limits, at_most};
use crate::pasting::Pasting;
use crate::site::Site;
use crate::util::lock;
use cudarc::driver::sys::CUdevice_attribute;
use rustc_hash::FxHashMap;
use std::ffi::CString;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use warpiter_compile::{Source, Tree};
use warpiter_device::desc::Desc;
use warpiter_device::failure::Record;
use warpiter_device::kernel::THREADS;

/// Any plan may use this much dynamic shared memory.
const DEFAULT_SHARED_BYTES: usize = 48 << 10;

/// What a kernel's type says about its launches.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    /// The shared memory that each block needs whatever its plan.
    pub(crate) shared_bytes: usize,
    /// If the plan can use more, the number of blocks that divide a multiprocessor's shared memory.
    pub(crate) sharers: Option<usize>,
    /// Whether the plan can ask for a cluster or a cooperative launch.
    pub(crate) runs_together: bool,
}

/// A kernel that is ready to launch.
pub(crate) struct Loaded {
    pub(crate) function: Function,
    /// How many of the kernel's blocks the GPU runs at once.
    pub(crate) resident: usize,
    /// The shared memory that each of those can have.
    pub(crate) shared_bytes: usize,
    /// The most blocks in one of the kernel's clusters.
    pub(crate) cluster: usize,
    pub(crate) can_cooperate: bool,
    pub(crate) can_fail: bool,
    /// The number by which failure records name the kernel.
    number: u32,
    /// Only a user's kernel needs them.
    limits: OnceLock<Result<Limits>>,
    source: Source,
}

impl Loaded {
    /// What a launch tells the kernel to put in a failure record: the kernel's number, below that of the job's site.
    pub(crate) fn tag(&self) -> u64 {
        let site = if self.can_fail { Site::current().number() } else { 0 };
        u64::from(site) << 32 | u64::from(self.number)
    }

    pub(crate) fn limits(&self, gpu: &Gpu) -> Result<&Limits> {
        self.limits.get_or_init(|| gpu.open_up(self.function)).as_ref().map_err(Clone::clone)
    }
}

#[derive(Default)]
pub(super) struct Kernels(RwLock<FxHashMap<u128, Arc<Loaded>>>);

impl Gpu {
    /// The shared memory that each of so many blocks on a multiprocessor can have. A kernel that can panic has
    /// a little of its own.
    fn shared_between(&self, blocks: usize) -> usize {
        let [all, reserved] = self.shared_bytes;
        (all / blocks).saturating_sub(reserved + 512)
    }

    /// The kernel that `desc` describes. Only the first call for each is slow, and it holds no lock.
    pub(crate) fn kernel(
        &self,
        desc: &'static Desc,
        pasting: Option<&Pasting>,
        needs: Needs,
    ) -> Result<Arc<Loaded>> {
        let id = desc.id ^ pasting.map_or(0, |pasting| pasting.identity);
        if let Some(loaded) = self.kernels.0.read().unwrap_or_else(PoisonError::into_inner).get(&id)
        {
            return Ok(loaded.clone());
        }
        let loaded = Arc::new(self.load(&desc.into(), pasting, needs)?);
        Ok(self
            .kernels
            .0
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(id)
            .or_insert(loaded)
            .clone())
    }

    fn load(&self, tree: &Tree, pasting: Option<&Pasting>, needs: Needs) -> Result<Loaded> {
        static LOADED: AtomicU32 = AtomicU32::new(0);
        let (needed, share) =
            (needs.shared_bytes, needs.sharers.map_or(0, |blocks| self.shared_between(blocks)));
        let check_fits = |bytes| at_most("bytes of shared memory", bytes, self.block_shared_bytes);
        check_fits(needed)?;

        let source = Source::new(tree)?;
        let template = warpiter_compile::find(&source)?;
        let ptx = match pasting {
            Some(pasting) => (pasting.paste)(&template)?,
            None => template,
        };
        let current = self.enter()?;
        if let Some(bytes) = ptx.stack_bytes() {
            // The limit is the context's, and two threads must not lower each other's.
            static RAISING: Mutex<()> = Mutex::new(());
            let _alone = lock(&RAISING);
            if current.stack_bytes()? < bytes {
                current.set_stack_bytes(bytes)?;
            }
        }
        // A cubin from a newer toolkit than the driver does not load, and the PTX still does.
        let cubin = warpiter_compile::find_cubin(&source, self.capability as u32)
            .filter(|_| pasting.is_none());
        let module = match cubin.and_then(|cubin| current.load_module(&cubin).ok()) {
            Some(module) => module,
            None => self.retry_if_full(|| {
                current.load_module(ptx.text_for(self.capability as u32).as_bytes())
            })?,
        };
        let name = CString::new(source.entry()).unwrap_or_default();
        let function = self.retry_if_full(|| current.function(module, &name))?;
        let static_bytes =
            current.property(function, Property::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        if let Err(error) = check_fits(needed + static_bytes) {
            // SAFETY: nothing has launched the kernel.
            return unsafe { current.unload(module) }.and(Err(error));
        }
        // A kernel must opt in once its static and dynamic parts together pass 48 KiB.
        let shared_bytes = needed.max(share).min(self.block_shared_bytes - static_bytes);
        current.set_property(
            function,
            Property::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            shared_bytes.max(DEFAULT_SHARED_BYTES).min(self.block_shared_bytes - static_bytes),
        )?;
        let resident = self.resident(function, THREADS, shared_bytes)?;
        let cluster =
            if needs.runs_together { self.largest_cluster(function, shared_bytes)? } else { 1 };
        tracing::debug!(kernel = %source, gpu = self.ordinal, resident, cluster, "loaded");
        Ok(Loaded {
            function,
            resident,
            shared_bytes,
            cluster,
            can_cooperate: needs.runs_together
                && self
                    .driver
                    .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)?
                    != 0,
            can_fail: ptx.can_fail(),
            number: LOADED.fetch_add(1, Ordering::Relaxed),
            limits: OnceLock::new(),
            source,
        })
    }

    /// The error that a kernel has recorded.
    pub(crate) fn explain(&self, record: &Record) -> Error {
        let unknown = Error::Panic { location: None, message: None };
        let Some(fault) = record.fault else { return self.panic_of(record).unwrap_or(unknown) };
        Site::with_number((record.kernel >> 32) as u32)
            .locate(Error::of_fault(fault, record.details))
    }

    /// Where a recorded panic was, and what it said. One inside a library is put down to the op that called it.
    fn panic_of(&self, record: &Record) -> Option<Error> {
        let kernels = self.kernels.0.read().unwrap_or_else(PoisonError::into_inner);
        let source = &kernels.values().find(|kernel| kernel.number == record.kernel as u32)?.source;
        let file = String::from_utf8_lossy(record.file.get(..record.file_len as usize)?);
        Some(Error::Panic {
            location: source.locate(&file, record.line, record.column).or_else(|| source.origin()),
            message: source.message(&file, record.line, record.column),
        })
    }
}
