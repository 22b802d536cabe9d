//! `merge`.

mod cpu;

use super::search::Ascending;
use super::storage::TempStorage;
use super::{Job, dispatch, partial};
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::op::{Op, ascending};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::{self};

/// Merges two sorted inputs into one. Of equal items, `a`'s come first.
///
/// Floats are in the order of [`radix_sort`](crate::radix_sort), also in tuples, arrays and options.
/// If an input is not sorted, each slot gets some item of the inputs. To merge pairs, zip them and
/// compare their keys with [`by`](Merge::by).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (a, b, mut both) = (stream.upload(&[1, 4])?, stream.upload(&[2, 3, 5])?, stream.zeros(5)?);
/// merge(&a, &b, &mut both).run(&stream)?;
/// assert_eq!(both.to_vec(&stream)?, [1, 2, 3, 4, 5]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`LengthMismatch`](crate::Error::LengthMismatch) if the output is not as long as both inputs together.
#[doc(alias("DeviceMerge", "MergeKeys", "merge_by_key"))]
pub fn merge<A, B, O>(
    a: A,
    b: B,
    output: O,
) -> Merge<A::Iterator, B::Iterator, O, Ascending<A::Item>>
where
    A: IntoDeviceIterator,
    B: IntoDeviceIterator<Item = A::Item>,
    O: Output<Item = A::Item>,
{
    Merge { a: a.into_device_iter(), b: b.into_device_iter(), output, less: ascending() }
}

/// The job of [`merge`].
#[must_use = "a job does nothing until it is run"]
pub struct Merge<A, B, O, F> {
    a: A,
    b: B,
    output: O,
    less: F,
}

opaque_debug!(Merge [A, B, O, F] [A, B, O, F];);

impl<A: DeviceIterator, B, O, F> Merge<A, B, O, F> {
    /// Has `less`, in place of `<` and the sorts' order of floats, say whether one item comes before another.
    pub fn by<G: Op<(A::Item, A::Item), Out = bool>>(self, less: G) -> Merge<A, B, O, G> {
        Merge { a: self.a, b: self.b, output: self.output, less }
    }
}

impl<A, B, O, F> Job for Merge<A, B, O, F>
where
    A: DeviceIterator,
    B: DeviceIterator<Item = A::Item>,
    O: Output<Item = A::Item>,
    F: Op<(A::Item, A::Item), Out = bool>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let ([a, b], binder) = ([self.a.extent()?, self.b.extent()?], &mut Binder::default());
        let lens = [a.len()?, b.len()?];
        let both = Extent::flat(lens[0] + lens[1]);
        let both = if a.is_bounded() || b.is_bounded() { both.bounded() } else { both };
        both.filling(self.output.extent()?)?.len()?;
        let usage = if both.is_bounded() {
            partial::usage_of_range(stream, &self.output, || {
                let from_a = partial::len_of(lens[0], |binder| self.a.bind(binder));
                Ok(0..from_a + partial::len_of(lens[1], |binder| self.b.bind(binder)))
            })
        } else {
            Usage::All
        };
        let kernel = kernel::Merge {
            lens,
            tiles: 1,
            a: self.a.bind(binder),
            b: self.b.bind(binder),
            output: self.output.bind(binder, usage),
            less: binder.bind_op(&self.less),
        };
        // SAFETY: `filling` found a slot for each item of both inputs, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<kernel::Merge<A::Raw, B::Raw, O::Raw, F::Raw>>()
    }
}
