//! A loop inside one job, whose number of passes only the device knows.

use super::record::{finish_open_branch, start_open_branch};
use super::{Access, Arena, GraphBuilder, Memory, Mode, Name, Passes, Region, Stream, Task, Unit};
use crate::error::Result;
use crate::util::lock;
use smallvec::smallvec;
use std::sync::Arc;

/// The graphs that a stream keeps, so that a job of the same form need only update one.
const MOST_GRAPHS: usize = 4;
/// The first version of CUDA whose graphs can have loops.
const LOOPS_SINCE: usize = 12_040;

impl Stream {
    /// Runs the jobs of `pass` until they leave 0 in the count `flag`, which starts an allocation, or one of them fails.
    ///
    /// On a GPU the loop is a graph, and the host does not wait. It does if the jobs themselves `must_wait`, or the driver has no such graphs.
    pub(crate) fn repeat_while(
        &self,
        flag: Memory<'_>,
        must_wait: bool,
        pass: &mut dyn FnMut(&Stream) -> Result<()>,
    ) -> Result<()> {
        let is_captured = self.is_captured()?;
        let has_loops = self
            .device
            .gpu()
            .is_some_and(|gpu| gpu.driver.version().is_ok_and(|version| version >= LOOPS_SINCE));
        if !self.is_recording() && !is_captured && (must_wait || !has_loops) {
            loop {
                pass(self)?;
                if !matches!(flag.read_count(), Ok(1..)) {
                    return Ok(());
                }
            }
        }
        let (body, mut arena) = (start_open_branch(self), Arena::default());
        let outcome = pass(&body);
        let (branch, accesses) = finish_open_branch(body, &mut arena, outcome)?;
        accesses.iter().try_for_each(|access| self.permit(access))?;
        let (task, mut builder) =
            (Task { number: 0, name: Name::Job }, GraphBuilder::new(arena, true));
        builder.push(task.clone(), accesses, smallvec![branch])?;
        let flag = Access::to(flag, Region::dense(size_of::<usize>()), Mode::Read);
        let tasks = Arc::new(builder.into_loop(task.clone(), Passes { most: u64::MAX, flag }));
        if is_captured && !self.is_recording() {
            return tasks.add_to_capture(self, Unit::Whole(&task), self.helper()?).map(drop);
        }
        let graphs = &mut *lock(&self.graphs);
        graphs.drain(..graphs.len().saturating_sub(MOST_GRAPHS));
        tasks.launch(self, Unit::Whole(&task), graphs)
    }
}
