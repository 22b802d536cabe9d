//! The untyped core under every job: devices, allocations, streams and graphs.
//!
//! These parts are one module because they refer to each other. An allocation remembers the queues that use it, a
//! queue owns allocations, and a recorded graph holds both.

mod access;
mod allocate;
mod allocation;
mod allocator;
mod arena;
mod back_pressure;
mod binder;
mod callback;
mod capture;
mod device;
mod event;
mod event_ring;
mod exchange;
mod external;
mod failures;
mod graph;
mod history;
mod launch;
mod loan;
mod place;
mod poison;
mod queue;
mod record;
mod region;
mod repeat;
mod replays;
mod stream;
mod task;

pub(crate) use access::{Access, Accesses, Memory, Mode};
pub(crate) use allocate::Purpose;
pub(crate) use allocation::{Allocation, Foreign};
pub(crate) use allocator::Allocators;
pub use allocator::{DeviceAllocator, HostAllocator};
pub(crate) use arena::{Arena, Chunks};
pub use binder::Binder;
pub(crate) use binder::Prefix;
pub use callback::Runner;
pub(crate) use callback::{HostWork, call_host};
pub use device::Device;
pub(crate) use device::Kind;
pub use event::Event;
pub(crate) use exchange::{Peers, Token, poison};
pub use external::JobEvent;
pub(crate) use external::{borrow_stream, unreported_on_borrowed};
pub(crate) use graph::{Executable, GraphBuilder, Logs, Order, Passes, TaskGraph, Unit};
pub(crate) use launch::can_launch;
pub use launch::{HostCompiler, HostKernel};
pub(crate) use loan::Loan;
pub use place::Place;
pub(crate) use poison::{clear_failures, spread_failures};
pub(crate) use record::{Branch, finish_branch, not_in_a_recording, start_branch};
pub(crate) use region::Region;
pub use stream::Stream;
pub(crate) use task::{Begun, Name, Task};

use history::{History, wait_for_uses};
use queue::Queue;
