//! Sorting a buffer as one does a slice.

use super::{MergeSort, RadixSort, Whole, merge_sort_in_place, radix_sort_in_place};
use crate::algorithm::feed::Itself;
use crate::memory::{Buffer, SliceMut};
use crate::op::{Op, wrapped};
use std::cmp::Ordering;
use warpiter_device::DeviceValue;
use warpiter_device::key::SortKey;
use warpiter_device::op::IsLess;

macro_rules! sorts {
    ($type:ty, $borrow:ident $(, #[doc = $example:literal])?) => {
        impl<T: DeviceValue> $type {
            /// Sorts the items, by [`radix_sort`](crate::radix_sort). Like each sort here, it is stable.
            $(#[doc = $example])?
            pub fn sort(&mut self) -> RadixSort<Itself, SliceMut<'_, T>, Whole<T>>
            where
                T: SortKey,
            {
                radix_sort_in_place(self.$borrow())
            }

            /// Sorts the items by the key that `op` takes from each.
            ///
            /// ```
            /// # use warpiter::prelude::*;
            /// # let stream = Device::best()?.stream()?;
            /// let mut x = stream.upload(&[-3i32, 1, 2])?;
            /// x.sort_by_key(op!(|v| v.abs())).run(&stream)?;
            /// assert_eq!(x.to_vec(&stream)?, [1, 2, -3]);
            /// # Ok::<(), warpiter::Error>(())
            /// ```
            pub fn sort_by_key<F: Op<(T,), Out: SortKey>>(&mut self, op: F) -> RadixSort<Itself, SliceMut<'_, T>, F> {
                radix_sort_in_place(self.$borrow()).by_key(op)
            }

            /// Sorts the items by a comparison, with [`merge_sort`](crate::merge_sort).
            ///
            /// ```
            /// # use warpiter::prelude::*;
            /// # let stream = Device::best()?.stream()?;
            /// let mut x = stream.upload(&[1u32, 3, 2])?;
            /// x.sort_by(op!(|a, b| b.cmp(&a))).run(&stream)?;
            /// assert_eq!(x.to_vec(&stream)?, [3, 2, 1]);
            /// # Ok::<(), warpiter::Error>(())
            /// ```
            pub fn sort_by<F: Op<(T, T), Out = Ordering>>(
                &mut self,
                compare: F,
            ) -> MergeSort<Itself, SliceMut<'_, T>, impl Op<(T, T), Out = bool>> {
                merge_sort_in_place(self.$borrow(), wrapped(compare, IsLess))
            }
        }
    };
}
sorts!(
    Buffer<T>,
    as_slice_mut,
    #[doc = "
```
# use warpiter::prelude::*;
# let stream = Device::best()?.stream()?;
let mut x = stream.upload(&[2i32, -3, 1])?;
x.sort().run(&stream)?;
assert_eq!(x.to_vec(&stream)?, [-3, 1, 2]);
x.sort_by_key(op!(|v| v.abs())).run(&stream)?;
assert_eq!(x.to_vec(&stream)?, [1, 2, -3]);
x.sort_by(op!(|a, b| b.cmp(&a))).run(&stream)?;
assert_eq!(x.to_vec(&stream)?, [2, 1, -3]);
# Ok::<(), warpiter::Error>(())
```"]
);
sorts!(SliceMut<'_, T>, reborrow);
