//! `extern crate` in a device module: the description of a `no_std` crate, which has all of its source.

mod command;
mod graph;
mod hosted;
pub(crate) mod rustc;

use crate::unit::{self, Unit, argument};
use graph::Graph;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use syn::{ItemExternCrate, Visibility};

type Result<T> = std::result::Result<T, String>;

/// The crates that every kernel is built with.
const PROVIDED: [&str; 4] = ["half", "libm", "num_complex", "num_traits"];

/// The name that the crate has in the module.
pub(crate) fn name(item: &ItemExternCrate) -> &Ident {
    item.rename.as_ref().map_or(&item.ident, |(_, name)| name)
}

/// The files in a folder. Below the package's own, that is those in its subfolders too.
fn files_in(dir: &Path, is_top: bool, files: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(dir)
        .map_err(|error| format!("cannot read {}: {error}", dir.display()))?
        .flatten()
    {
        let path = entry.path();
        if path.is_dir() && path.file_name().is_some_and(|name| name != "target") && !is_top {
            files_in(&path, false, files)?;
        } else if path
            .extension()
            .is_some_and(|extension| extension == "md" || extension == "rs" && !is_top)
        {
            files.push(path);
        }
    }
    Ok(())
}

/// A package's source files, and the pages that its docs might include.
fn files_of(dir: &Path, root: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    files_in(dir, true, &mut files)?;
    files_in(root.parent().unwrap_or(dir), false, &mut files)?;
    files.sort();
    files.dedup();
    Ok(files)
}

/// A file's name within its package.
fn name_in(dir: &Path, file: &Path) -> String {
    file.strip_prefix(dir).unwrap_or(file).to_string_lossy().replace('\\', "/")
}

