//! Builds users' `no_std` crates for the GPU. Cargo does it, and so runs their build scripts and procedural macros.

mod package;

pub(crate) use package::Crate;

use crate::cargo::{self, Cargo};
use crate::compiler::TARGET;
use crate::error::{self, CompileError, Result};
use crate::folders::{self, build_once};
use crate::packages::copy_folder;
use crate::toolchain::{Toolchain, extern_flag};
use package::{Origin, StandIn, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};
use warpiter_device::desc::{DEBUG_ASSERTIONS, OVERFLOW_CHECKS};
use xxhash_rust::xxh3::xxh3_64;

/// Keeps rustc from generating a small function's code in the crate that calls it, with that crate's overflow checks.
/// Link-time optimisation still inlines it.
pub(crate) const KEEP_CHECKS: &str = "-Zcross-crate-inline-threshold=never";
const STEP: &str = "building the op's crates for the GPU";
/// How many sets of crates are kept.
const KEPT_SETS: usize = 16;
const CRATES_IO: &str = "registry+https://github.com/rust-lang/crates.io-index";

fn write(file: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let dir = file.parent().unwrap_or(file);
    fs::create_dir_all(dir).and_then(|()| fs::write(file, bytes)).map_err(error::at(file))
}

fn failed(output: String) -> CompileError {
    CompileError::Tool { step: STEP.into(), output }
}

/// Writes a workspace whose one package has no code but these dependencies.
fn write_root(dir: &Path, dependencies: &str, settings: &str) -> Result<()> {
    let package = "package = { name = 'warpiter-crates', edition = '2024' }\nworkspace = {}";
    write(&dir.join("Cargo.toml"), format!("{package}\n[dependencies]\n{dependencies}"))?;
    write(&dir.join("src/lib.rs"), "#![no_std]")?;
    write(&dir.join(cargo::CONFIG), [settings, cargo::SETTINGS].concat())
}

/// A folder of packages that is being written.
struct Packages<'a> {
    toolchain: &'a Toolchain,
    dir: &'a Path,
    written: BTreeSet<String>,
    /// Cargo's settings that give each crate the checks that it has on the host.
    profile: String,
    /// The variables that the host's build did not have.
    unset: Vec<String>,
}

impl Packages<'_> {
    /// The folder of a published package. Cargo fetches it if the program was built elsewhere.
    fn locate(&self, own: &Crate, dir: &str, address: &str) -> Result<PathBuf> {
        let Crate { package, version, .. } = own;
        if Path::new(dir).is_dir() {
            return Ok(dir.into());
        }
        let gone = || {
            failed(format!(
                "`{package}` is no longer in {dir}: build the program here, or give it a bundle"
            ))
        };
        if address != CRATES_IO {
            return Err(gone());
        }
        let root = self.dir.join(format!("fetch{}", own.alias));
        let dependency = format!(
            "{package} = {{ registry = 'warpiter', version = '={version}', default-features = false }}"
        );
        write_root(&root, &dependency, "")?;
        let fetched =
            Cargo::new(self.toolchain.compiler, &self.toolchain.sysroot, &root).fetch("")?;
        fetched
            .iter()
            .find(|found| found.name == **package)
            .map(|found| found.folder().into())
            .ok_or_else(gone)
    }

    /// A crate that is built with other variables than on the host could quietly mean something else.
    fn check_variables(&mut self, own: &Crate) -> Result<()> {
        for (name, hash) in &own.variables {
            let now = env::var_os(&**name).map(|value| xxh3_64(value.as_encoded_bytes()).into());
            if hash.is_none() {
                self.unset.push(name.to_string());
            } else if now != *hash {
                return Err(failed(format!(
                    "`{}` reads the variable {name}: give it the value that it had when the program was built",
                    own.package
                )));
            }
        }
        Ok(())
    }

    /// Writes the package of a crate, and those of its dependencies.
    fn add(&mut self, own: &Crate) -> Result<()> {
        if !self.written.insert(own.alias.clone()) {
            return Ok(());
        }
        self.check_variables(own)?;
        let dir = self.dir.join(&own.alias);
        let home = match &own.origin {
            Origin::Files(files) => {
                files.iter().try_for_each(|(name, bytes)| write(&dir.join(&**name), bytes))?;
                PathBuf::new()
            }
            // The code stays in its place, where it finds files above its package. A build script looks in the copy.
            Origin::Published { dir: place, address } => {
                let home = self.locate(own, place, address)?;
                copy_folder(&home, &dir).map_err(error::at(&dir))?;
                home
            }
        };
        write(&dir.join("Cargo.toml"), own.manifest(&home))?;
        if own.is_in_kernels {
            let [overflow, assertions] =
                [OVERFLOW_CHECKS, DEBUG_ASSERTIONS].map(|flag| own.flags & flag != 0);
            let table = format!("profile.release.package.'{}@{}'", own.package, own.version);
            let _ = writeln!(
                self.profile,
                "{table}.overflow-checks = {overflow}\n{table}.debug-assertions = {assertions}"
            );
        }
        own.dependencies.iter().try_for_each(|dependency| {
            if let Some(StandIn { package, manifest, source }) = own.stand_in(dependency) {
                write(&self.dir.join(&package).join("Cargo.toml"), manifest)?;
                write(&self.dir.join(&package).join("src/lib.rs"), source)?;
            }
            if let Target::Own(own) = &dependency.target { self.add(own) } else { Ok(()) }
        })
    }
}

