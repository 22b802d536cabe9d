//! The CUDA back end. Only `driver` calls the driver.

mod driver;
mod function;
mod gpu;
mod kernels;
mod marker;

pub(crate) use driver::{Current, Event, Function, Module, RawStream};
pub(crate) use gpu::Gpu;
pub(crate) use marker::Marker;
