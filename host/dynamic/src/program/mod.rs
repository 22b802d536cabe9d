//! Programs: code over typed numbers, into which a job's iterators and ops are lowered.
//!
//! A program has no branches. Both sides of a condition are computed, and what could fail or never end has a *guard*, which says
//! whether the source code would have got there.

mod compare;
mod complex;
mod convert;
mod fractions;
mod functions;
mod items;
mod loops;
mod numbers;
mod ops;
mod ordinals;
mod steps;
mod tables;

pub(crate) use numbers::{Builder, Number};
pub(crate) use tables::Table;

use crate::error::refuse;
use crate::tree::Tree;
use crate::{Array, Binary, CachePolicy, Comparison, DType, Result, Unary};
use smallvec::SmallVec;
use std::sync::Arc;
use warpiter_device::dynamic::Scalar;
use warpiter_device::failure::Fault;

/// The most bytes in an item of a fold.
pub(crate) const MOST_PACKED_BYTES: usize = 256;

/// What an iterator's item or an expression is.
pub(crate) type Typed = Tree<Number>;

/// Operands are the numbers of earlier nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Literal(u64),
    /// One of the job's values.
    Value(usize),
    /// The item's index.
    Index,
    /// What is so many bytes into the argument with this number.
    Field(usize, usize),
    /// The same for the item of a source.
    Source(usize, usize),
    Cast(usize),
    /// The same bits, in a register of their own.
    Copy(usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    MultiplyAdd(usize, usize, usize),
    Compare(Comparison, usize, usize),
    Select(usize, usize, usize),
    /// What is at the address that is the second, if the first is true, and else 0.
    Gather(usize, usize),
    /// Writes the third there, in the same case.
    Scatter(usize, usize, usize),
    /// Fails the job with this fault if the first is true. The others are the details.
    Fail(Fault, usize, usize, usize),
    /// Starts a loop.
    Loop,
    /// Leaves the innermost loop unless this is true.
    Break(usize),
    /// Sets the first, a `Copy` from before the loop, to the second. The third is the operand of the `Break`.
    Update(usize, usize, usize),
    /// Goes back to the `Loop`.
    Repeat,
}

impl Node {
    fn operands(self) -> SmallVec<[usize; 3]> {
        use Node::*;
        match self {
            Literal(_) | Value(_) | Index | Field(..) | Source(..) | Loop | Repeat => {
                SmallVec::new()
            }
            Cast(a) | Copy(a) | Unary(_, a) | Break(a) => SmallVec::from_slice(&[a]),
            Binary(_, a, b) | Compare(_, a, b) | Gather(a, b) => SmallVec::from_slice(&[a, b]),
            MultiplyAdd(a, b, c)
            | Select(a, b, c)
            | Scatter(a, b, c)
            | Fail(_, a, b, c)
            | Update(a, b, c) => SmallVec::from_slice(&[a, b, c]),
        }
    }
}

/// Numbers side by side in one word. The typed algorithms move such words, so that a few types serve for all items.
#[derive(Clone, Debug)]
pub(crate) struct Packing {
    /// Each number's type and offset.
    pub(crate) fields: Tree<(DType, usize)>,
    /// A power of two.
    pub(crate) bytes: usize,
}

impl Packing {
    /// The word has at least so many bytes. The largest numbers come first in it, so all are aligned.
    pub(crate) fn new(item: &Tree<DType>, least: usize) -> Self {
        let sizes: SmallVec<[_; 4]> = item.leaves().iter().map(|dtype| dtype.bytes()).collect();
        let mut offsets =
            [1, 2, 4, 8].map(|own| sizes.iter().filter(|&&other| other > own).sum::<usize>());
        let fields = item.map(&mut |dtype| {
            let next = &mut offsets[dtype.bytes().ilog2() as usize];
            (dtype, std::mem::replace(next, *next + dtype.bytes()))
        });
        Self { fields, bytes: offsets[0].next_power_of_two().max(least) }
    }

    pub(crate) fn of(dtype: DType) -> Self {
        Self::new(&Tree::Leaf(dtype), 1)
    }

    /// The same numbers in a word of so many bytes, which is not fewer.
    pub(crate) fn padded(&self, bytes: usize) -> Self {
        Self { bytes, ..self.clone() }
    }

    /// The same numbers in the slot with this number, in an argument that has slots of 8 bytes.
    pub(crate) fn in_slot(&self, slot: usize) -> Self {
        self.shifted(8 * slot).padded(8 * (slot + 1))
    }

    /// The same numbers after so many other bytes.
    pub(crate) fn shifted(&self, bytes: usize) -> Self {
        let fields = self.fields.map(&mut |(dtype, offset)| (dtype, bytes + offset));
        Self { fields, bytes: bytes + self.bytes }
    }

    pub(crate) fn item_type(&self) -> Tree<DType> {
        self.fields.map(&mut |(dtype, _)| dtype)
    }

