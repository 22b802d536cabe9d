//! `#[device] fn`: a unit of one function.

use crate::grouping::Grouping;
use crate::hygiene::Hygiene;
use crate::portable::{Check, Remainders};
use crate::resolve::{Resolver, Side};
use crate::unit::{self, Unit};
use crate::{lookup, recursion};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::VisitMut;
use syn::{FnArg, GenericParam, ItemFn, parse_quote};

/// The enum that shares a function's name, and the impls that make it stand for the function in
/// descriptions. The impls need `__UNIT` in scope.
pub(crate) fn marker(function: &ItemFn) -> [TokenStream; 2] {
    let (support, name, vis) = (unit::support(), &function.sig.ident, &function.vis);
    let mut call = function.sig.clone();
    (call.ident, call.constness, call.abi) = (format_ident!("__call"), None, None);
    let mut arguments = Vec::new();
    for input in &mut call.inputs {
        if let FnArg::Typed(input) = input {
            let argument = format_ident!("argument{}", arguments.len());
            (*input.pat, input.attrs) = (parse_quote!(#argument), Vec::new());
            arguments.push(argument);
        }
    }
    call.inputs.insert(0, parse_quote!(self));
    let generics = call.generics.params.iter().filter_map(|param| match param {
        GenericParam::Type(param) => Some(&param.ident),
        GenericParam::Const(param) => Some(&param.ident),
        GenericParam::Lifetime(_) => None,
    });
    let template = format!("$0::{name}");
    let declaration = quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #[derive(Clone, Copy, Debug)]
        #vis enum #name { __probe }
    };
    let impls = quote! {
        #[allow(warnings, clippy::all)]
        impl #name {
            #[track_caller]
            #[inline(always)]
            #vis #call { #name::<#(#generics),*>(#(#arguments),*) }
        }
        impl #support::DeviceItem for #name { type Itself = Self; fn itself(self) -> Self { self } }
        unsafe impl #support::Describe for #name {
            const DESC: &'static #support::Desc = #support::named!(#template, __UNIT);
        }
    };
    [declaration, impls]
}

fn resolve(function: &ItemFn, side: Side) -> syn::Result<(ItemFn, Resolver)> {
    let mut function = function.clone();
    let mut resolver = Resolver::new(side, Unit::new(0), &function.sig.generics);
    resolver.declare(&function.sig.ident);
    resolver.visit_signature_mut(&mut function.sig);
    resolver.visit_block_mut(&mut function.block);
    resolver.errors.finish()?;
    Ok((function, resolver))
}

pub(crate) fn expand(mut function: ItemFn) -> syn::Result<TokenStream> {
    Grouping.visit_item_fn_mut(&mut function);
    let mut check = Check::default();
    check.visit_item_fn_mut(&mut function);
    if let Some(receiver) = function.sig.receiver() {
        check.0.add(receiver, "for a method, put the type and its `impl` in a `#[device] mod`");
    }
    check.0.finish()?;
    let mut hygiene = Hygiene::of(&function);
    hygiene.visit_item_fn_mut(&mut function);
    let recursive = recursion::find(&mut [function.clone().into()]);
    let ((mut host, names), (mut gpu, resolver)) =
        (resolve(&function, Side::Host)?, resolve(&function, Side::Gpu)?);
    gpu.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
    gpu.vis = parse_quote!(pub);
    let mut gpu = syn::Item::Fn(gpu);
    Remainders.visit_item_mut(&mut gpu);

    let support = unit::support();
    host.block
        .stmts
        .insert(0, parse_quote!(#[allow(unused_imports)] use #support::traits::Float as _;));
    let constant = resolver.unit.constant(quote!(use ::num_traits::Float as _; #gpu));
    let [declaration, impls] = marker(&host);
    let edition = unit::edition_check(function.sig.ident.span());
    let checks = [
        edition,
        hygiene.binding_checks(),
        names.name_checks,
        lookup::probe_fn(&host).unwrap_or_default(),
    ];
    let mut host = host.into();
    recursion::count_calls(&mut host, &recursive);
    Ok(
        quote!(#[allow(unused_parens)] #host #declaration const _: () = { #(#checks)* #constant #impls };),
    )
}
