//! From iterators to programs: the items of inputs, and the slots of outputs.

use super::tables::Position;
use super::{Builder, Node, Number, Outcome, Packing, Typed};
use crate::error::refuse;
use crate::tree::Tree;
use crate::{Array, Binary, CachePolicy, Constant, Counter, DType, Result, Sequence, Value};
use warpiter_device::dynamic::Scalar;

/// Which item or slot is meant.
#[derive(Clone, Copy)]
enum At {
    /// The one with the program's own index, which is below this.
    Own(usize),
    /// The one whose index this `U64` node has. That is in range where the guard holds.
    Node(usize),
}

/// The type of a counter, which stays in its range for `len` items.
fn counter_dtype(counter: &Counter, len: usize) -> Result<DType> {
    let (start, step) = (counter.start, counter.step());
    if !start.own_dtype().is_real() || !step.own_dtype().is_real() {
        refuse!(Type, "a counter has real numbers");
    }
    let dtype = start.dtype.unwrap_or(start.own_dtype().promoted(step.own_dtype()));
    step.own_dtype().check_fits(dtype)?;
    let nth = |index: usize| {
        step.value.whole().checked_mul(index as i128)?.checked_add(start.value.whole())
    };
    if dtype.is_integer() && len > 0 && !nth(len - 1).is_some_and(|last| dtype.has(last)) {
        refuse!(
            Overflow,
            "{len} items were asked of a counter that leaves the range of {dtype} before then"
        );
    }
    Ok(dtype)
}

impl Builder {
    /// The program's own index.
    pub(crate) fn index(&mut self) -> Number {
        Number::Computed {
            node: self.push(Scalar::U64, Node::Index),
            dtype: DType::U64,
            is_weak: false,
        }
    }

    /// The item in the word that is the argument with this number.
    pub(crate) fn argument(&mut self, number: usize, packing: &Packing) -> Typed {
        self.argument_bytes = packing.bytes;
        packing.fields.map(&mut |(dtype, offset)| self.loaded(dtype, Node::Field(number, offset)))
    }

    /// The numbers at these offsets in an array's item.
    pub(crate) fn source(
        &mut self,
        source: (Array, CachePolicy),
        numbers: &Tree<(DType, usize)>,
    ) -> Typed {
        let own = self.sources.len();
        self.sources.push(source);
        numbers.map(&mut |(dtype, offset)| self.loaded(dtype, Node::Source(own, offset)))
    }

    /// The item of a sequence, of which `len` are read.
    pub(crate) fn item(&mut self, sequence: &Sequence, len: usize) -> Result<Typed> {
        self.read(sequence, At::Own(len))
    }

    /// The item at an index that is in range where the guard holds.
    pub(crate) fn item_at(&mut self, sequence: &Sequence, index: Number) -> Result<Typed> {
        self.node(index, DType::U64).and_then(|index| self.read(sequence, At::Node(index)))
    }

    /// Lowers what is done at a checked index of `indexed`, which is the item of `indices`.
    fn indexed<R>(
        &mut self,
        [indexed, indices]: &[Sequence; 2],
        at: At,
        lower: impl FnOnce(&mut Self, At) -> Result<R>,
    ) -> Result<R> {
        let index = self.read(indices, at)?;
        let (index, is_inside) =
            self.checked(&index, indexed.len().unwrap_or(isize::MAX as usize), false)?;
        self.guarded(is_inside, |this| lower(this, At::Node(index)))
    }

