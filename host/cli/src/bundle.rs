//! `build-ptx`: finds the kernels in programs without running them, and compiles them.

use crate::ptxas;
use anyhow::{Context, Result, anyhow, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use warpiter_compile::{BATCH, BUNDLE_FILE, Build, BundleWriter, Ptx, Source};

/// A kernel and its code.
pub type Kernel = (Source, Ptx);

pub(crate) fn progress(verb: &str, total: usize) -> ProgressBar {
    eprintln!("{verb} {total} kernels");
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed}");
    ProgressBar::new(total as u64).with_style(style.unwrap_or(ProgressStyle::default_bar()))
}

/// Compiles every kernel that these files describe.
pub fn compile_all(files: &[PathBuf]) -> Result<Vec<Kernel>> {
    compile(find(files)?)
}

/// The kernels that these files describe, each once, in the order of their keys.
pub fn find(files: &[PathBuf]) -> Result<Vec<Source>> {
    let mut trees = Vec::new();
    for file in files {
        let bytes = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Build::find(&bytes).map_or(Ok(()), Build::adopt).map_err(|reason| {
            anyhow!("{} cannot be bundled, as {reason}. cargo-warpiter must be installed from the source that the program has warpiter from.", file.display())
        })?;
        trees.extend(warpiter_compile::scan(&bytes));
    }
    let keyed = |tree| Source::new(tree).map(|source| (source.key(), source));
    let sources = trees.iter().map(keyed).collect::<Result<BTreeMap<_, _>, _>>()?;
    Ok(sources.into_values().collect())
}

/// Compiles kernels, and reports all that fail.
pub fn compile(sources: Vec<Source>) -> Result<Vec<Kernel>> {
    warpiter_compile::prepare()?;
    let bar = progress("compiling", sources.len());
    let all: Vec<&Source> = sources.iter().collect();
    let compile =
        |batch: &[&Source]| warpiter_compile::compile(batch).into_iter().inspect(|_| bar.inc(1));
    let results: Vec<_> = all.par_chunks(BATCH).flat_map_iter(compile).collect();
    bar.finish_and_clear();
    let errors: Vec<_> =
        results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect();
    if !errors.is_empty() {
        bail!("{} kernels did not compile:\n{}", errors.len(), errors.join("\n"));
    }
    Ok(sources.into_iter().zip(results.into_iter().flatten()).collect())
}

/// Writes a bundle of the kernels' PTX, and their machine code for these compute capabilities.
pub fn write(kernels: &[Kernel], capabilities: &[u32], path: &Path) -> Result<()> {
    let mut writer = BundleWriter::default();
    kernels.iter().for_each(|(source, ptx)| writer.add_ptx(source, ptx));
    for &capability in capabilities {
        let ptxas = ptxas::find("ptxas").context(
            "cubins need ptxas on the path, from the CUDA toolkit or conda-forge's cuda-nvcc-tools",
        )?;
        for ((source, _), assembled) in
            kernels.iter().zip(ptxas::assemble_all(&ptxas, kernels, capability)?)
        {
            writer.add_cubin(source, capability, assembled.cubin);
        }
    }
    let bytes = writer.to_bytes();
    fs::write(path, &bytes).with_context(|| format!("cannot write {}", path.display()))?;
    println!("{}: {} kernels, {} KiB", path.display(), kernels.len(), bytes.len().div_ceil(1024));
    Ok(())
}

/// What to bundle, and where.
#[derive(Debug, clap::Args)]
pub struct Options {
    /// Built programs [default: the release builds of this project's]
    pub programs: Vec<PathBuf>,
    /// Where to write the bundle [default: beside the first program]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Also add machine code for this compute capability, such as 90 (needs ptxas)
    #[arg(long, value_name = "CAPABILITY")]
    cubin: Vec<u32>,
}

impl Options {
    /// Writes the bundle. `build` gives the programs if none is named.
    pub fn run(self, build: impl FnOnce() -> Result<Vec<PathBuf>>) -> Result<()> {
        let files = if self.programs.is_empty() { build()? } else { self.programs };
        ensure!(
            !files.is_empty(),
            "this project has no program: name one, such as a built example"
        );
        let kernels = compile_all(&files)?;
        ensure!(
            !kernels.is_empty(),
            "no kernels were found: these files are not programs that run warpiter jobs"
        );
        write(
            &kernels,
            &self.cubin,
            &self.out.unwrap_or_else(|| files[0].with_file_name(BUNDLE_FILE)),
        )
    }
}
