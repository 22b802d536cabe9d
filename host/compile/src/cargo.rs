//! Runs cargo on the device library's workspace.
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
pub(crate) const STEP: &str = "building the device library";

/// rustc takes the last value of each option, so these override any profile.
const PROFILE: [&str; 6] = [
    "-Cpanic=abort",
    "-Cdebuginfo=0",
    "-Cdebug-assertions=no",
    "-Coverflow-checks=no",
    "-Cembed-bitcode=yes",
    "-Ccodegen-units=16",
];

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
}

impl Message {
    /// The files of the library or the procedural macro that has been built, if the message is about one.
    pub(crate) fn library(&self) -> Option<&[String]> {
        let is_script = self.target.as_ref()?.kind == ["custom-build"];
        self.filenames.as_deref().filter(|_| !is_script)
    }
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
}

impl<'a> Cargo<'a> {
    pub(crate) fn new(compiler: &'a Compiler, sysroot: &'a Path, workspace: &'a Path) -> Self {
        Self {
            compiler,
            sysroot,
            workspace,
            current_dir: workspace.into(),
            settings: vec![workspace.join(CONFIG)],
        }
    }

    /// The folder in which every crate looks for libraries that it has not declared.
    pub(crate) fn library_path(&self) -> PathBuf {
        self.workspace.join("library-path")
    }

    fn command(&self, subcommand: &str) -> Command {
        let beside = self.compiler.rustc.with_file_name(format!("cargo{EXE_SUFFIX}"));
        let mut cargo = Command::new(if beside.is_file() { beside } else { "cargo".into() });
        for (name, _) in env::vars_os() {
            if INHERITED.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                cargo.env_remove(name);
            }
        }
        let paths = [
            format!("--sysroot={}", self.sysroot.display()),
            format!("-L{}", self.library_path().display()),
        ];
        let flags = [FLAGS.join("\x1f"), PROFILE.join("\x1f"), paths.join("\x1f")].join("\x1f");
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

    /// Builds a package whose dependencies have been fetched.
    pub(crate) fn build(&self, package: &str) -> Result<Vec<Message>> {
        let mut cargo = self.command("build");
        cargo.args(["--offline", "--release", "--target", TARGET, "--package", package]);
        cargo.args(["--message-format=json-render-diagnostics", "--config"]);
        let text = run(cargo.arg(self.workspace.join(half::CONFIG)), STEP)?;
        let lines = text.lines().filter(|line| line.starts_with('{'));
        lines.map(|line| json::from_str(line).map_err(unreadable)).collect()
    }
}

fn unreadable(_: miniserde::Error) -> CompileError {
    CompileError::Tool { step: STEP.into(), output: "cargo's JSON could not be read".into() }
}
