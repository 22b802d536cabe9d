//! Fences, waits, and the end of a flow.

use super::pool::Role;
use super::{Data, Flow, Target};
use crate::error::{Error, Result};
use crate::runtime::Stream;
use std::io::Write;
use warpiter_device::DeviceValue;

/// The order in which errors win.
fn rank(error: &Error) -> u64 {
    if let Error::Task { number, .. } = error { *number } else { u64::MAX }
}

impl<'a> Flow<'a> {
    /// Launches the tasks that have been recorded. It does not wait.
    pub fn submit(&mut self) -> Result<()> {
        if self.scopes.is_empty() {
            self.flush()
        } else {
            Err(Error::NotRecordable { what: "a submit, a fence or an end", whole: "a scope" })
        }
    }

    /// Submits, and gives a stream that is behind every task so far: the caller's, if the flow is on one. It does not wait,
    /// write back or report failures.
    pub fn fence(&mut self) -> Result<&Stream> {
        self.submit()?;
        let pooled = self
            .streams
            .caller()
            .map_or_else(|| self.streams.pick(&self.home, Role::Fence, None), Ok)?;
        if self.target == Target::Streams {
            self.streams.join_into(pooled)?;
        }
        Ok(self.caller.unwrap_or(&self.streams[pooled]))
    }

    /// Waits for every task so far. If any has ever failed, the error is the first one's.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.full(&[1], 1u32)?;
    /// flow.task(&mut x, |stream, x| update(x, ConstantIterator::new(2), Product).run(stream))?;
    /// flow.synchronize()?;
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Task`](crate::Error::Task) if a task has failed, with its number, its name and the cause.
    pub fn synchronize(&mut self) -> Result<()> {
        self.leave_recording("a wait")?;
        self.drain();
        (self.errors[1], self.refused) = (None, None);
        self.errors[0].clone().map_or(Ok(()), Err)
    }

    /// Waits for every task so far, and gives the items in C order.
    ///
    /// The wait fails if a task has failed since the last wait. After that, it fails only for data that depends
    /// on such a task.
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
    /// [`Task`](crate::Error::Task) if a task has failed, with its number, its name and the cause.
    /// [`Unwritten`](crate::Error::Unwritten) if no task has written the data.
    pub fn wait<T: DeviceValue>(&mut self, data: &Data<T>) -> Result<Vec<T>> {
        let (slot, mut items) = (self.wait_for_slot(data)?, Vec::<T>::new());
        items
            .try_reserve_exact(data.len())
            .map_err(|_| Error::OutOfMemory { bytes: data.len() * size_of::<T>() })?;
        // SAFETY: the vector has the capacity, and a download that succeeds has written every item.
        unsafe {
            self.download(slot, items.as_mut_ptr().cast())?;
            items.set_len(data.len());
        }
        Ok(items)
    }

    /// Waits for every task, and writes back what was imported. Data that depends on a task that has failed is not written
    /// to pageable memory, and a buffer that has it gives the error. The result is as for [`synchronize`](Self::synchronize).
    ///
    /// In a capture or a recorded task, it only adds the tasks to that.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let mut items = [0u8; 2];
    /// let mut flow = Flow::new(&Device::best()?);
    /// let mut x = flow.import_mut(&mut items)?;
    /// flow.task(x.write(), |stream, x| fill(x, 7).run(stream))?;
    /// flow.finalize()?;
    /// assert_eq!(items, [7, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Task`](crate::Error::Task) if a task has failed, with its number, its name and the cause.
    pub fn finalize(self) -> Result<()> {
        self.finalize_async()?.wait()
    }

    /// Puts all of the flow's work, and the write-back to buffers, before whatever comes next on the caller's stream. It does
    /// not wait.
    pub fn finalize_async(mut self) -> Result<Pending<'a>> {
        if let Err(error) = self.join() {
            self.refused.get_or_insert(rank(&error));
            return Err(error);
        }
        Ok(Pending(self))
    }

    /// The part of [`wait`](Self::wait) before the download.
    pub(super) fn wait_for_slot<T>(&mut self, data: &Data<T>) -> Result<usize> {
        let slot = self.store.slot_of(&data.key)?;
        self.leave_recording("a wait")?;
        self.drain();
        self.refused = None;
        self.errors[1].take().map_or(Ok(slot), Err)
    }

    pub(super) fn note_error(&mut self, error: Error) {
        for first in self
            .errors
            .iter_mut()
            .filter(|first| first.as_ref().is_none_or(|first| rank(&error) < rank(first)))
        {
            *first = Some(error.clone());
        }
    }

    /// Waits for the pooled streams, and takes their errors.
    fn drain(&mut self) {
        let errors: Vec<_> = self
            .streams
            .used()
            .filter_map(|pooled| self.streams[pooled].synchronize().err())
            .collect();
        errors.into_iter().for_each(|error| self.note_error(error));
        self.collect();
    }

    /// The imports that are out of date: those that a stream can write back, or else those that the host must.
    fn stale(&self, by_stream: bool) -> Vec<usize> {
        let mut slots = self.store.written_back();
        slots.retain(|&slot| {
            !self.store[slot].valid.contains(&0)
                && self.store[slot].replicas[0].pieces[0].allocation.is_some() == by_stream
        });
        slots
    }

    /// One failure does not stop the others.
    fn write_back(&mut self, by_stream: bool) {
        for slot in self.stale(by_stream) {
            // Pageable memory cannot say that it is poisoned, so it gets all of the parts or none.
            let checked = if by_stream { Ok(()) } else { self.store[slot].check() };
            if let Err(cause) = checked {
                // The failure of the task that has poisoned the datum is now reported.
                self.errors[0].get_or_insert(cause);
            } else if let Err(error) = self.ensure(slot, 0) {
                self.note_error(error);
            }
        }
    }

    fn join(&mut self) -> Result<()> {
        if self.scopes.is_empty() {
            self.write_back(true);
        }
        if self.caller.is_some() { self.fence().map(drop) } else { self.submit() }
    }

    fn end(&mut self) -> Result<()> {
        self.is_finished = true;
        self.wait_and_write_back()?;
        self.errors[0].clone().map_or(Ok(()), Err)
    }

    /// The tasks' failures are only noted.
    fn wait_and_write_back(&mut self) -> Result<()> {
        if let Some(caller) = self.caller.filter(|_| self.target == Target::Capture)
            && !caller.is_captured()?
        {
            self.target = Target::Streams;
            let waited = caller.synchronize();
            let logged: Vec<_> =
                self.logs.iter().flat_map(|logs| logs.failures()).map(|(_, error)| error).collect();
            waited.err().into_iter().chain(logged).for_each(|error| self.note_error(error));
        }
        if self.target == Target::Streams {
            self.drain();
        }
        self.write_back(false);
        Ok(())
    }
}

