//! Chains of maps, folds and scans within each group.
//!
//! One kernel runs the end of a chain, from where [`fused`] can take it. Each earlier fold or scan is a job of its own, whose
//! results the later steps read.

use super::along::{Lines, check_slots, reduce_rows};
use super::copy::{items_for, temporary};
use super::segments::reduce_unless_empty;
use super::totals::Folding;
use super::transform::{for_each, transform_where};
use super::{
    Bound, Pair, Segments, common_len, fused, scan_by_key, search, segmented_reduce, transform,
};
use crate::program::{Builder, Number};
use crate::{Builtin, DType, Op, Result, Sequence, Stream};
use warpiter_device::failure::Fault;

/// A way to cut a sequence into groups.
#[derive(Clone, Debug)]
#[expect(clippy::large_enum_variant, reason = "a chain has only one")]
pub enum Grouping {
    /// Each so many neighbours.
    Rows(usize),
    /// The items from each offset to the next. Those outside are left alone.
    Segments(Sequence),
    /// The lines along an axis. The arrays have one shape.
    Lanes(isize),
}

/// What a chain does to each item.
#[derive(Clone, Debug)]
pub enum Link {
    /// Applies the op.
    Map(Op),
    /// Pairs it with the item that has its index in this sequence.
    Zip(Sequence),
    /// Puts its position in its group before it.
    Enumerate,
    /// Pairs it with the fold by the second op of what the first gives for its group's items.
    WithFold(Op, Op),
    /// Gives the fold of its group up to it. With an initial value, that is the fold of the items before it.
    Scan(Op, Option<Sequence>),
}

/// The op and the initial value of a fold that ends a chain.
pub type Ending<'a> = (&'a Op, Option<&'a Sequence>);

/// Groups whose items are neighbours.
pub(super) struct Cut<'a> {
    pub(super) stream: &'a Stream,
    pub(super) len: usize,
    pub(super) count: usize,
    /// The groups are rows of this width, unless there are offsets.
    pub(super) width: usize,
    pub(super) offsets: Option<&'a Sequence>,
}

/// Runs the links on each group. The output takes each item, or else each group's fold.
pub fn chain(
    stream: &Stream,
    [input, output]: Pair<'_>,
    grouping: &Grouping,
    links: &[Link],
    ending: Option<Ending<'_>>,
) -> Result<()> {
    let zipped = links
        .iter()
        .filter_map(|link| if let Link::Zip(other) = link { Some(other) } else { None });
    let all: Vec<_> =
        [input].into_iter().chain(zipped).chain(ending.is_none().then_some(output)).collect();
    let len = common_len(stream, &all, None)?;
    let cut = |count, width, offsets| Cut { stream, len, count, width, offsets };
    match *grouping {
        Grouping::Rows(0) => Err(warpiter::Error::ZeroWidth.into()),
        Grouping::Rows(width) if !len.is_multiple_of(width) => {
            Err(warpiter::Error::UnevenRows { len, width }.into())
        }
        Grouping::Rows(width) => cut(len / width, width, None).run([input, output], links, ending),
        Grouping::Segments(ref offsets) => {
            let count = common_len(stream, &[offsets], None)?
                .checked_sub(1)
                .ok_or(warpiter::Error::BadOffsets)?;
            cut(count, 0, Some(offsets)).run([input, output], links, ending)
        }
        Grouping::Lanes(axis) => {
            let mut lines = Lines::new(stream, input, axis)?;
            let turn = |link: &Link| match link {
                Link::Zip(other) => lines.turned(other, false).map(Link::Zip),
                _ => Ok(link.clone()),
            };
            let (links, input) =
                (links.iter().map(turn).collect::<Result<Vec<_>>>()?, lines.turned(input, false)?);
            let output =
                if ending.is_some() { output.clone() } else { lines.turned(output, true)? };
            cut(lines.count, lines.width, None).run([&input, &output], &links, ending)?;
            lines.finish()
        }
    }
}

/// For each item, the number of its group, which is that of the nearest for an item outside all, and whether it is in that.
struct Members {
    groups: Sequence,
    is_inside: Option<Sequence>,
}

impl Members {
    /// An op is not applied to items that are in no group.
    fn map(&self, items: &Sequence, op: &Op) -> Sequence {
        let (Some(is_inside), op) = (&self.is_inside, op.clone()) else {
            return items.map(op.clone());
        };
        let guarded = Op::of(move |builder, both| {
            let is_inside = builder.truth(&both[0])?;
            builder.guarded(is_inside, |builder| builder.call(&op, &both[1..]))
        });
        Sequence::Map(vec![is_inside.clone(), items.clone()], guarded)
    }
}

