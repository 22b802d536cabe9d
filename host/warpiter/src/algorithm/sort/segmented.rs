//! `segmented_sort`.

use super::{Ends, Pairs, Whole, key_options, merge};
use crate::algorithm::Job;
use crate::algorithm::dispatch::{self, Choice, OnCpu, OnGpu};
use crate::algorithm::feed::{Feed, Itself, Offsets, Segmenting};
use crate::algorithm::storage::TempStorage;
use crate::error::Result;
use crate::iter::groups::{Ascending, Descending};
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::op::{Op, identity, wrapped};
use crate::output::{InPlace, Output};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Index, Raw, RawInput, RawUpdate};
use warpiter_device::kernel::sort::{RankSort, RowRadixSort};
use warpiter_device::kernel::{self, heads};
use warpiter_device::key::SortKey;
use warpiter_device::op::{Follows, OfKey, Precedes, RawOp};

/// Sorts each `input[offsets[s]..offsets[s + 1]]` into the same slots of `output`, in the order of
/// [`radix_sort`](crate::radix_sort). Equal keys keep their order.
///
/// Slots before the first offset and after the last stay as they are. If the offsets decrease or pass the input's end,
/// the job fails with [`Error::BadOffsets`](crate::Error::BadOffsets). The work is shared evenly, however long each segment is.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, offsets) = (stream.upload(&[5, 3, 9, 2, 1])?, stream.upload(&[0u32, 2, 2, 5])?);
/// let mut y = stream.zeros(5)?;
/// segmented_sort(&x, &offsets, &mut y).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [3, 5, 1, 2, 9]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
/// [`BadOffsets`](crate::Error::BadOffsets) at the next wait if the offsets decrease or pass the end of the input.
#[doc(alias("DeviceSegmentedSort", "DeviceSegmentedRadixSort"))]
pub fn segmented_sort<I, S, O>(
    input: I,
    offsets: S,
    output: O,
) -> SegmentedSort<I::Iterator, S::Iterator, O, Whole<I::Item>>
where
    I: IntoDeviceIterator,
    S: IntoDeviceIterator<Item: Index>,
    O: InPlace<Item = I::Item>,
{
    SegmentedSort::new(input.into_device_iter(), offsets.into_device_iter(), output)
}

/// Sorts each segment of `items` where it is, as [`segmented_sort`] would.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let offsets = stream.upload(&[0u32, 2, 4])?;
/// let mut x = stream.upload(&[4, 3, 2, 1])?;
/// segmented_sort_in_place(&mut x, &offsets).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [3, 4, 1, 2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`BadOffsets`](crate::Error::BadOffsets) at the next wait if the offsets decrease or pass the end of the input.
pub fn segmented_sort_in_place<O: InPlace, S: IntoDeviceIterator<Item: Index>>(
    items: O,
    offsets: S,
) -> SegmentedSort<Itself, S::Iterator, O, Whole<O::Item>> {
    SegmentedSort::new(Itself, offsets.into_device_iter(), items)
}

/// The job of [`segmented_sort`].
#[must_use = "a job does nothing until it is run"]
pub struct SegmentedSort<I, S, O, F, D = Ascending> {
    ends: Ends<I, O>,
    offsets: Offsets<S>,
    direction: D,
    key: F,
}

opaque_debug!(SegmentedSort [I, S, O, F, D] [I, S, O, F, D];);

/// Which way a segmented sort goes. It is a type, since a flag would add two instructions to each comparison.
pub trait Direction: Send + Sync {
    const IS_DESCENDING: bool;
    type Less<T, F: RawOp<(T,), Out: SortKey> + Describe>: RawOp<(T, T), Out = bool> + Describe;

    fn less<T, F: RawOp<(T,), Out: SortKey> + Describe>(key: F) -> Self::Less<T, F>;
}

macro_rules! directions {
    ($($name:ident: $less:ident, $is_descending:literal;)*) => {$(
        impl Direction for $name {
            const IS_DESCENDING: bool = $is_descending;
            type Less<T, F: RawOp<(T,), Out: SortKey> + Describe> = $less<F>;

            fn less<T, F: RawOp<(T,), Out: SortKey> + Describe>(key: F) -> $less<F> {
                $less(key)
            }
        }
    )*};
}
directions! {
    Ascending: Precedes, false;
    Descending: Follows, true;
}

