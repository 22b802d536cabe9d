//! Joins over ranks.
//!
//! The right rows are sorted by their keys' hashes, and each rank holds an equal share, however many rows have one key. For a join,
//! a rank asks once for each of its left keys' hashes, and then joins locally with the rows that come back.

use super::lookup::ranges;
use super::{Collective, Over, id};
use crate::algorithm::Job;
use crate::algorithm::collect::length;
use crate::algorithm::index::{BuildIndex, HashIndex};
use crate::algorithm::scan::exclusive_scan;
use crate::algorithm::search::{equal_range, lower_bound, upper_bound};
use crate::algorithm::sort::radix_sort;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::{CountingIterator, DeviceIterator, IntoDeviceIterator, Lent};
use crate::memory::Buffer;
use crate::op::{Request, Sum, builtin};
use crate::runtime::{Mode, Stream};
use crate::util::opaque_debug;
use crate::world::{Call, Communicator};
use warpiter_device::desc::Desc;
use warpiter_device::kernel::ranks::{InRange, Renumber, Scramble};
use warpiter_device::key::SortKey;

/// One rank's part of the index of a column that many ranks share. `HashIndex::build(keys).over(&world)` makes it.
///
/// ```
/// # use warpiter::prelude::*;
/// let world = Communicator::from_env()?;
/// let stream = world.device().stream()?;
/// let (left, right) = (stream.upload(&[7, 8])?, stream.upload(&[8, 9, 8])?);
/// let index = HashIndex::build(&right).over(&world).run(&stream)?;
/// let pairs = index.join(&left).over(&world).run(&stream)?;
/// assert_eq!(pairs.len(), 2 * world.size());
/// # Ok::<(), warpiter::Error>(())
/// ```
pub struct SpreadIndex<K: SortKey>(Part<K>);

enum Part<K: SortKey> {
    Whole(HashIndex<K>),
    Share(Share<K>),
}

/// Some rows, in the order of their hashes and then of their positions.
struct Share<K> {
    hashes: Buffer<u64>,
    keys: Buffer<K>,
    rows: Buffer<usize>,
    /// The first and the last hash of each rank. An empty rank has the first above the last.
    fences: Vec<[u64; 2]>,
}

const OTHER_WORLD: Error = Error::WrongOwner { what: "index", owner: "communicator" };

/// A join with a [`SpreadIndex`], which is run [`over`](Self::over) the ranks that have built that.
#[must_use = "a job does nothing until it is run"]
pub struct JoinAcross<'a, K: SortKey, I, const KEEPS_ALL: bool> {
    index: &'a SpreadIndex<K>,
    keys: I,
}

opaque_debug! {
    SpreadIndex [K: SortKey] [K];
    JoinAcross ['a, K: SortKey, I, const A: bool] ['a, K, I, A];
}

impl<K: SortKey> SpreadIndex<K> {
    /// The pairs of [`HashIndex::join`] for this rank's `keys`, in a new buffer. Both positions count over all ranks.
    pub fn join<I: IntoDeviceIterator<Item = K>>(
        &self,
        keys: I,
    ) -> JoinAcross<'_, K, I::Iterator, false> {
        JoinAcross { index: self, keys: keys.into_device_iter() }
    }

    /// As [`join`](Self::join), with the pairs of [`HashIndex::left_join`].
    pub fn left_join<I: IntoDeviceIterator<Item = K>>(
        &self,
        keys: I,
    ) -> JoinAcross<'_, K, I::Iterator, true> {
        JoinAcross { index: self, keys: keys.into_device_iter() }
    }
}

impl<K: SortKey, I: DeviceIterator<Item = K>> Collective for BuildIndex<I> {
    type Outcome = SpreadIndex<K>;

    fn alone(self, stream: &Stream, _: TempStorage<'_>) -> Result<SpreadIndex<K>> {
        Ok(SpreadIndex(Part::Whole(self.run(stream)?)))
    }

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<SpreadIndex<K>> {
        let (stream, rank, ranks) = (call.stream, call.world.rank(), call.world.size());
        let offsets = call.identify("index", &[id::<K>()]).offsets(length(&self.0, stream)?)?;
        let len = offsets[ranks] / ranks + usize::from(rank < offsets[ranks] % ranks);
        // SAFETY: the sort writes every slot, and if it fails the buffers are dropped.
        let (mut hashes, mut keys, mut rows) = unsafe {
            (
                Buffer::uninit(stream, len)?,
                Buffer::uninit(stream, len)?,
                Buffer::uninit(stream, len)?,
            )
        };
        radix_sort(Lent(&self.0).map(builtin::<_, Scramble>()), &mut hashes)
            .values(Lent(&self.0).zip(CountingIterator::new(offsets[rank])), (&mut keys, &mut rows))
            .together(call, None)?;
        let ends =
            if len == 0 { [1, 0] } else { [hashes.get(0, stream)?, hashes.get(len - 1, stream)?] };
        let fences = call.share(&ends.map(|hash| hash as usize))?;
        let fences = fences.iter().map(|theirs| [theirs[0] as u64, theirs[1] as u64]).collect();
        Ok(SpreadIndex(Part::Share(Share { hashes, keys, rows, fences })))
    }

