//! `pack` and `bench`: the tests and benchmarks, ready for a machine with only a GPU driver.

use crate::{capi, cargo, nvidia, python};
use anyhow::{Context, Result, ensure};
use cargo_warpiter::bundle;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use warpiter_compile::BUNDLE_FILE;

const BENCHMARKS: [&str; 2] = ["--release", "--bench=suites"];

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Leave the tests out
    #[arg(long)]
    no_tests: bool,
    /// Leave the C library and the Python package out
    #[arg(long)]
    no_bindings: bool,
    /// Add the tests of several ranks, which need Open MPI on both machines
    #[arg(long)]
    ranks: bool,
    /// The compute capability that the peers and cubins are built for
    #[arg(long, default_value_t = 90)]
    capability: u32,
}

/// Builds one program and copies it without its symbols.
fn add_program(arguments: &[&str], to: PathBuf) -> Result<PathBuf> {
    let built = cargo::build(arguments)?.pop().context("cargo built no program")?;
    cargo::output(Command::new("strip").arg(built).arg("-o").arg(&to))?;
    Ok(to)
}

/// Adds the Python package and the C library, with their tests.
fn add_bindings(dir: &Path) -> Result<()> {
    let (site, prefix, tests) = (dir.join("python"), dir.join("c"), dir.join("python-tests"));
    python::install(&site, "release", false)?;

    cargo::output(
        Command::new("cp").arg("-rLT").arg(cargo::workspace().join("host/python/tests")).arg(tests),
    )?;
    capi::install(&prefix, &capi::RELEASE)?;
    capi::build_test(&prefix)?;
    cargo::output(Command::new("tar").current_dir(dir).args([
        "--remove-files",
        "-czf",
        "bindings.tgz",
        "python",
        "python-tests",
        "c",
    ]))
    .map(drop)
}

pub(crate) fn write(dir: &Path, options: &Options) -> Result<()> {
    fs::create_dir_all(dir)?;
    let mut files = vec![add_program(&BENCHMARKS, dir.join("suites"))?];
    let (cubins, bundle) = (dir.join("cubins.warpiter"), dir.join(BUNDLE_FILE));
    fs::copy(nvidia::build_peers(options.capability)?, dir.join("libpeers.so"))?;
    bundle::write(&bundle::compile_all(&files)?, &[options.capability], &cubins)?;
    if !options.no_tests {
        // Overflow checks make different kernels, so both builds are tested. A GPU's tests are too long
        // for a host that is not optimised.
        let checked = [cargo::SUITE, "--config=profile.dev.opt-level=1"];
        files.push(add_program(&checked, dir.join("test-debug"))?);
        files.push(add_program(&[cargo::SUITE, "--release"], dir.join("test-release"))?);
        for example in [
            "quickstart",
            "group_by",
            "stencil",
            "block_scan",
            "conjugate_gradients",
            "jacobi",
            "tpch",
            "k_means",
            "breadth_first",
        ] {
            files.push(add_program(&["--example", example, "--release"], dir.join(example))?);
        }
    }
    if options.ranks {
        files.push(add_program(&["--test=ranks", "--features=mpi"], dir.join("test-ranks"))?);
    }
    bundle::write(&bundle::compile_all(&files)?, &[], &bundle)?;
    fs::copy(cargo::workspace().join("xtask/run.sh"), dir.join("run"))?;
    if !options.no_bindings {
        add_bindings(&dir.canonicalize()?)?;
    }

    // The programs are most of the size. `run` unpacks them.
    files.push(dir.join("libpeers.so"));
    for program in &files {
        cargo::output(Command::new("gzip").arg("--force").arg(program))?;
    }
    if !options.no_tests {
        nvidia::build_foreign(options.capability, dir)?;
    }
    let bytes: u64 =
        fs::read_dir(dir)?.map(|entry| Ok(entry?.metadata()?.len())).sum::<Result<_>>()?;
    println!("{}: {} MiB", dir.display(), bytes >> 20);
    Ok(())
}

pub(crate) fn bench(suite: &str, arguments: &[String]) -> Result<()> {
    // These suites need neither peers nor a bundle.
    let mut program = if ["compile", "cpu", "sequential"].contains(&suite) {
        Command::new(cargo::build(&BENCHMARKS)?.pop().context("cargo built no program")?)
    } else {
        let query = cargo::output(Command::new("nvidia-smi").args([
            "--query-gpu=compute_cap",
            "--format=csv,noheader",
            "--id=0",
        ]))?;
        let dir = cargo::workspace().join("target/bench");
        write(
            &dir,
            &Options {
                no_tests: true,
                ranks: false,
                no_bindings: suite != "python",
                capability: query.trim().replace('.', "").parse()?,
            },
        )?;
        let mut run = Command::new(dir.join("run"));
        run.arg("bench");
        run
    };
    ensure!(program.arg(suite).args(arguments).status()?.success(), "the suite failed");
    Ok(())
}
