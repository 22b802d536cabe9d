//! A stream that keeps its jobs as commands, to be run later and perhaps many times.
//!
//! The driver's capture is used only for other libraries' work. Our own jobs can then allocate and load kernels as
//! usual, cost no call to the driver, and are replayed on the CPU too.

use super::arena::Arena;
use super::callback::HostCall;
use super::graph::TaskGraph;
use super::{Access, Accesses, Allocation, Binder, Mode, Peers, Place, Region, Stream};
use crate::cuda::{Function, Gpu, OwnedGraph, OwnedModule, OwnedStream, RawStream};
use crate::error::{Error, Result};
use crate::launch::Launch;
use crate::util::lock;
use smallvec::SmallVec;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use warpiter_device::index::Table;

/// A launch on a GPU.
#[derive(Clone)]
pub(crate) struct KernelCall {
    pub(crate) function: Function,
    pub(crate) launch: Launch,
    pub(crate) parameters: Arc<[u8]>,
    /// If so, the parameters start with a reporter whose word and log are still to be set.
    pub(crate) can_fail: bool,
    pub(crate) _module: Option<Arc<OwnedModule>>,
}

/// Copies parameters, whose padding becomes some fixed bytes.
///
/// # Safety
/// `first` points to `len` readable bytes.
pub(crate) unsafe fn copy_parameters(first: *const u8, len: usize) -> Arc<[u8]> {
    let mut copy = Arc::<[u8]>::new_uninit_slice(len);
    // SAFETY: nothing else has the copy, and for all that the compiler knows the assembly has written each of its bytes.
    unsafe {
        let to = Arc::get_mut(&mut copy).unwrap_unchecked().as_mut_ptr();
        first.cast::<std::mem::MaybeUninit<u8>>().copy_to_nonoverlapping(to, len);
        std::arch::asm!("/* {} */", in(reg) to, options(nostack, preserves_flags));
        copy.assume_init()
    }
}

pub(crate) enum Command {
    Kernel(KernelCall),
    Zero {
        first: *mut u8,
        bytes: usize,
    },
    Copy {
        from: *const u8,
        to: *mut u8,
        bytes: usize,
    },
    /// A job of the CPU's, and the table that its offset calculators point into.
    Run {
        work: Box<dyn Fn() -> Result<()>>,
        _table: Option<Arc<Table>>,
    },
    /// An exchange between CPUs, which takes place after a failure too. It learns whether there has been none.
    Exchange(Box<dyn Fn(bool) -> Result<()>>),
    Host(Arc<HostCall>),
    /// Another library's work.
    Captured(Arc<OwnedGraph>),
    TaskGraph(Arc<TaskGraph>),
    /// Decides whether the loop that it is in goes round again.
    Gate,
}

// SAFETY: a command is plain values and addresses, as a kernel's parameters are, and a table that is only read.
unsafe impl Send for Command {}
// SAFETY: a command's addresses are followed only by the graph that keeps their memory.
unsafe impl Sync for Command {}

/// What one stream has recorded.
#[derive(Default)]
pub(crate) struct Branch {
    /// Where the branch runs, if that matters.
    pub(crate) place: Option<Place>,
    pub(super) commands: SmallVec<[Command; 1]>,
    /// The memory that it uses besides its task's dependencies.
    pub(super) private: Vec<Access>,
    pub(super) peers: Vec<Peers>,
}

pub(super) struct Recorder {
    branch: Branch,
    declared: Accesses,
    /// Whether whatever a job uses counts as declared.
    is_open: bool,
    pub(super) arena: Arena,
    /// The stream that other libraries have been given, which is being captured.
    foreign: Option<OwnedStream>,
    failure: Option<Error>,
}

impl std::fmt::Debug for Recorder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} commands", self.branch.commands.len())
    }
}

pub(crate) fn not_in_a_recording(what: &'static str) -> Error {
    Error::NotRecordable { what, whole: "a recorded task" }
}

impl Recorder {
    /// The borrow of any other memory would have ended by the time that the commands run.
    pub(super) fn permit(&mut self, access: &Access) -> Result<()> {
        if self.is_open && !self.branch.private.iter().any(|own| own.covers(access)) {
            self.declared.push(access.clone());
            return Ok(());
        }
        if self.declared.iter().chain(&self.branch.private).any(|own| own.covers(access)) {
            return Ok(());
        }
        if !access.allocation.is_constant.load(Ordering::Relaxed) {
            return Err(Error::Undeclared);
        }
        self.branch.private.push(access.clone());
        Ok(())
    }

    pub(super) fn push(&mut self, binder: &Binder, command: Option<Command>) -> Result<()> {
        if binder.has_host_memory {
            return Err(not_in_a_recording("pageable host memory"));
        }
        binder.accesses.iter().try_for_each(|access| self.permit(access))?;
        let Some(command) = command else { return Ok(()) };
        if let Some(stream) = self.end_capture()? {
            self.begin_capture(stream)?;
        }
        self.branch.commands.push(command);
        Ok(())
    }

