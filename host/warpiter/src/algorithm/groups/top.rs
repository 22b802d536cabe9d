//! The top `k` of each group.
//!
//! One kernel reads each group once and keeps a few candidates. It would waste a block on a short group, and has no
//! space for a large `k`. Short rows have a kernel of their own. Other such groups are sorted with their positions, and
//! the first `k` of each are taken.

use super::grouping::{Counts, Grouping};
use super::sort::{self, Positioned};
use super::{StoreGroups, short};
use crate::algorithm::Job;
use crate::algorithm::between::{Between, lend};
use crate::algorithm::dispatch::{self, Choice, OnCpu, OnGpu};
use crate::algorithm::sort::Direction;
use crate::algorithm::storage::{self, TempStorage};
use crate::cpu::panics::with_stack_for;
use crate::cpu::{SMALLEST_BLOCK, for_each_block, for_each_block_of};
use crate::error::Result;
use crate::iter::groups::{Chain, SortedGroups, TopOfGroups};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::memory::SliceMut;
use crate::op::{Builtin, Op, identity, wrapped};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Contiguous, OutputOf, RawInput, Zip2};
use warpiter_device::kernel::Workspace;
use warpiter_device::kernel::sort::{
    FirstOfEach, GroupTopK, Longer, Reach, Shorter, SortRows, Spans,
};
use warpiter_device::key::SortKey;
use warpiter_device::op::{Identity, OfKey, RawOp};

/// Groups that are shorter than this on average are sorted.
const SHORT: usize = 512;
/// Rows up to this long, or of which `k` is a quarter, are quicker to sort on the chip than to choose from.
const SHORT_ROW: usize = 2048;
/// Groups are cut into parts until there are so many blocks, unless a part would have fewer items than `SMALL_PART`.
const FEW_BLOCKS: usize = 256;
const SMALL_PART: usize = 1 << 15;
/// The most items in a part.
const LARGE_PART: usize = 1 << 30;

/// The job of [`TopOfGroups::store`].
#[must_use = "a job does nothing until it is run"]
pub struct TopKOfGroups<G, C, K, D, O> {
    top: TopOfGroups<G, C, K, D>,
    output: O,
}

opaque_debug!(TopKOfGroups [G, C, K, D, O] [G, C, K, D, O];);

impl<G: Grouping, C: Chain, K, D> TopOfGroups<G, C, K, D> {
    /// The job that writes `k` positions and items for each group. For lanes, the output has the view's shape with `k`
    /// in place of the axis.
    ///
    /// # Errors
    /// Those of [`Groups::store`](crate::groups::Groups::store), for an output with `k` slots for each group.
    /// [`ShortGroup`](crate::Error::ShortGroup) if a group has fewer than `k` items. For segments, that comes at the next wait.
    pub fn store<O: Output<Item = (usize, C::Item)>>(
        self,
        output: O,
    ) -> TopKOfGroups<G, C, K, D, O> {
        TopKOfGroups { top: self, output }
    }
}

/// The way to a top-k.
#[derive(Clone, Copy)]
enum Route {
    /// By the sort of short rows.
    Short,
    /// By the kernel that keeps candidates, in so many parts of each group.
    Choose(usize),
    /// By a sort of whole groups in memory.
    Sort,
}

/// The kernel that keeps candidates, in one launch or two, and the most items that a block can meet.
struct Choose<G, I, K, O, const DESCENDING: bool>(GroupTopK<G, I, K, O, Longer, DESCENDING>, usize);

impl<T: Copy, G, I, K, O, const DESCENDING: bool> OnGpu for Choose<G, I, K, O, DESCENDING>
where
    G: Spans + Describe,
    I: RawInput<Item = T> + Describe,
    K: RawOp<(T,), Out: SortKey> + Describe,
    O: OutputOf<(usize, T)> + Describe,
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        type Candidate<R, K> = <R as Reach>::Candidate<<K as SortKey>::Ordinal>;
        if const { size_of::<Candidate<Shorter, K::Out>>() < size_of::<Candidate<Longer, K::Out>>() }
        {
            choice.offer(|&Self(kernel, longest)| {
                (kernel.parts == 1
                    && longest <= GroupTopK::<G, I, K, O, Shorter, DESCENDING>::REACH)
                    .then(|| kernel.with_reach::<Shorter>())
            });
        }
        choice.offer(|Self(kernel, _)| Some(*kernel));
        choice.then();
        choice.offer(|Self(kernel, _)| {
            (kernel.parts > 1).then_some(GroupTopK { is_second: true, ..*kernel })
        });
    }
}

