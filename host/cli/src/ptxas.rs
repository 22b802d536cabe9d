//! Finds NVIDIA's tools, and assembles PTX.

use crate::bundle::{Kernel, progress};
use anyhow::{Result, ensure};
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

/// Assembles each kernel for one compute capability.
pub fn assemble_all(
    ptxas: &Path,
    kernels: &[impl Borrow<Kernel> + Sync],
    capability: u32,
) -> Result<Vec<Assembled>> {
    let (dir, bar) = (tempfile::tempdir()?, progress("assembling", kernels.len()));
    let assemble = |(source, ptx): &Kernel| {
        let [input, cubin] = ["ptx", "cubin"]
            .map(|extension| dir.path().join(source.entry()).with_extension(extension));
        fs::write(&input, &*ptx.text_for(capability))?;
        let run = Command::new(ptxas)
            .args(["-v", &format!("-arch=sm_{capability}")])
            .arg(input)
            .arg("-o")
            .arg(&cubin)
            .output()?;
        let report = String::from_utf8_lossy(&run.stderr).into_owned();
        ensure!(run.status.success(), "ptxas refused {source} for sm_{capability}:\n{report}");
        bar.inc(1);
        Ok(Assembled { cubin: fs::read(cubin)?, report })
    };
    let assembled = kernels.par_iter().map(|kernel| assemble(kernel.borrow())).collect();
    bar.finish_and_clear();
    assembled
}
