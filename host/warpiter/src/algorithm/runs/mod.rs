//! `reduce_by_key` and `run_length_encode`.

mod cpu;

use super::dispatch::{OnCpu, OnGpu};
use super::precision::{Of, TotalsIn, TotalsOp, TotalsOut};
use super::select::{Firsts, Selector, sink};
use super::storage::TempStorage;
use super::{Job, dispatch, partial};
use crate::error::Result;
use crate::iter::{ConstantIterator, DeviceIterator, IntoDeviceIterator};
use crate::op::{Builtin, Op, equal};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter::Zip2;
use warpiter_device::kernel::{self, LookBack, Sink, TileState};
use warpiter_device::op::{Equal, Precision, Sum};

pub(super) type WithEqualKeys<K, V, KO, VO, C, F> =
    ReduceByKey<K, Builtin<Twice<K>, Equal>, V, KO, VO, C, F>;
type Twice<I> = (<I as DeviceIterator>::Item, <I as DeviceIterator>::Item);

/// For each run of equal keys, writes its first key and the fold of its values. `count` gets the
/// number of runs.
///
/// `op` must be associative, and floats repeat, as in [`inclusive_scan`](crate::inclusive_scan). Outputs
/// that are too short fail as in [`select`](crate::select).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (keys, values) = (stream.upload(&[7, 7, 8, 7])?, stream.upload(&[1, 2, 3, 4])?);
/// let (mut names, mut sums, mut count) = (stream.zeros(3)?, stream.zeros(3)?, stream.zeros(1)?);
/// reduce_by_key(&keys, &values, &mut names, &mut sums, &mut count, Sum).run(&stream)?;
/// assert_eq!((names.to_vec(&stream)?, sums.to_vec(&stream)?), (vec![7, 8, 7], vec![3, 3, 4]));
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the keys and the values differ in length.
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias = "ReduceByKey")]
pub fn reduce_by_key<K, V, KO, VO, C, F>(
    keys: K,
    values: V,
    out_keys: KO,
    out_values: VO,
    count: C,
    op: F,
) -> WithEqualKeys<K::Iterator, V::Iterator, KO, VO, C, F>
where
    K: IntoDeviceIterator,
    V: IntoDeviceIterator,
    KO: Output<Item = K::Item>,
    VO: Output<Item = V::Item>,
    C: Output<Item = usize>,
    F: Op<(V::Item, V::Item), Out = V::Item>,
{
    let (keys, values) = (keys.into_device_iter(), values.into_device_iter());
    ReduceByKey {
        keys: Firsts { base: keys, same: equal() },
        values,
        out_keys,
        out_values,
        count,
        op,
    }
}

/// For each run of equal items, writes its first item and its length. See [`reduce_by_key`].
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut count) = (stream.upload(&[7, 7, 2])?, stream.zeros(1)?);
/// let (mut items, mut lengths) = (stream.zeros(2)?, stream.zeros(2)?);
/// run_length_encode(&x, &mut items, &mut lengths, &mut count).run(&stream)?;
/// assert_eq!(items.iter().zip(&lengths).to_vec().run(&stream)?, [(7, 2), (2, 1)]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias = "DeviceRunLengthEncode")]
#[expect(clippy::type_complexity)]
pub fn run_length_encode<I, O, L, C>(
    input: I,
    items: O,
    lengths: L,
    count: C,
) -> RunLengths<I::Iterator, Builtin<Twice<I::Iterator>, Equal>, O, L, C>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    L: Output<Item = usize>,
    C: Output<Item = usize>,
{
    RunLengths(reduce_by_key(
        input,
        ConstantIterator::new(1),
        items,
        lengths,
        count,
        crate::op::Sum as _,
    ))
}

/// The job of [`reduce_by_key`].
#[must_use = "a job does nothing until it is run"]
pub struct ReduceByKey<K, E, V, KO, VO, C, F> {
    keys: Firsts<K, E>,
    values: V,
    out_keys: KO,
    out_values: VO,
    count: C,
    op: F,
}

opaque_debug!(ReduceByKey [K, E, V, KO, VO, C, F] [K, E, V, KO, VO, C, F];);

impl<K: DeviceIterator, E, V: DeviceIterator, KO, VO, C, F> ReduceByKey<K, E, V, KO, VO, C, F> {
    /// Has `same`, in place of `==`, say whether a key goes on from the one before.
    pub fn by<G: Op<Twice<K>, Out = bool>>(self, same: G) -> ReduceByKey<K, G, V, KO, VO, C, F> {
        let Self { keys, values, out_keys, out_values, count, op, .. } = self;
        ReduceByKey {
            keys: Firsts { base: keys.base, same },
            values,
            out_keys,
            out_values,
            count,
            op,
        }
    }

