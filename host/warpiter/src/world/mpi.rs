//! The engine between CPUs, which also brings GPUs' ranks together.
//!
//! Every call is nonblocking, so that a wait can end at the time limit.

use super::engine::{Engine, Exchange, Link, Message, refusal};
use crate::cuda::RawStream;
use crate::error::Result;
use crate::util::lock;
use mpi::environment::{self, Threading};
use mpi::ffi;
use mpi::topology::{Communicator, SimpleCommunicator};
use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

/// MPI counts in `int`s, so larger messages go in pieces of so many bytes.
const PIECE_BYTES: usize = 1 << 30;

/// One thread at a time calls MPI.
static TURN: Mutex<()> = Mutex::new(());
/// Whether any exchange has been given up. Finalizing would then wait for ever.
static HAS_LOST: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> c_int;
}

extern "C" fn finalize() {
    if !HAS_LOST.load(Ordering::Relaxed) && !environment::is_finalized() {
        // SAFETY: MPI is initialized, and the process is ending.
        unsafe { ffi::MPI_Finalize() };
    }
}

/// `MPI_COMM_WORLD`. Unless the program has started MPI, it is started now and ends with the process.
pub(super) fn world() -> Result<SimpleCommunicator> {
    let _turn = lock(&TURN);
    if environment::is_finalized() {
        return Err(refusal("MPI has been finalized"));
    }
    if let Some(universe) = environment::initialize_with_threading(Threading::Serialized) {
        std::mem::forget(universe);
        atexit(finalize);
    }
    Ok(SimpleCommunicator::world())
}

pub(super) struct MpiEngine {
    handle: ffi::MPI_Comm,
    link: Arc<Link>,
    /// The rank, and the number of ranks.
    pub(super) place: [usize; 2],
}

// SAFETY: each call is made under `TURN`, by a thread that MPI's level of support allows.
unsafe impl Send for MpiEngine {}
// SAFETY: as for `Send`.
unsafe impl Sync for MpiEngine {}

/// Whether this thread can call MPI now.
fn can_call() -> bool {
    let mut is_main = 0;
    !environment::is_finalized()
        && (environment::threading_support() >= Threading::Serialized
            // SAFETY: the call only fills in its argument.
            || unsafe { ffi::MPI_Is_thread_main(&mut is_main) } == 0 && is_main != 0)
}

impl MpiEngine {
    /// Works on a duplicate, whose messages cannot meet the program's own.
    pub(super) fn new(parent: &impl Communicator, link: Arc<Link>) -> Result<Self> {
        let place = [parent.rank() as usize, parent.size() as usize];
        // SAFETY: MPI can write the handle until the request has ended, so it is freed only then.
        unsafe {
            let made = Box::into_raw(Box::new(ffi::RSMPI_COMM_NULL));
            let mut engine = Self { handle: ffi::RSMPI_COMM_NULL, link, place };
            engine.complete(|start| {
                start(&|request| ffi::MPI_Comm_idup(parent.as_raw(), made, request))
            })?;
            engine.handle = *Box::from_raw(made);
            let _turn = lock(&TURN);
            ffi::MPI_Comm_set_errhandler(engine.handle, ffi::RSMPI_ERRORS_RETURN);
            Ok(engine)
        }
    }

    /// Has `calls` start some requests, and waits for them all.
    fn complete(
        &self,
        calls: impl FnOnce(&mut dyn FnMut(&dyn Fn(*mut ffi::MPI_Request) -> c_int)),
    ) -> Result<()> {
        let check = |code| match code {
            0 => Ok(()),
            code => Err(self.link.lose(format!("MPI has failed with code {code}"))),
        };
        let (mut requests, mut outcome, turn) = (Vec::new(), Ok(()), lock(&TURN));
        if !can_call() {
            return Err(self.link.lose("MPI has ended, or is not open to this thread"));
        }
        // SAFETY: the null request is a constant, and the requests outlive each call that takes them.
        unsafe {
            calls(&mut |call| {
                let code = call(requests.push_mut(ffi::RSMPI_REQUEST_NULL));
                outcome = outcome.clone().and_then(|()| check(code));
            });
            drop(turn);
            let is_done = || {
                let (count, mut is_done, _turn) = (requests.len() as c_int, 0, lock(&TURN));
                let statuses = ffi::RSMPI_STATUSES_IGNORE;
                check(ffi::MPI_Testall(count, requests.as_mut_ptr(), &mut is_done, statuses))?;
                Ok(is_done != 0)
            };
            outcome
                .and_then(|()| self.link.wait(is_done))
                .inspect_err(|_| HAS_LOST.store(true, Ordering::Relaxed))
        }
    }