    fn local_kernels() -> Vec<&'static Desc> {
        Self::kernels()
    }
}

impl<K: SortKey> Share<K> {
    /// The keys and the positions of all ranks' rows that have the hash of one of `keys`. Those of one key are in order.
    fn fetch(
        &self,
        call: &mut Call<'_>,
        keys: impl DeviceIterator<Item = K>,
    ) -> Result<(Buffer<K>, Buffer<usize>)> {
        let (stream, ranks) = (call.stream, self.fences.len());
        let (asked, askers) = {
            let wanted =
                keys.map(builtin::<_, Scramble>()).distinct().sorted().to_buffer().run(stream)?;
            let fences = |side: usize| {
                stream.upload(&self.fences.iter().map(|ends| ends[side]).collect::<Vec<_>>())
            };
            let (mut starts, mut ends) = (stream.zeros(ranks)?, stream.zeros(ranks)?);
            lower_bound(&wanted, &fences(0)?, &mut starts).run(stream)?;
            upper_bound(&wanted, &fences(1)?, &mut ends).run(stream)?;
            let parts = starts.to_vec(stream)?.into_iter().zip(ends.to_vec(stream)?);
            call.deal(
                wanted.as_slice(),
                &parts.map(|(start, end)| start..end.max(start)).collect::<Vec<_>>(),
            )?
        };
        let (mut found, mut before) = (stream.zeros(asked.len())?, stream.zeros(asked.len() + 1)?);
        equal_range(&self.hashes, &asked, &mut found).run(stream)?;
        drop(asked);
        exclusive_scan(found.iter().map(builtin::<_, InRange>()), &mut before, Sum, 0)
            .run(stream)?;
        let cuts = ranges(&before.iter().gather(&stream.upload(&askers)?).to_vec().run(stream)?);
        drop(before);
        let places = found
            .iter()
            .expand(builtin::<_, InRange>())
            .map(builtin::<_, InRange>())
            .to_buffer()
            .run(stream)?;
        drop(found);
        let keys = call
            .deal(self.keys.iter().gather(&places).to_buffer().run(stream)?.as_slice(), &cuts)?
            .0;
        Ok((
            keys,
            call.deal(self.rows.iter().gather(&places).to_buffer().run(stream)?.as_slice(), &cuts)?
                .0,
        ))
    }
}

macro_rules! joins {
    ($($method:ident, $keeps_all:literal, $right:ty;)*) => {$(
        impl<K: SortKey, I: DeviceIterator<Item = K>> Collective for JoinAcross<'_, K, I, $keeps_all> {
            type Outcome = Buffer<(usize, $right)>;

            fn alone(self, stream: &Stream, _: TempStorage<'_>) -> Result<Self::Outcome> {
                let Part::Whole(index) = &self.index.0 else { return Err(OTHER_WORLD) };
                index.$method(self.keys).to_buffer().run(stream)
            }

            fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<Self::Outcome> {
                let (share, stream) = match &self.index.0 {
                    Part::Share(share) if share.fences.len() == call.world.size() => (share, call.stream),
                    _ => return Err(OTHER_WORLD),
                };
                let marks: Vec<_> = share.fences.as_flattened().iter().map(|&hash| hash.into()).collect();
                let offsets = call.identify(stringify!($method), &marks).offsets(length(&self.keys, stream)?)?;
                let (keys, rows) = share.fetch(call, Lent(&self.keys))?;
                let (index, first) = (HashIndex::build(&keys).run(stream)?, offsets[call.world.rank()]);
                let renumber = |request: Request<'_, ((usize, $right),)>| {
                    request.answer_with(|binder| Renumber { first, rows: rows.as_slice().bind(binder, Mode::Read) })
                };
                index.$method(self.keys).map(renumber).to_buffer().run(stream)
            }

            fn local_kernels() -> Vec<&'static Desc> {
                Vec::new()
            }
        }
    )*};
}
joins! {
    join, false, usize;
    left_join, true, Option<usize>;
}

impl<K: SortKey, I, const KEEPS_ALL: bool> JoinAcross<'_, K, I, KEEPS_ALL> {
    /// See [`Job::over`].
    pub fn over(self, world: &Communicator) -> Over<'_, Self> {
        Over { job: self, world }
    }
}
