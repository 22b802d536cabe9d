//! A crate from a description, and the package that cargo builds it from.

use crate::error::{CompileError, Result};
use crate::tree::Tree;
use std::fmt::Write;
use std::path::{Component, Path};
use std::sync::Arc;

#[derive(Debug)]
pub(crate) struct Crate {
    /// What generated source calls it. It follows from all of the rest, and so is part of a kernel's key.
    pub(crate) alias: String,
    /// Whether its code goes into kernels, and not into a build script or a procedural macro.
    pub(super) is_in_kernels: bool,
    is_macro: bool,
    pub(super) package: Arc<str>,
    pub(super) version: Arc<str>,
    name: Arc<str>,
    edition: Arc<str>,
    root: Arc<str>,
    /// The build script, or nothing.
    script: Arc<str>,
    features: Arc<str>,
    pub(super) flags: u128,
    pub(super) origin: Origin,
    /// The environment variables that it reads, each with the hash of the value that the host's build saw.
    pub(super) variables: Vec<(Arc<str>, Option<u128>)>,
    pub(super) dependencies: Vec<Dependency>,
}

#[derive(Debug)]
pub(super) enum Origin {
    Files(Vec<(Arc<str>, Vec<u8>)>),
    /// Where cargo has put a package from a registry or a repository.
    Published {
        dir: Arc<str>,
        address: Arc<str>,
    },
}

#[derive(Debug)]
pub(super) struct Dependency {
    /// The header of its table in the manifest.
    table: Arc<str>,
    name: Arc<str>,
    pub(super) target: Target,
}

#[derive(Debug)]
pub(super) enum Target {
    /// One of the device library's own crates, by its path.
    Provided(Arc<str>),
    Own(Box<Crate>),
}

fn items(tree: &Tree) -> Result<&[Tree]> {
    if let Tree::List(items) = tree { Ok(items) } else { Err(CompileError::Malformed) }
}

/// Reads each entry of a list that is in parts.
fn entries<T>(parts: &Tree, read: impl Fn(&[Tree]) -> Result<T>) -> Result<Vec<T>> {
    let all = items(parts)?.iter().map(items).collect::<Result<Vec<_>>>()?;
    all.into_iter().flatten().map(|entry| read(items(entry)?)).collect()
}