/// A flow whose work has all been enqueued, from [`Flow::finalize_async`]. Dropping it does what dropping the flow does.
#[derive(Debug)]
#[must_use = "dropping it waits, and only prints an error"]
pub struct Pending<'a>(Flow<'a>);

impl Pending<'_> {
    /// Does the rest of [`Flow::finalize`]. After a capture, launch its graph on the flow's stream first.
    pub fn wait(mut self) -> Result<()> {
        self.0.end()
    }

    /// Ends the flow's borrows without waiting. Later failures show only in the buffers that they poison.
    ///
    /// If pageable host memory is still to be written back, or the flow is on no caller's stream, this is [`wait`](Self::wait).
    pub fn detach(mut self) -> Result<()> {
        let flow = &mut self.0;
        let Some(caller) =
            flow.caller.filter(|_| flow.target == Target::Streams && flow.stale(false).is_empty())
        else {
            return flow.end();
        };
        flow.is_finished = true;
        // Dropping pinned memory or the last resources would wait.
        let kept =
            caller.queue.hold(Box::new((flow.store.take_pinned(), flow.streams.resources.clone())));
        flow.errors[0].clone().map_or(kept, Err)
    }
}

impl Drop for Flow<'_> {
    fn drop(&mut self) {
        if self.is_finished {
            return;
        }
        self.scopes.clear();
        if std::thread::panicking() {
            self.drain();
        } else {
            if let Err(error) = self.join() {
                self.note_error(error);
            }
            if let Err(error) = self.wait_and_write_back() {
                self.note_error(error);
            }
        }
        if let Some(error) =
            self.errors[1].as_ref().filter(|error| Some(rank(error)) != self.refused)
        {
            tracing::error!(%error, "a flow was dropped with a failure that nothing has reported");
            // `eprintln!` would panic if it could not write.
            let _ = writeln!(
                std::io::stderr(),
                "warpiter: a flow was dropped with a failure that nothing has reported: {error}"
            );
        }
    }
}
