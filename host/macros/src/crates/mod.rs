//! The `no_std` crates that device code can name.

mod command;
mod describe;
mod graph;
mod hosted;
mod manifest;
pub(crate) mod rustc;
mod sources;

use crate::unit::{self, Unit, argument};
use graph::Graph;
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeMap;
use std::fs;
use std::sync::{LazyLock, Mutex, PoisonError};
use syn::{ItemExternCrate, Visibility};

type Result<T> = std::result::Result<T, String>;

static FLAGS: LazyLock<rustc::Flags> = LazyLock::new(rustc::Flags::own);
static GRAPH: LazyLock<Result<Graph>> = LazyLock::new(|| Graph::of(&FLAGS));

/// The name that the crate has in the module.
pub(crate) fn name(item: &ItemExternCrate) -> &Ident {
    item.rename.as_ref().map_or(&item.ident, |(_, name)| name)
}

/// Whether `name` is a dependency that goes to a GPU whole. One that uses warpiter sends only its device items.
pub(crate) fn is_no_std(name: &Ident) -> bool {
    let name = name.to_string();
    let is_plain = |graph: &Graph, index: usize| {
        let root = fs::read_to_string(&graph.units[index].target.src_path).unwrap_or_default();
        let is_declared =
            |line: &str| !line.trim_start().starts_with("//") && line.contains("no_std");
        root.lines().any(is_declared) && !graph.reaches(index, "warpiter_device")
    };
    FLAGS.externs.contains(&name)
        && name != "warpiter"
        && GRAPH
            .as_ref()
            .is_ok_and(|graph| graph.named(&name).into_iter().any(|index| is_plain(graph, index)))
}

fn find(name: &str) -> Result<String> {
    let graph = GRAPH.as_ref()?;
    let mut all = graph.named(name).into_iter().map(|index| describe::library(graph, index));
    let first =
        all.next().ok_or_else(|| format!("`{name}` is not among this crate's dependencies"))??;
    if all.any(|other| other.as_ref() != Ok(&first)) {
        return Err(format!(
            "cargo builds `{name}` in two ways, for a build script and for the program, and this could be either: give it \
             the same features and checks in both"
        ));
    }
    Ok(first)
}

/// An expression whose type describes the dependency `name`, or what is at the path `rest` in it.
pub(crate) fn item(name: &Ident, rest: &[&Ident]) -> syn::Result<TokenStream> {
    // Tokens do not outlive one expansion, so the descriptions are kept as text.
    static FOUND: Mutex<BTreeMap<String, Result<String>>> = Mutex::new(BTreeMap::new());
    let support = unit::support();
    let described = if FLAGS.is_compiler {
        let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
        let text = found.entry(name.to_string()).or_insert_with_key(|name| find(name));
        text.as_ref().map_err(|message| syn::Error::new_spanned(name, message))?.parse()?
    } else {
        quote!(#support::text!(""))
    };
    let template = rest.iter().fold("$0".to_owned(), |path, part| format!("{path}::{part}"));
    Ok(quote! {{
        struct __InCrate;
        unsafe impl #support::Describe for __InCrate {
            const DESC: &'static #support::Desc = #support::named!(#template, #described);
        }
        __InCrate
    }})
}

/// The host's and the GPU's version of the item.
pub(crate) fn resolve(item: &ItemExternCrate, unit: &mut Unit) -> syn::Result<[TokenStream; 2]> {
    let (target, name) = (argument(unit.add(self::item(&item.ident, &[])?)), name(item));
    let vis = (!matches!(item.vis, Visibility::Inherited)).then(|| quote!(pub));
    Ok([item.to_token_stream(), quote!(#vis use #target as #name;)])
}
