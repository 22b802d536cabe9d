//! From the steps of a translated function to a program.

use super::tables::Position;
use super::{Builder, Node, Number, Typed};
use crate::dtype::Class;
use crate::error::refuse;
use crate::tree::Tree;
use crate::{
    Array, Comparison, Constant, DType, Expression, Function, Result, Sequence, Unary, Value,
};
use warpiter_device::dynamic::Scalar;
use warpiter_device::failure::Fault;

/// One call of a function.
pub(super) struct Frame<'a> {
    pub(super) body: &'a [Expression],
    captured: &'a [Sequence],
    arguments: &'a [Typed],
    /// What each step so far gives.
    pub(super) done: Vec<Typed>,
}

pub(super) fn at<T>(all: &[T], number: usize) -> Result<&T> {
    let Some(one) = all.get(number) else { refuse!(Value, "a step uses one that does not exist") };
    Ok(one)
}

/// The item with this index, which counts from the end if it is negative.
fn nth<T>(all: &[T], index: isize) -> Option<&T> {
    all.get(if index < 0 { all.len().wrapping_add_signed(index) } else { index as usize })
}

/// One of Python's integers.
fn size(count: usize) -> Typed {
    Typed::known(Value::Int(count as i128).into(), true)
}

impl Frame<'_> {
    fn array(&self, which: usize) -> Result<&Array> {
        let Sequence::Array(array, _) = at(self.captured, which)? else {
            refuse!(Type, "what is not an array is indexed")
        };
        Ok(array)
    }

    /// An array that the function writes. If it read that too, its results would depend on the order and the number of its calls.
    fn written(&self, which: usize) -> Result<&Array> {
        let array = self.array(which)?;
        let is_read = |step: &Expression| match *step {
            Expression::Element(other, _) | Expression::Captured(other) => {
                self.array(other).is_ok_and(|other| other.may_overlap(array))
            }
            _ => false,
        };
        if self.body.iter().any(is_read) {
            refuse!(Type, "an array is both read and written: to update one, use reduce_by_index");
        }
        array.check_output().map(|()| array)
    }
}

impl Builder {
    pub(super) fn function(
        &mut self,
        function: &Function,
        captured: &[Sequence],
        arguments: &[Typed],
    ) -> Result<Typed> {
        let mut frame = Frame {
            body: &function.body,
            captured,
            arguments,
            done: Vec::with_capacity(function.body.len()),
        };
        self.steps_until(&mut frame, function.body.len())?;
        at(&frame.done, frame.done.len().wrapping_sub(1)).cloned()
    }

    pub(super) fn steps_until(&mut self, frame: &mut Frame<'_>, end: usize) -> Result<()> {
        while frame.done.len() < end {
            match frame.body[frame.done.len()] {
                Expression::Loop(first) => self.repeat(frame, first)?,
                ref expression => {
                    let typed = self.step(expression, frame)?;
                    frame.done.push(typed);
                }
            }
        }
        Ok(())
    }

    /// The node that says whether a number is true.
    pub(crate) fn truth(&mut self, item: &Typed) -> Result<usize> {
        let number = match item.complex() {
            Some(_) => self.compare_all(Comparison::NotEqual, item, &size(0))?,
            None => item.number()?,
        };
        self.node(number, DType::Bool)
    }