impl<
    T: Copy,
    G: Spans,
    I: RawInput<Item = T>,
    K: RawOp<(T,), Out: SortKey>,
    O: OutputOf<(usize, T)>,
    const DESCENDING: bool,
> OnCpu for Choose<G, I, K, O, DESCENDING>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let (Self(kernel, _), GroupTopK { counts: [groups, items], k, .. }) = (self, self.0);
        // SAFETY: a span is inside the input and has at least `k` items, and each group has slots of its own.
        unsafe {
            for_each_block_of(SMALLEST_BLOCK.div_ceil(items / groups), groups, &|groups| {
                let mut best = Vec::with_capacity(2 * k);
                for span in groups.filter_map(|group| {
                    kernel.groups.span(group, k, kernel.input.len_within(items))
                }) {
                    let (fetch, mut bound) =
                        (|position| kernel.input.fetch(span.first + position * span.step), None);
                    for candidate in
                        (0..span.len).map(|position| (kernel.ordinal(fetch(position)), position))
                    {
                        if bound.is_none_or(|bound| candidate.0 < bound) {
                            best.push(candidate);
                            if best.len() == 2 * k {
                                bound = Some(best.select_nth_unstable(k - 1).1.0);
                                best.truncate(k);
                            }
                        }
                    }
                    best.sort_unstable();
                    for (rank, (_, position)) in best.drain(..).take(k).enumerate() {
                        kernel.output.put(
                            span.slot + rank * span.step,
                            (position, kernel.input.finish(fetch(position))),
                        );
                    }
                }
            })
        }
    }
}

impl<T: Copy, G: Spans, I: RawInput<Item = (T, u32)>, O: OutputOf<(usize, T)>> OnCpu
    for FirstOfEach<G, I, O>
{
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: each number is below the count of results, and has a slot of its own.
        unsafe {
            for_each_block(self.counts[0] * self.k, &|numbers| {
                numbers.for_each(|number| self.write::<1>(number, 1))
            })
        }
    }
}

/// The items and their positions, as a sort has them.
type Pairs<'a, T> = (SliceMut<'a, T>, SliceMut<'a, u32>);
type StorePairs<'a, G, C, T> =
    StoreGroups<G, Positioned<'a, C, Builtin<(T,), Identity>, u32>, Pairs<'a, T>>;
type KeyOfPair<T, R> = Builtin<((T, u32),), OfKey<R>>;
type SortPairs<'a, G, T, R, D> = sort::Sort<'a, G, Pairs<'a, T>, KeyOfPair<T, R>, D>;

impl<
    T: DeviceValue,
    G: Grouping,
    C: Chain<Item = T>,
    K: Op<(T,), Out: SortKey>,
    D: Direction,
    O: Output<Item = (usize, T)>,
