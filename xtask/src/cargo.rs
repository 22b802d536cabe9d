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

/// Builds a package's shared library, and returns its path.
pub(crate) fn build_library(package: &str, profile: &str) -> Result<PathBuf> {
    let messages = cargo_warpiter::cargo::build_messages(
        workspace(),
        &["--package", package, "--profile", profile],
    )?;
    let library = messages.iter().rfind(|message| message["target"]["kind"][0] == "cdylib");
    Ok(library
        .and_then(|library| library["filenames"][0].as_str())
        .context("cargo built no library")?
        .into())
}