    /// The word that has an item of the same shape, if the host knows all of that.
    pub(crate) fn pack(&self, item: &Typed) -> Result<Option<Vec<u8>>> {
        let mut word = vec![0; self.bytes];
        for (number, (dtype, offset)) in item.leaves().into_iter().zip(self.fields.leaves()) {
            let Number::Known { constant, .. } = number else { return Ok(None) };
            constant.write(dtype, &mut word[offset..][..dtype.bytes()])?;
        }
        Ok(Some(word))
    }
}

/// A node that is so many bytes into the item of a target. A program that has no targets returns it.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Outcome {
    pub(crate) node: usize,
    pub(crate) target: usize,
    pub(crate) offset: usize,
}

/// A function that a kernel can have. Its values are not part of it, so new ones need no new kernel.
#[derive(Debug, Hash)]
pub(crate) struct Program {
    pub(crate) nodes: Vec<(Scalar, Node)>,
    pub(crate) outcomes: SmallVec<[Outcome; 4]>,
    /// The size of an argument.
    pub(crate) argument_bytes: usize,
    /// The size of what it returns, or of its first target's items.
    pub(crate) result_bytes: usize,
}

impl Program {
    /// For each node, whether it does something or an outcome depends on it.
    pub(crate) fn live_nodes(&self) -> Vec<bool> {
        let acts = |node: Node| {
            matches!(
                node,
                Node::Scatter(..) | Node::Fail(..) | Node::Loop | Node::Break(_) | Node::Repeat
            )
        };
        let mut is_live: Vec<_> = self.nodes.iter().map(|&(_, node)| acts(node)).collect();
        self.outcomes.iter().for_each(|outcome| is_live[outcome.node] = true);
        loop {
            for (number, (_, node)) in self.nodes.iter().enumerate().rev() {
                if is_live[number] {
                    node.operands().into_iter().for_each(|operand| is_live[operand] = true);
                }
            }
            let is_missed = |&number: &usize| {
                !is_live[number]
                    && matches!(self.nodes[number].1, Node::Update(own, ..) if is_live[own])
            };
            let missed: Vec<_> = (0..self.nodes.len()).filter(is_missed).collect();
            if missed.is_empty() {
                return is_live;
            }
            missed.into_iter().for_each(|number| is_live[number] = true);
        }
    }

    pub(crate) fn has(&self, test: fn(&Node) -> bool) -> bool {
        self.nodes.iter().any(|(_, node)| test(node))
    }
}

/// A program, and what it is run with.
#[derive(Clone, Debug)]
pub(crate) struct Lowered {
    pub(crate) program: Arc<Program>,
    pub(crate) values: Vec<u64>,
    /// The arrays that it reads, and those that it writes, at the item's own index.
    pub(crate) sources: Vec<(Array, CachePolicy)>,
    pub(crate) targets: Vec<Array>,
    /// Those that it reaches at any other.
    pub(crate) tables: Vec<Table>,
}

impl Lowered {
    /// The plain array that has just the words that an input gives, or takes those that an output is given.
    pub(crate) fn as_words(&self) -> Option<&Array> {
        let Program { nodes, outcomes, argument_bytes, result_bytes } = &*self.program;
        let (array, bytes, leaf): (_, _, fn(usize, usize) -> Node) =
            match (&self.sources[..], &self.targets[..]) {
                ([(source, _)], []) if *argument_bytes == 0 => {
                    (source, *result_bytes, Node::Source)
                }
                ([], [target]) => (target, *argument_bytes, Node::Field),
                _ => return None,
            };
        let is_passed_on = |outcome: &Outcome| nodes[outcome.node].1 == leaf(0, outcome.offset);
        let is_just_so = self.tables.is_empty()
            && nodes.len() == outcomes.len()
            && outcomes.iter().all(is_passed_on);
        (is_just_so && array.is_plain() && array.dtype.bytes() == bytes).then_some(array)
    }
}

impl Builder {
    /// The program that stores what has been given to outputs.
    pub(crate) fn finish(self) -> Lowered {
        let result_bytes = self.targets.first().map_or(0, |target| target.dtype.bytes());
        self.finish_with(result_bytes)
    }

    /// The program that returns an item as a word. `is_forced` allows any conversion.
    pub(crate) fn returning(
        mut self,
        item: &Typed,
        packing: &Packing,
        is_forced: bool,
    ) -> Result<Lowered> {
        let item = self.converted(item, &packing.item_type(), is_forced)?;
        for (number, (dtype, offset)) in item.leaves().into_iter().zip(packing.fields.leaves()) {
            let node = self.node(number, dtype)?;
            self.outcomes.push(Outcome { node, target: 0, offset });
        }
        Ok(self.finish_with(packing.bytes))
    }

    /// The program that returns whether a number is true.
    pub(crate) fn deciding(self, item: &Typed) -> Result<Lowered> {
        if matches!(item, Tree::Group(..)) {
            refuse!(Type, "a test gives {}, and not a number", item.name());
        }
        self.returning(item, &Packing::of(DType::Bool), true)
    }

    fn finish_with(self, result_bytes: usize) -> Lowered {
        let Self { nodes, values, sources, targets, tables, outcomes, argument_bytes, .. } = self;
        Lowered {
            program: Arc::new(Program { nodes, outcomes, argument_bytes, result_bytes }),
            values,
            sources,
            targets,
            tables,
        }
    }
}
