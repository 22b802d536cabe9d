//! Joins, which are expansions of each left row by its number of matches.

use super::HashIndex;
use crate::algorithm::Job;
use crate::algorithm::expand::Rows;
use crate::algorithm::transform::{Transform, transform};
use crate::error::Result;
use crate::iter::expand::{Expanded, Steps, expansion};
use crate::iter::{
    BufferIterator, DeviceIterator, EnumerateIterator, FilterIterator, IntoDeviceIterator,
    OnPresent,
};
use crate::layout::Extent;
use crate::memory::{Slice, SliceMut};
use crate::op::Op;
use crate::runtime::{Binder, Mode, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{AsLongAs, Map};
use warpiter_device::kernel::hash::{AllRows, Matches, Pair, PairCount, Probed};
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

impl<K: SortKey, I: DeviceIterator<Item = K>, const KEEPS_ALL: bool> Rows
    for Probes<'_, K, I, KEEPS_ALL>
{
    type Value = Probed;
    type Raw = Map<AsLongAs<Numbered, I::Raw>, Present>;
    type Count = PairCount<KEEPS_ALL>;
    const PROBES: bool = true;

    fn most(&self) -> Result<usize> {
        self.keys.extent()?.len()
    }

    fn probe(&self, stream: &Stream, matches: SliceMut<'_, Matches>) -> Result<()> {
        transform(self, matches).run(stream)
    }

    fn kernels() -> Vec<&'static Desc> {
        Transform::<&Self, SliceMut<'_, Matches>>::kernels()
    }

    fn bind(&self, matches: Slice<'_, Matches>, binder: &mut Binder) -> (Self::Raw, Self::Count) {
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
