//! The adaptors of a tuple of inputs.

use super::aggregate::{CountAggregation, Distinct, Reduced, Unfiltered};
use super::expand::{ByCount, Expansion};
use super::groups::{Groups, Items, Rows, Segments, Windows};
use super::{
    ChainIterator, Collect, Count, DeviceIterator, EnumerateIterator, FilterIterator,
    IndexedIterator, IntoDeviceIterator, OnPresent, PermutationIterator, ReduceByIndex,
    ReverseIterator, SkipIterator, StepByIterator, TakeIterator, Through, ToBuffer,
    TransformIterator, ZipIterator,
};
use crate::op::Op;
use warpiter_device::DeviceValue;
use warpiter_device::iter::Index;
use warpiter_device::key::SortKey;
use warpiter_device::op::Present;

macro_rules! adaptors {
    ($($name:ident [$($generics:tt)*] ($($argument:ident: $type:ty),*) -> $result:ty $(where [$($clause:tt)*])?;)*) => {$(
        #[doc = concat!("See [`DeviceIterator::", stringify!($name), "`].")]
        #[allow(clippy::type_complexity, reason = "it is the adaptor's own type")]
        fn $name<$($generics)*>(self, $($argument: $type),*) -> $result $(where $($clause)*)? {
            self.into_device_iter().$name($($argument),*)
        }
    )*};
}

/// Gives a tuple of inputs the adaptors of its [zip](ZipIterator).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, y, z) = (stream.upload(&[1, 2])?, stream.upload(&[3, 4])?, stream.upload(&[5, 6])?);
/// assert_eq!((&x, &y, &z).map(op!(|(x, y, z)| x * y + z)).sum().run(&stream)?, 22);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub trait Zip: IntoDeviceIterator + Sized {
    adaptors! {
        map [F: Op<(Self::Item,)>] (op: F) -> TransformIterator<F, Self::Iterator>;
        filter [F: Op<(Self::Item,), Out = bool>] (predicate: F)
            -> FilterIterator<OnPresent<Through<Self::Iterator, Present>, F, true>>;
        filter_map [U: DeviceValue, F: Op<(Self::Item,), Out = Option<U>>] (op: F)
            -> FilterIterator<TransformIterator<F, Self::Iterator>>;
        expand [F: Op<(Self::Item,), Out: Index>] (count: F)
            -> Expansion<Self::Item, ByCount<Through<Self::Iterator, Present>, F>>;
        zip [B: IntoDeviceIterator] (other: B) -> ZipIterator<(Self::Iterator, B::Iterator)>;
        chain [B: IntoDeviceIterator<Item = Self::Item>] (other: B) -> ChainIterator<Self::Iterator, B::Iterator>;
        indexed [const RANK: usize] () -> IndexedIterator<Self::Iterator, RANK>;
        enumerate [] () -> EnumerateIterator<Self::Iterator>;
        take [C: Count] (count: C) -> TakeIterator<Self::Iterator, C>;
        skip [] (count: usize) -> SkipIterator<Self::Iterator>;
        step_by [] (step: usize) -> StepByIterator<Self::Iterator>;
        rev [] () -> ReverseIterator<Self::Iterator>;
        gather [I: IntoDeviceIterator<Item: Index>] (indices: I) -> PermutationIterator<Self::Iterator, I::Iterator>;
        rows [] (width: usize) -> Groups<Rows, Items<Self::Iterator>>;
        segments [S: IntoDeviceIterator<Item: Index>] (offsets: S) -> Groups<Segments<S::Iterator>, Items<Self::Iterator>>;
        windows [] (width: usize) -> Windows<Self::Iterator>;
        reduce_by_index [J: Index, T: DeviceValue, O, F: Op<(T, T), Out = T>] (table: O, op: F)
            -> ReduceByIndex<Through<Self::Iterator, Present>, O, F>
            where [Self::Iterator: DeviceIterator<Item = (J, T)>];
        group_reduce [K: SortKey, T: DeviceValue, F: Op<(T, T), Out = T>] (op: F)
            -> Reduced<Through<Self::Iterator, Present>, Unfiltered, K, T, F>
            where [Self::Iterator: DeviceIterator<Item = (K, T)>];
        distinct [] () -> Distinct<Through<Self::Iterator, Present>, Unfiltered, Self::Item> where [Self::Item: SortKey];
        count_distinct [] () -> CountAggregation<Distinct<Through<Self::Iterator, Present>, Unfiltered, Self::Item>>
            where [Self::Item: SortKey];
        to_vec [] () -> Collect<Self::Iterator>;
        to_buffer [] () -> ToBuffer<Self::Iterator>;
    }
}