impl Cut<'_> {
    fn run(
        &self,
        [input, output]: Pair<'_>,
        mut links: &[Link],
        ending: Option<Ending<'_>>,
    ) -> Result<()> {
        if ending.is_some() {
            // This checks the output's device, which `chain` has not.
            common_len(self.stream, &[output], output.len().or(Some(self.count)))?;
            check_slots(output, self.count)?;
        }
        if self.count == 0 || fused::run(self, [input, output], links, ending)? {
            return Ok(());
        }
        let (mut items, members) = (input.clone(), self.members()?);
        while let [link, later @ ..] = links {
            (items, links) = (self.follow(&items, link, &members)?, later);
            if fused::run(self, [&items, output], links, ending)? {
                return Ok(());
            }
        }
        match (ending, &members.is_inside) {
            (Some(ending), _) => self.fold([&items, output], ending),
            (_, Some(is_inside)) => {
                transform_where(self.stream, [&items, output, is_inside], self.len)
            }
            _ => transform(self.stream, &items, output, Some(self.len)),
        }
    }

    /// It checks any offsets.
    fn members(&self) -> Result<Members> {
        let Some(offsets) = self.offsets else {
            return Ok(Members {
                groups: Sequence::indices().with(Builtin::Divides, self.width.max(1)),
                is_inside: None,
            });
        };
        let (mut builder, ends) = (Builder::default(), offsets.skipping(1)?);
        let tests = [(&0.into(), offsets), (offsets, &ends), (&ends, &self.len.into())]
            .map(|(a, b)| a.with(Builtin::LessEqual, b));
        let is_good =
            tests[0].with(Builtin::LogicalAnd, &tests[1]).with(Builtin::LogicalAnd, &tests[2]);
        let is_good =
            builder.item(&is_good, self.count).and_then(|is_good| builder.truth(&is_good))?;
        let nothing = builder.node(Number::count(0), DType::U64)?;
        builder.check(is_good, Fault::Offsets, [nothing; 2]);
        for_each(self.stream, builder, self.count)?;

        // The number of offsets that are not after each item.
        let dtype = if DType::I32.has(self.count as i128 + 1) { DType::I32 } else { DType::I64 };
        let passed = Sequence::from(temporary(self.stream, self.len, dtype)?);
        search(
            self.stream,
            offsets,
            [&Sequence::indices(), &passed],
            None,
            Bound::Upper,
            [None; 2],
        )?;
        let nearest = passed.with(Builtin::Maximum, 1).with(Builtin::Minimum, self.count);
        Ok(Members {
            groups: nearest.with(Builtin::Minus, 1),
            is_inside: Some(nearest.with(Builtin::EqualTo, passed)),
        })
    }

    fn fold(&self, pair: Pair<'_>, (op, init): Ending<'_>) -> Result<()> {
        let Some(starts) = self.offsets else {
            return reduce_rows(self.stream, pair, [self.count, self.width], op, init);
        };
        let segments = Segments { starts, ends: &starts.skipping(1)?, count: Some(self.count) };
        segmented_reduce(self.stream, pair, segments, op, init)
    }

    /// A temporary for so many totals of a fold.
    fn totals(&self, input: &Sequence, (op, init): Ending<'_>, count: usize) -> Result<Sequence> {
        let folding = Folding { input, output: &Sequence::Discard, op, init, len: self.len };
        items_for(self.stream, count, &folding.total_type()?)
    }

    /// The items after one more link.
    fn follow(&self, items: &Sequence, link: &Link, members: &Members) -> Result<Sequence> {
        Ok(match link {
            Link::Map(op) => members.map(items, op),
            Link::Zip(other) => items.zip(other.clone()),
            Link::Enumerate => match self.offsets {
                Some(offsets) => Sequence::indices().with(
                    Builtin::Minus,
                    offsets.at(members.groups.clone()).map(Op::Convert(DType::I64)),
                ),
                None => Sequence::indices().with(Builtin::Modulus, self.width.max(1)),
            }
            .zip(items.clone()),
            Link::WithFold(of, op) => {
                items.zip(self.total_of_each(&members.map(items, of), op, members)?)
            }
            Link::Scan(op, init) => {
                // The items outside all segments are in runs of their own.
                let keys = match &members.is_inside {
                    Some(is_inside) => members.groups.zip(is_inside.clone()),
                    None => members.groups.clone(),
                };
                let (totals, same) = (
                    self.totals(items, (op, init.as_ref()), self.len)?,
                    Op::Builtin(Builtin::EqualTo),
                );
                scan_by_key(
                    self.stream,
                    &keys,
                    [items, &totals],
                    [op, &same],
                    Some(self.len),
                    init.as_ref(),
                )?;
                totals
            }
        })
    }

    /// For each item, the fold of its group.
    fn total_of_each(&self, items: &Sequence, op: &Op, members: &Members) -> Result<Sequence> {
        let totals = self.totals(items, (op, None), self.count)?;
        let Some(offsets) = self.offsets else {
            if self.len > 0 {
                self.fold([items, &totals], (op, None))?;
            }
            return totals.map_leaves(&mut |leaf| {
                let column = leaf.arrays()[0].reshaped(&[self.count, 1])?;
                Ok(column.broadcast(&[self.count, self.width])?.into())
            });
        };
        // No item reads the total of an empty segment, and so that need not have one.
        let segments =
            Segments { starts: offsets, ends: &offsets.skipping(1)?, count: Some(self.count) };
        reduce_unless_empty(self.stream, [items, &totals], segments, op)?;
        Ok(totals.at(members.groups.clone()))
    }
}
