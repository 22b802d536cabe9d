//! `#[device] mod`: a unit whose whole text goes to the GPU.
//!
//! On the host the module loses the standard prelude and gets `core`'s, so a name that the GPU
//! would not have fails at `cargo build`.

use crate::grouping::Grouping;
use crate::hygiene::Hygiene;
use crate::portable::{Check, Errors, Remainders};
use crate::unit::{self, Unit};
use crate::{capture, crates, derive, function, imports, lookup, recursion};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, DeriveInput, Item, ItemMod, Path, Token, Visibility, parse_quote};

/// Refuses paths that leave the module other than by an import, and opens up what is restricted.
#[derive(Default)]
struct Isolate(Errors);

impl VisitMut for Isolate {
    fn visit_path_mut(&mut self, path: &mut Path) {
        let first = &path.segments[0].ident;
        if first == "super" || first == "crate" || (path.leading_colon.is_some() && first != "core")
        {
            self.0.add(path, "in a device module, import this with `use` at the top of the module");
        }
        visit_mut::visit_path_mut(self, path);
    }

    fn visit_expr_path_mut(&mut self, expr: &mut syn::ExprPath) {
        match &mut expr.qself {
            // In `<T>::NAME`, the colons do not start a path.
            Some(own) if own.position == 0 => {
                self.visit_qself_mut(own);
                expr.path.segments.iter_mut().for_each(|part| self.visit_path_segment_mut(part));
            }
            _ => visit_mut::visit_expr_path_mut(self, expr),
        }
    }

    fn visit_item_use_mut(&mut self, item: &mut syn::ItemUse) {
        if matches!(&item.tree, syn::UseTree::Path(path) if path.ident == "super" || path.ident == "crate")
        {
            self.0
                .add(item, "in a device module, imports from outside go at the top of the module");
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        crate::portable::edit_arguments(mac, |arguments| {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument))
        });
    }

    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        // Editing a comment should not recompile a kernel.
        if attribute.path().is_ident("doc") {
            attribute.meta = parse_quote!(doc = "");
        }
    }

    fn visit_visibility_mut(&mut self, vis: &mut Visibility) {
        if let Visibility::Restricted(restricted) = vis {
            let is_private = restricted.path.is_ident("self");
            *vis = if is_private {
                Visibility::Inherited
            } else {
                Visibility::Public(restricted.pub_token)
            };
        }
    }
}

