//! Moves the groups to the output: first the final ones, and then those that the leftovers have made.

use super::{Entries, Pieces, Route};
use crate::iter::{OutputOf, RawInput, RawUpdate};
use crate::tile::{Grid, Kernel, Sink};
use crate::tuning::THREADS;
use crate::unroll::{array, each};
use crate::{arch, thread};
use core::ops::Range;

const AT_ONCE: usize = 4;

/// Copies some entries to the slots from `first`. The block calls this together if `IN_BLOCK`, and else one thread does.
#[inline(always)]
unsafe fn copy<K: Copy, V: Copy, O: OutputOf<(K, V)>, const IN_BLOCK: bool>(
    (entries, places): (&Entries<K, V>, Range<usize>),
    (sink, first): (&Sink<O>, usize),
) {
    let (entries, len) = (entries.current(), places.end - places.start);
    let (mut own, step) = if IN_BLOCK { (thread::thread_idx_x(), THREADS) } else { (0, 1) };
    let at_once = if size_of::<(K, V)>() <= 32 { AT_ONCE } else { 1 };
    if O::IS_VOID {
        return;
    }
    while own < len {
        arch::keep_rolled();
        // SAFETY: the caller gives entries that were written, and the sink checks each slot against its capacity.
        unsafe {
            let items: [_; AT_ONCE] = array!(|k| (k < at_once).then(
                #[inline(always)]
                || entries.get(places.start + (own + k * step).min(len - 1))
            ));
            each!(AT_ONCE, |k| if let Some(item) = items[k]
                && own + k * step < len
            {
                sink.put(first + own + k * step, item)
            });
        }
        own += at_once * step;
    }
}

/// The kernel that parts each range's final groups from its leftovers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Collect<K, V, O> {
    /// The route, which gets the number of leftovers.
    pub route: *mut Route,
    /// The pieces, whose counts have been scanned.
    pub pieces: Pieces<K, V>,
    /// Where the leftovers go.
    pub leftovers: Sink<Entries<K, V>>,
    /// Where the final groups go.
    pub output: Sink<O>,
}
describe!(kernel::aggregate::Collect<K, V, O> as "<$0, $1, $2>");

impl<K: Copy, V: Copy, O: OutputOf<(K, V)>> Collect<K, V, O> {
    /// Does one range. The block calls this together if `IN_BLOCK`, and else one thread does.
    ///
    /// # Safety
    /// The memory is alive, the range exists, and no other block or thread has it.
    #[inline(always)]
    pub unsafe fn collect<const IN_BLOCK: bool>(&self, range: usize) {
        // SAFETY: a piece names groups that were written, and the offsets give each of those a slot of its own.
        unsafe {
            let (&Pieces { ranges, pieces, counts, ref groups }, offset) =
                (&self.pieces, |k| self.pieces.counts.add(k).read());
            let (piece, finals) = (pieces.add(range).read(), counts.add(ranges).read());
            if range == 0 && (!IN_BLOCK || thread::thread_idx_x() == 0) {
                (*self.route).leftovers = offset(2 * ranges) - finals;
            }
            let (head, first) = (piece.start..piece.finals[0], offset(ranges + range) - finals);
            copy::<K, V, _, IN_BLOCK>(
                (groups, piece.finals[0]..piece.finals[1]),
                (&self.output, offset(range)),
            );
            copy::<K, V, _, IN_BLOCK>(
                (groups, piece.finals[1]..piece.end),
                (&self.leftovers, first + head.len()),
            );
            copy::<K, V, _, IN_BLOCK>((groups, head), (&self.leftovers, first));
        }
    }
}

impl<K: Copy, V: Copy, O: OutputOf<(K, V)>> Kernel for Collect<K, V, O> {
    crate::tile::uses_table!(O);

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        (4 * grid.occupancy.resident).min(self.pieces.ranges)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        let mut range = thread::block_idx_x();
        while range < self.pieces.ranges {
            arch::keep_rolled();
            // SAFETY: the range has just been checked, and only this block has it.
            unsafe { self.collect::<true>(range) };
            range += thread::grid_dim_x();
        }
    }
}

/// The kernel that writes the groups that the leftovers have made after the final ones, and counts all.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Append<K, V, O, C> {
    /// The most groups that there can be.
    pub len: usize,
    /// The route, which has their number.
    pub route: *const Route,
    /// The number of final groups.
    pub finals: *const usize,
    /// The groups.
    pub groups: Entries<K, V>,
    /// Where they go.
    pub output: Sink<O>,
    /// Where the number of all groups goes.
    pub count: C,
}
describe!(kernel::aggregate::Append<K, V, O, C> as "<$0, $1, $2, $3>");

impl<K: Copy, V: Copy, O: OutputOf<(K, V)>, C: OutputOf<usize>> Append<K, V, O, C> {
    /// Does one of so many parts. The block calls this together if `IN_BLOCK`, and else one thread does.
    ///
    /// # Safety
    /// The memory is alive, and no other block or thread has this part.
    #[inline(always)]
    pub unsafe fn append<const IN_BLOCK: bool>(&self, part: usize, parts: usize) {
        // SAFETY: the keyed fold has written the groups that it counted, and the host has checked that the count has a slot.
        unsafe {
            let (finals, len) = (self.finals.read(), self.len.min((*self.route).folded));
            if part == 0 && (!IN_BLOCK || thread::thread_idx_x() == 0) {
                self.count.put(0, finals + len);
            }
            let share = len.div_ceil(parts.max(1)).next_multiple_of(AT_ONCE * THREADS);
            let places = len.min(part * share)..len.min((part + 1) * share);
            copy::<K, V, _, IN_BLOCK>(
                (&self.groups, places.clone()),
                (&self.output, finals + places.start),
            );
        }
    }
}

impl<K: Copy, V: Copy, O: OutputOf<(K, V)>, C: OutputOf<usize>> Kernel for Append<K, V, O, C> {
    crate::tile::uses_table!(O, C);

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.len.div_ceil(AT_ONCE * THREADS).clamp(1, grid.occupancy.resident)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: each block has a part of its own.
        unsafe { self.append::<true>(thread::block_idx_x(), thread::grid_dim_x()) }
    }
}
