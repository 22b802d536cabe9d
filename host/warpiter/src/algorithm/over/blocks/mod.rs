//! Jobs that move blocks of an array between ranks.

mod halos;
mod pipeline;
mod redistribute;

pub use halos::{ExchangeHalos, exchange_halos};
pub use redistribute::{Redistribute, redistribute};

use crate::error::{Error, Result};
use std::ops::Range;

fn check_axis(axis: usize, shape: &[usize]) -> Result<()> {
    if axis < shape.len() { Ok(()) } else { Err(Error::BadAxis { axis, rank: shape.len() }) }
}

/// All of each axis, except for this range of one.
fn slab(shape: &[usize], axis: usize, range: Range<usize>) -> Vec<Range<usize>> {
    let mut block: Vec<_> = shape.iter().map(|&extent| 0..extent).collect();
    block[axis] = range;
    block
}
