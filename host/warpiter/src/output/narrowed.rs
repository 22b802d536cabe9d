//! An output of positions or counts in another integer type.

use super::{Output, TransformOutputIterator};
use crate::op::{Builtin, builtin};
use warpiter_device::iter::{Index, Narrow};

/// Lets an output of any integer type take what a job writes as `usize`: positions, lengths or counts.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (sorted, values) = (stream.upload(&[10, 20, 30])?, stream.upload(&[25, 5])?);
/// let mut places = stream.zeros::<u32>(2)?;
/// lower_bound(&sorted, &values, narrowed(&mut places)).run(&stream)?;
/// assert_eq!(places.to_vec(&stream)?, [2, 0]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`TooNarrow`](crate::Error::TooNarrow) at the next wait if a number does not fit.
#[expect(clippy::type_complexity, reason = "it is an output with a built-in op")]
pub fn narrowed<O: Output<Item: Index>>(
    output: O,
) -> TransformOutputIterator<Builtin<(usize,), Narrow<O::Item>>, O, usize> {
    TransformOutputIterator::new(builtin(), output)
}
