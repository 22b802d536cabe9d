//! `redistribute`.

use super::pipeline::{Block, move_blocks};
use super::{check_axis, slab};
use crate::algorithm::Job;
use crate::algorithm::over::{Collective, Over, id};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::{Transform, transform};
use crate::error::{Error, Result};
use crate::iter::{IntoDeviceIterator, Sliceable};
use crate::memory::ViewMut;
use crate::runtime::Stream;
use crate::util::opaque_debug;
use crate::world::{Call, Communicator, starts};
use std::ops::Range;
use warpiter_device::desc::Desc;

/// A chunk has about so many bytes for each rank, since shorter messages do not fill a link.
const MESSAGE_BYTES: usize = 2 << 20;
const MOST_CHUNKS: usize = 16;

/// Moves an array that the ranks share along axis `from` to their `target`s, which share it along axis `to`.
///
/// Each rank's `source` has all of the other axes, and any extent along `from`; likewise its `target`. The ranks' parts follow
/// each other in rank order. Both can have any strides, so a permuted target also transposes, and the source can have a `map` or a
/// `cast`. If the two axes are the same, the job just moves the cuts. Each item is sent at most once, and the job waits.
///
/// ```
/// # use warpiter::prelude::*;
/// let world = Communicator::from_env()?;
/// let (stream, n) = (world.device().stream()?, world.size());
/// // Each rank has 2 rows of a matrix, and gets 3 columns, which it keeps one after another.
/// let rows = stream.full(2 * 3 * n, 1.0f32)?;
/// let mut columns = stream.zeros::<f32>(3 * 2 * n)?;
/// let halved = rows.shaped(&[2, 3 * n])?.iter().map(op!(|v| v / 2.0));
/// let target = columns.shaped_mut(&[3, 2 * n])?.permute(&[1, 0])?;
/// redistribute(halved, 0, target, 1, &world).run(&stream)?;
/// assert_eq!(columns.to_vec(&stream)?, vec![0.5; 6 * n]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`BadAxis`](crate::Error::BadAxis) for an axis that the arrays do not have, [`ShapeMismatch`](crate::Error::ShapeMismatch) if
/// the sources and the targets do not make the same whole, and those of any job [`over`](Job::over) ranks.
#[doc(alias("alltoall", "all_to_all", "reshard"))]
pub fn redistribute<'a, S: IntoDeviceIterator<Iterator: Sliceable>>(
    source: S,
    from: usize,
    target: ViewMut<'a, S::Item>,
    to: usize,
    world: &'a Communicator,
) -> Over<'a, Redistribute<'a, S::Iterator>> {
    Over { job: Redistribute { source: source.into_device_iter(), from, target, to }, world }
}

/// The job of [`redistribute`].
pub struct Redistribute<'a, S: Sliceable> {
    source: S,
    from: usize,
    target: ViewMut<'a, S::Item>,
    to: usize,
}

opaque_debug!(Redistribute ['a, S: Sliceable] ['a, S];);

impl<S: Sliceable> Redistribute<'_, S> {
    /// The shapes of the source and the target.
    fn shapes(&self) -> Result<[Vec<usize>; 2]> {
        let (from, to) =
            (self.source.extent()?.shape()?.to_vec(), self.target.layout().shape().to_vec());
        check_axis(self.from, &from).and(check_axis(self.to, &to))?;
        if from.len() == to.len() { Ok([from, to]) } else { Err(Error::ShapeMismatch { from, to }) }
    }
}

/// The shape that the ranks' parts make along an axis, and where each starts.
fn whole<'a>(
    shapes: impl Iterator<Item = &'a [usize]> + Clone,
    axis: usize,
) -> Result<(Vec<usize>, Vec<usize>)> {
    let starts = starts(shapes.clone().map(|shape| shape[axis]))?;
    let mut wholes = shapes
        .map(|shape| [&shape[..axis], &starts[starts.len() - 1..], &shape[axis + 1..]].concat());
    let first = wholes.next().unwrap_or_default();
    match wholes.find(|other| *other != first) {
        Some(other) => Err(Error::ShapeMismatch { from: other, to: first }),
        None => Ok((first, starts)),
    }
}

/// What two blocks of the whole have in common, counted from the start of the first.
fn overlap(own: &[Range<usize>], other: &[Range<usize>]) -> Vec<Range<usize>> {
    let within = |own: &Range<usize>, at: usize| at.clamp(own.start, own.end) - own.start;
    own.iter()
        .zip(other)
        .map(|(own, other)| within(own, other.start)..within(own, other.end))
        .collect()
}

impl<'a, S: Sliceable> Collective for Redistribute<'a, S> {
    type Outcome = ();

    fn alone(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        self.shapes().and_then(|_| transform(self.source, self.target).run(stream))
    }

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let (own, rank, ranks) = (self.shapes()?, call.world.rank(), call.world.size());
        let axes = own[0].len();
        call.identify(
            "redistribute",
            &[id::<S::Item>(), axes as u128, self.from as u128, self.to as u128],
        );
        let all = call.share(&own.concat())?;
        let (shape, sources) =
            call.agreed(whole(all.iter().map(|theirs| &theirs[..axes]), self.from))?;
        let (wanted, targets) =
            call.agreed(whole(all.iter().map(|theirs| &theirs[axes..]), self.to))?;
        if shape != wanted {
            return call.agreed(Err(Error::ShapeMismatch { from: shape, to: wanted }));
        }
        let source = |rank: usize| slab(&shape, self.from, sources[rank]..sources[rank + 1]);
        let target = |rank: usize| slab(&shape, self.to, targets[rank]..targets[rank + 1]);
        let blocks = |own: Vec<Range<usize>>, theirs: &dyn Fn(usize) -> Vec<Range<usize>>| {
            let blocks =
                (0..ranks).map(|peer| Block { peer, ranges: overlap(&own, &theirs(peer)) });
            blocks.filter(|block| !block.ranges.iter().any(Range::is_empty)).collect()
        };
        let (sends, receives) = (blocks(source(rank), &target), blocks(target(rank), &source));
        let largest =
            all.iter().map(|theirs| theirs[..axes].iter().product::<usize>()).max().unwrap_or(0);
        let chunks = (largest.saturating_mul(size_of::<S::Item>()) / ranks / MESSAGE_BYTES)
            .clamp(1, MOST_CHUNKS);
        // SAFETY: all ranks have worked their blocks and the chunks out from the same shapes, and the borrows keep the arrays apart.
        unsafe { move_blocks(call, (&self.source, sends), (&self.target, receives), chunks) }
    }

    fn local_kernels() -> Vec<&'static Desc> {
        Transform::<S, ViewMut<'a, S::Item>>::kernels()
    }
}
