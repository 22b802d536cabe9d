//! Jobs that move blocks of an array between ranks. The typed jobs move its bytes, which are one more axis.

use super::Ranks;
use crate::error::refuse;
use crate::jobs::duplicate;
use crate::{Array, Result, Stream};
use warpiter::bindings::Span;
use warpiter::bounds::Collective;
use warpiter::job::Over;
use warpiter::{Communicator, Job};

fn bytes(array: &Array) -> Result<Span> {
    let (span, shape) = (array.span.split(1)?, [array.shape(), &[array.dtype.bytes()]].concat());
    Ok(span.with(span.layout().reshape(&shape)?))
}

/// An axis, which counts from the end if it is negative.
fn axis_of(array: &Array, axis: isize) -> Result<usize> {
    let rank = array.shape().len();
    match usize::try_from(if axis < 0 { axis + rank as isize } else { axis }) {
        Ok(axis) if axis < rank => Ok(axis),
        _ => refuse!(Value, "there is no axis {axis} in an array of {rank}"),
    }
}

/// Has `job` run with a way to end it, alone or among ranks that must have this array's type.
fn run(
    world: &Communicator,
    stream: &Stream,
    array: &Array,
    job: impl FnOnce(Ending<'_, '_, '_, '_>) -> Result<()>,
) -> Result<()> {
    if world.size() == 1 {
        return job(Ending::Alone(stream));
    }
    Ranks::run(world, stream, |ranks| {
        ranks.identify("blocks", None, &[&array.dtype.tree()]);
        job(Ending::Among(ranks))
    })
}

enum Ending<'e, 'r, 'a, 'b> {
    Alone(&'e Stream),
    Among(&'e mut Ranks<'r, 'a, 'b>),
}

impl Ending<'_, '_, '_, '_> {
    fn with<J: Collective<Outcome = ()>>(self, job: Over<'_, J>) -> Result<()> {
        Ok(match self {
            Self::Alone(stream) => job.run(stream.get()?),
            Self::Among(ranks) => ranks.rounds.finish(job),
        }?)
    }
}

/// See [`warpiter::redistribute`]. The arrays have one type.
pub fn redistribute(
    stream: &Stream,
    world: &Communicator,
    (source, from): (&Array, isize),
    (target, to): (&Array, isize),
) -> Result<()> {
    run(world, stream, target, |ending| {
        target.check_output().and(source.check_device(stream)).and(target.check_device(stream))?;
        if source.dtype != target.dtype {
            refuse!(
                Type,
                "`redistribute` does not convert {} to {}: use a transform",
                source.dtype,
                target.dtype
            );
        }
        let (from, to) = (axis_of(source, from)?, axis_of(target, to)?);
        let source =
            if source.may_overlap(target) { duplicate(stream, source)? } else { source.clone() };
        let (source, target) = (bytes(&source)?, bytes(target)?);
        // SAFETY: whoever made the arrays vouched for them, they are apart, and any bits are bytes.
        ending.with(unsafe {
            warpiter::redistribute(source.view::<u8>(), from, target.view_mut(), to, world)
        })
    })
}

/// See [`warpiter::exchange_halos`].
pub fn exchange_halos(
    stream: &Stream,
    world: &Communicator,
    (array, axis): (&Array, isize),
    width: usize,
    is_periodic: bool,
) -> Result<()> {
    run(world, stream, array, |ending| {
        array.check_output().and(array.check_device(stream))?;
        let (span, axis) = (bytes(array)?, axis_of(array, axis)?);
        // SAFETY: whoever made the array vouched for it, and it has been checked.
        let job = warpiter::exchange_halos(unsafe { span.view_mut::<u8>() }, axis, width, world);
        ending.with(if is_periodic { job.periodic() } else { job })
    })
}
