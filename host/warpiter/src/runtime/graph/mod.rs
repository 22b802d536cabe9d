//! Recorded tasks, from a graph builder to a launch.
//!
//! A builder gathers tasks into a task graph. The CPU interprets that. For a GPU it is flattened to a program,
//! from which nodes are added to a graph of our own or to a caller's capture.

mod builder;
mod capture;
mod executable;
mod interpret;
mod launch;
mod logs;
mod nodes;
mod order;
mod program;
mod stepwise;

pub(crate) use builder::{GraphBuilder, Passes, TaskGraph};
pub(crate) use executable::Executable;
pub(crate) use launch::Unit;
pub(crate) use logs::Logs;
pub(crate) use order::Order;
