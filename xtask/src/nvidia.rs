//! NVIDIA's tools, which only checks, cubins and the benchmarks' peers need.

use crate::bundle::{Kernel, progress};
use crate::cargo::{output, workspace};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const PTXAS: [&str; 1] = ["cuda-nvcc-tools=13.0"];
const NVCC: [&str; 4] = [
    "cuda-nvcc-impl=13.0",
    "cuda-cudart-dev=13.0",
    "cuda-cudart-static=13.0",
    "cuda-driver-dev=13.0",
];
const CCCL: &str = "cuda-cccl==1.2.1";

/// Where `setup` puts a tool.
fn home(tool: &str) -> PathBuf {
    warpiter_compile::cache_dir().join("nvidia").join(tool)
}

fn cccl_headers() -> PathBuf {
    home("cccl").join("cuda/cccl/headers/include")
}

/// A tool that `setup` fetched, or one on the path. Each is looked for only in its own home: the
/// package with ptxas also has an nvcc, but not the headers that it needs.
pub(crate) fn find(tool: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    std::iter::once(home(tool).join("bin"))
        .chain(env::split_paths(&path))
        .map(|dir| dir.join(tool))
        .find(|file| file.is_file())
}

fn install(tool: &str, packages: &[&str]) -> Result<()> {
    if find(tool).is_none() {
        let mut create = Command::new("micromamba");
        output(
            create
                .args(["create", "--yes", "--quiet", "-c", "conda-forge", "-p"])
                .arg(home(tool))
                .args(packages),
        )?;
    }
    Ok(())
}

pub(crate) fn install_ptxas() -> Result<()> {
    install("ptxas", &PTXAS)
}

pub(crate) fn install_peers() -> Result<()> {
    install_ptxas()?;
    install("nvcc", &[&PTXAS[..], &NVCC].concat())?;
    if !cccl_headers().is_dir() {
        let mut pip = Command::new("python3");
        pip.args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            "--python-version=3.12",
        ]);
        output(pip.args(["--platform=manylinux_2_26_x86_64", CCCL, "--target"]).arg(home("cccl")))?;
    }
    Ok(())
}

/// Builds the peers into a shared library, unless it is up to date.
pub(crate) fn build_peers(capability: u32) -> Result<PathBuf> {
    let source = workspace().join("benches/peers/core.cu");
    let library = workspace().join(format!("target/peers/sm_{capability}/libpeers.so"));
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    if modified(&library) < modified(&source) {
        install_peers()?;
        fs::create_dir_all(library.parent().unwrap_or(workspace()))?;
        eprintln!("building the peers");
        let mut nvcc = Command::new(find("nvcc").context("nvcc was not installed")?);
        nvcc.args([
            "-O3",
            "-std=c++17",
            "-shared",
            "-Xcompiler=-fPIC",
            "-ccbin=g++",
            &format!("-arch=sm_{capability}"),
        ]);
        output(nvcc.arg("-I").arg(cccl_headers()).arg(source).arg("-o").arg(&library))?;
    }
    Ok(library)
}

pub(crate) struct Assembled {
    pub(crate) cubin: Vec<u8>,
    /// What `ptxas -v` printed.
    pub(crate) report: String,
}

pub(crate) fn assemble_all(
    ptxas: &Path,
    kernels: &[Kernel],
    capability: u32,
) -> Result<Vec<Assembled>> {
    let (dir, bar) = (tempfile::tempdir()?, progress("assembling", kernels.len()));
    let assemble = |(source, ptx): &Kernel| {
        let [input, cubin] = ["ptx", "cubin"]
            .map(|extension| dir.path().join(source.entry()).with_extension(extension));
        fs::write(&input, ptx.text())?;
        let run = Command::new(ptxas)
            .args(["-v", &format!("-arch=sm_{capability}")])
            .arg(input)
            .arg("-o")
            .arg(&cubin)
            .output()?;
        let report = String::from_utf8_lossy(&run.stderr).into_owned();
        ensure!(run.status.success(), "ptxas refused {}:\n{report}", source.entry());
        bar.inc(1);
        Ok(Assembled { cubin: fs::read(cubin)?, report })
    };
    let assembled = kernels.par_iter().map(assemble).collect();
    bar.finish_and_clear();
    assembled
}