impl<I, S, O: Output> SegmentedSort<I, S, O, Whole<O::Item>> {
    fn new(input: I, offsets: S, output: O) -> Self {
        Self {
            ends: Ends { input, output },
            offsets: Offsets(offsets),
            direction: Ascending,
            key: identity(),
        }
    }
}

impl<I, S, O: Output, F, D> SegmentedSort<I, S, O, F, D> {
    key_options!(SegmentedSort<I, S, O; D>, ends, offsets, direction);

    /// Puts each segment's greatest key first. Equal keys still keep their order.
    pub fn descending(self) -> SegmentedSort<I, S, O, F, Descending> {
        SegmentedSort {
            ends: self.ends,
            offsets: self.offsets,
            direction: Descending,
            key: self.key,
        }
    }
}

impl<S, O: Output, F: Op<(O::Item,)>, D> SegmentedSort<Itself, S, O, F, D> {
    /// Moves each of `values` to the slot that its key goes to. There are as many values as keys.
    #[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
    pub fn values<P: InPlace>(
        self,
        values: P,
    ) -> SegmentedSort<Itself, S, (O, P), impl Op<((O::Item, P::Item),), Out = F::Out>, D> {
        let Self { ends, offsets, direction, key } = self;
        SegmentedSort {
            ends: ends.with_own_values(values),
            offsets,
            direction,
            key: wrapped(key, OfKey),
        }
    }
}

impl<I: DeviceIterator, S, O, F: Op<(I::Item,)>, D> SegmentedSort<I, S, O, F, D> {
    /// Has each of `values` go to the slot of `output` that its key goes to.
    #[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
    pub fn values<V: IntoDeviceIterator, P: InPlace<Item = V::Item>>(
        self,
        values: V,
        output: P,
    ) -> SegmentedSort<
        Pairs<I, V::Iterator>,
        S,
        (O, P),
        impl Op<((I::Item, V::Item),), Out = F::Out>,
        D,
    > {
        let Self { ends, offsets, direction, key } = self;
        SegmentedSort {
            ends: ends.with_values(values, output),
            offsets,
            direction,
            key: wrapped(key, OfKey),
        }
    }
}

impl<S: DeviceIterator<Item: Index>, O: InPlace, F: Op<(O::Item,), Out: SortKey>, D: Direction>
    SegmentedSort<Itself, S, O, F, D>
{
    /// The sort of `items` in place, with all of its options.
    pub(in crate::algorithm) fn in_place(items: O, offsets: S, key: F, direction: D) -> Self {
        Self {
            ends: Ends { input: Itself, output: items },
            offsets: Offsets(offsets),
            direction,
            key,
        }
    }

    /// Runs the sort, whose segments are all `width` long and cover the items.
    pub(in crate::algorithm) fn run_on_rows(
        self,
        stream: &Stream,
        storage: TempStorage<'_>,
        width: usize,
    ) -> Result<()> {
        let binder = &mut Binder::default();
        let key = binder.bind_op(&self.key);
        let merge = self.ends.merge_kernel(
            (stream, storage),
            binder,
            &self.offsets,
            D::less::<O::Item, _>(key),
        )?;
        let (buffers, is_descending) = (merge.buffers, D::IS_DESCENDING);
        let is_quicker = (LONG_ROW..=1 << 31).contains(&width) && buffers.len / width >= MANY_ROWS;
        let radix = is_quicker.then_some(RowRadixSort {
            buffers,
            width: width as u32,
            tile: 0,
            is_descending,
            key,
        });
        // SAFETY: `merge_kernel` found a slot and storage for each item, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, SortOfRows { radix, merge }) }
    }

    /// The kernels that `run_on_rows` can launch.
    pub(in crate::algorithm) fn kernels_on_rows() -> Vec<&'static Desc> {
        dispatch::kernels::<
            SortOfRows<<Itself as Feed<O>>::Raw, O::Raw, F::Raw, Kernel<Itself, S, O, F, D>>,
        >()
    }

    /// The scratch that such a sort of `len` items needs.
    pub(in crate::algorithm) fn scratch_bytes_for(len: usize) -> usize {
        Ends::<Itself, O>::scratch_bytes(len, Kernel::<Itself, S, O, F, D>::workspace)
    }
}

