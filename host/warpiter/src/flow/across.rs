//! Tasks that run across a grid, each place on its part.

use super::dependency::{Cut, Needs};
use super::submit::Where;
use super::totals::{Totals, on_totals};
use super::views::{Cursor, Lends};
use super::{Data, Dependencies, Flow, Input, Views, Write};
use crate::algorithm::Job;
use crate::algorithm::functions::{reduce_into, transform};
use crate::algorithm::precision::Of;
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::memory::SliceMut;
use crate::op::Op;
use crate::place::{Grid, Part, Partition};
use crate::runtime::Stream;
use warpiter_device::DeviceValue;
use warpiter_device::op::{Precision, RawOp};

/// The tasks of [`Flow::across`].
#[derive(Debug)]
#[must_use]
pub struct Across<'f, 'a> {
    flow: &'f mut Flow<'a>,
    partition: &'f Partition,
}

impl<'a> Flow<'a> {
    /// Submits a task that has a stream at each place of a grid. Each waits for the task's inputs, and later tasks wait for
    /// them all.
    ///
    /// The task's data must have the partition's shape, unless it is read [`whole`](super::Read::whole). Each
    /// part stays in its place's memory until a task needs it elsewhere. If the places share a device and the
    /// parts are contiguous ranges of the whole, as [`Partition::blocked`] makes them, nothing is ever moved.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// let (device, items) = (Device::best()?, [1u32, 2, 3, 4, 5]);
    /// let partition = Partition::new(&Grid::new(device.split(2)?)?, &[5], &[Split::cyclic(0)])?;
    /// let mut flow = Flow::new(&device);
    /// let (x, mut y, mut total) = (flow.import(&items)?, flow.empty(&[5])?, flow.empty(&[1])?);
    /// flow.across(&partition).transform(x.map(op!(|v| v * v)), &mut y)?;
    /// flow.across(&partition).reduce_into(&y, &mut total, Sum, 0)?;
    /// assert_eq!((flow.wait(&y)?, flow.wait(&total)?), (vec![1, 4, 9, 16, 25], vec![55]));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn across<'f>(&'f mut self, partition: &'f Partition) -> Across<'f, 'a> {
        Across { flow: self, partition }
    }

    /// Submits a task in which `job` gets a cursor at each member's items of `input`, and then its slots of `output`.
    #[track_caller]
    fn task_over<T: DeviceValue>(
        &mut self,
        at: Where<'_>,
        (input, output): (&impl Input, Write<'_, T>),
        job: impl Fn(&Stream, Cursor<'_>, SliceMut<'_, T>) -> Result<()>,
    ) -> Result<()> {
        let mut needs = Needs::default();
        output.list(&mut needs);
        input.list_reads(&mut needs);
        self.submit_task(at, &needs, &mut |stream, _, member| {
            // SAFETY: the pieces are those of the output and then the input.
            let mut cursor = unsafe { Cursor::new(&member.pieces, &[]) };
            let slots = SliceMut(cursor.slice());
            job(stream, cursor, slots)
        })
    }

    #[track_caller]
    pub(super) fn transform<I: Input>(
        &mut self,
        at: Where<'_>,
        input: I,
        output: &mut Data<I::Item>,
    ) -> Result<()> {
        self.task_over(at, (&input, output.write()), |stream, cursor, slots| {
            transform(input.iterator(&mut { cursor }), slots).run(stream)
        })
    }
}

impl Across<'_, '_> {
    /// As [`Flow::task`]. `body` runs once for each part that has items, with views of that part.
    ///
    /// [`Part::for_each`] and [`Part::coordinates`] tell where its items are in the whole.
    #[track_caller]
    pub fn task<D: Dependencies>(
        self,
        dependencies: D,
        mut body: impl for<'t> FnMut(&'t Stream, Part<'t>, Views<'t, D>) -> Result<()>,
    ) -> Result<()> {
        let mut needs = Needs::default();
        dependencies.list(&mut needs);
        self.flow.submit_task(Where::Across(self.partition), &needs, &mut |stream, _, member| {
            // SAFETY: the pieces are those of the dependencies, and the members' are apart if they are written.
            let mut cursor = unsafe { Cursor::new(&member.pieces, &needs.lengths) };
            member
                .part
                .filter(|part| !part.is_empty())
                .map_or(Ok(()), |part| body(stream, part, D::Lends::views(&mut cursor)))
        })
    }

    /// Moves each item of `input` to the same place in `output`.
    #[track_caller]
    pub fn transform<I: Input>(self, input: I, output: &mut Data<I::Item>) -> Result<()> {
        self.flow.transform(Where::Across(self.partition), input, output)
    }

    /// Folds `init` and all of `input` with `op` into `output`, which has one item. Each place folds its part, and a second
    /// task folds their results.
    ///
    /// Operands keep their order. So if the parts interleave, an op that is not known to commute is run on blocks of the
    /// first axis instead.
    #[track_caller]
    pub fn reduce_into<I, F>(
        self,
        input: I,
        output: &mut Data<I::Item>,
        op: F,
        init: I::Item,
    ) -> Result<()>
    where
        I: Input,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    {
        let Self { flow, partition } = self;
        flow.check(&output.write().0)?;
        if output.len() != 1 {
            return Err(Error::LengthMismatch { expected: 1, found: output.len() });
        }
        let (partition, per_part) = plan_fold(partition, <F::Raw as RawOp<_>>::COMMUTES)?;
        let init = Of::<F, I::Item>::total(init);
        let mut partials = flow.unwritten(per_part.shape(), init)?;
        let mut slots = partials.write();
        slots.0.cut = Cut::Partials(&per_part);
        flow.task_over(Where::Across(&partition), (&input, slots), |stream, cursor, slot| {
            if slot.is_empty() {
                Ok(())
            } else {
                let items = Totals::<_, F>::new(input.iterator(&mut { cursor }));
                items.reduce(on_totals(&op)).store(slot).run(stream)
            }
        })?;
        flow.task_in(Where::Anywhere, (&partials, output.write()), |stream, (partials, total)| {
            let total = Totals::<_, F>::new(total);
            reduce_into(partials, total, on_totals(&op), partials.len(), init).run(stream)
        })
    }
}

/// The partition that a fold goes by, and one with an item for each of its parts that has any.
fn plan_fold(partition: &Partition, commutes: bool) -> Result<(Partition, Partition)> {
    let line = Grid::new(partition.grid().places().iter().cloned())?;
    let partition = if commutes || partition.is_in_order() {
        partition.clone()
    } else {
        Partition::blocked(&line, partition.shape())?
    };
    let busy: Vec<_> = partition
        .parts()
        .filter(|part| !part.is_empty())
        .map(|part| part.place().clone())
        .collect();
    let partials = match busy.len() {
        0 => Partition::blocked(&line, &[0])?,
        count => Partition::blocked(&Grid::new(busy)?, &[count])?,
    };
    Ok((partition, partials))
}