    fn step(&mut self, expression: &Expression, frame: &Frame<'_>) -> Result<Typed> {
        let of = |step: usize| at(&frame.done, step);
        let all = |steps: &[usize]| {
            steps.iter().map(|&step| of(step).cloned()).collect::<Result<Vec<_>>>()
        };
        Ok(match *expression {
            Expression::Argument(number) => at(frame.arguments, number)?.clone(),
            Expression::Captured(which) => match at(frame.captured, which)? {
                Sequence::Array(array, _) if array.len() != 1 => {
                    refuse!(Type, "an array of {} items is used as one", array.len())
                }
                other => self.item_at(other, Number::literal(Value::Int(0)))?,
            },
            Expression::Literal(constant) => Typed::known(constant, true),
            Expression::Tuple(ref items) => Tree::Group(None, all(items)?),
            Expression::Len(tuple) => size(of(tuple)?.items()?.len()),
            Expression::Item(tuple, index) => match nth(of(tuple)?.items()?, index) {
                Some(item) => item.clone(),
                None => {
                    refuse!(Type, "a tuple of {} has no item {index}", of(tuple)?.items()?.len())
                }
            },
            Expression::Sized(tuple, len) => match of(tuple)?.items()? {
                items if items.len() == len => Tree::Group(None, items.to_vec()),
                items => refuse!(Type, "a tuple of {} is unpacked into {len}", items.len()),
            },
            Expression::Pick(tuple, index, guard) => {
                let guard = self.truth(of(guard)?)?;
                self.guarded(guard, |this| this.pick(of(tuple)?.items()?, of(index)?))?
            }
            Expression::Element(which, ref operands) => {
                let (guard, indices) = (self.truth(of(*at(operands, 0)?)?)?, all(&operands[1..])?);
                self.guarded(guard, |this| this.element(frame.array(which)?, &indices))?
            }
            Expression::Assign(which, item, ref operands) => {
                let (guard, indices) = (self.truth(of(*at(operands, 0)?)?)?, all(&operands[1..])?);
                let array = frame.written(which)?;
                self.guarded(guard, |this| this.assign(array, &indices, of(item)?))?;
                Tree::Group(None, Vec::new())
            }
            Expression::Stride(step, guard) => {
                let (guard, moves) = (self.truth(of(guard)?)?, self.truth(of(step)?)?);
                let nothing = self.push(Scalar::U64, Node::Literal(0));
                self.guarded(guard, |this| this.check(moves, Fault::Step, [nothing; 2]));
                of(step)?.clone()
            }
            Expression::MultiplyAdd(a, b, c) => {
                let [a, b, c] = [a, b, c].map(|own| self.real(of(own)?.number()?));
                Tree::Leaf(self.multiply_add([a?, b?, c?])?)
            }
            Expression::Select(condition, a, b) => {
                let condition = self.truth(of(condition)?)?;
                self.choose(condition, of(a)?, of(b)?)?
            }
            Expression::Record(dtype, ref parts) => match all(parts)?[..] {
                [ref a, ref b] if dtype.class() == Class::Complex => {
                    self.complex([a.number()?, b.number()?])?
                }
                ref parts => {
                    self.converted(&Tree::Group(None, parts.to_vec()), &dtype.tree(), true)?
                }
            },
            Expression::Attribute(whole, ref name) => attribute(of(whole)?, name)?,
            Expression::Conjugate(a) => match of(a)?.complex() {
                Some([real, imaginary]) => self
                    .unary(Unary::Negate, imaginary)
                    .and_then(|negated| self.complex([real, negated]))?,
                None => Tree::Leaf(of(a)?.number()?),
            },
            Expression::Unary(op, a) => self.any_unary(op, of(a)?)?,
            Expression::Binary(op, a, b) => self.any_binary(op, of(a)?, of(b)?)?,
            Expression::Compare(op, a, b) => Tree::Leaf(self.compare_all(op, of(a)?, of(b)?)?),
            Expression::Cast(a, dtype) if !dtype.is_real() => {
                self.converted(of(a)?, &dtype.tree(), true)?
            }
            Expression::Cast(a, DType::Bool) => Tree::Leaf(Number::Computed {
                node: self.truth(of(a)?)?,
                dtype: DType::Bool,
                is_weak: false,
            }),
            Expression::Cast(a, dtype) => {
                Tree::Leaf(self.convert(of(a)?.number()?, dtype, false)?)
            }
            Expression::Weaken(a, dtype) => {
                Tree::Leaf(self.convert(of(a)?.number()?, dtype, true)?)
            }
            Expression::Real(a) => Tree::Leaf(self.real(of(a)?.number()?)?),
            Expression::Loop(_) | Expression::Repeat(..) => refuse!(Value, "a loop has no start"),
        })
    }

    fn pick(&mut self, items: &[Typed], index: &Typed) -> Result<Typed> {
        let (index, _) = self.checked(index, items.len(), true)?;
        let Some((first, others)) = items.split_first() else {
            refuse!(Type, "an empty tuple is indexed")
        };
        others.iter().zip(1..).try_fold(first.clone(), |earlier, (item, position)| {
            let position = self.push(Scalar::U64, Node::Literal(position));
            let is_meant = self.push(Scalar::U8, Node::Compare(Comparison::Equal, index, position));
            self.choose(is_meant, item, &earlier)
        })
    }

    /// Checks an index for each of an array's axes, and lowers what is done at those coordinates.
    fn at_coordinates<R>(
        &mut self,
        array: &Array,
        indices: &[Typed],
        lower: impl FnOnce(&mut Self, Position<'_>) -> Result<R>,
    ) -> Result<R> {
        if indices.len() != array.shape().len() {
            refuse!(
                Type,
                "an array of {} axes is given {} indices",
                array.shape().len(),
                indices.len()
            );
        }
        let (mut coordinates, mut is_inside) =
            (Vec::new(), self.push(Scalar::U8, Node::Literal(1)));
        for (index, &extent) in indices.iter().zip(array.shape()) {
            let (coordinate, fits) = self.checked(index, extent, true)?;
            coordinates.push(coordinate);
            is_inside = self.plain(crate::Binary::And, is_inside, fits);
        }
        self.guarded(is_inside, |this| lower(this, Position::Coordinates(&coordinates)))
    }

    /// Indices beyond the array's axes pick from its item.
    fn element(&mut self, array: &Array, indices: &[Typed]) -> Result<Typed> {
        let most = if array.dtype.fields().is_empty() { usize::MAX } else { array.shape().len() };
        let (own, inner) = indices.split_at(most.min(indices.len()));
        let item =
            self.at_coordinates(array, own, |this, position| this.gather(array, position))?;
        inner.iter().try_fold(item, |item, index| self.pick(item.items()?, index))
    }

    /// It converts the item as NumPy's assignment does.
    fn assign(&mut self, array: &Array, indices: &[Typed], item: &Typed) -> Result<()> {
        let numbers = self.converted(item, &array.dtype.tree(), true)?.leaves();
        self.at_coordinates(array, indices, |this, position| {
            this.scatter(array, position, &numbers)
        })
    }
}

fn attribute(whole: &Typed, name: &str) -> Result<Typed> {
    let field = match whole {
        Tree::Group(Some(dtype), parts) => {
            dtype.fields().iter().zip(parts).find(|(field, _)| field.name == name)
        }
        _ => None,
    };
    match (field, name, whole) {
        (Some((_, part)), ..) => Ok(part.clone()),
        (_, "imag", &Tree::Leaf(number)) => Ok(Typed::known(
            Constant { value: Value::Int(0), dtype: (!number.is_weak()).then(|| number.dtype()) },
            true,
        )),
        (_, "real" | "imag", _) if let Ok(parts) = whole.parts() => {
            Ok(Tree::Leaf(parts[usize::from(name == "imag")]))
        }
        _ => refuse!(Type, "{} has no field `{name}`", whole.name()),
    }
}
