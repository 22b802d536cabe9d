//! Tasks at one place, and on the host.

use super::dependency::Needs;
use super::store::Piece;
use super::submit::Where;
use super::views::{Cursor, Lends};
use super::{Dependencies, Flow, Items, Views};
use crate::error::Result;
use crate::runtime::{HostWork, Place, Runner, Stream, call_host};

impl Flow<'_> {
    /// Submits a task on the flow's device.
    ///
    /// `body` runs at once, with a stream that is behind the task's inputs and with [views](Dependencies) of them. It only
    /// enqueues jobs, and the task is done when they are.
    ///
    /// If a task is refused, nothing has changed. If its body fails or panics, that is the error here and at
    /// the next wait, and what the task writes is poisoned.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(2), Product).run(stream))?;
    /// assert_eq!(flow.wait(&x)?, [2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`WrongOwner`](crate::Error::WrongOwner) for data of another flow, [`Unwritten`](crate::Error::Unwritten)
    /// for a read of data that no task has written, and [`ReadOnly`](crate::Error::ReadOnly) for a write to a
    /// read-only import. [`Task`](crate::Error::Task) if the body fails.
    #[track_caller]
    pub fn task<D: Dependencies>(
        &mut self,
        dependencies: D,
        body: impl for<'t> FnOnce(&'t Stream, Views<'t, D>) -> Result<()>,
    ) -> Result<()> {
        self.task_in(Where::At(&self.home.clone()), dependencies, body)
    }

    /// As [`task`](Self::task), at a place. On the CPU, the jobs are done when this returns.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// flow.task_at(&Place::host(), &mut x, |stream, x| fill(x, 5).run(stream))?;
    /// assert_eq!(flow.wait(&x)?, [5]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// The errors are those of [`task`](Self::task), and [`Unreachable`](crate::Error::Unreachable) if the place
    /// cannot use the memory that a dependency names.
    #[track_caller]
    pub fn task_at<D: Dependencies>(
        &mut self,
        place: &Place,
        dependencies: D,
        body: impl for<'t> FnOnce(&'t Stream, Views<'t, D>) -> Result<()>,
    ) -> Result<()> {
        self.task_in(Where::At(place), dependencies, body)
    }

    #[track_caller]
    pub(super) fn task_in<D: Dependencies>(
        &mut self,
        at: Where<'_>,
        dependencies: D,
        body: impl for<'t> FnOnce(&'t Stream, Views<'t, D>) -> Result<()>,
    ) -> Result<()> {
        let (mut needs, mut body) = (Needs::default(), Some(body));
        dependencies.list(&mut needs);
        self.submit_task(at, &needs, &mut |stream, _, member| {
            // SAFETY: the pieces are those of the dependencies.
            let mut cursor = unsafe { Cursor::new(&member.pieces, &needs.lengths) };
            body.take().map_or(Ok(()), |body| body(stream, D::Lends::views(&mut cursor)))
        })
    }

    /// Submits a task that runs on the host when its inputs are ready, with [slices](Dependencies) of them.
    ///
    /// On a GPU the work runs later, on a thread of the driver's, and in a [`Graph`](super::Graph) at each
    /// launch. It cannot use a GPU, and must not wait for the thread that submits. It is skipped if an input is
    /// poisoned. Its error or panic comes out of the next wait: [`Error::other`](crate::Error::other) wraps an
    /// error of any type.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[3], 7u32)?;
    /// flow.host_task(&mut x, |x| {
    ///     x[0] = x.iter().sum();
    ///     Ok(())
    /// })?;
    /// assert_eq!(flow.wait(&x)?, [21, 7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// The errors are those of [`task`](Self::task), and [`NotRecordable`](crate::Error::NotRecordable) inside a
    /// loop.
    #[doc(alias = "host_launch")]
    #[track_caller]
    pub fn host_task<D: Dependencies>(
        &mut self,
        dependencies: D,
        work: impl for<'t> FnMut(Items<'t, D>) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let (mut needs, mut work) = (Needs::default(), Some(work));
        dependencies.list(&mut needs);
        self.submit_task(Where::Host, &needs, &mut |stream, task, member| {
            // The work gets only the addresses, as dropping an allocation would call the driver.
            let pieces = member
                .pieces
                .iter()
                .map(|piece| Piece { allocation: None, ..piece.clone() })
                .collect();
            // SAFETY: the pieces are those of the dependencies, on the host, and are freed only after the task.
            let erased = work
                .take()
                .map(|work| unsafe { erase::<D::Lends>(work, pieces, needs.lengths.clone()) });
            erased.map_or(Ok(()), |work| {
                call_host(stream, task, &member.accesses, Runner::Driver, work)
            })
        })
    }
}

/// # Safety
/// Whenever the result is called, the pieces are as a cursor needs them and the host can use them.
unsafe fn erase<L: Lends>(
    mut work: impl for<'t> FnMut(L::Items<'t>) -> Result<()> + Send + 'static,
    pieces: Vec<Piece>,
    lengths: Vec<usize>,
) -> HostWork {
    // SAFETY: the caller runs the result only while the pieces are valid and the host can use them.
    Box::new(move || work(unsafe { L::items(&mut Cursor::new(&pieces, &lengths)) }))
}