    /// Runs of one call are put in order by a token of its own.
    pub(super) fn push_host(&mut self, command: Command) -> Result<()> {
        self.own(Arc::new(Allocation::empty(&crate::runtime::Device::cpu())));
        self.push(&Binder::default(), Some(command))
    }

    /// The task graph's imports have been permitted.
    pub(super) fn push_graph(&mut self, tasks: Arc<TaskGraph>) -> Result<()> {
        let is_new = |access: &&Access| !self.declared.iter().any(|own| own.covers(access));
        self.branch.private.extend(tasks.uses().iter().filter(is_new).cloned());
        self.push(&Binder::default(), Some(Command::TaskGraph(tasks)))
    }

    pub(super) fn add_peers(&mut self, peers: Peers) {
        self.branch.peers.push(peers);
    }

    pub(super) fn own(&mut self, allocation: Arc<Allocation>) {
        self.branch.private.push(Access {
            region: Region::dense(allocation.bytes),
            allocation,
            mode: Mode::Update,
        });
    }

    fn begin_capture(&mut self, stream: OwnedStream) -> Result<RawStream> {
        stream.gpu.enter()?.begin_capture(stream.raw)?;
        Ok(self.foreign.insert(stream).raw)
    }

    fn end_capture(&mut self) -> Result<Option<OwnedStream>> {
        let Some(stream) = self.foreign.take() else { return Ok(None) };
        let graph =
            OwnedGraph { gpu: stream.gpu, raw: stream.gpu.enter()?.end_capture(stream.raw)? };
        if stream.gpu.enter()?.count_nodes(graph.raw)? > 0 {
            self.branch.commands.push(Command::Captured(Arc::new(graph)));
        }
        Ok(Some(stream))
    }

    /// If there can be none, the task fails.
    pub(super) fn foreign_stream(&mut self, gpu: &'static Gpu) -> Option<RawStream> {
        if let Some(stream) = &self.foreign {
            return Some(stream.raw);
        }
        let share = self.branch.place.as_ref().and_then(Place::share);
        let begun = OwnedStream::new(gpu, share).and_then(|stream| self.begin_capture(stream));
        begun.map_err(|error| self.failure = Some(error)).ok()
    }

    /// Every step is taken, and the first error is given. It then permits no memory.
    fn finish(&mut self, outcome: Result<()>) -> Result<Branch> {
        let ended = self.end_capture().map(drop);
        let branch = std::mem::take(&mut self.branch);
        self.declared.clear();
        let escapes =
            |own: &Access| own.mode != Mode::Read && own.allocation.is_held.load(Ordering::Acquire);
        let kept = if branch.private.iter().any(escapes) { Err(Error::Undeclared) } else { Ok(()) };
        outcome.and(self.failure.take().map_or(ended, Err)).and(kept).map(|()| branch)
    }
}

/// A stream that records, and has the arena until it is [finished](finish_branch). This one does whatever must be
/// done now, such as allocating.
pub(crate) fn start_branch(
    stream: &Stream,
    place: Option<&Place>,
    declared: &[Access],
    arena: &mut Arena,
) -> Stream {
    let mut twin = stream.twin();
    twin.multiprocessors = place.and_then(Place::share).map(|share| share.multiprocessors);
    twin.recorder = Some(Arc::new(Mutex::new(Recorder {
        branch: Branch { place: place.cloned(), ..Branch::default() },
        declared: declared.iter().cloned().collect(),
        is_open: false,
        arena: std::mem::take(arena),
        foreign: None,
        failure: None,
    })));
    twin
}

/// Returns what the stream has recorded, unless the recording or the body has failed.
pub(crate) fn finish_branch(
    stream: Stream,
    arena: &mut Arena,
    outcome: Result<()>,
) -> Result<Branch> {
    let Some(recorder) = &stream.recorder else { unreachable!("it was started as a branch") };
    let recorder = &mut *lock(recorder);
    *arena = std::mem::take(&mut recorder.arena);
    recorder.finish(outcome)
}

/// A stream that records the steps of one job, which has borrowed all of their memory.
pub(super) fn start_open_branch(stream: &Stream) -> Stream {
    let mut twin = start_branch(stream, None, &[], &mut Arena::default());
    twin.multiprocessors = stream.multiprocessors;
    twin.recorder.iter().for_each(|recorder| lock(recorder).is_open = true);
    twin
}

/// As [`finish_branch`], and with all that the steps have used.
pub(super) fn finish_open_branch(
    stream: Stream,
    arena: &mut Arena,
    outcome: Result<()>,
) -> Result<(Branch, Accesses)> {
    let used =
        stream.recorder.as_ref().map(|recorder| std::mem::take(&mut lock(recorder).declared));
    Ok((finish_branch(stream, arena, outcome)?, used.unwrap_or_default()))
}
