//! `extern crate` in a device module: the description of a `no_std` crate, which has all of its source.

mod manifest;

use crate::unit::{self, Unit, argument};
use manifest::{Dependency, Manifest, Result};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::path::{Path, PathBuf};
use std::{env, fs};
use syn::{ItemExternCrate, Visibility};

/// The packages that every kernel is built with.
const PROVIDED: [&str; 4] = ["half", "libm", "num-complex", "num-traits"];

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

/// The list of each source file's name and text, and of the pages that its docs might include.
fn sources(manifest: &Manifest) -> Result<TokenStream> {
    let (support, mut files) = (unit::support(), Vec::new());
    files_in(&manifest.dir, true, &mut files)?;
    files_in(
        manifest.dir.join(manifest.root()).parent().unwrap_or(&manifest.dir),
        false,
        &mut files,
    )?;
    files.sort();
    files.dedup();
    let entries = files.iter().map(|file| {
        let (name, path) = (file.strip_prefix(&manifest.dir).unwrap_or(file).to_string_lossy().replace('\\', "/"), file.to_string_lossy());
        quote!(#support::list!(#support::text!(#name), #support::text!(::core::include_str!(#path))))
    });
    // Lists nest for each element, so a long one is made in parts to stay within the macros' depth.
    let entries: Vec<_> = entries.collect();
    let parts = entries.chunks(32).map(|part| quote!(#support::list!(#(#part),*)));
    Ok(quote!(#support::list!(#(#parts),*)))
}

/// The description of a dependency. `__FLAGS` is in scope.
fn describe(Dependency { package, path, features, .. }: Dependency) -> Result<TokenStream> {
    let (support, name) = (unit::support(), package.replace('-', "_"));
    let Some(path) = path else {
        return if PROVIDED.contains(&&*package) {
            Ok(quote!(#support::text!(#name)))
        } else {
            Err(format!(
                "`{package}` cannot go to a GPU: only dependencies with a `path` can, and {}",
                PROVIDED.join(", ")
            ))
        };
    };
    let manifest = Manifest::read(&path)?;
    if manifest.needs_host() {
        return Err(format!(
            "`{package}` cannot go to a GPU, as it has a build script or is a procedural macro"
        ));
    }
    let (enabled, mut dependencies) = (manifest.enabled(features), Vec::new());
    for mut dependency in manifest.dependencies("dependencies")? {
        let (key, name) = (dependency.key.clone(), dependency.key.replace('-', "_"));
        let turns_on =
            |entry: &String| entry.trim_start_matches("dep:").split('/').next() == Some(&key);
        if !dependency.is_optional || enabled.iter().any(turns_on) {
            let passed = enabled.iter().filter_map(|entry| {
                entry.strip_prefix(&key)?.trim_start_matches('?').strip_prefix('/')
            });
            dependency.features.extend(passed.map(str::to_owned));
            let described = describe(dependency)?;
            dependencies.push(quote!(#support::list!(#support::text!(#name), #described)));
        }
    }
    let features = enabled
        .iter()
        .filter(|entry| !entry.contains([':', '/']))
        .cloned()
        .collect::<Vec<_>>()
        .join(" ");
    let (edition, root, sources) =
        (manifest.field("edition")?.unwrap_or("2015".into()), manifest.root(), sources(&manifest)?);
    let texts = [&name, &edition, root, &features].map(|text| quote!(#support::text!(#text)));
    Ok(
        quote!(#support::list!(#support::CRATE, #(#texts,)* __FLAGS, #sources, #support::list!(#(#dependencies),*))),
    )
}

fn find(name: &Ident) -> Result<TokenStream> {
    let dir =
        env::var_os("CARGO_MANIFEST_DIR").ok_or("only cargo can say where a crate's source is")?;
    let manifest = Manifest::read(dir.as_ref())?;
    let all = manifest
        .dependencies("dependencies")?
        .into_iter()
        .chain(manifest.dependencies("dev-dependencies")?);
    let mut named = all.filter(|dependency| *name == dependency.key.replace('-', "_"));
    describe(named.next().ok_or_else(|| {
        format!("`{name}` is not among this package's dependencies or dev-dependencies")
    })?)
}

/// The host's and the GPU's version of the item.
pub(crate) fn resolve(item: &ItemExternCrate, unit: &mut Unit) -> syn::Result<[TokenStream; 2]> {
    let described =
        find(&item.ident).map_err(|message| syn::Error::new_spanned(&item.ident, message))?;
    let (support, checks, name) = (unit::support(), unit::overflow_checks(), name(item));
    let marker = format_ident!("__Crate_{name}");
    let target = argument(unit.add(quote! {{
        #[allow(non_camel_case_types)]
        struct #marker;
        const __FLAGS: &#support::Desc = #support::number!(#support::flags(#checks, ::core::cfg!(debug_assertions)));
        unsafe impl #support::Describe for #marker {
            const DESC: &'static #support::Desc = #described;
        }
        #marker
    }}));
    let vis = (!matches!(item.vis, Visibility::Inherited)).then(|| quote!(pub));
    Ok([quote!(#item), quote!(#vis extern crate #target as #name;)])
}
