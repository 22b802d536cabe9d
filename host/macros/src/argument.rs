//! `#[derive(Argument)]`: a struct that is laid out as CUDA C++ would.

use crate::{derive, unit};
use proc_macro2::TokenStream;
use quote::quote;
use syn::{Data, DeriveInput};

/// The alignment that its `repr` asks for.
fn least_alignment(item: &DeriveInput) -> syn::Result<usize> {
    let (mut is_c, mut least) = (false, 1);
    for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
        attribute.parse_nested_meta(|meta| {
            if meta.path.is_ident("align") {
                let value;
                syn::parenthesized!(value in meta.input);
                least = value.parse::<syn::LitInt>()?.base10_parse::<usize>()?.max(least);
            } else if meta.path.is_ident("C") || meta.path.is_ident("transparent") {
                is_c = true;
            } else {
                return Err(meta.error("an argument is `repr(C)`, perhaps with `align`"));
            }
            Ok(())
        })?;
    }
    if is_c {
        Ok(least)
    } else {
        Err(syn::Error::new_spanned(&item.ident, "an argument needs `#[repr(C)]`"))
    }
}

pub(crate) fn expand(mut item: DeriveInput) -> syn::Result<TokenStream> {
    syn::visit_mut::VisitMut::visit_derive_input_mut(&mut crate::grouping::Grouping, &mut item);
    let Data::Struct(data) = &item.data else {
        return Err(syn::Error::new_spanned(
            &item.ident,
            "only a struct can derive `Argument`: pass an enum as its number",
        ));
    };
    let (support, root, name, least) =
        (unit::support(), unit::root(), &item.ident, least_alignment(&item)?);
    let argument = quote!(#root::foreign::Argument);
    let generics = derive::bounded(&item.generics, &argument);
    let (parameters, own, clause) = generics.split_for_impl();
    let (members, types) = (data.fields.members(), data.fields.iter().map(|field| &field.ty));
    Ok(quote! {
        unsafe impl #parameters #argument for #name #own #clause {
            const LAYOUT: ::core::alloc::Layout = #support::struct_layout(#least, &[#(<#types as #argument>::LAYOUT),*]);

            #[allow(unused_mut, unused_variables)]
            unsafe fn write(&self, mut to: #support::Cursor<'_>) {
                #(unsafe { to.put(&self.#members) };)*
            }
        }
    })
}
