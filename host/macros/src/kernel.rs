//! `#[kernel]`: a function's body for both sides, inside a function that makes the job which launches it.
//!
//! The body is the unit of an op without arguments. The kernel's arguments are that op's captures.

use crate::grouping::Grouping;
use crate::hygiene::Hygiene;
use crate::op::{RESERVED, capture_at, local};
use crate::portable::{Check, Remainders};
use crate::resolve::{Resolver, Side};
use crate::unit::{self, Unit, argument, ours_at};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{
    FnArg, GenericParam, ItemFn, Pat, PatType, PathArguments, ReturnType, Type, TypeParamBound,
    parse_quote,
};

/// What a parameter is, going by its spelling.
enum Kind {
    Value(Type),
    /// A reference to this.
    Lent(Type),
    Shared(Type),
    /// `impl Sequence` with these arguments.
    Sequence(PathArguments),
    /// `impl Fn`.
    Function(Vec<Type>, Type),
}

fn bound_kind(bounds: &syn::TypeImplTrait) -> Option<Kind> {
    bounds.bounds.iter().find_map(|bound| {
        let TypeParamBound::Trait(bound) = bound else { return None };
        let last = bound.path.segments.last()?;
        match &last.arguments {
            PathArguments::Parenthesized(call) => {
                let result = if let ReturnType::Type(_, result) = &call.output {
                    (**result).clone()
                } else {
                    parse_quote!(())
                };
                Some(Kind::Function(call.inputs.iter().cloned().collect(), result))
            }
            arguments => (last.ident == "Sequence").then(|| Kind::Sequence(arguments.clone())),
        }
    })
}

/// Sorts a parameter, and takes `#[shared]` off it.
fn classify(parameter: &mut PatType) -> syn::Result<Kind> {
    let is_shared =
        parameter.attrs.extract_if(.., |attribute| attribute.path().is_ident("shared")).count() > 0;
    let refuse = |message| Err(syn::Error::new_spanned(&parameter.ty, message));
    match &*parameter.ty {
        Type::Reference(reference) if reference.mutability.is_some() => {
            refuse("all threads share this: write through `&[Slot<T>]` or `&[Atomic<T>]`")
        }
        Type::Reference(reference) if reference.lifetime.is_some() => {
            refuse("a kernel's references have no named lifetime")
        }
        Type::Reference(reference) if is_shared => Ok(Kind::Shared((*reference.elem).clone())),
        _ if is_shared => refuse("shared memory is a reference, such as `&[Slot<f32>; 256]`"),
        Type::Reference(reference) => Ok(Kind::Lent((*reference.elem).clone())),
        Type::ImplTrait(bounds) => bound_kind(bounds).map_or_else(
            || refuse("a kernel takes `impl Sequence<Item = T>` and `impl Fn(..) -> T`"),
            Ok,
        ),
        other => Ok(Kind::Value(other.clone())),
    }
}

/// Checks the signature, and returns each parameter's name and kind.
fn parameters(function: &mut ItemFn) -> syn::Result<Vec<(Ident, Kind)>> {
    let signature = &mut function.sig;
    if let ReturnType::Type(_, result) = &signature.output {
        return Err(syn::Error::new_spanned(
            result,
            "a kernel returns nothing: write to a `&[Slot<T>]`",
        ));
    }
    if let Some(lifetime) = signature.generics.lifetimes().next() {
        return Err(syn::Error::new_spanned(
            lifetime,
            "a kernel's references have no named lifetime",
        ));
    }
    let mut found: Vec<(Ident, Kind)> = Vec::new();
    for (index, input) in signature.inputs.iter_mut().enumerate() {
        let FnArg::Typed(parameter) = input else {
            return Err(syn::Error::new_spanned(input, "a kernel is not a method"));
        };
        let name = if let Pat::Ident(binding) = &*parameter.pat {
            binding.ident.clone()
        } else {
            format_ident!("argument{index}")
        };
        let kind = classify(parameter)?;
        if matches!(kind, Kind::Shared(_))
            && found.iter().any(|(_, kind)| matches!(kind, Kind::Shared(Type::Slice(_))))
        {
            return Err(syn::Error::new_spanned(
                parameter,
                "a shared slice has all that is left, so it comes after other shared memory",
            ));
        }
        found.push((name, kind));
    }
    Ok(found)
}

