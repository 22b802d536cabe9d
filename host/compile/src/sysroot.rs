//! Gets `core` for the GPU: the installed target if there is one, else a build from source.

use crate::folders::{self, build_once};
use crate::toolchain::{Compiler, TARGET, run};
use crate::{CompileError, Result, cache, error};
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "lib/rustlib/src/rust/library";
/// rustc insists on this crate, but kernels use nothing from it.
const BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

fn libraries(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib").join(TARGET).join("lib")
}

/// Fetches conda-forge's `rust-src` into `prefix`, or says why it could not.
fn fetch_source(version: &str, prefix: &Path) -> std::result::Result<PathBuf, String> {
    if std::env::var("CARGO_NET_OFFLINE").is_ok_and(|value| value == "true") {
        return Err("CARGO_NET_OFFLINE forbids a download".into());
    }
    let mut failure = "no conda client is on the path".to_owned();
    for client in ["micromamba", "mamba", "conda"] {
        let mut command = Command::new(client);
        command.args([
            "create",
            "--yes",
            "--quiet",
            "--no-deps",
            "--override-channels",
            "-c",
            "conda-forge",
            "-p",
        ]);
        match command.arg(prefix).arg(format!("rust-src={version}")).output() {
            Ok(output) if output.status.success() => return Ok(prefix.join(LIBRARY)),
            Ok(output) => {
                failure =
                    format!("{client} said: {}", String::from_utf8_lossy(&output.stderr).trim())
            }
            Err(_) => {}
        }
    }
    Err(failure)
}

fn find_source(compiler: &Compiler, download_to: &Path) -> Result<PathBuf> {
    let mut folders = [compiler.sysroot.join(LIBRARY)]
        .into_iter()
        .chain(cache::path_from_env("WARPITER_RUST_SRC"));
    if let Some(folder) = folders.find(|folder| folder.join("core/src/lib.rs").is_file()) {
        return std::path::absolute(&folder).map_err(error::at(&folder));
    }
    let version = compiler.version.split(' ').nth(1).unwrap_or_default().to_owned();
    fetch_source(&version, download_to).map_err(|failure| CompileError::NoCore {
        version,
        tried: format!("neither rust-src nor WARPITER_RUST_SRC has its source, and {failure}"),
    })
}

/// Changes when its `core` is built again, as what was linked with the old one is then of no use.
pub(crate) fn fingerprint(sysroot: &Path) -> String {
    format!("{:?}", folders::entries(&libraries(sysroot)).map(|(changed, ..)| changed).max())
}

/// A sysroot that has `core` for the GPU. One that has to be built goes under `home`.
pub(crate) fn get(compiler: &Compiler, home: &Path) -> Result<PathBuf> {
    if libraries(&compiler.sysroot).is_dir() {
        return Ok(compiler.sysroot.clone());
    }
    build_once(&home.join("sysroot"), "`core` for the GPU", |sysroot| {
        let scratch = tempfile::tempdir().map_err(error::at(&std::env::temp_dir()))?;
        let library = find_source(compiler, &scratch.path().join("rust-src"))?;
        let builtins = scratch.path().join("builtins.rs");
        std::fs::write(&builtins, BUILTINS).map_err(error::at(&builtins))?;
        for (name, root) in
            [("core", library.join("core/src/lib.rs")), ("compiler_builtins", builtins)]
        {
            let mut rustc = compiler.for_gpu(sysroot);
            rustc.args([
                "--crate-name",
                name,
                "--crate-type=rlib",
                "--edition=2024",
                "--cap-lints=allow",
            ]);
            rustc.args([
                "-Zforce-unstable-if-unmarked",
                &format!("--remap-path-prefix={}=library", library.display()),
            ]);
            run(
                rustc.arg(root).arg("--out-dir").arg(libraries(sysroot)),
                &format!("building `{name}`"),
            )?;
        }
        Ok(())
    })
}
