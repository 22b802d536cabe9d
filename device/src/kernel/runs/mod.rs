//! Folds the values of each run of equal keys.
//!
//! A warp scans its rows as it loads them. Each head packs its own key, and the fold of the run before
//! it as far as that is in this warp. The place after the last item counts as one more head.

mod lengths;

pub use lengths::Lengths;

use crate::iter::OutputOf;
use crate::iter::{Raw, RawInput, Zip2};
use crate::op::Flagged;
use crate::op::FoldOp;
use crate::tile::{
    self, Batches, Kernel, LookBack, Pack, Segmented, Sink, Tile, TileState, has, low_bits,
    mask_of, ranks,
};
use crate::tuning::{LANES, THREADS};
use crate::unroll::{array, each, inlined, instance};
use crate::{arch, warp};

/// The kernel of `reduce_by_key`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Runs<K, V, KO, VO, C, F> {
    /// For looking back.
    pub tile_state: TileState,
    /// The most items that there can be.
    pub len: usize,
    /// The keys, of which each run's first is picked, and the values.
    pub input: Zip2<K, V>,
    /// Each run's first key.
    pub keys: Sink<KO>,
    /// Each run's fold.
    pub folds: Sink<VO>,
    /// The output whose first slot gets the number of runs.
    pub count: C,
    /// The op, which is associative.
    pub op: F,
}
describe!(kernel::Runs<K, V, KO, VO, C, F> as "<$0, $1, $2, $3, $4, $5>");

/// The heads in one of this lane's runs, which starts at this place among the warp's items.
#[inline(always)]
fn heads_of<const N: usize, const WHOLE: bool>(
    tile: &Tile,
    place: u32,
    live: u32,
    is_picked: impl Fn(usize) -> bool,
) -> u32 {
    let end = if !WHOLE && tile.has_end() {
        1u32.unbounded_shl(tile.warp_items().wrapping_sub(place))
    } else {
        0
    };
    live & mask_of::<N>(is_picked) | end & low_bits(N as u32)
}

