//! This package's own array, as one that can be imported. Its Python methods are in the crate's `view` module.

use super::Imported;
use crate::drops::Detached;
use crate::error::Raise;
use pyo3::prelude::*;
use warpiter_dynamic::Array;

/// Items of one type with a shape and strides, which other libraries take without a copy.
#[pyclass(module = "warpiter", frozen)]
#[derive(Debug)]
pub(crate) struct StridedView {
    pub(crate) array: Detached<Array>,
    /// If the view is of another library's array, the object that knows its stream and its state.
    pub(crate) source: Option<Py<PyAny>>,
}

impl From<Array> for StridedView {
    fn from(array: Array) -> Self {
        Self { array: array.into(), source: None }
    }
}

impl StridedView {
    pub(crate) fn array(&self) -> &Array {
        &self.array
    }

    pub(crate) fn imported<'py>(
        &self,
        py: Python<'py>,
        consumer: Option<usize>,
    ) -> PyResult<Imported<'py>> {
        self.array().home().map_or(Ok(()), |home| home.get().map(drop)).raise()?;
        let source = self
            .source
            .as_ref()
            .map(|source| super::import(source.bind(py), consumer))
            .transpose()?;
        let (producer, source) = source.map_or((None, None), |own| (own.producer, own.source));
        Ok(Imported { array: self.array().clone(), producer, source })
    }
}
