//! One block of memory, which is freed only after the work that uses it.

use super::{
    Allocators, Device, DeviceAllocator, History, HostAllocator, Kind, Mode, wait_for_uses,
};
use crate::cuda::{Current, Gpu, RawStream, refuse_in_callback};
use crate::error::{Error, Result};
use std::any::Any;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError};
use std::{alloc, mem};

/// Enough for any device value. Sizes are rounded up to it too, as kernels load whole vectors.
const ALIGNMENT: usize = 16;

/// Memory that another library frees.
pub(crate) trait Foreign: std::fmt::Debug + Send + Sync {
    /// The stream on which it is freed when it is dropped.
    fn stream(&self) -> RawStream;
}

#[derive(Debug)]
enum Owner {
    /// Empty, or kept for the life of the process.
    Nobody,
    Heap(alloc::Layout),
    Pool,
    /// The driver's host memory.
    Pinned,
    Managed,
    /// The memory is a second name for a part of this allocation, with a history of its own.
    Alias(#[expect(dead_code, reason = "it is only kept alive")] Arc<Allocation>),
    Device(Arc<dyn DeviceAllocator>),
    Host(Arc<dyn HostAllocator>),
    Foreign(Box<dyn Foreign>),
    /// The memory is from another library's cache, whose streams are not known.
    Borrowed(#[expect(dead_code, reason = "it is only kept alive")] Box<dyn Any + Send + Sync>),
}

#[derive(Debug)]
pub(crate) struct Allocation {
    first: *mut u8,
    /// What was asked of the owner, if that was us.
    pub(crate) bytes: usize,
    owner: Owner,
    pub(crate) device: Device,
    pub(crate) history: Mutex<History>,
    /// The address of a queue, if the history has no other. Its jobs then need not look for conflicts.
    pub(crate) only_queue: AtomicUsize,
    /// How many [`Loan`](super::Loan)s the allocation has.
    pub(super) loans: AtomicUsize,
    /// Whether each job on the allocation records an event, so that others can wait for just that job.
    pub(crate) has_events: bool,
    is_pinned: bool,
    /// A buffer still has it, and not only jobs and graphs.
    pub(crate) is_held: AtomicBool,
    /// Whether the memory is the library's own and never changes, so that any graph can read it.
    pub(crate) is_constant: AtomicBool,
    /// Another library has been given it, and may use it on any stream.
    pub(crate) is_exported: AtomicBool,
}

// SAFETY: the memory is reached only through borrows of the buffer that owns it.
unsafe impl Send for Allocation {}
// SAFETY: a shared `Allocation` gives only an address, and its history is behind a lock.
unsafe impl Sync for Allocation {}

fn enter(device: &Device) -> Result<Option<Current>> {
    if let Kind::Cuda(gpu) = device.0 { gpu.enter().map(Some) } else { Ok(None) }
}

fn from_pool(gpu: &Gpu, bytes: usize, stream: RawStream) -> Result<(*mut u8, Owner)> {
    match gpu.retry_if_full(|| gpu.allocate(bytes, stream)) {
        // A cache cannot give back a segment of which any part is in use.
        Err(error @ Error::OutOfMemory { .. }) => {
            let (_relaxed, bytes) = (gpu.enter()?, bytes.next_multiple_of(ALIGNMENT));
            let borrowed = gpu.neighbours().and_then(|own| own.borrow(gpu.ordinal, bytes));
            borrowed.map(|(first, keep_alive)| (first, Owner::Borrowed(keep_alive))).ok_or(error)
        }
        first => Ok((first?, Owner::Pool)),
    }
}

impl Allocation {
    fn new(first: *mut u8, bytes: usize, owner: Owner, device: &Device) -> Self {
        let (device, history) = (device.clone(), Mutex::default());
        Self {
            first,
            bytes,
            owner,
            device,
            history,
            only_queue: AtomicUsize::new(0),
            loans: AtomicUsize::new(0),
            has_events: false,
            is_pinned: false,
            is_held: AtomicBool::new(false),
            is_constant: AtomicBool::new(false),
            is_exported: AtomicBool::new(false),
        }
    }

    pub(crate) fn empty(device: &Device) -> Self {
        Self::permanent(std::ptr::without_provenance_mut(ALIGNMENT), device)
    }

    /// Memory that is never freed.
    pub(crate) fn permanent(first: *mut u8, device: &Device) -> Self {
        Self::new(first, 0, Owner::Nobody, device)
    }

    pub(crate) fn foreign(first: *mut u8, owner: Box<dyn Foreign>, device: &Device) -> Self {
        Self::new(first, 0, Owner::Foreign(owner), device)
    }

    /// A second name for the same memory, for jobs that are not to be ordered with those on this.
    pub(crate) fn alias(self: &Arc<Self>) -> Self {
        Self::new(self.first, 0, Owner::Alias(self.clone()), &self.device)
    }

    /// Zeroed host memory.
    pub(crate) fn on_heap(bytes: usize, device: &Device) -> Result<Self> {
        let layout = alloc::Layout::from_size_align(bytes.max(1), ALIGNMENT);
        let layout = layout.map_err(|_| Error::OutOfMemory { bytes })?.pad_to_align();
        // SAFETY: the size is not zero.
        let first = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })
            .ok_or(Error::OutOfMemory { bytes })?;
        Ok(Self::new(first.as_ptr(), bytes, Owner::Heap(layout), device))
    }

