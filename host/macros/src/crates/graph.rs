//! Cargo's plan of the running build: each crate with its features, its profile and its dependencies.
//!
//! `cargo metadata` describes packages, but knows neither profiles nor the running build's features. Cargo's unit graph has
//! both, and the plan is trusted only if it gives this crate the features that its compiler really has.

use super::Result;
use super::command::{Invocation, cargo};
use super::rustc::{Checks, Flags};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Deserialize)]
pub(super) struct Unit {
    pkg_id: String,
    pub(super) target: Target,
    profile: Profile,
    pub(super) features: Vec<String>,
    pub(super) dependencies: Vec<Edge>,
}

#[derive(Deserialize)]
pub(super) struct Target {
    pub(super) name: String,
    kind: Vec<String>,
    pub(super) edition: String,
    pub(super) src_path: PathBuf,
}

#[derive(Deserialize)]
struct Profile {
    opt_level: String,
    debug_assertions: bool,
    overflow_checks: bool,
}

#[derive(Deserialize)]
pub(super) struct Edge {
    pub(super) index: usize,
    pub(super) extern_crate_name: String,
}

#[derive(Deserialize)]
struct Plan {
    units: Vec<Unit>,
}

/// The `cargo_metadata` crate has this too, but its dependencies need a later Rust than ours.
#[derive(Deserialize)]
pub(super) struct Package {
    pub(super) manifest_path: PathBuf,
    pub(super) features: BTreeMap<String, Vec<String>>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

/// The JSON that a cargo command prints.
fn answer<T: DeserializeOwned>(command: &mut Command) -> Result<T> {
    let output = command.output().map_err(|error| format!("cannot run cargo: {error}"))?;
    serde_json::from_slice(&output.stdout).map_err(|_| {
        format!(
            "cargo cannot say how it builds this crate:\n{}",
            String::from_utf8_lossy(&output.stderr)
        )
    })
}

impl Profile {
    /// The settings of `-C overflow-checks` and of `-C debug-assertions` that cargo passes for it. It leaves defaults out.
    fn passed(&self) -> [Option<bool>; 2] {
        let by_default = self.opt_level == "0";
        [
            Some(self.overflow_checks).filter(|&on| on != self.debug_assertions),
            Some(self.debug_assertions).filter(|&on| on != by_default),
        ]
    }
}

impl Unit {
    pub(super) fn is_from_a_registry(&self) -> bool {
        !self.pkg_id.starts_with("path+") && !self.pkg_id.starts_with("git+")
    }

    /// Whether the unit is a build script or a procedural macro.
    pub(super) fn runs_on_the_host(&self) -> bool {
        self.target.kind.iter().any(|kind| kind == "custom-build" || kind == "proc-macro")
    }

    /// The description of the unit's package.
    pub(super) fn package(&self) -> Result<Package> {
        let missing = || format!("{} is in no package", self.target.src_path.display());
        let manifests = self.target.src_path.ancestors().map(|dir| dir.join("Cargo.toml"));
        let manifest = { manifests }.find(|file| file.is_file()).ok_or_else(missing)?;
        let arguments = ["metadata", "--format-version=1", "--no-deps", "--manifest-path"];
        let Metadata { packages } = answer(cargo().args(arguments).arg(manifest))?;
        let is_own = |package: &Package| {
            package.targets.iter().any(|target| target.src_path == self.target.src_path)
        };
        packages.into_iter().find(is_own).ok_or_else(missing)
    }
}

pub(super) struct Graph {
    pub(super) units: Vec<Unit>,
    /// The units that this compiler may be building.
    pub(super) own: Vec<usize>,
    pub(super) is_known: bool,
    /// What `RUSTFLAGS` sets for every crate, after its profile.
    overrides: [Option<bool>; 2],
}

impl Graph {
    pub(super) fn of(flags: &Flags) -> Result<Self> {
        let package = PathBuf::from(
            env::var_os("CARGO_MANIFEST_DIR").ok_or("only cargo can say how a crate is built")?,
        );
        let invocation = Invocation::find(flags);
        let mut command = cargo();
        command.arg(invocation.subcommand).args(&invocation.options).current_dir(&invocation.dir);
        command
            .args(["--unit-graph", "-Zunstable-options", "--offline"])
            .env("RUSTC_BOOTSTRAP", "1");
        let Plan { units } = answer(&mut command)?;

        let name = env::var("CARGO_CRATE_NAME").unwrap_or_default();
        let is_own = |unit: &Unit| {
            let canonical = |path: &Path| path.canonicalize().unwrap_or_default();
            unit.target.name.replace('-', "_") == name
                && unit.features == flags.features
                && canonical(&unit.target.src_path).starts_with(canonical(&package))
        };
        let mut own: Vec<_> = (0..units.len()).filter(|&index| is_own(&units[index])).collect();
        // A library can be built both for a build script and for the program.
        let is_alike =
            |&index: &usize| (units[index].profile.opt_level != "0") == flags.is_optimised;
        if own.iter().any(is_alike) {
            own.retain(is_alike);
        }
        let first = own.first().ok_or(
            "cargo's plan does not have this crate with the features that it is being built with",
        )?;
        let (passed, real) =
            (units[*first].profile.passed(), [&flags.overflow_checks, &flags.debug_assertions]);
        let overrides = [0, 1].map(|k| {
            let added = real[k].get(usize::from(passed[k].is_some())..).unwrap_or_default();
            added.last().copied().filter(|_| !invocation.has_own_flags)
        });
        Ok(Self { units, own, is_known: invocation.is_known, overrides })
    }

    pub(super) fn checks(&self, unit: &Unit) -> Checks {
        let debug_assertions = self.overrides[1].unwrap_or(unit.profile.debug_assertions);
        let overflow = self.overrides[0].or(unit.profile.passed()[0]).unwrap_or(debug_assertions);
        Checks { overflow, debug_assertions }
    }
}
