//! The shape of an item: a number, or a group of them.

use crate::{DType, Result};
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tree<T> {
    Leaf(T),
    /// A tuple, or else the fields of an item of this type. Those can have other types than it gives them.
    Group(Option<DType>, Vec<Tree<T>>),
}

/// The type of each number in an item.
pub(crate) type Type = Tree<DType>;

impl<T: Copy> Tree<T> {
    pub(crate) fn leaves(&self) -> SmallVec<[T; 4]> {
        match self {
            Self::Leaf(leaf) => SmallVec::from_slice(&[*leaf]),
            Self::Group(_, parts) => parts.iter().flat_map(Self::leaves).collect(),
        }
    }

    /// The types of its groups that are not tuples, outermost first.
    pub(crate) fn tags(&self) -> Vec<DType> {
        match self {
            Self::Leaf(_) => Vec::new(),
            Self::Group(tag, parts) => {
                tag.iter().copied().chain(parts.iter().flat_map(Self::tags)).collect()
            }
        }
    }

    pub(crate) fn try_map<U>(&self, change: &mut dyn FnMut(T) -> Result<U>) -> Result<Tree<U>> {
        Ok(match self {
            Self::Leaf(leaf) => Tree::Leaf(change(*leaf)?),
            Self::Group(tag, parts) => Tree::Group(
                *tag,
                parts.iter().map(|part| part.try_map(change)).collect::<Result<_>>()?,
            ),
        })
    }

    pub(crate) fn map<U>(&self, change: &mut dyn FnMut(T) -> U) -> Tree<U> {
        match self {
            Self::Leaf(leaf) => Tree::Leaf(change(*leaf)),
            Self::Group(tag, parts) => {
                Tree::Group(*tag, parts.iter().map(|part| part.map(change)).collect())
            }
        }
    }

    /// The same groups around these leaves, of which there are as many as it has.
    pub(crate) fn with<U>(&self, leaves: impl IntoIterator<Item = U>) -> Tree<U> {
        let mut leaves = leaves.into_iter();
        self.map(&mut |_| leaves.next().expect("there is a leaf for each"))
    }
}