/// From this width a radix sort beats a merge sort, if there are enough rows to keep a GPU busy with a block for each.
const LONG_ROW: usize = 4097;
const MANY_ROWS: usize = 128;

/// A sort of segments that have one length.
struct SortOfRows<I, O: RawUpdate, F, M> {
    radix: Option<RowRadixSort<I, O, F>>,
    merge: M,
}

impl<T: Copy, I, O, F, M> OnGpu for SortOfRows<I, O, F, M>
where
    I: RawInput<Item = T> + Describe,
    O: RawUpdate<Item = T> + Describe,
    F: RawOp<(T,), Out: SortKey> + Describe,
    M: kernel::Kernel + Describe,
{
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        if const { RowRadixSort::<I, O, F>::IS_POSSIBLE } {
            choice.offer(|sort| sort.radix);
        }
        choice.offer(|sort| Some(sort.merge));
    }
}

impl<I, O: RawUpdate, F, M: OnCpu> OnCpu for SortOfRows<I, O, F, M> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: `dispatch::run` requires that the merge sort is valid.
        unsafe { self.merge.run_on_cpu() }
    }
}

type Kernel<I, S, O, F, D> = merge::Kernel<
    I,
    O,
    heads::Offsets<<S as DeviceIterator>::Raw>,
    <D as Direction>::Less<<O as Output>::Item, <F as Op<(<O as Output>::Item,)>>::Raw>,
>;

type ByRanks<I, S, O, F> = RankSort<
    <I as Feed<O>>::Raw,
    <O as Output>::Raw,
    <S as DeviceIterator>::Raw,
    <F as Op<(<O as Output>::Item,)>>::Raw,
>;

impl<I: Feed<O>, S, O: InPlace, F, D> SegmentedSort<I, S, O, F, D> {
    /// Whether a short input can be sorted by ranks, which reads it many times while it writes the output.
    const CAN_RANK: bool = !I::IS_OUTPUT && I::Raw::FOOTPRINT.can_be_planned();
}

impl<I, S, O, F, D> Job for SegmentedSort<I, S, O, F, D>
where
    D: Direction,
    I: Feed<O>,
    S: DeviceIterator<Item: Index>,
    O: InPlace,
    F: Op<(O::Item,), Out: SortKey>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (Self { ends, offsets, .. }, binder) = (&self, &mut Binder::default());
        let key = binder.bind_op(&self.key);
        if const { Self::CAN_RANK } {
            offsets.fit(ends.output.extent()?)?;
            let len = ends.len()?;
            if !stream.is_cpu() && ByRanks::<I, S, O, F>::suits(len, offsets.most()?) {
                let usage = ends.input.usage(&ends.output, offsets, stream, len);
                let (input, output) = ends.input.bind(&ends.output, binder, usage);
                let (offsets, is_descending) = (offsets.bind(binder), D::IS_DESCENDING);
                let kernel = &RankSort { len, input, output, offsets, is_descending, key };
                // SAFETY: `len` found a slot for each item, the kernel checks the offsets, and `binder` lists all of the memory.
                return unsafe { stream.launch(binder, kernel, None) };
            }
        }
        ends.merge_sort((stream, storage), binder, offsets, D::less::<O::Item, _>(key))
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(Ends::<I, O>::scratch_bytes(self.ends.len()?, Kernel::<I, S, O, F, D>::workspace))
    }

    fn kernels() -> Vec<&'static Desc> {
        let mut all = dispatch::kernels::<Kernel<I, S, O, F, D>>();
        if const { Self::CAN_RANK } {
            all.extend(dispatch::kernels::<ByRanks<I, S, O, F>>());
        }
        [all, Offsets::<S>::kernels()].concat()
    }
}
