//! Builds `core` and the device library once, and gives the rustc that links them.

use crate::compiler::{Compiler, FLAGS};
use crate::error::{CompileError, Result};
use crate::folders::{self, build_once, create_private};
use crate::mark::Build;
use crate::{library, paths, sysroot};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError};
use warpiter_device::desc::{DEBUG_ASSERTIONS, OVERFLOW_CHECKS};
use xxhash_rust::xxh3::xxh3_64;

/// How many compilers' folders are kept, and how many versions of the library in each.
const KEPT_BUILDS: usize = 3;

/// A compiler with the libraries that kernels link.
pub(crate) struct Toolchain {
    pub(crate) compiler: &'static Compiler,
    pub(crate) sysroot: PathBuf,
    pub(crate) libraries: PathBuf,
}

impl Toolchain {
    /// The cache can be deleted at any time, and the libraries are then built again.
    pub(crate) fn get() -> Result<Arc<Self>> {
        static READY: Mutex<Option<Arc<Toolchain>>> = Mutex::new(None);
        let mut ready = READY.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(toolchain) =
            ready.as_ref().filter(|old| old.sysroot.is_dir() && old.libraries.is_dir())
        {
            return Ok(toolchain.clone());
        }
        let compiler = Compiler::find()?;
        let built = Self::build_in(compiler, &paths::cache_dir()).or_else(|error| match error {
            CompileError::Io { .. } | CompileError::Tool { .. } => {
                tracing::warn!(%error, "the cache cannot take the libraries, so a temporary folder does");
                folders::spare().and_then(|dir| Self::build_in(compiler, &dir)).map_err(|_| error)
            }
            _ => Err(error),
        })?;
        Ok(ready.insert(Arc::new(built)).clone())
    }

    fn build_in(compiler: &'static Compiler, base: &Path) -> Result<Self> {
        let identity =
            [&compiler.version, &compiler.sysroot.to_string_lossy()[..], &FLAGS.concat()].concat();
        let home = base.join(format!("toolchain-{:016x}", xxh3_64(identity.as_bytes())));
        create_private(&home)?;
        folders::touch(&home);
        let sysroot = sysroot::get(compiler, &home)?;
        // Dependencies are reused across changes to `src`. Cargo cannot see that they link our
        // `std` or that `core` is new, so any other change needs a new workspace.
        let below = library::recipe() + &sysroot::fingerprint(&sysroot);
        let workspace = home.join(format!("workspace-{:016x}", xxh3_64(below.as_bytes())));
        let version = [Build::current().library.as_bytes(), below.as_bytes()].concat();
        let libraries = build_once(
            &home.join(format!("device-{:016x}", xxh3_64(&version))),
            "the device library",
            |out| {
                // A workspace that has been damaged would fail for ever.
                let was_there = workspace.exists();
                let build = || library::build(compiler, &sysroot, &workspace, out);
                build().or_else(|error| {
                    if was_there && fs::remove_dir_all(&workspace).is_ok() {
                        build()
                    } else {
                        Err(error)
                    }
                })?;
                folders::touch(&workspace);
                for (parent, prefix) in
                    [(base, "toolchain-"), (&home, "workspace-"), (&home, "device-")]
                {
                    folders::keep_newest(parent, prefix, KEPT_BUILDS);
                }
                Ok(())
            },
        )?;
        Ok(Self { compiler, sysroot, libraries })
    }

    /// rustc, for code whose unit has these flags.
    pub(crate) fn rustc_for(&self, flags: u128) -> Command {
        let (mut rustc, switch) = (self.compiler.for_gpu(&self.sysroot), |name, flag| {
            format!("-C{name}={}", flags & flag != 0)
        });
        rustc.args([
            switch("overflow-checks", OVERFLOW_CHECKS),
            switch("debug-assertions", DEBUG_ASSERTIONS),
        ]);
        rustc.args(["-Zub-checks=no", "--error-format=short", "-L"]).arg(&self.libraries);
        rustc
    }
}

/// Builds `core` and the device library now, which the first compile would otherwise do. Gives the compiler's version,
/// and the folder of that library.
pub fn prepare() -> Result<(&'static str, PathBuf)> {
    Toolchain::get().map(|toolchain| (&*toolchain.compiler.version, toolchain.libraries.clone()))
}

pub(crate) fn extern_flag(name: &str, library: &Path) -> OsString {
    [format!("--extern={name}=").as_ref(), library.as_os_str()].into_iter().collect()
}
