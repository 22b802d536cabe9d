//! `radix_sort`.

mod cpu;

use super::{Ends, Pairs, Whole, key_options};
use crate::algorithm::feed::{Feed, Itself, Unbroken};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::resolve_range;
use crate::op::{Op, identity, wrapped};
use crate::output::{InPlace, Output};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::ops::{Bound, RangeBounds};
use warpiter_device::desc::Desc;
use warpiter_device::kernel::sort::{self, Digits};
use warpiter_device::key::SortKey;
use warpiter_device::op::OfKey;

/// Writes the items of `input` to `output` in ascending order. Equal keys keep their order.
///
/// This is the quickest sort, for items that are or have a [`SortKey`]. Floats go by value, with -0 equal to +0
/// and every NaN last. The items move once for each byte of the key that is not the same in all of them.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (ages, names) = (stream.upload(&[41u8, 7, 41])?, stream.upload(&['a', 'b', 'c'])?);
/// let (mut sorted_ages, mut sorted_names) = (stream.zeros(3)?, stream.zeros(3)?);
/// radix_sort(&ages, &mut sorted_ages).values(&names, &mut sorted_names).descending().run(&stream)?;
/// assert_eq!(sorted_names.to_vec(&stream)?, ['a', 'c', 'b']);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as the input.
/// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for a copy of the items.
#[doc(alias("DeviceRadixSort", "SortKeys", "stable_sort"))]
pub fn radix_sort<I: IntoDeviceIterator, O: InPlace<Item = I::Item>>(
    input: I,
    output: O,
) -> RadixSort<I::Iterator, O, Whole<I::Item>> {
    RadixSort::new(input.into_device_iter(), output)
}

/// Sorts `items` where they are, as [`radix_sort`] would. [`Buffer::sort`](crate::Buffer::sort) is short for this.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (mut keys, mut values) = (stream.upload(&[2, 1, 2])?, stream.upload(&[9.0, 8.0, 7.0])?);
/// radix_sort_in_place((&mut keys, &mut values)).by_key(op!(|(key, _)| key)).run(&stream)?;
/// assert_eq!(values.to_vec(&stream)?, [8.0, 9.0, 7.0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`OutOfMemory`](crate::Error::OutOfMemory) if there is no space for a copy of the items.
pub fn radix_sort_in_place<O: InPlace>(items: O) -> RadixSort<Itself, O, Whole<O::Item>> {
    RadixSort::new(Itself, items)
}

/// The job of [`radix_sort`].
#[must_use = "a job does nothing until it is run"]
pub struct RadixSort<I, O, F> {
    pub(in crate::algorithm) ends: Ends<I, O>,
    pub(in crate::algorithm) order: Order,
    pub(in crate::algorithm) key: F,
}

opaque_debug!(RadixSort [I, O, F] [I, O, F];);

/// Which bits of the keys count, and which way.
#[derive(Clone, Copy)]
pub(in crate::algorithm) struct Order {
    bits: (Bound<usize>, Bound<usize>),
    pub(super) is_descending: bool,
}

impl Order {
    pub(super) const PLAIN: Self =
        Self { bits: (Bound::Unbounded, Bound::Unbounded), is_descending: false };

    /// The digits of keys of this width.
    pub(in crate::algorithm) fn digits(self, key_bits: u32) -> Result<Digits> {
        let bits = resolve_range(self.bits, key_bits as usize)?;
        Ok(Digits {
            begin: bits.start as u32,
            end: bits.end as u32,
            is_descending: self.is_descending,
        })
    }

    pub(super) fn with_bits(self, bits: impl RangeBounds<u32>) -> Self {
        let widened = |bound: Bound<&u32>| bound.map(|&bit| bit as usize);
        Self { bits: (widened(bits.start_bound()), widened(bits.end_bound())), ..self }
    }
}

impl<I, O: Output> RadixSort<I, O, Whole<O::Item>> {
    pub(in crate::algorithm) fn new(input: I, output: O) -> Self {
        Self { ends: Ends { input, output }, order: Order::PLAIN, key: identity() }
    }
}

