//! The CUDA back end. Only `driver` calls the driver.

mod driver;
mod event;
mod function;
mod gpu;
mod green;
mod kernels;
mod neighbours;
mod owned;
mod page;
mod pool;
mod reclaim;

pub(crate) use driver::{
    Callback, Context, Current, Driver, Exec, Function, Graph, KernelNode, Module, Node, RawEvent,
    RawStream, Spot, as_callback, refuse_in_callback,
};
pub(crate) use event::OwnedEvent;
pub(crate) use gpu::{Gpu, PerGpu};
pub(crate) use green::GreenContext;
pub(crate) use kernels::{Loaded, Needs};
pub(crate) use neighbours::NEIGHBOURS;
pub use neighbours::Neighbours;
pub(crate) use owned::{OwnedExec, OwnedGraph, OwnedModule, OwnedStream};
pub(crate) use page::Page;
pub(crate) use reclaim::Kept;