    /// Each rank's bytes.
    pub(super) fn gather<const N: usize>(&self, own: [u8; N]) -> Result<Vec<[u8; N]>> {
        // After an error, MPI may still be using the memory.
        let mut all = std::mem::ManuallyDrop::new(vec![own; self.place[1] + 1]);
        let from = all.as_mut_ptr();
        // SAFETY: the first item is sent, and the others have room for each rank's.
        unsafe {
            self.exchange(
                &Exchange::Gather { from: from.cast(), to: from.add(1).cast(), bytes: N },
                None,
            )?
        };
        Ok(std::mem::ManuallyDrop::into_inner(all).split_off(1))
    }

    /// This rank's number among those on its machine.
    pub(super) fn local_rank(&self) -> Result<usize> {
        let name = environment::processor_name().unwrap_or_default();
        let own = warpiter_device::desc::hash_text(name.as_bytes()).to_ne_bytes();
        Ok(self.gather(own)?[..self.place[0]].iter().filter(|&&other| other == own).count())
    }
}

/// The address and the size of each piece of some bytes.
fn pieces(first: *mut u8, bytes: usize) -> impl Iterator<Item = (*mut std::ffi::c_void, c_int)> {
    let piece =
        move |at: usize| (first.wrapping_add(at).cast(), (bytes - at).min(PIECE_BYTES) as c_int);
    (0..bytes).step_by(PIECE_BYTES).map(piece)
}

impl Engine for MpiEngine {
    unsafe fn exchange(&self, exchange: &Exchange, _: Option<RawStream>) -> Result<()> {
        // SAFETY: the caller keeps the exchange's memory alive, and the constants are MPI's.
        self.complete(|start| unsafe {
            let (all, byte) = (self.handle, ffi::RSMPI_UINT8_T);
            match *exchange {
                Exchange::Gather { from, to, bytes } => start(&|request| {
                    let count = c_int::try_from(bytes).unwrap_or(-1);
                    ffi::MPI_Iallgather(
                        from.cast(),
                        count,
                        byte,
                        to.cast(),
                        count,
                        byte,
                        all,
                        request,
                    )
                }),
                Exchange::Sum { from, to, len } => {
                    let (bytes, kind, sum) =
                        (len * size_of::<usize>(), ffi::RSMPI_UINT64_T, ffi::RSMPI_SUM);
                    for ((from, bytes), (to, _)) in
                        pieces(from.cast(), bytes).zip(pieces(to.cast(), bytes))
                    {
                        start(&|request| {
                            ffi::MPI_Iallreduce(from, to, bytes / 8, kind, sum, all, request)
                        });
                    }
                }
                Exchange::Pairs { ref sends, ref receives } => {
                    for &Message { peer, first, bytes } in receives {
                        for (first, bytes) in pieces(first, bytes) {
                            start(&|request| {
                                ffi::MPI_Irecv(first, bytes, byte, peer as c_int, 0, all, request)
                            });
                        }
                    }
                    for &Message { peer, first, bytes } in sends {
                        for (first, bytes) in pieces(first, bytes) {
                            start(&|request| {
                                ffi::MPI_Isend(first, bytes, byte, peer as c_int, 0, all, request)
                            });
                        }
                    }
                }
            }
        })
    }
}

impl Drop for MpiEngine {
    fn drop(&mut self) {
        let _turn = lock(&TURN);
        // SAFETY: the handle is ours, and has no request that is still open unless the ranks are lost.
        unsafe {
            if self.link.check().is_ok() && self.handle != ffi::RSMPI_COMM_NULL && can_call() {
                ffi::MPI_Comm_free(&mut self.handle);
            }
        }
    }
}
