//! `top_k`.

use super::super::{Job, opaque_debug, partial};
use super::{ALIGNMENT, Ends, Pairs, Whole, key_options};
use crate::backend::cpu;
use crate::bind::Binder;
use crate::op::{identity, wrapped};
use crate::stream::Lent;
use crate::{
    CountingIterator, DeviceIterator, Error, IntoDeviceIterator, Op, Output, Result, Stream,
};
use warpiter_device::desc::Desc;
use warpiter_device::iter::Index;
use warpiter_device::kernel::{Entry, sort};
use warpiter_device::key::SortKey;
use warpiter_device::op::OfKey;

/// Fills `output` with the greatest items of `input`, from the greatest down. Of equal keys the first win.
///
/// That is the start of what a descending [`radix_sort`](crate::radix_sort) gives, in about the time that
/// it takes to read the input once. It is an error if the output is longer than the input.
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
pub struct TopK<I, O, F> {
    ends: Ends<I, O>,
    is_descending: bool,
    key: F,
}

opaque_debug!(TopK [I, O, F] [I, O, F];);

impl<I, O: Output, F> TopK<I, O, F> {
    key_options!(TopK<I, O>, ends, is_descending);

    /// Takes the least items instead, from the least up.
    pub fn ascending(self) -> Self {
        Self { is_descending: false, ..self }
    }
}

#[expect(clippy::type_complexity, reason = "it is this job, for pairs")]
impl<I: DeviceIterator, O, F: Op<(I::Item,)>> TopK<I, O, F> {
    /// Writes those of `values` that belong to the chosen keys to `output` too.
    pub fn values<V: IntoDeviceIterator, P: Output<Item = V::Item>>(
        self,
        values: V,
        output: P,
    ) -> TopK<Pairs<I, V::Iterator>, (O, P), impl Op<((I::Item, V::Item),), Out = F::Out>> {
        let Self { ends, is_descending, key } = self;
        TopK { ends: ends.with_values(values, output), is_descending, key: wrapped(key, OfKey) }
    }

    /// Writes the chosen items' indices to `output` too. For those alone, give the job a
    /// [`DiscardIterator`](crate::DiscardIterator) for the items.
    pub fn indices<P: Output<Item: Index>>(
        self,
        output: P,
    ) -> TopK<
        Pairs<I, CountingIterator<P::Item>>,
        (O, P),
        impl Op<((I::Item, P::Item),), Out = F::Out>,
    > {
        self.values(CountingIterator::new(P::Item::default()), output)
    }
}

type Kernel<I, O, F> = sort::TopK<
    <I as DeviceIterator>::Raw,
    <O as Output>::Raw,
    <F as Op<(<I as DeviceIterator>::Item,)>>::Raw,
>;

impl<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item,), Out: SortKey>> TopK<I, O, F> {
    /// The most items that there can be, and the number of slots.
    fn lens(&self) -> Result<(usize, usize)> {
        let (input, k) = (self.ends.input.extent()?, self.ends.output.extent()?.len()?);
        match input.len()? {
            len if len > Kernel::<I, O, F>::MOST_ITEMS => {
                Err(Error::Overflow { what: "the number of items" })
            }
            len if len < k => Err(Error::TooShort { asked: k, len }),
            len => Ok((len, k)),
        }
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>, F: Op<(I::Item,), Out: SortKey>> Job
    for TopK<I, O, F>
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        self.run_with(stream, None)
    }

    fn run_with(self, stream: &Stream, lent: Lent<'_>) -> Result<()> {
        let ((len, k), binder) = (self.lens()?, &mut Binder::default());
        let usage =
            partial::usage(stream, &self.ends.output, k, |binder| self.ends.input.bind(binder));
        let mut kernel = Kernel::<I, O, F> {
            workspace: std::ptr::null_mut(),
            len,
            k,
            room: 0,
            input: self.ends.input.bind(binder),
            output: self.ends.output.bind(binder, usage),
            key: binder.bind_op(&self.key),
            is_descending: self.is_descending,
        };
        // SAFETY: the lengths were checked, `binder` lists all of the memory, and the grid is the plan's.
        unsafe {
            if stream.is_cpu() {
                return stream.run_on_host(binder, move || cpu::top_k(&kernel));
            }
            let zeroed = Kernel::<I, O, F>::workspace(len, k).zeroed;
            kernel.workspace =
                stream.scratch(binder, lent, self.scratch_bytes()?, [ALIGNMENT, zeroed])?;
            stream.launch(binder, |grid| kernel.plan(grid.resident))
        }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.lens().map(|(len, k)| Kernel::<I, O, F>::workspace(len, k).bytes + ALIGNMENT)
    }

    fn kernels() -> Vec<&'static Desc> {
        vec![Entry::<Kernel<I, O, F>>::DESC]
    }
}
