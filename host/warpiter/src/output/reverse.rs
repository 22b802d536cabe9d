//! An output that is filled from its end.

use super::{Output, Usage};
use crate::error::Result;
use crate::layout::Extent;
use crate::plan::{Indices, Operands};
use crate::runtime::Binder;
use warpiter_device::iter::Reversed;

/// Writes item 0 to an output's last slot, and so on backwards.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut suffixes) = (stream.upload(&[1, 2, 3])?, stream.zeros(3)?);
/// inclusive_scan(x.iter().rev(), ReverseOutputIterator::new(&mut suffixes), Sum).run(&stream)?;
/// assert_eq!(suffixes.to_vec(&stream)?, [6, 5, 3]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Debug)]
pub struct ReverseOutputIterator<O>(O);

impl<O: Output> ReverseOutputIterator<O> {
    /// Reverses `output`.
    pub fn new(output: O) -> Self {
        Self(output)
    }
}

// SAFETY: the adaptor has the output's slots.
unsafe impl<O: Output> Output for ReverseOutputIterator<O> {
    type Item = O::Item;
    type Raw = Reversed<O::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.extent()?.len()?))
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        let len = self.extent().and_then(Extent::len).unwrap_or(0);
        let mirrored = |start: usize, end: usize| Usage::Some {
            start: len.saturating_sub(end),
            end: len.saturating_sub(start),
        };
        let usage = match usage {
            Usage::First => mirrored(0, 1),
            Usage::Some { start, end } => mirrored(start, end),
            Usage::All | Usage::Update => usage,
        };
        Reversed { base: self.0.bind(binder, usage), len }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        let len = self.extent().and_then(Extent::len).unwrap_or(0);
        operands.reindexed(Indices::backwards(len), |to| self.0.operands(to));
    }
}
