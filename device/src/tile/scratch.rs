//! Device memory that a stream lends to each of its reductions in turn.

use crate::memory::store;
use crate::thread;
use crate::tuning::THREADS;
use crate::unroll::each;
use core::ptr::null_mut;

/// Room for partial results, and counters by which a block learns that it is the last.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Scratch {
    /// Room for the blocks' partial results, aligned to 16 bytes.
    pub partials: *mut u8,
    /// The size of `partials` in bytes.
    pub bytes: usize,
    /// Counters that are 0. The launch leaves them 0 unless an op panics.
    pub ticket: *mut u32,
    /// The next launch's counters. This one clears them before any op has run.
    pub next_ticket: *mut u32,
}

/// The kinds of ticket counters that a kernel can ask for.
#[derive(Clone, Copy, Debug)]
pub enum Tickets {
    /// One counter, for the whole grid.
    One,
    /// [`Scratch::GROUP_TICKETS`] counters, for groups of blocks.
    PerGroup,
}

impl Tickets {
    /// The number of counters.
    pub fn count(self) -> usize {
        [1, Scratch::GROUP_TICKETS][self as usize]
    }
}

impl Scratch {
    /// The most memory that a kernel can have for partial results.
    pub const MOST_BYTES: usize = 2 << 20;

    /// For a launch that needs none.
    pub const NONE: Self =
        Self { partials: null_mut(), bytes: 0, ticket: null_mut(), next_ticket: null_mut() };
    /// The counters of a kernel that has one for each group of outputs. They are aligned to 16 bytes.
    pub const GROUP_TICKETS: usize = 4096;

    /// # Safety
    /// All threads of one block call it, in a kernel that has [`Self::GROUP_TICKETS`] counters.
    #[inline(always)]
    pub(crate) unsafe fn clear_next_group_tickets(&self) {
        let vectors = self.next_ticket.cast::<[u32; 4]>();
        // SAFETY: the block's stores cover just the counters.
        each!({ Scratch::GROUP_TICKETS / 4 / THREADS }, |k| unsafe {
            store::<_, true>(vectors.add(k * THREADS + thread::thread_idx_x()), [0; 4])
        });
    }
}
