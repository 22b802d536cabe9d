//! What a kernel tells its launch, and what the launch offers it.

use super::{Scratch, Tickets, TileState};
use crate::tuning::Tuning;

/// A kernel and all of its arguments.
pub trait Kernel: Copy {
    /// Whether the kernel or its iterators have offset calculators, so that its parameter needs their table.
    const USES_TABLE: bool;
    /// Whether this is a user's kernel, which chooses its own blocks and is emulated on the CPU.
    const IS_USER: bool = false;
    /// The dynamic shared memory that a block needs whatever its plan.
    const SHARED_BYTES: usize = 0;

    /// If the plan can use more shared memory than `SHARED_BYTES`, the number of blocks that share a
    /// multiprocessor's.
    const SHARERS: Option<usize> = None;

    /// Whether a plan can ask for blocks that run together.
    const RUNS_TOGETHER: bool = false;

    /// The blocks that must run at the same time with this plan.
    fn together(&self) -> Together {
        Together::Cluster(1)
    }

    /// What a block needs with this plan. Past 48 KiB, it is at most what the launch offers.
    fn shared_bytes(&self) -> usize {
        Self::SHARED_BYTES
    }

    /// The temporary storage that the launch must provide before it asks for a plan.
    fn storage(&mut self) -> Storage<'_> {
        Storage::None
    }

    /// Completes the kernel for this grid, and returns the number of blocks.
    fn plan(&mut self, grid: &mut Grid<'_>) -> usize;

    /// Replaces the initial value of a fold or a scan.
    ///
    /// # Safety
    /// `total` points to a value of the type that the kernel folds.
    unsafe fn set_init(&mut self, _total: *const u8) {
        unreachable!("this kernel has no initial value")
    }

    /// Does one thread's work.
    ///
    /// # Safety
    /// The kernel is run by the grid that its plan asked for, with [`THREADS`](crate::tuning::THREADS) threads
    /// in a block, and the memory behind its iterators is valid for the planned length.
    unsafe fn run(&self);
}

/// Blocks that are sure to run at the same time, and so can wait for each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Together {
    /// Each so many neighbouring blocks.
    Cluster(usize),
    /// The whole grid, in a cooperative launch.
    Grid,
}

/// What the device allows one kernel.
#[derive(Clone, Copy, Debug)]
pub struct Occupancy {
    /// How many of the kernel's blocks the device runs at once.
    pub resident: usize,
    /// The shared memory that each of those blocks can have.
    pub shared_bytes: usize,
    /// The most blocks in a cluster, which is 1 unless the device has clusters and the kernel `RUNS_TOGETHER`.
    pub cluster: usize,
    /// Whether such a kernel can run all of its resident blocks together.
    pub can_cooperate: bool,
    /// The tuning for the device's compute capability.
    pub tuning: &'static Tuning,
}

/// What a launch plan can use.
#[expect(missing_debug_implementations, reason = "it holds a closure")]
pub struct Grid<'a> {
    /// See [`Occupancy`].
    pub occupancy: Occupancy,
    /// Takes these tickets, and so many bytes for partial results or else [`Scratch::MOST_BYTES`].
    pub scratch: &'a mut dyn FnMut(Tickets, usize) -> Scratch,
}

/// The temporary storage that a kernel works in, and the field that is to point to it.
#[derive(Debug)]
pub enum Storage<'a> {
    /// The kernel needs no storage, or has it already.
    None,
    /// The memory of a decoupled look-back, which earlier look-backs may have used.
    TileState(&'a mut TileState, Workspace),
    /// Memory of the kernel's own.
    Workspace(&'a mut *mut u8, Workspace),
}

/// The size of some temporary storage.
#[derive(Clone, Copy, Debug)]
pub struct Workspace {
    /// The bytes that the kernel uses.
    pub bytes: usize,
    /// How many of those bytes, from the first, must be zero.
    pub zeroed: usize,
}

impl Workspace {
    /// A workspace starts at a cache line.
    pub const ALIGNMENT: usize = 128;

    /// The size of memory that holds the workspace, wherever that memory starts.
    pub fn storage_bytes(self) -> usize {
        self.bytes.saturating_add(Self::ALIGNMENT)
    }
}

/// Defines [`Kernel::USES_TABLE`] for a kernel with these iterators.
macro_rules! uses_table {
    ($($iterator:ident),*) => { const USES_TABLE: bool = $($iterator::FOOTPRINT.has_views)||*; };
}
pub(crate) use uses_table;

/// Defines [`Kernel::set_init`] for a kernel whose field `init` is a `T`, or an `Option` of one.
macro_rules! has_init {
    ($total:ty) => {
        #[inline(always)]
        unsafe fn set_init(&mut self, total: *const u8) {
            // SAFETY: the caller gives a value of this type.
            self.init = unsafe { total.cast::<$total>().read() }.into();
        }
    };
}
pub(crate) use has_init;
