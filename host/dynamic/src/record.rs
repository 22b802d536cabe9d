//! The types of items that are not numbers: structs, and those that can only be moved.

use crate::dtype::Class;
use crate::error::refuse;
use crate::tree::{Tree, Type};
use crate::{DType, Result, lock};
use std::collections::HashSet;
use std::sync::{LazyLock, Mutex};
use warpiter_device::memory::word;

/// The most bytes in an item.
const MOST_BYTES: usize = 1 << 20;

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are NumPy's")]
pub struct Field {
    pub name: String,
    pub dtype: DType,
    pub offset: usize,
}

/// A struct, or a type whose bytes mean nothing here. Each is kept until the program ends.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// NumPy's type string, or for a type that NumPy lacks, PyTorch's name.
    pub name: String,
    /// Its size.
    pub bytes: usize,
    /// Only a struct has any.
    pub fields: Vec<Field>,
}

impl DType {
    fn kept(record: Record) -> Result<Self> {
        static KNOWN: LazyLock<Mutex<HashSet<&Record>>> = LazyLock::new(Mutex::default);
        if !(1..=MOST_BYTES).contains(&record.bytes) {
            refuse!(
                Type,
                "an item has from 1 to {MOST_BYTES} bytes, and {} has {}",
                record.name,
                record.bytes
            );
        }
        let mut known = lock(&KNOWN);
        let kept = known.get(&record).copied().unwrap_or_else(|| Box::leak(record.into()));
        known.insert(kept);
        Ok(Self::Other(kept))
    }

    /// A type whose items can be copied, selected and sorted by other keys.
    pub fn opaque(name: &str, bytes: usize) -> Result<Self> {
        Self::kept(Record { name: name.into(), bytes, fields: Vec::new() })
    }

    /// A struct of so many bytes.
    pub fn record(fields: Vec<Field>, bytes: usize) -> Result<Self> {
        if let Some(field) =
            fields.iter().find(|field| field.offset.saturating_add(field.dtype.bytes()) > bytes)
        {
            refuse!(Type, "the field {} is outside its struct", field.name);
        }
        let list: Vec<_> =
            fields.iter().map(|field| format!("{}: {}", field.name, field.dtype)).collect();
        Self::kept(Record { name: format!("{{{}}}", list.join(", ")), bytes, fields })
    }

    /// The fields, if it is a struct.
    pub fn fields(self) -> &'static [Field] {
        if let Self::Other(record) = self { &record.fields } else { &[] }
    }

    pub(crate) fn is_opaque(self) -> bool {
        self.class() == Class::Other && self.fields().is_empty()
    }

    /// The numbers in an item that starts at this offset, each with its own. An opaque item has unsigned words.
    pub(crate) fn numbers_at(self, offset: usize) -> Tree<(Self, usize)> {
        let pieces = |letter, bytes: usize| {
            let dtype = Self::of(letter, bytes).unwrap_or(Self::U8);
            (0..self.bytes()).step_by(bytes).map(|own| Tree::Leaf((dtype, offset + own))).collect()
        };
        let parts = match self.class() {
            Class::Complex => pieces('f', self.bytes() / 2),
            Class::Other if self.is_opaque() => pieces('u', word(self.bytes() | 8)),
            Class::Other => self
                .fields()
                .iter()
                .map(|field| field.dtype.numbers_at(offset + field.offset))
                .collect(),
            _ => return Tree::Leaf((self, offset)),
        };
        Tree::Group(Some(self), parts)
    }

    pub(crate) fn tree(self) -> Type {
        self.numbers_at(0).map(&mut |(dtype, _)| dtype)
    }
}
