//! Builds the device library and its dependencies, in a workspace of their own.

use crate::cargo::{self, Cargo, Message};
use crate::compiler::{Compiler, on_many_cores, run};
use crate::error::{self, Result};
use crate::folders::create_private;
use crate::half;
use std::fs;
use std::path::Path;

const LOCK: &str = include_str!("../gpu-workspace/device.lock");
const SPACES: &str = "libwarpiter_spaces.rlib";

fn files() -> impl Iterator<Item = (&'static str, &'static str)> {
    let manifests = [
        ("Cargo.toml", include_str!("../gpu-workspace/device.toml")),
        ("std/Cargo.toml", include_str!("../gpu-workspace/std.toml")),
        ("spaces.rs", include_str!("../gpu-workspace/spaces.rs")),
        (cargo::CONFIG, cargo::SETTINGS),
    ];
    manifests.into_iter().chain(warpiter_device::SOURCES.iter().copied())
}

/// All that the build of the library's dependencies follows from.
pub(crate) fn recipe() -> String {
    let manifests = files().filter(|(path, _)| !path.starts_with("src/")).map(|(_, text)| text);
    manifests
        .chain([
            LOCK,
            include_str!("half.rs"),
            half::INSTRUCTIONS,
            include_str!("cargo.rs"),
            include_str!("packages.rs"),
        ])
        .collect()
}

/// Writes the device library's files. Other versions use the same folder, and their modules must go.
fn write_workspace(workspace: &Path) -> Result<()> {
    let sources = workspace.join("src");
    if sources.exists() {
        fs::remove_dir_all(&sources).map_err(error::at(&sources))?;
    }
    for (name, text) in files() {
        let path = workspace.join(name);
        create_private(path.parent().unwrap_or(workspace))?;
        fs::write(&path, text).map_err(error::at(&path))?;
    }
    Ok(())
}

/// Copies the libraries that cargo says it has built.
fn copy_libraries(messages: &[Message], to: &Path) -> Result<()> {
    create_private(to)?;
    messages
        .iter()
        .filter_map(Message::library)
        .try_for_each(|files| cargo::copy_library(files, to).map(drop))
}

/// Builds `spaces.rs` in the first of its forms that this compiler takes.
fn build_spaces(
    compiler: &Compiler,
    sysroot: &Path,
    workspace: &Path,
    library: &Path,
) -> Result<()> {
    let attempt = |abi: &str| {
        let mut rustc = compiler.for_gpu(sysroot);
        rustc.args(["--crate-name=warpiter_spaces", "--crate-type=rlib", "--edition=2024"]);
        rustc.args(["--cap-lints=allow", &format!("--cfg=abi={abi:?}"), "spaces.rs", "-o"]);
        run(rustc.arg(library).current_dir(workspace), cargo::STEP).map(drop)
    };
    attempt("llvm-intrinsic").or_else(|_| attempt("unadjusted")).or_else(|_| attempt("none"))
}

/// Builds in `workspace`, and copies the libraries to `out`.
pub(crate) fn build(
    compiler: &Compiler,
    sysroot: &Path,
    workspace: &Path,
    out: &Path,
) -> Result<()> {
    write_workspace(workspace)?;
    // Every crate looks here for libraries that it has not declared.
    let library_path = workspace.join("library-path");
    let flags = [
        "-Cdebug-assertions=no".into(),
        "-Coverflow-checks=no".into(),
        format!("-L{}", library_path.display()),
    ];
    let mut cargo = Cargo::new(compiler, sysroot, workspace).with_flags(flags.into());
    let packages = cargo.fetch(LOCK)?;
    half::patch(workspace, &packages)?;
    // Crates find our `std` on the library path, as they would the real one, so it is built first.
    let below = cargo.build("warpiter-std", None)?;
    copy_libraries(&below, &library_path)?;
    copy_libraries(&below, out)?;
    let spaces = library_path.join(SPACES);
    build_spaces(compiler, sysroot, workspace, &spaces)?;
    fs::copy(spaces, out.join(SPACES)).map_err(error::at(out))?;
    let device = on_many_cores(|threads| cargo.build("warpiter-device", threads))?;
    copy_libraries(&device, out)
}

#[test]
fn another_versions_modules_do_not_stay_in_the_workspace() {
    let workspace = tempfile::tempdir().unwrap();
    let stale = workspace.path().join("src/kernel.rs");
    write_workspace(workspace.path()).unwrap();
    fs::write(&stale, "").unwrap();
    write_workspace(workspace.path()).unwrap();
    assert!(!stale.exists() && workspace.path().join("src/kernel/mod.rs").exists());
}
