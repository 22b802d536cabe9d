//! Builds the workspace's programs.

use anyhow::Result;
pub(crate) use cargo_warpiter::cargo::output;
use std::path::{Path, PathBuf};

/// The test programs that can run with no compiler. The others test the compiler.
pub(crate) const SUITE: &str = "--test=suite";

pub(crate) fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

/// Builds some of them, and returns their paths.
pub(crate) fn build(arguments: &[&str]) -> Result<Vec<PathBuf>> {
    cargo_warpiter::cargo::build(workspace(), arguments)
}
