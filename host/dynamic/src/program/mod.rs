//! Programs: straight-line code over typed numbers, into which a job's iterators and ops are lowered.

mod compare;
mod fractions;
mod lower;
mod numbers;
mod steps;
mod text;

pub(crate) use lower::{Lowered, Source, Typed};
pub(crate) use numbers::Builder;
pub(crate) use steps::Location;

use crate::error::refuse;
use crate::{Binary, Comparison, Constant, DType, Result, Unary};
use smallvec::SmallVec;
use warpiter_device::dynamic::Scalar;

/// The most bytes in an item of a fold or a merge sort.
pub(crate) const MOST_PACKED_BYTES: usize = 32;

/// Operands are the numbers of earlier nodes.
#[derive(Clone, Copy, Debug, Hash)]
enum Node {
    Literal(u64),
    /// One of the job's values.
    Value(usize),
    /// A field of an argument.
    Field(usize, usize),
    Cast(usize),
    Unary(Unary, usize),
    Binary(Binary, usize, usize),
    Compare(Comparison, usize, usize),
    Select(usize, usize, usize),
}

impl Node {
    fn operands(self) -> SmallVec<[usize; 3]> {
        match self {
            Self::Literal(_) | Self::Value(_) | Self::Field(..) => SmallVec::new(),
            Self::Cast(a) | Self::Unary(_, a) => SmallVec::from_slice(&[a]),
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => SmallVec::from_slice(&[a, b]),
            Self::Select(a, b, c) => SmallVec::from_slice(&[a, b, c]),
        }
    }
}

/// Numbers side by side in one word. Folds and sorts move such words, so that six types serve for all items.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Packing {
    /// Each field's type and offset.
    pub(crate) fields: SmallVec<[(DType, usize); 4]>,
    /// A power of two.
    pub(crate) bytes: usize,
}

impl Packing {
    /// The largest fields come first in the word, so all are aligned.
    pub(crate) fn new(dtypes: impl Iterator<Item = DType>) -> Result<Self> {
        let dtypes: SmallVec<[_; 4]> = dtypes.collect();
        let offset = |own: usize| {
            let is_before =
                |other: &usize| (dtypes[*other].bytes(), own) > (dtypes[own].bytes(), *other);
            (0..dtypes.len()).filter(is_before).map(|other| dtypes[other].bytes()).sum()
        };
        let bytes = dtypes.iter().map(|dtype| dtype.bytes()).sum::<usize>();
        if bytes > MOST_PACKED_BYTES {
            refuse!(
                Value,
                "this job's items have {bytes} bytes, and the limit is {MOST_PACKED_BYTES}"
            );
        }
        Ok(Self {
            fields: (0..dtypes.len()).map(|own| (dtypes[own], offset(own))).collect(),
            bytes: bytes.next_power_of_two(),
        })
    }

    /// The word that has these fields.
    pub(crate) fn pack(&self, fields: &[Constant]) -> Result<[u8; MOST_PACKED_BYTES]> {
        if fields.len() != self.fields.len() {
            refuse!(
                Type,
                "the initial value has {} numbers, and the output's items have {}",
                fields.len(),
                self.fields.len()
            );
        }
        let mut word = [0; _];
        for (field, &(dtype, offset)) in fields.iter().zip(&self.fields) {
            field.write(dtype, &mut word[offset..][..dtype.bytes()])?;
        }
        Ok(word)
    }
}

/// How an argument or a result travels in a kernel.
#[derive(Clone, Debug, Hash)]
pub(crate) enum Form {
    /// Pairs, nested to the right, of unsigned integers with these sizes. Size 0 is an index.
    Nested(SmallVec<[u8; 8]>),
    Packed(Packing),
    /// A `bool`.
    Truth,
}

impl Form {
    pub(crate) fn of_arrays(dtypes: impl Iterator<Item = DType>) -> Self {
        Self::Nested(dtypes.map(|dtype| dtype.bytes() as u8).collect())
    }
}

/// A function that a kernel can have. Its values are not part of it, so new ones need no new kernel.
#[derive(Debug, Hash)]
pub(crate) struct Program {
    arguments: SmallVec<[Form; 2]>,
    nodes: Vec<(Scalar, Node)>,
    /// The node of each of the result's fields.
    results: SmallVec<[usize; 4]>,
    result: Form,
}

impl Program {
    /// The one that takes these fields in one form, and gives them in another.
    pub(crate) fn rearranging(dtypes: impl Iterator<Item = DType>, [from, to]: [Form; 2]) -> Self {
        let nodes: Vec<_> = dtypes
            .enumerate()
            .map(|(field, dtype)| (dtype.scalar(), Node::Field(0, field)))
            .collect();
        Self {
            arguments: [from].into_iter().collect(),
            results: (0..nodes.len()).collect(),
            nodes,
            result: to,
        }
    }
}