/// The statements that call `body` with its captures. `device` is the path of the device's items.
fn call(kinds: &[(Ident, Kind)], device: &TokenStream, generics: &[TokenStream]) -> TokenStream {
    let (carver, mut captures) = (local("__carver"), (0..).map(capture_at));
    let arguments = kinds.iter().map(|(_, kind)| {
        let mut held = || captures.next().map(|place| quote!(unsafe { *#device::Captured::hold(&#place) }));
        match kind {
            Kind::Shared(_) => quote!(unsafe { #carver.take() }),
            Kind::Function(inputs, _) => {
                let (op, names): (_, Vec<_>) = (held(), (0..inputs.len()).map(|index| format_ident!("operand{index}")).collect());
                quote!({ let op = #op; move |#(#names),*| unsafe { #device::RawOp::apply(op, (#(#names,)*)) } })
            }
            _ => held().into_token_stream(),
        }
    });
    quote! {
        #[allow(unused_mut, unused_variables)]
        let mut #carver = #device::Carver::here();
        __body::<#(#generics),*>(#(#arguments),*)
    }
}

fn resolve(function: &ItemFn, side: Side) -> syn::Result<(ItemFn, Resolver)> {
    let mut body = function.clone();
    let mut resolver = Resolver::new(side, Unit::new(RESERVED), &body.sig.generics);
    resolver.visit_signature_mut(&mut body.sig);
    resolver.visit_block_mut(&mut body.block);
    resolver.errors.finish()?;
    body.attrs.retain(|attribute| !attribute.path().is_ident("doc"));
    (body.vis, body.sig.ident) = (syn::Visibility::Inherited, format_ident!("__body"));
    Ok((body, resolver))
}

/// The unit's code, and its arguments.
fn gpu_unit(function: &ItemFn, kinds: &[(Ident, Kind)]) -> syn::Result<[TokenStream; 2]> {
    let (support, (body, Resolver { mut unit, .. })) =
        (unit::support(), resolve(function, Side::Gpu)?);
    let actual = function.sig.generics.params.iter().filter_map(|param| {
        let described = match param {
            GenericParam::Type(syn::TypeParam { ident, .. }) => quote!(#support::named::<#ident>()),
            GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                let marker = Ident::new(
                    &ty.to_token_stream()
                        .to_string()
                        .to_uppercase()
                        .replace(|c: char| !c.is_alphanumeric(), "_"),
                    ty.span(),
                );
                quote!(#support::arguments::#marker::<#ident>)
            }
            GenericParam::Lifetime(_) => return None,
        };
        Some(argument(unit.add(described)).into_token_stream())
    });
    let (call, captures, names) = (
        call(kinds, &quote!(::warpiter_device::user::glue), &actual.collect::<Vec<_>>()),
        argument(2),
        local("__captures"),
    );
    let mut body = syn::Item::Fn(body);
    Remainders.visit_item_mut(&mut body);
    let code = unit.code(quote! {
        use ::num_traits::Float as _;
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Op(#captures);
        impl ::warpiter_device::op::RawOp<()> for Op {
            type Out = ();
            type Precision = ::warpiter_device::op::Unchanged;
            #[inline(always)]
            unsafe fn apply(&self, (): ()) {
                let #names = &self.0;
                #call
            }
        }
        #[inline(always)]
        #body
    });
    Ok([code, unit.arguments()])
}

/// The launcher's type for a parameter, what converts it at once, and what binds it. Shared memory has none.
fn launcher_parameter((name, kind): &(Ident, Kind)) -> Option<[TokenStream; 3]> {
    let (root, support, binder) = (unit::root(), unit::support(), local("__binder"));
    let span = ours_at(name.span());
    Some(match kind {
        Kind::Shared(_) => return None,
        Kind::Value(ty) => {
            [quote!(#ty), quote!(), quote_spanned!(span=> #support::bind_value(#name))]
        }
        Kind::Lent(ty) => [
            quote!(impl #root::bounds::Lend<#ty>),
            quote!(),
            quote!(#root::bounds::Lend::lend(&#name, #binder)?),
        ],
        Kind::Sequence(arguments) => [
            quote!(impl #root::IntoDeviceIterator #arguments),
            quote!(let #name = #root::IntoDeviceIterator::into_device_iter(#name);),
            quote!(#support::bind_sequence(&#name, #binder)?),
        ],
        Kind::Function(inputs, result) => [
            quote!(impl #root::Op<(#(#inputs,)*), Out = #result>),
            quote!(),
            quote!(#support::bind_function(&#name, #binder)),
        ],
    })
}

pub(crate) fn expand(mut function: ItemFn) -> syn::Result<TokenStream> {
    Grouping.visit_item_fn_mut(&mut function);
    let (root, support, kinds) = (unit::root(), unit::support(), parameters(&mut function)?);
    let mut check = Check::default();
    check.visit_item_fn_mut(&mut function);
    check.0.finish()?;
    let mut hygiene = Hygiene::of(&function);
    hygiene.visit_item_fn_mut(&mut function);
    let mut generics = function.sig.generics.clone();
    generics
        .type_params_mut()
        .for_each(|param| param.bounds.push(parse_quote!(#root::DeviceValue)));
    function
        .sig
        .generics
        .type_params_mut()
        .for_each(|param| param.bounds.push(parse_quote!(warpiter::DeviceValue)));
    let ([code, described], (mut body, names)) =
        (gpu_unit(&function, &kinds)?, resolve(&function, Side::Host)?);
    body.block
        .stmts
        .insert(0, parse_quote!(#[allow(unused_imports)] use #support::traits::Float as _;));

    let own: Vec<_> = (generics.params.iter())
        .filter_map(|param| match param {
            GenericParam::Type(syn::TypeParam { ident, .. })
            | GenericParam::Const(syn::ConstParam { ident, .. }) => Some(quote!(#ident)),
            GenericParam::Lifetime(_) => None,
        })
        .collect();
    let (mut declared, mut conversions, mut bound) = (Vec::new(), Vec::new(), Vec::new());
    for (name, [ty, conversion, binding]) in
        kinds.iter().filter_map(|parameter| Some((&parameter.0, launcher_parameter(parameter)?)))
    {
        declared.push(quote!(#name: #ty));
        conversions.push(conversion);
        bound.push(binding);
    }
    let captured =
        bound.iter().rfold(quote!(()), |rest, first| quote!(#support::Both(#first, #rest)));
    let shared = kinds
        .iter()
        .filter_map(|(_, kind)| if let Kind::Shared(ty) = kind { Some(ty) } else { None });
    let [launch, binder, captures, carver] =
        ["launch", "__binder", "__captures", "__carver"].map(local);
    let (call, clause) = (call(&kinds, &quote!(#support::glue), &own), &generics.where_clause);
    let (name, vis, checks) = (
        &function.sig.ident,
        &function.vis,
        [
            unit::edition_check(function.sig.ident.span()),
            hygiene.binding_checks(),
            names.name_checks,
            crate::lookup::probe_fn(&body).unwrap_or_default(),
        ],
    );
    let docs = function.attrs.iter().filter(|attribute| attribute.path().is_ident("doc"));
    Ok(quote! {
        #(#docs)*
        #[must_use = "a job does nothing until it is run"]
        #[allow(clippy::too_many_arguments, clippy::multiple_bound_locations, clippy::trait_duplication_in_bounds)]
        #vis fn #name #generics(#launch: #root::Launch, #(#declared),*) -> impl #root::Job<Output = ()> #clause {
            #[allow(unused_parens)]
            #body
            #(#checks)*
            #code
            #(#conversions)*
            #[allow(unused_variables)]
            let (__reserve, __bind) = (
                |#carver: &mut #support::glue::Carver| { #(#carver.reserve::<#shared>();)* },
                move |#binder: &mut #support::Binder| {
                    let #captures = #captured;
                    let __call = #support::kernel_body(&#captures, |#captures, ()| { #call });
                    let __described = #described;
                    #root::Result::<_>::Ok(unsafe { #support::user_kernel(__Code, __described, #captures, __call) })
                },
            );
            unsafe { #support::UserLaunch::new(#launch, __reserve, __bind) }
        }
    })
}
