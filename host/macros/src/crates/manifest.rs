//! What a package's manifest says about its library and its dependencies.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use toml_edit::{DocumentMut, Item};

/// A GPU has neither, so they stay off.
const HOSTED_FEATURES: [&str; 2] = ["std", "alloc"];

pub(super) type Result<T> = std::result::Result<T, String>;

pub(super) struct Manifest {
    pub(super) dir: PathBuf,
    document: DocumentMut,
}

/// One entry of a table of dependencies.
pub(super) struct Dependency {
    /// As it is spelled in the manifest.
    pub(super) key: String,
    pub(super) package: String,
    pub(super) path: Option<PathBuf>,
    pub(super) is_optional: bool,
    pub(super) features: Vec<String>,
}

fn strings(list: Option<&Item>) -> impl Iterator<Item = String> {
    list.and_then(Item::as_array)
        .into_iter()
        .flatten()
        .filter_map(|value| Some(value.as_str()?.to_owned()))
}

impl Manifest {
    pub(super) fn read(dir: &Path) -> Result<Self> {
        let file = dir.join("Cargo.toml");
        let failed =
            |error: &dyn std::fmt::Display| format!("cannot read {}: {error}", file.display());
        let text = fs::read_to_string(&file).map_err(|error| failed(&error))?;
        Ok(Self {
            dir: dir.canonicalize().map_err(|error| failed(&error))?,
            document: text.parse().map_err(|error| failed(&error))?,
        })
    }

    fn at(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    fn workspace(&self) -> Result<Self> {
        let found = self
            .dir
            .ancestors()
            .filter_map(|dir| Self::read(dir).ok())
            .find(|manifest| manifest.at(&["workspace"]).is_some());
        found.ok_or_else(|| {
            format!("{} inherits from a workspace, and is in none", self.dir.display())
        })
    }

    /// A field of the package, which can be inherited.
    pub(super) fn field(&self, name: &str) -> Result<Option<String>> {
        let text = |item: Option<&Item>| Some(item?.as_str()?.to_owned());
        Ok(match self.at(&["package", name]) {
            Some(item) if item.get("workspace").is_some() => {
                text(self.workspace()?.at(&["workspace", "package", name]))
            }
            item => text(item),
        })
    }

    /// The library's root file, from the package's folder.
    pub(super) fn root(&self) -> &str {
        self.at(&["lib", "path"]).and_then(Item::as_str).unwrap_or("src/lib.rs")
    }

    /// Whether building it runs code on the host.
    pub(super) fn needs_host(&self) -> bool {
        let script = self.at(&["package", "build"]).map_or_else(
            || self.dir.join("build.rs").exists(),
            |build| build.as_bool() != Some(false),
        );
        script || self.at(&["lib", "proc-macro"]).and_then(Item::as_bool) == Some(true)
    }

    pub(super) fn dependencies(&self, table: &str) -> Result<Vec<Dependency>> {
        let entries = self
            .at(&[table])
            .and_then(Item::as_table_like)
            .into_iter()
            .flat_map(|table| table.iter());
        let dependency = |(key, own): (&str, &Item)| {
            let workspace = own.get("workspace").map(|_| self.workspace()).transpose()?;
            let inherited = workspace
                .as_ref()
                .and_then(|workspace| workspace.at(&["workspace", "dependencies", key]));
            let (entry, dir) = (inherited.unwrap_or(own), &workspace.as_ref().unwrap_or(self).dir);
            let text = |name: &str| entry.get(name).and_then(Item::as_str);
            let has_defaults = entry.get("default-features").and_then(Item::as_bool) != Some(false);
            let features = strings(entry.get("features")).chain(strings(own.get("features")));
            Ok(Dependency {
                key: key.to_owned(),
                package: text("package").unwrap_or(key).to_owned(),
                path: text("path").map(|path| dir.join(path)),
                is_optional: own.get("optional").and_then(Item::as_bool) == Some(true),
                features: features.chain(has_defaults.then(|| "default".to_owned())).collect(),
            })
        };
        entries.map(dependency).collect()
    }

    /// These features, and all that they turn on. That includes entries such as `dep:name` and `name/feature`.
    pub(super) fn enabled(&self, mut pending: Vec<String>) -> BTreeSet<String> {
        let mut enabled = BTreeSet::new();
        while let Some(feature) = pending.pop() {
            if !HOSTED_FEATURES.contains(&&*feature) && enabled.insert(feature.clone()) {
                pending.extend(strings(self.at(&["features", &feature])));
            }
        }
        enabled
    }
}
