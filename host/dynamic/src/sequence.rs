//! Lazy iterators.

use crate::error::refuse;
use crate::tree::{Tree, Type};
use crate::{Array, Builtin, CachePolicy, Constant, DType, Op, Result, Value};

/// From a start by a step. The items have the start's type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Counter {
    /// The first item.
    pub start: Constant,
    /// It is 1 if there is none.
    pub step: Option<Constant>,
    /// If there is a limit, the counter starts at an index and stays below this one.
    pub limit: Option<usize>,
}

impl Counter {
    /// The indices from `start`, by this step.
    pub(crate) fn of_indices(start: usize, step: i128, limit: Option<usize>) -> Self {
        Self {
            start: Value::Int(start as i128).into(),
            step: (step != 1).then(|| Value::Int(step).into()),
            limit,
        }
    }

    pub(crate) fn step(&self) -> Constant {
        self.step.unwrap_or(Value::Int(1).into())
    }

    fn len(&self) -> Option<usize> {
        let (start, limit) = (self.start.value.whole(), self.limit? as i128);
        let left = if self.step().value.real() < 0.0 { start + 1 } else { limit - start };
        Some(if (0..limit).contains(&start) { left as usize } else { 0 })
    }

    fn placed(&self, Place { start, is_backwards }: Place) -> Result<Self> {
        let step = self.step();
        let (moved, negated) = match (self.start.value, step.value) {
            (Value::Float(_), _) | (_, Value::Float(_)) => (
                Value::Float(self.start.value.real() + start as f64 * step.value.real()),
                Value::Float(-step.value.real()),
            ),
            (first, step) => (
                Value::Int(first.whole().saturating_add(step.whole().saturating_mul(start))),
                Value::Int(-step.whole()),
            ),
        };
        if self.start.dtype.is_some_and(|dtype| dtype.is_integer() && !dtype.has(moved.whole())) {
            refuse!(
                Overflow,
                "a counter is advanced beyond the range of {}",
                self.start.own_dtype()
            );
        }
        let step = if is_backwards { Some(Constant { value: negated, ..step }) } else { self.step };
        Ok(Self { start: Constant { value: moved, ..self.start }, step, ..*self })
    }
}

/// Where in a sequence another starts, and which way it goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs)]
pub struct Place {
    pub start: i128,
    pub is_backwards: bool,
}

/// What a job reads or writes.
#[derive(Clone, Debug)]
pub enum Sequence {
    /// An array's items in C order, and how they are loaded.
    Array(Array, CachePolicy),
    /// One number, without end.
    Constant(Constant),
    /// Numbers at even distances.
    Counting(Counter),
    /// Tuples of the items of several, or else structs of this type.
    Zip(Option<DType>, Vec<Sequence>),
    /// An op, with an argument from each.
    Map(Vec<Sequence>, Op),
    /// The items or the slots of the first, at the indices that the second has. Those are checked.
    Indexed(Box<[Sequence; 2]>),
    /// An output that passes what an op makes of each item to another.
    Through(Box<Sequence>, Op),
    /// An output that keeps nothing. As an input it has bytes of 0.
    Discard,
}

impl From<Array> for Sequence {
    fn from(array: Array) -> Self {
        Self::Array(array, CachePolicy::Nc)
    }
}

impl From<Value> for Sequence {
    fn from(value: Value) -> Self {
        Self::Constant(value.into())
    }
}

impl From<usize> for Sequence {
    fn from(count: usize) -> Self {
        Value::Int(count as i128).into()
    }
}

impl From<&Self> for Sequence {
    fn from(sequence: &Self) -> Self {
        sequence.clone()
    }
}

impl Sequence {
    /// The item in these bytes, without end.
    pub fn of_bytes(bytes: &[u8], dtype: DType) -> Self {
        let number = |(dtype, offset): (DType, usize)| {
            Self::Constant(Constant::from_bytes(&bytes[offset..][..dtype.bytes()], dtype))
        };
        Self::shaped(&dtype.tree(), &mut dtype.numbers_at(0).leaves().into_iter().map(number))
    }

    /// Zips of the next of `parts`, in the groups of `shape`.
    pub(crate) fn shaped(shape: &Type, parts: &mut dyn Iterator<Item = Self>) -> Self {
        match shape {
            Tree::Leaf(_) => parts.next().unwrap_or(Self::Discard),
            Tree::Group(tag, own) => {
                Self::Zip(*tag, own.iter().map(|own| Self::shaped(own, parts)).collect())
            }
        }
    }

    /// 0, 1, 2 and so on.
    pub fn indices() -> Self {
        Self::Counting(Counter::of_indices(0, 1, None))
    }

    /// What a built-in operator makes of its items and the other's.
    pub(crate) fn with(&self, op: Builtin, other: impl Into<Self>) -> Self {
        Self::Map(vec![self.clone(), other.into()], Op::Builtin(op))
    }

    pub(crate) fn map(&self, op: Op) -> Self {
        Self::Map(vec![self.clone()], op)
    }

