//! `warpiter._native`. Its signatures and their docs are in `warpiter/_native.pyi`.
//!
//! Whatever can wait for a GPU, dropping included, is done without the GIL.

mod arrays;
mod call;
mod constant;
mod convert;
mod device;
mod drops;
mod error;
mod exit;
mod flow;
mod jobs;
mod keep;
mod kernel;
mod neighbours;
mod place;
mod sequence;
mod view;

use pyo3::prelude::*;

// Arrays are released, and their references counted, under the GIL.
#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_init]
    fn init(_module: &Bound<'_, PyModule>) -> PyResult<()> {
        warpiter::bindings::Streams::set_neighbours(&crate::neighbours::Caches);
        Ok(())
    }

    #[pymodule_export]
    use crate::{
        arrays::StridedView,
        device::{Device, Place, Stream},
        error::{CompileError, Error},
        exit::close,
        flow::{Data, Flow, Graph},
        jobs::{
            binary_transform, exclusive_scan, inclusive_scan, merge_sort, radix_sort, reduce_into,
            synchronize, unary_transform,
        },
        kernel::{Kernel, Module},
        place::{Grid, Partition},
        sequence::{Function, Iterator},
        view::copy,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
