//! Checks that each crate's modules use only those before them, in the order that the architecture page gives.

use anyhow::{Context, Result, ensure};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use regex::Regex;
use std::fs;
use std::path::{Path, PathBuf};

const PAGE: &str = "docs/architecture.md";

/// Adds each name that `tokens` take from the crate's root. They are in a module that is `depth` below the root.
fn root_names(tokens: TokenStream, depth: usize, found: &mut Vec<String>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let word = |index: usize| tokens.get(index).map(TokenTree::to_string).unwrap_or_default();
    let is = |index: usize, name: &str| matches!(tokens.get(index), Some(TokenTree::Ident(own)) if own == name);
    for (index, token) in tokens.iter().enumerate() {
        let supers = (index..).step_by(3).take_while(|&index| is(index, "super")).count();
        let steps = if is(index, "crate") { 1 } else { usize::from(supers == depth) * supers };
        match (token, tokens.get(index + 3 * steps)) {
            (TokenTree::Group(_), _) if is(index.wrapping_sub(1), "tests") => {}
            (TokenTree::Group(group), _) => root_names(
                group.stream(),
                depth + usize::from(is(index.wrapping_sub(2), "mod")),
                found,
            ),
            // A `$crate` path belongs to the place where its macro is expanded.
            _ if steps == 0 || word(index + 1) != ":" || word(index.wrapping_sub(1)) == "$" => {}
            (_, Some(TokenTree::Group(list))) if list.delimiter() == Delimiter::Brace => {
                let items: Vec<_> =
                    list.stream().into_iter().map(|item| item.to_string()).collect();
                found.extend(
                    items.split(|item| item == ",").filter_map(|item| item.first().cloned()),
                );
            }
            _ => found.push(word(index + 3 * steps)),
        }
    }
}

/// The Rust files at or under a path, each with its module's depth.
fn sources(path: PathBuf, depth: usize) -> Result<Vec<(PathBuf, usize)>> {
    if !path.is_dir() {
        let depth = depth - usize::from(path.ends_with("mod.rs"));
        let is_source =
            path.extension().is_some_and(|own| own == "rs") && !path.ends_with("tests.rs");
        return Ok(is_source.then_some((path, depth)).into_iter().collect());
    }
    let nested = fs::read_dir(path)?.map(|entry| sources(entry?.path(), depth + 1));
    Ok(nested.collect::<Result<Vec<_>>>()?.concat())
}

/// Each way in which the crate with these sources breaks `order`.
fn faults(src: &Path, order: &[&str]) -> Result<Vec<String>> {
    let (mut faults, mut below) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(src)? {
        let name = entry?.file_name().to_string_lossy().replace(".rs", "");
        if name != "lib" && !order.contains(&&*name) {
            faults.push(format!("{}: `{name}` is not in {PAGE}", src.display()));
        }
    }
    // An exported macro is named through the root, and belongs to the module that defines it.
    let exported = Regex::new(r"#\[macro_export\]\s*macro_rules! (\w+)")?;
    for &module in order {
        let file = src.join(module).with_extension("rs");
        let mut used = Vec::new();
        below.push(module.to_owned());
        for (path, depth) in sources(if file.exists() { file } else { src.join(module) }, 1)? {
            let (text, mut names) = (fs::read_to_string(&path)?, Vec::new());
            below.extend(exported.captures_iter(&text).map(|found| found[1].to_owned()));
            root_names(text.parse().ok().context("a file is not Rust")?, depth, &mut names);
            used.extend(names.into_iter().map(|name| (path.clone(), name)));
        }
        for (path, name) in used.into_iter().filter(|(_, name)| !below.contains(name)) {
            faults.push(format!("{}: `{name}` is not a module below `{module}`", path.display()));
        }
    }
    Ok(faults)
}

pub(crate) fn run() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let (page, mut all) = (fs::read_to_string(root.join(PAGE))?, Vec::new());
    // Each list has a line with the crate's folder, and then a table whose first column has the modules.
    let (list, name) =
        (Regex::new(r"(?m)^### `(\S+/src)`\n\n((?:\|.*\n)+)")?, Regex::new(r"`(\w+)`")?);
    for list in list.captures_iter(&page) {
        let cells = list[2].lines().filter_map(|row| row.split('|').nth(1));
        let order: Vec<_> = cells
            .flat_map(|cell| name.captures_iter(cell))
            .map(|found| found.extract::<1>().1[0])
            .collect();
        all.push(faults(&root.join(&list[1]), &order)?);
    }
    ensure!(!all.is_empty(), "{PAGE} lists no crate's modules");
    ensure!(all.iter().all(Vec::is_empty), "{}", all.concat().join("\n"));
    println!("the modules of {} crates use only those below them", all.len());
    Ok(())
}

#[test]
fn uses_from_above_or_through_the_root_and_unlisted_modules_are_found() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("b")).unwrap();
    for (file, text) in [
        ("a.rs", "use crate::{Thing, b::X}; mod tests { use crate::c; } // crate::c"),
        ("b/mod.rs", "use crate::a::Y; pub(crate) fn f() { super::c::g() }"),
        ("b/x.rs", "use super::Z; use super::super::{a, c};"),
        ("c.rs", "use crate::{a, b};"),
        ("d.rs", ""),
    ] {
        fs::write(dir.path().join(file), text).unwrap();
    }
    let found = faults(dir.path(), &["a", "b", "c"]).unwrap();
    let names: Vec<_> = found.iter().filter_map(|fault| fault.split('`').nth(1)).collect();
    assert_eq!(names, ["d", "Thing", "b", "c", "c"]);
}
