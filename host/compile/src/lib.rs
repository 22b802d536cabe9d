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
pub use ptx::Ptx;
pub use rustc::compile;
pub use scan::scan;
pub use source::Source;
pub use sysroot::fetch_core;
pub use toolchain::prepare;
pub use tree::Tree;

use error::Result;

/// The PTX for `source`, from the first place that has it.
pub fn find(source: &Source) -> Result<Ptx> {
    let mut unusable = Vec::new();
    if let Some(code) = bundle::find(source.key(), bundle::PTX, &mut unusable) {
        tracing::debug!(kernel = %source, "found in a bundle");
        return Ok(Ptx::new(String::from_utf8_lossy(&code).into_owned()));
    }
    unusable.iter().for_each(|fault| tracing::warn!(kernel = %source, "{fault}"));
    compile(&[source]).swap_remove(0).map_err(|error| match error {
        CompileError::NoCompiler { reason, .. } => CompileError::NoCompiler { reason, unusable },
        other => other,
    })
}

/// Machine code for `source` on this compute capability (90 for 9.0), if a bundle has it.
pub fn find_cubin(source: &Source, capability: u32) -> Option<Vec<u8>> {
    bundle::find(source.key(), capability, &mut Vec::new())
}
