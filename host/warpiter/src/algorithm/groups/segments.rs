//! Segments, whose lengths only the device knows.

use super::cpu;
use super::grouping::{Counts, Grouping};
use crate::algorithm::dispatch::{self, Choice, OnCpu, OnGpu};
use crate::algorithm::feed::{self, Segmenting};
use crate::algorithm::partial;
use crate::algorithm::segments::{SegmentedReduce, segmented_reduce};
use crate::algorithm::storage::{self, TempStorage};
use crate::error::{Error, Result};
use crate::iter::groups::Segments;
use crate::iter::{DeviceIterator, Lent};
use crate::layout::Extent;
use crate::op::Op;
use crate::output::{InPlace, Output, Usage};
use crate::plan::groups::SegmentsPlan;
use crate::runtime::{Binder, Stream};
use std::ops::Range;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::group::{Chain, Ending, Sizes, Work};
use warpiter_device::iter::{Index, Raw, RawInput};
use warpiter_device::kernel::TileState;
use warpiter_device::kernel::groups::{Split, Survey, WholeSegments, form};
use warpiter_device::kernel::heads::Offsets;
use warpiter_device::tuning::Tuning;

/// A chain over segments. It takes a survey, a kernel for the short segments, and one for the long ones.
struct OverSegments<S, C, E>(WholeSegments<S, C, E>);

impl<S, C, E> OnGpu for OverSegments<S, C, E>
where
    S: RawInput<Item: Index> + Describe,
    C: Chain + Describe,
    E: Ending<C::Item> + Describe,
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        choice.offer(|Self(job)| Some(Survey { directory: job.directory, offsets: job.offsets }));
        choice.then();
        choice.offer(|Self(job)| Some(*job));
        choice.then();
        choice.offer(|&Self(WholeSegments { plan, directory, work, .. })| {
            let tile_state = TileState { memory: directory.memory.cast() };
            let can_be_long = directory.len > (directory.capacity - directory.steps) as usize;
            can_be_long
                .then_some(Split::<_, _, _, { form::ROWS }>::new(tile_state, plan, directory, work))
        });
    }
}

impl<S: RawInput<Item: Index>, C: Chain, E: Ending<C::Item>> OnCpu for OverSegments<S, C, E> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires sequences that are valid for their lengths.
        unsafe { cpu::over_segments(&self.0.work, self.0.offsets, self.0.directory.len) }
    }
}

impl<S: DeviceIterator> Segments<S> {
    /// The number of segments, if there are at most so many offsets.
    fn count_up_to(&self, offsets: usize) -> usize {
        partial::len_of(offsets, |binder| self.offsets.bind(binder)).saturating_sub(1)
    }
}

impl<S: DeviceIterator<Item: Index>> Grouping for Segments<S> {
    type Fold<
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    > = SegmentedReduce<I, S, O, F>;
    type InOrder<O: InPlace> = O;
    type Offsets<'a>
        = Lent<'a, S>
    where
        S: 'a;
    type Spans = Offsets<S::Raw>;

    fn counts(&self, items: Extent<'_>) -> Result<Counts> {
        let groups = self.offsets.extent()?.most()?.checked_sub(1).ok_or(Error::BadOffsets)?;
        Ok(Counts { items: items.most()?, groups, shape: None })
    }

    fn usage_of_items(&self, stream: &Stream, output: &impl Output) -> Usage {
        partial::usage_of_range(stream, output, || {
            feed::Offsets(Lent(&self.offsets)).covered(stream)
        })
    }

    fn usage_of_groups(&self, stream: &Stream, output: &impl Output, slots: usize) -> Usage {
        if const { !S::Raw::FOOTPRINT.is_bounded } {
            return Usage::All;
        }
        partial::usage_of_range(stream, output, || {
            Ok(0..self.count_up_to(self.offsets.extent()?.most()?) * slots)
        })
    }

    fn covered(&self, stream: &Stream, counts: Counts) -> Result<Range<usize>> {
        let range = feed::Offsets(Lent(&self.offsets)).covered(stream)?;
        if range.start <= range.end && range.end <= counts.items {
            Ok(range)
        } else {
            Err(Error::BadOffsets)
        }
    }

    fn count(&self, counts: Counts) -> usize {
        self.count_up_to(counts.groups + 1)
    }

    unsafe fn run<C: Chain + Describe, E: Ending<C::Item> + Describe>(
        &self,
        stream: &Stream,
        binder: &mut Binder,
        storage: TempStorage<'_>,
        counts: Counts,
        work: Work<C, E>,
    ) -> Result<()> {
        let (sizes, tuning) = (Work::<C, E>::SIZES, &stream.tuning().groups);
        let SegmentsPlan { tile, mut directory, workspace } = SegmentsPlan::new(
            counts.items,
            counts.groups + 1,
            sizes,
            work.first_aligned(),
            tuning,
        )?;
        let offsets = self.spans(counts, binder);
        directory.memory = storage::workspace(stream, binder, storage, workspace)?;
        // SAFETY: the caller has checked the work for these counts, and the offsets are checked before they are used.
        unsafe {
            dispatch::run(
                stream,
                binder,
                None,
                OverSegments(WholeSegments { plan: tile, directory, offsets, work }),
            )
        }
    }

    fn scratch_bytes(counts: Counts, sizes: Sizes) -> Result<usize> {
        Tuning::all().try_fold(0, |most, tuning| {
            let plan =
                SegmentsPlan::new(counts.items, counts.groups + 1, sizes, None, &tuning.groups)?;
            Ok(plan.workspace.storage_bytes().max(most))
        })
    }

    fn kernels<C: Chain + Describe, E: Ending<C::Item> + Describe>() -> Vec<&'static Desc> {
        let mut all = dispatch::kernels::<OverSegments<S::Raw, C, E>>();
        if const { E::WRITES_ITEMS } {
            all.extend(feed::Offsets::<S>::kernels());
        }
        all
    }

    fn fold<I, O, F>(self, input: I, output: O, op: F, init: I::Item) -> Self::Fold<I, O, F>
    where
        I: DeviceIterator,
        O: Output<Item = I::Item>,
        F: Op<(I::Item, I::Item), Out = I::Item>,
    {
        segmented_reduce(input, self.offsets, output, op, init)
    }

    fn in_order<O: InPlace>(_: Counts, output: O) -> O {
        output
    }

    fn offsets(&self, _: Counts) -> Lent<'_, S> {
        Lent(&self.offsets)
    }

    fn spans(&self, counts: Counts, binder: &mut Binder) -> Self::Spans {
        Offsets::new(self.offsets.bind(binder), counts.groups + 1)
    }
}
