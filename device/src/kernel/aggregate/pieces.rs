//! What each range of the entries leaves: some leftovers, some final groups, and more leftovers.

use super::Entries;

/// Where the groups of one range are. They start where the range does, and are no more than its entries.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Piece {
    pub(super) start: usize,
    /// The start and the end of the final groups.
    pub(super) finals: [usize; 2],
    pub(super) end: usize,
}

/// The groups of all ranges.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Pieces<K, V> {
    /// The most ranges. On a GPU they make whole blocks.
    pub ranges: usize,
    /// A piece for each range. They start as zeros.
    pub pieces: *mut Piece,
    /// A zero, each range's number of final groups, and then each one's number of leftovers. A scan makes them offsets.
    pub counts: *mut usize,
    /// The groups.
    pub groups: Entries<K, V>,
}

/// A piece that is being written, a table at a time.
#[derive(Clone, Copy, Debug)]
pub struct Progress {
    piece: Piece,
    /// Whether the table has had all of its window so far, and no leftover has come after a final group.
    is_final: bool,
    /// Whether the rest are all leftovers.
    is_closed: bool,
}

impl Progress {
    /// Starts a range, perhaps at the start of a window. Unless `has_finals`, every group is a leftover.
    #[inline(always)]
    pub fn new(start: usize, starts_window: bool, has_finals: bool) -> Self {
        let piece = Piece { start, finals: [start; 2], end: start };
        Self { piece, is_final: starts_window & has_finals, is_closed: !has_finals }
    }

    /// Where the next table goes.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.piece.end
    }

    /// Adds a table with so many groups, which may be the last of its window.
    #[inline(always)]
    pub fn add(&mut self, groups: usize, ends_window: bool) {
        self.piece.end += groups;
        if !ends_window {
            (self.is_closed, self.is_final) = (self.is_closed | self.is_final, false);
        } else if self.is_final {
            self.piece.finals[1] = self.piece.end;
        } else if !self.is_closed {
            (self.piece.finals, self.is_final) = ([self.piece.end; 2], true);
        }
    }
}

impl<K, V> Pieces<K, V> {
    /// Leaves the piece of a range.
    ///
    /// # Safety
    /// The memory is alive, the range exists, and no other thread has it.
    #[inline(always)]
    pub unsafe fn finish(&self, range: usize, Progress { piece, .. }: Progress) {
        let finals = piece.finals[1] - piece.finals[0];
        // SAFETY: each range has a piece and two counts.
        unsafe {
            self.pieces.add(range).write(piece);
            self.counts.add(1 + range).write(finals);
            self.counts.add(1 + self.ranges + range).write(piece.end - piece.start - finals);
        }
    }
}
