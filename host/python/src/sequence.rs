//! Iterators and ops. Their arrays and captured numbers are looked at anew by each job.

use crate::call::Call;
use crate::constant::constant;
use crate::convert;
use crate::error::not_a;
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyTuple};
use std::sync::Arc;
use warpiter_dynamic::{
    Binary, Builtin, CachePolicy, Comparison, Constant, Expression, Op, Sequence, Unary,
};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// The most iterators and arrays in one iterator, which bounds the recursion over it.
const MOST_PARTS: usize = 128;

#[derive(Debug)]
enum Node {
    Array(CachePolicy),
    Constant(Constant),
    Counting(Constant, Option<Constant>),
    Zip,
    Map(Py<PyAny>),
}

/// The base of the classes in `_iterators.py`.
#[pyclass(module = "warpiter", frozen, subclass)]
#[derive(Debug)]
pub(crate) struct Iterator {
    node: Node,
    parts: Vec<Py<PyAny>>,
    size: usize,
}

#[pymethods]
impl Iterator {
    #[new]
    fn new(kind: &str, detail: Object, parts: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let node = match (kind, parts.len()) {
            ("all", 1) => Node::Array(CachePolicy::Ca),
            ("global", 1) => Node::Array(CachePolicy::Cg),
            ("stream", 1) => Node::Array(CachePolicy::Cs),
            ("volatile", 1) => Node::Array(CachePolicy::Cv),
            ("constant", 0) => Node::Constant(constant(detail)?),
            ("counting", 0) => {
                let (start, step): (Bound<'_, PyAny>, Option<Bound<'_, PyAny>>) =
                    detail.extract()?;
                Node::Counting(constant(&start)?, step.as_ref().map(constant).transpose()?)
            }
            ("zip", 1..) => Node::Zip,
            ("transform", 1) => Node::Map(detail.clone().unbind()),
            _ => {
                return Err(PyValueError::new_err(format!(
                    "there is no {kind} iterator of {} parts",
                    parts.len()
                )));
            }
        };
        let size = 1 + parts
            .iter()
            .map(|part| part.cast::<Self>().map_or(1, |part| part.get().size))
            .sum::<usize>();
        if size > MOST_PARTS {
            return Err(PyValueError::new_err(format!(
                "an iterator can have at most {MOST_PARTS} parts"
            )));
        }
        Ok(Self { node, parts: parts.into_iter().map(Bound::unbind).collect(), size })
    }

    fn __traverse__(&self, visit: pyo3::PyVisit<'_>) -> Result<(), pyo3::PyTraverseError> {
        let op = if let Node::Map(op) = &self.node { Some(op) } else { None };
        self.parts.iter().chain(op).try_for_each(|object| visit.call(object))
    }
}

/// An iterator or an array.
pub(crate) fn sequence<'py>(call: &mut Call<'py>, object: Object<'_, 'py>) -> PyResult<Sequence> {
    let Ok(iterator) = object.cast::<Iterator>() else {
        return Ok(call
            .try_array(object)?
            .ok_or_else(|| not_a("an array or an iterator", object))?
            .into());
    };
    let (py, Iterator { node, parts, .. }) = (object.py(), iterator.get());
    let mut sequences =
        || parts.iter().map(|part| sequence(call, part.bind(py))).collect::<PyResult<_>>();
    Ok(match node {
        Node::Constant(value) => Sequence::Constant(*value),
        Node::Counting(start, step) => Sequence::Counting(*start, *step),
        Node::Zip => Sequence::Zip(sequences()?),
        Node::Map(function) => Sequence::Map(sequences()?, op(function.bind(py), 1)?),
        Node::Array(policy) => Sequence::Array(call.array(parts[0].bind(py))?, *policy),
    })
}

/// What `_translate.py` makes of a function.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Function(Arc<dynamic::Function>);

/// A step is a name, a detail, and the numbers of its operands.
fn expression(
    (name, detail, operands): (String, Bound<'_, PyAny>, Vec<usize>),
) -> PyResult<Expression> {
    let unknown =
        || PyValueError::new_err(format!("there is no step {name} of {} operands", operands.len()));
    Ok(match (&*name, &operands[..]) {
        ("Argument", []) => Expression::Argument(detail.extract()?),
        ("Captured", []) => Expression::Captured(detail.extract()?),
        ("Literal", []) => Expression::Literal(constant(&detail)?),
        ("Tuple", items) => Expression::Tuple(items.into()),
        ("Item", &[tuple]) => Expression::Item(tuple, detail.extract()?),
        ("Sized", &[tuple]) => Expression::Sized(tuple, detail.extract()?),
        ("Cast", &[a]) => Expression::Cast(a, convert::dtype(&detail)?),
        ("Weaken", &[a]) => Expression::Weaken(a, convert::dtype(&detail)?),
        ("Real", &[a]) => Expression::Real(a),
        ("Select", &[condition, a, b]) => Expression::Select(condition, a, b),
        (_, &[a]) => Expression::Unary(Unary::named(&name).ok_or_else(unknown)?, a),
        (_, &[a, b]) => match Comparison::named(&name) {
            Some(op) => Expression::Compare(op, a, b),
            None => Expression::Binary(Binary::named(&name).ok_or_else(unknown)?, a, b),
        },
        _ => return Err(unknown()),
    })
}

#[pymethods]
impl Function {
    #[new]
    fn new(
        name: String,
        arity: usize,
        steps: Vec<(String, Bound<'_, PyAny>, Vec<usize>)>,
    ) -> PyResult<Self> {
        Ok(Self(Arc::new(dynamic::Function {
            name,
            arity,
            body: steps.into_iter().map(expression).collect::<PyResult<_>>()?,
        })))
    }
}

/// An `OpKind`, or a function that a job gives so many arguments.
pub(crate) fn op(object: Object, arity: usize) -> PyResult<Op> {
    static KINDS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    static RESOLVE: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
    let py = object.py();
    if object.is_instance_of::<PyInt>()
        && object.is_instance(KINDS.import(py, "warpiter", "OpKind")?)?
    {
        return Ok(Op::Builtin(Builtin::ALL[object.extract::<usize>()?]));
    } else if !object.is_callable() {
        return Err(not_a("an OpKind or a function", object));
    }
    let (function, captured): (Bound<'_, Function>, Bound<'_, PyTuple>) =
        RESOLVE.import(py, "warpiter._translate", "resolve")?.call1((object, arity))?.extract()?;
    Ok(Op::Function(
        function.get().0.clone(),
        captured.iter().map(|number| constant(&number)).collect::<PyResult<_>>()?,
    ))
}
