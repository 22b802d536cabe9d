//! A package's files, and the environment variables that they read.
//!
//! A package with a `path` can change at any time, so its description has its files. A published one has only its place.

use super::Result;
use super::describe::long_list;
use super::graph::Unit;
use crate::unit;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::xxh3_64;

/// The compiler hashes each file in a constant, and gives up on much longer ones.
const MOST_FILE_BYTES: u64 = 1 << 20;
/// The folders at the top of a package that no library is built from.
const UNUSED: [&str; 4] = ["benches", "examples", "target", "tests"];
/// What stands before the name of a variable that is read.
const READERS: [&str; 3] = ["env!(", "var(", "var_os("];
/// The starts of the names of the variables that cargo sets, and the whole names of others that say nothing about a crate.
const CARGOS: [&str; 3] = ["CARGO", "DEP_", "RUST"];
const IGNORED: [&str; 9] =
    ["DEBUG", "HOME", "HOST", "NUM_JOBS", "OPT_LEVEL", "OUT_DIR", "PATH", "PROFILE", "TARGET"];

pub(super) struct Sources {
    dir: PathBuf,
    /// Each Rust file and its text.
    code: Vec<(PathBuf, String)>,
    others: Vec<PathBuf>,
    /// Whether some of the code runs during the build, and so can read any file.
    runs_early: bool,
}

/// Each text between double quotes with all that is before it since the last quote, and the texts between those too.
pub(super) fn quoted(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split('"').zip(text.split('"').skip(1))
}

impl Sources {
    pub(super) fn read(dir: &Path, unit: &Unit, script: Option<&Unit>) -> Result<Self> {
        let is_wanted = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_apart = entry.depth() == 1 && UNUSED.contains(&&*name)
                || entry.path().join("Cargo.toml").exists();
            entry.depth() == 0 || !name.starts_with('.') && !is_apart
        };
        let (mut code, mut others) = (Vec::new(), Vec::new());
        let walk = WalkDir::new(dir)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted);
        for path in
            walk.flatten().filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
        {
            if path.extension().is_some_and(|extension| extension == "rs") {
                let text = fs::read_to_string(&path)
                    .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
                code.push((path, text));
            } else if !path.ends_with("Cargo.lock") {
                others.push(path);
            }
        }
        Ok(Self {
            dir: dir.to_owned(),
            code,
            others,
            runs_early: script.is_some() || unit.is_a_macro(),
        })
    }

    pub(super) fn code(&self) -> impl Iterator<Item = &str> {
        self.code.iter().map(|(_, text)| text.as_str())
    }

    /// A file's name within its package.
    pub(super) fn name_of(&self, file: &Path) -> String {
        file.strip_prefix(&self.dir).unwrap_or(file).to_string_lossy().replace('\\', "/")
    }

    /// A file's name and its text, or its name, a zero and its bytes in hexadecimal.
    fn entry(&self, file: &Path) -> Result<TokenStream> {
        let (support, name, path) = (unit::support(), self.name_of(file), file.to_string_lossy());
        if file.metadata().is_ok_and(|about| about.len() > MOST_FILE_BYTES) {
            return Err(format!(
                "{path} has over 1 MiB, and would go to a GPU as a part of its package: move it out of the package, or upload its data"
            ));
        }
        let bytes = fs::read(file).map_err(|error| format!("cannot read {path}: {error}"))?;
        // Cargo rebuilds this crate when a file that it includes has changed.
        Ok(if str::from_utf8(&bytes).is_ok_and(|text| !text.contains('\0')) {
            quote!(#support::list!(#support::text!(#name), #support::text!(::core::include_str!(#path))))
        } else {
            let digits = hex::encode(bytes);
            quote!({
                const _: &[::core::primitive::u8] = ::core::include_bytes!(#path);
                #support::list!(#support::text!(#name), #support::number!(0), #support::text!(#digits))
            })
        })
    }

    /// The package's files, or its folder and its source's address.
    pub(super) fn describe(&self, unit: &Unit) -> Result<TokenStream> {
        if !unit.is_local() {
            let (support, dir, address) =
                (unit::support(), self.dir.to_string_lossy(), unit.address());
            return Ok(quote!(#support::list!(#support::text!(#dir), #support::text!(#address))));
        }
        let named: BTreeSet<_> =
            self.code().flat_map(quoted).filter_map(|(_, text)| text.rsplit('/').next()).collect();
        let is_used = |file: &&PathBuf| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            self.runs_early || name == "Cargo.toml" || named.contains(&*name)
        };
        let files =
            self.code.iter().map(|(file, _)| file).chain(self.others.iter().filter(is_used));
        Ok(long_list(&files.map(|file| self.entry(file)).collect::<Result<Vec<_>>>()?))
    }

    /// Each variable that the code reads by its name, with the hash of its value if it has one. The value can be a secret.
    pub(super) fn variables(&self, is_in_kernels: bool) -> Vec<TokenStream> {
        let read = self.code().flat_map(quoted).filter(|_| is_in_kernels || self.runs_early);
        let names = read.filter_map(|(before, text)| {
            let is_read = || READERS.iter().any(|reader| before.trim_end().ends_with(reader));
            let watched = text
                .strip_prefix("cargo:")
                .and_then(|rest| rest.split_once("rerun-if-env-changed="));
            watched.map(|(_, name)| name).or_else(|| is_read().then_some(text))
        });
        let matters = |name: &&str| {
            !name.is_empty()
                && name.chars().all(|c| c.is_alphanumeric() || c == '_')
                && !IGNORED.contains(name)
                && !CARGOS.iter().any(|start| name.starts_with(start))
        };
        let support = unit::support();
        let entry = |name| {
            let hash = env::var_os(name).map(|value| xxh3_64(value.as_encoded_bytes())).into_iter();
            quote!(#support::list!(#support::text!(#name) #(, #support::number!(#hash))*))
        };
        names.filter(matters).collect::<BTreeSet<_>>().into_iter().map(entry).collect()
    }
}
