//! Sorts and top-k over ranks.

use super::{Column, Ranks, counts};
use crate::jobs::sort::as_radix_order;
use crate::jobs::{self, Bound, Order, Pair, common_len};
use crate::{Op, Place, Result, Sequence, Stream};
use warpiter::bindings::{Pivots, Rounds};

/// What a sort goes by.
#[derive(Clone, Copy, Debug)]
pub enum SortBy<'a> {
    /// The order of a radix sort, which descends if this is true.
    Radix(bool),
    /// A comparison.
    Less(&'a Op),
}

impl SortBy<'_> {
    /// `columns` are the keys and any values, each with its output.
    fn sort(self, stream: &Stream, columns: &[Pair<'_>], len: usize) -> Result<()> {
        let (keys, values) = (columns[0], columns.get(1).copied());
        match self {
            Self::Radix(is_descending) => jobs::radix_sort(
                stream,
                keys,
                values,
                Order { is_descending, ..Order::default() },
                Some(len),
            ),
            Self::Less(less) => jobs::merge_sort(stream, keys, values, less, Some(len)),
        }
    }

    /// For each of some keys, the number of sorted ones before this bound of it.
    fn search(
        self,
        stream: &Stream,
        sorted: &Column,
        keys: &Sequence,
        bound: Bound,
    ) -> Result<Vec<usize>> {
        let (len, found) = (sorted.words.len(), stream.get()?.zeros(keys.len().unwrap_or(0))?);
        let search = |sorted: &Sequence, less, bound| {
            if len > 0 && !found.is_empty() {
                jobs::search(stream, sorted, [keys, &counts(&found)?], less, bound, [None; 2])?;
            }
            Ok(found.to_vec(stream.get()?)?)
        };
        match self {
            Self::Radix(false) => search(&sorted.items, None, bound),
            Self::Less(less) => search(&sorted.items, Some(less), bound),
            Self::Radix(true) => {
                let ascending = sorted
                    .items
                    .clone()
                    .placed(Place { start: len as i128 - 1, is_backwards: true })?;
                let other = if bound == Bound::Lower { Bound::Upper } else { Bound::Lower };
                Ok(search(&ascending, None, other)?.into_iter().map(|after| len - after).collect())
            }
        }
    }

    /// For each of all ranks' pivots but its own, the number of this rank's keys that come before it.
    fn count_before(
        self,
        rounds: &mut Rounds<'_, '_>,
        stream: &Stream,
        sorted: &Column,
        pivots: Pivots<'_>,
    ) -> Result<Vec<usize>> {
        let Pivots { drawn, places, own } = pivots;
        let at = |column: &Column, places| {
            Ok::<_, crate::Error>(column.items.at(counts(&stream.get()?.upload(places)?)?))
        };
        let sent = Column::new(stream, drawn.len(), &sorted.item)?;
        if !sorted.words.is_empty() {
            jobs::transform(stream, &at(sorted, drawn)?, &sent.items, None)?;
        }
        let all = sent.with(rounds.gather(&sent.words.span)?)?;
        // Of equal keys, those of earlier ranks come first.
        let earlier =
            self.search(stream, sorted, &at(&all, &places[..own.start])?, Bound::Lower)?;
        let later = self.search(stream, sorted, &at(&all, &places[own.end..])?, Bound::Upper)?;
        Ok([earlier, vec![0; own.len()], later].concat())
    }
}

/// The lengths of the inputs and of the outputs of some columns.
fn lens(stream: &Stream, columns: &[Pair<'_>], asked: [Option<usize>; 2]) -> Result<[usize; 2]> {
    let side = |side: usize| {
        common_len(stream, &columns.iter().map(|pair| pair[side]).collect::<Vec<_>>(), asked[side])
    };
    Ok([side(0)?, side(1)?])
}

/// Each input, with a column for its output.
fn into<'a>(columns: &[Pair<'a>], own: &'a [Column]) -> Vec<Pair<'a>> {
    columns.iter().zip(own).map(|(pair, own)| [pair[0], &own.items]).collect()
}

