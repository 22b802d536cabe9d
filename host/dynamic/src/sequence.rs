//! Lazy iterators.

use crate::error::refuse;
use crate::{Array, CachePolicy, Constant, Op, Result};

/// What a job reads. Arrays, and zips of them, can also be written.
#[derive(Clone, Debug)]
pub enum Sequence {
    /// An array's items in C order, and how they are loaded.
    Array(Array, CachePolicy),
    /// One number, without end.
    Constant(Constant),
    /// From a start by a step, which is 1 if there is none. They have the start's type.
    Counting(Constant, Option<Constant>),
    /// Tuples of the items of several.
    Zip(Vec<Sequence>),
    /// An op, with an argument from each.
    Map(Vec<Sequence>, Op),
}

impl From<Array> for Sequence {
    fn from(array: Array) -> Self {
        Self::Array(array, CachePolicy::Nc)
    }
}

impl Sequence {
    /// Calls `visit` on each of its arrays.
    pub fn for_each_array<'a>(&'a self, visit: &mut dyn FnMut(&'a Array)) {
        match self {
            Self::Array(array, _) => visit(array),
            Self::Zip(parts) | Self::Map(parts, _) => {
                parts.iter().for_each(|part| part.for_each_array(visit))
            }
            Self::Constant(_) | Self::Counting(..) => {}
        }
    }

    /// The array, if that is all that it is.
    pub(crate) fn as_array(&self) -> Option<&Array> {
        if let Self::Array(array, CachePolicy::Nc) = self { Some(array) } else { None }
    }

    /// Its shortest array's length.
    pub(crate) fn len(&self) -> Option<usize> {
        let mut len = None;
        self.for_each_array(&mut |array| len = Some(array.len().min(len.unwrap_or(usize::MAX))));
        len
    }

    /// Its arrays, which can be written.
    pub(crate) fn targets(&self) -> Result<Vec<Array>> {
        match self {
            Self::Array(array, _) => array.check_output().map(|()| vec![array.clone()]),
            Self::Zip(parts) if !parts.is_empty() => {
                Ok(parts.iter().map(Self::targets).collect::<Result<Vec<_>>>()?.concat())
            }
            _ => refuse!(Type, "an output must be an array, or a zip of arrays"),
        }
    }
}
