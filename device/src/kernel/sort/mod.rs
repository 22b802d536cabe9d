//! Sorts. Each is one kernel, whose blocks go through its phases as a `Phases`.

mod alternate;
mod groups;
mod merge;
mod radix;
mod ranks;
mod top;

pub use alternate::Alternate;
pub use groups::{FirstOfEach, GroupTopK, Longer, Reach, Shorter, SortRows, Span, Spans};
pub use merge::{MergeSort, Segmentation};
pub use radix::{BINS, Digit, Digits, RadixSort, RowRadixSort, Schedule};
pub use ranks::RankSort;
pub use top::{Candidate, TopK};

use crate::iter::{Raw, RawInput, RawUpdate};
use crate::unroll::array;

/// The largest item that can be sorted.
pub const MOST_ITEM_BYTES: usize = 4096;

/// A place where a sort's items can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
#[expect(missing_docs, reason = "they are the fields of `Sides`")]
pub enum BufferId {
    Input,
    Output,
    Alternate,
}

impl BufferId {
    /// Where items are that have this many moves to go.
    #[inline(always)]
    pub fn with_moves_left(moves: u32) -> Self {
        if moves.is_multiple_of(2) { Self::Output } else { Self::Alternate }
    }
}

/// A sort's items. It reads the input first, and then moves them between the output and the alternate buffer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DoubleBuffer<I, O: RawUpdate> {
    /// The most items that there can be.
    pub len: usize,
    /// The input, which can be the output's own items.
    pub input: I,
    /// The output, which has a slot for each item.
    pub output: O,
    /// The second buffer, which is as long as the output.
    pub alternate: Alternate<O::Columns>,
}

impl<I, O: RawUpdate> core::fmt::Debug for DoubleBuffer<I, O> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Sides").field("len", &self.len).finish_non_exhaustive()
    }
}

/// Evaluates `$body` with `$name` as an input over one side.
#[macro_export]
macro_rules! reading {
    ($buffers:expr, $buffer:expr, |$name:ident| $body:expr) => {
        match $buffer {
            $crate::kernel::sort::BufferId::Input => {
                let $name = $buffers.input;
                $body
            }
            $crate::kernel::sort::BufferId::Output => {
                let $name = $crate::iter::RawUpdate::current(&$buffers.output);
                $body
            }
            $crate::kernel::sort::BufferId::Alternate => {
                let $name = $buffers.alternate;
                $body
            }
        }
    };
}

/// As [`reading`], for a side that is not the input. Each side is a copy of `$body` to compile.
macro_rules! rereading {
    ($buffers:expr, $buffer:expr, |$name:ident| $body:expr) => {
        if $buffer == $crate::kernel::sort::BufferId::Alternate {
            let $name = $buffers.alternate;
            $body
        } else {
            let $name = $crate::iter::RawUpdate::current(&$buffers.output);
            $body
        }
    };
}
use rereading;

/// Evaluates `$body` with `$name` as the alternate buffer, if that is the one named, or else as the output.
#[macro_export]
macro_rules! writing {
    ($buffers:expr, $buffer:expr, |$name:ident| $body:expr) => {
        if $buffer == $crate::kernel::sort::BufferId::Alternate {
            let $name = $buffers.alternate;
            $body
        } else {
            let $name = $buffers.output;
            $body
        }
    };
}

/// The methods are safe to call while the memory is alive, for indices below the length. What they read
/// has been written.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
impl<T: Copy, I: RawInput<Item = T>, O: RawUpdate<Item = T>> DoubleBuffer<I, O> {
    crate::tile::uses_table!(I, O);
    /// The size of an item in shared memory.
    const ITEM_BYTES: usize = {
        assert!(
            size_of::<T>() <= MOST_ITEM_BYTES,
            "items of more than 4 KiB cannot be sorted: use `argsort`"
        );
        crate::tile::most(size_of::<T>(), 1)
    };

    /// The number of items.
    #[inline(always)]
    pub unsafe fn items(&self) -> usize {
        // SAFETY: `len_within` reads only a count on the device, which the job keeps alive.
        unsafe { self.input.len_within(self.len) }
    }

    /// The items at `index(0)` to `index(N - 1)`, whose loads are in flight together.
    #[inline(always)]
    pub unsafe fn get<const N: usize>(
        &self,
        buffer: BufferId,
        index: impl Fn(usize) -> usize,
    ) -> [T; N] {
        // SAFETY: the caller gives indices below the sort's length, of a buffer that an earlier phase has
        // written.
        reading!(self, buffer, |items| unsafe {
            items.finish_all(array!(|k| items.fetch(index(k))))
        })
    }

    /// Has L2 fetch items. A whole block calls it.
    #[inline(always)]
    fn prefetch(&self, buffer: BufferId, index: usize, count: usize) {
        reading!(self, buffer, |items| items.prefetch(index, count))
    }
}
