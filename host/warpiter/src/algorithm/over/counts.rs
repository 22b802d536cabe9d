//! Selections over ranks, whose items stay where they are. The ranks exchange only their counts.

use super::Collective;
use super::totals::Partials;
use crate::algorithm::expand::{CountExpansion, Rows, StoreExpansion};
use crate::algorithm::select::selector::{Either, Flags, Where};
use crate::algorithm::select::{Select, Selector};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::{Moves, transform};
use crate::algorithm::{Job, dispatch};
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::iter::expand::Tail;
use crate::layout::Extent;
use crate::memory::{Slice, SliceMut};
use crate::op::Request;
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::world::{Call, Envelope};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::ranks::{self, Tally};

/// Each count comes three times: this rank's, that of the ranks before it, and that of all.
pub(super) const KINDS: usize = 3;

/// The output for so many counts of the only rank.
pub(super) struct CountsAlone<C>(pub(super) C, pub(super) usize);

// SAFETY: the output has a slot for each count only if the one that it wraps has three, all of which it lists.
unsafe impl<C: Output<Item = usize>> Output for CountsAlone<C> {
    type Item = usize;
    type Raw = ranks::CountsAlone<C::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()?.require(KINDS * self.1).map(|()| Extent::flat(self.1))
    }

    fn bind(&self, binder: &mut Binder, _: Usage) -> Self::Raw {
        ranks::CountsAlone(
            self.0.bind(binder, Usage::Some { start: 0, end: KINDS * self.1 }),
            self.1,
        )
    }

    fn as_dense(&self) -> Option<Slice<'_, usize>> {
        self.0.as_dense()
    }
}

/// Has `local` store one or two counts, and writes all three kinds of them.
fn tally(
    call: &mut Call<'_>,
    (output, counts): (impl Output<Item = usize>, usize),
    local: impl FnOnce(SliceMut<'_, usize>) -> Result<()>,
) -> Result<()> {
    let (stream, ranks, slots) = (call.stream, call.world.size(), KINDS * counts);
    output.extent()?.require(slots)?;
    let (mut own, mut sums) =
        (stream.zeros::<[usize; 2]>(1)?, stream.zeros::<[usize; 2 * KINDS]>(1)?);
    local(SliceMut(Slice::new(own.as_slice_mut().0.memory, counts)))?;
    let mut envelope = Envelope::new(stream)?;
    transform(&own, super::totals::present(envelope.partial())).run(stream)?;
    let envelopes = &call.identify("counts", &[counts as u128]).post(envelope, 0)?;
    let tally = Tally { rank: call.world.rank(), has_two: counts == 2 };
    let parts = Partials::<[usize; 2]> { envelopes, ranks, end: ranks }.enumerate();
    parts
        .map(move |request: Request<'_, _>| request.answer(tally))
        .sum()
        .store(&mut sums)
        .run(stream)?;
    store_first(stream, Slice::new(sums.as_slice().memory, slots), &output)
}

/// Copies some items to the first slots of an output.
pub(super) fn store_first<O: Output>(
    stream: &Stream,
    items: Slice<'_, O::Item>,
    output: &O,
) -> Result<()> {
    let (len, binder) = (items.len(), &mut Binder::default());
    output.extent()?.require(len)?;
    let (input, output) =
        (items.iter().bind(binder), output.bind(binder, Usage::Some { start: 0, end: len }));
    if len == 0 {
        return stream.run_empty(binder);
    }
    // SAFETY: both sides have that many slots, and `binder` lists them.
    unsafe { dispatch::run(stream, binder, None, Moves::in_order(input, output, len)) }
}

/// A selector that looks at each item by itself, and so needs nothing of the other ranks.
pub trait Separate: Selector {
    /// The number of its counts.
    const COUNTS: usize = 1;
}

impl<I, F> Separate for Where<I, F> where Self: Selector {}
impl<I, L> Separate for Flags<I, L> where Self: Selector {}
impl<I, F, G> Separate for Either<I, F, G>
where
    Self: Selector,
{
    const COUNTS: usize = 2;
}

impl<S: Separate, A, B, R, C> Collective for Select<S, A, B, R, C>
where
    A: Output<Item = S::Item>,
    B: Output<Item = S::Item>,
    R: Output<Item = S::Item>,
    C: Output<Item = usize>,
{
    type Outcome = ();

    fn alone(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let Self { selector, first, second, rest, counts } = self;
        Select { selector, first, second, rest, counts: CountsAlone(counts, S::COUNTS) }
            .run_with(stream, storage)
    }

    fn together(self, call: &mut Call<'_>, storage: TempStorage<'_>) -> Result<()> {
        let (Self { selector, first, second, rest, counts }, stream) = (self, call.stream);
        tally(call.identify("select", &[super::id::<S::Item>()]), (counts, S::COUNTS), |counts| {
            Select { selector, first, second, rest, counts }.run_with(stream, storage)
        })
    }

    fn local_scratch_bytes(&self) -> Result<usize> {
        self.scratch_bytes()
    }

    fn local_kernels() -> Vec<&'static Desc> {
        Select::<S, A, B, R, CountsAlone<C>>::kernels()
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>> Collective
    for CountExpansion<I, S>
{
    super::as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<usize> {
        let own = self.run(call.stream)?;
        Ok(call.identify("count of an expansion", &[]).offsets(own)?[call.world.size()])
    }
}

impl<T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>, O, C> Collective
    for StoreExpansion<I, S, O, C>
where
    O: Output<Item = T>,
    C: Output<Item = usize>,
{
    type Outcome = ();

    fn alone(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.items.store(self.output, CountsAlone(self.count, 1)).run_with(stream, storage)
    }

    fn together(self, call: &mut Call<'_>, storage: TempStorage<'_>) -> Result<()> {
        let (Self { items, output, count }, stream) = (self, call.stream);
        tally(call.identify("expand", &[super::id::<T>()]), (count, 1), |count| {
            items.store(output, count).run_with(stream, storage)
        })
    }

    fn local_scratch_bytes(&self) -> Result<usize> {
        self.scratch_bytes()
    }

    fn local_kernels() -> Vec<&'static Desc> {
        StoreExpansion::<I, S, O, CountsAlone<C>>::kernels()
    }
}
