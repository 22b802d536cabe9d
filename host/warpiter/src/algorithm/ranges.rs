//! `Ranges`: segments with separate starts and ends.

use super::Job;
use super::feed::Unbroken;
use super::scan::{Scan, exclusive_scan};
use super::search::{Search, upper_bound};
use super::storage::TempStorage;
use super::transform::{Transform, transform};
use crate::error::{Error, Result};
use crate::iter::{
    BufferIterator, CountingIterator, DeviceIterator, IntoDeviceIterator, Lent, Through,
    ZipIterator,
};
use crate::memory::{Buffer, Slice, SliceMut};
use crate::op::{Builtin, Request, builtin};
use crate::runtime::Stream;
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{Index, PositionInRanges, StartAndLength};
use warpiter_device::kernel::scan::EXCLUSIVE;
use warpiter_device::op::{AddSaturating, Ascending};

/// Segments that each have a start and an end of their own. They can leave gaps, overlap, and come in any order.
///
/// A gather at [`positions`](Self::positions) lays their items end to end, and [`offsets`](Self::offsets) then gives any job
/// over segments their limits. A scatter to the same positions puts results back. The ranges take up to 32 bytes each.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (starts, ends) = (stream.upload(&[4u32, 0])?, stream.upload(&[6u32, 3])?);
/// let ranges = Ranges::build(&starts, &ends).run(&stream)?;
/// let mut x = stream.upload(&[3, 1, 2, 99, 20, 10])?;
/// let segments = || x.iter().gather(ranges.positions()).segments(ranges.offsets());
/// assert_eq!(segments().sum().to_vec().run(&stream)?, [30, 6]);
///
/// let sorted = segments().sort().to_buffer().run(&stream)?;
/// transform(&sorted, PermutationOutputIterator::new(&mut x, ranges.positions())).run(&stream)?;
/// assert_eq!(x.to_vec(&stream)?, [1, 2, 3, 99, 10, 20]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[doc(alias("begin_offsets", "end_offsets"))]
#[derive(Debug)]
pub struct Ranges {
    starts: Buffer<usize>,
    offsets: Buffer<usize>,
    /// See [`PositionInRanges`].
    landmarks: Buffer<usize>,
    shift: u32,
    total: usize,
}

/// The job of [`Ranges::build`]. It waits for the total length.
#[must_use = "a job does nothing until it is run"]
pub struct BuildRanges<S, E>(S, E);

opaque_debug!(BuildRanges [S, E] [S, E];);

impl Ranges {
    /// Makes the ranges `starts[i]..ends[i]`.
    ///
    /// # Errors
    /// [`LengthMismatch`](crate::Error::LengthMismatch) unless each start has an end,
    /// [`BadOffsets`](crate::Error::BadOffsets) if an end is before its start or either is negative, and
    /// [`Overflow`](crate::Error::Overflow) if the lengths add up to more than `isize::MAX`.
    pub fn build<S: IntoDeviceIterator<Item: Index>, E: IntoDeviceIterator<Item: Index>>(
        starts: S,
        ends: E,
    ) -> BuildRanges<S::Iterator, E::Iterator> {
        BuildRanges(starts.into_device_iter(), ends.into_device_iter())
    }

    /// Each position of the first range, then each of the second, and so on.
    pub fn positions(&self) -> impl DeviceIterator<Item = usize> + Copy {
        let position = move |request: Request<'_, (usize,)>| {
            request.answer_with(|binder| PositionInRanges {
                starts: self.starts.iter().bind(binder),
                offsets: self.offsets.iter().bind(binder),
                landmarks: self.landmarks.iter().bind(binder),
                shift: self.shift,
            })
        };
        CountingIterator::new(0).take(self.total).map(position)
    }

    /// Where each range starts among the [`positions`](Self::positions), and then their number.
    pub fn offsets(&self) -> Slice<'_, usize> {
        self.offsets.as_slice()
    }
}

type Slots<'a> = SliceMut<'a, usize>;
type Add = Builtin<(usize, usize), AddSaturating>;

impl<S: DeviceIterator<Item: Index>, E: DeviceIterator<Item: Index>> Job for BuildRanges<S, E> {
    type Output = Ranges;

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<Ranges> {
        stream.refuse_wait()?;
        self.0.extent()?.matching(self.1.extent()?)?;
        let pairs = Lent(&self.0).zip(Lent(&self.1));
        let count = pairs.extent()?.len()?;
        // Past a count on the device, the ranges stay empty.
        let (mut starts, mut lengths) = (stream.zeros(count)?, stream.zeros(count)?);
        transform(
            pairs.map(builtin::<_, StartAndLength>()),
            (starts.as_slice_mut(), lengths.as_slice_mut()),
        )
        .run(stream)?;
        let mut offsets = stream.unfilled(count + 1)?;
        exclusive_scan(lengths.iter(), offsets.as_slice_mut(), builtin() as Add, 0).run(stream)?;
        let total: usize = offsets.get(count, stream)?;
        isize::try_from(total)
            .map_err(|_| Error::Overflow { what: "the number of items in ranges" })?;
        // There are one or two landmarks for each range, so a search between two takes few steps.
        let shift = (total / count.max(1)).max(1).ilog2();
        let mut landmarks = stream.unfilled((total >> shift) + 2)?;
        let numbers = CountingIterator::with_step(0, 1 << shift);
        upper_bound(offsets.slice(1..)?.iter(), numbers, landmarks.as_slice_mut()).run(stream)?;
        Ok(Ranges { starts, offsets, landmarks, shift, total })
    }

    fn kernels() -> Vec<&'static Desc> {
        type Read<'a> = BufferIterator<'a, usize>;
        [
            Transform::<
                Through<ZipIterator<(Lent<'_, S>, Lent<'_, E>)>, StartAndLength>,
                (Slots<'_>, Slots<'_>),
            >::kernels(),
            Scan::<Read<'_>, Slots<'_>, Add, Unbroken, EXCLUSIVE>::kernels(),
            Search::<
                Read<'_>,
                CountingIterator<usize>,
                Slots<'_>,
                Builtin<(usize, usize), Ascending>,
                true,
            >::kernels(),
        ]
        .concat()
    }
}
