//! Memory that one job works in.

use super::{Purpose, Stream};
use crate::bind::{Binder, Mode};
use crate::memory::{Memory, Region};
use crate::{Result, SliceMut};

/// Scratch that the user has supplied, if any. It is as large as the job asked.
pub(crate) type Lent<'a> = Option<SliceMut<'a, u8>>;

impl Stream {
    /// Lists `bytes` of the user's memory, or else of new memory, as written. Returns the first address in
    /// them that has this alignment, from which so many are zero.
    pub(crate) fn scratch(
        &self,
        binder: &mut Binder,
        lent: Lent<'_>,
        bytes: usize,
        [alignment, zeroed]: [usize; 2],
    ) -> Result<*mut u8> {
        self.admit(binder)?;
        let new;
        let all = match lent {
            Some(lent) => lent.0.slice(..bytes)?.memory,
            None => {
                new = self.allocate(bytes, Purpose::Scratch)?;
                Memory::of(&new)
            }
        };
        binder.add(all, Region::dense(bytes), Mode::Write);
        let first = all.first.wrapping_add(all.first.align_offset(alignment));
        if zeroed > 0 {
            // SAFETY: the bytes are new or borrowed mutably, and callers leave room to align them.
            unsafe { self.zero(Memory { first, ..all }, zeroed)? };
        }
        Ok(first)
    }
}
