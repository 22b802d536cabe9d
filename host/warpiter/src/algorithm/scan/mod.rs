//! Scans: over all items, by key, and by offsets.

mod cpu;

use super::Job;
use super::feed::{Feed, Itself, Keys, Offsets, Segmenting, Unbroken};
use super::precision::{Of, TotalsIn, TotalsOp, TotalsOut};
use super::seed::{InitFrom, Seed, Starts};
use super::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::memory::Slice;
use crate::op::{Builtin, Op, equal};
use crate::output::{InPlace, Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter::Index;
use warpiter_device::kernel::scan::{EXCLUSIVE, INCLUSIVE, SEEDED};
use warpiter_device::kernel::{self, LookBack, TileState};
use warpiter_device::op::{Equal, Precision};

/// Sets `output[i]` to the fold of `input[0]` to `input[i]`.
///
/// `op` must be associative, and need not commute. On one kind of device, the same input gives the same
/// float bits on every run.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
/// inclusive_scan(&x, &mut y, Sum).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 3, 6]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
#[doc(alias("DeviceScan", "InclusiveScan", "InclusiveSum", "cumsum"))]
pub fn inclusive_scan<I, O, F>(
    input: I,
    output: O,
    op: F,
) -> Scan<I::Iterator, O, F, Unbroken, INCLUSIVE>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    Scan::new(input.into_device_iter(), output, op, None, Unbroken)
}

/// Sets `output[i]` to the fold of `init` and the items before `input[i]`. See [`inclusive_scan`].
///
/// An output with one slot more than the input gets the total after the last item, which turns lengths into offsets.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y, mut offsets) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?, stream.zeros(4)?);
/// exclusive_scan(&x, &mut y, Sum, 10).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [10, 11, 13]);
/// exclusive_scan(&x, &mut offsets, Sum, 0).run(&stream)?;
/// assert_eq!(offsets.to_vec(&stream)?, [0, 1, 3, 6]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output has any other length.
#[doc(alias("ExclusiveScan", "ExclusiveSum"))]
pub fn exclusive_scan<I, O, F>(
    input: I,
    output: O,
    op: F,
    init: I::Item,
) -> Scan<I::Iterator, O, F, Unbroken, EXCLUSIVE>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    Scan::new(input.into_device_iter(), output, op, Some(init), Unbroken)
}

/// Replaces each of `items` by the fold of the items up to it, as [`inclusive_scan`] does.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut x = stream.upload(&[1, 2, 3])?;
/// inclusive_scan_in_place(&mut x, Sum).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [1, 3, 6]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn inclusive_scan_in_place<O, F>(items: O, op: F) -> Scan<Itself, O, F, Unbroken, INCLUSIVE>
where
    O: InPlace,
    F: Op<(O::Item, O::Item), Out = O::Item>,
{
    Scan::new(Itself, items, op, None, Unbroken)
}

/// Replaces each of `items` by the fold of `init` and the items before it, as [`exclusive_scan`] does.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut x = stream.upload(&[1, 2, 3])?;
/// exclusive_scan_in_place(&mut x, Sum, 0).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [0, 1, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn exclusive_scan_in_place<O, F>(
    items: O,
    op: F,
    init: O::Item,
) -> Scan<Itself, O, F, Unbroken, EXCLUSIVE>
where
    O: InPlace,
    F: Op<(O::Item, O::Item), Out = O::Item>,
{
    Scan::new(Itself, items, op, Some(init), Unbroken)
}

/// [`inclusive_scan`] of `values`, starting afresh at each key that differs from the one before.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (keys, mut y) = (stream.upload(&[7, 7, 8, 7])?, stream.zeros(4)?);
/// inclusive_scan_by_key(&keys, ConstantIterator::new(1), &mut y, Sum).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 2, 1, 1]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) unless the keys, the values and the output are equally long.
#[doc(alias("InclusiveScanByKey", "InclusiveSumByKey"))]
#[expect(clippy::type_complexity)]
pub fn inclusive_scan_by_key<K, I, O, F>(
    keys: K,
    values: I,
    output: O,
    op: F,
) -> Scan<I::Iterator, O, F, Keys<K::Iterator, Builtin<(K::Item, K::Item), Equal>>, INCLUSIVE>
where
    K: IntoDeviceIterator,
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    let keys = Keys { keys: keys.into_device_iter(), same: equal() };
    Scan::new(values.into_device_iter(), output, op, None, keys)
}