    /// What a user's allocator gives for `bytes`. Misaligned memory goes back to it.
    fn supplied(
        bytes: usize,
        owner: Owner,
        device: &Device,
        allocate: impl FnOnce(usize) -> Option<NonNull<u8>>,
    ) -> Result<Self> {
        let _current = enter(device)?;
        let first = allocate(bytes.next_multiple_of(ALIGNMENT))
            .ok_or(Error::OutOfMemory { bytes })?
            .as_ptr();
        let allocation = Self::new(first, bytes, owner, device);
        if first.addr().is_multiple_of(ALIGNMENT) {
            Ok(allocation)
        } else {
            Err(Error::BadPointer { address: first.addr(), alignment: ALIGNMENT })
        }
    }

    /// Memory that work on `stream` can use from now on. It may hold anything.
    pub(crate) fn on_device(
        bytes: usize,
        device: &Device,
        allocators: &Allocators,
        stream: Option<RawStream>,
    ) -> Result<Self> {
        match (&allocators.device, device.0, stream) {
            _ if bytes == 0 => Ok(Self::empty(device)),
            (Some(allocator), ..) => {
                Self::supplied(bytes, Owner::Device(allocator.clone()), device, |bytes| {
                    allocator.allocate(bytes, stream.map_or(null_mut(), |stream| stream.0))
                })
            }
            (None, Kind::Cuda(gpu), Some(stream)) => {
                let (first, owner) = from_pool(gpu, bytes, stream)?;
                Ok(Self::new(first, bytes, owner, device))
            }
            (None, ..) => Self::on_heap(bytes, device),
        }
    }

    /// Host memory that the device can reach. On the CPU it is like any other.
    pub(crate) fn pinned(bytes: usize, device: &Device, allocators: &Allocators) -> Result<Self> {
        let mut allocation = match (&allocators.host, device.0) {
            _ if bytes == 0 => Self::empty(device),
            (Some(allocator), _) => {
                Self::supplied(bytes, Owner::Host(allocator.clone()), device, |bytes| {
                    allocator.allocate(bytes)
                })?
            }
            (None, Kind::Cuda(gpu)) => {
                Self::new(gpu.enter()?.allocate_pinned(bytes)?, bytes, Owner::Pinned, device)
            }
            (None, _) => Self::on_heap(bytes, device)?,
        };
        (allocation.has_events, allocation.is_pinned) = (true, device.0 != Kind::Cpu);
        Ok(allocation)
    }

    /// Memory that the driver moves to whichever side uses it. Jobs take it for pinned memory. It is pinned memory
    /// where the host would fault on managed memory while any kernel runs.
    pub(crate) fn managed(bytes: usize, device: &Device) -> Result<Self> {
        let Some(gpu) = device.gpu().filter(|gpu| gpu.shares_managed_memory) else {
            return Self::pinned(bytes, device, &Allocators::default());
        };
        let mut allocation =
            Self::new(gpu.enter()?.allocate_managed(bytes.max(1))?, bytes, Owner::Managed, device);
        (allocation.has_events, allocation.is_pinned) = (true, true);
        Ok(allocation)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.is_pinned
    }