impl<T: Copy, Key: Copy, K, V, KO, VO, C, F> Runs<K, V, KO, VO, C, F>
where
    K: RawInput<Item = Flagged<Key>>,
    V: RawInput<Item = T>,
    KO: OutputOf<Key>,
    VO: OutputOf<T>,
    C: OutputOf<usize>,
    F: FoldOp<T>,
{
    const BATCHES: Batches =
        Batches::new(K::FOOTPRINT.and(V::FOOTPRINT), size_of::<Key>() + size_of::<T>());
    const WHOLE_BATCHES: Batches = Self::BATCHES.in_wide_vectors();

    /// Takes a tile of the kernel `Of`, unless there is nothing to do.
    #[inline(always)]
    unsafe fn take_tile<Of: LookBack>(&self) -> Option<Tile> {
        // SAFETY: every thread of the block takes its tile here, once and before any op has run.
        unsafe {
            let len = self.input.len_within(self.len);
            let tile = Tile::take::<Of, _>(self.tile_state, &self.input, len);
            if len == 0 && tile.has_end() && warp::lane() == 0 {
                self.count.put(0, 0);
            }
            (len > 0 && tile.start() <= len).then_some(tile)
        }
    }

    /// Writes this warp's keys, which follow `before` others, and the count if it has the end.
    #[inline(always)]
    unsafe fn put_keys(&self, tile: &Tile, keys: &Pack<Key>, heads: u32, before: usize) {
        let runs = heads - u32::from(tile.has_end());
        // SAFETY: the warp has pushed `runs` keys and synced, and the sink checks each slot against its
        // capacity.
        unsafe {
            keys.flush(0..runs, &self.keys, before);
            if tile.has_end() && warp::lane() == 0 {
                self.count.put(0, before + runs as usize);
            }
        }
    }

    /// For each of this lane's values in a row, the fold from the last break before it. That of the rows
    /// before is `open`, unless the first item is a break.
    #[inline(always)]
    unsafe fn scan_row<const N: usize>(
        &self,
        mut values: [T; N],
        breaks: u32,
        open: &mut T,
    ) -> [T; N] {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        let (op, lane) = (inlined!(|a, b| unsafe { self.op.apply((a, b)) }), warp::lane());
        let mut through =
            if lane == 0 && !has(breaks, 0) { op(*open, values[0]) } else { values[0] };
        each!(N, |k| {
            if k > 0 {
                through = if has(breaks, k) { values[k] } else { op(through, values[k]) };
            }
        });
        // How far back the last lane with a break is, or lane 0.
        let reach = ((warp::ballot(breaks != 0) | 1) << (LANES as u32 - 1 - lane)).leading_zeros();
        let through = warp::scan_within(through, reach, op);
        let mut before = warp::previous(if lane == LANES as u32 - 1 { *open } else { through });
        *open = warp::shuffle(through, LANES as u32 - 1);
        each!(N, |k| {
            let value = core::mem::replace(&mut values[k], before);
            if k + 1 < N {
                before = if has(breaks, k) { value } else { op(before, value) };
            }
        });
        values
    }

    /// Packs this warp's heads. Returns their summary, and whether its first item is one. The code for
    /// a warp that is not `WHOLE` is apart, and takes one row at a time, so that it costs no registers.
    #[inline(always)]
    unsafe fn pack<const N: usize, const ROWS: usize, const WHOLE: bool>(
        &self,
        tile: &Tile,
        keys: &mut Pack<Key>,
        folds: &mut Pack<T>,
    ) -> (Segmented<usize, T>, bool) {
        let share = const { Self::BATCHES.share() };
        // SAFETY: the pack has a place for each of the warp's items, and each head has a rank of its own.
        unsafe {
            let (mut count, mut place, mut open, mut starts_run) = (0, 0, None, false);
            while place < (LANES * share) as u32 {
                arch::keep_rolled();
                let (fetched, live) = tile.batch::<_, N, ROWS>(&self.input, place, WHOLE);
                let own = |r: usize| place + (r * LANES * N) as u32 + warp::lane() * N as u32;
                let rows: [_; ROWS] = array!(|r| self.input.finish_all(fetched[r]));
                let heads = array!(|r| {
                    heads_of::<N, WHOLE>(
                        tile,
                        own(r),
                        live[r],
                        #[inline(always)]
                        |k| rows[r][k].0.1[0],
                    )
                });
                let ((ranks, more), open) =
                    (ranks::<N, ROWS>(heads), open.get_or_insert(rows[0][0].1));
                starts_run |= place == 0 && has(warp::shuffle(heads[0], 0), 0);
                each!(ROWS, |r| {
                    // No op is given an item that does not exist, or a fold from before the warp's items.
                    let breaks =
                        (heads[r] | !live[r] | u32::from(own(r) == 0)) & low_bits(N as u32);
                    let before = self.scan_row::<N>(array!(|k| rows[r][k].1), breaks, open);
                    let (mut key_at, mut fold_at) =
                        (keys.place(count + ranks[r]), folds.place(count + ranks[r]));
                    each!(N, |k| {
                        if has(heads[r], k) {
                            keys.push(&mut key_at, rows[r][k].0.0);
                            folds.push(&mut fold_at, before[k]);
                        }
                    });
                });
                (count, place) = (count + more, place + (ROWS * LANES * N) as u32);
            }
            (Segmented { heads: count as usize, open: open.unwrap_unchecked() }, starts_run)
        }
    }

    #[inline(always)]
    unsafe fn run_tile<const N: usize, const ROWS: usize, const SHORT: usize>(&self) {
        let share = const { Self::BATCHES.share() };
        // SAFETY: the launch follows the plan, and all threads of a warp take the same branches.
        unsafe {
            let Some(tile) = self.take_tile::<Self>() else { return };
            let mut keys = Pack::new(tile.warp_memory, share);
            let mut folds = Pack::new(tile.warp_memory + Pack::<Key>::bytes(share) as u32, share);
            let (own, starts_run) = if tile.is_whole(&self.input, N) {
                self.pack::<N, ROWS, true>(&tile, &mut keys, &mut folds)
            } else {
                self.pack::<SHORT, 1, false>(&tile, &mut keys, &mut folds)
            };
            let count = own.heads as u32;
            let op = &inlined!(|a, b| self.op.apply((a, b)));
            let before = tile.look_back.warp_prefix(
                own,
                tile.whole_shares() / LANES as u32,
                #[inline(always)]
                |a, b| a.then(b, op),
            );
            if count == 0 {
                return;
            }
            if let Some(before) = before {
                folds.change_first(
                    #[inline(always)]
                    |part| if starts_run { before.open } else { op(before.open, part) },
                );
            }
            let runs = before.map_or(0, |before| before.heads);
            self.put_keys(&tile, &keys, count, runs);
            folds.flush(u32::from(runs == 0)..count, &self.folds, runs.saturating_sub(1));
        }
    }
}

impl<T: Copy, Key: Copy, K, V, KO, VO, C, F> LookBack for Runs<K, V, KO, VO, C, F>
where
    K: RawInput<Item = Flagged<Key>>,
    V: RawInput<Item = T>,
    KO: OutputOf<Key>,
    VO: OutputOf<T>,
    C: OutputOf<usize>,
    F: FoldOp<T>,
{
    type Summary = Segmented<usize, T>;
    const TILE: usize = THREADS * Self::BATCHES.share();
    const WARP_BYTES: usize =
        Pack::<Key>::bytes(Self::BATCHES.share()) + Pack::<T>::bytes(Self::BATCHES.share());
}

impl<T: Copy, Key: Copy, K, V, KO, VO, C, F> Kernel for Runs<K, V, KO, VO, C, F>
where
    K: RawInput<Item = Flagged<Key>>,
    V: RawInput<Item = T>,
    KO: OutputOf<Key>,
    VO: OutputOf<T>,
    C: OutputOf<usize>,
    F: FoldOp<T>,
{
    crate::tile::uses_table!(K, V, KO, VO, C);
    tile::block_per_tile!();

    #[inline(always)]
    unsafe fn run(&self) {
        if const { matches!(size_of::<Key>() + size_of::<T>(), 8..=16) } {
            arch::expect_blocks::<4>();
        }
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
