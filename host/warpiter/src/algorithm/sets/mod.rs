//! The set operations on sorted inputs, and the bounds of sorted values, which walk two inputs in the same way.

mod bounds;
mod cpu;

pub use bounds::SortedSearch;

use super::dispatch::{self, Then};
use super::search::Ascending;
use super::select::sink;
use super::storage::{self, TempStorage};
use super::{Job, partial};
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::op::{Op, ascending};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::sets::{BOTH, Combine, FIRST, FindEdges, SECOND, Sorted, Ties};
use warpiter_device::kernel::{TileState, Workspace};

macro_rules! operations {
    ($($(#[$doc:meta])* $name:ident: $keeps:expr;)*) => {$(
        $(#[$doc])*
        ///
        /// # Errors
        /// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if the output has too few slots, and
        /// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
        pub fn $name<A, B, O, C>(a: A, b: B, output: O, count: C) -> SetOperation<A::Iterator, B::Iterator, O, C, Ascending<A::Item>, { $keeps }>
        where
            A: IntoDeviceIterator,
            B: IntoDeviceIterator<Item = A::Item>,
            O: Output<Item = A::Item>,
            C: Output<Item = usize>,
        {
            let inputs = (a.into_device_iter(), b.into_device_iter());
            SetOperation { inputs, output, count, less: ascending() }
        }
    )*};
}
operations! {
    /// Writes the items that either of two sorted inputs has, in order, and their number to `count`. See [`SetOperation`].
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (a, b) = (stream.upload(&[1, 2, 2, 2, 5])?, stream.upload(&[2, 3, 5])?);
    /// let (mut items, mut count) = (stream.zeros(8)?, stream.zeros(1)?);
    /// set_union(&a, &b, &mut items, &mut count).run(&stream)?;
    /// assert_eq!(items.iter().take(&count).to_vec().run(&stream)?, [1, 2, 2, 2, 3, 5]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    set_union: FIRST | SECOND | BOTH;
    /// Writes the items that both of two sorted inputs have, in order, and their number to `count`. See [`SetOperation`].
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (a, b) = (stream.upload(&[1, 2, 2, 2, 5])?, stream.upload(&[2, 3, 5])?);
    /// let (mut items, mut count) = (stream.zeros(8)?, stream.zeros(1)?);
    /// set_intersection(&a, &b, &mut items, &mut count).run(&stream)?;
    /// assert_eq!(items.iter().take(&count).to_vec().run(&stream)?, [2, 5]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    set_intersection: BOTH;
    /// Writes the items of the sorted `a` that the sorted `b` lacks, in order, and their number to `count`. See [`SetOperation`].
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (a, b) = (stream.upload(&[1, 2, 2, 2, 5])?, stream.upload(&[2, 3, 5])?);
    /// let (mut items, mut count) = (stream.zeros(8)?, stream.zeros(1)?);
    /// set_difference(&a, &b, &mut items, &mut count).run(&stream)?;
    /// assert_eq!(items.iter().take(&count).to_vec().run(&stream)?, [1, 2, 2]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    set_difference: FIRST;
    /// Writes the items that just one of two sorted inputs has, in order, and their number to `count`. See [`SetOperation`].
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (a, b) = (stream.upload(&[1, 2, 2, 2, 5])?, stream.upload(&[2, 3, 5])?);
    /// let (mut items, mut count) = (stream.zeros(8)?, stream.zeros(1)?);
    /// set_symmetric_difference(&a, &b, &mut items, &mut count).run(&stream)?;
    /// assert_eq!(items.iter().take(&count).to_vec().run(&stream)?, [1, 2, 2, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    set_symmetric_difference: FIRST | SECOND;
}

/// The job of [`set_union`], [`set_intersection`], [`set_difference`] and [`set_symmetric_difference`].
///
/// Items can repeat. The first of some equal items in `a` is paired with the first of those in `b`, the second with the
/// second, and so on. A pair counts as one item that both inputs have, and gives that of `a`.
///
/// The order is that of [`merge`](crate::merge). If an input is not sorted, the result is some of the inputs' items. To learn
/// how many slots an output needs, run the job with a [`DiscardIterator`](crate::DiscardIterator) in its place.
#[must_use = "a job does nothing until it is run"]
pub struct SetOperation<A, B, O, C, F, const KINDS: usize> {
    inputs: (A, B),
    output: O,
    count: C,
    less: F,
}

opaque_debug!(SetOperation [A, B, O, C, F, const K: usize] [A, B, O, C, F, K];);

impl<A: DeviceIterator, B, O, C, F, const KINDS: usize> SetOperation<A, B, O, C, F, KINDS> {
    /// Has `less`, in place of `<` and the sorts' order of floats, say whether one item comes before another. Two items are
    /// equal if neither does.
    pub fn by<G: Op<(A::Item, A::Item), Out = bool>>(
        self,
        less: G,
    ) -> SetOperation<A, B, O, C, G, KINDS> {
        let Self { inputs, output, count, .. } = self;
        SetOperation { inputs, output, count, less }
    }
}

/// The kernel that finds the edges of the tiles, and then the one that walks those.
type InTiles<A, B, F, K> = Then<FindEdges<A, B, F>, K>;

/// Checks that a walk can count the items of two inputs.
fn lens(lens: [usize; 2]) -> Result<[usize; 2]> {
    let both = lens[0].checked_add(lens[1]).filter(|&both| isize::try_from(both).is_ok());
    both.map(|_| lens).ok_or(Error::Overflow { what: "the number of items" })
}

type Inputs<A, B, F> = Sorted<
    <A as DeviceIterator>::Raw,
    <B as DeviceIterator>::Raw,
    <F as Op<(<A as DeviceIterator>::Item, <A as DeviceIterator>::Item)>>::Raw,
>;

impl<A, B, O, C, F, const KINDS: usize> SetOperation<A, B, O, C, F, KINDS>
where
    A: DeviceIterator,
    B: DeviceIterator<Item = A::Item>,
    O: Output<Item = A::Item>,
    C: Output<Item = usize>,
    F: Op<(A::Item, A::Item), Out = bool>,
{
    const STEPS: usize = Combine::<A::Raw, B::Raw, F::Raw, O::Raw, C::Raw, KINDS>::STEPS;

    fn lens(&self) -> Result<[usize; 2]> {
        lens([self.inputs.0.extent()?.most()?, self.inputs.1.extent()?.most()?])
    }

    /// The workspace, and the offset of the edges in it, which follow the look-back's memory.
    fn workspace(lens: [usize; 2]) -> (Workspace, usize) {
        let look_back = Combine::<A::Raw, B::Raw, F::Raw, O::Raw, C::Raw, KINDS>::workspace(lens);
        let edges = look_back.bytes.next_multiple_of(Workspace::ALIGNMENT);
        (
            Workspace {
                bytes: edges + Inputs::<A, B, F>::edges_bytes(lens, Self::STEPS),
                ..look_back
            },
            edges,
        )
    }
}

impl<A, B, O, C, F, const KINDS: usize> Job for SetOperation<A, B, O, C, F, KINDS>
where
    A: DeviceIterator,
    B: DeviceIterator<Item = A::Item>,
    O: Output<Item = A::Item>,
    C: Output<Item = usize>,
    F: Op<(A::Item, A::Item), Out = bool>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let ((a, b), binder) = (&self.inputs, &mut Binder::default());
        let lens = self.lens()?;
        self.count.extent()?.require(1)?;
        let mut sorted = Sorted::new(
            (a.bind(binder), b.bind(binder)),
            lens,
            binder.bind_op(&self.less),
            Self::STEPS,
        );
        let (output, count) = (sink(&self.output, binder)?, self.count.bind(binder, Usage::First));
        let (has_failures, (workspace, edges)) =
            (binder.may_leave_failures(), Self::workspace(lens));
        let memory = storage::workspace(stream, binder, storage, workspace)?;
        sorted.edges = memory.wrapping_add(edges).cast();
        let tile_state = TileState { memory: memory.cast() };
        let combine = Combine::<_, _, _, _, _, KINDS> { tile_state, sorted, output, count };
        // SAFETY: `lens` is from the inputs' extents, the sink has its capacity, and `binder` lists all of the memory.
        unsafe {
            dispatch::run(
                stream,
                binder,
                None,
                Then(FindEdges { ties: Ties::Paired, sorted }, combine),
            )?
        }
        partial::clear_counted(stream, has_failures, &self.output, &self.count);
        Ok(())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(Self::workspace(self.lens()?).0.storage_bytes())
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<
            InTiles<A::Raw, B::Raw, F::Raw, Combine<A::Raw, B::Raw, F::Raw, O::Raw, C::Raw, KINDS>>,
        >()
    }
}
