//! Joins, which are expansions of each left row by its number of matches.

use super::HashIndex;
use crate::algorithm::Job;
use crate::algorithm::expand::Listed;
use crate::algorithm::transform::{Transform, transform};
use crate::error::Result;
use crate::iter::expand::{ByCount, Expanded, Steps, expansion};
use crate::iter::{
    BufferIterator, DeviceIterator, EnumerateIterator, FilterIterator, IntoDeviceIterator,
    OnPresent,
};
use crate::layout::Extent;
use crate::memory::{Slice, SliceMut};
use crate::op::{Builtin, Op, Request, builtin};
use crate::runtime::{Binder, Mode, Stream};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{AsLongAs, Map};
use warpiter_device::kernel::hash::{AllRows, Matches, Pair, PairCount, Probe, Probed};
use warpiter_device::key::SortKey;
use warpiter_device::op::Present;

/// The matches of each left key. One that has none still makes a pair if `KEEPS_ALL`.
#[derive(Clone, Copy)]
pub struct Probes<'a, K: SortKey, I, const KEEPS_ALL: bool> {
    index: &'a HashIndex<K>,
    keys: I,
}

opaque_debug!(Probes ['a, K: SortKey, I, const A: bool] ['a, K, I, A];);

// SAFETY: the iterator is as long as the keys, and lists their memory and the index's.
unsafe impl<K: SortKey, I: DeviceIterator<Item = K>, const KEEPS_ALL: bool> DeviceIterator
    for &Probes<'_, K, I, KEEPS_ALL>
{
    type Item = Matches;
    type Raw = Map<I::Raw, AllRows<K>>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.keys.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: self.keys.bind(binder), op: AllRows(self.index.bind(binder, Mode::Read)) }
    }

    fn operands<'a>(&'a self, operands: &mut crate::plan::Operands<'a>) {
        self.keys.operands(operands);
    }
}

type Numbered = <EnumerateIterator<BufferIterator<'static, Matches>> as DeviceIterator>::Raw;

impl<K: SortKey, I: DeviceIterator<Item = K>, const KEEPS_ALL: bool> Listed
    for Probes<'_, K, I, KEEPS_ALL>
{
    type Value = Probed;
    type Source = Map<AsLongAs<Numbered, I::Raw>, Present>;
    type Count = PairCount<KEEPS_ALL>;
    const PROBES: bool = true;

    fn len(&self) -> Result<usize> {
        self.keys.extent()?.len()
    }

    fn probe(&self, stream: &Stream, matches: SliceMut<'_, Matches>) -> Result<()> {
        transform(self, matches).run(stream)
    }

    fn probe_kernels() -> Vec<&'static Desc> {
        Transform::<&Self, SliceMut<'_, Matches>>::kernels()
    }

    fn parts(
        &self,
        matches: Slice<'_, Matches>,
        binder: &mut Binder,
    ) -> (Self::Source, Self::Count) {
        let rows = AsLongAs {
            items: matches.iter().enumerate().bind(binder),
            source: self.keys.bind(binder),
        };
        (Map { base: rows, op: Present }, PairCount)
    }
}

type Step = ((Probed, usize),);
type Join<'a, K, I, F, const KEEPS_ALL: bool> =
    FilterIterator<OnPresent<Steps<Probed>, F, false>, Expanded<Probes<'a, K, I, KEEPS_ALL>>>;

