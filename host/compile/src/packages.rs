//! Copies of published packages, which take their dependencies from the workspace's own name for crates.io.

use crate::error::{self, Result};
use crate::folders;
use miniserde::Deserialize;
use std::fs;
use std::path::{Path, PathBuf};

const REGISTRY: &str = "registry = 'warpiter'";
/// The file that marks a package in a vendored folder.
const CHECKSUMS: &str = ".cargo-checksum.json";
/// A path in these settings counts from above their folder.
const VENDORING: &str =
    "source.warpiter.replace-with = 'warpiter-vendor'\nsource.warpiter-vendor.directory = 'vendor'";

pub(crate) fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let (from, to) = entry.map(|entry| (entry.path(), to.join(entry.file_name())))?;
        // A plain copy would keep a vendored file read-only.
        if from.is_dir() { copy_folder(&from, &to) } else { fs::write(to, fs::read(from)?) }
    })
}

pub(crate) fn edit(file: &Path, change: impl FnOnce(String) -> String) -> Result<()> {
    fs::read_to_string(file).and_then(|text| fs::write(file, change(text))).map_err(error::at(file))
}

pub(crate) fn copy_package(from: &Path, to: &Path) -> Result<()> {
    copy_folder(from, to).map_err(error::at(to))?;
    // A published manifest has a table for each dependency.
    edit(&to.join("Cargo.toml"), |text| {
        let lines = text.lines().filter(|&line| line != REGISTRY).flat_map(|line| {
            let is_dependency = line.starts_with('[') && line.contains("dependencies.");
            [line].into_iter().chain(is_dependency.then_some(REGISTRY))
        });
        lines.flat_map(|line| [line, "\n"]).collect()
    })
}

/// If the packages are vendored, copies them and the others in `lock` to the workspace, and gives the settings that use
/// the copies. Cargo would take a vendored package's dependencies from crates.io by that name, with the user's patches.
pub(crate) fn vendor(
    workspace: &Path,
    packages: &[Package],
    lock: &str,
) -> Result<Option<PathBuf>> {
    let mut folders = packages.iter().map(Package::folder);
    let vendored = folders.find(|dir| dir.join(CHECKSUMS).exists() && !dir.starts_with(workspace));
    let Some(vendored) = vendored.and_then(Path::parent) else { return Ok(None) };
    let locked = lock.lines().filter_map(|line| line.strip_prefix("name = "));
    let names: Vec<_> = locked
        .map(|name| name.trim_matches('"'))
        .chain(packages.iter().map(|own| &*own.name))
        .collect();
    for (.., dir) in folders::entries(vendored) {
        // A folder has its package's name, and perhaps its version.
        let folder = dir.file_name().unwrap_or_default().to_string_lossy();
        let unversioned = folder.rsplit_once('-').filter(|(_, version)| version.contains('.'));
        if names.contains(&unversioned.map_or(&*folder, |(name, _)| name)) {
            let copy = workspace.join("vendor").join(&*folder);
            copy_package(&dir, &copy)?;
            edit(&copy.join(CHECKSUMS), |_| r#"{"files": {}}"#.into())?;
        }
    }
    let settings = workspace.join("vendor/.config.toml");
    fs::write(&settings, VENDORING).map_err(error::at(&settings)).map(|()| Some(settings))
}

#[derive(Deserialize)]
pub(crate) struct Package {
    pub(crate) name: String,
    manifest_path: String,
}

impl Package {
    pub(crate) fn folder(&self) -> &Path {
        Path::new(&self.manifest_path).parent().unwrap_or(Path::new(""))
    }
}
