//! Sorts items into up to three outputs, each in the order of the input.
//!
//! A warp packs its items as it loads them: those for the first output from the start of its memory,
//! those for the second after them, and the rest from the end. Items that are much larger than what is
//! read for them are not kept at all (`bitmap.rs`).

mod bitmap;

use crate::iter::OutputOf;
use crate::iter::RawInput;
use crate::op::Flagged;
use crate::tile::{
    self, Batches, HeadCount, Kernel, LookBack, Pack, Sink, Tile, TileState, has, mask_of, ranks,
};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, warp};
use core::marker::PhantomData;

/// The selection kernel. Outputs that are not wanted are discards.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Select<In, S, A, B, R, C> {
    /// For looking back.
    pub tile_state: TileState,
    /// The most items that there can be.
    pub len: usize,
    /// The items, and where each goes.
    pub input: In,
    /// What counts the second output's: `usize`, or `()` if it gets none.
    pub seconds: PhantomData<S>,
    /// Where the items that the first test picks go.
    pub first: Sink<A>,
    /// Where the items that the second test picks go.
    pub second: Sink<B>,
    /// The others.
    pub rest: Sink<R>,
    /// Gets the length of the first output, and of the second if that is used.
    pub counts: C,
}
describe!(kernel::Select<In, S, A, B, R, C> as "<$0, $1, $2, $3, $4, $5>");

impl<T: Copy, In, S, A, B, R, C> Select<In, S, A, B, R, C>
where
    In: RawInput<Item = Flagged<T>>,
    S: HeadCount,
    A: OutputOf<T>,
    B: OutputOf<T>,
    R: OutputOf<T>,
    C: OutputOf<usize>,
{
    /// How many counts the kernel writes.
    pub const COUNTS: usize = if size_of::<S>() == 0 { 1 } else { 2 };
    /// Whether the selected items are read a second time. An output of so many more bytes is never the input itself.
    const REREADS: bool = Self::COUNTS == 1
        && R::IS_VOID
        && In::FOOTPRINT.has_arrays()
        && size_of::<T>() > 2 * In::FOOTPRINT.bytes
        && A::FOOTPRINT.bytes > 2 * In::FOOTPRINT.bytes;
    /// Whether an item is fetched with others, which it shares with the next in a vector but not in a ragged run. In a
    /// long batch the two then have their own copies of the test, or vectors would take as many registers.
    const HAS_NEIGHBOURS: bool =
        In::FOOTPRINT.has_arrays() && size_of::<In::Fetched>() >= 2 * In::FOOTPRINT.bytes;
    /// The second output's items cannot be placed until the first's have all been counted.
    const BATCHES: Batches = match Self::COUNTS {
        _ if Self::REREADS => Batches::keeping_nothing(In::FOOTPRINT),
        1 => Batches::new(In::FOOTPRINT, size_of::<T>()),
        _ => Batches::single(In::FOOTPRINT, size_of::<T>()),
    };

    /// # Safety
    /// The memory is alive, and only this thread writes the counts.
    #[inline(always)]
    pub unsafe fn put_counts(&self, [first, second]: [usize; 2]) {
        // SAFETY: the host has checked that `counts` has `COUNTS` slots, and only this thread writes them.
        unsafe {
            self.counts.put(0, first);
            if Self::COUNTS > 1 {
                self.counts.put(1, second);
            }
        }
    }

    /// A batch's items, and for each of the two tests a mask of those in each vector that exist and that it picks.
    #[inline(always)]
    unsafe fn flagged<const N: usize, const ROWS: usize>(
        &self,
        (fetched, live): ([[In::Fetched; N]; ROWS], [u32; ROWS]),
    ) -> ([[T; N]; ROWS], [[u32; ROWS]; 2]) {
        // SAFETY: the caller gives what the input has fetched.
        let rows: [[Flagged<T>; N]; ROWS] =
            array!(|r| unsafe { self.input.finish_all(fetched[r]) });
        let picked =
            inlined!(|way: usize, r: usize| mask_of::<N>(inlined!(|k: usize| rows[r][k].1[way])));
        (array!(|r| array!(|k| rows[r][k].0)), array!(|way| array!(|r| live[r] & picked(way, r))))
    }

    /// Packs this warp's items, and says how many the first two packs have.
    #[inline(always)]
    unsafe fn pack<const N: usize, const ROWS: usize>(
        &self,
        tile: &Tile,
    ) -> ([Pack<T>; 3], [u32; 2]) {
        let share = const { Self::BATCHES.share() };
        let empty = Pack::new(tile.warp_memory, share);
        let ([mut first, mut second], mut rest) =
            ([empty; 2], empty.reversed((LANES * share) as u32));
        let (mut firsts, mut seconds, mut place) = (0, 0, 0);
        let is_whole = tile.is_whole(&self.input, N);
        // SAFETY: the tile's length is at most the input's, which has items.
        let batch = inlined!(|place, is_whole| unsafe {
            tile.batch::<In, N, ROWS>(&self.input, place, is_whole)
        });
        // The next batch is loaded before this one is packed, if that takes few registers.
        let is_small = const { size_of::<[[In::Fetched; N]; ROWS]>() <= 64 };
        let is_pipelined = R::IS_VOID && N <= 4 && is_small;
        let mut next = is_pipelined.then(inlined!(|| batch(0, is_whole)));
        while place < (LANES * share) as u32 {
            arch::keep_rolled();
            // SAFETY: the tile's length is at most the input's, and each item has a rank of its own in one
            // pack.
            unsafe {
                let later = place + (ROWS * LANES * N) as u32;
                let (rows, [in_first, in_second]) = match next {
                    Some(fetched) => {
                        if later < (LANES * share) as u32 {
                            next = Some(batch(later, is_whole));
                        }
                        self.flagged(fetched)
                    }
                    None if !Self::HAS_NEIGHBOURS || N * ROWS < 16 => {
                        self.flagged(batch(place, is_whole))
                    }
                    None if is_whole => self.flagged(batch(place, true)),
                    None => self.flagged(batch(place, false)),
                };
                let (first_ranks, more) = ranks::<N, ROWS>(in_first);
                let mut second_ranks = [0; ROWS];
                if Self::COUNTS > 1 {
                    (second_ranks, seconds) = ranks::<N, ROWS>(in_second);
                    second = empty.after(more);
                }
                each!(ROWS, |r| {
                    let (own, rank) = (
                        place + (r * LANES * N) as u32 + warp::lane() * N as u32,
                        firsts + first_ranks[r],
                    );
                    let (mut a, mut b) = (first.place(rank), second.place(second_ranks[r]));
                    let mut c = rest.place(own - rank - second_ranks[r]);
                    each!(N, |k| {
                        let (item, is_first, is_second) =
                            (rows[r][k], has(in_first[r], k), has(in_second[r], k));
                        if is_first {
                            first.push(&mut a, item);
                        }
                        if is_second {
                            second.push(&mut b, item);
                        }
                        if !(is_first || is_second || R::IS_VOID) {
                            rest.push(&mut c, item);
                        }
                    });
                });
                firsts += more;
            }
            place += (ROWS * LANES * N) as u32;
        }
        ([first, second, rest], [firsts, seconds])
    }

    #[inline(always)]
    unsafe fn run_tile<const N: usize, const ROWS: usize>(&self) {
        // SAFETY: the launch follows the plan, and all threads of a block take the same branches.
        unsafe {
            let len = self.input.len_within(self.len);
            let tile = Tile::take::<Self, _>(self.tile_state, &self.input, len);
            let is_counter = tile.has_end() && warp::lane() == 0;
            if len == 0 && is_counter {
                self.put_counts([0, 0]);
            }
            if len == 0 || tile.start() > len {
                return;
            }
            if const { Self::REREADS } {
                return self.by_bitmap::<N, ROWS>(&tile);
            }
            let ([first, second, rest], [firsts, seconds]) = self.pack::<N, ROWS>(&tile);
            let own = (firsts as usize, S::of(seconds));
            let before = tile.look_back.warp_prefix(
                own,
                WARPS as u32,
                #[inline(always)]
                |a, b| (a.0 + b.0, a.1.plus(b.1)),
            );
            let [a, b] = before.map_or([0, 0], |before| [before.0, before.1.get()]);
            if is_counter {
                self.put_counts([a + firsts as usize, b + seconds as usize]);
            }
            first.flush(0..firsts, &self.first, a);
            second.flush(0..seconds, &self.second, b);
            rest.flush(
                0..tile.warp_items() - firsts - seconds,
                &self.rest,
                tile.warp_start() - a - b,
            );
        }
    }
}

