//! Finds the rustc that compiles kernels.

use crate::error::{CompileError, Result};
use crate::mark::Build;
use crate::paths;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";

/// The flags for every crate that goes into a kernel.
pub(crate) const FLAGS: [&str; 5] = [
    "-Ctarget-cpu=sm_70",
    // The first version with `cvta.param`.
    "-Ctarget-feature=+ptx77",
    "-Copt-level=3",
    // Jump threading can copy a barrier into both arms of a branch (rust#137086).
    "-Zmir-enable-passes=-JumpThreading",
    // There is no library to call for casts from 128-bit integers to floats.
    "-Cllvm-args=--expand-fp-convert-bits=64",
];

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

/// Calls `build` with the flag that lets rustc check a large crate on several cores. The parallel front end is unstable, so a
/// failure is followed by a call without it.
pub(crate) fn on_many_cores<R>(mut build: impl FnMut(Option<String>) -> Result<R>) -> Result<R> {
    let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
    build(Some(format!("-Zthreads={cores}"))).or_else(|_| build(None))
}

/// The `1.95.0` in what `rustc --version` says.
pub(crate) fn release(version: &str) -> &str {
    version.split([' ', '-']).nth(1).unwrap_or_default()
}

fn numbers(version: &str) -> Vec<u32> {
    release(version).split('.').map_while(|number| number.parse().ok()).collect()
}

/// A rustc that runs.
pub(crate) struct Compiler {
    pub(crate) rustc: PathBuf,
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

    pub(crate) fn find() -> Result<&'static Self> {
        static FOUND: LazyLock<Result<Compiler>> = LazyLock::new(|| {
            let missing = |reason| CompileError::NoCompiler { reason, unusable: Vec::new() };
            if let Some(named) = paths::path_from_env("WARPITER_RUSTC") {
                return Compiler::probe(&named).ok_or_else(|| {
                    missing(format!("WARPITER_RUSTC={} does not run", named.display()))
                });
            }
            let Build { compiler, sysroot, .. } = Build::current();
            let places = [sysroot.join(format!("bin/rustc{EXE_SUFFIX}")), "rustc".into()];
            let mut later = None;
            for found in places.iter().filter_map(|rustc| Compiler::probe(rustc)) {
                if found.version == *compiler {
                    return Ok(found);
                } else if numbers(&found.version) >= numbers(compiler) {
                    later.get_or_insert(found);
                }
            }
            // Generated source asserts each layout, so another compiler cannot disagree with the program in silence.
            later.ok_or_else(|| {
                missing(format!(
                    "neither {compiler}, which built the program, nor a later one is installed"
                ))
            })
        });
        FOUND.as_ref().map_err(Clone::clone)
    }

    /// The version that kernels are cached under: that of the program's compiler, unless the user names another.
    pub(crate) fn version() -> &'static str {
        let named = paths::path_from_env("WARPITER_RUSTC").and_then(|_| Self::find().ok());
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
fn releases_are_ordered_by_their_numbers() {
    let versions =
        ["rustc 1.95.0 (59807616e 2026-04-14)", "rustc 1.95.1", "rustc 1.100.0-nightly (0)"];
    assert_eq!(versions.map(release), ["1.95.0", "1.95.1", "1.100.0"]);
    assert!(versions.is_sorted_by(|a, b| numbers(a) < numbers(b)));
}
