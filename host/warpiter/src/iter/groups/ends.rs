//! The steps that end a chain over groups: folds, sorts and top-k. Each becomes a job through its `store`.

use super::{Chain, Groups, Itself, Numbered};
use crate::op::{Builtin, Max, Min, Op, Sum, identity};
use crate::util::opaque_debug;
use warpiter_device::key::SortKey;
use warpiter_device::op::{self as raw, Arithmetic, Ordered};

/// The type of a built-in op that folds items of type `T`.
pub(super) type Fold<T, R> = Builtin<(T, T), R>;

/// The type of the op that finds the first item of type `T` in the order `R`, with its position.
pub(super) type ArgFold<T, R> = Fold<(usize, T), raw::Extreme<R>>;

/// A value for each group. Unless `HAS_INIT`, an empty group has none.
#[must_use = "groups are lazy"]
pub struct GroupFold<G, C: Chain, F, const HAS_INIT: bool> {
    pub(crate) groups: Groups<G, C>,
    pub(crate) op: F,
    pub(crate) init: Option<C::Item>,
}

impl<G, C: Chain, F, const HAS_INIT: bool> GroupFold<G, C, F, HAS_INIT> {
    fn new(groups: Groups<G, C>, op: F, init: Option<C::Item>) -> Self {
        Self { groups, op, init }
    }
}

/// The order in which the least key is first.
#[derive(Debug)]
pub struct Ascending;

/// The order in which the greatest key is first.
#[derive(Debug)]
pub struct Descending;

/// Each group's items in sorted order, or if `POSITIONS`, their positions in the group.
#[must_use = "groups are lazy"]
pub struct SortedGroups<G, C, K, D, const POSITIONS: bool> {
    pub(crate) groups: Groups<G, C>,
    pub(crate) key: K,
    pub(crate) direction: D,
}

/// The first `k` items of each group in sorted order, with their positions in the group.
#[must_use = "groups are lazy"]
pub struct TopOfGroups<G, C, K, D> {
    pub(crate) sorted: SortedGroups<G, C, K, D, true>,
    pub(crate) k: usize,
}

opaque_debug! {
    GroupFold [G, C: Chain, F, const I: bool] [G, C, F, I];
    SortedGroups [G, C, K, D, const P: bool] [G, C, K, D, P];
    TopOfGroups [G, C, K, D] [G, C, K, D];
}

impl<G, C: Chain> Groups<G, C> {
    /// The sum of each group, in the precision of [`Sum`]. An empty group gives zero.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(2)?);
    /// x.iter().rows(2).sum().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [3, 7]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn sum(self) -> GroupFold<G, C, Fold<C::Item, raw::Sum>, true>
    where
        C::Item: Arithmetic,
    {
        self.reduce(Sum as Fold<C::Item, raw::Sum>, Arithmetic::ZERO)
    }

    /// The least item of each group, as [`Min`] finds it.
    /// An empty group is an error.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(2)?);
    /// x.iter().rows(2).min().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn min(self) -> GroupFold<G, C, Fold<C::Item, raw::Min>, false>
    where
        C::Item: Ordered,
    {
        GroupFold::new(self, Min as Fold<C::Item, raw::Min>, None)
    }

    /// The greatest item of each group, as [`Max`] finds it.
    /// An empty group is an error.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(2)?);
    /// x.iter().rows(2).max().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [2, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn max(self) -> GroupFold<G, C, Fold<C::Item, raw::Max>, false>
    where
        C::Item: Ordered,
    {
        GroupFold::new(self, Max as Fold<C::Item, raw::Max>, None)
    }

    /// The position and the value of the first least item of each group. NaN is skipped.
    /// An empty group is an error.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(2)?);
    /// x.iter().rows(2).argmin().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(0, 1), (1, 3)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn argmin(self) -> GroupFold<G, Numbered<C>, ArgFold<C::Item, raw::Less>, false>
    where
        C::Item: PartialOrd,
    {
        GroupFold::new(self.enumerate(), |request| request.answer(raw::Extreme(raw::Less)), None)
    }