/// Whether a file's name stays inside its crate's folder.
fn is_inside(name: &str) -> bool {
    Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// A package whose library only re-exports another crate, under the name that a dependent crate knows that by.
pub(super) struct StandIn {
    pub(super) package: String,
    pub(super) manifest: String,
    pub(super) source: String,
}

impl Origin {
    fn new(tree: &Tree) -> Result<Self> {
        use Tree::{Number, Text};
        if let [Text(dir), Text(address)] = items(tree)? {
            return Ok(Self::Published { dir: dir.clone(), address: address.clone() });
        }
        let file = |entry: &[Tree]| match entry {
            [Text(name), Text(text)] if is_inside(name) => {
                Ok((name.clone(), text.as_bytes().to_vec()))
            }
            [Text(name), Number(_), Text(digits)] if is_inside(name) => {
                Ok((name.clone(), hex::decode(&**digits).map_err(|_| CompileError::Malformed)?))
            }
            _ => Err(CompileError::Malformed),
        };
        entries(tree, file).map(Self::Files)
    }
}

impl Crate {
    pub(crate) fn new(tree: &Tree) -> Result<Self> {
        use Tree::{Number, Text};
        let [
            _,
            Text(kind),
            Text(package),
            Text(version),
            Text(name),
            Text(edition),
            Text(root),
            Text(script),
            Text(features),
            Number(flags),
            origin,
            variables,
            dependencies,
        ] = items(tree)?
        else {
            return Err(CompileError::Malformed);
        };
        let variable = |entry: &[Tree]| match entry {
            [Text(name)] => Ok((name.clone(), None)),
            [Text(name), Number(hash)] => Ok((name.clone(), Some(*hash))),
            _ => Err(CompileError::Malformed),
        };
        let dependency = |entry: &[Tree]| {
            let [Text(table), Text(name), target] = entry else {
                return Err(CompileError::Malformed);
            };
            let target = match target {
                Text(path) => Target::Provided(path.clone()),
                own => Target::Own(Self::new(own)?.into()),
            };
            Ok(Dependency { table: table.clone(), name: name.clone(), target })
        };
        let [package, version, name, edition, root, script, features] =
            [package, version, name, edition, root, script, features].map(Arc::clone);
        Ok(Self {
            alias: format!("__crate_{:032x}", crate::scan::identity(tree)),
            is_in_kernels: &**kind == "library",
            is_macro: &**kind == "macro",
            package,
            version,
            name,
            edition,
            root,
            script,
            features,
            flags: *flags,
            origin: Origin::new(origin)?,
            variables: entries(variables, variable)?,
            dependencies: entries(dependencies, dependency)?,
        })
    }

    /// The settings of a dependency on this crate, from a folder beside its own.
    pub(super) fn as_dependency(&self) -> String {
        format!("{{ package = {:?}, path = '../{}' }}", self.package, self.alias)
    }

    /// The stand-in for a dependency that the manifest cannot name: one of the device library's crates, or the build
    /// script's copy of a crate that the library has too. Cargo allows one source for each name.
    pub(super) fn stand_in(&self, Dependency { name, target, .. }: &Dependency) -> Option<StandIn> {
        let is_namesake = |other: &Dependency| {
            other.name == *name && !other.table.ends_with("build-dependencies")
        };
        let (id, dependencies, source) = match target {
            Target::Provided(path) => {
                let first = path.split("::").nth(1).unwrap_or_default();
                (
                    path.replace("::", "-"),
                    String::new(),
                    format!("extern crate {first}; pub use self{path}::*;"),
                )
            }
            Target::Own(own)
                if self.is_in_kernels
                    && !own.is_in_kernels
                    && !own.is_macro
                    && self.dependencies.iter().any(is_namesake) =>
            {
                (
                    own.alias.clone(),
                    format!("dependencies.inner = {}", own.as_dependency()),
                    "pub use inner::*;".into(),
                )
            }
            Target::Own(_) => return None,
        };
        let package = format!("warpiter{id}-as-{name}");
        let manifest = format!(
            "package = {{ name = '{package}', edition = '2024' }}\nlib.name = '{name}'\n{dependencies}"
        );
        Some(StandIn { package, manifest, source: format!("#![no_std] {source}") })
    }

    /// A manifest that leaves cargo no choice: the features are fixed, and each dependency is in a folder beside this one.
    /// The code is in `home`.
    pub(super) fn manifest(&self, home: &Path) -> String {
        let Self { package, version, name, edition, is_macro, .. } = self;
        let path = |file: &str| format!("{:?}", home.join(file).to_string_lossy());
        // One package can be both in kernels and in the build's tools, and a lock file tells packages apart by version.
        let version = match (self.is_in_kernels, version.contains('+')) {
            (true, _) => version.to_string(),
            (false, true) => format!("{version}.tool"),
            (false, false) => format!("{version}+tool"),
        };
        let script = if self.script.is_empty() { "false".into() } else { path(&self.script) };
        let features: Vec<_> =
            self.features.split_whitespace().filter(|&name| name != "default").collect();
        let mut text = format!(
            "package = {{ name = {package:?}, version = {version:?}, edition = {edition:?}, build = {script}, \
             autobins = false, autoexamples = false, autotests = false, autobenches = false }}\n\
             lib = {{ name = {name:?}, path = {}, proc-macro = {is_macro} }}\n\
             lints.rust.warnings = 'allow'\n\
             features.default = {features:?}\n",
            path(&self.root)
        );
        for feature in features {
            let _ = writeln!(text, "features.{feature:?} = []");
        }
        for dependency @ Dependency { table, name, target } in &self.dependencies {
            let _ = match (self.stand_in(dependency), target) {
                (Some(StandIn { package, .. }), _) => {
                    writeln!(text, "{table}.{package}.path = '../{package}'")
                }
                (None, Target::Own(own)) => {
                    writeln!(text, "{table}.{name} = {}", own.as_dependency())
                }
                (None, Target::Provided(_)) => Ok(()),
            };
        }
        text
    }
}
