//! Tests of the path from Rust to PTX. They need a compiler, and no GPU.

mod cache;
mod deployment;
mod projects;
mod ptx;
mod refusals;
mod stateful;

use warpiter::prelude::*;
use warpiter::{CompileError, Error};

fn cpu() -> Stream {
    Device::cpu().stream().unwrap()
}

/// Whether `core` for the GPU can be had. If not, a test says so and ends, except in CI.
fn can_compile() -> bool {
    match fill(&mut cpu().zeros(1).unwrap(), 0u8).ptx() {
        Err(Error::Compile(error @ CompileError::NoCore { .. }))
            if std::env::var_os("CI").is_none() =>
        {
            // Written past the test harness, which hides what a passing test prints.
            let _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("SKIPPED: {error}\n").as_bytes(),
            );
            false
        }
        other => other.map(|_| true).unwrap_or_else(|error| panic!("{error}")),
    }
}

macro_rules! needs_core {
    () => {
        if !crate::can_compile() {
            return Ok(());
        }
    };
}
use needs_core;
