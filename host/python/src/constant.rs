//! Constants, from Python's numbers and from arrays of one item.

use crate::arrays;
use crate::convert::own_number;
use crate::error::not_a;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use warpiter_dynamic::Constant;

/// A number of Python's, NumPy's or ctypes', or an array of one on the host.
pub(crate) fn constant(object: &Bound<'_, PyAny>) -> PyResult<Constant> {
    if let Some(value) = own_number(object)? {
        return Ok(value.into());
    }
    match arrays::try_import(object, None)?.map(|imported| imported.array) {
        Some(array)
            if array.len() == 1
                && array.device() == warpiter::Device::cpu()
                && array.home().is_none() =>
        {
            // SAFETY: the array has an item, and keeps it alive.
            Ok(Constant::from_bytes(
                unsafe { std::slice::from_raw_parts(array.origin(), array.dtype().bytes()) },
                array.dtype(),
            ))
        }
        _ => Err(not_a("a number, or an array of one on the host", object)),
    }
}

/// The numbers in a number, or in tuples of them.
pub(crate) fn constants(object: &Bound<'_, PyAny>) -> PyResult<Vec<Constant>> {
    let (mut all, mut left) = (Vec::new(), vec![object.clone()]);
    while let Some(next) = left.pop() {
        match next.cast::<PyTuple>() {
            Ok(items) => left.extend(items.iter().rev()),
            Err(_) => all.push(constant(&next)?),
        }
    }
    Ok(all)
}
