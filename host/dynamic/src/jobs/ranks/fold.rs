//! Folds, scans and histograms over ranks.

use super::{Column, Ranks, counts};
use crate::jobs::carrier::store_count;
use crate::jobs::sort::as_in;
use crate::jobs::totals::Folding;
use crate::jobs::transform::for_each;
use crate::jobs::{self, Pair, common_len};
use crate::program::Builder;
use crate::{Array, Constant, DType, Op, Result, Sequence};

#[expect(missing_docs, reason = "see `Ranks`")]
impl Ranks<'_, '_, '_> {
    /// The fold of the first rank's initial value and the items of the ranks before `end`, if there are any.
    fn fold_before(
        &mut self,
        name: &str,
        folding: Folding<'_>,
        end: usize,
    ) -> Result<Option<Sequence>> {
        let (Folding { input, op, len, init, .. }, stream) = (folding, self.stream);
        let (total, init) = (folding.total_type()?, init.filter(|_| self.world.rank() == 0));
        let (own, has_total) = (Column::new(stream, 1, &total)?, len > 0 || init.is_some());
        self.identify(name, Some(op), &[&total]);
        if has_total {
            jobs::reduce(stream, &as_in(input, &own.items), &own.items, op, Some(len), init)?;
        }
        let offsets = self.rounds.offsets(has_total.into())?;
        let all = own.with(self.rounds.gather(&own.words.span)?)?;
        let givers: Vec<_> = (0..end).filter(|&rank| offsets[rank] < offsets[rank + 1]).collect();
        if givers.is_empty() {
            return Ok(None);
        }
        let totals = all.items.at(counts(&stream.get()?.upload(&givers)?)?);
        jobs::reduce(stream, &totals, &own.items, op, None, None).map(|()| Some(own.items))
    }

    pub fn reduce(
        &mut self,
        [input, output]: Pair<'_>,
        op: &Op,
        len: Option<usize>,
        init: Option<&Sequence>,
    ) -> Result<()> {
        let (_, len) =
            (common_len(self.stream, &[output], Some(1))?, common_len(self.stream, &[input], len)?);
        match self.fold_before(
            "reduce",
            Folding { input, output, op, init, len },
            self.world.size(),
        )? {
            Some(total) => jobs::transform(self.stream, &total, output, Some(1)),
            None => Ok(self.rounds.agreed(warpiter::Error::EmptyInput)?),
        }
    }

    /// An exclusive scan has an initial value.
    pub fn scan(
        &mut self,
        [input, output]: Pair<'_>,
        op: &Op,
        len: Option<usize>,
        (init, is_exclusive): (Option<&Sequence>, bool),
    ) -> Result<()> {
        let (len, name) =
            (common_len(self.stream, &[input, output], len)?, format!("scan {is_exclusive}"));
        let before =
            self.fold_before(&name, Folding { input, output, op, init, len }, self.world.rank())?;
        match before.as_ref().or(init) {
            Some(init) if is_exclusive => {
                jobs::exclusive_scan(self.stream, input, output, op, Some(len), init)
            }
            init => jobs::inclusive_scan(self.stream, input, output, op, Some(len), init),
        }
    }

    pub fn histogram_even(
        &mut self,
        [samples, output]: Pair<'_>,
        levels: [Constant; 2],
        [bins, len]: [Option<usize>; 2],
    ) -> Result<()> {
        let (stream, mut writer) = (self.stream, Builder::default());
        let (len, bins) =
            (common_len(stream, &[samples], len)?, common_len(stream, &[output], bins)?);
        let own = stream.get()?.zeros(bins)?;
        self.identify(
            &format!("histogram {bins} {:?}", levels.map(|level| level.value)),
            None,
            &[],
        );
        jobs::histogram_even(stream, samples, &counts(&own)?, levels, [Some(bins), Some(len)])?;
        let total = self.rounds.offsets(len)?[self.world.size()];
        let count = writer.item(&Array::of(self.rounds.add_up(&own)?, DType::U64).into(), bins)?;
        store_count(&mut writer, (count.number()?, total), output, bins)?;
        for_each(stream, writer, bins)
    }
}
