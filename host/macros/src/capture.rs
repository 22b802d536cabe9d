//! `#[derive(Capture)]`: a struct of a device module that an op captures whole.
//!
//! A field whose type is a parameter is captured as a variable would be. So the user's `Csr<Slice<u32>>` is sent as a
//! `Csr<Table<u32>>`, and the op sees a `Csr<&[u32]>`.

use crate::unit;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, GenericParam, Member, Type};

/// A struct's fields, each with its type and whether that is one of the parameters.
struct Shape<'a> {
    name: &'a Ident,
    parameters: Vec<&'a Ident>,
    fields: Vec<(Member, &'a Type, bool)>,
}

impl<'a> Shape<'a> {
    fn of(item: &'a DeriveInput) -> syn::Result<Self> {
        let is_plain = |param: &GenericParam| matches!(param, GenericParam::Type(param) if param.bounds.is_empty());
        let has_plain_parameters =
            item.generics.where_clause.is_none() && item.generics.params.iter().all(is_plain);
        let (Data::Struct(data), true) =
            (&item.data, has_plain_parameters && !item.generics.params.is_empty())
        else {
            let message = "`Capture` is for a struct whose buffers have type parameters with no bounds, as in `struct Csr<S> { offsets: S, scale: f32 }`";
            return Err(syn::Error::new_spanned(&item.ident, message));
        };
        let parameters: Vec<_> = item.generics.type_params().map(|param| &param.ident).collect();
        let is_parameter = |ty: &Type| matches!(ty, Type::Path(ty) if parameters.iter().any(|name| ty.path.is_ident(*name)));
        let fields = data
            .fields
            .members()
            .zip(&data.fields)
            .map(|(member, field)| (member, &field.ty, is_parameter(&field.ty)));
        Ok(Self { name: &item.ident, fields: fields.collect(), parameters })
    }

    /// The struct with `convert` of each field that has a parameter's type, and a copy of each other.
    fn converted(&self, convert: impl Fn(&Member) -> TokenStream) -> TokenStream {
        let fields = self.fields.iter().map(|(member, _, is_parameter)| {
            let value = if *is_parameter { convert(member) } else { quote!(self.#member) };
            quote!(#member: #value)
        });
        let name = self.name;
        quote!(#name { #(#fields),* })
    }

    /// The impls by which an op holds the struct. `home` is the module that has their traits.
    fn held(&self, home: &TokenStream) -> TokenStream {
        let Self { name, parameters, .. } = self;
        let seen = self.converted(|member| quote!(unsafe { #home::Member::see(&self.#member) }));
        quote! {
            impl<#(#parameters: #home::Member),*> #home::Member for #name<#(#parameters),*> {
                type Seen<'a> = #name<#(<#parameters as #home::Member>::Seen<'a>),*> where Self: 'a;
                #[inline(always)]
                unsafe fn see(&self) -> Self::Seen<'_> { #seen }
            }
            impl<#(#parameters: #home::Member),*> #home::Captured for #name<#(#parameters),*> {
                type Held<'a> = #home::Value<<Self as #home::Member>::Seen<'a>> where Self: 'a;
                #[inline(always)]
                unsafe fn hold(&self) -> Self::Held<'_> { #home::Value(unsafe { #home::Member::see(self) }) }
            }
        }
    }
}

/// The impls for the host, and those for the GPU.
pub(crate) fn impls(item: &DeriveInput) -> syn::Result<[TokenStream; 2]> {
    let (shape, support) = (Shape::of(item)?, unit::support());
    let Shape { name, parameters, fields } = &shape;
    let [hows, arguments] = ["HOW", "Args"].map(|stem| {
        parameters.iter().map(|own| format_ident!("__{stem}_{own}")).collect::<Vec<_>>()
    });
    let values = fields.iter().filter(|field| !field.2).map(
        |(_, ty, _)| quote_spanned!(unit::ours_at(ty.span())=> #support::is_device_value::<#ty>();),
    );
    let raw = shape.converted(|member| quote!(#support::Capture::capture(&self.#member, binder)));
    let capture = |this: TokenStream| {
        quote! {
            #[allow(non_camel_case_types, non_upper_case_globals)]
            impl<#(#parameters,)* #(#arguments,)* #(const #hows: ::core::primitive::u8),*>
                #support::Capture<6, (#(#support::How<#hows, #arguments>,)*)> for #this
            where #(#parameters: #support::Capture<#hows, #arguments>,)* {
                type Raw = #name<#(<#parameters as #support::Capture<#hows, #arguments>>::Raw),*>;
                fn capture(&self, binder: &mut #support::Binder) -> Self::Raw { #raw }
            }
        }
    };
    let (by_value, by_reference) =
        (capture(quote!(#name<#(#parameters),*>)), capture(quote!(&#name<#(#parameters),*>)));
    let held = shape.held(&support);
    let host = quote!(#held #by_value #by_reference const _: () = { #(#values)* };);
    Ok([host, shape.held(&quote!(::warpiter_device::op))])
}