impl<K: SortKey> HashIndex<K> {
    /// The pairs `(left, right)` of a place in `keys` and a row that has that key, by `left` and then by `right`.
    ///
    /// The pairs are lazy, and have the adaptors and endings of [an expansion](DeviceIterator::expand).
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (currencies, rates) = (stream.upload(&['e', 'y'])?, &stream.upload(&[2.0, 0.5])?);
    /// let (paid_in, prices) = (stream.upload(&['y', 'e', 'y'])?, &stream.upload(&[10.0, 1.0, 4.0])?);
    /// let index = HashIndex::build(&currencies).run(&stream)?;
    /// assert_eq!(index.join(&paid_in).map(op!(|(l, r)| prices[l] * rates[r])).sum().run(&stream)?, 9.0);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias = "inner_join")]
    pub fn join<I: IntoDeviceIterator<Item = K>>(
        &self,
        keys: I,
    ) -> Join<'_, K, I::Iterator, impl Op<Step, Out = (usize, usize)> + Copy, false> {
        expansion(Probes { index: self, keys: keys.into_device_iter() })
            .map(self.op(Pair::<K, false>))
    }

    /// As [`join`](Self::join), and with the pair `(left, None)` for each key that no row has.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (right, left) = (stream.upload(&[7, 7])?, stream.upload(&[5, 7])?);
    /// let index = HashIndex::build(&right).run(&stream)?;
    /// assert_eq!(index.left_join(&left).to_vec().run(&stream)?, [(0, None), (1, Some(0)), (1, Some(1))]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn left_join<I: IntoDeviceIterator<Item = K>>(
        &self,
        keys: I,
    ) -> Join<'_, K, I::Iterator, impl Op<Step, Out = (usize, Option<usize>)> + Copy, true> {
        expansion(Probes { index: self, keys: keys.into_device_iter() })
            .map(self.op(Pair::<K, true>))
    }
}

/// The join of some items of type `T`, which `P` probes the index with and `F` makes pairs of.
type Joined<I, S, T, P, F, const KEEPS_ALL: bool> = FilterIterator<
    OnPresent<Steps<Probed<T>>, F, false>,
    Expanded<ByCount<OnPresent<I, P, false>, Builtin<(Probed<T>,), PairCount<KEEPS_ALL>>, S>>,
>;

impl<K: SortKey> HashIndex<K> {
    /// The op that gives an item with the matches of its key.
    fn probe<T: DeviceValue>(&self, key: impl Op<(T,), Out = K>) -> impl Op<(T,), Out = Probed<T>> {
        move |request: Request<'_, (T,)>| {
            request.answer_with(|binder| Probe(self.bind(binder, Mode::Read), binder.bind_op(&key)))
        }
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, S> FilterIterator<I, S> {
    /// The pairs `(item, row)` of each item and each row of `index` that has the item's `key`, by item and then by row.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (parts, orders) = (stream.upload(&[30, 10])?, stream.upload(&[(10, 2.5), (30, -1.0), (20, 4.0)])?);
    /// let index = HashIndex::build(&parts).run(&stream)?;
    /// let pairs = orders.iter().filter(op!(|(_, price)| price > 0.0)).join(&index, op!(|(part, _)| part));
    /// assert_eq!(pairs.to_vec().run(&stream)?, [((10, 2.5), 1)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[expect(clippy::type_complexity)]
    pub fn join<K: SortKey>(
        self,
        index: &HashIndex<K>,
        key: impl Op<(T,), Out = K>,
    ) -> Joined<
        I,
        S,
        T,
        impl Op<(T,), Out = Probed<T>>,
        impl Op<((Probed<T>, usize),), Out = (T, usize)>,
        false,
    > {
        self.map(index.probe(key)).expand(builtin()).map(index.op(Pair::<K, false>))
    }

    /// As [`join`](Self::join), and with the pair `(item, None)` for each item whose key no row has.
    #[expect(clippy::type_complexity)]
    pub fn left_join<K: SortKey>(
        self,
        index: &HashIndex<K>,
        key: impl Op<(T,), Out = K>,
    ) -> Joined<
        I,
        S,
        T,
        impl Op<(T,), Out = Probed<T>>,
        impl Op<((Probed<T>, usize),), Out = (T, Option<usize>)>,
        true,
    > {
        self.map(index.probe(key)).expand(builtin()).map(index.op(Pair::<K, true>))
    }
}
