//! Iterators. Their arrays are looked at anew by each job.

use crate::call::Call;
use crate::constant::{constant, item};
use crate::convert::Size;
use crate::dtypes;
use crate::error::{Raise, not_a};
use crate::function::op;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use warpiter_dynamic::{CachePolicy, Counter, DType, Op, Place, Sequence, Value};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

/// The most iterators and arrays in one iterator, which bounds the recursion over it.
const MOST_PARTS: usize = 128;

#[derive(Debug)]
enum Node {
    Array(CachePolicy),
    /// One that has no parts.
    Plain(Box<Sequence>),
    Zip,
    Map,
    Through,
    Cast(DType),
    CastFirst(DType),
    Indexed,
    Reversed,
    Advanced(i128),
}

/// The base of the lazy iterators.
#[pyclass(module = "warpiter", frozen, subclass)]
#[derive(Debug)]
pub(crate) struct Iterator {
    node: Node,
    /// Its op, or what else it was made with.
    detail: Py<PyAny>,
    parts: Vec<Py<PyAny>>,
    size: usize,
    /// Whether it has a `+`, which says where it is when it is reversed.
    is_advanced: bool,
}

impl Iterator {
    fn of(node: Node, detail: Object, parts: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let inner = || parts.iter().map(|part| part.cast::<Self>().ok().map(|part| part.get()));
        let size = 1 + inner().map(|part| part.map_or(1, |part| part.size)).sum::<usize>();
        if size > MOST_PARTS {
            return Err(PyValueError::new_err(format!(
                "an iterator can have at most {MOST_PARTS} parts"
            )));
        }
        let mut moving = inner().skip(usize::from(matches!(node, Node::Indexed))).flatten();
        let is_advanced = matches!(node, Node::Advanced(_)) || moving.any(|part| part.is_advanced);
        Ok(Self {
            node,
            detail: detail.clone().unbind(),
            parts: parts.into_iter().map(Bound::unbind).collect(),
            size,
            is_advanced,
        })
    }
}

#[pymethods]
impl Iterator {
    #[new]
    fn new(kind: &str, detail: Object, parts: Vec<Bound<'_, PyAny>>) -> PyResult<Self> {
        let plain = |sequence: Sequence| Node::Plain(sequence.into());
        let node = match (kind, parts.len()) {
            ("all", 1) => Node::Array(CachePolicy::Ca),
            ("global", 1) => Node::Array(CachePolicy::Cg),
            ("stream", 1) => Node::Array(CachePolicy::Cs),
            ("volatile", 1) => Node::Array(CachePolicy::Cv),
            ("constant", 0) => plain(item(detail)?),
            ("counting", 0) => {
                let (start, step): (Bound<'_, PyAny>, Option<Bound<'_, PyAny>>) =
                    detail.extract()?;
                plain(Sequence::Counting(Counter {
                    start: constant(&start)?,
                    step: step.as_ref().map(constant).transpose()?,
                    limit: None,
                }))
            }
            ("indices", 0) => plain(Sequence::Counting(Counter {
                start: Value::Int(0).into(),
                step: None,
                limit: Some(detail.extract::<Size>()?.0),
            })),
            ("discard", 0) => plain(Sequence::Discard),
            ("zip", 1..) => Node::Zip,
            ("transform", 1) => Node::Map,
            ("transform output", 1) => Node::Through,
            ("cast", 1) => Node::Cast(dtypes::dtype(detail)?),
            ("cast output", 1) => Node::CastFirst(dtypes::dtype(detail)?),
            ("permutation", 2) => Node::Indexed,
            ("reverse", 1) => Node::Reversed,
            _ => {
                return Err(PyValueError::new_err(format!(
                    "there is no {kind} iterator of {} parts",
                    parts.len()
                )));
            }
        };
        Self::of(node, detail, parts)
    }

