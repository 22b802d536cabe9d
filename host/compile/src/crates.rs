//! Users' `no_std` crates, which are built from the source in their descriptions.

use crate::error::{self, CompileError, Result};
use crate::toolchain::{Toolchain, extern_flag};
use crate::tree::Tree;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

/// Keeps rustc from generating a small function's code in the crate that calls it, with that crate's overflow checks.
/// Link-time optimisation still inlines it.
pub(crate) const KEEP_CHECKS: &str = "-Zcross-crate-inline-threshold=never";

#[derive(Debug)]
pub(crate) struct Crate {
    /// What generated source calls it. It follows from all of the rest, and so is part of a kernel's key.
    pub(crate) alias: String,
    name: Arc<str>,
    edition: Arc<str>,
    root: Arc<str>,
    features: Arc<str>,
    flags: u128,
    files: Vec<[Arc<str>; 2]>,
    dependencies: Vec<(Arc<str>, Dependency)>,
}

#[derive(Debug)]
enum Dependency {
    /// One of the device library's own.
    Provided(Arc<str>),
    Own(Crate),
}

fn items(tree: &Tree) -> Result<&[Tree]> {
    if let Tree::List(items) = tree { Ok(items) } else { Err(CompileError::Malformed) }
}

/// Whether a file's name stays inside its crate's folder.
fn is_inside(name: &str) -> bool {
    Path::new(name)
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

impl Crate {
    pub(crate) fn new(tree: &Tree) -> Result<Self> {
        use Tree::{Number, Text};
        let [
            _,
            Text(name),
            Text(edition),
            Text(root),
            Text(features),
            Number(flags),
            parts,
            dependencies,
        ] = items(tree)?
        else {
            return Err(CompileError::Malformed);
        };
        let mut files = Vec::new();
        for file in items(parts)?.iter().map(items).collect::<Result<Vec<_>>>()?.concat() {
            match items(&file)? {
                [Text(name), Text(text)] if is_inside(name) => {
                    files.push([name.clone(), text.clone()])
                }
                _ => return Err(CompileError::Malformed),
            }
        }
        let dependency = |entry: &Tree| match items(entry)? {
            [Text(name), Text(provided)] => {
                Ok((name.clone(), Dependency::Provided(provided.clone())))
            }
            [Text(name), own] => Ok((name.clone(), Dependency::Own(Self::new(own)?))),
            _ => Err(CompileError::Malformed),
        };
        let dependencies = items(dependencies)?.iter().map(dependency).collect::<Result<_>>()?;
        let [name, edition, root, features] = [name, edition, root, features].map(Arc::clone);
        let alias = format!("__crate_{:032x}", crate::scan::identity(tree));
        Ok(Self { alias, name, edition, root, features, flags: *flags, files, dependencies })
    }

    /// Builds the crate and its dependencies in `dir`, unless that is done. Returns the library, or rustc's
    /// errors.
    pub(crate) fn build(&self, dir: &Path) -> Result<Result<PathBuf, String>> {
        let (toolchain, home) = (Toolchain::get()?, dir.join(&self.alias));
        let library = dir.join(format!("lib{}-{}.rlib", self.name, self.alias));
        if library.exists() {
            return Ok(Ok(library));
        }
        let mut rustc = toolchain.rustc_for(self.flags);
        for (name, dependency) in &self.dependencies {
            match dependency {
                Dependency::Provided(provided) => rustc.args(toolchain.externs(name, provided)?),
                Dependency::Own(own) => match own.build(dir)? {
                    Ok(path) => rustc.arg(extern_flag(name, &path)),
                    failed => return Ok(failed),
                },
            };
        }
        for [name, text] in &self.files {
            let path = home.join(&**name);
            fs::create_dir_all(path.parent().unwrap_or(&home))
                .and_then(|()| fs::write(&path, &**text))
                .map_err(error::at(&path))?;
        }
        rustc.args(
            self.features.split_whitespace().map(|feature| format!("--cfg=feature={feature:?}")),
        );
        rustc.args([
            "--crate-type=rlib",
            "--cap-lints=allow",
            KEEP_CHECKS,
            "--crate-name",
            &self.name,
            "--edition",
            &self.edition,
        ]);
        rustc
            .arg(format!("-Cmetadata={}", self.alias))
            .arg("-L")
            .arg(dir)
            .arg("-o")
            .arg(&library)
            .arg(&*self.root);
        let output = rustc.current_dir(&home).output().map_err(error::at(&home))?;
        let errors = || {
            format!(
                "the crate `{}` does not compile for the GPU:\n{}",
                self.name,
                String::from_utf8_lossy(&output.stderr)
            )
        };
        Ok(if output.status.success() { Ok(library) } else { Err(errors()) })
    }
}
