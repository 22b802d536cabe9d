//! Refuses an inherent method outside a device module that would hide one of its type's other methods.
//!
//! The module reserves each name that a trait gives the type, by a constant that nothing else can see. A second
//! definition of the name is then a compile error.

use super::prelude;
use crate::portable::Errors;
use crate::unit::support;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use std::collections::BTreeSet;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Generics, ImplItem, Item, ItemImpl, Path, Token, TraitItem, Type, Visibility,
};

type Names = BTreeSet<Ident>;

fn last_name(path: &Path) -> &Ident {
    &path.segments[path.segments.len() - 1].ident
}

fn names_in_prelude(owner: Option<&str>) -> impl Iterator<Item = Ident> {
    prelude::methods_of(owner).map(|name| Ident::new(name, Span::call_site()))
}

fn name_of(item: &ImplItem) -> Option<&Ident> {
    match item {
        ImplItem::Fn(function) => Some(&function.sig.ident),
        ImplItem::Const(constant) => Some(&constant.ident),
        _ => None,
    }
}

/// Whether the impl is for the type with this name, or for every type.
fn is_for(block: &ItemImpl, name: &Ident) -> bool {
    let mut ty = &*block.self_ty;
    while let Type::Reference(reference) = ty {
        ty = &reference.elem;
    }
    let Type::Path(ty) = ty else { return false };
    last_name(&ty.path) == name
        || block.generics.type_params().any(|param| ty.path.is_ident(&param.ident))
}

/// The names that traits give the type.
fn names_from_traits(name: &Ident, attributes: &[Attribute], items: &[Item]) -> Names {
    let (mut names, mut traits) = (Names::new(), Vec::new());
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("derive")) {
        let derives = attribute.parse_args_with(Punctuated::<Path, Token![,]>::parse_terminated);
        traits.extend(derives.iter().flatten().map(|path| last_name(path).clone()));
    }
    for item in items {
        let Item::Impl(block @ ItemImpl { trait_: Some((_, path, _)), .. }) = item else {
            continue;
        };
        let is_source = path.to_token_stream().into_iter().any(|token| *name == token.to_string());
        if is_for(block, name) {
            names.extend(block.items.iter().filter_map(name_of).cloned());
            traits.push(last_name(path).clone());
        } else if is_source && last_name(path).to_string().ends_with("From") {
            traits.push(last_name(path).clone());
        }
    }
    for owner in &traits {
        names.extend(names_in_prelude(Some(&owner.to_string())));
        for item in items {
            let Item::Trait(declared) = item else { continue };
            names.extend(declared.items.iter().filter(|_| declared.ident == *owner).filter_map(
                |item| match item {
                    TraitItem::Fn(function) => Some(function.sig.ident.clone()),
                    TraitItem::Const(constant) => Some(constant.ident.clone()),
                    _ => None,
                },
            ));
        }
    }
    names
}

/// Collects the names of the methods that are called.
struct Called(Names);

impl VisitMut for Called {
    fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
        self.0.insert(call.method.clone());
        visit_mut::visit_expr_method_call_mut(self, call);
    }
}

fn guard_type(
    (name, generics, attributes): (&Ident, &Generics, &[Attribute]),
    items: &[Item],
    errors: &mut Errors,
) -> TokenStream {
    let (support, mut reserved) = (support(), names_from_traits(name, attributes, items));
    let inherent: Vec<_> = (items.iter())
        .filter_map(|item| if let Item::Impl(block) = item { Some(block) } else { None })
        .filter(|block| block.trait_.is_none() && is_for(block, name))
        .flat_map(|block| &block.items)
        .collect();
    let declared: Names = inherent.iter().copied().filter_map(name_of).cloned().collect();
    let (parameters, own, clause) = generics.split_for_impl();
    let (has_target, mut facts) = (reserved.iter().any(|name| name == "deref"), TokenStream::new());
    for item in &inherent {
        if let ImplItem::Fn(function) = item
            && matches!(function.vis, Visibility::Restricted(_))
            && (reserved.contains(&function.sig.ident)
                || has_target && function.sig.receiver().is_some())
        {
            let message = "where this is out of sight its name may mean a method of a trait or of the type's `Deref` \
                           target, but a GPU always sees it: make it `pub` or private";
            errors.add(&function.sig.ident, message);
        }
    }
    // The target's methods are not known here. Ops check their own calls against these facts.
    if has_target {
        let hashes = reserved.union(&declared).map(super::hash);
        facts.extend(hashes.map(|hash| quote!(impl #parameters #support::methods::Declares<#hash> for #name #own #clause {})));
        facts.extend(
            quote!(impl #parameters #support::methods::DerefsInModule for #name #own #clause {}),
        );
        let mut called = Called(Names::new());
        items.iter().for_each(|item| called.visit_item_mut(&mut item.clone()));
        reserved.extend(called.0.into_iter().chain(names_in_prelude(None)));
    }
    let reserved = reserved.difference(&declared).map(|reserved| {
        let mut reserved = reserved.clone();
        reserved.set_span(name.span());
        reserved
    });
    quote! {
        #facts
        #support::rename_the_method_or_move_it_into_the_device_module!([#parameters #name #own #clause] #(#reserved)*);
    }
}

/// The guards for the types among a device module's items.
pub(crate) fn guard_types(items: &[Item]) -> syn::Result<TokenStream> {
    let mut errors = Errors::default();
    let guards = items.iter().filter_map(|item| match item {
        Item::Struct(syn::ItemStruct { ident, generics, attrs, .. })
        | Item::Enum(syn::ItemEnum { ident, generics, attrs, .. }) => {
            Some(guard_type((ident, generics, attrs), items, &mut errors))
        }
        _ => None,
    });
    let guards: TokenStream = guards.collect();
    errors
        .finish()
        .map(|()| quote!(#[allow(warnings, clippy::all)] mod __reserved { use super::*; #guards }))
}
