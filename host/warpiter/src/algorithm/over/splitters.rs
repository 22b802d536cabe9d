//! Finds where each rank cuts its sorted items, so that every rank gets just as many as it has slots.
//!
//! Items are ordered by key, then by rank and then by position, so no two are equal. Each cut lies in a window of that order. In
//! each round the ranks draw pivots from their parts of the windows, and add up how many items come before each pivot. The
//! nearest pivots are the new windows. The method is that of Harsh, Kalé and Solomonik, "Histogram Sort with Sampling" (SPAA
//! 2019), run until the cuts are exact.

use std::ops::Range;

/// The share of a rank's bytes that the search aims to stay within, and the rounds that it expects.
const BUDGET_SHARE: usize = 100;
const USUAL_ROUNDS: usize = 8;
/// The pivots that each rank draws in a round.
const PIVOTS: Range<usize> = 4..1024;

/// A place in the order: the number of this rank's items before it, and that of all ranks'.
#[derive(Clone, Copy)]
struct Place {
    own: usize,
    all: usize,
}

/// The search for one cut.
struct Window {
    /// The number of all ranks' items that are to be before the cut.
    target: usize,
    low: Place,
    high: Place,
}

impl Window {
    fn is_open(&self) -> bool {
        self.low.all < self.target && self.target < self.high.all
    }
}

pub(super) struct Search {
    windows: Vec<Window>,
    len: usize,
    pivots: usize,
    round: usize,
    random: u64,
    /// Whether this rank has found that the comparison contradicts itself.
    pub(super) is_tangled: bool,
}

impl Search {
    /// `starts` has where each rank's slots start, and then their total. This rank has `len` items of that size.
    pub(super) fn new(rank: usize, starts: &[usize], len: usize, item_bytes: usize) -> Self {
        let (ranks, total) = (starts.len() - 1, starts[starts.len() - 1]);
        let (low, high) = (Place { own: 0, all: 0 }, Place { own: len, all: total });
        // A pivot goes to every rank, and its count goes round twice.
        let cost = BUDGET_SHARE * USUAL_ROUNDS * ranks * (item_bytes + 2 * size_of::<usize>());
        Self {
            windows: starts.iter().map(|&target| Window { target, low, high }).collect(),
            len,
            pivots: ((total / ranks).saturating_mul(item_bytes) / cost)
                .clamp(PIVOTS.start, PIVOTS.end),
            round: 0,
            random: rank as u64,
            is_tangled: false,
        }
    }

    /// Whether another round is needed. All ranks give the same answer.
    pub(super) fn is_open(&self) -> bool {
        self.windows.iter().any(Window::is_open)
    }

    /// A number from 0 up to 1.
    fn draw(&mut self) -> f64 {
        self.random =
            self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x1405_7b7e_f767_814f);
        ((self.random ^ self.random >> 29).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 11) as f64
            / (1u64 << 53) as f64
    }

    /// The positions of this rank's pivots for the next round. All ranks have as many, and those of an empty rank mean nothing.
    pub(super) fn pivots(&mut self) -> Vec<usize> {
        // A rank that has all of many windows needs a few pivots for each.
        self.round += 1;
        if self.round > USUAL_ROUNDS {
            self.pivots = self.pivots.max((2 * self.pivots).min(PIVOTS.start * self.windows.len()));
        }
        let part = |window: &Window| window.low.own..window.high.own;
        let weight =
            |window: &Window| part(window).len() as f64 / (window.high.all - window.low.all) as f64;
        let open =
            self.windows.iter().filter(|window| window.is_open() && !part(window).is_empty());
        let mut parts: Vec<_> = open.map(|window| (part(window), weight(window))).collect();
        // Windows are the same or apart.
        parts.dedup_by(|next, kept| (next.0 == kept.0).then(|| kept.1 += next.1).is_some());
        let step = parts.iter().map(|part| part.1).sum::<f64>() / self.pivots as f64;
        let (mut at, mut passed) = (0, 0.0);
        (0..self.pivots)
            .map(|number| {
                let point = (number as f64 + self.draw()) * step;
                while at + 1 < parts.len() && passed + parts[at].1 <= point {
                    (at, passed) = (at + 1, passed + parts[at].1);
                }
                parts.get(at).map_or(0, |(part, weight)| {
                    let place = ((point - passed) / weight * part.len() as f64) as usize;
                    part.start + place.min(part.len() - 1)
                })
            })
            .collect()
    }

    /// Narrows the windows, given the items before each pivot on this rank and on all. The pivots in `drawn` are this rank's.
    pub(super) fn narrow(&mut self, own: &[usize], all: &[usize], drawn: Range<usize>) {
        let mut order: Vec<_> = (0..all.len()).collect();
        order.sort_by_key(|&pivot| all[pivot]);
        for window in self.windows.iter_mut().filter(|window| window.is_open()) {
            let (part, whole) = (window.low.own..window.high.own, window.low.all..window.high.all);
            self.is_tangled |= drawn
                .clone()
                .any(|pivot| part.contains(&own[pivot]) && !whole.contains(&all[pivot]));
            let (before, after) =
                order.split_at(order.partition_point(|&pivot| all[pivot] < window.target));
            if let Some(&pivot) = before.last().filter(|&&pivot| whole.contains(&all[pivot])) {
                window.low = Place {
                    own: own[pivot] + usize::from(drawn.contains(&pivot)),
                    all: all[pivot] + 1,
                };
            }
            if let Some(&pivot) = after.first().filter(|&&pivot| whole.contains(&all[pivot])) {
                window.high = Place { own: own[pivot], all: all[pivot] };
            }
            self.is_tangled |= window.low.own > window.high.own;
        }
    }

    /// Where this rank's items for each rank start, and then their end, unless the comparison contradicts itself here.
    pub(super) fn cuts(&self) -> Option<Vec<usize>> {
        let cut = |window: &Window| {
            if window.low.all == window.target { window.low.own } else { window.high.own }
        };
        let cuts: Vec<_> = self.windows.iter().map(cut).collect();
        (!self.is_tangled && !self.is_open() && cuts.is_sorted() && cuts.last() == Some(&self.len))
            .then_some(cuts)
    }
}

