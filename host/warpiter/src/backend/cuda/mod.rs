//! The CUDA back end. Only `driver` calls the driver.

mod driver;
mod function;
mod gpu;
mod kernels;
mod marker;
mod neighbours;
mod owned;
mod page;
mod pool;
mod reclaim;
mod share;

pub(crate) use driver::{
    Callback, Context, Current, Driver, Event, Exec, Function, Graph, KernelNode, Module, Node,
    RawStream, Spot, as_callback, refuse_in_callback,
};
pub(crate) use gpu::Gpu;
pub(crate) use kernels::Loaded;
pub(crate) use marker::Marker;
pub(crate) use neighbours::NEIGHBOURS;
pub use neighbours::Neighbours;
pub(crate) use owned::{OwnedExec, OwnedGraph, OwnedStream};
pub(crate) use page::Page;
pub(crate) use reclaim::Kept;
pub(crate) use share::Share;
