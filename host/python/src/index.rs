//! The index of a column of keys, for `algorithms/tables.py` to wrap.

use crate::call::Call;
use crate::convert::Size;
use crate::drops::Detached;
use crate::sequence::sequence;
use pyo3::prelude::*;
use warpiter_dynamic::{Error, HashIndex, Kind};

type Object<'a, 'py> = &'a Bound<'py, PyAny>;

#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct Index(Detached<HashIndex>);

#[pymethods]
impl Index {
    #[new]
    fn new<'py>(
        keys: Object<'_, 'py>,
        len: Option<Size>,
        stream: Option<Object<'_, 'py>>,
    ) -> PyResult<Self> {
        let call = &mut Call::new(keys.py(), stream)?;
        let keys = sequence(call, keys)?;
        call.run(|stream| HashIndex::build(stream, &keys, len.map(|len| len.0)))
            .map(|index| Self(index.into()))
    }

    fn probe<'py>(
        &self,
        name: &str,
        keys: Object<'_, 'py>,
        outputs: Vec<Bound<'py, PyAny>>,
        len: Option<Size>,
        stream: Option<Object<'_, 'py>>,
    ) -> PyResult<()> {
        let (call, index, len) =
            (&mut Call::new(keys.py(), stream)?, &*self.0, len.map(|len| len.0));
        let outputs = call.outputs(|call| {
            outputs.iter().map(|output| sequence(call, output)).collect::<PyResult<Vec<_>>>()
        })?;
        let keys = &sequence(call, keys)?;
        call.insist_on_device(Some(index.device().clone()))?;
        call.run(|stream| match (name, &outputs[..]) {
            ("contains", [output]) => index.contains(stream, [keys, output], len),
            ("find", [output]) => index.find(stream, [keys, output], len),
            (_, [output, count]) => {
                index.join(stream, [keys, output, count], name == "left_join", len)
            }
            _ => Err(Error::Refused(Kind::Value, format!("there is no job {name}"))),
        })
    }

    fn __repr__(&self) -> String {
        format!("<warpiter.HashIndex of {} rows on {}>", self.0.rows(), self.0.device())
    }
}
