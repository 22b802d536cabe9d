//! Builds the workspace's programs.

use anyhow::{Context, Result};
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

/// Builds some libraries, and returns the path of the one with this name.
pub(crate) fn build_library(arguments: &[&str], name: &str) -> Result<PathBuf> {
    let messages = cargo_warpiter::cargo::build_messages(workspace(), arguments)?;
    let library = messages.iter().rfind(|message| message["target"]["name"] == name);
    Ok(library
        .and_then(|library| library["filenames"][0].as_str())
        .context("cargo built no library")?
        .into())
}
