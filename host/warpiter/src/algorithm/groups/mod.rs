//! The jobs over groups.
//!
//! A [`Grouping`] checks a job's lengths and runs its chain. A plain fold goes to the algorithm that already does that
//! work: `segmented_reduce_fixed`, `segmented_reduce` or `reduce_axes`. Sorts and top-k first store the items of a chain that has folds or scans.

mod collect;
mod cpu;
mod even;
mod fold;
mod grouping;
mod segments;
mod short;
mod sort;
mod top;
mod windows;

pub use collect::CollectGroups;
pub use fold::FoldGroups;
pub use grouping::Grouping;
pub use sort::SortGroups;
pub use top::TopKOfGroups;
pub use windows::FoldWindows;

use super::Job;
use super::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::groups::{Chain, Groups};
use crate::output::Output;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use grouping::Counts;
use warpiter_device::desc::Desc;
use warpiter_device::group::{StoreInto, Work};

impl<G: Grouping, C: Chain> Groups<G, C> {
    /// The job that writes each item to the slot that has its index. Slots outside all segments stay as they are.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
    /// x.iter().rows(2).with_fold(Min).map(op!(|(v, least)| v - least)).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [0, 1, 0, 1]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`LengthMismatch`](crate::Error::LengthMismatch) or [`ShapeMismatch`](crate::Error::ShapeMismatch) unless the
    /// output has a slot for each item. [`ZeroWidth`](crate::Error::ZeroWidth),
    /// [`UnevenRows`](crate::Error::UnevenRows) or [`LengthOnDevice`](crate::Error::LengthOnDevice) if the input cannot
    /// be cut into such groups. [`BadOffsets`](crate::Error::BadOffsets) at the next wait if the offsets decrease or
    /// pass the end of the input.
    pub fn store<O: Output<Item = C::Item>>(self, output: O) -> StoreGroups<G, C, O> {
        StoreGroups { groups: self, output }
    }

    /// The counts of a job that has a slot in `output` for each item.
    fn counts_filling(&self, output: &impl Output) -> Result<Counts> {
        self.grouping.counts(self.chain.extent()?.filling(output.extent()?)?)
    }
}

/// The job of [`Groups::store`].
#[must_use = "a job does nothing until it is run"]
pub struct StoreGroups<G, C, O> {
    groups: Groups<G, C>,
    output: O,
}

opaque_debug!(StoreGroups [G, C, O] [G, C, O];);

impl<G: Grouping, C: Chain, O: Output<Item = C::Item>> StoreGroups<G, C, O> {
    /// Stores a chain's items. `counts` is from the grouping, for an extent that the chain and the output both have.
    fn write(
        stream: &Stream,
        storage: TempStorage<'_>,
        (grouping, counts): (&G, Counts),
        chain: &C,
        output: &O,
    ) -> Result<()> {
        with_stack_for::<C::Item>(|| {
            let (usage, binder) = (grouping.usage_of_items(stream, output), &mut Binder::default());
            let work =
                Work { chain: chain.bind(binder), ending: StoreInto(output.bind(binder, usage)) };
            // SAFETY: both sides have the items that `counts` was made for, and `binder` lists all of the memory.
            unsafe { grouping.run(stream, binder, storage, counts, work) }
        })
    }

    fn scratch_bytes_for(counts: Counts) -> Result<usize> {
        G::scratch_bytes(counts, Work::<C::Raw, StoreInto<O::Raw>>::SIZES)
    }
}

impl<G: Grouping, C: Chain, O: Output<Item = C::Item>> Job for StoreGroups<G, C, O> {
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (counts, Groups { grouping, chain }) =
            (self.groups.counts_filling(&self.output)?, &self.groups);
        Self::write(stream, storage, (grouping, counts), chain, &self.output)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Self::scratch_bytes_for(self.groups.counts_filling(&self.output)?)
    }

    fn kernels() -> Vec<&'static Desc> {
        G::kernels::<C::Raw, StoreInto<O::Raw>>()
    }
}
