//! What every algorithm returns.

use super::over::{Collective, Over};
use super::partial;
use super::storage::TempStorage;
use crate::error::{Error, Result};
use crate::memory::SliceMut;
use crate::runtime::Stream;
use crate::site::Site;
use crate::world::Communicator;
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
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2])?, stream.zeros(2)?);
    /// transform(&x, &mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// Each algorithm lists the errors of its own. Any job can also give [`WrongDevice`](crate::Error::WrongDevice)
    /// for memory of another device than the stream's, [`Compile`](crate::Error::Compile) if its kernel cannot be
    /// found or built, [`ParametersTooLarge`](crate::Error::ParametersTooLarge),
    /// [`OutOfMemory`](crate::Error::OutOfMemory) or [`Driver`](crate::Error::Driver). If an op panics, the next
    /// wait gives [`Panic`](crate::Error::Panic).
    #[track_caller]
    fn run(self, stream: &Stream) -> Result<Self::Output> {
        let _site = Site::enter();
        self.run_with(stream, None)
    }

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
    ///
    /// # Errors
    /// [`ScratchTooSmall`](crate::Error::ScratchTooSmall) when the job is run, if `memory` is shorter than
    /// [`scratch_bytes`](Self::scratch_bytes).
    #[doc(alias = "d_temp_storage")]
    fn scratch<'a>(self, memory: impl Into<SliceMut<'a, u8>>) -> WithScratch<'a, Self> {
        WithScratch { job: self, memory: memory.into() }
    }

    /// Takes each rank's input as its part of one sequence, in rank order. Every rank runs the job, on a stream of its
    /// [`device`](Communicator::device). Parts can be uneven or empty. [`Collective`] lists the jobs, and what each rank gets.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let world = Communicator::from_env()?;
    /// let stream = world.device().stream()?;
    /// let part = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(part.iter().sum().over(&world).run(&stream)?, 6 * world.size());
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// A rank that fails has its own error, and the others have [`RankFailed`](crate::Error::RankFailed).
    /// [`DifferentJobs`](crate::Error::DifferentJobs) if the ranks have not all called the same job, and
    /// [`RanksLost`](crate::Error::RanksLost) if one does not come. A job that does not wait gives these at the next wait.
    fn over(self, world: &Communicator) -> Over<'_, Self>
    where
        Self: Collective,
    {
        Over { job: self, world }
    }

    /// Tells any other ranks that this job will not run.
    #[doc(hidden)]
    fn decline(&self, _: &Stream, _: &Error) {}

    /// Runs the job, in the user's temporary storage if there is any.
    #[doc(hidden)]
    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<Self::Output>;

    /// The PTX of each kernel that a job of this type can launch, or for one over ranks those of its local job. It needs no GPU.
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

    fn run_with(mut self, stream: &Stream, _: TempStorage<'_>) -> Result<J::Output> {
        let found = self.memory.len();
        let fits = |needed| {
            if found < needed { Err(Error::ScratchTooSmall { needed, found }) } else { Ok(needed) }
        };
        let needed = self
            .job
            .scratch_bytes()
            .and_then(fits)
            .inspect_err(|error| self.job.decline(stream, error))?;
        // What an earlier job has left there is not read, and so neither are its failures.
        partial::clear_first(&self.memory, needed);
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
