//! Every algorithm as a method of its first input.

use super::feed::{Keys, Offsets, Unbroken};
use super::functions;
use super::histogram::{Edges, Even};
use super::jobs::*;
use super::neighbours::{Differences, IsSorted, is_sorted};
use super::runs::WithEqualKeys;
use super::search::Ascending;
use super::select::selector::{Either, Firsts, Flags, Keyed, Where};
use super::select::{Dropped, Same, Single};
use super::sort::{Pairs, Whole};
use crate::iter::{DeviceIterator, Find, IntoDeviceIterator, Through, all_of};
use crate::op::{Builtin, Op, ascending, builtin};
use crate::output::{InPlace, Output};
use std::ops::RangeBounds;
use warpiter_device::iter::Index;
use warpiter_device::kernel::find::Position;
use warpiter_device::kernel::histogram::{Counter, Sample};
use warpiter_device::kernel::scan::{EXCLUSIVE, INCLUSIVE};
use warpiter_device::kernel::sets::{BOTH, FIRST, SECOND};
use warpiter_device::op::{Differ, Present};

/// Declares methods that call the functions of the same names.
macro_rules! methods {
    ($($name:ident [$($generics:tt)*] ($($argument:ident: $type:ty),*) -> $job:ty $(where [$($bounds:tt)*])?;)*) => {$(
        #[doc = concat!("[`", stringify!($name), "`](crate::", stringify!($name), "), with this as its first argument.")]
        #[allow(clippy::type_complexity, reason = "it is the function's job")]
        fn $name<$($generics)*>(self, $($argument: $type),*) -> $job $(where $($bounds)*)? {
            functions::$name(self, $($argument),*)
        }
    )*};
}

macro_rules! set_operations {
    ($($name:ident: $keeps:expr;)*) => {$(
        methods! {
            $name [B: IntoDeviceIterator<Item = Self::Item>, O: Output<Item = Self::Item>, C: Output<Item = usize>]
                (other: B, output: O, count: C)
                -> SetOperation<Self::Iterator, B::Iterator, O, C, Ascending<Self::Item>, { $keeps }>;
        }
    )*};
}

