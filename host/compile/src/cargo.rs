//! Runs cargo on a workspace of crates for the GPU.
//!
//! The user's settings say where crates come from: a mirror, a vendored folder, or no network at all. Those that would change
//! what is built are overridden. Every path comes from cargo's messages, as the layout of its folders is not stable.

use crate::compiler::{Compiler, FLAGS, TARGET, run};
use crate::error::{self, CompileError, Result};
use crate::packages::{self, Package};
use crate::{folders, half, paths};
use miniserde::{Deserialize, json};
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// The workspace's file of settings.
pub(crate) const CONFIG: &str = "config.toml";
pub(crate) const SETTINGS: &str = include_str!("../gpu-workspace/config.toml");
pub(crate) const STEP: &str = "building the device library";

/// rustc takes the last value of each option, so these override any profile.
const PROFILE: [&str; 4] =
    ["-Cpanic=abort", "-Cdebuginfo=0", "-Cembed-bitcode=yes", "-Ccodegen-units=16"];

/// The starts of the names of the variables that a running build or test has set.
const INHERITED: [&str; 4] = ["CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_TARGET_", "CARGO_MAKEFLAGS"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
}

/// A line of `--message-format=json`.
#[derive(Deserialize)]
pub(crate) struct Message {
    target: Option<Target>,
    filenames: Option<Vec<String>>,
    manifest_path: Option<String>,
}

impl Message {
    /// The files of the library or the procedural macro that has been built, if the message is about one.
    pub(crate) fn library(&self) -> Option<&[String]> {
        let is_script = self.target.as_ref()?.kind == ["custom-build"];
        self.filenames.as_deref().filter(|_| !is_script)
    }

    pub(crate) fn is_a_macro(&self) -> bool {
        self.target.as_ref().is_some_and(|target| target.kind == ["proc-macro"])
    }

    /// Whether the message is about the package in this folder.
    pub(crate) fn is_about(&self, dir: &Path) -> bool {
        let folder = self.manifest_path.as_ref().and_then(|file| Path::new(file).parent());
        folder.is_some_and(|folder| folder.file_name() == dir.file_name())
    }
}

/// Copies the files of a library, and gives their new names. rustc pairs a `.rmeta` with the `.rlib` of the same name.
pub(crate) fn copy_library(files: &[String], to: &Path) -> Result<Vec<String>> {
    let copy = |file: &Path| {
        let path = Path::new(&files[0]).with_extension(file.extension().unwrap_or_default());
        let name = path.file_name().unwrap_or_default();
        fs::copy(file, to.join(name)).map_err(error::at(file))?;
        Ok(name.to_string_lossy().into_owned())
    };
    files.iter().map(Path::new).map(copy).collect()
}

/// The nearest folder with settings for cargo, above the running package or else above the program.
fn project() -> Option<PathBuf> {
    let starts = paths::path_from_env("CARGO_MANIFEST_DIR").into_iter().chain(env::current_exe());
    starts.into_iter().find_map(|start| {
        let nearest = start.ancestors().find(|dir| dir.join(".cargo").is_dir())?;
        folders::check_private(&nearest.join(".cargo")).ok().map(|()| nearest.to_owned())
    })
}

pub(crate) struct Cargo<'a> {
    compiler: &'a Compiler,
    sysroot: &'a Path,
    workspace: &'a Path,
    /// Cargo reads the settings in this folder and above it.
    current_dir: PathBuf,
    /// Our own files of settings, of which the last wins.
    settings: Vec<PathBuf>,
    /// The flags for rustc, after those that every crate gets.
    flags: Vec<String>,
}

impl<'a> Cargo<'a> {
    pub(crate) fn new(compiler: &'a Compiler, sysroot: &'a Path, workspace: &'a Path) -> Self {
        Self {
            compiler,
            sysroot,
            workspace,
            current_dir: workspace.into(),
            settings: vec![workspace.join(CONFIG)],
            flags: Vec::new(),
        }
    }

    pub(crate) fn with_flags(self, flags: Vec<String>) -> Self {
        Self { flags, ..self }
    }