#[cfg(test)]
mod tests {
    use super::Search;

    /// Runs the search of all ranks, checks its cuts, and returns its rounds.
    fn rounds(keys: &[Vec<u32>], slots: &[usize]) -> usize {
        let starts = crate::world::starts(slots.iter().copied()).unwrap();
        let new = |(rank, keys): (usize, &Vec<u32>)| Search::new(rank, &starts, keys.len(), 4);
        let (mut searches, mut rounds): (Vec<_>, _) =
            (keys.iter().enumerate().map(new).collect(), 0);
        while searches[0].is_open() {
            let mut pivots = Vec::new();
            for (rank, search) in searches.iter_mut().enumerate() {
                let drawn = search.pivots().into_iter().filter(|_| !keys[rank].is_empty());
                pivots.extend(drawn.map(|at| (keys[rank][at], rank, at)));
            }
            let before = |rank: usize, &(key, owner, at): &(u32, usize, usize)| match rank == owner
            {
                true => at,
                false => keys[rank].partition_point(|&own| (own, rank) < (key, owner)),
            };
            let own: Vec<Vec<_>> = (0..keys.len())
                .map(|rank| pivots.iter().map(|pivot| before(rank, pivot)).collect())
                .collect();
            let all: Vec<_> =
                (0..pivots.len()).map(|pivot| own.iter().map(|own| own[pivot]).sum()).collect();
            for (rank, search) in searches.iter_mut().enumerate() {
                let [start, end] =
                    [rank, rank + 1].map(|rank| pivots.partition_point(|pivot| pivot.1 < rank));
                search.narrow(&own[rank], &all, start..end);
            }
            rounds += 1;
        }
        let cuts: Vec<_> = searches.iter().map(|search| search.cuts().unwrap()).collect();
        for (boundary, &start) in starts.iter().enumerate() {
            assert_eq!(cuts.iter().map(|cuts| cuts[boundary]).sum::<usize>(), start);
            let at = |rank: usize, back: usize| {
                Some((*keys[rank].get(cuts[rank][boundary].checked_sub(back)?)?, rank))
            };
            let last = (0..keys.len()).filter_map(|rank| at(rank, 1)).max();
            assert!((0..keys.len()).filter_map(|rank| at(rank, 0)).all(|next| last <= Some(next)));
        }
        rounds
    }

    #[test]
    fn cuts_are_exact_after_a_few_rounds_however_the_keys_lie() {
        let (ranks, len) = (64u32, 3000u32);
        let parts = |key: &dyn Fn(u32, u32) -> u32| -> Vec<Vec<u32>> {
            let sorted = |mut keys: Vec<u32>| (keys.sort(), keys).1;
            (0..ranks).map(|rank| sorted((0..len).map(|at| key(rank, at)).collect())).collect()
        };
        let mut on_one = vec![Vec::new(); ranks as usize];
        on_one[5] = (0..ranks * len).map(|at| at / 3).collect();
        let mixed = parts(&|rank, at| (rank * len + at).wrapping_mul(0x9e37_79b1));
        for keys in [mixed, parts(&|_, _| 7), parts(&|rank, at| (ranks - rank) * len + at), on_one]
        {
            assert!(rounds(&keys, &vec![len as usize; ranks as usize]) <= 26);
        }
        assert_eq!(rounds(&[vec![1, 2], vec![0]], &[0, 3]), 0);
    }
}
