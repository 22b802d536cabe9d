//! Which library an object's type belongs to. The protocols do not say all that a guest must know about an array.

use super::dlpack::Table;
use pyo3::prelude::*;
use pyo3::types::PyType;
use std::sync::Mutex;
use warpiter_dynamic::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    Torch,
    CuPy,
    Jax,
    Other,
}

/// What is known of a type.
#[derive(Clone, Copy)]
pub(super) struct Class {
    pub(super) library: Library,
    pub(super) table: Option<Table>,
}

/// Finds an array's library by the names of its classes, so that no library is imported.
fn library_of(class: &Bound<'_, PyType>) -> PyResult<Library> {
    for base in class.mro() {
        let name = base.cast::<PyType>()?.fully_qualified_name()?;
        match &*name.to_cow()? {
            "torch.Tensor" => return Ok(Library::Torch),
            "cupy.ndarray" => return Ok(Library::CuPy),
            name if name.starts_with("jax.") || name.starts_with("jaxlib.") => {
                return Ok(Library::Jax);
            }
            _ => {}
        }
    }
    Ok(Library::Other)
}

impl Class {
    /// Finding out is slow, so the last few are kept.
    pub(super) fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        const MOST_KEPT: usize = 8;
        static KNOWN: Mutex<Vec<(Py<PyType>, Class)>> = Mutex::new(Vec::new());
        let class = object.get_type();
        if let Some((_, known)) = lock(&KNOWN).iter().find(|(own, _)| own.is(&class)) {
            return Ok(*known);
        }
        let found = Self { library: library_of(&class)?, table: Table::of(&class)? };
        let mut known = lock(&KNOWN);
        known.push((class.unbind(), found));
        // Dropping a type can run any code.
        let oldest = (known.len() > MOST_KEPT).then(|| known.remove(0));
        drop((known, oldest));
        Ok(found)
    }
}
