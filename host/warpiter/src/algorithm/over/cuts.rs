//! The rounds in which the ranks of a sort agree where to cut their items, whatever the items' type.

use super::splitters::Search;
use crate::error::{Error, Result};
use crate::world::{Call, starts};
use std::ops::Range;

/// Where each rank's items start, and where its slots do. Both end with their total.
#[derive(Debug)]
#[expect(missing_docs)]
pub struct Shares {
    pub items: Vec<usize>,
    pub slots: Vec<usize>,
}

/// One round's pivots.
#[derive(Debug)]
pub struct Pivots<'a> {
    /// The positions of this rank's. Every rank sends as many, and those of an empty rank mean nothing.
    pub drawn: &'a [usize],
    /// The places of those that count, among all that are sent.
    pub places: &'a [usize],
    /// Which of those places are this rank's.
    pub own: Range<usize>,
}

impl Shares {
    /// Holds a meeting, at which this rank has so many items and so many slots.
    pub(crate) fn of(call: &mut Call<'_>, lens: [usize; 2]) -> Result<Self> {
        let (all, ranks) = (call.share(&lens)?, call.world.size());
        let [items, slots] = [0, 1].map(|side| starts(all.iter().map(|theirs| theirs[side])));
        let (items, slots) = (call.agreed(items)?, call.agreed(slots)?);
        if items[ranks] != slots[ranks] {
            return call.agreed(Err(Error::LengthMismatch {
                expected: slots[ranks],
                found: items[ranks],
            }));
        }
        Ok(Self { items, slots })
    }

    /// Where this rank's sorted items for each rank start, and then their end.
    ///
    /// `count_before` exchanges the pivots. For each of the others' it gives the number of this rank's items that come first.
    pub(crate) fn cuts(
        &self,
        call: &mut Call<'_>,
        item_bytes: usize,
        mut count_before: impl FnMut(&mut Call<'_>, Pivots<'_>) -> Result<Vec<usize>>,
    ) -> Result<Vec<usize>> {
        let (Self { items, slots }, stream, rank) = (self, call.stream, call.world.rank());
        let len = |rank: usize| items[rank + 1] - items[rank];
        let mut search = Search::new(rank, slots, len(rank), item_bytes);
        while search.is_open() {
            let (drawn, senders) =
                (&search.pivots(), (0..call.world.size()).filter(|&rank| len(rank) > 0));
            let places: &Vec<_> =
                &senders.flat_map(|rank| rank * drawn.len()..(rank + 1) * drawn.len()).collect();
            let [start, end] =
                [rank, rank + 1].map(|rank| places.partition_point(|&at| at < rank * drawn.len()));
            let mut own = count_before(call, Pivots { drawn, places, own: start..end })?;
            own[start..end].copy_from_slice(&drawn[..end - start]);
            let sums =
                call.add_up(&stream.upload(&[&own[..], &[search.is_tangled.into()]].concat())?)?;
            let [all @ .., 0] = &sums.to_vec(stream)?[..] else { break };
            search.narrow(&own, all, start..end);
        }
        let cuts = search.cuts();
        let are_good = call.share(&[cuts.is_some().into()])?.iter().all(|theirs| theirs[0] == 1);
        // If the comparison contradicts itself, any order will do, and the items keep that of their ranks.
        let in_order =
            || slots.iter().map(|start| start.saturating_sub(items[rank]).min(len(rank))).collect();
        Ok(cuts.filter(|_| are_good).unwrap_or_else(in_order))
    }
}
