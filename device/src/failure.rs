//! How a kernel tells the host that an op panicked.
//!
//! The first thread of a job to panic claims the stream's [`Word`] and fills a [`Record`] in the
//! stream's [`Log`]. It then exits, and takes its warp and block with it at their next shuffle or
//! barrier. No `trap` is executed, so the context stays usable.

/// Records in a log. Failures that find it full are reported without a location.
pub const RECORDS: usize = 64;
/// Bytes kept from the end of a file name.
pub const FILE_BYTES: usize = 96;

/// The part of a kernel's parameter that only the panic handler reads.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reporter {
    /// The stream's word, in device memory.
    pub word: *mut Word,
    /// The stream's log, in host memory that the device can write.
    pub log: *mut Log,
    /// Counts the stream's jobs that can panic, from 1.
    pub job: u64,
    /// Tells the host which kernel this is.
    pub kernel: u64,
}

/// A stream's failure word.
#[derive(Debug)]
#[repr(C)]
pub struct Word {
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
    pub file_len: u64,
    /// The end of the source file's name.
    pub file: [u8; FILE_BYTES],
}
