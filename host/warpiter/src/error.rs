//! The one error type.

use std::sync::Arc;
use warpiter_compile::{CompileError, Location};
use warpiter_device::failure::Fault;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something could not be done.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum Error {
    /// The GPU that was asked for does not exist.
    #[error("there is no CUDA device {ordinal}: {reason}")]
    NoDevice { ordinal: usize, reason: String },
    /// The GPU or its driver is too old.
    #[error("this GPU cannot be used: {reason}")]
    UnsupportedDevice { reason: String },
    /// `WARPITER_DEVICE` could not be understood.
    #[error("WARPITER_DEVICE is {value:?}, but must be `cpu` or `cuda:N`")]
    BadDeviceName { value: String },
    /// A call to the CUDA driver failed.
    #[error("{call} failed with CUDA error {code}: {message}")]
    Driver { call: &'static str, code: u32, message: String },
    /// A kernel has faulted, as a foreign one or one that overflows its stack can. The driver refuses all further work.
    #[error(
        "the GPU's context is lost, and only a new process can use it again: CUDA error {code}: {message}"
    )]
    ContextLost { code: u32, message: String },
    /// Memory ran out.
    #[error("cannot allocate {bytes} bytes")]
    OutOfMemory { bytes: usize },
    /// A job was given memory of one device and a stream of another.
    #[error("a buffer on {buffer} was used with a stream on {stream}")]
    WrongDevice { buffer: String, stream: String },
    /// The time between events of two devices was asked for.
    #[error("an event on {first} cannot be timed against one on {second}")]
    ForeignEvent { first: String, second: String },
    /// A raw pointer is null or misaligned.
    #[error("the address {address:#x} is null or not a multiple of {alignment}")]
    BadPointer { address: usize, alignment: usize },
    /// Zeroed memory would not hold valid values of the type.
    #[error("`{item}` has no all-zero value: use `upload`, or `full` with a value")]
    NotZeroable { item: &'static str },

    /// A kernel could not be compiled or found.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// An embedded bundle cannot be used.
    #[error("the embedded bundle {fault}")]
    BadBundle { fault: &'static str },
    /// A job's iterators, captures and initial value do not fit in a kernel's parameters.
    #[error(
        "this job needs {bytes} bytes of parameters and the limit is {limit}: put large values in a buffer"
    )]
    ParametersTooLarge { bytes: usize, limit: usize },
    /// A job's views have too many axes between them that cannot be merged.
    #[error("this job's views need {words} words to describe their axes, and the limit is {limit}")]
    TooManyAxes { words: usize, limit: usize },
    /// An op was not made by `op!`, and answered with another request's reply or let go of a buffer too early.
    #[error("an op gave a reply that belongs to another job")]
    StaleOp,
    /// A launch asks for more than the device or the kernel allows.
    #[error("this launch has {asked} {what}, and the limit is {limit}")]
    LaunchTooLarge { what: &'static str, asked: usize, limit: usize },
    /// A launch's parts do not fit together.
    #[error("this launch cannot be made: {reason}")]
    BadLaunch { reason: &'static str },
    /// A foreign module did not load.
    #[error("the module cannot be loaded: {log}")]
    BadModule { log: String },
    /// A foreign kernel was launched on a stream of another device.
    #[error("a kernel that is loaded on {module} was launched on {stream}")]
    ForeignModule { module: String, stream: String },
    /// A foreign module has no kernel of this name.
    #[error(
        "the module has no kernel `{name}`: one from C++ needs its mangled name, or `extern \"C\"`"
    )]
    NoKernel { name: String },
    /// A foreign kernel was given too many arguments, or too few.
    #[error("`{kernel}` takes {expected} arguments, and was given {found}")]
    ArgumentCount { kernel: String, expected: usize, found: usize },
    /// An argument is not the size of its parameter. They are numbered from 0.
    #[error("argument {index} of `{kernel}` has {found} bytes, and its parameter has {expected}")]
    ArgumentSize { kernel: String, index: usize, expected: usize, found: usize },
    /// An op or a kernel panicked. On a GPU, the message is the literal text of an assertion or of `panic!` and its kin,
    /// with its `{}` not filled in.
    #[error(
        "an op panicked{}{}",
        location.as_ref().map_or(String::new(), |at| format!(" at {at}")),
        message.as_ref().map_or(String::new(), |text| format!(": {text}"))
    )]
    Panic { location: Option<Location>, message: Option<String> },
    /// A gather, a scatter or a fold by index met an index outside its sequence. `location` is the call of `run`.
    ///
    /// The index is not known if the sequence is empty, or in a fold by index if it is negative or past `u32`.
    #[error(
        "{} is out of range for a length of {len}{}",
        index.map_or("an index".into(), |index| format!("the index {index}")),
        location.as_ref().map_or(String::new(), |at| format!(", in the job at {at}"))
    )]
    BadIndex { location: Option<Location>, index: Option<i128>, len: usize },
    /// An op that has state gave different answers in the two passes of a job on the CPU.
    #[error("an op gave different answers for one item")]
    InconsistentOp,
    /// Offsets decrease, or pass the input's end.
    #[error("the offsets decrease, or do not fit the input")]
    BadOffsets,
    /// A histogram's edges decrease, or one is NaN or missing.
    #[error("the histogram's edges do not ascend")]
    BadEdges,
    /// A histogram's bins cannot be made.
    #[error("this histogram cannot be made: {reason}")]
    BadBins { reason: &'static str },
    /// More items were selected, or more runs found, than an output has slots.
    #[error("an output is too short for the items that the job found")]
    OutputTooShort,
    /// The memory that was given to [`Job::scratch`](crate::Job::scratch) is too small.
    #[error("this job needs {needed} bytes of scratch, and was given {found}")]
    ScratchTooSmall { needed: usize, found: usize },

    /// A task of a flow failed. Tasks are numbered from 0 in the order of submission, and named by their line unless
    /// they were given a name.
    #[error("task {number} ({name}) failed: {source}")]
    Task { number: u64, name: String, source: Box<Error> },
    /// An error of the user's own, from a task.
    #[error(transparent)]
    Other(Arc<dyn std::error::Error + Send + Sync>),
    /// A host task tried to use a GPU.
    #[error("a host task cannot use a GPU")]
    GpuInHostTask,
    /// Data, a graph or a condition was given to a flow or a loop that did not make it.
    #[error("this {what} belongs to another {owner}")]
    WrongOwner { what: &'static str, owner: &'static str },
    /// Data that was made from a shape alone was read before any task wrote it.
    #[error("this data is read before it has been written")]
    Unwritten,
    /// A task would write a read-only import.
    #[error("this data was imported for reading, and cannot be written")]
    ReadOnly,
    /// Write-back was turned on for data that has no caller's memory to go to.
    #[error("only data from `import_mut` can be written back")]
    NothingToWriteBack,
    /// A task cannot reach the data place that a dependency names.
    #[error("a task on {task} cannot use data at {data}")]
    Unreachable { task: String, data: String },
    /// Something was asked of a graph, a loop or a recorded task that it cannot hold.
    #[error("{what} cannot be part of {whole}")]
    NotRecordable { what: &'static str, whole: &'static str },
    /// A recorded task used memory that is not among its dependencies, or kept a buffer that it made.
    #[error("a recorded task can use only its dependencies, and buffers that it makes and drops")]
    Undeclared,
    /// A device cannot be split into so many places.
    #[error("this device can be split into 1 to {most} places, and not into {asked}")]
    BadSplit { asked: usize, most: usize },
    /// A shape cannot be that of a grid of so many places.
    #[error("{shape:?} is not the shape of a grid of {places} places: {reason}")]
    BadGrid { shape: Vec<usize>, places: usize, reason: &'static str },
    /// A partition's parts do not fit together.
    #[error("this partition cannot be made: {reason}")]
    BadPartition { reason: String },

    /// A communicator cannot be made.
    #[error("this communicator cannot be made: {reason}")]
    BadCommunicator { reason: String },
    /// Another rank has failed in this job, and has an error of its own that says why. The communicator stays usable.
    #[error("rank {rank} has failed in this job")]
    RankFailed { rank: usize },
    /// The ranks' jobs differ in their kind, items, op or options. The communicator stays usable.
    #[error("rank {rank} has called another job than this rank has")]
    DifferentJobs { rank: usize },
    /// A rank has died or has not come in time, or the network has failed. Every later job on the communicator fails too.
    #[error("the other ranks are lost: {reason}")]
    RanksLost { reason: String },

    /// Two sequences that must be equally long are not.
    #[error("{found} items were given for {expected} places")]
    LengthMismatch { expected: usize, found: usize },
    /// A sequence has fewer items than were asked for.
    #[error("{asked} items were asked of a sequence of {len}")]
    TooShort { asked: usize, len: usize },
    /// A counter would pass the end of its type's range.
    #[error("{asked} items were asked of a counter that leaves its type's range after {limit}")]
    CounterOverflow { asked: usize, limit: usize },
    /// A job needs a length, and its input has none.
    #[error("this iterator has no end: bound it with `.take(n)`")]
    Unbounded,
    /// A result was to be stored on the device, but an empty input has none.
    #[error("the input is empty, so there is no result to store")]
    EmptyInput,
    /// Rows or windows were asked for with a width of zero.
    #[error("the width of a row or a window cannot be zero")]
    ZeroWidth,
    /// The items do not make whole rows.
    #[error("{len} items do not make whole rows of {width}")]
    UnevenRows { len: usize, width: usize },
    /// A group has no result, as an empty one has no maximum.
    #[error("a group has too few items: a minimum or a maximum needs one, and `top_k` needs `k`")]
    ShortGroup,
    /// An expansion's counts cannot be met.
    #[error(
        "the counts of an expansion must not be negative, must add up to less than 2^53, and must be the same each time"
    )]
    BadCount,
    /// A position, a length or a count does not fit the type of a [`narrowed`](crate::narrowed) output.
    #[error(
        "a position or a count is too large for its output: give the output a wider integer type"
    )]
    TooNarrow,
    /// Rows, lanes or windows were asked of an input whose length is on the device.
    #[error(
        "only `segments` can group an input whose length is on the device: cut it with `.take(n)` for a known `n`"
    )]
    LengthOnDevice,
    /// A range does not lie within a buffer or an axis.
    #[error("the range {start}..{end} is not within 0..{len}")]
    BadRange { start: usize, end: usize, len: usize },

    /// A size or an offset does not fit in an `isize`.
    #[error("{what} overflows")]
    Overflow { what: &'static str },
    /// A layout has too many axes.
    #[error("a layout has {rank} axes, and the limit is {}", warpiter_device::index::MAX_RANK)]
    RankTooLarge { rank: usize },
    /// A shape and its strides differ in length.
    #[error("a shape of {axes} axes was given {strides} strides")]
    RankMismatch { axes: usize, strides: usize },
    /// A layout does not have this axis.
    #[error("there is no axis {axis} in a layout of rank {rank}")]
    BadAxis { axis: usize, rank: usize },
    /// A list of axes names one twice.
    #[error("axis {axis} is named twice")]
    RepeatedAxis { axis: usize },
    /// Coordinates were asked for with the wrong number of axes.
    #[error("{asked} coordinates were asked of a shape of {rank} axes")]
    WrongRank { asked: usize, rank: usize },
    /// A job needs its input's axes, and a view in it was cut short, or a part goes only by index.
    #[error("a sequence that has been cut short or reordered has no axes to fold")]
    PartialView,
    /// A job that needs its input's axes has too many arrays, counters and coordinates.
    #[error("this job has {found} arrays, counters and coordinates, and the limit is {limit}")]
    TooManyOperands { found: usize, limit: usize },
    /// A list of axes does not name each axis once.
    #[error("{axes:?} is not a permutation of {rank} axes")]
    BadPermutation { axes: Vec<usize>, rank: usize },
    /// A slice or a range has a step of zero.
    #[error("a step cannot be zero")]
    ZeroStep,
    /// Two shapes differ, or one cannot be broadcast or reshaped to the other.
    #[error("the shape {from:?} does not fit the shape {to:?}")]
    ShapeMismatch { from: Vec<usize>, to: Vec<usize> },
    /// No strides give the new shape over the same memory.
    #[error("these strides cannot be reshaped to {to:?} without a copy")]
    ReshapeNeedsCopy { to: Vec<usize> },
    /// A view reaches outside its buffer.
    #[error("a view reaches items {lowest}..={highest} of a buffer of {len}")]
    OutOfBounds { lowest: isize, highest: isize, len: usize },
    /// A destination names one address twice.
    #[error("a destination of shape {shape:?} and strides {strides:?} names one address twice")]
    Overlap { shape: Vec<usize>, strides: Vec<isize> },
    /// A destination's axes interleave in too many ways to check.
    #[error(
        "a destination of shape {shape:?} and strides {strides:?} is too tangled to check for overlap"
    )]
    OverlapUndecided { shape: Vec<usize>, strides: Vec<isize> },
}

