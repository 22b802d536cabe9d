//! An address on a device, and one job's use of the bytes there.

use super::{Allocation, Region, wait_for_uses};
use crate::error::{Error, Result};
use crate::util::lock;
use smallvec::SmallVec;
use std::sync::Arc;

/// An address on a device, and the allocation that it is in unless it came from a raw pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Memory<'a> {
    pub(crate) allocation: Option<&'a Arc<Allocation>>,
    pub(crate) first: *mut u8,
    /// Whether the memory is borrowed from the host's pageable memory, which only the CPU can use in place.
    pub(crate) is_host: bool,
}

impl<'a> Memory<'a> {
    pub(crate) fn of(allocation: &'a Arc<Allocation>) -> Self {
        Self { allocation: Some(allocation), first: allocation.first(), is_host: false }
    }

    pub(crate) fn on_host(first: *mut u8) -> Self {
        Self { allocation: None, first, is_host: true }
    }

    /// Waits for the jobs that an access from the host must come after.
    pub(crate) fn wait(self, mode: Mode) -> Result<()> {
        self.allocation.map_or(Ok(()), |allocation| {
            allocation.wait_for_loans(mode)?;
            wait_for_uses(&allocation.history, mode)
        })
    }

    /// Waits for the jobs that write the count at this address, and reads it. It reports no other job's failure.
    pub(crate) fn read_count(self) -> Result<usize> {
        let untracked =
            Error::BadPointer { address: self.first.addr(), alignment: align_of::<usize>() };
        let (device, mut count) = (&self.allocation.ok_or(untracked)?.device, 0usize);
        self.wait(Mode::Read)?;
        self.check(Region::dense(size_of::<usize>()))?;
        // SAFETY: callers name a slot of `usize` that they have borrowed, and its writers have ended.
        unsafe {
            let Some(gpu) = device.gpu() else { return Ok(self.first.cast::<usize>().read()) };
            let current = gpu.enter()?;
            current.copy(self.first, (&raw mut count).cast(), size_of::<usize>(), gpu.transfers)?;
            current.synchronize(gpu.transfers).map(|()| count)
        }
    }

    /// The panic that poisoned `region`, whose bytes count from `first`. Its writers have ended.
    pub(crate) fn check(self, region: Region) -> Result<()> {
        self.allocation.map_or(Ok(()), |allocation| {
            lock(&allocation.history)
                .poison
                .check(region.shifted(self.first.addr() - allocation.first().addr()))
        })
    }
}

// SAFETY: a `Memory` is only an address. The types that hold one follow Rust's borrowing rules.
unsafe impl Send for Memory<'_> {}
// SAFETY: a `Memory` is only an address. The types that hold one follow Rust's borrowing rules.
unsafe impl Sync for Memory<'_> {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Read,
    Write,
    /// The job writes some of the bytes, and the host does not know which.
    WriteSome,
    /// The job can read or write any of the bytes.
    Update,
}

impl Mode {
    pub(crate) fn reads(self) -> bool {
        matches!(self, Self::Read | Self::Update)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) region: Region,
    pub(crate) mode: Mode,
}

/// What a task lists, which is most often a few.
pub(crate) type Accesses = SmallVec<[Access; 4]>;

impl Access {
    /// `region` counts from the start of `memory`. Raw pointers are not tracked.
    pub(crate) fn to(memory: Memory<'_>, region: Region, mode: Mode) -> Option<Self> {
        let allocation = memory.allocation?;
        let region = region.shifted(memory.first.addr() - allocation.first().addr());
        Some(Self { allocation: allocation.clone(), region, mode })
    }

    /// Whether the bytes are already known to be poisoned.
    pub(super) fn is_poisoned(&self) -> bool {
        lock(&self.allocation.history).poison.is_poisoned(self.region)
    }

    /// Whether whoever may do this may do the other.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.allocation, &other.allocation)
            && self.region.spans(other.region)
            && (self.mode != Mode::Read || other.mode == Mode::Read)
    }
}