/// Every algorithm as a method of any input: an iterator, a buffer, a slice, a view or a tuple of those.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
/// x.iter().map(op!(|v| v * v)).inclusive_scan(&mut y, Sum).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 5, 14]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub trait Algorithms: IntoDeviceIterator + Sized {
    /// Writes item `i` to slot `i` of `output`. This is [`transform`](crate::transform).
    fn store<O: Output<Item = Self::Item>>(self, output: O) -> Transform<Self::Iterator, O> {
        functions::transform(self, output)
    }

    /// Calls `op` once with each item, in any order and at the same time. It writes as the op of [`for_each`](crate::for_each) does.
    ///
    /// After [`take(&count)`](DeviceIterator::take), the number of calls comes from the device.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (count, mut seen) = (stream.upload(&[2usize])?, stream.zeros::<bool>(3)?);
    /// let slots = seen.slots();
    /// CountingIterator::new(0usize).take(&count).for_each(op!(|i| slots[i].set(true))).run(&stream)?;
    /// assert_eq!(seen.to_vec(&stream)?, [true, true, false]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    fn for_each<F: Op<(Self::Item,)>>(
        self,
        op: F,
    ) -> ForEachItem<Through<Self::Iterator, Present>, (), F> {
        all_of(self.into_device_iter()).for_each(op)
    }

    /// Whether no item is less than the one before it. Floats have the order of sorts, and `.by(op)` gives another.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[3, 3, 1])?;
    /// assert!(!x.is_sorted().run(&stream)? && x.is_sorted().by(Greater).run(&stream)?);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[expect(
        clippy::wrong_self_convention,
        reason = "it takes the input, as `Iterator::is_sorted` does"
    )]
    fn is_sorted(self) -> IsSorted<Self::Iterator, Ascending<Self::Item>> {
        is_sorted(self.into_device_iter(), ascending())
    }

    /// The first index at which the items are unequal to `other`'s by `!=`, or `None` if there is none.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[0, 1, 5, 3])?;
    /// assert_eq!(x.mismatch(CountingIterator::new(0)).run(&stream)?, Some(2));
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`LengthMismatch`](crate::Error::LengthMismatch) if the host knows both lengths, and they differ. Where a length is on the
    /// device, the search ends with the shorter input.
    #[doc(alias = "equal")]
    #[expect(clippy::type_complexity, reason = "it is a search of pairs")]
    fn mismatch<B: IntoDeviceIterator<Item = Self::Item>>(
        self,
        other: B,
    ) -> Find<
        Pairs<Self::Iterator, B::Iterator>,
        Builtin<((Self::Item, Self::Item),), Differ>,
        Position,
    >
    where
        Self::Item: PartialEq,
    {
        Pairs { keys: self.into_device_iter(), values: other.into_device_iter() }
            .position(builtin())
    }

    methods! {
        reduce_into [O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (output: O, op: F, len: usize, init: Self::Item) -> ReduceInto<Self::Iterator, O, F>;
        reduce_axes [O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (axes: &[usize], output: O, op: F, init: Self::Item) -> ReduceAxes<Self::Iterator, O, F>;
        segmented_reduce [S: IntoDeviceIterator<Item: Index>, O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (offsets: S, output: O, op: F, init: Self::Item) -> SegmentedReduce<Self::Iterator, S::Iterator, O, F>;
        segmented_reduce_fixed [O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (size: usize, output: O, op: F, init: Self::Item) -> SegmentedReduceFixed<Self::Iterator, O, F>;
        reduce_by_key [
            V: IntoDeviceIterator, O: Output<Item = Self::Item>, P: Output<Item = V::Item>, C: Output<Item = usize>,
            F: Op<(V::Item, V::Item), Out = V::Item>
        ] (values: V, out_keys: O, out_values: P, count: C, op: F) -> WithEqualKeys<Self::Iterator, V::Iterator, O, P, C, F>;
        run_length_encode [O: Output<Item = Self::Item>, L: Output<Item = usize>, C: Output<Item = usize>]
            (items: O, lengths: L, count: C) -> RunLengths<Self::Iterator, Same<Self::Item>, O, L, C>;

        inclusive_scan [O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (output: O, op: F) -> Scan<Self::Iterator, O, F, Unbroken, INCLUSIVE>;
        exclusive_scan [O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (output: O, op: F, init: Self::Item) -> Scan<Self::Iterator, O, F, Unbroken, EXCLUSIVE>;
        inclusive_scan_by_key [V: IntoDeviceIterator, O: Output<Item = V::Item>, F: Op<(V::Item, V::Item), Out = V::Item>]
            (values: V, output: O, op: F) -> Scan<V::Iterator, O, F, Keys<Self::Iterator, Same<Self::Item>>, INCLUSIVE>;
        exclusive_scan_by_key [V: IntoDeviceIterator, O: Output<Item = V::Item>, F: Op<(V::Item, V::Item), Out = V::Item>]
            (values: V, output: O, op: F, init: V::Item)
            -> Scan<V::Iterator, O, F, Keys<Self::Iterator, Same<Self::Item>>, EXCLUSIVE>;
        inclusive_segmented_scan [S: IntoDeviceIterator<Item: Index>, O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (offsets: S, output: O, op: F) -> Scan<Self::Iterator, O, F, Offsets<S::Iterator>, INCLUSIVE>;
        exclusive_segmented_scan [S: IntoDeviceIterator<Item: Index>, O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (offsets: S, output: O, op: F, init: Self::Item) -> Scan<Self::Iterator, O, F, Offsets<S::Iterator>, EXCLUSIVE>;
        adjacent_difference [O: Output<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = Self::Item>]
            (output: O, op: F) -> Transform<Differences<Self::Iterator, F>, O>;

        select [O: Output<Item = Self::Item>, C: Output<Item = usize>, F: Op<(Self::Item,), Out = bool>]
            (output: O, count: C, predicate: F) -> Single<Where<Self::Iterator, F>, O, C>;
        select_flagged [L: IntoDeviceIterator<Item = bool>, O: Output<Item = Self::Item>, C: Output<Item = usize>]
            (flags: L, output: O, count: C) -> Single<Flags<Self::Iterator, L::Iterator>, O, C>;
        partition [A: Output<Item = Self::Item>, R: Output<Item = Self::Item>, C: Output<Item = usize>, F: Op<(Self::Item,), Out = bool>]
            (selected: A, rest: R, count: C, predicate: F) -> Select<Where<Self::Iterator, F>, A, Dropped<A>, R, C>;
        three_way_partition [
            A: Output<Item = Self::Item>, B: Output<Item = Self::Item>, R: Output<Item = Self::Item>, C: Output<Item = usize>,
            F: Op<(Self::Item,), Out = bool>, G: Op<(Self::Item,), Out = bool>
        ] (first: A, second: B, rest: R, counts: C, is_first: F, is_second: G) -> Select<Either<Self::Iterator, F, G>, A, B, R, C>;
        unique [O: Output<Item = Self::Item>, C: Output<Item = usize>]
            (output: O, count: C) -> Single<Firsts<Self::Iterator, Same<Self::Item>>, O, C>;
        unique_by_key [V: IntoDeviceIterator, O: Output<Item = Self::Item>, P: Output<Item = V::Item>, C: Output<Item = usize>]
            (values: V, out_keys: O, out_values: P, count: C)
            -> Single<Keyed<Firsts<Self::Iterator, Same<Self::Item>>, V::Iterator>, (O, P), C>;

        histogram_even [O: Output<Item: Counter>, R: RangeBounds<Self::Item>]
            (bins: O, range: R) -> Histogram<Through<Self::Iterator, Present>, Even<Self::Item>, O> where [Self::Item: Sample];
        histogram_range [E: IntoDeviceIterator<Item = Self::Item>, O: Output<Item: Counter>]
            (edges: E, bins: O) -> Histogram<Through<Self::Iterator, Present>, Edges<E::Iterator>, O> where [Self::Item: Sample];

        lower_bound [V: IntoDeviceIterator<Item = Self::Item>, O: Output<Item = usize>]
            (values: V, output: O) -> Search<Self::Iterator, V::Iterator, O, Ascending<Self::Item>, false>;
        upper_bound [V: IntoDeviceIterator<Item = Self::Item>, O: Output<Item = usize>]
            (values: V, output: O) -> Search<Self::Iterator, V::Iterator, O, Ascending<Self::Item>, true>;
        equal_range [V: IntoDeviceIterator<Item = Self::Item>, O: Output<Item = (usize, usize)>]
            (values: V, output: O) -> EqualRange<Self::Iterator, V::Iterator, O, Ascending<Self::Item>>;
        merge [B: IntoDeviceIterator<Item = Self::Item>, O: Output<Item = Self::Item>]
            (other: B, output: O) -> Merge<Self::Iterator, B::Iterator, O, Ascending<Self::Item>>;

        radix_sort [O: InPlace<Item = Self::Item>] (output: O) -> RadixSort<Self::Iterator, O, Whole<Self::Item>>;
        merge_sort [O: InPlace<Item = Self::Item>, F: Op<(Self::Item, Self::Item), Out = bool>]
            (output: O, less: F) -> MergeSort<Self::Iterator, O, F>;
        segmented_sort [S: IntoDeviceIterator<Item: Index>, O: InPlace<Item = Self::Item>]
            (offsets: S, output: O) -> SegmentedSort<Self::Iterator, S::Iterator, O, Whole<Self::Item>>;
        argsort [O: InPlace<Item: Index>] (output: O) -> Argsort<Self::Iterator, O>;
        top_k [O: Output<Item = Self::Item>] (output: O) -> TopK<Self::Iterator, O, Whole<Self::Item>>;
    }

    set_operations! {
        set_union: FIRST | SECOND | BOTH;
        set_intersection: BOTH;
        set_difference: FIRST;
        set_symmetric_difference: FIRST | SECOND;
    }
}

impl<I: IntoDeviceIterator> Algorithms for I {}
