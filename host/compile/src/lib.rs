//! From a kernel's description to its PTX.
//!
//! [`Tree`] is a description, [`Source`] the Rust that it spells, and [`find`] looks for that
//! source's code in bundles, then in the disk cache, and then runs rustc. Programs depend on the
//! `warpiter` crate, not on this one.

mod bundle;
mod cache;
mod cargo;
mod compiler;
mod crates;
mod error;
mod folders;
mod half;
mod library;
mod mark;
mod packages;
mod paths;
mod progress;
mod ptx;
mod rustc;
mod scan;
mod source;
mod sysroot;
mod toolchain;
mod tree;

pub use bundle::{BundleWriter, add_embedded};
pub use cache::check_cache;
pub use error::{CompileError, Location};
pub use mark::Build;
pub use paths::{BUNDLE_FILE, cache_dir};
pub use ptx::{Ptx, share_reciprocals};
pub use rustc::compile;
pub use scan::scan;
pub use source::Source;
pub use sysroot::fetch_core;
pub use toolchain::prepare;
pub use tree::Tree;

use error::Result;

/// Kernels to one run of rustc. More would save little.
pub const BATCH: usize = 24;

/// The PTX for `source`, from the first place that has it.
pub fn find(source: &Source) -> Result<Ptx> {
    find_all(std::slice::from_ref(source)).swap_remove(0)
}

/// The same for each source. Those that must be compiled share a run of rustc.
pub fn find_all(sources: &[Source]) -> Vec<Result<Ptx>> {
    let bundled = |source: &Source| {
        let mut unusable = Vec::new();
        if let Some(code) = bundle::find(source.key(), bundle::PTX, &mut unusable) {
            tracing::debug!(kernel = %source, "found in a bundle");
            return Ok(Ptx::new(String::from_utf8_lossy(&code).into_owned()));
        }
        unusable.iter().for_each(|fault| tracing::warn!(kernel = %source, "{fault}"));
        Err(unusable)
    };
    let found: Vec<_> = sources.iter().map(bundled).collect();
    let missing: Vec<_> =
        sources.iter().zip(&found).filter(|(_, found)| found.is_err()).map(|own| own.0).collect();
    let mut compiled = if missing.is_empty() { Vec::new() } else { compile(&missing) }.into_iter();
    let mut next = |unusable| match compiled.next().expect("each source has a result") {
        Err(CompileError::NoCompiler { reason, .. }) => {
            Err(CompileError::NoCompiler { reason, unusable })
        }
        other => other,
    };
    found.into_iter().map(|found| found.or_else(&mut next)).collect()
}

/// The source of every kernel in the running program's executable.
pub fn own_sources() -> Result<Vec<Source>> {
    let bytes = std::env::current_exe().and_then(std::fs::read);
    scan(&bytes.map_err(error::at("the executable".as_ref()))?).iter().map(Source::new).collect()
}

/// Machine code for `source` on this compute capability (90 for 9.0), if a bundle has it.
pub fn find_cubin(source: &Source, capability: u32) -> Option<Vec<u8>> {
    bundle::find(source.key(), capability, &mut Vec::new())
}