    pub(crate) fn zip(&self, other: Self) -> Self {
        Self::Zip(None, vec![self.clone(), other])
    }

    pub(crate) fn at(&self, indices: Self) -> Self {
        Self::Indexed([self.clone(), indices].into())
    }

    /// The sequences that it reads or writes at its own index.
    fn parts(&self) -> &[Self] {
        match self {
            Self::Zip(_, parts) | Self::Map(parts, _) => parts,
            Self::Indexed(both) => &both[1..],
            Self::Through(inner, _) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// The same, with what `change` makes of each array and counter that it reads or writes at its own index.
    pub(crate) fn map_leaves(&self, change: &mut dyn FnMut(&Self) -> Result<Self>) -> Result<Self> {
        let mut parts =
            self.parts().iter().map(|part| part.map_leaves(change)).collect::<Result<Vec<_>>>()?;
        Ok(match self {
            Self::Array(..) | Self::Counting(_) => change(self)?,
            Self::Constant(_) | Self::Discard => self.clone(),
            Self::Zip(tag, _) => Self::Zip(*tag, parts),
            Self::Map(_, op) => Self::Map(parts, op.clone()),
            Self::Indexed(both) => both[0].at(parts.remove(0)),
            Self::Through(_, op) => Self::Through(parts.remove(0).into(), op.clone()),
        })
    }

    /// The arrays that it reads or writes at its own index.
    pub(crate) fn arrays(&self) -> Vec<&Array> {
        if let Self::Array(array, _) = self {
            vec![array]
        } else {
            self.parts().iter().flat_map(Self::arrays).collect()
        }
    }

    /// Calls `visit` on each of its arrays, but for those that its ops have captured.
    pub fn for_each_array<'a>(&'a self, visit: &mut dyn FnMut(&'a Array)) {
        match self {
            Self::Array(array, _) => visit(array),
            Self::Indexed(both) => both.iter().for_each(|part| part.for_each_array(visit)),
            _ => self.parts().iter().for_each(|part| part.for_each_array(visit)),
        }
    }

    /// The sequence that starts at a place in this one. It is empty if that is outside.
    pub fn placed(self, place: Place) -> Result<Self> {
        if place == Place::default() {
            return Ok(self);
        }
        self.map_leaves(&mut |leaf| match leaf {
            Self::Array(array, policy) => {
                let (len, step) = (array.len(), if place.is_backwards { -1 } else { 1 });
                let start = usize::try_from(place.start).map_or(len, |start| start.min(len));
                let view = array.placed(start, place.is_backwards && start < len);
                let indexed =
                    |_| leaf.at(Self::Counting(Counter::of_indices(start, step, Some(len))));
                Ok(view.map_or_else(indexed, |view| Self::Array(view, *policy)))
            }
            Self::Counting(counter) => counter.placed(place).map(Self::Counting),
            _ => Ok(leaf.clone()),
        })
    }

    /// The same without its first items.
    pub(crate) fn skipping(&self, count: usize) -> Result<Self> {
        self.clone().placed(Place { start: count as i128, is_backwards: false })
    }

    /// The array, if that is all that it is.
    pub(crate) fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array, CachePolicy::Nc) = self { Some(array) } else { None }
    }

    /// The number of its items, unless it has no end.
    #[expect(clippy::len_without_is_empty)]
    pub fn len(&self) -> Option<usize> {
        match self {
            Self::Array(array, _) => Some(array.len()),
            Self::Counting(counter) => counter.len(),
            _ => self.parts().iter().filter_map(Self::len).min(),
        }
    }

    /// The type of an output's slots, unless it takes any.
    pub(crate) fn slot_type(&self) -> Option<Type> {
        match self {
            Self::Array(array, _) => Some(array.dtype.tree()),
            Self::Zip(tag, parts) => parts
                .iter()
                .map(Self::slot_type)
                .collect::<Option<_>>()
                .map(|parts| Tree::Group(*tag, parts)),
            Self::Indexed(both) => both[0].slot_type(),
            _ => None,
        }
    }

    /// Whether its items are surely those of the other, as far as both go.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        let are_alike = |a: &[Self], b: &[Self]| {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.is_like(b))
        };
        match (self, other) {
            (Self::Array(a, _), Self::Array(b, _)) => {
                let (own, others) = (a.axes(), b.axes());
                let are_lines = own.len() <= 1
                    && others.len() <= 1
                    && own.iter().zip(&others).all(|(a, b)| a.1 == b.1);
                (a.origin(), a.dtype) == (b.origin(), b.dtype) && are_lines
            }
            (Self::Constant(a), Self::Constant(b)) => a == b,
            (Self::Counting(a), Self::Counting(b)) => (a.start, a.step()) == (b.start, b.step()),
            (Self::Map(a, Op::Function(f, captured)), Self::Map(b, Op::Function(g, others))) => {
                std::sync::Arc::ptr_eq(f, g) && are_alike(a, b) && are_alike(captured, others)
            }
            _ => false,
        }
    }
}