/// Each column, as the input for an output.
fn out_of<'a>(own: &'a [Column], columns: &[Pair<'a>]) -> Vec<Pair<'a>> {
    columns.iter().zip(own).map(|(pair, own)| [&own.items, pair[1]]).collect()
}

impl Ranks<'_, '_, '_> {
    /// A column of so many slots for each input of `len` items.
    fn columns(
        &mut self,
        name: &str,
        op: Option<&Op>,
        columns: &[Pair<'_>],
        lens: [usize; 2],
    ) -> Result<Vec<Column>> {
        let own = columns
            .iter()
            .map(|&pair| Column::between(self.stream, pair, lens))
            .collect::<Result<Vec<_>>>()?;
        self.identify(name, op, &own.iter().map(|column| &column.item).collect::<Vec<_>>());
        Ok(own)
    }

    fn deal(&mut self, own: Vec<Column>, ranges: &[std::ops::Range<usize>]) -> Result<Vec<Column>> {
        own.into_iter()
            .map(|column| column.with(self.rounds.deal(&column.words.span, ranges)?))
            .collect()
    }

    /// Leaves each rank as many items as its outputs have slots, or else `len`. If `are_indices`, the values count from each
    /// rank's first item, and are made to count from the first rank's.
    pub fn sort(
        &mut self,
        keys: Pair<'_>,
        (values, are_indices): (Option<Pair<'_>>, bool),
        by: SortBy<'_>,
        len: Option<usize>,
    ) -> Result<()> {
        let (stream, given): (_, Vec<_>) =
            (self.stream, [keys].into_iter().chain(values).collect());
        let (by, name, op) = match by {
            SortBy::Less(less) if let Some(descends) = as_radix_order(less, keys[1]) => {
                (SortBy::Radix(descends), format!("sort {descends}"), None)
            }
            SortBy::Less(less) => (by, "sort".into(), Some(less)),
            SortBy::Radix(descends) => (by, format!("sort {descends}"), None),
        };
        let [len, slots] = lens(stream, &given, [len; 2])?;
        let sorted = self.columns(&name, op, &given, [len; 2])?;
        let shares = self.rounds.shares([len, slots])?;
        let indices = Sequence::indices().skipping(shares.items[self.world.rank()])?;
        let mut local = into(&given, &sorted);
        if let [_, [values, _]] = &mut local[..]
            && are_indices
        {
            *values = &indices;
        }
        by.sort(stream, &local, len)?;
        let item_bytes = sorted.iter().map(|column| column.words.dtype.bytes()).sum();
        let cuts = self.rounds.cuts(&shares, item_bytes, |rounds, pivots| {
            Ok(by.count_before(rounds, stream, &sorted[0], pivots)?)
        })?;
        let received =
            self.deal(sorted, &cuts.windows(2).map(|pair| pair[0]..pair[1]).collect::<Vec<_>>())?;
        by.sort(stream, &out_of(&received, &given), slots)
    }

    /// Gives every rank the result for all items.
    pub fn top_k(
        &mut self,
        keys: Pair<'_>,
        values: Option<Pair<'_>>,
        takes_least: bool,
        [k, len]: [Option<usize>; 2],
    ) -> Result<()> {
        let (stream, ranks, given): (_, _, Vec<_>) =
            (self.stream, self.world.size(), [keys].into_iter().chain(values).collect());
        let [len, k] = lens(stream, &given, [len, k])?;
        let top = |columns: &[Pair<'_>], lens: [usize; 2]| {
            jobs::top_k(stream, columns[0], columns.get(1).copied(), takes_least, lens.map(Some))
        };
        // Keys are compared in their input's type.
        let inputs = [&[[keys[0], &Sequence::Discard]], &given[1..]].concat();
        let own =
            self.columns(&format!("top {k} {takes_least}"), None, &inputs, [len, k.min(len)])?;
        let total = self.rounds.offsets(len)?[ranks];
        if total < k {
            return Ok(self.rounds.agreed(warpiter::Error::TooShort { asked: k, len: total })?);
        }
        top(&into(&given, &own), [k.min(len), len])?;
        let all = self.deal(own, &vec![0..k.min(len); ranks])?;
        top(&out_of(&all, &given), [k, all[0].words.len()])
    }
}