/// The list of each file's name and text.
fn sources(dir: &Path, files: &[PathBuf]) -> TokenStream {
    let support = unit::support();
    let entries = files.iter().map(|file| {
        let (name, path) = (name_in(dir, file), file.to_string_lossy());
        quote!(#support::list!(#support::text!(#name), #support::text!(::core::include_str!(#path))))
    });
    // Lists nest for each element, so a long one is made in parts to stay within the macros' depth.
    let entries: Vec<_> = entries.collect();
    let parts = entries.chunks(32).map(|part| quote!(#support::list!(#(#part),*)));
    quote!(#support::list!(#(#parts),*))
}

/// Why a crate cannot go to a GPU, if that is so.
fn obstacle(graph: &Graph, unit: &graph::Unit) -> Option<String> {
    let name = &unit.target.name;
    let has_script = |edge: &graph::Edge| {
        edge.extern_crate_name == "build_script_build" && graph.units[edge.index].runs_on_the_host()
    };
    if unit.is_from_a_registry() {
        (!PROVIDED.contains(&&**name)).then(|| {
            format!(
                "`{name}` cannot go to a GPU: only dependencies with a `path` can, and {}",
                PROVIDED.join(", ")
            )
        })
    } else {
        (unit.runs_on_the_host() || unit.dependencies.iter().any(has_script)).then(|| {
            format!(
                "`{name}` cannot go to a GPU, as it has a build script or is a procedural macro"
            )
        })
    }
}

/// The description of a crate, as cargo builds it for the host.
fn describe(graph: &Graph, unit: &graph::Unit) -> Result<TokenStream> {
    let (support, name) = (unit::support(), unit.target.name.replace('-', "_"));
    if let Some(obstacle) = obstacle(graph, unit) {
        return Err(obstacle);
    } else if unit.is_from_a_registry() {
        return Ok(quote!(#support::text!(#name)));
    }
    let (package, root) = (unit.package()?, &unit.target.src_path);
    if !graph.is_known
        && package
            .features
            .keys()
            .any(|feature| feature != "default" && !hosted::FEATURES.contains(&&**feature))
    {
        return Err(format!(
            "the features of `{name}` cannot be known, as cargo's command line is out of this compiler's sight: build with \
             `cargo build` or its kin, and with no RUSTC_WRAPPER that compiles in a server"
        ));
    }
    let dir = package.manifest_path.parent().unwrap_or(&package.manifest_path);
    let files = files_of(dir, root)?;
    let changes_meaning = |file: &PathBuf| {
        let is_rust = file.extension().is_some_and(|extension| extension == "rs");
        let tokens =
            fs::read_to_string(file).ok().filter(|_| is_rust).and_then(|text| text.parse().ok());
        tokens.is_some_and(hosted::changes_meaning)
    };
    let (hosted, mut features): (Vec<_>, Vec<_>) = unit
        .features
        .iter()
        .map(String::as_str)
        .partition(|feature| hosted::FEATURES.contains(feature));
    // The dependencies that only those features bring in stay behind with them.
    let mut left_out = Vec::new();
    if !hosted.is_empty() && files.iter().any(changes_meaning) {
        features.extend(&hosted);
    } else {
        let entries = hosted.iter().filter_map(|feature| package.features.get(*feature)).flatten();
        let keys = entries.filter_map(|entry| entry.trim_start_matches("dep:").split('/').next());
        left_out.extend(keys.map(|key| key.replace('-', "_")));
    }
    let mut dependencies = Vec::new();
    for graph::Edge { index, extern_crate_name: name } in &unit.dependencies {
        if !(left_out.contains(name) && obstacle(graph, &graph.units[*index]).is_some()) {
            let described = describe(graph, &graph.units[*index])?;
            dependencies.push(quote!(#support::list!(#support::text!(#name), #described)));
        }
    }
    let rustc::Checks { overflow, debug_assertions } = graph.checks(unit);
    let texts = [&name, &unit.target.edition, &name_in(dir, root), &features.join(" ")];
    let (texts, sources) = (texts.map(|text| quote!(#support::text!(#text))), sources(dir, &files));
    let manifest = package.manifest_path.to_string_lossy();
    Ok(quote!({
        // Cargo rebuilds this crate when a file that it includes has changed.
        const _: &[::core::primitive::u8] = ::core::include_bytes!(#manifest);
        #support::list!(
            #support::CRATE,
            #(#texts,)*
            #support::number!(#support::flags(#overflow, #debug_assertions)),
            #sources,
            #support::list!(#(#dependencies),*)
        )
    }))
}

fn find(name: &Ident) -> Result<TokenStream> {
    static GRAPH: OnceLock<Result<Graph>> = OnceLock::new();
    let (flags, support) = (rustc::Flags::own(), unit::support());
    if !flags.is_compiler {
        return Ok(quote!(#support::text!("")));
    }
    let graph = GRAPH.get_or_init(|| Graph::of(&flags)).as_ref()?;
    let edges = graph.own.iter().flat_map(|&own| &graph.units[own].dependencies);
    let named = edges.filter(|edge| *name == edge.extern_crate_name);
    let mut indices: Vec<_> = named.map(|edge| edge.index).collect();
    indices.sort_unstable();
    indices.dedup();
    let mut all = indices.into_iter().map(|index| describe(graph, &graph.units[index]));
    let first =
        all.next().ok_or_else(|| format!("`{name}` is not among this crate's dependencies"))??;
    if all.any(|other| other.map(|other| other.to_string()) != Ok(first.to_string())) {
        return Err(format!(
            "cargo builds `{name}` in two ways, for a build script and for the program, and this could be either: give it \
             the same features and checks in both"
        ));
    }
    Ok(first)
}

/// The host's and the GPU's version of the item.
pub(crate) fn resolve(item: &ItemExternCrate, unit: &mut Unit) -> syn::Result<[TokenStream; 2]> {
    let described =
        find(&item.ident).map_err(|message| syn::Error::new_spanned(&item.ident, message))?;
    let (support, name) = (unit::support(), name(item));
    let marker = format_ident!("__Crate_{name}");
    let target = argument(unit.add(quote! {{
        #[allow(non_camel_case_types)]
        struct #marker;
        unsafe impl #support::Describe for #marker {
            const DESC: &'static #support::Desc = #described;
        }
        #marker
    }}));
    let vis = (!matches!(item.vis, Visibility::Inherited)).then(|| quote!(pub));
    Ok([quote!(#item), quote!(#vis extern crate #target as #name;)])
}
