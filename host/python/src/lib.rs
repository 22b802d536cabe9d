//! `warpiter._native`. Its signatures are in `warpiter/_native.pyi`, whose docs a test holds to these.
//!
//! Whatever can wait for a GPU, dropping included, is done without the GIL.

mod arrays;
mod call;
mod constant;
mod convert;
mod device;
mod drops;
mod dtypes;
mod error;
mod exit;
mod flow;
mod function;
mod groups;
mod index;
mod jobs;
mod keep;
mod kernel;
mod neighbours;
mod place;
mod ranks;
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
        function::Function,
        groups::run_chain,
        index::Index,
        jobs::{run, synchronize, unreported},
        kernel::{Kernel, Module},
        place::{Grid, Partition},
        ranks::{Communicator, exchange_halos, redistribute},
        sequence::Iterator,
        view::copy,
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
