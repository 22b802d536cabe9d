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

/// Builds a wheel with this profile, of the working tree or as pip does of the last commit, and installs it in `site`.
pub(crate) fn install(site: &Path, profile: &str, by_git: bool) -> Result<()> {
    install_tools()?;
    let wheels = tempfile::tempdir()?;
    if by_git {
        let commit =
            output(Command::new("git").current_dir(workspace()).args(["rev-parse", "HEAD"]))?;
        let url = format!("git+file://{}@{}", workspace().display(), commit.trim());
        let mut pip = tool("pip");
        pip.env("MATURIN_PEP517_ARGS", format!("--locked --profile {profile}"))
            .env_remove("CARGO_TARGET_DIR");
        run(pip
            .args(["wheel", "--quiet", "--no-cache-dir", &url, "--wheel-dir"])
            .arg(wheels.path()))?;
    } else {
        run(tool("maturin")
            .args(["build", "--locked", "--profile", profile, "--out"])
            .arg(wheels.path()))?;
    }
    let wheel = fs::read_dir(&wheels)?.next().context("no wheel was built")??.path();
    output(
        tool("pip").args(["install", "--no-index", "--upgrade", "--target"]).args([site, &wheel]),
    )
    .map(drop)
}

/// That of the tools, unless another is named.
fn python(named: Option<&Path>, site: &Path) -> Command {
    let mut python = named.map_or_else(|| tool("python"), Command::new);
    python.current_dir(workspace()).env("PYTHONPATH", site).env("WARPITER_DEVICE", "cpu");
    python
}

/// Runs the tests and the benchmark's calls on the CPU, and gives the log of the kernels that a GPU would need.
pub(crate) fn test(named: Option<&Path>, site: &Path) -> Result<PathBuf> {
    let log = workspace().join("target/python/kernels.log");
    fs::write(&log, [])?;
    for arguments in [&["-m", "pytest", "--quiet"][..], &["benches/peers/calls.py"]] {
        run(python(named, site).args(arguments).env("WARPITER_RECORD", &log))?;
    }
    Ok(log)
}

pub(crate) fn check(by_git: bool) -> Result<()> {
    let site = tempfile::tempdir()?;
    install(site.path(), "dev", by_git)?;
    run(tool("ruff").args(["format", "--check"]))?;
    run(tool("ruff").arg("check"))?;
    run(&mut tool("mypy"))?;
    run(python(None, site.path()).args([
        "-m",
        "mypy.stubtest",
        "--mypy-config-file=pyproject.toml",
        "warpiter._native",
    ]))?;
    let log = test(None, site.path())?;
    println!("{} kernels of Python's ops compile", bundle::compile_all(&[log])?.len());
    Ok(())
}
