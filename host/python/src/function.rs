//! Ops. What a function has captured is looked at anew by each job.

use crate::call::Call;
use crate::constant::{constant, nested, read_if_ready};
use crate::dtypes;
use crate::error::not_a;
use ::warpiter_dynamic as dynamic;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyInt, PyTuple};
use std::sync::Arc;
use warpiter_dynamic::{Binary, Builtin, Comparison, Expression, Op, Sequence, Unary};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// What `_translate` makes of a function.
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
        ("Cast", &[a]) => Expression::Cast(a, dtypes::dtype(&detail)?),
        ("Weaken", &[a]) => Expression::Weaken(a, dtypes::dtype(&detail)?),
        ("Real", &[a]) => Expression::Real(a),
        ("Record", fields) => Expression::Record(dtypes::dtype(&detail)?, fields.into()),
        ("Attribute", &[whole]) => Expression::Attribute(whole, detail.extract()?),
        ("Conjugate", &[a]) => Expression::Conjugate(a),
        ("Element", operands) => Expression::Element(detail.extract()?, operands.into()),
        ("Assign", [item, rest @ ..]) => Expression::Assign(detail.extract()?, *item, rest.into()),
        ("Stride", &[step, guard]) => Expression::Stride(step, guard),
        ("MultiplyAdd", &[a, b, c]) => Expression::MultiplyAdd(a, b, c),
        ("Pick", &[tuple, index, guard]) => Expression::Pick(tuple, index, guard),
        ("Len", &[tuple]) => Expression::Len(tuple),
        ("Loop", &[first]) => Expression::Loop(first),
        ("Repeat", &[start, again, next]) => Expression::Repeat(start, again, next),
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
pub(crate) fn op<'py>(call: &mut Call<'py>, object: Object<'_, 'py>, arity: usize) -> PyResult<Op> {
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
    let function = &function.get().0;
    let take = |(number, object): (usize, Bound<'py, PyAny>)| match function.writes(number) {
        true => call.outputs(|call| call.array(&object)).map(Sequence::from),
        false => capture(call, &object),
    };
    Ok(Op::Function(
        function.clone(),
        captured.iter().enumerate().map(take).collect::<PyResult<_>>()?,
    ))
}

/// A number, a struct or an array.
fn capture<'py>(call: &mut Call<'py>, object: Object<'_, 'py>) -> PyResult<Sequence> {
    nested(object, 0, &mut |object| {
        let array = call.try_array(object)?.ok_or_else(|| not_a("a number or an array", object))?;
        Ok(if array.shape().is_empty() { read_if_ready(array) } else { array.into() })
    })
}
