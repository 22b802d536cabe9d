//! The CUDA back end. Only `driver` calls the driver.

mod driver;
mod gpu;
mod kernels;

pub(crate) use driver::{Event, RawStream};
pub(crate) use gpu::Gpu;