/// The broad class of an [`Error`], for callers that handle whole classes alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The types of arrays, ops or a kernel's arguments do not fit each other.
    Type,
    /// An argument or the data is wrong in another way, as a length, an axis or an index can be.
    Value,
    /// A number does not fit its type.
    Overflow,
    /// The call does not suit the state of a stream, a flow or a task.
    State,
    /// The device does not exist, or cannot do what was asked.
    Unsupported,
    /// Memory ran out.
    OutOfMemory,
    /// A kernel could not be compiled, found or loaded.
    Compile,
    /// A task of a flow has failed.
    Task,
    /// The driver has failed, an op or a kernel has panicked, or another rank has failed.
    Device,
}

impl Error {
    /// The class that this error belongs to.
    ///
    /// ```
    /// # use warpiter::{ErrorKind, Layout};
    /// let error = Layout::row_major(&[2, 3])?.flip(5).unwrap_err();
    /// assert_eq!(error.kind(), ErrorKind::Value);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn kind(&self) -> ErrorKind {
        use Error::*;
        match self {
            ArgumentCount { .. } | ArgumentSize { .. } => ErrorKind::Type,
            CounterOverflow { .. } | TooNarrow => ErrorKind::Overflow,
            NotRecordable { .. }
            | Undeclared
            | Unwritten
            | GpuInHostTask
            | DifferentJobs { .. } => ErrorKind::State,
            NoDevice { .. } | UnsupportedDevice { .. } | BadCommunicator { .. } => {
                ErrorKind::Unsupported
            }
            OutOfMemory { .. } => ErrorKind::OutOfMemory,
            Compile(_) | BadBundle { .. } | BadModule { .. } => ErrorKind::Compile,
            Task { .. } | Other(_) => ErrorKind::Task,
            Driver { .. }
            | ContextLost { .. }
            | Panic { .. }
            | RankFailed { .. }
            | RanksLost { .. } => ErrorKind::Device,
            _ => ErrorKind::Value,
        }
    }

    /// Wraps any error, so that a task can fail with it. One of this crate's stays as it is.
    pub fn other(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        error.into().downcast().map_or_else(|error| Self::Other(error.into()), |ours| *ours)
    }

    pub(crate) fn of_fault(fault: Fault, [index, len]: [u64; 2]) -> Self {
        let bad_index = |index| Self::BadIndex { location: None, index, len: len as usize };
        match fault {
            Fault::Index => bad_index(Some(index.into())),
            Fault::NegativeIndex => bad_index(Some(index.cast_signed().into())),
            Fault::UnknownIndex => bad_index(None),
            Fault::Inconsistent => Self::InconsistentOp,
            Fault::Offsets => Self::BadOffsets,
            Fault::Edges => Self::BadEdges,
            Fault::Capacity => Self::OutputTooShort,
            Fault::Empty => Self::EmptyInput,
            Fault::Short => Self::ShortGroup,
            Fault::Count => Self::BadCount,
            Fault::Narrow => Self::TooNarrow,
            Fault::RankFailed => Self::RankFailed { rank: index as usize },
            Fault::DifferentJobs => Self::DifferentJobs { rank: index as usize },
            Fault::RanksLost => Self::RanksLost {
                reason: "an exchange has failed, or has passed the time limit".into(),
            },
            Fault::Step => Self::ZeroStep,
            Fault::Interrupted => Self::other("the job was interrupted"),
            Fault::Bins => Self::BadBins { reason: "there are more samples than a bin can count" },
        }
    }
}
