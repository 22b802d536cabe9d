//! The Python package: its wheel, its tests, and the kernels of their ops.

use crate::cargo::{output, workspace};
use anyhow::{Context, Result, ensure};
use cargo_warpiter::bundle;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// A program of the environment that has the tools.
fn tool(name: &str) -> Command {
    let mut command = Command::new(workspace().join("target/python/bin").join(name));
    command
        .current_dir(workspace())
        .env("PYO3_PYTHON", workspace().join("target/python/bin/python"));
    command
}

fn run(command: &mut Command) -> Result<()> {
    ensure!(command.status()?.success(), "{command:?} failed");
    Ok(())
}

fn install_tools() -> Result<()> {
    if !workspace().join("target/python/bin/pip").is_file() {
        run(Command::new("python3").args(["-m", "venv"]).arg(workspace().join("target/python")))?;
    }
    run(tool("pip").args(["install", "--quiet", "--requirement=host/python/tools.txt"]))
}

/// Builds the wheel with this profile, and installs it in `site`.
pub(crate) fn install(site: &Path, profile: &str) -> Result<()> {
    install_tools()?;
    let wheels = tempfile::tempdir()?;
    run(tool("maturin")
        .args(["build", "--locked", "--profile", profile, "--out"])
        .arg(wheels.path()))?;
    let wheel = fs::read_dir(&wheels)?.next().context("maturin built no wheel")??.path();
    output(
        tool("pip").args(["install", "--no-index", "--upgrade", "--target"]).args([site, &wheel]),
    )
    .map(drop)
}

fn python(site: &Path) -> Command {
    let mut python = tool("python");
    python.env("PYTHONPATH", site).env("WARPITER_DEVICE", "cpu");
    python
}

/// Runs the tests and the benchmark's calls on the CPU, and gives the log of the kernels that a GPU would need.
pub(crate) fn test(site: &Path) -> Result<PathBuf> {
    let log = workspace().join("target/python/kernels.log");
    fs::write(&log, [])?;
    for arguments in [&["-m", "pytest", "--quiet"][..], &["benches/peers/calls.py"]] {
        run(python(site).args(arguments).env("WARPITER_RECORD", &log))?;
    }
    Ok(log)
}

pub(crate) fn check(compiles_all: bool) -> Result<()> {
    let site = tempfile::tempdir()?;
    install(site.path(), "dev")?;
    run(tool("ruff").args(["format", "--check"]))?;
    run(tool("ruff").arg("check"))?;
    run(&mut tool("mypy"))?;
    run(python(site.path()).args([
        "-m",
        "mypy.stubtest",
        "--mypy-config-file=pyproject.toml",
        "warpiter._native",
    ]))?;
    let log = test(site.path())?;
    if compiles_all {
        println!("{} kernels of Python's ops compile", bundle::compile_all(&[log])?.len());
    }
    Ok(())
}
