//! `warpiter._native`. Its signatures and their docs are in `warpiter/_native.pyi`.
//!
//! A host task needs the GIL on a thread of the driver's. So whatever can wait for a GPU, dropping included, is done
//! without it.

mod arrays;
mod call;
mod convert;
mod device;
mod error;
mod exit;
mod flow;
mod jobs;
mod keep;
mod kernel;
mod place;
mod sequence;
mod view;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        device::{Device, Stream},
        error::{CompileError, Error},
        exit::close,
        flow::{Data, Flow, Graph},
        jobs::{
            binary_transform, exclusive_scan, inclusive_scan, merge_sort, radix_sort, reduce_into,
            synchronize, unary_transform,
        },
        kernel::{Kernel, Module},
        place::{Grid, Partition, Place},
        sequence::{Function, Iterator},
        view::{StridedView, copy},
    };

    #[pymodule_export]
    #[expect(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
