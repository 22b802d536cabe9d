//! The Python package: its wheel, its tests, and the kernels of their ops.

use crate::cargo::{output, workspace};
use crate::check::CAPABILITY;
use anyhow::{Context, Result, ensure};
use cargo_warpiter::ptxas;
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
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

/// The tools' Python, with the package in `site`, on the CPU. No variable or folder of its own leads to Rust or to a cache.
fn python(site: &Path) -> Command {
    let mut python = tool("python");
    python.env_clear().envs(["PYTHONPATH", "PATH", "HOME"].map(|name| (name, site)));
    python.env("WARPITER_DEVICE", "cpu").env("PYTHONDONTWRITEBYTECODE", "1");
    python
}

/// Runs the tests and the benchmark's calls with no Rust to be found, and assembles one in so many of the kernels that a GPU would get.
fn test(site: &Path, one_in: NonZeroUsize) -> Result<()> {
    let dir = tempfile::tempdir()?;
    for arguments in [
        &["-m", "pytest", "--quiet"][..],
        &["benches/peers/calls.py"],
        &["benches/peers/fusion.py"],
    ] {
        run(python(site).args(arguments).env("WARPITER_PTX_DIR", dir.path()))?;
    }
    let all =
        fs::read_dir(&dir)?.map(|entry| Ok(entry?.path())).collect::<Result<BTreeSet<_>>>()?;
    let files: Vec<_> = all.into_iter().step_by(one_in.get()).collect();
    ensure!(!files.is_empty(), "the tests pasted no kernel");
    let ptxas =
        ptxas::find("ptxas").context("there is no ptxas: run `cargo xtask setup --ptxas`")?;
    let assemble = |file: &PathBuf| ptxas::assemble(&ptxas, file, CAPABILITY, &["-O0"]).map(drop);
    if let Err(error) = files.par_iter().try_for_each(assemble) {
        return Err(error.context(format!("ptxas refused a kernel in {}", dir.keep().display())));
    }
    println!("{} pasted kernels assemble", files.len());
    Ok(())
}

pub(crate) fn check(by_git: bool, one_in: NonZeroUsize) -> Result<()> {
    let site = tempfile::tempdir()?;
    install(site.path(), "dev", by_git)?;
    run(tool("ruff").args(["format", "--check"]))?;
    run(tool("ruff").arg("check"))?;
    run(&mut tool("mypy"))?;
    run(python(site.path()).args([
        "-m",
        "mypy.stubtest",
        "--mypy-config-file=pyproject.toml",
        "warpiter._native",
    ]))?;
    test(site.path(), one_in)
}
