//! Tests of the path from Rust to PTX. They need a compiler, and no GPU.

mod cache;
mod compilers;
mod deployment;
#[cfg(target_os = "linux")]
mod drivers;
mod projects;
mod ptx;
mod refusals;
mod stateful;

use warpiter::prelude::*;

fn cpu() -> Stream {
    Device::cpu().stream().unwrap()
}

/// A program would only name the command that fetches `core` for the GPU.
fn needs_core() {
    warpiter_compile::fetch_core().unwrap_or_else(|error| panic!("{error}"));
}
