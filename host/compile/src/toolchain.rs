//! Finds the compiler, and builds the device library with it once.

use crate::folders::{self, build_once, create_private};
use crate::{Build, CompileError, Result, cache, error, half, sysroot};
use std::env::consts::{DLL_EXTENSION, EXE_SUFFIX};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::{env, fs};
use warpiter_device::desc::{DEBUG_ASSERTIONS, OVERFLOW_CHECKS};
use xxhash_rust::xxh3::xxh3_64;

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";
/// How many compilers' folders are kept, and how many versions of the library in each.
const KEPT_BUILDS: usize = 3;

/// The flags for every crate that goes into a kernel.
const FLAGS: [&str; 5] = [
    "-Ctarget-cpu=sm_70",
    // The first version with `cvta.param`.
    "-Ctarget-feature=+ptx77",
    "-Copt-level=3",
    // Jump threading can copy a barrier into both arms of a branch (rust#137086).
    "-Zmir-enable-passes=-JumpThreading",
    // There is no library to call for casts from 128-bit integers to floats.
    "-Cllvm-args=--expand-fp-convert-bits=64",
];

/// The files of the workspace in which the device library is built.
fn workspace_files() -> impl Iterator<Item = (&'static str, &'static str)> {
    let manifests = [
        ("Cargo.toml", include_str!("../gpu-workspace/device.toml")),
        ("Cargo.lock", include_str!("../gpu-workspace/device.lock")),
        ("std/Cargo.toml", include_str!("../gpu-workspace/std.toml")),
    ];
    manifests.into_iter().chain(warpiter_device::SOURCES.iter().copied())
}

