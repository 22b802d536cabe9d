//! The engine between GPUs.

mod library;
mod watchdog;

pub use library::NcclId;

use super::engine::{Engine, Exchange, Link, Message, refusal};
use crate::cuda::{Gpu, RawStream};
use crate::error::{Error, Result};
use crate::runtime::Device;
use crate::util::lock;
use library::{BYTE, Config, Handle, Nccl, SUM, U64};
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use watchdog::{BEGUN, Watched};

pub(super) struct NcclEngine {
    watched: Arc<Watched>,
    watchdog: Option<JoinHandle<()>>,
    /// NCCL ends a communicator only after every graph that has its exchanges.
    is_in_graphs: AtomicBool,
}

/// The GPU of a device that NCCL can use.
pub(super) fn gpu_of(device: &Device) -> Result<&'static Gpu> {
    let gpu = device.gpu().filter(|gpu| gpu.context.is_none());
    gpu.ok_or_else(|| refusal(format!("NCCL needs a GPU in its primary context, and not {device}")))
}

/// Fails unless NCCL can be loaded.
#[cfg(feature = "mpi")]
pub(super) fn load() -> Result<()> {
    Nccl::get().map(drop)
}

impl NcclEngine {
    /// Starts the watchdog, has `connect` make the communicator, and waits for that.
    fn new(
        gpu: &'static Gpu,
        link: Arc<Link>,
        connect: impl FnOnce(&Watched, *mut Handle, *mut Config) -> Result<()>,
    ) -> Result<Self> {
        let (watched, _current) = (Arc::new(Watched::new(gpu, link)?), gpu.enter()?);
        let shared = watched.clone();
        let thread = std::thread::Builder::new().name("warpiter-watchdog".into());
        let watchdog = thread.spawn(move || shared.watch()).map_err(Error::other)?;
        let engine = Self { watched, watchdog: Some(watchdog), is_in_graphs: false.into() };
        // NCCL's own thread can write the handle later, so it is freed only after a success.
        let made = Box::into_raw(Box::new(Handle(std::ptr::null_mut())));
        let mut slot = lock(&engine.watched.handle);
        // SAFETY: `made` is alive, and the lock keeps the watchdog from the communicator.
        let connected = unsafe {
            let begun = connect(&engine.watched, made, &mut Config::nonblocking());
            *slot = Some(made.read_volatile()).filter(|handle| !handle.0.is_null());
            begun.and_then(|()| engine.watched.wait(*made)).map(|()| drop(Box::from_raw(made)))
        };
        drop(slot);
        match connected {
            Err(Error::RanksLost { reason }) => Err(refusal(reason)),
            other => other.map(|()| engine),
        }
    }

    pub(super) fn from_id(
        id: &NcclId,
        [rank, size]: [c_int; 2],
        gpu: &'static Gpu,
        link: Arc<Link>,
    ) -> Result<Self> {
        Self::new(gpu, link, |Watched { nccl, link, .. }, made, config| {
            // SAFETY: both pointers are valid, and NCCL checks the rest.
            let code = unsafe { (nccl.ncclCommInitRankConfig)(made, size, *id, rank, config) };
            nccl.check(code).map_err(|why| link.lose(why))
        })
    }

    /// A duplicate of a caller's communicator, with its rank, its size and its device.
    ///
    /// # Safety
    /// `parent` is a communicator that no other thread is using.
    pub(super) unsafe fn duplicate(
        parent: *mut c_void,
        link: Arc<Link>,
    ) -> Result<(Self, [usize; 2], Device)> {
        let (nccl, parent) = (Nccl::get()?, Handle(parent));
        let ask = |question: unsafe extern "C" fn(Handle, *mut c_int) -> c_int| {
            let mut answer = 0;
            // SAFETY: the call only fills in its last argument.
            nccl.check(unsafe { question(parent, &mut answer) }).map_err(refusal).map(|()| answer)
        };
        let (rank, size) = (ask(nccl.ncclCommUserRank)?, ask(nccl.ncclCommCount)?);
        let device = Device::cuda(ask(nccl.ncclCommCuDevice)? as usize)?;
        // SAFETY: the caller vouches for the parent, which is busy until the split has ended.
        let engine = Self::new(gpu_of(&device)?, link, |watched, made, config| unsafe {
            let code = (nccl.ncclCommSplit)(parent, 0, rank, made, config);
            nccl.check(code).map_err(|why| watched.link.lose(why))?;
            watched.wait(parent)?;
            watched.link.wait(|| Ok(!made.read_volatile().0.is_null()))
        })?;
        Ok((engine, [rank as usize, size as usize], device))
    }
}

impl Engine for NcclEngine {
    unsafe fn exchange(&self, exchange: &Exchange, stream: Option<RawStream>) -> Result<()> {
        let watched @ Watched { nccl, gpu, link, .. } = &*self.watched;
        let (current, handle) = (gpu.enter()?, lock(&watched.handle));
        let (Some(handle), Some(stream)) = (*handle, stream) else {
            return Err(link.lose("the communicator has been ended"));
        };
        self.is_in_graphs.fetch_or(gpu.driver.capture_id(stream)?.is_some(), Ordering::Relaxed);
        let mark = watched.next_mark();
        // SAFETY: the caller keeps the exchange's memory alive, the lock is held, and the mark is pinned.
        unsafe {
            current.set_byte(mark, BEGUN, stream)?;
            let mut codes = vec![(nccl.ncclGroupStart)()];
            match *exchange {
                Exchange::Gather { from, to, bytes } => {
                    codes.push((nccl.ncclAllGather)(from, to, bytes, BYTE, handle, stream))
                }
                Exchange::Sum { from, to, len } => {
                    codes.push((nccl.ncclAllReduce)(from, to, len, U64, SUM, handle, stream))
                }
                Exchange::Pairs { ref sends, ref receives } => {
                    codes.extend(sends.iter().map(|&Message { peer, first, bytes }| {
                        (nccl.ncclSend)(first, bytes, BYTE, peer as c_int, handle, stream)
                    }));
                    codes.extend(receives.iter().map(|&Message { peer, first, bytes }| {
                        (nccl.ncclRecv)(first, bytes, BYTE, peer as c_int, handle, stream)
                    }));
                }
            }
            codes.push((nccl.ncclGroupEnd)());
            codes
                .into_iter()
                .try_for_each(|code| nccl.check(code))
                .map_err(|why| link.lose(why))?;
            // The kernels are on the stream only once the call has ended.
            watched.wait(handle)?;
            current.set_byte(mark, 0, stream)
        }
    }

    fn lost_word(&self) -> *const u32 {
        self.watched.board().is_lost.as_ptr()
    }
}

impl Drop for NcclEngine {
    /// The watchdog stays on duty until the jobs that have been enqueued have ended.
    fn drop(&mut self) {
        let _ = self.watched.gpu.enter().and_then(|current| current.wait_for_all());
        self.watched.is_dropped.store(true, Ordering::SeqCst);
        let Some(watchdog) = self.watchdog.take() else { return };
        watchdog.thread().unpark();
        if !*self.is_in_graphs.get_mut() {
            let _ = watchdog.join();
        }
    }
}
