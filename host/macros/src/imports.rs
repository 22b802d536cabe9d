//! The `use` items of a device module. What they name must itself be able to go to the GPU.

use crate::crates;
use crate::paths::{is_capitalised, is_constant};
use crate::unit::{self, Unit};
use proc_macro2::{Ident, TokenStream};
use quote::quote;
use syn::{ItemUse, UseTree};

/// Crates that kernels have too.
const SHARED_CRATES: [&str; 6] = ["core", "std", "warpiter", "half", "num_complex", "num_traits"];

/// One leaf of a `use` tree.
struct Import {
    path: Vec<Ident>,
    /// The name that it gets, or `None` for a glob.
    name: Option<Ident>,
}

fn flatten(tree: &UseTree, mut path: Vec<Ident>, imports: &mut Vec<Import>) {
    let (last, rename) = match tree {
        UseTree::Path(step) => {
            path.push(step.ident.clone());
            return flatten(&step.tree, path, imports);
        }
        UseTree::Group(group) => {
            return group.items.iter().for_each(|tree| flatten(tree, path.clone(), imports));
        }
        UseTree::Glob(_) => return imports.push(Import { path, name: None }),
        UseTree::Name(leaf) => (&leaf.ident, None),
        UseTree::Rename(leaf) => (&leaf.ident, Some(&leaf.rename)),
    };
    path.extend((last != "self").then(|| last.clone()));
    imports.push(Import { name: rename.or(path.last()).cloned(), path });
}

fn leaves(item: &ItemUse) -> Vec<Import> {
    let mut imports = Vec::new();
    flatten(&item.tree, Vec::new(), &mut imports);
    imports.retain(|import| !import.path.is_empty());
    imports
}

/// The names by which later imports can go on from this one.
pub(crate) fn names(item: &ItemUse) -> impl Iterator<Item = Ident> {
    leaves(item).into_iter().filter(|import| import.path.len() > 1).filter_map(|import| import.name)
}

/// The imports that every device module starts with on the host, in place of the usual prelude.
pub(crate) fn host_prelude() -> TokenStream {
    let root = unit::root();
    quote! {
        #[allow(unused_imports)]
        use {::core::{self, self as std, prelude::rust_2021::*}, #root::{self as warpiter, __private::println, half, num_complex, num_traits}};
    }
}

/// The host's and the GPU's version of a `use` item. `known` has the names that others import.
pub(crate) fn resolve(
    item: &ItemUse,
    known: &[Ident],
    unit: &mut Unit,
) -> syn::Result<[TokenStream; 2]> {
    let (mut host, mut gpu) = (TokenStream::new(), TokenStream::new());
    let (attributes, vis) = (&item.attrs, &item.vis);
    for Import { path, name } in leaves(item) {
        let end = name.as_ref().map_or(quote!(::*), |name| quote!(as #name));
        let first = &path[0];
        let is_shared = SHARED_CRATES.iter().any(|name| first == name);
        if is_shared && path.len() == 1 && name.as_ref() == Some(first) {
            continue;
        }
        if is_shared || first == "self" || known.contains(first) || is_capitalised(first) {
            host.extend(quote!(#(#attributes)* #vis use #(#path)::* #end;));
            gpu.extend(quote!(#vis use #(#path)::* #end;));
            continue;
        }
        let is_relative = |name: &Ident| name == "super" || name == "crate";
        let colons = (!is_relative(first)).then(|| quote!(::));
        host.extend(quote!(#(#attributes)* #vis use #colons #(#path)::* #end;));

        if crates::is_no_std(first) {
            let (alias, rest) = (unit.alias(crates::item(first, &[])?, first.span()), &path[1..]);
            gpu.extend(quote!(#vis use self::#alias #(::#rest)* #end;));
            continue;
        }
        // Up to the first capital, the path names a device module or function.
        let modules = path.iter().position(is_capitalised).unwrap_or(path.len());
        let is_lone_type = path[..modules].iter().all(is_relative);
        if is_lone_type && path.get(modules).is_none_or(is_constant) {
            let message = "a device module can import only `core`, `no_std` crates, warpiter's device API, and other `#[device]` items and device values, by name";
            return Err(syn::Error::new_spanned(item, message));
        }
        let (start, rest) = path.split_at(modules + usize::from(is_lone_type));
        let (target, span) = (quote!(#colons #(#start)::*), start[start.len() - 1].span());
        let alias = unit.alias(
            if is_lone_type { unit::type_at(&target, span) } else { unit::item_at(&target, span) },
            span,
        );
        gpu.extend(quote!(#vis use self::#alias #(::#rest)* #end;));
    }
    Ok([host, gpu])
}