/// Runs a command and returns its output. `step` names it in an error.
pub(crate) fn run(command: &mut Command, step: &str) -> Result<String> {
    let failed = |output: String| CompileError::Tool { step: step.to_owned(), output };
    let output = command
        .output()
        .map_err(|error| failed(format!("{}: {error}", command.get_program().display())))?;
    if !output.status.success() {
        return Err(failed(String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// A rustc that runs.
pub(crate) struct Compiler {
    rustc: PathBuf,
    pub(crate) sysroot: PathBuf,
    pub(crate) version: String,
}

impl Compiler {
    fn probe(rustc: &Path) -> Option<Self> {
        let ask = |argument| run(Command::new(rustc).arg(argument), "").ok();
        let (sysroot, version) = (PathBuf::from(ask("--print=sysroot")?), ask("--version")?);
        // A rustup proxy could pick another toolchain in another folder.
        let direct = sysroot.join(format!("bin/rustc{EXE_SUFFIX}"));
        Some(Self {
            rustc: if direct.is_file() { direct } else { rustc.to_owned() },
            sysroot,
            version,
        })
    }

    fn find() -> Result<&'static Self> {
        static FOUND: LazyLock<Result<Compiler>> = LazyLock::new(|| {
            let missing = |reason| CompileError::NoCompiler { reason, unusable: Vec::new() };
            if let Some(named) = cache::path_from_env("WARPITER_RUSTC") {
                return Compiler::probe(&named).ok_or_else(|| {
                    missing(format!("WARPITER_RUSTC={} does not run", named.display()))
                });
            }
            let Build { compiler, sysroot, .. } = Build::current();
            let places = [sysroot.join("bin/rustc"), "rustc".into()];
            let same = places
                .iter()
                .filter_map(|rustc| Compiler::probe(rustc))
                .find(|found| found.version == *compiler);
            same.ok_or_else(|| {
                missing(format!("{compiler}, which built the program, is not installed"))
            })
        });
        FOUND.as_ref().map_err(Clone::clone)
    }

    /// The version of the compiler that kernels come from. Usually no process is needed for it.
    pub(crate) fn version() -> &'static str {
        let named = cache::path_from_env("WARPITER_RUSTC").and_then(|_| Self::find().ok());
        named.map_or(&Build::current().compiler, |compiler| &compiler.version)
    }

    pub(crate) fn for_gpu(&self, sysroot: &Path) -> Command {
        let mut rustc = Command::new(&self.rustc);
        rustc
            .env("RUSTC_BOOTSTRAP", "1")
            .args(["--target", TARGET])
            .args(FLAGS)
            .arg("--sysroot")
            .arg(sysroot);
        rustc
    }

    /// Cargo, with none of the settings of a build or test run that this process may be part of.
    fn cargo(&self, sysroot: &Path, workspace: &Path, built: &Path) -> Command {
        let beside = self.rustc.with_file_name(format!("cargo{EXE_SUFFIX}"));
        let mut cargo = Command::new(if beside.is_file() { beside } else { "cargo".into() });
        let inherited = [
            "CARGO_BUILD_",
            "CARGO_PROFILE_",
            "CARGO_TARGET_",
            "CARGO_MAKEFLAGS",
            "RUSTC_",
            "RUSTFLAGS",
        ];
        for (name, _) in env::vars_os() {
            if inherited.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        let paths = [format!("--sysroot={}", sysroot.display()), format!("-L{}", built.display())];
        let flags = [FLAGS.join("\x1f"), paths.join("\x1f")].join("\x1f");
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            .env("RUSTC", &self.rustc)
            .env("RUSTC_BOOTSTRAP", "1");
        cargo.env("CARGO_BUILD_BUILD_DIR", workspace.join("target")).current_dir(workspace);
        cargo
    }

    /// Builds the device library and its dependencies in `workspace`, and copies them to `out`.
    fn build_library(&self, sysroot: &Path, workspace: &Path, out: &Path) -> Result<()> {
        write_workspace(workspace)?;
        let built = workspace.join("target").join(TARGET).join("release/deps");
        let cargo = |arguments: &[&str]| {
            let attempt = |extra: &[&str]| {
                let mut cargo = self.cargo(sysroot, workspace, &built);
                run(cargo.args(arguments).args(extra), "building the device library")
            };
            attempt(&["--offline"]).or_else(|_| attempt(&[]))
        };
        // A workspace whose build has failed is deleted, so one that has been built has the copy.
        if !built.exists() {
            let metadata = cargo(&["metadata", "--format-version=1", "--filter-platform", TARGET])?;
            half::patch(workspace, &metadata)?;
        }
        // Crates find our `std` on the library path, as they would the real one, so it comes first.
        for package in ["warpiter-std", "warpiter-device"] {
            cargo(&[
                "build",
                "--release",
                half::CONFIG,
                "--target",
                TARGET,
                "--target-dir=target",
                "-p",
                package,
            ])?;
        }
        for (dir, extension) in
            [(built, "rlib"), (workspace.join("target/release/deps"), DLL_EXTENSION)]
        {
            for entry in fs::read_dir(&dir).map_err(error::at(&dir))?.flatten() {
                if entry.path().extension().is_some_and(|found| found == extension) {
                    fs::copy(entry.path(), out.join(entry.file_name())).map_err(error::at(out))?;
                }
            }
        }
        Ok(())
    }
}

/// Writes the device library's files. Other versions use the same folder, and their modules must go.
fn write_workspace(workspace: &Path) -> Result<()> {
    let sources = workspace.join("src");
    if sources.exists() {
        fs::remove_dir_all(&sources).map_err(error::at(&sources))?;
    }
    for (name, text) in workspace_files() {
        let path = workspace.join(name);
        create_private(path.parent().unwrap_or(workspace))?;
        fs::write(&path, text).map_err(error::at(&path))?;
    }
    Ok(())
}

/// A compiler with the libraries that kernels link.
pub(crate) struct Toolchain {
    compiler: &'static Compiler,
    sysroot: PathBuf,
    libraries: PathBuf,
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
        let built = Self::build_in(compiler, &cache::cache_dir()).or_else(|error| match error {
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
        let below =
            workspace_files().filter(|(path, _)| !path.starts_with("src/")).map(|(_, text)| text);
        let below =
            below.collect::<String>() + include_str!("half.rs") + &sysroot::fingerprint(&sysroot);
        let workspace = home.join(format!("workspace-{:016x}", xxh3_64(below.as_bytes())));
        let library = [Build::current().library.as_bytes(), below.as_bytes()].concat();
        let libraries = build_once(
            &home.join(format!("device-{:016x}", xxh3_64(&library))),
            "the device library",
            |out| {
                // A workspace that has been damaged would fail for ever.
                let was_there = workspace.exists();
                let build = || compiler.build_library(&sysroot, &workspace, out);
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

    /// One of the crates that the device library is built with.
    pub(crate) fn library(&self, name: &str) -> Result<PathBuf> {
        let files = fs::read_dir(&self.libraries).map_err(error::at(&self.libraries))?.flatten();
        let mut named = files
            .filter(|file| file.file_name().to_string_lossy().starts_with(&format!("lib{name}-")));
        named.next().map(|file| file.path()).ok_or(CompileError::Malformed)
    }
}

/// Builds `core` and the device library now, which the first compile would otherwise do. Gives the compiler's version,
/// and the folder of that library.
pub fn prepare() -> Result<(&'static str, PathBuf)> {
    Toolchain::get().map(|toolchain| (&*toolchain.compiler.version, toolchain.libraries.clone()))
}

impl Build {
    /// What a program would have if this rustc built it, unless that does not run.
    pub fn by(rustc: &Path) -> Option<Self> {
        Compiler::probe(rustc).map(|found| Self {
            compiler: found.version,
            sysroot: found.sysroot,
            ..Self::own()
        })
    }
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
