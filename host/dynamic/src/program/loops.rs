//! Loops. A variable that a loop carries gets one type, which holds its value at the start of every turn.

use super::functions::{Frame, at};
use super::numbers::common;
use super::{Builder, Node, Number, Typed};
use crate::error::refuse;
use crate::tree::Tree;
use crate::{DType, Expression, Result};
use warpiter_device::dynamic::Scalar;

/// A number's type, and whether it is one of Python's own.
type Kind = (DType, bool);

/// How often a loop's body is lowered before its types must have settled.
const MOST_PASSES: usize = 16;

impl Builder {
    fn kind_for(&self, a: Number, b: Number) -> Kind {
        let mut dtype = common(a, b);
        let is_outside = |number: Number| {
            number.exact().is_some_and(|(value, _)| dtype.is_integer() && !dtype.has(value.whole()))
        };
        if is_outside(a) || is_outside(b) {
            dtype = DType::I64;
        }
        let has_fraction = self.fraction(a).or(self.fraction(b)).is_some();
        (if has_fraction { DType::F64 } else { dtype }, a.is_weak() && b.is_weak())
    }

    /// Fresh nodes that have the item with these kinds.
    fn copies(&mut self, item: &Typed, kinds: &Tree<Kind>) -> Result<Typed> {
        let mut numbers = item.shaped_as(&kinds.map(&mut |(dtype, _)| dtype))?.leaves().into_iter();
        kinds.try_map(&mut |(dtype, is_weak)| {
            let node = self.node(numbers.next().expect("the item has this shape"), dtype)?;
            Ok(Number::Computed {
                node: self.push(dtype.scalar(), Node::Copy(node)),
                dtype,
                is_weak,
            })
        })
    }

    /// Lowers the loop that the frame's next step starts. The first pass is its first turn, and only finds the types.
    pub(super) fn repeat(&mut self, frame: &mut Frame<'_>, first: usize) -> Result<()> {
        let (start, first) = (frame.done.len(), at(&frame.done, first)?.clone());
        let own_end = |(end, step): (usize, &Expression)| match *step {
            Expression::Repeat(own, again, next) if own == start => Some((end, again, next)),
            _ => None,
        };
        let Some((end, again, next)) = frame.body.iter().enumerate().skip(start).find_map(own_end)
        else {
            refuse!(Value, "a loop has no end")
        };
        let (mut kinds, before) =
            (None, [self.nodes.len(), self.values.len(), self.tables.len(), self.fractions.len()]);
        for _ in 0..MOST_PASSES {
            self.nodes.truncate(before[0]);
            self.values.truncate(before[1]);
            self.tables.truncate(before[2]);
            self.fractions.truncate(before[3]);
            frame.done.truncate(start);
            let carried = kinds
                .as_ref()
                .map_or_else(|| Ok(first.clone()), |kinds| self.copies(&first, kinds))?;
            self.push(Scalar::U8, Node::Loop);
            frame.done.push(carried.clone());
            self.steps_until(frame, end)?;

            let (own, following) = (carried.items()?.iter(), at(&frame.done, next)?.items()?);
            let joined = own.zip(following).map(|(a, b)| {
                let (a, b) = Self::alike(a, b)?;
                Ok(a.with(a.leaves().into_iter().zip(b.leaves()).map(|(a, b)| self.kind_for(a, b))))
            });
            let joined = Tree::Group(None, joined.collect::<Result<_>>()?);
            if kinds.as_ref() == Some(&joined) {
                let again = self.truth(at(&frame.done, again)?)?;
                self.end_loop(again, &carried, at(&frame.done, next)?, &joined)?;
                frame.done.push(Tree::Group(None, Vec::new()));
                return Ok(());
            }
            kinds = Some(joined);
        }
        refuse!(Type, "the types of a loop's variables keep changing: give them theirs before it")
    }

    fn end_loop(
        &mut self,
        again: usize,
        carried: &Typed,
        next: &Typed,
        kinds: &Tree<Kind>,
    ) -> Result<()> {
        let again = self.reached(again);
        let again = self.push(Scalar::U8, Node::Copy(again));
        self.push(Scalar::U8, Node::Break(again));
        for (own, new) in carried.leaves().into_iter().zip(self.copies(next, kinds)?.leaves()) {
            let update =
                Node::Update(self.node(own, own.dtype())?, self.node(new, own.dtype())?, again);
            self.push(own.dtype().scalar(), update);
        }
        self.push(Scalar::U8, Node::Repeat);
        Ok(())
    }
}