    fn read(&mut self, sequence: &Sequence, at: At) -> Result<Typed> {
        let mut all = |parts: &[Sequence]| {
            parts.iter().map(|part| self.read(part, at)).collect::<Result<Vec<_>>>()
        };
        match (sequence, at) {
            (Sequence::Zip(tag, parts), _) => all(parts).map(|parts| Tree::Group(*tag, parts)),
            (Sequence::Map(parts, op), _) => {
                all(parts).and_then(|arguments| self.call(op, &arguments))
            }
            (Sequence::Constant(constant), _) => Ok(Typed::known(*constant, false)),
            (Sequence::Counting(counter), _) => self.count(counter, at).map(Tree::Leaf),
            (Sequence::Indexed(both), _) => {
                self.indexed(both, at, |this, at| this.read(&both[0], at))
            }
            (Sequence::Array(array, _), At::Node(index)) => {
                self.gather(array, Position::InOrder(index))
            }
            (Sequence::Array(array, policy), _) if array.is_loadable() => {
                Ok(self.source((array.clone(), *policy), &array.dtype.numbers_at(0)))
            }
            (Sequence::Array(array, policy), _) => {
                array.dtype.numbers_at(0).try_map(&mut |(dtype, offset)| {
                    self.source((array.field(dtype, offset)?, *policy), &Tree::Leaf((dtype, 0)))
                        .number()
                })
            }
            (Sequence::Discard, _) => {
                Ok(Typed::known(Constant { value: Value::Int(0), dtype: Some(DType::U8) }, true))
            }
            (Sequence::Through(..), _) => {
                refuse!(Type, "an iterator that can only be written is used as an input")
            }
        }
    }

    fn count(&mut self, counter: &Counter, at: At) -> Result<Number> {
        let known = |constant| Number::Known { constant, is_literal: false };
        let (index, len) = match at {
            At::Own(len) => (self.index(), len),
            At::Node(node) => (Number::Computed { node, dtype: DType::U64, is_weak: false }, 0),
        };
        let dtype = counter_dtype(counter, len)?;
        let mut distance = self.cast(index, dtype, false)?;
        if let Some(step) = counter.step {
            distance = self.binary(
                Binary::Multiply,
                distance,
                known(Constant { dtype: Some(dtype), ..step }),
            )?;
        }
        self.binary(Binary::Add, known(counter.start), distance)
    }

    /// Puts an item in the slot of an output, of which `len` are written.
    pub(crate) fn store(&mut self, item: &Typed, output: &Sequence, len: usize) -> Result<()> {
        // Only a scatter has a guard.
        let at = if self.guard.is_some() {
            At::Node(self.push(Scalar::U64, Node::Index))
        } else {
            At::Own(len)
        };
        self.write(item, output, at)
    }

    fn write(&mut self, item: &Typed, output: &Sequence, at: At) -> Result<()> {
        match output {
            Sequence::Discard => Ok(()),
            Sequence::Indexed(both) => {
                self.indexed(both, at, |this, at| this.write(item, &both[0], at))
            }
            Sequence::Through(inner, op) => {
                let item = self.call(op, std::slice::from_ref(item))?;
                self.write(&item, inner, at)
            }
            Sequence::Zip(_, parts) if !parts.is_empty() => {
                let item = output
                    .slot_type()
                    .map_or_else(|| Ok(item.clone()), |shape| item.shaped_as(&shape))?;
                match &item {
                    Tree::Group(_, items) if items.len() == parts.len() => items
                        .iter()
                        .zip(parts)
                        .try_for_each(|(item, part)| self.write(item, part, at)),
                    _ => refuse!(
                        Type,
                        "{} is written to a zip of {} outputs",
                        item.name(),
                        parts.len()
                    ),
                }
            }
            Sequence::Array(array, _) => {
                array.check_output()?;
                let numbers = self.converted(item, &array.dtype.tree(), false)?.leaves();
                match at {
                    At::Node(index) => self.scatter(array, Position::InOrder(index), &numbers),
                    At::Own(_) => self.target(array, &numbers),
                }
            }
            _ => refuse!(Type, "an output must be an array, or an iterator that writes to arrays"),
        }
    }

    /// A struct's padding is left as it is, since a view can hide other fields there.
    fn target(&mut self, array: &Array, numbers: &[Number]) -> Result<()> {
        let fields = array.dtype.numbers_at(0).leaves();
        let is_whole = array.is_loadable()
            && fields.iter().map(|(dtype, _)| dtype.bytes()).sum::<usize>() == array.dtype.bytes();
        self.targets.extend(is_whole.then(|| array.clone()));
        for (&number, (dtype, offset)) in numbers.iter().zip(fields) {
            if !is_whole {
                self.targets.push(array.field(dtype, offset)?);
            }
            let (node, offset) = (self.node(number, dtype)?, if is_whole { offset } else { 0 });
            self.outcomes.push(Outcome { node, target: self.targets.len() - 1, offset });
        }
        Ok(())
    }
}
