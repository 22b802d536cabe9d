//! The algorithms.
//!
//! Arrays are read and written in C order, and can overlap: the result is that of reading all before writing any. A job
//! takes `len` items if that is given, and else its inputs and outputs must be equally long.

mod bundled;
mod copy;
mod evaluate;
mod fold;
mod pairs;
mod sort;
mod totals;
mod transform;

pub use copy::copy;
pub(crate) use copy::duplicate;
pub use fold::{exclusive_scan, inclusive_scan, reduce};
pub use sort::{Order, merge_sort, radix_sort};
pub use transform::{fill, transform};

use crate::{Result, Sequence, Stream};
use warpiter::Job;

/// Runs a job with these arguments.
struct Run<'a, A>(&'a warpiter::Stream, A);

impl<A> bundled::Visitor<A> for Run<'_, A> {
    fn visit<J: Job<Output = ()>>(self, make: impl FnOnce(A) -> J) -> warpiter::Result<()> {
        make(self.1).run(self.0)
    }
}

/// Evaluates `$body` with `$T` as the word of a packing.
macro_rules! with_packed {
    ($packing:expr, $T:ident => $body:expr) => {
        $crate::jobs::with_packed!(@ $packing.bytes, $T, $body, 1 => u8, 2 => u16, 4 => u32, 8 => u64, 16 => [u64; 2], _ => [u64; 4])
    };
    (@ $bytes:expr, $T:ident, $body:expr, $($size:pat => $type:ty),*) => {
        match $bytes { $($size => { type $T = $type; $body })* }
    };
}
use with_packed;

/// How many items a job takes of these sequences, which are on its stream's device.
fn common_len(stream: &Stream, sequences: &[&Sequence], asked: Option<usize>) -> Result<usize> {
    let mut checked = stream.get().map(drop);
    for sequence in sequences {
        sequence.for_each_array(&mut |array| {
            checked = checked.clone().and_then(|()| array.check_device(stream))
        });
    }
    checked?;
    let lens = || sequences.iter().filter_map(|sequence| sequence.len());
    let len = asked.or(lens().next()).ok_or(warpiter::Error::Unbounded)?;
    let error = match lens().find(|&own| own < len || own > len && asked.is_none()) {
        Some(own) if asked.is_some() => warpiter::Error::TooShort { asked: len, len: own },
        Some(own) => warpiter::Error::LengthMismatch { expected: own, found: len },
        None if isize::try_from(len).is_err() => {
            warpiter::Error::Overflow { what: "the number of items" }
        }
        None => return Ok(len),
    };
    Err(error.into())
}