    /// Whether kernels on another device can use it. The pools of other libraries are not ours to open.
    pub(crate) fn is_reached_by(&self, other: &Device) -> bool {
        match (&self.owner, self.device.0, other.0) {
            (Owner::Pool, Kind::Cuda(gpu), Kind::Cuda(peer)) => gpu.opens_to(peer),
            (_, Kind::Emulated(_), Kind::Emulated(_)) => true,
            _ => false,
        }
    }

    /// Whether the memory is known to start as zeros.
    pub(crate) fn is_zeroed(&self) -> bool {
        matches!(self.owner, Owner::Heap(_))
    }

    pub(crate) fn first(&self) -> *mut u8 {
        self.first
    }

    /// Whether dropping the allocation frees anything.
    pub(crate) fn is_owned(&self) -> bool {
        !matches!(self.owner, Owner::Nobody)
    }

    /// Moves the memory and its history to a new allocation, which can be dropped later.
    fn take(&mut self) -> Self {
        let owner = mem::replace(&mut self.owner, Owner::Nobody);
        let mut moved = Self::new(self.first, self.bytes, owner, &self.device);
        mem::swap(&mut moved.history, &mut self.history);
        moved.is_pinned = self.is_pinned;
        moved
    }

    /// Frees the memory behind all work that uses it.
    fn free(&mut self) -> Result<()> {
        let Some(first) = NonNull::new(self.first) else { return Ok(()) };
        let gpu = match (&self.owner, self.device.gpu()) {
            (Owner::Nobody | Owner::Alias(_), _) => return Ok(()),
            (Owner::Heap(_), _) | (_, None) => None,
            (_, Some(gpu)) if refuse_in_callback().is_err() => {
                let mut moved = self.take();
                mem::swap(&mut moved.is_exported, &mut self.is_exported);
                gpu.drop_later(Box::new(moved));
                return Ok(());
            }
            (_, Some(gpu)) if *self.is_exported.get_mut() => {
                return gpu.drop_exported(Box::new(self.take()), self.bytes);
            }
            (_, gpu) => gpu,
        };
        // If the driver fails here the context is lost, and the memory with it.
        let owner = mem::ManuallyDrop::new(mem::replace(&mut self.owner, Owner::Nobody));
        let (current, bytes) = (gpu.map(Gpu::enter).transpose()?, self.bytes);
        if self.is_pinned || matches!(*owner, Owner::Borrowed(_)) {
            wait_for_uses(&self.history, Mode::Write)?;
        }
        let history = self.history.get_mut().unwrap_or_else(PoisonError::into_inner);
        let rounded = bytes.next_multiple_of(ALIGNMENT);
        // SAFETY: each owner gets back what it gave. Host jobs end before their `run` returns, work
        // on pinned memory has ended, and `last` is behind all other work.
        unsafe {
            match (&*owner, gpu.zip(current.as_ref())) {
                (&Owner::Heap(layout), _) => alloc::dealloc(first.as_ptr(), layout),
                (Owner::Pool, Some((gpu, _))) => {
                    history.join(gpu, |last| gpu.free(first.as_ptr(), bytes, last))?
                }
                (Owner::Pinned, Some((_, current))) => current.free_pinned(first.as_ptr())?,
                (Owner::Managed, Some((_, current))) => current.free_now(first.as_ptr())?,
                (Owner::Device(allocator), Some((gpu, _))) => history.join(gpu, |last| {
                    allocator.free(first, rounded, last.0);
                    Ok(())
                })?,
                (Owner::Device(allocator), None) => allocator.free(first, rounded, null_mut()),
                (Owner::Host(allocator), _) => allocator.free(first, rounded),
                (Owner::Foreign(foreign), Some((gpu, _))) => {
                    history.join(gpu, |last| gpu.order_after(foreign.stream(), last))?
                }
                _ => {}
            }
        }
        drop(mem::ManuallyDrop::into_inner(owner));
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = self.free();
    }
}
