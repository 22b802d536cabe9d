//! What only a package's manifest tells: the conditions on its dependencies, and what its features enable.

use super::Result;
use std::fs;
use std::path::{Path, PathBuf};
use toml_edit::{Document, Item};

pub(super) struct Manifest {
    dir: PathBuf,
    document: Document<String>,
}

fn entries(table: Option<&Item>) -> impl Iterator<Item = (&str, &Item)> {
    table.and_then(Item::as_table_like).into_iter().flat_map(|table| table.iter())
}

impl Manifest {
    /// The nearest manifest above a source file.
    pub(super) fn above(file: &Path) -> Result<Self> {
        let read =
            |dir: &Path| Some((dir.to_owned(), fs::read_to_string(dir.join("Cargo.toml")).ok()?));
        let (dir, text) = (file.ancestors().find_map(read))
            .ok_or_else(|| format!("{} is in no package", file.display()))?;
        let document =
            Document::parse(text).map_err(|error| format!("{}: {error}", dir.display()))?;
        Ok(Self { dir, document })
    }

    pub(super) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Each dependency of one kind, such as `build-dependencies`: the header of its table, its key and its settings.
    fn dependencies<'a>(
        &'a self,
        kind: &'a str,
    ) -> impl Iterator<Item = (String, &'a str, &'a Item)> {
        let targets = entries(self.document.get("target"));
        let targets = targets.map(move |(condition, tables)| {
            (format!("target.{condition:?}.{kind}"), tables.get(kind))
        });
        let tables = [(kind.to_owned(), self.document.get(kind))].into_iter().chain(targets);
        tables.flat_map(|(header, table)| {
            entries(table).map(move |(key, item)| (header.clone(), key, item))
        })
    }

    /// The headers of the tables that have a dependency. A crate has its key for a name, unless its library has another.
    pub(super) fn tables_with(&self, kind: &str, name: &str, package: &str) -> Vec<String> {
        let own = self
            .dependencies(kind)
            .filter(|(_, key, _)| key.replace('-', "_") == name || *key == package);
        let mut headers: Vec<_> = own.map(|(header, ..)| header).collect();
        headers.dedup();
        if headers.is_empty() { vec![kind.to_owned()] } else { headers }
    }

    fn optional(&self) -> impl Iterator<Item = &str> {
        let is_optional = |item: &Item| item.get("optional").and_then(Item::as_bool) == Some(true);
        self.dependencies("dependencies")
            .filter(move |(.., item)| is_optional(item))
            .map(|(_, key, _)| key)
    }

    /// The keys of the dependencies that a feature enables.
    fn enabled_by(&self, feature: &str) -> impl Iterator<Item = &str> {
        let list = self.document.get("features").and_then(|table| table.get(feature)?.as_array());
        let entries = list.into_iter().flatten().filter_map(|entry| entry.as_str());
        entries.filter_map(|entry| entry.trim_start_matches("dep:").split('/').next())
    }

    /// The features, and the optional dependencies that none of those has taken over.
    pub(super) fn features(&self) -> impl Iterator<Item = &str> {
        let declared = || entries(self.document.get("features")).map(|(name, _)| name);
        let is_free =
            move |key: &&str| !declared().any(|name| self.enabled_by(name).any(|own| own == *key));
        declared().chain(self.optional().filter(is_free))
    }

    /// The keys of the optional dependencies that `some` of the `enabled` features bring in, and no others do.
    pub(super) fn only_enabled_by(&self, some: &[&str], enabled: &[&str]) -> Vec<&str> {
        let is_brought = |key: &str, by_those: bool| {
            let mut features = enabled.iter().filter(|name| some.contains(name) == by_those);
            features.any(|name| self.enabled_by(name).any(|own| own == key))
        };
        self.optional().filter(|key| is_brought(key, true) && !is_brought(key, false)).collect()
    }
}
