//! The algorithms. Each is a thin typed shell: it checks lengths, lowers its iterators to raw ones,
//! and hands a kernel or a CPU loop to the stream.

mod axes;
mod collect;
pub(crate) mod copy;
mod each;
mod find;
mod fold;
mod histogram;
mod merge;
mod neighbours;
mod partial;
mod parts;
mod reduce;
mod runs;
mod scan;
mod search;
mod segments;
mod select;
mod shaped;
mod sort;
mod transform;
mod within;

pub use axes::{ReduceAxes, reduce_axes};
pub use collect::{Collect, CollectFiltered, Length, ToBuffer};
pub use each::{Domain, ForEach, for_each};
pub use find::{Find, FindInto};
pub use fold::{Reduce, Total};
pub use histogram::{Histogram, histogram_even, histogram_range};
pub use merge::{Merge, merge};
pub use neighbours::adjacent_difference;
pub use reduce::{ReduceInto, reduce_into};
pub use runs::{ReduceByKey, RunLengths, reduce_by_key, run_length_encode};
pub use scan::{
    Scan, exclusive_scan, exclusive_scan_by_key, exclusive_scan_in_place, exclusive_segmented_scan,
    inclusive_scan, inclusive_scan_by_key, inclusive_scan_in_place, inclusive_segmented_scan,
};
pub use search::{Search, lower_bound, upper_bound};
pub use segments::{
    SegmentedReduce, SegmentedReduceFixed, segmented_reduce, segmented_reduce_fixed,
};
pub(crate) use select::Where;
pub use select::{
    Select, partition, select, select_flagged, three_way_partition, unique, unique_by_key,
};
pub use sort::{
    Argsort, MergeSort, RadixSort, SegmentedSort, TopK, argsort, merge_sort, merge_sort_in_place,
    radix_sort, radix_sort_in_place, segmented_sort, segmented_sort_in_place, top_k,
};
pub use transform::{Transform, Update, fill, transform, update};
pub use within::CopyWithin;

use crate::stream::Lent;
use crate::{Result, SliceMut, Stream};
use warpiter_compile::Source;
use warpiter_device::desc::Desc;

/// Work that is described but not yet started. Every algorithm returns one.
pub trait Job: Sized + Send + Sync {
    /// What comes back to the host: `()` for a job that writes to the device.
    type Output;

    /// Enqueues the work on `stream`.
    ///
    /// A job whose output is `()` returns at once on a GPU. A job that hands a value to the host
    /// waits for it. On the CPU, the work is done before this returns.
    fn run(self, stream: &Stream) -> Result<Self::Output>;

    /// How many bytes [`scratch`](Self::scratch) must be given, on any device. Scans, selections and
    /// keyed and segmented jobs need about one for each 100 to 1,000 items, and sorts a copy of
    /// their items. Most others need none.
    fn scratch_bytes(&self) -> Result<usize> {
        Ok(0)
    }

    /// Has the job work in `memory`, and not in the stream's own or its pool's.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut y = stream.upload(&[1, 2, 3])?;
    /// let job = inclusive_scan_in_place(&mut y, Sum);
    /// let mut memory = stream.zeros(job.scratch_bytes()?)?;
    /// job.scratch(&mut memory).run(&stream)?;
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn scratch<'a>(self, memory: impl Into<SliceMut<'a, u8>>) -> WithScratch<'a, Self> {
        WithScratch { job: self, memory: memory.into() }
    }

    #[doc(hidden)]
    fn run_with(self, stream: &Stream, _: Lent<'_>) -> Result<Self::Output> {
        self.run(stream)
    }

    /// The PTX of each kernel that a job of this type can launch. It needs no GPU.
    fn ptx(&self) -> Result<Vec<String>> {
        let ptx = |desc: &'static Desc| {
            Ok(warpiter_compile::find(&Source::new(&desc.into())?)?.text().to_owned())
        };
        Self::kernels().into_iter().map(ptx).collect()
    }

    #[doc(hidden)]
    fn kernels() -> Vec<&'static Desc>;
}

/// The job of [`Job::scratch`].
#[derive(Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct WithScratch<'a, J> {
    job: J,
    memory: SliceMut<'a, u8>,
}

impl<J: Job> Job for WithScratch<'_, J> {
    type Output = J::Output;

    fn run(mut self, stream: &Stream) -> Result<J::Output> {
        let (needed, found) = (self.job.scratch_bytes()?, self.memory.len());
        if found < needed {
            return Err(crate::Error::ScratchTooSmall { needed, found });
        }
        let output = self.job.run_with(stream, Some(self.memory.reborrow()));
        // Items leave their padding there, which the host must not read as bytes. A job that was refused has left none.
        if !stream.device().is_cuda() && needed > 0 {
            // SAFETY: the bytes are borrowed mutably.
            let _ = unsafe { stream.zero(self.memory.0.memory, needed) };
        }
        output
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.job.scratch_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        J::kernels()
    }
}

/// Implements `Debug` for jobs, whose ops cannot be printed.
macro_rules! opaque_debug {
    ($($name:ident [$($generics:tt)*] [$($arguments:tt)*];)*) => {$(
        impl<$($generics)*> std::fmt::Debug for $name<$($arguments)*> {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    )*};
}
pub(crate) use opaque_debug;
