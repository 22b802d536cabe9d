//! Conversions between the shapes and the types of items.

use super::{Builder, Number, Typed};
use crate::dtype::Class;
use crate::error::refuse;
use crate::tree::{Tree, Type};
use crate::{Constant, DType, Result, Value};
use smallvec::SmallVec;

impl Type {
    pub(crate) fn name(&self) -> String {
        match self {
            Self::Group(Some(dtype), _) if dtype.class() == Class::Complex => {
                "a complex number".into()
            }
            Self::Leaf(dtype) | Self::Group(Some(dtype), _) => dtype.to_string(),
            Self::Group(None, parts) => {
                format!("({})", parts.iter().map(Self::name).collect::<Vec<_>>().join(", "))
            }
        }
    }
}

impl Typed {
    /// A literal becomes part of the code.
    pub(super) fn known(constant: Constant, is_literal: bool) -> Self {
        let Value::Complex(real, imaginary) = constant.value else {
            return Self::Leaf(Number::Known { constant, is_literal });
        };
        let dtype = constant.dtype.and_then(|dtype| DType::of('f', dtype.bytes() / 2));
        let part = |part| Self::known(Constant { value: Value::Float(part), dtype }, is_literal);
        Self::Group(Some(constant.own_dtype()), vec![part(real), part(imaginary)])
    }

    pub(crate) fn item_type(&self) -> Type {
        self.map(&mut Number::dtype)
    }

    pub(crate) fn name(&self) -> String {
        self.item_type().name()
    }

    pub(crate) fn number(&self) -> Result<Number> {
        let Self::Leaf(number) = self else {
            refuse!(Type, "{} is used as a real number", self.name())
        };
        Ok(*number)
    }

    /// All of its numbers, to compute with.
    pub(crate) fn numbers(&self) -> Result<SmallVec<[Number; 4]>> {
        if let Some(dtype) = self.tags().into_iter().find(|dtype| dtype.is_opaque()) {
            refuse!(Type, "items of type {dtype} can only be moved");
        }
        Ok(self.leaves())
    }

    /// The items of a tuple, or the fields of a struct.
    pub(crate) fn items(&self) -> Result<&[Self]> {
        match self {
            Self::Group(tag, items) if tag.is_none_or(|dtype| !dtype.fields().is_empty()) => {
                Ok(items)
            }
            _ => refuse!(Type, "{} is used as a tuple", self.name()),
        }
    }

    /// The two items of a pair.
    pub(crate) fn pair(&self) -> Result<&[Self; 2]> {
        let Ok(pair) = self.items()?.try_into() else {
            refuse!(Type, "{} is used as a pair", self.name())
        };
        Ok(pair)
    }

    /// The same numbers in the groups of `shape`. A real number becomes a complex one.
    pub(crate) fn shaped_as(&self, shape: &Type) -> Result<Self> {
        let is_complex =
            |tag: &Option<DType>| tag.is_some_and(|dtype| dtype.class() == Class::Complex);
        let special = |tags: Vec<DType>| {
            let tags = tags.into_iter().filter(|dtype| dtype.fields().is_empty());
            tags.map(|dtype| dtype.is_opaque().then_some(dtype)).collect::<Vec<_>>()
        };
        match (self, shape) {
            (Self::Leaf(_), Tree::Leaf(_)) => Ok(self.clone()),
            (Self::Leaf(_), Tree::Group(tag, _)) if is_complex(tag) => {
                Ok(shape.with(self.parts()?))
            }
            (Self::Group(..), Tree::Group(tag, parts))
                if tag.is_none_or(|dtype| !dtype.fields().is_empty())
                    && self.items().is_ok_and(|own| own.len() == parts.len()) =>
            {
                let parts = self.items()?.iter().zip(parts).map(|(own, part)| own.shaped_as(part));
                Ok(Self::Group(*tag, parts.collect::<Result<_>>()?))
            }
            _ if self.leaves().len() == shape.leaves().len()
                && special(self.tags()) == special(shape.tags()) =>
            {
                Ok(shape.with(self.leaves()))
            }
            _ => refuse!(Type, "{} is not converted to {}", self.name(), shape.name()),
        }
    }
}

impl Builder {
    /// The item as one of this type. `is_forced` allows any conversion of a number.
    pub(crate) fn converted(&mut self, item: &Typed, to: &Type, is_forced: bool) -> Result<Typed> {
        let mut numbers = item.shaped_as(to)?.leaves().into_iter();
        to.try_map(&mut |dtype| {
            let number = numbers.next().expect("the item has this shape");
            if !is_forced {
                number.dtype().check_fits(dtype)?;
            }
            self.cast(number, dtype, false)
        })
    }

    /// Gives two items one shape, which has the names of either.
    pub(super) fn alike(a: &Typed, b: &Typed) -> Result<(Typed, Typed)> {
        let shape = if b.tags().len() > a.tags().len() { b } else { a }.item_type();
        match (a.shaped_as(&shape), b.shaped_as(&shape)) {
            (Ok(a), Ok(b)) => Ok((a, b)),
            _ => refuse!(Type, "a value is {} on one path, and {} on another", a.name(), b.name()),
        }
    }

    /// `a` if the node `condition` is true, and else `b`.
    pub(crate) fn choose(&mut self, condition: usize, a: &Typed, b: &Typed) -> Result<Typed> {
        let (a, b) = Self::alike(a, b)?;
        let mut others = b.leaves().into_iter();
        a.try_map(&mut |own| {
            self.select(condition, own, others.next().expect("they have one shape"))
        })
    }
}
