//! Gets `core` for the GPU: the installed target if there is one, else a build from source.

use crate::compiler::{Compiler, TARGET, on_many_cores, release, run};
use crate::error::{self, CompileError, Result};
use crate::folders::{self, build_once, create_private};
use crate::paths;
use std::path::{Path, PathBuf};
use std::process::Command;

const LIBRARY: &str = "lib/rustlib/src/rust/library";
/// rustc insists on this crate, but kernels use nothing from it.
const BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

fn libraries(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib").join(TARGET).join("lib")
}

/// Where [`fetch_core`] keeps the source that belongs to a compiler.
fn fetched(compiler: &Compiler) -> PathBuf {
    paths::cache_dir().join("rust-src").join(release(&compiler.version))
}

fn no_core(compiler: &Compiler, tried: String) -> CompileError {
    let version = compiler.version.split(' ').nth(1).unwrap_or_default().to_owned();
    CompileError::NoCore { version, tried }
}

fn find_source(compiler: &Compiler) -> Result<PathBuf> {
    let mut folders = [compiler.sysroot.join(LIBRARY)]
        .into_iter()
        .chain(paths::path_from_env("WARPITER_RUST_SRC"))
        .chain([fetched(compiler)]);
    let folder =
        folders.find(|folder| folder.join("core/src/lib.rs").is_file()).ok_or_else(|| {
            no_core(compiler, "neither rust-src nor WARPITER_RUST_SRC has its source".into())
        })?;
    std::path::absolute(&folder).map_err(error::at(&folder))
}

/// Installs conda-forge's `rust-src` in `prefix`, or says why it could not.
fn install_source(release: &str, prefix: &Path) -> Result<(), String> {
    if std::env::var("CARGO_NET_OFFLINE").is_ok_and(|value| value == "true") {
        return Err("CARGO_NET_OFFLINE forbids a download".into());
    }
    let mut failure = "no conda client is on the path".to_owned();
    for client in ["micromamba", "mamba", "conda"] {
        let mut command = Command::new(client);
        command.args(["create", "--yes", "--quiet", "--no-deps", "--override-channels"]);
        command.args(["-c", "conda-forge", &format!("rust-src={release}"), "-p"]).arg(prefix);
        match command.output() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => {
                failure =
                    format!("{client} said: {}", String::from_utf8_lossy(&output.stderr).trim())
            }
            Err(_) => {}
        }
    }
    Err(failure)
}

/// Fetches the source of `core` from conda-forge, if the compiler cannot do without it. Only tools and tests call this:
/// a user's program never downloads it.
pub fn fetch_core() -> Result<()> {
    let compiler = Compiler::find()?;
    if libraries(&compiler.sysroot).is_dir() || find_source(compiler).is_ok() {
        return Ok(());
    }
    if compiler.version.split(' ').nth(1) != Some(release(&compiler.version)) {
        return Err(no_core(compiler, "conda-forge has only the source of releases".into()));
    }
    let library = fetched(compiler);
    create_private(library.parent().unwrap_or(&library))?;
    build_once(&library, "the source of `core`", |out| {
        let prefix = out.join("conda");
        install_source(release(&compiler.version), &prefix).map_err(|failure| {
            no_core(compiler, format!("its source cannot be fetched: {failure}"))
        })?;
        // conda puts a package's files under `Library` on Windows.
        let installed = prefix.join(if cfg!(windows) { "Library" } else { "" }).join(LIBRARY);
        let mut parts = ["core", "portable-simd", "stdarch"].into_iter();
        parts
            .try_for_each(|part| std::fs::rename(installed.join(part), out.join(part)))
            .and_then(|()| std::fs::remove_dir_all(&prefix))
            .map_err(error::at(&installed))
    })
    .map(drop)
}

/// A value that changes when the sysroot's `core` is built again, as what was linked with the old one is then
/// of no use.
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
        let library = find_source(compiler)?;
        let builtins = scratch.path().join("builtins.rs");
        std::fs::write(&builtins, BUILTINS).map_err(error::at(&builtins))?;
        for (name, root) in
            [("core", library.join("core/src/lib.rs")), ("compiler_builtins", builtins)]
        {
            on_many_cores(|threads| {
                let mut rustc = compiler.for_gpu(sysroot);
                rustc.args(["--crate-name", name, "--crate-type=rlib", "--edition=2024"]);
                rustc.args(["--cap-lints=allow", "-Zforce-unstable-if-unmarked"]).args(threads);
                // Machine code is then made only for the functions that a kernel calls, when it is built.
                rustc.arg("-Zcross-crate-inline-threshold=always");
                rustc.arg(format!("--remap-path-prefix={}=library", library.display()));
                rustc.arg(&root).arg("--out-dir").arg(libraries(sysroot));
                run(&mut rustc, &format!("building `{name}`"))
            })?;
        }
        Ok(())
    })
}
