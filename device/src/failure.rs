//! How a kernel tells the host that an op panicked, or that its data was bad.
//!
//! The first thread of a job to panic claims the stream's [`FailureFlag`] and fills a [`Record`] in the
//! stream's [`Log`]. It then exits, and takes its warp and block with it at their next shuffle or
//! barrier. No `trap` is executed, so the context stays usable.
//!
//! A [`Fault`] is recorded in the same way, but the thread goes on with a harmless stand-in. So a
//! kernel whose ops cannot panic needs no checks for threads that have gone.

/// What the library's own checks can find in data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Fault {
    /// An index is outside its sequence. The details are the index and the length.
    Index = 1,
    /// The same, for an index that is below zero.
    NegativeIndex,
    /// The same, for an index whose value has been lost.
    UnknownIndex,
    /// An op on the CPU has given two answers for one item.
    Inconsistent,
    /// Offsets decrease, or do not fit the input.
    Offsets,
    /// A histogram's edges decrease.
    Edges,
    /// An output has too few slots.
    Capacity,
    /// A fold has no items and no initial value.
    Empty,
    /// A group has too few items for its result.
    Short,
    /// The counts of an expansion are negative or too large, or have changed since they were added up.
    Count,
    /// A histogram's bin has more samples than its type can count.
    Bins,
    /// A position or a count is too large for its output's type.
    Narrow,
    /// A range has a step of zero.
    Step,
    /// The user has stopped a job on the CPU.
    Interrupted,
    /// A rank has failed in a job over many. The first detail is that rank.
    RankFailed,
    /// A rank has called another job than this one has. The first detail is that rank.
    DifferentJobs,
    /// An exchange between ranks has been cut short.
    RanksLost,
}

impl Fault {
    /// Every fault, in the order of their numbers.
    pub const ALL: [Self; 17] = [
        Self::Index,
        Self::NegativeIndex,
        Self::UnknownIndex,
        Self::Inconsistent,
        Self::Offsets,
        Self::Edges,
        Self::Capacity,
        Self::Empty,
        Self::Short,
        Self::Count,
        Self::Bins,
        Self::Narrow,
        Self::Step,
        Self::Interrupted,
        Self::RankFailed,
        Self::DifferentJobs,
        Self::RanksLost,
    ];
}

/// A fault's number and its two details. On the host, this is the payload that unwinds. It is a type of `core`, so that a
/// kernel that is built with another copy of this crate has the same one.
pub type Raised = [u64; 3];

/// Records in a log. Failures that find it full are reported without a location.
pub const RECORDS: usize = 64;
/// Bytes kept from the end of a file name.
pub const FILE_BYTES: usize = 96;

/// The part of a kernel's parameter that only the panic handler reads.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reporter {
    /// The stream's word, in device memory.
    pub flag: *mut FailureFlag,
    /// The stream's log, in host memory that the device can write.
    pub log: *mut Log,
    /// Counts the stream's jobs that can panic, from 1.
    pub job: u64,
    /// Tells the host which kernel this is, and where its job was run.
    pub kernel: u64,
}

/// A stream's failure word.
#[derive(Debug)]
#[repr(C)]
pub struct FailureFlag {
    /// The last job that failed.
    pub job: u64,
    /// How many records were written.
    pub written: u64,
}

/// A ring of failures, which the host empties.
#[derive(Debug)]
#[repr(C)]
pub struct Log {
    /// The last job that failed while the ring was full.
    pub dropped: u64,
    /// The ring.
    pub records: [Record; RECORDS],
}

/// Where one job panicked.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Record {
    /// The job, written last. The host sets it to 0 to free the record.
    pub job: u64,
    /// From the job's [`Reporter`].
    pub kernel: u64,
    /// The line in `file`.
    pub line: u32,
    /// The column in that line.
    pub column: u32,
    /// How much of `file` is used.
    pub file_len: u32,
    /// If there is one, the place in the source means nothing.
    pub fault: Option<Fault>,
    /// What the fault is about.
    pub details: [u64; 2],
    /// The end of the source file's name.
    pub file: [u8; FILE_BYTES],
}