impl<I, O: Output, F> RadixSort<I, O, F> {
    key_options!(RadixSort<I, O>, ends, order);

    /// Puts the greatest key first. Equal keys still keep their order.
    pub fn descending(mut self) -> Self {
        self.order.is_descending = true;
        self
    }

    /// Sorts by this range of each key's bits alone. The lowest is 0, and a tuple's last field has it.
    ///
    /// The bits are those whose unsigned order is the keys': a signed number has its top bit flipped, and
    /// a negative float all of its bits. -0 has those of +0, and a NaN has all set. A `bool` has eight.
    pub fn bits(self, bits: impl RangeBounds<u32>) -> Self {
        Self { order: self.order.with_bits(bits), ..self }
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item,)>> RadixSort<I, O, F> {
    /// Has each of `values` go to the slot of `output` that its key goes to.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (keys, mut sorted) = (stream.upload(&[2, 0, 1])?, stream.zeros(3)?);
    /// let (x, mut y) = (stream.upload(&['c', 'a', 'b'])?, stream.zeros(3)?);
    /// radix_sort(&keys, &mut sorted).values(&x, &mut y).run(&stream)?;
    /// assert_eq!(y.to_vec(&stream)?, ['a', 'b', 'c']);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`LengthMismatch`](crate::Error::LengthMismatch) when the job is run, unless `values` and `output` are as
    /// long as the keys.
    #[doc(alias("SortPairs", "sort_by_key"))]
    #[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
    pub fn values<V: IntoDeviceIterator, P: InPlace<Item = V::Item>>(
        self,
        values: V,
        output: P,
    ) -> RadixSort<Pairs<I, V::Iterator>, (O, P), impl Op<((I::Item, V::Item),), Out = F::Out>>
    {
        RadixSort {
            ends: self.ends.with_values(values, output),
            order: self.order,
            key: wrapped(self.key, OfKey),
        }
    }
}

impl<O: Output, F: Op<(O::Item,)>> RadixSort<Itself, O, F> {
    /// Moves each of `values` to the slot that its key goes to.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (mut ages, mut names) = (stream.upload(&[40, 7])?, stream.upload(&['a', 'b'])?);
    /// ages.sort().values(&mut names).run(&stream)?;
    /// assert_eq!(names.to_vec(&stream)?, ['b', 'a']);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`LengthMismatch`](crate::Error::LengthMismatch) when the job is run, unless there are as many values as keys.
    #[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
    pub fn values<P: InPlace>(
        self,
        values: P,
    ) -> RadixSort<Itself, (O, P), impl Op<((O::Item, P::Item),), Out = F::Out>> {
        RadixSort {
            ends: self.ends.with_own_values(values),
            order: self.order,
            key: wrapped(self.key, OfKey),
        }
    }
}

type Kernel<I, O, F> = sort::RadixSort<
    <I as Feed<O>>::Raw,
    <O as Output>::Raw,
    <F as Op<(<O as Output>::Item,)>>::Raw,
>;

impl<I: Feed<O>, O: InPlace, F: Op<(O::Item,), Out: SortKey>> RadixSort<I, O, F> {
    pub(in crate::algorithm) fn scratch_bytes_for(len: usize) -> usize {
        Ends::<I, O>::scratch_bytes(len, Kernel::<I, O, F>::workspace)
    }
}

impl<I: Feed<O>, O: InPlace, F: Op<(O::Item,), Out: SortKey>> Job for RadixSort<I, O, F> {
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (digits, binder) =
            (self.order.digits(Kernel::<I, O, F>::KEY_BITS)?, &mut Binder::default());
        let key = binder.bind_op(&self.key);
        let (buffers, workspace) =
            self.ends.bind((stream, storage), binder, &Unbroken, Kernel::<I, O, F>::workspace)?;
        let kernel = Kernel::<I, O, F> {
            workspace,
            buffers,
            share: 0,
            digits,
            is_in_place: I::IS_OUTPUT,
            key,
        };
        // SAFETY: `bind` found a slot and storage for each item, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.ends.len().map(Self::scratch_bytes_for)
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Kernel<I, O, F>>()
    }
}
