//! Selections, partitions and `unique`. All keep the order of their input.

mod cpu;

mod filter;
mod retain;
pub(super) mod selector;

pub(super) use filter::Stored;
pub use retain::Retain;
pub(super) use selector::{Firsts, Selector};

use super::storage::TempStorage;
use super::{Job, dispatch, partial};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::op::{Builtin, Op, equal};
use crate::output::{DiscardIterator, Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use selector::{Either, Flags, Keyed, Where};
use std::marker::PhantomData;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::{self, LookBack, Sink, TileState};
use warpiter_device::op::Equal;

/// A selection with one output.
pub(super) type Single<S, O, C> = Select<S, O, Dropped<O>, Dropped<O>, C>;
pub(super) type Dropped<O> = DiscardIterator<<O as Output>::Item>;
pub(super) type Same<T> = Builtin<(T, T), Equal>;

fn single<S, O: Output, C>(selector: S, output: O, count: C) -> Single<S, O, C> {
    let (second, rest) = Default::default();
    Select { selector, first: output, second, rest, counts: count }
}

/// Copies the items for which `predicate` holds to the start of `output`, and their number to `count`.
///
/// The output can be of any length. Slots after the count stay as they are.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut odd, mut count) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?, stream.zeros(1)?);
/// select(&x, &mut odd, &mut count, op!(|v| v % 2 == 1)).run(&stream)?;
/// assert_eq!(odd.iter().take(&count).to_vec().run(&stream)?, [1, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias("DeviceSelect", "copy_if", "remove_copy_if", "compact"))]
pub fn select<I, O, C, F>(
    input: I,
    output: O,
    count: C,
    predicate: F,
) -> Single<Where<I::Iterator, F>, O, C>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    C: Output<Item = usize>,
    F: Op<(I::Item,), Out = bool>,
{
    single(Where { base: input.into_device_iter(), predicate }, output, count)
}

/// Copies the items whose flags are set to the start of `output`, and their number to `count`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (flags, mut count) = (stream.upload(&[true, false, true])?, stream.zeros(1)?);
/// let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(2)?);
/// select_flagged(&x, &flags, &mut y, &mut count).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the items and the flags differ in length.
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias = "Flagged")]
pub fn select_flagged<I, L, O, C>(
    input: I,
    flags: L,
    output: O,
    count: C,
) -> Single<Flags<I::Iterator, L::Iterator>, O, C>
where
    I: IntoDeviceIterator,
    L: IntoDeviceIterator<Item = bool>,
    O: Output<Item = I::Item>,
    C: Output<Item = usize>,
{
    single(Flags { base: input.into_device_iter(), flags: flags.into_device_iter() }, output, count)
}

/// As [`select`], and also copies the other items to the start of `rest`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1, 2, 3, 4])?;
/// let (mut odd, mut even, mut count) = (stream.zeros(2)?, stream.zeros(2)?, stream.zeros(1)?);
/// partition(&x, &mut odd, &mut even, &mut count, op!(|v| v % 2 == 1)).run(&stream)?;
/// assert_eq!(even.to_vec(&stream)?, [2, 4]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias("DevicePartition", "stable_partition_copy"))]
pub fn partition<I, A, R, C, F>(
    input: I,
    selected: A,
    rest: R,
    count: C,
    predicate: F,
) -> Select<Where<I::Iterator, F>, A, Dropped<A>, R, C>
where
    I: IntoDeviceIterator,
    A: Output<Item = I::Item>,
    R: Output<Item = I::Item>,
    C: Output<Item = usize>,
    F: Op<(I::Item,), Out = bool>,
{
    let (selector, second) =
        (Where { base: input.into_device_iter(), predicate }, DiscardIterator::new());
    Select { selector, first: selected, second, rest, counts: count }
}

/// Copies the items for which `is_first` holds to `first`, the others for which `is_second` does to
/// `second`, and the rest to `rest`. The two slots of `counts` get the first two numbers. See [`select`].
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut counts) = (stream.upload(&[5, -1, 0, 8])?, stream.zeros(2)?);
/// let (mut low, mut high, zeros) = (stream.zeros(1)?, stream.zeros(2)?, DiscardIterator::new());
/// three_way_partition(&x, &mut low, &mut high, zeros, &mut counts, op!(|v| v < 0), op!(|v| v > 0)).run(&stream)?;
/// assert_eq!(high.to_vec(&stream)?, [5, 8]);
/// assert_eq!(counts.to_vec(&stream)?, [1, 2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `counts` has fewer than two slots.
pub fn three_way_partition<I, A, B, R, C, F, G>(
    input: I,
    first: A,
    second: B,
    rest: R,
    counts: C,
    is_first: F,
    is_second: G,
) -> Select<Either<I::Iterator, F, G>, A, B, R, C>
where
    I: IntoDeviceIterator,
    A: Output<Item = I::Item>,
    B: Output<Item = I::Item>,
    R: Output<Item = I::Item>,
    C: Output<Item = usize>,
    F: Op<(I::Item,), Out = bool>,
    G: Op<(I::Item,), Out = bool>,
{
    Select {
        selector: Either { base: input.into_device_iter(), is_first, is_second },
        first,
        second,
        rest,
        counts,
    }
}

/// Copies the first of each run of equal items to the start of `output`, and their number to `count`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let mut count = stream.zeros(1)?;
/// let (x, mut y) = (stream.upload(&[4, 4, 1, 4])?, stream.zeros(3)?);
/// unique(&x, &mut y, &mut count).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [4, 1, 4]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias("Unique", "unique_copy", "dedup"))]
#[expect(clippy::type_complexity)]
pub fn unique<I, O, C>(
    input: I,
    output: O,
    count: C,
) -> Single<Firsts<I::Iterator, Same<I::Item>>, O, C>
where
    I: IntoDeviceIterator,
    O: Output<Item = I::Item>,
    C: Output<Item = usize>,
{
    single(Firsts { base: input.into_device_iter(), same: equal() }, output, count)
}

