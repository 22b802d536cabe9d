//! The lengths of runs. These are the distances between heads, so nothing has to be folded.

use super::{Runs, heads_of};
use crate::iter::OutputOf;
use crate::iter::{Constant, RawInput};
use crate::op::{Flagged, Sum};
use crate::tile::{self, Batches, Kernel, LookBack, Pack, Segmented, Tile, has, ranks};
use crate::tuning::{LANES, THREADS, WARPS};
use crate::unroll::{array, each, instance};
use crate::{arch, warp};

/// The kernel of `run_length_encode`. It gives what a sum of ones by key does.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lengths<K, KO, LO, C>(pub Runs<K, Constant<usize>, KO, LO, C, Sum>);
describe!(kernel::Lengths<K, KO, LO, C> as "<$0, $1, $2, $3>");

impl<Key: Copy, K, KO, LO, C> Lengths<K, KO, LO, C>
where
    K: RawInput<Item = Flagged<Key>>,
    KO: OutputOf<Key>,
    LO: OutputOf<usize>,
    C: OutputOf<usize>,
{
    const BATCHES: Batches = Batches::new(K::FOOTPRINT, size_of::<Key>() + size_of::<u16>());
    const WHOLE_BATCHES: Batches = Self::BATCHES.in_wide_vectors();
    const PLACES_BYTES: usize = Pack::<u16>::bytes(tile::most(Self::BATCHES.share(), 2));

    /// Packs this warp's heads, and counts them.
    #[inline(always)]
    unsafe fn pack<const N: usize, const ROWS: usize, const WHOLE: bool>(
        &self,
        tile: &Tile,
        keys: &mut Pack<Key>,
        places: &mut Pack<u16>,
    ) -> u32 {
        let (share, input) = (const { Self::BATCHES.share() }, &self.0.input.0);
        // SAFETY: the pack has a place for each of the warp's items, and each head has a rank of its own.
        unsafe {
            let (mut count, mut place) = (0, 0);
            while place < (LANES * share) as u32 {
                arch::keep_rolled();
                let (fetched, live) = tile.batch::<K, N, ROWS>(input, place, WHOLE);
                let own = |r: usize| place + (r * LANES * N) as u32 + warp::lane() * N as u32;
                let rows: [_; ROWS] = array!(|r| input.finish_all(fetched[r]));
                let heads = array!(|r| {
                    heads_of::<N, WHOLE>(
                        tile,
                        own(r),
                        live[r],
                        #[inline(always)]
                        |k| rows[r][k].1[0],
                    )
                });
                let (ranks, more) = ranks::<N, ROWS>(heads);
                each!(ROWS, |r| {
                    let (mut key_at, mut place_at) =
                        (keys.place(count + ranks[r]), places.place(count + ranks[r]));
                    each!(N, |k| {
                        if has(heads[r], k) {
                            keys.push(&mut key_at, rows[r][k].0);
                            places.push(&mut place_at, (own(r) + k as u32) as u16);
                        }
                    });
                });
                (count, place) = (count + more, place + (ROWS * LANES * N) as u32);
            }
            count
        }
    }

    #[inline(always)]
    unsafe fn run_tile<const N: usize, const ROWS: usize, const SHORT: usize>(&self) {
        let share = const { Self::BATCHES.share() };
        // SAFETY: the launch follows the plan, and all threads of a warp take the same branches.
        unsafe {
            let Some(tile) = self.0.take_tile::<Self>() else { return };
            let mut places = Pack::<u16>::new(tile.warp_memory, share.max(2));
            let mut keys = Pack::new(tile.warp_memory + Self::PLACES_BYTES as u32, share);
            let count = if tile.is_whole(&self.0.input.0, N) {
                self.pack::<N, ROWS, true>(&tile, &mut keys, &mut places)
            } else {
                self.pack::<SHORT, 1, false>(&tile, &mut keys, &mut places)
            };

            // What is passed on is the index of the last head.
            warp::sync();
            let index = |rank: u32| tile.warp_start() + usize::from(places.get(rank));
            let own = Segmented {
                heads: count as usize,
                open: if count > 0 { index(count - 1) } else { 0 },
            };
            let before = tile.look_back.warp_prefix(
                own,
                WARPS as u32,
                #[inline(always)]
                |a, b| a.then(b, |head, _| head),
            );
            if count == 0 {
                return;
            }
            let runs = before.map_or(0, |before| before.heads);
            if let Some(before) = before.filter(|_| warp::lane() == 0) {
                self.0.folds.put(runs - 1, index(0) - before.open);
            }
            self.0.folds.put_all(
                runs,
                count - 1,
                #[inline(always)]
                |k| usize::from(places.get(k + 1) - places.get(k)),
            );
            self.0.put_keys(&tile, &keys, count, runs);
        }
    }
}

impl<Key: Copy, K, KO, LO, C> LookBack for Lengths<K, KO, LO, C>
where
    K: RawInput<Item = Flagged<Key>>,
    KO: OutputOf<Key>,
    LO: OutputOf<usize>,
    C: OutputOf<usize>,
{
    type Summary = Segmented<usize, usize>;
    const TILE: usize = THREADS * Self::BATCHES.share();
    const WARP_BYTES: usize = Self::PLACES_BYTES + Pack::<Key>::bytes(Self::BATCHES.share());
}

impl<Key: Copy, K, KO, LO, C> Kernel for Lengths<K, KO, LO, C>
where
    K: RawInput<Item = Flagged<Key>>,
    KO: OutputOf<Key>,
    LO: OutputOf<usize>,
    C: OutputOf<usize>,
{
    crate::tile::uses_table!(K, KO, LO, C);
    tile::block_per_tile!(0);

    #[inline(always)]
    unsafe fn run(&self) {
        let run_tile = instance! {
            Self::run_tile::<N, ROWS, SHORT>;
            N = Self::WHOLE_BATCHES.width, in [1, 2, 4, 8, 16];
            ROWS = Self::WHOLE_BATCHES.rows, in [1, 2, 4, 8];
            SHORT = Self::BATCHES.width, in [1, 2, 4, 8, 16];
        };
        // SAFETY: the launch follows the plan, and the host has checked the iterators for the planned length.
        unsafe { run_tile(self) }
    }
}
