//! `build-ptx`: finds the kernels in programs without running them, and compiles them.

use crate::{cargo, nvidia};
use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressStyle};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use warpiter_compile::{BUNDLE_FILE, BundleWriter, Ptx, Source};

/// Kernels to one run of rustc. More would save little, and would leave cores idle.
const BATCH: usize = 24;

pub(crate) type Kernel = (Source, Ptx);

pub(crate) fn progress(verb: &str, total: usize) -> ProgressBar {
    eprintln!("{verb} {total} kernels");
    let style = ProgressStyle::with_template("{bar:40} {pos}/{len} {elapsed}");
    ProgressBar::new(total as u64).with_style(style.unwrap_or(ProgressStyle::default_bar()))
}

/// Compiles every kernel that these files describe.
pub(crate) fn compile_all(files: &[PathBuf]) -> Result<Vec<Kernel>> {
    let mut sources = BTreeMap::new();
    for file in files {
        for tree in warpiter_compile::scan(
            &fs::read(file).with_context(|| format!("cannot read {}", file.display()))?,
        ) {
            let source = Source::new(&tree)?;
            sources.insert(source.key(), source);
        }
    }
    warpiter_compile::prepare()?;
    let bar = progress("compiling", sources.len());
    let all: Vec<&Source> = sources.values().collect();
    let compile =
        |batch: &[&Source]| warpiter_compile::compile(batch).into_iter().inspect(|_| bar.inc(1));
    let results: Vec<_> = all.par_chunks(BATCH).flat_map_iter(compile).collect();
    bar.finish_and_clear();
    let errors: Vec<_> =
        results.iter().filter_map(|result| Some(result.as_ref().err()?.to_string())).collect();
    if !errors.is_empty() {
        bail!("{} kernels did not compile:\n{}", errors.len(), errors.join("\n"));
    }
    Ok(sources.into_values().zip(results.into_iter().flatten()).collect())
}

/// Writes a bundle of the kernels' PTX, and their machine code for these compute capabilities.
pub(crate) fn write(kernels: &[Kernel], capabilities: &[u32], path: &Path) -> Result<()> {
    let mut writer = BundleWriter::default();
    kernels.iter().for_each(|(source, ptx)| writer.add_ptx(source, ptx));
    for &capability in capabilities {
        let ptxas =
            nvidia::find("ptxas").context("cubins need ptxas: run `cargo xtask setup --ptxas`")?;
        for ((source, _), assembled) in
            kernels.iter().zip(nvidia::assemble_all(&ptxas, kernels, capability)?)
        {
            writer.add_cubin(source, capability, assembled.cubin);
        }
    }
    let bytes = writer.to_bytes();
    fs::write(path, &bytes).with_context(|| format!("cannot write {}", path.display()))?;
    println!("{}: {} kernels, {} KiB", path.display(), kernels.len(), bytes.len().div_ceil(1024));
    Ok(())
}

pub(crate) fn build_ptx(
    programs: Vec<PathBuf>,
    records: Vec<PathBuf>,
    out: Option<PathBuf>,
    capabilities: &[u32],
) -> Result<()> {
    let mut files = Vec::new();
    if programs.is_empty() && records.is_empty() {
        files = cargo::build(&["--release", "--examples"])?;
    }
    for program in programs {
        let is_example = !program.is_file()
            && cargo::workspace().join("examples").join(&program).with_extension("rs").is_file();
        files.extend(if is_example {
            cargo::build(&["--release", "--example", &program.to_string_lossy()])?
        } else {
            vec![program]
        });
    }
    files.extend(records);
    let kernels = compile_all(&files)?;
    if kernels.is_empty() {
        bail!("no kernels were found: these files are not programs that run warpiter jobs");
    }
    write(&kernels, capabilities, &out.unwrap_or_else(|| files[0].with_file_name(BUNDLE_FILE)))
}
