//! `top_k`.

mod cpu;

use super::{Ends, Pairs, Whole, key_options};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch, partial};
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, IntoDeviceIterator, Positions};
use crate::op::{Op, identity, wrapped};
use crate::output::Output;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter::Index;
use warpiter_device::kernel::sort;
use warpiter_device::key::SortKey;
use warpiter_device::op::OfKey;

/// Fills `output` with the greatest items of `input`, from the greatest down. Of equal keys the first win.
///
/// The result is the start of what a descending [`radix_sort`](crate::radix_sort) gives, in about the time that
/// it takes to read the input once.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let scores = stream.upload(&[0.1, 0.7, 0.2, 0.7])?;
/// let (mut best, mut places) = (stream.zeros(3)?, stream.zeros::<u32>(3)?);
/// top_k(&scores, &mut best).indices(&mut places).run(&stream)?;
/// assert_eq!(best.to_vec(&stream)?, [0.7, 0.7, 0.2]);
/// assert_eq!(places.to_vec(&stream)?, [1, 3, 2]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`TooShort`](crate::Error::TooShort) if the output is longer than the input.
#[doc(alias("DeviceTopK", "MaxKeys"))]
pub fn top_k<I: IntoDeviceIterator, O: Output<Item = I::Item>>(
    input: I,
    output: O,
) -> TopK<I::Iterator, O, Whole<I::Item>> {
    TopK {
        ends: Ends { input: input.into_device_iter(), output },
        is_descending: true,
        key: identity(),
    }
}

/// The job of [`top_k`].
#[must_use = "a job does nothing until it is run"]
pub struct TopK<I, O, F, const SORTED: bool = true> {
    pub(in crate::algorithm) ends: Ends<I, O>,
    pub(in crate::algorithm) is_descending: bool,
    pub(in crate::algorithm) key: F,
}

opaque_debug!(TopK [I, O, F, const SORTED: bool] [I, O, F, SORTED];);

impl<I, O: Output, F, const SORTED: bool> TopK<I, O, F, SORTED> {
    key_options!(TopK<I, O; SORTED>, ends, is_descending);

    /// Takes the least items instead, from the least up.
    pub fn ascending(self) -> Self {
        Self { is_descending: false, ..self }
    }

    /// Writes the same items in any order, which can differ from run to run. That is quicker for more than a few thousand.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (scores, mut best) = (stream.upload(&[3, 9, 1, 7])?, stream.zeros(2)?);
    /// top_k(&scores, &mut best).unsorted().run(&stream)?;
    /// assert_eq!(best.iter().sum().run(&stream)?, 16);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn unsorted(self) -> TopK<I, O, F, false> {
        TopK { ends: self.ends, is_descending: self.is_descending, key: self.key }
    }
}

#[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
impl<I: DeviceIterator, O, F: Op<(I::Item,)>, const SORTED: bool> TopK<I, O, F, SORTED> {
    /// Writes those of `values` that belong to the chosen keys to `output` too.
    pub fn values<V: IntoDeviceIterator, P: Output<Item = V::Item>>(
        self,
        values: V,
        output: P,
    ) -> TopK<Pairs<I, V::Iterator>, (O, P), impl Op<((I::Item, V::Item),), Out = F::Out>, SORTED>
    {
        let Self { ends, is_descending, key } = self;
        TopK { ends: ends.with_values(values, output), is_descending, key: wrapped(key, OfKey) }
    }

    /// Writes the chosen items' indices to `output` too. For those alone, give the job a
    /// [`DiscardIterator`](crate::DiscardIterator) for the items.
    pub fn indices<P: Output<Item: Index>>(
        self,
        output: P,
    ) -> TopK<
        Pairs<I, Positions<P::Item>>,
        (O, P),
        impl Op<((I::Item, P::Item),), Out = F::Out>,
        SORTED,
    > {
        self.values(Positions::default(), output)
    }
}

type Kernel<I, O, F, const SORTED: bool> = sort::TopK<
    <I as DeviceIterator>::Raw,
    <O as Output>::Raw,
    <F as Op<(<I as DeviceIterator>::Item,)>>::Raw,
    SORTED,
>;

impl<
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item,), Out: SortKey>,
    const SORTED: bool,
> TopK<I, O, F, SORTED>
{
    /// The most items that there can be, and the number of slots.
    fn lens(&self) -> Result<(usize, usize)> {
        let (input, k) = (self.ends.input.extent()?, self.ends.output.extent()?.len()?);
        match input.len()? {
            len if len > Kernel::<I, O, F, SORTED>::MOST_ITEMS => {
                Err(Error::Overflow { what: "the number of items" })
            }
            len if len < k => Err(Error::TooShort { asked: k, len }),
            len => Ok((len, k)),
        }
    }
}

impl<
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item,), Out: SortKey>,
    const SORTED: bool,
> Job for TopK<I, O, F, SORTED>
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let ((len, k), binder) = (self.lens()?, &mut Binder::default());
        let usage =
            partial::usage(stream, &self.ends.output, k, |binder| self.ends.input.bind(binder));
        let kernel = Kernel::<I, O, F, SORTED> {
            workspace: std::ptr::null_mut(),
            len,
            k,
            capacity: 0,
            input: self.ends.input.bind(binder),
            output: self.ends.output.bind(binder, usage),
            key: binder.bind_op(&self.key),
            is_descending: self.is_descending,
        };
        // SAFETY: `lens` found at least `k` items, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, storage, kernel) }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.lens().map(|(len, k)| Kernel::<I, O, F, SORTED>::workspace(len, k).storage_bytes())
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Kernel<I, O, F, SORTED>>()
    }
}