/// Takes one of our derives out of the attributes, and says whether it was there.
fn take_derive(attributes: &mut [Attribute], name: &str) -> syn::Result<bool> {
    let mut found = false;
    for attribute in attributes.iter_mut().filter(|attribute| attribute.path().is_ident("derive")) {
        let derives = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated)?;
        let is_ours = |path: &&Path| path.segments.last().is_some_and(|last| last.ident == name);
        let (ours, others): (Vec<_>, Vec<_>) = derives.iter().partition(is_ours);
        found |= !ours.is_empty();
        attribute.meta = parse_quote!(derive(#(#others),*));
    }
    Ok(found)
}

/// The pieces of the expansion.
#[derive(Default)]
struct Parts {
    host: TokenStream,
    gpu: TokenStream,
    /// Host impls that need `__UNIT`.
    impls: TokenStream,
}

impl Parts {
    fn add(
        &mut self,
        mut item: Item,
        recursive: &recursion::Names,
        hygiene: &mut Hygiene,
    ) -> syn::Result<()> {
        if let Item::Struct(syn::ItemStruct { attrs, .. })
        | Item::Enum(syn::ItemEnum { attrs, .. }) = &mut item
        {
            let (is_value, is_capture) =
                (take_derive(attrs, "DeviceValue")?, take_derive(attrs, "Capture")?);
            let declaration: DeriveInput = parse_quote!(#item);
            if is_value {
                self.impls.extend(derive::value_on_host(&declaration)?);
                self.gpu.extend(derive::value_on_gpu(&declaration));
            }
            if is_capture {
                let [host, gpu] = capture::impls(&declaration)?;
                self.impls.extend(host);
                self.gpu.extend(gpu);
            }
            let is_opened = |vis: &Visibility| matches!(vis, Visibility::Restricted(to) if !to.path.is_ident("self"));
            self.impls.extend(derive::describe(&declaration, is_opened));
            self.gpu.extend(derive::offsets_on_gpu(&declaration));
        }
        if let Item::Fn(function) = &item
            && !matches!(function.vis, Visibility::Inherited)
        {
            let [declaration, impls] = function::marker(function);
            self.host.extend(declaration);
            self.impls.extend(impls);
        }
        let mut host = item.clone();
        recursion::count_calls(&mut host, recursive);
        host.to_tokens(&mut self.host);

        hygiene.visit_item_mut(&mut item);
        let mut isolate = Isolate::default();
        isolate.visit_item_mut(&mut item);
        isolate.0.finish()?;
        Remainders.visit_item_mut(&mut item);
        item.to_tokens(&mut self.gpu);
        Ok(())
    }
}

pub(crate) fn expand(module: ItemMod) -> syn::Result<TokenStream> {
    let ItemMod { attrs, vis, ident, content: Some((_, mut items)), .. } = module else {
        return Err(syn::Error::new_spanned(
            module,
            "a device module needs its items in braces, not in another file",
        ));
    };
    let mut check = Check::default();
    for item in items.iter_mut().filter(|item| !matches!(item, Item::ExternCrate(_))) {
        Grouping.visit_item_mut(item);
        check.visit_item_mut(item);
    }
    check.0.finish()?;
    let (guards, recursive) = (lookup::guard_types(&items)?, recursion::find(&mut items));
    let mut hygiene = Hygiene::of(&quote!(#(#items)*));
    let uses =
        items.iter().filter_map(|item| if let Item::Use(item) = item { Some(item) } else { None });
    let crates = items.iter().filter_map(|item| {
        if let Item::ExternCrate(item) = item { Some(crates::name(item).clone()) } else { None }
    });
    let known: Vec<_> = uses.flat_map(imports::names).chain(crates).collect();
    let (mut unit, mut parts) = (Unit::new(0), Parts::default());
    for item in items {
        if let Item::ExternCrate(item) = &item {
            let [host, gpu] = crates::resolve(item, &mut unit)?;
            parts.host.extend(host);
            parts.gpu.extend(gpu);
            continue;
        }
        let Item::Use(mut item) = item else {
            parts.add(item, &recursive, &mut hygiene)?;
            continue;
        };
        if !matches!(item.vis, Visibility::Inherited) {
            item.vis = parse_quote!(pub);
        }
        let [host, gpu] = imports::resolve(&item, &known, &mut unit)?;
        parts.host.extend(host);
        parts.gpu.extend(gpu);
    }

    let Parts { host, gpu, impls } = parts;
    let (support, prelude, constant) =
        (unit::support(), imports::host_prelude(), unit.constant(quote!(use ::core as std; #gpu)));
    let edition = unit::edition_check(ident.span());
    let (outer, inner): (Vec<_>, Vec<_>) =
        attrs.iter().partition(|attribute| matches!(attribute.style, syn::AttrStyle::Outer));
    Ok(quote! {
        #(#outer)*
        #[no_implicit_prelude]
        #vis mod #ident {
            #(#inner)*
            #prelude
            #host
            #guards
            #[doc(hidden)]
            #[derive(Clone, Copy, Debug)]
            pub struct __Module;
            #[doc(hidden)]
            #[allow(non_upper_case_globals, dead_code)]
            pub const __probe: __Module = __Module;
            const _: () = {
                #edition
                #constant
                #impls
                impl #support::DeviceItem for __Module { type Itself = Self; fn itself(self) -> Self { self } }
                impl #support::DeviceModule for __Module {}
                unsafe impl #support::Describe for __Module {
                    const DESC: &'static #support::Desc = __UNIT;
                }
            };
        }
    })
}
