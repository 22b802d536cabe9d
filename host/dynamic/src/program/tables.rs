//! Reads and writes at computed indices, with their checks.

use super::{Builder, Node, Number, Typed};
use crate::dtype::Class;
use crate::error::refuse;
use crate::{Array, Binary, Comparison, DType, Result};
use warpiter_device::dynamic::Scalar;
use warpiter_device::failure::Fault;

/// An array of numbers that a program reaches at any index. Its address and then its strides are among the program's values, so
/// a copy of it can take its place.
#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) array: Array,
    pub(crate) is_written: bool,
    first_value: usize,
    /// Whether its axes count as one.
    is_line: bool,
}

impl Table {
    pub(crate) fn write_values(&self, values: &mut [u64]) {
        let own = &mut values[self.first_value..];
        own[0] = self.array.origin().expose_provenance() as u64;
        if self.is_line {
            own[1] = self.array.axes().first().map_or(0, |axis| axis.1 as u64);
        } else {
            own[1..]
                .iter_mut()
                .zip(self.array.byte_strides())
                .for_each(|(value, stride)| *value = stride as u64);
        }
    }
}

/// Which item of an array is meant. The nodes are `U64`s that are in range where the guard holds.
#[derive(Clone, Copy)]
pub(super) enum Position<'a> {
    InOrder(usize),
    Coordinates(&'a [usize]),
}

impl Builder {
    /// The node that says whether the guard and `condition` both hold.
    pub(super) fn reached(&mut self, condition: usize) -> usize {
        self.guard.map_or(condition, |guard| self.plain(Binary::And, guard, condition))
    }

    /// Lowers code that is reached only if the node `condition` is true.
    pub(crate) fn guarded<R>(&mut self, condition: usize, lower: impl FnOnce(&mut Self) -> R) -> R {
        let (outer, guard) = (self.guard, self.reached(condition));
        self.guard = Some(guard);
        let result = lower(self);
        self.guard = outer;
        result
    }

    /// Fails the job unless the node `holds` is true. The details are `U64` nodes.
    pub(crate) fn check(&mut self, holds: usize, fault: Fault, [first, second]: [usize; 2]) {
        let no = self.push(Scalar::U8, Node::Literal(0));
        let fails = self.push(Scalar::U8, Node::Compare(Comparison::Equal, holds, no));
        let fails = self.reached(fails);
        self.push(Scalar::U8, Node::Fail(fault, fails, first, second));
    }

    /// Checks an index, which counts from the end if it is negative and `wraps`. Gives it, and the node that says if it is in range.
    pub(super) fn checked(
        &mut self,
        index: &Typed,
        len: usize,
        wraps: bool,
    ) -> Result<(usize, usize)> {
        let index = index.number()?;
        if index.dtype().class() > Class::Signed {
            refuse!(Type, "an index is an integer, and not {}", index.dtype());
        }
        let own =
            self.node(index, if index.may_be_negative() { DType::I64 } else { DType::U64 })?;
        let (own, len) = (self.push(Scalar::U64, Node::Cast(own)), self.value(len as u64));
        let mut position = own;
        if wraps && index.may_be_negative() {
            let is_small = self.push(Scalar::U8, Node::Compare(Comparison::Less, own, len));
            let from_end = self.plain(Binary::Add, own, len);
            let is_from_end = self.push(Scalar::U8, Node::Compare(Comparison::Less, from_end, len));
            let other = self.push(Scalar::U64, Node::Select(is_from_end, from_end, len));
            position = self.push(Scalar::U64, Node::Select(is_small, own, other));
        }
        let is_inside = self.push(Scalar::U8, Node::Compare(Comparison::Less, position, len));
        self.check(is_inside, Fault::Index, [own, len]);
        Ok((position, is_inside))
    }

    /// The node that has the address of an item of an array of numbers.
    fn address(&mut self, array: Array, position: Position<'_>, is_written: bool) -> usize {
        let is_line = matches!(position, Position::InOrder(_)) && array.axes().len() <= 1;
        let mut coordinates = match position {
            Position::InOrder(index) => vec![index],
            Position::Coordinates(all) => all.to_vec(),
        };
        if matches!(position, Position::InOrder(_)) && !is_line {
            for &extent in array.shape()[1..].iter().rev() {
                let (rest, extent) = (coordinates[0], self.value(extent as u64));
                let quotient = self.plain(Binary::Divide, rest, extent);
                let whole = self.plain(Binary::Multiply, quotient, extent);
                coordinates.splice(..1, [quotient, self.plain(Binary::Subtract, rest, whole)]);
            }
        }
        let is_same = |table: &&Table| {
            let own = &table.array;
            (table.is_line, table.is_written, own.origin(), own.dtype, own.shape())
                == (is_line, is_written, array.origin(), array.dtype, array.shape())
                && own.byte_strides().eq(array.byte_strides())
        };
        let first_value =
            self.tables.iter().find(is_same).map(|table| table.first_value).unwrap_or_else(|| {
                let first_value = self.values.len();
                self.values.resize(first_value + 1 + coordinates.len(), 0);
                self.tables.push(Table { array, is_written, first_value, is_line });
                first_value
            });
        let origin = self.push(Scalar::U64, Node::Value(first_value));
        coordinates.into_iter().zip(first_value + 1..).fold(
            origin,
            |address, (coordinate, value)| {
                let stride = self.push(Scalar::U64, Node::Value(value));
                let distance = self.plain(Binary::Multiply, coordinate, stride);
                self.plain(Binary::Add, address, distance)
            },
        )
    }

    fn guard_node(&mut self) -> usize {
        self.guard.unwrap_or_else(|| self.push(Scalar::U8, Node::Literal(1)))
    }

    pub(super) fn gather(&mut self, array: &Array, position: Position<'_>) -> Result<Typed> {
        array.dtype.numbers_at(0).try_map(&mut |(dtype, offset)| {
            let (guard, address) =
                (self.guard_node(), self.address(array.field(dtype, offset)?, position, false));
            Ok(self.loaded(dtype, Node::Gather(guard, address)))
        })
    }

    /// `numbers` are those of an item of the array's type.
    pub(super) fn scatter(
        &mut self,
        array: &Array,
        position: Position<'_>,
        numbers: &[Number],
    ) -> Result<()> {
        for (&number, (dtype, offset)) in numbers.iter().zip(array.dtype.numbers_at(0).leaves()) {
            let (guard, node) = (self.guard_node(), self.node(number, dtype)?);
            let address = self.address(array.field(dtype, offset)?, position, true);
            self.push(dtype.scalar(), Node::Scatter(guard, address, node));
        }
        Ok(())
    }

    /// A number that comes from memory.
    pub(super) fn loaded(&mut self, dtype: DType, node: Node) -> Number {
        let mut node = self.push(dtype.scalar(), node);
        // NumPy takes any byte but 0 for true.
        if dtype == DType::Bool {
            let zero = self.push(dtype.scalar(), Node::Literal(0));
            node = self.push(dtype.scalar(), Node::Compare(Comparison::NotEqual, node, zero));
        }
        Number::Computed { node, dtype, is_weak: false }
    }
}
