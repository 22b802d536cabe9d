//! Finds NVIDIA's tools, and assembles PTX.

use crate::bundle::{Kernel, progress};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::borrow::Borrow;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// Where `cargo xtask setup` puts a tool.
pub fn home(tool: &str) -> PathBuf {
    warpiter_compile::cache_dir().join("nvidia").join(tool)
}

/// A tool that `cargo xtask setup` fetched, or one on the path. Each is looked for only in its own home: the
/// package with ptxas also has an nvcc, but not the headers that it needs.
pub fn find(tool: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    std::iter::once(home(tool).join("bin"))
        .chain(env::split_paths(&path))
        .map(|dir| dir.join(tool).with_extension(env::consts::EXE_EXTENSION))
        .find(|file| file.is_file())
}

/// What ptxas makes of a kernel.
#[derive(Debug)]
pub struct Assembled {
    /// The machine code.
    pub cubin: Vec<u8>,
    /// What `ptxas -v` printed.
    pub report: String,
}

/// Assembles a file for one compute capability, and leaves the cubin beside it.
pub fn assemble(ptxas: &Path, file: &Path, capability: u32, options: &[&str]) -> Result<Assembled> {
    let cubin = file.with_extension("cubin");
    let mut command = Command::new(ptxas);
    let run = command
        .args(["-v", &format!("-arch=sm_{capability}")])
        .args(options)
        .arg(file)
        .arg("-o")
        .arg(&cubin)
        .output()?;
    let report = String::from_utf8_lossy(&run.stderr).into_owned();
    ensure!(run.status.success(), "{report}");
    Ok(Assembled { cubin: fs::read(cubin)?, report })
}

/// Assembles each kernel for one compute capability.
pub fn assemble_all(
    ptxas: &Path,
    kernels: &[impl Borrow<Kernel> + Sync],
    capability: u32,
) -> Result<Vec<Assembled>> {
    let (dir, bar) = (tempfile::tempdir()?, progress("assembling", kernels.len()));
    let one = |(source, ptx): &Kernel| {
        let file = dir.path().join(source.entry()).with_extension("ptx");
        fs::write(&file, &*ptx.text_for(capability))?;
        bar.inc(1);
        assemble(ptxas, &file, capability, &[])
            .with_context(|| format!("ptxas refused {source} for sm_{capability}"))
    };
    let assembled = kernels.par_iter().map(|kernel| one(kernel.borrow())).collect();
    bar.finish_and_clear();
    assembled
}