/// [`exclusive_scan`] of `values`, starting from `init` at each key that differs from the one before.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let keys = stream.upload(&[5, 5, 8])?;
/// let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
/// exclusive_scan_by_key(&keys, &x, &mut y, Sum, 0).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [0, 1, 0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) unless the keys, the values and the output are equally long.
#[doc(alias("ExclusiveScanByKey", "ExclusiveSumByKey"))]
#[expect(clippy::type_complexity)]
pub fn exclusive_scan_by_key<K, I, O, F>(
    keys: K,
    values: I,
    output: O,
    op: F,
    init: I::Item,
) -> Scan<I::Iterator, O, F, Keys<K::Iterator, Builtin<(K::Item, K::Item), Equal>>, EXCLUSIVE>
where
    K: IntoDeviceIterator,
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    let keys = Keys { keys: keys.into_device_iter(), same: equal() };
    Scan::new(values.into_device_iter(), output, op, Some(init), keys)
}

/// Runs an [`inclusive_scan`] over each segment. Slots before the first offset and after the last stay as they are.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, offsets, mut y) = (stream.upload(&[1, 2, 3])?, stream.upload(&[0u32, 2, 3])?, stream.zeros(3)?);
/// inclusive_segmented_scan(&x, &offsets, &mut y, Sum).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 3, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
/// [`BadOffsets`](crate::Error::BadOffsets) at the next wait if the offsets decrease or pass the end of the input.
#[doc(alias = "DeviceSegmentedScan")]
pub fn inclusive_segmented_scan<I, S, O, F>(
    input: I,
    offsets: S,
    output: O,
    op: F,
) -> Scan<I::Iterator, O, F, Offsets<S::Iterator>, INCLUSIVE>
where
    S: IntoDeviceIterator<Item: Index>,
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    Scan::new(input.into_device_iter(), output, op, None, Offsets(offsets.into_device_iter()))
}

/// [`exclusive_scan`] of each segment, from `init`. See [`inclusive_segmented_scan`].
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let offsets = stream.upload(&[0u32, 2, 4])?;
/// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
/// exclusive_segmented_scan(&x, &offsets, &mut y, Sum, 0).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [0, 1, 0, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
/// [`BadOffsets`](crate::Error::BadOffsets) at the next wait if the offsets decrease or pass the end of the input.
pub fn exclusive_segmented_scan<I, S, O, F>(
    input: I,
    offsets: S,
    output: O,
    op: F,
    init: I::Item,
) -> Scan<I::Iterator, O, F, Offsets<S::Iterator>, EXCLUSIVE>
where
    S: IntoDeviceIterator<Item: Index>,
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    Scan::new(input.into_device_iter(), output, op, Some(init), Offsets(offsets.into_device_iter()))
}

/// The job of [`inclusive_scan`] and every other scan.
#[must_use = "a job does nothing until it is run"]
pub struct Scan<I, O: Output, F, H, const KIND: u8> {
    pub(super) input: I,
    pub(super) output: O,
    pub(super) op: F,
    pub(super) init: Option<O::Item>,
    pub(super) segments: H,
}

opaque_debug!(Scan [I, O: Output, F, H, const K: u8] [I, O, F, H, K];);

impl<I, O: Output, F, K: DeviceIterator, E, const KIND: u8> Scan<I, O, F, Keys<K, E>, KIND> {
    /// Has `same`, in place of `==`, say whether a key goes on from the one before.
    pub fn by<G: Op<(K::Item, K::Item), Out = bool>>(
        self,
        same: G,
    ) -> Scan<I, O, F, Keys<K, G>, KIND> {
        let Self { input, output, op, init, segments } = self;
        Scan { input, output, op, init, segments: Keys { keys: segments.keys, same } }
    }
}

impl<I, O: Output, F, H> Scan<I, O, F, H, INCLUSIVE> {
    /// Has the scan, or each of its segments, start from `init`.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
    /// inclusive_scan(&x, &mut y, Sum).init(10).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [11, 13, 16]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "InclusiveScanInit")]
    pub fn init(self, init: O::Item) -> Scan<I, O, F, H, SEEDED> {
        Scan::new(self.input, self.output, self.op, Some(init), self.segments)
    }

