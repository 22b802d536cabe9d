//! Users' allocators, and sharing with cudarc.

use crate::streams::stall;
use crate::{assert_error, everywhere, on_gpu};
use cudarc::driver::{CudaContext, sys};
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::sync::{Arc, Mutex};
use warpiter::prelude::*;
use warpiter::{DeviceAllocator, HostAllocator};

/// Hands out the pieces of one block and never reuses them. It knows the sizes that are out.
#[derive(Debug)]
struct Arena {
    start: usize,
    used_and_out: Mutex<(usize, Vec<usize>)>,
}

const ARENA_BYTES: usize = 16 << 20;

impl Arena {
    fn new(start: *mut u8) -> Arc<Self> {
        Arc::new(Self { start: start.expose_provenance(), used_and_out: Mutex::default() })
    }

    fn state(&self) -> (usize, Vec<usize>) {
        self.used_and_out.lock().unwrap().clone()
    }
}

// SAFETY: each test keeps the block, which is of the right kind, for as long as its stream works.
unsafe impl HostAllocator for Arena {
    fn allocate(&self, bytes: usize) -> Option<NonNull<u8>> {
        let (used, out) = &mut *self.used_and_out.lock().unwrap();
        *used = Some(*used + bytes).filter(|&end| end <= ARENA_BYTES)?;
        out.push(bytes);
        NonNull::new(std::ptr::with_exposed_provenance_mut(self.start + *used - bytes))
    }

    unsafe fn free(&self, _: NonNull<u8>, bytes: usize) {
        let out = &mut self.used_and_out.lock().unwrap().1;
        out.remove(out.iter().position(|&size| size == bytes).unwrap());
    }
}

// SAFETY: the arena never gives the same bytes twice, and outlives the stream.
unsafe impl DeviceAllocator for Arena {
    fn allocate(&self, bytes: usize, _: *mut c_void) -> Option<NonNull<u8>> {
        HostAllocator::allocate(self, bytes)
    }

    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize, _: *mut c_void) {
        // SAFETY: nothing is reused.
        unsafe { HostAllocator::free(self, memory, bytes) }
    }
}

#[test]
fn users_supply_buffers_scratch_and_staging() {
    everywhere(|owner| {
        let (block, mut pinned) =
            (owner.upload(&vec![0xffu8; ARENA_BYTES])?, owner.pinned_zeros::<u8>(ARENA_BYTES)?);
        let (device, host) =
            (Arena::new(block.as_device_ptr()), Arena::new(pinned.write()?.as_mut_ptr()));
        let s = &owner
            .device()
            .stream()?
            .with_device_allocator(device.clone())
            .with_host_allocator(host.clone());

        let (mut x, y) = (s.zeros::<u8>(1001)?, s.upload(&[1u8, 2])?);
        assert_eq!((device.state().1, x.to_vec(s)?), (vec![1008, 16], vec![0; 1001]));
        assert_error!(s.zeros::<u8>(ARENA_BYTES + 1), OutOfMemory { bytes: 0x100_0001 });
        let line = Layout::row_major(&[1000])?;
        x.copy_from(&[7; 1001]).run(s)?;
        x.slice_mut(..2)?.copy_from(&y).run(s)?;
        x.copy_within(line.clone(), Layout::new(&[1000], &[1], 1)?).run(s)?;
        assert_eq!(x.to_vec(s)?[..4], [1, 1, 2, 7]);
        assert_eq!(host.state().0 > 0, *s.device() != Device::cpu());

        drop((x, y, s.pinned_zeros::<u8>(1)?));
        s.synchronize()?;
        assert_eq!((device.state(), host.state().1), ((2 * 1008 + 16, vec![]), vec![]));
        Ok(())
    });
}

#[test]
fn the_cpu_has_nothing_for_cudarc() -> warpiter::Result<()> {
    let s = &Device::cpu().stream()?;
    assert_error!(s.to_cudarc(), UnsupportedDevice { .. });
    assert_error!(s.zeros::<u8>(1)?.lend_to_cudarc(s, |_, _| ()), UnsupportedDevice { .. });
    Ok(())
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn memory_and_streams_pass_to_and_from_cudarc() {
    on_gpu(|s| {
        let theirs = CudaContext::new(0).unwrap().new_stream().unwrap();
        let adopted = Stream::from_cudarc(theirs.clone())?;
        let (mut slice, ones) = (
            theirs.alloc_zeros::<u32>(1 << 20).unwrap(),
            theirs.clone_htod(&vec![1u32; 1 << 20]).unwrap(),
        );
        stall(&adopted)?;
        theirs.memcpy_dtod(&ones, &mut slice).unwrap();
        drop((theirs, ones));
        // SAFETY: it only takes cudarc's context off this thread.
        unsafe { sys::cuCtxSetCurrent(null_mut()).result().unwrap() };

        let (x, mut y) =
            (Buffer::from_cudarc(slice, s).map_err(|(error, _)| error)?, s.zeros::<u32>(1 << 20)?);
        stall(s)?;
        update(&mut y, &x, op!(|y, x| y + 3 * x)).run(s)?;
        drop(x);
        for stream in [&adopted, s] {
            let seen = y.lend_to_cudarc(stream, |theirs, items| {
                let seen = theirs.clone_dtoh(&items.slice(..2)).unwrap();
                theirs.memset_zeros(&mut items.slice_mut(2..)).unwrap();
                seen
            })?;
            assert_eq!((seen, y.iter().sum().run(s)?), (vec![3, 3], 6));
        }
        drop((adopted, y));
        let mut context = null_mut();
        // SAFETY: the call only fills in its argument.
        unsafe { sys::cuCtxGetCurrent(&mut context).result().unwrap() };
        assert!(context.is_null());
        Ok(())
    });
}