    /// The position and the value of the first greatest item of each group. NaN is skipped.
    /// An empty group is an error.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(2)?);
    /// x.iter().rows(2).argmax().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(1, 2), (0, 4)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn argmax(self) -> GroupFold<G, Numbered<C>, ArgFold<C::Item, raw::Greater>, false>
    where
        C::Item: PartialOrd,
    {
        GroupFold::new(self.enumerate(), |request| request.answer(raw::Extreme(raw::Greater)), None)
    }

    /// The fold of `init` and each group's items by `op`, which must be associative. The operands keep their order.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[1, 2, 4, 3])?, stream.zeros(2)?);
    /// x.iter().rows(2).reduce(op!(|a, b| a * b), 10).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [20, 120]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn reduce<F>(self, op: F, init: C::Item) -> GroupFold<G, C, F, true>
    where
        F: Op<(C::Item, C::Item), Out = C::Item>,
    {
        GroupFold::new(self, op, Some(init))
    }

    /// Sorts each group, least first. The sort is stable, and orders keys as [`radix_sort`](crate::radix_sort) does.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[2, 1, 4, 3])?, stream.zeros(4)?);
    /// x.iter().rows(2).sort().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 2, 3, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn sort(self) -> SortedGroups<G, C, Itself<C>, Ascending, false> {
        SortedGroups { groups: self, key: identity(), direction: Ascending }
    }

    /// The positions in its group of each group's items, in the order that [`sort`](Self::sort) gives those.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[2, 1, 3, 4])?, stream.zeros::<u32>(4)?);
    /// x.iter().rows(2).argsort().store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [1, 0, 0, 1]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn argsort(self) -> SortedGroups<G, C, Itself<C>, Ascending, true> {
        SortedGroups { groups: self, key: identity(), direction: Ascending }
    }

    /// The `k` greatest items of each group, greatest first, each after its position in the group. Of equal items the
    /// first wins. A group with fewer than `k` items is an error.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (x, mut y) = (stream.upload(&[5, 9, 7, 3, 2, 3])?, stream.zeros(4)?);
    /// x.iter().rows(3).top_k(2).store(&mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, [(1, 9), (2, 7), (0, 3), (2, 3)]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("DeviceBatchedTopK", "topk"))]
    pub fn top_k(self, k: usize) -> TopOfGroups<G, C, Itself<C>, Descending> {
        TopOfGroups { sorted: self.argsort().descending(), k }
    }
}

impl<G, C: Chain, K, D, const POSITIONS: bool> SortedGroups<G, C, K, D, POSITIONS> {
    /// Sorts by the key that `op` takes from each item.
    pub fn by_key<F: Op<(C::Item,), Out: SortKey>>(
        self,
        op: F,
    ) -> SortedGroups<G, C, F, D, POSITIONS> {
        SortedGroups { groups: self.groups, key: op, direction: self.direction }
    }

    /// Puts the greatest key first. Equal keys still keep their order.
    pub fn descending(self) -> SortedGroups<G, C, K, Descending, POSITIONS> {
        SortedGroups { groups: self.groups, key: self.key, direction: Descending }
    }
}

impl<G, C: Chain, K, D> TopOfGroups<G, C, K, D> {
    /// Compares the keys that `op` takes from the items.
    pub fn by_key<F: Op<(C::Item,), Out: SortKey>>(self, op: F) -> TopOfGroups<G, C, F, D> {
        TopOfGroups { sorted: self.sorted.by_key(op), k: self.k }
    }

    /// Takes the least items, least first.
    pub fn ascending(self) -> TopOfGroups<G, C, K, Ascending> {
        let SortedGroups { groups, key, .. } = self.sorted;
        TopOfGroups { sorted: SortedGroups { groups, key, direction: Ascending }, k: self.k }
    }
}