> TopKOfGroups<G, C, K, D, O>
{
    fn counts(&self) -> Result<Counts> {
        let (groups, k) = (&self.top.sorted.groups, self.top.k);
        let (items, grouping) = (groups.chain.extent()?, &groups.grouping);
        let counts = grouping.counts(items)?;
        counts.require_each(k)?;
        grouping.check_slots(items, counts, k, self.output.extent()?).map(|()| counts)
    }

    fn route(counts: Counts, k: usize) -> Route {
        let most = GroupTopK::<G::Spans, Contiguous<T>, K::Raw, O::Raw, Longer, true>::MOST;
        let mean = counts.items / counts.groups.max(1);
        let is_choice = k <= most && mean >= SHORT;
        if short::width::<T, K::Raw>(counts)
            .is_some_and(|width| !is_choice || width <= SHORT_ROW.max(4 * k))
        {
            return Route::Short;
        }
        // The second launch has one block for a group, so the parts' winners must be few beside a part's items.
        let balanced = (4 * (mean / k.max(1)).isqrt()).min(mean / SMALL_PART.max(16 * k));
        let parts = (FEW_BLOCKS / counts.groups.max(1))
            .min(balanced)
            .max(counts.longest().div_ceil(LARGE_PART));
        if is_choice { Route::Choose(parts) } else { Route::Sort }
    }

    fn workspace(counts: Counts, k: usize, parts: usize) -> Workspace {
        let winners = if parts > 1 { counts.groups.saturating_mul(parts * k) } else { 0 };
        Workspace {
            bytes: winners.saturating_mul(size_of::<usize>()),
            zeroed: winners.saturating_mul(size_of::<usize>()),
        }
    }

    /// Takes a route other than the sort in memory, with the chain's items as `input`.
    fn choose<I: DeviceIterator<Item = T>>(
        (stream, storage): (&Stream, TempStorage<'_>),
        sizes: (&G, Counts),
        ends @ (input, key, output): (&I, &K, &O),
        (k, route): (usize, Route),
    ) -> Result<()> {
        if let Route::Choose(parts) = route {
            if const { D::IS_DESCENDING } {
                Self::choose_as::<I, true>((stream, storage), sizes, ends, [k, parts])
            } else {
                Self::choose_as::<I, false>((stream, storage), sizes, ends, [k, parts])
            }
        } else if const { G::IS_EVEN } {
            let binder = &mut Binder::default();
            let ends = (input.bind(binder), binder.bind_op(key), output.bind(binder, Usage::All));
            // SAFETY: `counts` found `k` items and slots for each row, and `binder` lists all of the memory.
            unsafe { short::sort((stream, binder), (sizes.1, k), ends, D::IS_DESCENDING) }
        } else {
            unreachable!("segments are not short rows")
        }
    }

    fn choose_kernels<I: RawInput<Item = T> + Describe>() -> Vec<&'static Desc> {
        let mut all = if const { D::IS_DESCENDING } {
            dispatch::kernels::<Choose<G::Spans, I, K::Raw, O::Raw, true>>()
        } else {
            dispatch::kernels::<Choose<G::Spans, I, K::Raw, O::Raw, false>>()
        };
        if const { G::IS_EVEN } {
            all.extend(dispatch::kernels::<SortRows<I, K::Raw, O::Raw>>());
        }
        all
    }

    fn choose_as<I: DeviceIterator<Item = T>, const DESCENDING: bool>(
        (stream, storage): (&Stream, TempStorage<'_>),
        (grouping, counts): (&G, Counts),
        (input, key, output): (&I, &K, &O),
        [k, parts]: [usize; 2],
    ) -> Result<()> {
        let (usage, binder) = (grouping.usage_of_groups(stream, output, k), &mut Binder::default());
        let mut kernel = GroupTopK::<_, _, _, _, _, DESCENDING> {
            reach: PhantomData,
            winners: std::ptr::null_mut(),
            counts: [counts.groups, counts.items],
            k,
            parts: parts as u32,
            is_second: false,
            first_aligned: None,
            groups: grouping.spans(counts, binder),
            input: input.bind(binder),
            key: binder.bind_op(key),
            output: output.bind(binder, usage),
        };
        if parts > 1 {
            // The list starts as zeros, so that it has valid positions even after a failure.
            kernel.winners =
                storage::workspace(stream, binder, storage, Self::workspace(counts, k, parts))?
                    .cast();
        }
        // SAFETY: `counts` found `k` slots for each group, each span is checked, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, Choose(kernel, counts.longest())) }
    }

    fn by_sorting(
        self,
        stream: &Stream,
        mut storage: TempStorage<'_>,
        counts: Counts,
    ) -> Result<()> {
        let (TopOfGroups { sorted: SortedGroups { groups, key, direction }, k }, output) =
            (self.top, self.output);
        let (sizes, itself) = ((&groups.grouping, counts), identity());
        let mut items = Between::<T>::new(stream, &mut storage, counts.items)?;
        let mut positions = Between::<u32>::new(stream, &mut storage, counts.items)?;
        let chain = Positioned { chain: &groups.chain, key: &itself, position: PhantomData };
        StoreGroups::write(
            stream,
            lend(&mut storage),
            sizes,
            &chain,
            &(items.slots(), positions.slots()),
        )?;
        let (mut items, mut positions) = (items.written(stream)?, positions.written(stream)?);
        let pairs = (items.reborrow(), positions.reborrow());
        sort::sort((stream, storage), sizes, pairs, wrapped(key, OfKey), direction)?;

        let (usage, binder) =
            (groups.grouping.usage_of_groups(stream, &output, k), &mut Binder::default());
        let kernel = FirstOfEach {
            counts: [counts.groups, counts.items],
            k,
            groups: groups.grouping.spans(counts, binder),
            sorted: (items.0, positions.0).into_device_iter().bind(binder),
            output: output.bind(binder, usage),
        };
        // SAFETY: `counts` found `k` slots for each group, each span is checked, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }
}

impl<
    T: DeviceValue,
    G: Grouping,
    C: Chain<Item = T>,
    K: Op<(T,), Out: SortKey>,
    D: Direction,
    O: Output<Item = (usize, T)>,
> Job for TopKOfGroups<G, C, K, D, O>
{
    type Output = ();

    fn run_with(self, stream: &Stream, mut storage: TempStorage<'_>) -> Result<()> {
        with_stack_for::<T>(|| {
            let (counts, k) = (self.counts()?, self.top.k);
            if counts.groups == 0 || k == 0 {
                return stream.run_empty(&Binder::default());
            }
            let route = Self::route(counts, k);
            if let Route::Sort = route {
                return self.by_sorting(stream, storage, counts);
            }
            let SortedGroups { groups, key, .. } = self.top.sorted;
            let sizes = (&groups.grouping, counts);
            if const { C::IS_FLAT } {
                Self::choose(
                    (stream, storage),
                    sizes,
                    (&groups.chain.into_flat(), &key, &self.output),
                    (k, route),
                )
            } else {
                let mut items = Between::new(stream, &mut storage, counts.items)?;
                StoreGroups::write(
                    stream,
                    lend(&mut storage),
                    sizes,
                    &groups.chain,
                    &items.slots(),
                )?;
                let input = items.written(stream)?.0.into_device_iter();
                Self::choose((stream, storage), sizes, (&input, &key, &self.output), (k, route))
            }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let (counts, k) = (self.counts()?, self.top.k);
        let items = Between::<T>::scratch_bytes(counts.items)?;
        let winners = match Self::route(counts, k) {
            Route::Short => Some(0),
            Route::Choose(parts) => Some(Self::workspace(counts, k, parts).storage_bytes()),
            Route::Sort => None,
        };
        let steps = match winners {
            Some(winners) if C::IS_FLAT => return Ok(winners),
            Some(winners) => {
                StoreGroups::<G, C, SliceMut<T>>::scratch_bytes_for(counts)?.max(winners)
            }
            None => StorePairs::<G, C, T>::scratch_bytes_for(counts)?
                .max(SortPairs::<G, T, K::Raw, D>::scratch_bytes_for(counts.items))
                .saturating_add(Between::<u32>::scratch_bytes(counts.items)?),
        };
        Ok(steps.saturating_add(items))
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = if const { C::IS_FLAT } {
            Self::choose_kernels::<<C::Flat as DeviceIterator>::Raw>()
        } else {
            [StoreGroups::<G, C, SliceMut<T>>::kernels(), Self::choose_kernels::<Contiguous<T>>()]
                .concat()
        };
        all.extend(StorePairs::<G, C, T>::kernels());
        all.extend(sort::kernels::<G, Pairs<T>, KeyOfPair<T, K::Raw>, D>());
        all.extend(dispatch::kernels::<
            FirstOfEach<G::Spans, Zip2<Contiguous<T>, Contiguous<u32>>, O::Raw>,
        >());
        all
    }
}
