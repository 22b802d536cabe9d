//! Runs cargo and other programs.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// Runs a command to its end, and returns what it printed on standard output.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {name}"))?;
    ensure!(output.status.success(), "{name} failed: {}", output.status);
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Builds some targets of the project in `dir`, and returns what cargo says of each step.
pub fn build_messages(dir: &Path, arguments: &[&str]) -> Result<Vec<Value>> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.current_dir(dir).args(["build", "--message-format=json-render-diagnostics"]);
    let messages = output(cargo.args(arguments))?;
    Ok(messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect())
}

/// Builds some programs of the project in `dir`, and returns their paths.
pub fn build(dir: &Path, arguments: &[&str]) -> Result<Vec<PathBuf>> {
    let messages = build_messages(dir, arguments)?;
    Ok(messages.iter().filter_map(|message| Some(message["executable"].as_str()?.into())).collect())
}
