//! `for_each`.

use super::dispatch::OnCpu;
use super::storage::TempStorage;
use super::{Job, dispatch};
use crate::cpu;
use crate::error::{Error, Result};
use crate::op::Op;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::{self};
use warpiter_device::op::Point;
use warpiter_device::op::RawOp;

/// What [`for_each`] goes over: a length or a range of indices, or an array of either for coordinates.
pub trait Domain<const RANK: usize> {
    /// What the op gets: an index, or an array of coordinates.
    type Place: Point<RANK> + DeviceValue;

    #[doc(hidden)]
    fn ranges(self) -> [Range<usize>; RANK];
}

macro_rules! domains {
    ($([$($generics:tt)*] $rank:tt, |$this:ident: $type:ty| -> $place:ty $ranges:block)*) => {$(
        impl<$($generics)*> Domain<$rank> for $type {
            type Place = $place;

            fn ranges(self) -> [Range<usize>; $rank] {
                let $this = self;
                $ranges
            }
        }
    )*};
}
domains! {
    [] 1, |len: usize| -> usize { [len].ranges() }
    [] 1, |range: Range<usize>| -> usize { [range] }
    [const RANK: usize] RANK, |shape: [usize; RANK]| -> [usize; RANK] { shape.map(|extent| 0..extent) }
    [const RANK: usize] RANK, |ranges: [Range<usize>; RANK]| -> [usize; RANK] { ranges }
}

/// Calls `op` once for each index or array of coordinates in `domain`, in any order and at the same time.
///
/// The op writes through [atomics](crate::kernel::Atomic), which it captures: see [`Buffer::atomic`](crate::Buffer::atomic)
/// and [`ViewMut::atomic`](crate::ViewMut::atomic). On a GPU, neighbours along the last axis run together.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (owners, amounts) = (&stream.upload(&[1usize, 0, 1])?, &stream.upload(&[5, 7, 9])?);
/// let mut totals = stream.zeros::<i32>(2)?;
/// let cells = totals.atomic();
/// for_each(3, op!(|i| { cells[owners[i]].fetch_add(amounts[i]); })).run(&stream)?;
/// assert_eq!(totals.to_vec(&stream)?, [7, 14]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`Overflow`](crate::Error::Overflow) if the domain has more than `isize::MAX` indices.
#[doc(alias("DeviceFor", "Bulk", "ForEachInExtents", "for_each_n"))]
pub fn for_each<D: Domain<RANK>, F: Op<(D::Place,)>, const RANK: usize>(
    domain: D,
    op: F,
) -> ForEach<D::Place, F, RANK> {
    ForEach { ranges: domain.ranges(), op, place: std::marker::PhantomData }
}

/// The job of [`for_each`].
#[must_use = "a job does nothing until it is run"]
pub struct ForEach<P, F, const RANK: usize> {
    ranges: [Range<usize>; RANK],
    op: F,
    place: std::marker::PhantomData<P>,
}

opaque_debug!(ForEach [P, F, const RANK: usize] [P, F, RANK];);

impl<P: Point<RANK> + DeviceValue, F: Op<(P,)>, const RANK: usize> Job for ForEach<P, F, RANK> {
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let (extents, binder) = (self.ranges.each_ref().map(Range::len), &mut Binder::default());
        let op = binder.bind_writer(&self.op);
        if extents.contains(&0) {
            return stream.run_empty(binder);
        }
        let len = extents
            .into_iter()
            .try_fold(1usize, usize::checked_mul)
            .filter(|&len| isize::try_from(len).is_ok());
        let len = len.ok_or(Error::Overflow { what: "the number of places" })?;
        let kernel = kernel::ForEach::<P, _, RANK>::new(
            self.ranges.map(|range| range.start),
            extents,
            len,
            op,
        );
        // SAFETY: the op writes only through atomics, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel) }
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<kernel::ForEach<P, F::Raw, RANK>>()
    }
}

impl<P: Point<RANK>, F: RawOp<(P,)>, const RANK: usize> OnCpu for kernel::ForEach<P, F, RANK> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        // SAFETY: each index is below the kernel's length, and the op writes only through atomics.
        unsafe { cpu::for_each_block(self.len, &|indices| self.run_on_host(indices)) }
    }
}