/// Copies the first key and value of each run of equal keys to the outputs, and their number to `count`.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (keys, mut count) = (stream.upload(&[4, 4, 1])?, stream.zeros(1)?);
/// let (x, mut y) = (stream.upload(&[10, 20, 30])?, stream.zeros(2)?);
/// unique_by_key(&keys, &x, DiscardIterator::new(), &mut y, &mut count).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [10, 30]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the keys and the values differ in length.
/// [`OutputTooShort`](crate::Error::OutputTooShort) at the next wait if an output has too few slots, and
/// [`TooShort`](crate::Error::TooShort) if `count` has no slot.
#[doc(alias("UniqueByKey", "unique_by_key_copy"))]
#[expect(clippy::type_complexity)]
pub fn unique_by_key<K, V, KeysOut, ValuesOut, C>(
    keys: K,
    values: V,
    out_keys: KeysOut,
    out_values: ValuesOut,
    count: C,
) -> Single<Keyed<Firsts<K::Iterator, Same<K::Item>>, V::Iterator>, (KeysOut, ValuesOut), C>
where
    K: IntoDeviceIterator,
    V: IntoDeviceIterator,
    KeysOut: Output<Item = K::Item>,
    ValuesOut: Output<Item = V::Item>,
    C: Output<Item = usize>,
{
    let selector = Keyed {
        keys: Firsts { base: keys.into_device_iter(), same: equal() },
        values: values.into_device_iter(),
    };
    single(selector, (out_keys, out_values), count)
}

/// The job of [`select`] and its kin.
#[must_use = "a job does nothing until it is run"]
pub struct Select<S, A, B, R, C> {
    pub(super) selector: S,
    pub(super) first: A,
    pub(super) second: B,
    pub(super) rest: R,
    pub(super) counts: C,
}

opaque_debug!(Select [S, A, B, R, C] [S, A, B, R, C];);

impl<I: DeviceIterator, E, O: Output, C> Single<Firsts<I, E>, O, C> {
    /// Has `same`, in place of `==`, say whether an item goes on from the one before.
    pub fn by<G: Op<(I::Item, I::Item), Out = bool>>(self, same: G) -> Single<Firsts<I, G>, O, C> {
        single(Firsts { base: self.selector.base, same }, self.first, self.counts)
    }
}

impl<K: DeviceIterator, E, V, O: Output, C> Single<Keyed<Firsts<K, E>, V>, O, C> {
    /// Has `same`, in place of `==`, say whether a key goes on from the one before.
    pub fn by<G: Op<(K::Item, K::Item), Out = bool>>(
        self,
        same: G,
    ) -> Single<Keyed<Firsts<K, G>, V>, O, C> {
        let (keys, values) = (self.selector.keys.base, self.selector.values);
        single(Keyed { keys: Firsts { base: keys, same }, values }, self.first, self.counts)
    }
}

type Kernel<S, A, B, R, C> = kernel::Select<
    <S as Selector>::Raw,
    <S as Selector>::Seconds,
    <A as Output>::Raw,
    <B as Output>::Raw,
    <R as Output>::Raw,
    <C as Output>::Raw,
>;

/// An output that is filled from its start, as far as the data asks.
pub(super) fn sink<O: Output>(output: &O, binder: &mut Binder) -> Result<Sink<O::Raw>> {
    Ok(Sink {
        capacity: output.extent()?.addressable()?,
        output: output.bind(binder, Usage::UNKNOWN),
    })
}

impl<S: Selector, A, B, R, C> Select<S, A, B, R, C>
where
    A: Output<Item = S::Item>,
    B: Output<Item = S::Item>,
    R: Output<Item = S::Item>,
    C: Output<Item = usize>,
{
    pub(super) fn storage_bytes(len: usize) -> usize {
        Kernel::<S, A, B, R, C>::storage_bytes(len)
    }
}

impl<S, A, B, R, C> Job for Select<S, A, B, R, C>
where
    S: Selector,
    A: Output<Item = S::Item>,
    B: Output<Item = S::Item>,
    R: Output<Item = S::Item>,
    C: Output<Item = usize>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (len, binder, counts) = (
            self.selector.extent()?.len()?,
            &mut Binder::default(),
            Kernel::<S, A, B, R, C>::COUNTS,
        );
        self.counts.extent()?.require(counts)?;
        let kernel = kernel::Select {
            tile_state: TileState::NONE,
            len,
            input: self.selector.bind(binder),
            seconds: PhantomData::<S::Seconds>,
            first: sink(&self.first, binder)?,
            second: sink(&self.second, binder)?,
            rest: sink(&self.rest, binder)?,
            counts: self.counts.bind(
                binder,
                if counts == 1 { Usage::First } else { Usage::Some { start: 0, end: counts } },
            ),
        };
        let has_failures = binder.may_leave_failures();
        // SAFETY: `len` is from the input's extent, each sink has its capacity, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, storage, kernel)? }
        if has_failures && let Some(counts) = partial::read_counts(stream, &self.counts, counts) {
            let len = partial::len_of(len, |binder| self.selector.bind(binder));
            partial::clear_first(&self.first, counts[0]);
            partial::clear_first(&self.second, counts.get(1).copied().unwrap_or(0));
            partial::clear_first(&self.rest, len.saturating_sub(counts.iter().sum()));
        }
        Ok(())
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.selector.extent()?.len().map(Self::storage_bytes)
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Kernel<S, A, B, R, C>>()
    }
}
