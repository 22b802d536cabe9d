//! Lets the library's allocations fall back on the caches that `_caches.py` knows.

use crate::exit::attach;
use crate::keep::take_finished;
use pyo3::prelude::*;
use std::any::Any;
use warpiter::bindings::Neighbours;

pub(crate) struct Caches;

const MODULE: &str = "warpiter._caches";

// An exception leaves the allocation to fail with its own error.
impl Neighbours for Caches {
    fn empty_caches(&self, gpu: usize) {
        attach(|py| {
            drop(take_finished());
            let _ = py.import(MODULE).and_then(|caches| caches.call_method1("empty", (gpu,)));
        });
    }

    fn borrow(&self, gpu: usize, bytes: usize) -> Option<(*mut u8, Box<dyn Any + Send + Sync>)> {
        let (address, owner): (usize, Py<PyAny>) = attach(|py| {
            py.import(MODULE).ok()?.call_method1("borrow", (gpu, bytes)).ok()?.extract().ok()
        })??;
        Some((std::ptr::with_exposed_provenance_mut(address), Box::new(owner)))
    }
}
