//! warpiter's C API. `include/warpiter.h` is made from this crate, and its head has the rules that all calls share.
//!
//! Each call is safe if its pointers are null or are what its comment says, and its handles have not been freed.

#![expect(non_camel_case_types, reason = "the names are C's")]
#![expect(clippy::missing_safety_doc, reason = "stated once, above")]

mod array;
mod device;
mod flow;
mod jobs;
mod kernel;
mod place;
mod segments;
mod selections;
mod status;
mod tables;
mod task;

pub use {
    array::*, device::*, flow::*, jobs::*, kernel::*, place::*, segments::*, selections::*,
    status::*, tables::*, task::*,
};