impl<T: Copy, In, S, A, B, R, C> LookBack for Select<In, S, A, B, R, C>
where
    In: RawInput<Item = Flagged<T>>,
    S: HeadCount,
    A: OutputOf<T>,
    B: OutputOf<T>,
    R: OutputOf<T>,
    C: OutputOf<usize>,
{
    type Summary = (usize, S);
    const TILE: usize = THREADS * Self::BATCHES.share();
    const WARP_BYTES: usize = if Self::REREADS {
        bitmap::warp_bytes(Self::BATCHES)
    } else {
        Pack::<T>::bytes(Self::BATCHES.share())
    };
}

impl<T: Copy, In, S, A, B, R, C> Kernel for Select<In, S, A, B, R, C>
where
    In: RawInput<Item = Flagged<T>>,
    S: HeadCount,
    A: OutputOf<T>,
    B: OutputOf<T>,
    R: OutputOf<T>,
    C: OutputOf<usize>,
{
    crate::tile::uses_table!(In, A, B, R, C);
    tile::block_per_tile!();

    #[inline(always)]
    unsafe fn run(&self) {
        // Shared memory holds four such blocks, and `ptxas` would often take a few registers too many for that.
        if const { Self::COUNTS == 1 && size_of::<T>() <= 16 && Self::BATCHES.width <= 4 } {
            arch::expect_blocks::<4>();
        } else if const {
            Self::COUNTS == 1 && In::FOOTPRINT.bytes > In::FOOTPRINT.widest && size_of::<T>() <= 4
        } {
            arch::expect_blocks::<3>();
        }
        let run_tile = instance! {
            Self::run_tile::<N, ROWS>;
            N = Self::BATCHES.width, in [1, 2, 4, 8, 16];
            ROWS = Self::BATCHES.rows, in [1, 2, 4, 8];
        };
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { run_tile(self) }
    }
}