/// Builds the crates and copies their libraries to `out`. A file there for each alias lists that crate's own.
fn build(toolchain: &Toolchain, crates: &BTreeMap<&str, &Crate>, out: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(out).map_err(error::at(out))?;
    let (dir, root) = (scratch.path(), scratch.path().join("root"));
    let mut packages = Packages {
        toolchain,
        dir,
        written: BTreeSet::new(),
        profile: String::new(),
        unset: Vec::new(),
    };
    let mut dependencies = String::new();
    for (alias, own) in crates {
        packages.add(own)?;
        let _ = writeln!(dependencies, "{alias} = {}", own.as_dependency());
    }
    write_root(&root, &dependencies, &packages.profile)?;
    let flags = [
        KEEP_CHECKS.into(),
        "-Zub-checks=no".into(),
        "--cap-lints=warn".into(),
        format!("--remap-path-prefix={}=", dir.display()),
        format!("-L{}", toolchain.libraries.display()),
    ];
    let cargo = Cargo::new(toolchain.compiler, &toolchain.sysroot, &root).with_flags(flags.into());
    for message in cargo.build_all(&packages.unset, STEP)? {
        // What the build's own tools are made of is not needed again.
        let is_needed = |files: &&[String]| {
            message.is_a_macro() || files.iter().any(|file| file.contains(TARGET))
        };
        let Some(files) = message.library().filter(is_needed) else { continue };
        let names = cargo::copy_library(files, out)?;
        if let Some(alias) = crates.keys().find(|alias| message.is_about(&dir.join(alias))) {
            write(&out.join(alias), names.join("\n"))?;
        }
    }
    Ok(())
}

/// The flags that let rustc use these crates by their aliases. Each set of crates is built once.
pub(crate) fn externs<'a>(crates: impl Iterator<Item = &'a Crate>) -> Result<Vec<OsString>> {
    let crates: BTreeMap<_, _> = crates.map(|own| (&*own.alias, own)).collect();
    if crates.is_empty() {
        return Ok(Vec::new());
    }
    let toolchain = Toolchain::get()?;
    let identity = format!("{:?}{:?}", toolchain.libraries, crates.keys());
    let parent = toolchain.libraries.with_file_name("crates");
    folders::create_private(&parent)?;
    let dir = parent.join(format!("set-{:016x}", xxh3_64(identity.as_bytes())));
    build_once(&dir, "the op's crates", |out| {
        folders::keep_newest(&parent, "set-", KEPT_SETS);
        build(&toolchain, &crates, out)
    })?;
    // A crate there can have the name of one of ours, so rustc looks in it only for what other crates depend on.
    let mut flags = vec![["-Ldependency=".as_ref(), dir.as_os_str()].into_iter().collect()];
    for alias in crates.keys() {
        let names = fs::read_to_string(dir.join(alias)).map_err(error::at(&dir))?;
        flags.extend(names.lines().map(|name| extern_flag(alias, &dir.join(name))));
    }
    Ok(flags)
}