    fn len(&self) -> Result<usize> {
        self.keys.base.extent()?.matching(self.values.extent()?)?.len()
    }
}

type Kernel<K, E, V, KO, VO, C, F> = kernel::Runs<
    <Firsts<K, E> as Selector>::Raw,
    TotalsIn<F, <V as DeviceIterator>::Item, <V as DeviceIterator>::Raw>,
    <KO as Output>::Raw,
    TotalsOut<F, <V as DeviceIterator>::Item, <VO as Output>::Raw>,
    <C as Output>::Raw,
    TotalsOp<F, <V as DeviceIterator>::Item>,
>;

impl<K, E, V, KO, VO, C, F> ReduceByKey<K, E, V, KO, VO, C, F>
where
    K: DeviceIterator,
    E: Op<(K::Item, K::Item), Out = bool>,
    V: DeviceIterator,
    KO: Output<Item = K::Item>,
    VO: Output<Item = V::Item>,
    C: Output<Item = usize>,
    F: Op<(V::Item, V::Item), Out = V::Item>,
{
    pub(super) fn scratch_bytes_for(len: usize) -> usize {
        <Kernel<K, E, V, KO, VO, C, F>>::storage_bytes(len)
    }

    /// `wrap` gives the kernel that does the work.
    #[expect(clippy::type_complexity)]
    fn run_as<W: OnCpu + OnGpu>(
        &self,
        stream: &Stream,
        storage: TempStorage<'_>,
        wrap: fn(Kernel<K, E, V, KO, VO, C, F>) -> W,
    ) -> Result<()> {
        let (len, binder) = (self.len()?, &mut Binder::default());
        self.count.extent()?.require(1)?;
        let Sink { capacity, output } = sink(&self.out_values, binder)?;
        let kernel = kernel::Runs {
            tile_state: TileState::NONE,
            len,
            input: Zip2(self.keys.bind(binder), Of::<F, V::Item>::input(self.values.bind(binder))),
            keys: sink(&self.out_keys, binder)?,
            folds: Sink { capacity, output: Of::<F, V::Item>::output(output) },
            count: self.count.bind(binder, Usage::First),
            op: Of::<F, V::Item>::op(binder.bind_op(&self.op)),
        };
        let has_failures = binder.may_leave_failures();
        // SAFETY: `len` matched the keys with the values, each sink has its capacity, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, storage, wrap(kernel))? }
        partial::clear_counted(stream, has_failures, &self.out_keys, &self.count);
        partial::clear_counted(stream, has_failures, &self.out_values, &self.count);
        Ok(())
    }
}

impl<K, E, V, KO, VO, C, F> Job for ReduceByKey<K, E, V, KO, VO, C, F>
where
    K: DeviceIterator,
    E: Op<(K::Item, K::Item), Out = bool>,
    V: DeviceIterator,
    KO: Output<Item = K::Item>,
    VO: Output<Item = V::Item>,
    C: Output<Item = usize>,
    F: Op<(V::Item, V::Item), Out = V::Item>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.run_as(stream, storage, |kernel| kernel)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.len().map(Self::scratch_bytes_for)
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Kernel<K, E, V, KO, VO, C, F>>()
    }
}

/// The job of [`run_length_encode`].
#[must_use = "a job does nothing until it is run"]
pub struct RunLengths<K, E, KO, LO, C>(SumOfOnes<K, E, KO, LO, C>);

type SumOfOnes<K, E, KO, LO, C> =
    ReduceByKey<K, E, ConstantIterator<usize>, KO, LO, C, Builtin<(usize, usize), Sum>>;
type Lengths<K, E, KO, LO, C> = kernel::Lengths<
    <Firsts<K, E> as Selector>::Raw,
    <KO as Output>::Raw,
    <LO as Output>::Raw,
    <C as Output>::Raw,
>;

opaque_debug!(RunLengths [K, E, KO, LO, C] [K, E, KO, LO, C];);

impl<K: DeviceIterator, E, KO, LO, C> RunLengths<K, E, KO, LO, C> {
    /// Has `same`, in place of `==`, say whether an item goes on from the one before.
    pub fn by<G: Op<Twice<K>, Out = bool>>(self, same: G) -> RunLengths<K, G, KO, LO, C> {
        RunLengths(self.0.by(same))
    }
}

impl<K, E, KO, LO, C> Job for RunLengths<K, E, KO, LO, C>
where
    K: DeviceIterator,
    E: Op<(K::Item, K::Item), Out = bool>,
    KO: Output<Item = K::Item>,
    LO: Output<Item = usize>,
    C: Output<Item = usize>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        self.0.run_as(stream, storage, kernel::Lengths)
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.0.len().map(<Lengths<K, E, KO, LO, C>>::storage_bytes)
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Lengths<K, E, KO, LO, C>>()
    }
}
