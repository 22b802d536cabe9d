//! NVIDIA's tools, which only checks, cubins and the benchmarks' peers need.

use crate::cargo::{output, workspace};
use anyhow::{Context, Result};
use cargo_warpiter::ptxas::{find, home};
use rayon::prelude::*;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const PTXAS: [&str; 1] = ["cuda-nvcc-tools=13.0"];
const NVCC: [&str; 4] = [
    "cuda-nvcc-impl=13.0",
    "cuda-cudart-dev=13.0",
    "cuda-cudart-static=13.0",
    "cuda-driver-dev=13.0",
];
const CCCL: &str = "cuda-cccl==1.2.1";

fn cccl_headers() -> PathBuf {
    home("cccl").join("cuda/cccl/headers/include")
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

/// Each object of the peers' library: its source, and the size of item that it is for.
const PEER_OBJECTS: [(&str, Option<usize>); 18] = [
    ("launch", None),
    ("sort", Some(4)),
    ("sort", Some(8)),
    ("algorithms", Some(1)),
    ("algorithms", Some(4)),
    ("algorithms", Some(8)),
    ("text", Some(1)),
    ("groups", Some(2)),
    ("groups", Some(4)),
    ("keys", Some(4)),
    ("keys", Some(8)),
    ("core", None),
    ("copy", None),
    ("copy", Some(1)),
    ("copy", Some(2)),
    ("copy", Some(4)),
    ("copy", Some(8)),
    ("copy", Some(16)),
];

/// Builds the peers into a shared library, as far as they are out of date.
pub(crate) fn build_peers(capability: u32) -> Result<PathBuf> {
    install_peers()?;
    let dir = workspace().join(format!("target/peers/sm_{capability}"));
    fs::create_dir_all(&dir)?;
    let nvcc = || -> Result<Command> {
        let mut nvcc = Command::new(find("nvcc").context("nvcc was not installed")?);
        nvcc.args([
            "-O3",
            "-std=c++17",
            "-Xcompiler=-fPIC",
            "-Xfatbin=-compress-all",
            "-ccbin=g++",
        ]);
        nvcc.arg(format!("--generate-code=arch=compute_{capability},code=sm_{capability}"));
        Ok(nvcc)
    };
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let compile = |&(name, item_bytes): &(&str, Option<usize>)| -> Result<PathBuf> {
        let source = workspace().join(format!("benches/peers/{name}.cu"));
        let object = dir.join(format!("{name}-{}.o", item_bytes.unwrap_or(0)));
        if modified(&object) < modified(&source).max(modified(&source.with_file_name("call.cuh"))) {
            eprintln!("building {}", object.display());
            let mut nvcc = nvcc()?;
            nvcc.args(item_bytes.map(|bytes| format!("-DITEM_BYTES={bytes}")));
            output(
                nvcc.arg("-I").arg(cccl_headers()).arg("-c").arg(source).arg("-o").arg(&object),
            )?;
        }
        Ok(object)
    };
    let objects = PEER_OBJECTS.par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    let library = dir.join("libpeers.so");
    output(nvcc()?.args(["-shared", "-Xlinker=-s", "-o"]).arg(&library).args(objects))?;
    Ok(library)
}

/// Builds the tests' foreign kernels in each form, as `foreign.*` in `dir`.
pub(crate) fn build_foreign(capability: u32, dir: &Path) -> Result<()> {
    let build = |form: &str| {
        let (mut nvcc, image) = (
            Command::new(find("nvcc").context("nvcc was not installed")?),
            dir.join("foreign").with_extension(form),
        );
        nvcc.args([
            "-std=c++17",
            "-ccbin=g++",
            &format!("--{form}"),
            &format!("-arch=sm_{capability}"),
            "-I",
        ])
        .arg(cccl_headers());
        output(nvcc.arg(workspace().join("tests/suite/foreign/kernels.cu")).arg("-o").arg(&image))
            .map(drop)
    };
    ["ptx", "cubin", "fatbin"].into_par_iter().try_for_each(build)
}