    /// As [`init`](Self::init), with a value that is on the device: see [`ReduceInto::init_from`](crate::job::ReduceInto::init_from).
    pub fn init_from<'a>(
        self,
        value: impl Into<Slice<'a, O::Item>>,
    ) -> InitFrom<'a, Scan<I, O, F, H, SEEDED>, O::Item> {
        InitFrom::new(Scan::new(self.input, self.output, self.op, None, self.segments), value)
    }
}

impl<I, O: Output, F, H> Scan<I, O, F, H, EXCLUSIVE> {
    /// See [`ReduceInto::init_from`](crate::job::ReduceInto::init_from).
    pub fn init_from<'a>(
        self,
        value: impl Into<Slice<'a, O::Item>>,
    ) -> InitFrom<'a, Self, O::Item> {
        InitFrom::new(self, value)
    }
}

type Kernel<I, O, F, H, const KIND: u8> = kernel::Scan<
    TotalsIn<F, <O as Output>::Item, <I as Feed<O>>::Raw>,
    TotalsOut<F, <O as Output>::Item, <O as Output>::Raw>,
    TotalsOp<F, <O as Output>::Item>,
    <H as Segmenting>::Raw,
    KIND,
>;

impl<I, O: Output, F, H, const KIND: u8> Scan<I, O, F, H, KIND> {
    pub(super) fn new(input: I, output: O, op: F, init: Option<O::Item>, segments: H) -> Self {
        Self { input, output, op, init, segments }
    }

    /// The most items that there can be, and whether the output has a slot for the total too.
    pub(super) fn len(&self) -> Result<(usize, bool)>
    where
        I: Feed<O>,
        H: Segmenting,
    {
        let (input, output) =
            (self.segments.fit(self.input.extent(&self.output)?)?, self.output.extent()?);
        let has_total = KIND == EXCLUSIVE
            && H::IS_UNBROKEN
            && input.known_len().is_some_and(|len| output.known_len() == len.checked_add(1));
        let len =
            if has_total { output.len().and(input.len()) } else { input.filling(output)?.len() };
        Ok((len?, has_total))
    }
}

impl<I: Feed<O>, O: Output, F, H: Segmenting, const KIND: u8> Scan<I, O, F, H, KIND>
where
    F: Op<(O::Item, O::Item), Out = O::Item>,
{
    pub(super) fn scratch_bytes_for(len: usize) -> usize {
        Kernel::<I, O, F, H, KIND>::storage_bytes(len)
    }
}

impl<I, O, F, H, const KIND: u8> Job for Scan<I, O, F, H, KIND>
where
    I: Feed<O>,
    O: Output,
    F: Op<(O::Item, O::Item), Out = O::Item>,
    H: Segmenting,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.run_from(stream, storage, ())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.len().map(|(len, _)| Self::scratch_bytes_for(len))
    }

    fn kernels() -> Vec<&'static Desc> {
        Self::kernels_from::<()>()
    }
}

impl<I, O, F, H, const KIND: u8> Starts<O::Item> for Scan<I, O, F, H, KIND>
where
    I: Feed<O>,
    O: Output,
    F: Op<(O::Item, O::Item), Out = O::Item>,
    H: Segmenting,
{
    fn run_from<Z: Seed<O::Item>>(
        self,
        stream: &Stream,
        storage: TempStorage<'_>,
        seed: Z,
    ) -> Result<()> {
        with_stack_for::<O::Item>(|| {
            let ((len, has_total), binder) = (self.len()?, &mut Binder::default());
            let usage = match self.input.usage(&self.output, &self.segments, stream, len) {
                Usage::Some { start, end } if has_total => Usage::Some { start, end: end + 1 },
                usage => usage,
            };
            let (input, output) = self.input.bind(&self.output, binder, usage);
            let kernel: Kernel<I, O, F, H, KIND> = kernel::Scan {
                tile_state: TileState::NONE,
                len,
                init: self.init.map(Of::<F, O::Item>::total),
                has_total,
                input: Of::<F, O::Item>::input(input),
                output: Of::<F, O::Item>::output(output),
                op: Of::<F, O::Item>::op(binder.bind_op(&self.op)),
                heads: self.segments.bind(binder),
            };
            // SAFETY: `len` found a slot for each item and for any total, and `binder` lists all of the memory.
            unsafe { seed.run::<F, _>(stream, binder, storage, kernel) }
        })
    }

    fn kernels_from<Z: Seed<O::Item>>() -> Vec<&'static Desc> {
        [Z::kernels::<F, Kernel<I, O, F, H, KIND>>(), H::kernels()].concat()
    }
}
