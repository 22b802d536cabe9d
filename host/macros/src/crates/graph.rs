//! Cargo's plan of the running build: each crate with its features, its profile and its dependencies.
//!
//! `cargo metadata` describes packages, but knows neither profiles nor the running build's features. Cargo's unit graph has
//! both, and the plan is trusted only if it gives this crate the features that its compiler really has.

use super::Result;
use super::command::{Invocation, cargo};
use super::rustc::{Checks, Flags};
use serde::Deserialize;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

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
    /// Whether the package is a `path` dependency.
    pub(super) fn is_local(&self) -> bool {
        self.pkg_id.starts_with("path+")
    }

    pub(super) fn is_from_a_registry(&self) -> bool {
        !self.is_local() && !self.pkg_id.starts_with("git+")
    }

    pub(super) fn is_a_macro(&self) -> bool {
        self.target.kind == ["proc-macro"]
    }

    /// Whether the unit is a build script, or the run of one.
    fn is_a_script(&self) -> bool {
        self.target.kind == ["custom-build"]
    }

    /// The address of the package's registry, repository or folder.
    pub(super) fn address(&self) -> &str {
        self.pkg_id.split(['#', '?']).next().unwrap_or_default()
    }

    /// The package's name and version. Its id leaves the name out if the address ends with that.
    pub(super) fn package(&self) -> (&str, &str) {
        let end = self.pkg_id.rsplit('#').next().unwrap_or_default();
        end.split_once('@').unwrap_or((self.address().rsplit('/').next().unwrap_or_default(), end))
    }
}

pub(super) struct Graph {
    pub(super) units: Vec<Unit>,
    /// The units that this compiler may be building.
    own: Vec<usize>,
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
        let output = command.output().map_err(|error| format!("cannot run cargo: {error}"))?;
        let Plan { units } = serde_json::from_slice(&output.stdout).map_err(|_| {
            format!(
                "cargo cannot say how it builds this crate:\n{}",
                String::from_utf8_lossy(&output.stderr)
            )
        })?;

        let name = env::var("CARGO_CRATE_NAME").unwrap_or_default();
        let is_named = |&index: &usize| {
            units[index].target.name.replace('-', "_") == name
                && units[index].features == flags.features
        };
        let mut own: Vec<_> = (0..units.len()).filter(is_named).collect();
        // Several packages can have a target of one name, and a target's source can be outside its package.
        let canonical = |path: &Path| path.canonicalize().unwrap_or_default();
        let is_inside = |&index: &usize| {
            canonical(&units[index].target.src_path).starts_with(canonical(&package))
        };
        if own.iter().any(is_inside) {
            own.retain(is_inside);
        }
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

    /// The units that this compiler's crate can know by this name.
    pub(super) fn named(&self, name: &str) -> BTreeSet<usize> {
        let edges = self.own.iter().flat_map(|&own| &self.units[own].dependencies);
        edges.filter(|edge| edge.extern_crate_name == name).map(|edge| edge.index).collect()
    }

    /// Whether unit `index` is the library of this name, or depends on it.
    pub(super) fn reaches(&self, index: usize, library: &str) -> bool {
        let (mut seen, mut next) = (BTreeSet::new(), vec![index]);
        while let Some(index) = next.pop() {
            if seen.insert(index) {
                next.extend(self.libraries_of(&self.units[index]).map(|edge| edge.index));
            }
        }
        seen.into_iter().any(|index| self.units[index].target.name == library)
    }

    /// The dependencies that a unit's code can name.
    pub(super) fn libraries_of<'a>(&'a self, unit: &'a Unit) -> impl Iterator<Item = &'a Edge> {
        unit.dependencies.iter().filter(|edge| !self.units[edge.index].is_a_script())
    }

    /// A library's build script. The library depends on the script's run, and that on the script.
    pub(super) fn script_of(&self, library: &Unit) -> Option<&Unit> {
        let next = |unit: &Unit| {
            let mut units = unit.dependencies.iter().map(|edge| &self.units[edge.index]);
            units.find(|other| other.is_a_script() && other.pkg_id == library.pkg_id)
        };
        next(library).and_then(next)
    }

    pub(super) fn checks(&self, unit: &Unit) -> Checks {
        let debug_assertions = self.overrides[1].unwrap_or(unit.profile.debug_assertions);
        let overflow = self.overrides[0].or(unit.profile.passed()[0]).unwrap_or(debug_assertions);
        Checks { overflow, debug_assertions }
    }
}
