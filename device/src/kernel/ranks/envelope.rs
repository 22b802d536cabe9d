//! How a rank closes its envelope, and reads those of all ranks, without a word to the host.

use crate::failure::{FailureFlag, Fault};
use crate::iter::{Footprint, Raw, RawInput};
use crate::memory::{load, store};
use crate::tile::{Grid, Kernel};
use crate::tuning::THREADS;
use crate::unroll::each;
use crate::{arch, cache, thread};

/// The size of the envelope that every job starts with.
pub const ENVELOPE_BYTES: usize = 1024;

/// The start of an envelope. An envelope of zeros says that its rank has failed.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(16))]
pub struct Header {
    /// Tells one job from another, and is never 0.
    pub signature: u64,
    /// The number of the rank's items.
    pub len: usize,
}

impl Header {
    /// The place of a partial result of this type in its envelope.
    pub const fn bytes_before<T>() -> usize {
        size_of::<Self>().next_multiple_of(align_of::<T>())
    }
}

/// A failure flag, which is raised if a job with at least this number has failed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Alarm {
    /// The flag, or null.
    pub flag: *const FailureFlag,
    /// The first job that matters.
    pub job: u64,
}

/// Where a GPU can see whether the jobs that some bytes depend on have failed.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Alarms {
    /// The flags of streams and of callers' graphs.
    pub flags: [Alarm; Self::MOST],
    /// Whether the kernel is in a task graph. There the flags of the kernels lie in a row, and a kernel's job is its place.
    pub is_in_graph: bool,
}

impl Alarms {
    /// The most flags.
    pub const MOST: usize = 4;
    /// No flag at all.
    pub const NONE: Self =
        Self { flags: [Alarm { flag: core::ptr::null(), job: 0 }; Self::MOST], is_in_graph: false };
}

/// The kernel that signs an envelope, unless an alarm is raised.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Seal {
    /// The envelope's header.
    pub header: *mut Header,
    /// The job's signature.
    pub signature: u64,
    /// The number of items, which is added to what an earlier kernel has left in the header.
    pub len: usize,
    /// What the partial result depends on.
    pub alarms: Alarms,
}
describe!(kernel::ranks::Seal);

impl Kernel for Seal {
    const USES_TABLE: bool = false;

    fn plan(&mut self, _: &mut Grid<'_>) -> usize {
        1
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the host keeps the flags and the header alive, and a graph has a flag for each earlier job number.
        unsafe {
            let failed =
                |flag: *const FailureFlag| arch::load_atomic((&raw const (*flag).job).cast_mut());
            let mut is_raised = false;
            each!({ Alarms::MOST }, |k| {
                let Alarm { flag, job } = self.alarms.flags[k];
                is_raised |= !flag.is_null() && failed(flag) >= job;
            });
            let ((own, job), mut back) = (arch::own_flag(), thread::thread_idx_x() + 1);
            while self.alarms.is_in_graph && back < job as usize {
                is_raised |= failed(own.sub(back)) != 0;
                back += THREADS;
            }
            if !arch::any_in_block(is_raised) && thread::thread_idx_x() == 0 {
                let len = self.len + load::<Header, cache::Global, true>(self.header).len;
                store::<_, true>(self.header, Header { signature: self.signature, len });
            }
        }
    }
}

/// For each rank, the number of its items and its partial result. It is a fault if any envelope is not of this job.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Gathered<T> {
    /// The first envelope.
    pub first: *const Header,
    /// The type of the partial results.
    pub partial: core::marker::PhantomData<T>,
    /// The size of each envelope.
    pub stride: usize,
    /// The job's signature.
    pub signature: u64,
    /// The ranks from this one on are checked, and count as empty.
    pub end: usize,
    /// A word that is set before an exchange is cut short, or null.
    pub is_lost: *const u32,
}
describe!(kernel::ranks::Gathered<T> as "<$0>");

impl<T: Copy> Raw for Gathered<T> {
    const FOOTPRINT: Footprint = Footprint { bytes: ENVELOPE_BYTES, ..Footprint::NONE }.by_index();
}

impl<T: Copy> RawInput for Gathered<T> {
    type Item = (usize, Option<T>);
    type Fetched = usize;

    #[inline(always)]
    unsafe fn fetch(&self, rank: usize) -> usize {
        rank
    }

    #[inline(always)]
    unsafe fn finish(&self, rank: usize) -> Self::Item {
        // SAFETY: the rank has an envelope. One with this signature that has come whole holds a partial result of this type.
        unsafe {
            let envelope = self.first.byte_add(rank * self.stride);
            let partial = envelope.byte_add(Header::bytes_before::<Option<T>>()).cast();
            let header: Header = load::<_, cache::Global, true>(envelope);
            let is_lost =
                !self.is_lost.is_null() && load::<u32, cache::Volatile, false>(self.is_lost) != 0;
            let fault = match header.signature {
                _ if is_lost => Fault::RanksLost,
                0 => Fault::RankFailed,
                theirs if theirs != self.signature => Fault::DifferentJobs,
                _ if rank >= self.end => return (0, None),
                _ => return (header.len, load::<_, cache::Global, false>(partial)),
            };
            arch::raise(fault, [rank as u64, 0]);
            (0, None)
        }
    }
}