    fn command(&self, subcommand: &str) -> Command {
        let beside = self.compiler.rustc.with_file_name(format!("cargo{EXE_SUFFIX}"));
        let mut cargo = Command::new(if beside.is_file() { beside } else { "cargo".into() });
        for (name, _) in env::vars_os() {
            if INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        let sysroot = format!("--sysroot={}", self.sysroot.display());
        let own = self.flags.iter().chain([&sysroot]).map(String::as_str);
        let flags = FLAGS.into_iter().chain(PROFILE).chain(own).collect::<Vec<_>>().join("\x1f");
        let target = self.workspace.join("target");
        cargo
            .env("CARGO_ENCODED_RUSTFLAGS", flags)
            .env("RUSTC", &self.compiler.rustc)
            .envs([
                ("RUSTC_WRAPPER", ""),
                ("RUSTC_WORKSPACE_WRAPPER", ""),
                ("CARGO_INCREMENTAL", "0"),
            ])
            .envs([("CARGO_TARGET_DIR", &target), ("CARGO_BUILD_BUILD_DIR", &target)])
            .current_dir(&self.current_dir)
            .args([subcommand, "--manifest-path"])
            .arg(self.workspace.join("Cargo.toml"))
            .args(self.settings.iter().flat_map(|file| [Path::new("--config"), file]));
        cargo
    }

    /// A subcommand that builds for the GPU.
    fn for_gpu(&self, subcommand: &str) -> Command {
        let mut cargo = self.command(subcommand);
        cargo.args(["--offline", "--release", "--target", TARGET]);
        cargo.arg("--message-format=json-render-diagnostics");
        cargo
    }

    fn resolve(&mut self, dir: &Path, lock: &str, options: &[&str]) -> Result<Vec<Package>> {
        let lock_path = self.workspace.join("Cargo.lock");
        fs::write(&lock_path, lock).map_err(error::at(&lock_path))?;
        self.current_dir = dir.into();
        let mut cargo = self.command("metadata");
        cargo.args(["--format-version=1", "--filter-platform", TARGET]).args(options);
        let metadata: Metadata = json::from_str(&run(&mut cargo, STEP)?).map_err(unreadable)?;
        Ok(metadata.packages)
    }

    /// Gets the source of every crate, in the versions of `lock` if those can be had. It uses the network only if it must.
    pub(crate) fn fetch(&mut self, lock: &str) -> Result<Vec<Package>> {
        let (own, project) = (self.workspace, project().unwrap_or_else(|| self.workspace.into()));
        // A project's vendored folder has the versions of its own lock file.
        let packages = (self.resolve(own, lock, &["--offline"]))
            .or_else(|_| self.resolve(&project, lock, &["--offline"]))
            .or_else(|_| self.resolve(&project, lock, &[]))
            .or_else(|error| self.resolve(&project, "", &["--offline"]).map_err(|_| error))?;
        let Some(vendoring) = packages::vendor(own, &packages, lock)? else { return Ok(packages) };
        self.settings.push(vendoring);
        self.resolve(own, "", &["--offline"])
    }

    /// Builds a package of the device library, whose dependencies have been fetched. Only that package gets the flag.
    pub(crate) fn build(&self, package: &str, flag: Option<String>) -> Result<Vec<Message>> {
        let mut cargo = self.for_gpu("rustc");
        cargo.args(["--package", package, "--config"]).arg(self.workspace.join(half::CONFIG));
        cargo.arg("--").args(flag);
        messages(cargo, STEP)
    }

    /// Builds a workspace that needs nothing fetched, without the variables in `unset`.
    pub(crate) fn build_all(&self, unset: &[String], step: &str) -> Result<Vec<Message>> {
        let mut cargo = self.for_gpu("build");
        unset.iter().for_each(|name| _ = cargo.env_remove(name));
        cargo.arg("--quiet");
        messages(cargo, step)
    }
}

/// Runs a build for the GPU.
fn messages(mut cargo: Command, step: &str) -> Result<Vec<Message>> {
    let text = run(&mut cargo, step)?;
    let lines = text.lines().filter(|line| line.starts_with('{'));
    lines.map(|line| json::from_str(line).map_err(unreadable)).collect()
}

fn unreadable(_: miniserde::Error) -> CompileError {
    CompileError::Tool { step: STEP.into(), output: "cargo's JSON could not be read".into() }
}
