//! The calls that allocate, free, clear and copy memory.

use super::{Current, Driver, Pool, RawStream};
use crate::error::{Error, Result};
use cudarc::driver::sys;
use std::ffi::{c_int, c_uint};

pub(crate) const OUT_OF_MEMORY: u32 = 2;
const NOT_SUPPORTED: u32 = 801;
const ON_DEVICE: c_int = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE as c_int;

fn naming_size(bytes: usize) -> impl FnOnce(Error) -> Error {
    move |error| {
        if matches!(error, Error::Driver { code: OUT_OF_MEMORY, .. }) {
            Error::OutOfMemory { bytes }
        } else {
            error
        }
    }
}

methods! {
    table;
    [] fn allocate_plain(bytes: usize) -> *mut u8 = get!(table, cuMemAlloc_v2(bytes)).map_err(naming_size(bytes));
    [] fn allocate_managed(bytes: usize) -> *mut u8 =
        get!(table, cuMemAllocManaged(bytes.next_multiple_of(16), sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as c_uint)).map_err(naming_size(bytes));
    /// For plain and managed memory. It waits for all of the GPU's work.
    [unsafe] fn free_now(memory: *mut u8) -> () = call!(table, cuMemFree_v2(memory));
    [unsafe] fn free_pinned(memory: *mut u8) -> () = call!(table, cuMemFreeHost(memory));
    [] fn trim(pool: Pool, kept_bytes: usize) -> () = call!(table, cuMemPoolTrimTo(pool, kept_bytes));
    /// The memory is whole vectors, as kernels load the vector around an array's last byte.
    [] fn allocate(bytes: usize, pool: Pool, stream: RawStream) -> *mut u8 =
        get!(table, cuMemAllocFromPoolAsync(bytes.next_multiple_of(16), pool, stream)).map_err(naming_size(bytes));
    /// Host memory that the GPU can reach at the same address. Freeing it can wait for the GPU.
    [] fn allocate_pinned(bytes: usize) -> *mut u8 =
        get!(table, cuMemHostAlloc(bytes.next_multiple_of(16), sys::CU_MEMHOSTALLOC_DEVICEMAP)).map_err(naming_size(bytes));
    [unsafe] fn free(memory: *mut u8, stream: RawStream) -> () = call!(table, cuMemFreeAsync(memory, stream));
    [unsafe] fn zero(memory: *mut u8, bytes: usize, stream: RawStream) -> () = call!(table, cuMemsetD8Async(memory, 0, bytes, stream));
    [unsafe] fn set_byte(byte: *mut u8, value: u8, stream: RawStream) -> () = call!(table, cuMemsetD8Async(byte, value, 1, stream));
    [unsafe] fn copy(from: *const u8, to: *mut u8, bytes: usize, stream: RawStream) -> () = call!(table, cuMemcpyAsync(to, from, bytes, stream));
}

impl Current {
    /// A pool that keeps freed memory. The default one gives it back at every wait. Some drivers have no pools.
    pub(crate) fn new_pool(&self) -> Result<Option<Pool>> {
        if self
            .driver
            .attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)?
            == 0
        {
            return Ok(None);
        }
        let table = self.driver.table;
        let mut properties = std::mem::MaybeUninit::<sys::CUmemPoolProps>::zeroed();
        let fields = properties.as_mut_ptr();
        // SAFETY: the driver wants every other field zero.
        unsafe {
            (&raw mut (*fields).allocType)
                .write(sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED);
            // A location is its kind and its number, under names that differ between CUDA versions.
            (&raw mut (*fields).location)
                .cast::<[c_int; 2]>()
                .write([ON_DEVICE, self.driver.device]);
            let pool = match get!(table, cuMemPoolCreate(fields)) {
                Err(Error::Driver { code: NOT_SUPPORTED, .. }) => return Ok(None),
                made => made?,
            };
            call!(
                table,
                cuMemPoolSetAttribute(
                    pool,
                    sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                    &u64::MAX
                )
            )?;
            Ok(Some(pool))
        }
    }

    /// Maps a pool's memory, old and new, for another GPU. Returns whether that one has peer access.
    pub(crate) fn open_pool(&self, pool: Pool, peer: Driver) -> Result<bool> {
        const { assert!(size_of::<sys::CUmemAccessDesc>() == size_of::<[c_int; 3]>()) };
        let table = self.driver.table;
        let rights = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE as c_int;
        // SAFETY: an access is a location and then the rights.
        unsafe {
            if get!(table, cuDeviceCanAccessPeer(peer.device, self.driver.device))? == 0 {
                return Ok(false);
            }
            call!(table, cuMemPoolSetAccess(pool, &[ON_DEVICE, peer.device, rights], 1))?;
        }
        Ok(true)
    }

    /// The bytes of a pool that are in use now, and the most that have been since the last call.
    pub(crate) fn take_usage(&self, pool: Pool) -> Result<(usize, usize)> {
        use sys::CUmemPool_attribute::*;
        let (table, mut now, mut peak) = (self.driver.table, 0, 0);
        // SAFETY: both attributes are 64-bit numbers.
        unsafe {
            call!(table, cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &mut peak))?;
            call!(table, cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &0))?;
            call!(table, cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &mut now))?;
        }
        Ok((now as usize, peak.max(now) as usize))
    }

    /// Whether this is an address in managed memory.
    pub(crate) fn is_managed(&self, address: usize) -> bool {
        let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED;
        // SAFETY: the call only fills in its first argument, and does not follow the address.
        unsafe {
            get!(self.driver.table, cuPointerGetAttribute(attribute, address))
                .is_ok_and(|is| is != 0)
        }
    }

    /// Waits for the work on every stream of the context.
    ///
    /// `cuCtxSynchronize` would invalidate any capture that is under way, and no call says whether one is. A
    /// free has to make the same wait, as any kernel may be using the memory, and invalidates none.
    pub(crate) fn wait_for_all(&self) -> Result<()> {
        // SAFETY: nothing else has the new memory.
        unsafe {
            match self.allocate_plain(1) {
                Err(Error::OutOfMemory { .. }) => self.free_pinned(self.allocate_pinned(1)?),
                memory => self.free_now(memory?),
            }
        }
    }
}