    fn __add__(slf: &Bound<'_, Self>, offset: i64) -> PyResult<Self> {
        let (inner, offset) = match slf.get() {
            Self { node: Node::Advanced(own), parts, .. } => {
                (parts[0].bind(slf.py()), own + i128::from(offset))
            }
            _ => (slf.as_any(), offset.into()),
        };
        Self::of(
            Node::Advanced(offset),
            offset.into_pyobject(slf.py())?.as_any(),
            vec![inner.clone()],
        )
    }

    fn __radd__(slf: &Bound<'_, Self>, offset: i64) -> PyResult<Self> {
        Self::__add__(slf, offset)
    }

    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        let (py, Self { node, detail, parts, .. }) = (slf.py(), slf.get());
        let short = |object: &Py<PyAny>| match object.bind(py) {
            array
                if let Ok(shape) = array.getattr("shape")
                    && shape.is_truthy()? =>
            {
                Ok(format!("<{} {shape}>", array.get_type().name()?))
            }
            other => other.repr().map(|text| text.to_string()),
        };
        let all = parts
            .iter()
            .chain(Some(detail).filter(|detail| !detail.is_none(py)))
            .map(short)
            .collect::<PyResult<Vec<_>>>()?;
        Ok(match node {
            Node::Advanced(_) => all.join(" + "),
            _ => format!("{}({})", slf.get_type().name()?, all.join(", ")),
        })
    }

    fn __traverse__(&self, visit: pyo3::PyVisit<'_>) -> Result<(), pyo3::PyTraverseError> {
        self.parts.iter().chain([&self.detail]).try_for_each(|object| visit.call(object))
    }
}

/// An iterator or an array.
pub(crate) fn sequence<'py>(call: &mut Call<'py>, object: Object<'_, 'py>) -> PyResult<Sequence> {
    sequence_at(call, object, Place::default())
}

/// The place is passed down, so that a reversal finds the items that a `+` has skipped.
fn sequence_at<'py>(
    call: &mut Call<'py>,
    object: Object<'_, 'py>,
    place: Place,
) -> PyResult<Sequence> {
    let Ok(iterator) = object.cast::<Iterator>() else {
        let array =
            call.try_array(object)?.ok_or_else(|| not_a("an array or an iterator", object))?;
        return Sequence::from(array).placed(place).raise();
    };
    let (py, Iterator { node, detail, parts, is_advanced, .. }) = (object.py(), iterator.get());
    let (part, turned) = (
        |k: usize| parts[k].bind(py),
        |last: i128| Place { start: last - place.start, is_backwards: !place.is_backwards },
    );
    Ok(match node {
        Node::Plain(sequence) => Sequence::clone(sequence).placed(place).raise()?,
        Node::Array(policy) => {
            Sequence::Array(call.array(part(0))?, *policy).placed(place).raise()?
        }
        Node::Zip => Sequence::Zip(
            None,
            (0..parts.len()).map(|k| sequence_at(call, part(k), place)).collect::<PyResult<_>>()?,
        ),
        Node::Map => Sequence::Map(
            vec![sequence_at(call, part(0), place)?],
            call.inputs(|call| op(call, detail.bind(py), 1))?,
        ),
        Node::Through => Sequence::Through(
            sequence_at(call, part(0), place)?.into(),
            call.inputs(|call| op(call, detail.bind(py), 1))?,
        ),
        Node::Cast(dtype) => {
            Sequence::Map(vec![sequence_at(call, part(0), place)?], Op::cast(*dtype))
        }
        Node::CastFirst(dtype) => {
            Sequence::Through(sequence_at(call, part(0), place)?.into(), Op::cast(*dtype))
        }
        Node::Indexed => Sequence::Indexed(
            [sequence(call, part(0))?, call.inputs(|call| sequence_at(call, part(1), place))?]
                .into(),
        ),
        Node::Advanced(by) => {
            sequence_at(call, part(0), Place { start: place.start + by, ..place })?
        }
        Node::Reversed if *is_advanced => sequence_at(call, part(0), turned(0))?,
        Node::Reversed => {
            let whole = sequence(call, part(0))?;
            let last = whole.len().map_or(0, |len| len as i128 - 1);
            whole.placed(turned(last)).raise()?
        }
    })
}
