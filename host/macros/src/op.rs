//! `op!`: a closure for the host, and the same closure as a `RawOp` for the GPU.
//!
//! The expansion is one bare closure from a request to a reply. Anything around it would keep
//! rustc from inferring the argument types.

use crate::grouping::Grouping;
use crate::hygiene::Hygiene;
use crate::portable::{Check, Remainders};
use crate::resolve::{Resolver, Side, held};
use crate::unit::{self, Unit, argument, ours_at};
use proc_macro2::{Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprClosure, Generics, Pat, ReturnType, Type};

/// The library passes each op's unit its argument tuple, its result and its captures.
pub(crate) const RESERVED: usize = 3;
const MOST_PARAMETERS: usize = 3;

pub(crate) struct Input {
    generics: Generics,
    closure: ExprClosure,
}

impl Parse for Input {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let generics: Generics = input.parse()?;
        if generics.params.len() > MOST_PARAMETERS
            || generics.type_params().count() < generics.params.len()
        {
            return Err(syn::Error::new_spanned(
                generics,
                "an op can declare up to three parameters, all of them types",
            ));
        }
        let mut expr: Expr = input.parse()?;
        input.parse::<Option<syn::Token![,]>>()?;
        while let Expr::Group(group) = expr {
            expr = *group.expr;
        }
        match expr {
            Expr::Closure(closure) if closure.asyncness.is_none() => Ok(Self { generics, closure }),
            other => Err(syn::Error::new_spanned(
                other,
                "`op!` takes a closure, such as `op!(|x| x + 1)`",
            )),
        }
    }
}

/// One side's copy of the op, with its free names resolved.
struct Resolved {
    resolver: Resolver,
    generics: Generics,
    patterns: Vec<Pat>,
    types: Vec<Option<Type>>,
    result: Option<Type>,
    body: Expr,
    captures: Vec<Expr>,
}

fn resolve(input: &Input, side: Side) -> syn::Result<Resolved> {
    let (mut generics, mut closure) = (input.generics.clone(), input.closure.clone());
    let mut resolver = Resolver::new(side, Unit::new(RESERVED), &generics);
    resolver.captures = Some(Vec::new());
    resolver.visit_generics_mut(&mut generics);
    resolver.visit_expr_closure_mut(&mut closure);
    resolver.errors.finish()?;
    let split = |pattern| match pattern {
        Pat::Type(typed) => (*typed.pat, Some(*typed.ty)),
        other => (other, None),
    };
    let (patterns, types) = closure.inputs.into_iter().map(split).unzip();
    let result = match closure.output {
        ReturnType::Type(_, result) => Some(*result),
        ReturnType::Default => None,
    };
    let captures = resolver.captures.take().unwrap_or_default();
    Ok(Resolved { resolver, generics, patterns, types, result, body: *closure.body, captures })
}

pub(crate) fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The place of capture `index` in the nested pairs.
pub(crate) fn capture_at(index: usize) -> TokenStream {
    let (captures, rest) = (local("__captures"), std::iter::repeat_n(quote!(.1), index));
    quote!(#captures #(#rest)* .0)
}

/// Borrows each capture at the start of the body.
fn hold_captures(count: usize, captured: &TokenStream) -> TokenStream {
    let holds = (0..count).map(|index| {
        let (held, place) = (held(index, Span::call_site()), capture_at(index));
        quote!(let #held = unsafe { #captured::hold(&#place) };)
    });
    holds.collect()
}

/// Gives the declared parameters the names that descriptions know them by.
fn rename_parameters(tokens: TokenStream, parameters: &[Ident]) -> TokenStream {
    let rename = |tree| match tree {
        TokenTree::Ident(name) => {
            match parameters.iter().position(|parameter| *parameter == name) {
                Some(index) => format_ident!("__P{index}", span = name.span()).into(),
                None => name.into(),
            }
        }
        TokenTree::Group(group) => {
            let mut renamed =
                Group::new(group.delimiter(), rename_parameters(group.stream(), parameters));
            renamed.set_span(group.span());
            TokenTree::Group(renamed)
        }
        other => other,
    };
    tokens.into_iter().map(rename).collect()
}

/// The signature of a generic op's body, in terms of its parameters: captures, arguments, result.
fn generic_signature(
    op: &mut Resolved,
    parameters: &[Ident],
    span: Span,
) -> syn::Result<[TokenStream; 3]> {
    if let Some(index) = op.types.iter().position(Option::is_none) {
        return Err(syn::Error::new_spanned(
            &op.patterns[index],
            "a generic op must give the type of each argument",
        ));
    }
    let support = unit::support();
    let padding =
        std::iter::repeat_n(quote!(#support::Omitted), MOST_PARAMETERS - parameters.len());
    let candidates = quote!((#(#parameters,)* #(#padding,)*));
    let mut shape_of = |phantom: TokenStream| {
        argument(op.resolver.unit.add(quote_spanned! {ours_at(span)=> {
            use #support::lookup::*;
            (&&&&#support::Probe((::core::marker::PhantomData::<#candidates>, #phantom))).__shape()
        }}))
    };
    let captures = (0..op.captures.len()).rfold(quote!(()), |rest, index| {
        let place = capture_at(index);
        let shape = shape_of(quote!(#support::type_of(&#place)));
        quote!(::warpiter_device::op::Both<#shape, #rest>)
    });
    let (request, names, body) = (local("__request"), local("__captures"), local("__body"));
    let result = match &op.result {
        Some(result) => result.to_token_stream(),
        None => shape_of(quote!(#request.result_of(&#names, &#body))).into_token_stream(),
    };
    let types = &op.types;
    Ok([captures, quote!((#(#types,)*)), result])
}

/// The items of the op's unit.
fn gpu_items(op: &mut Resolved, parameters: &[Ident], span: Span) -> syn::Result<TokenStream> {
    let [arguments, result, captures] = [0, 1, 2].map(|index| argument(index).into_token_stream());
    let [own_captures, own_arguments, own_result] = match parameters {
        [] => [captures.clone(), arguments.clone(), result.clone()],
        _ => generic_signature(op, parameters, span)?,
    };
    let support = unit::support();
    let actual: Vec<_> = parameters
        .iter()
        .map(|name| argument(op.resolver.unit.add(quote!(#support::named::<#name>()))))
        .collect();
    Remainders.visit_expr_mut(&mut op.body);
    let Resolved { generics, patterns, body, .. } = &op;
    let holds = hold_captures(op.captures.len(), &quote!(::warpiter_device::op::Captured));
    let items = quote! {
        use ::num_traits::Float as _;
        #[derive(Clone, Copy)]
        #[repr(C)]
        pub struct Op(#captures);
        impl ::warpiter_device::op::RawOp<#arguments> for Op {
            type Out = #result;
            type Precision = ::warpiter_device::op::Unchanged;
            #[inline(always)]
            unsafe fn apply(&self, arguments: #arguments) -> #result {
                body::<#(#actual),*>(&self.0, arguments)
            }
        }
        #[inline(always)]
        fn body #generics(__captures: &#own_captures, (#(#patterns,)*): #own_arguments) -> #own_result
        where #(#parameters: Copy + 'static,)* {
            #holds
            return #body;
        }
    };
    Ok(rename_parameters(items, parameters))
}

pub(crate) fn expand(mut input: Input) -> syn::Result<TokenStream> {
    Grouping.visit_expr_closure_mut(&mut input.closure);
    let mut check = Check::default();
    check.visit_expr_closure_mut(&mut input.closure);
    check.0.finish()?;
    let mut hygiene = Hygiene::of(&input.closure);
    hygiene.visit_expr_closure_mut(&mut input.closure);
    let (host, mut gpu) = (resolve(&input, Side::Host)?, resolve(&input, Side::Gpu)?);
    let (span, support) = (input.closure.or1_token.span, unit::support());
    let parameters: Vec<_> =
        input.generics.type_params().map(|param| param.ident.clone()).collect();
    let items = gpu_items(&mut gpu, &parameters, span)?;
    let (code, described) = (gpu.resolver.unit.code(items), gpu.resolver.unit.arguments());

    let (request, captures, function) = (local("__request"), local("__captures"), local("__body"));
    let Resolved { resolver, generics, patterns, body, .. } = &host;
    let mut checks =
        [unit::edition_check(span), hygiene.binding_checks(), resolver.name_checks.clone()]
            .into_iter()
            .collect::<TokenStream>();
    if !parameters.is_empty() {
        checks.extend(quote!(fn __bounds #generics() {} __bounds::<#(#parameters),*>();));
    } else if resolver.calls_methods {
        let places = (0..host.captures.len()).map(capture_at);
        let types = &resolver.types;
        checks.extend(quote_spanned! {ours_at(span)=>
            #support::concrete(&#request.arguments());
            #(#support::concrete(&#places);)*
            #(#support::concrete(&#types);)*
        });
    } else {
        let places = resolver.applied.iter().copied().map(capture_at);
        checks.extend(quote_spanned!(ours_at(span)=> #(#support::applies(&#places);)*));
    }
    let captured = host.captures.iter().rfold(quote!(()), |rest, value| {
        let first = quote_spanned!(ours_at(value.span())=> #request.capture(&#value));
        quote!(#support::Both(#first, #rest))
    });
    let borrows = host.captures.iter().map(|value| quote!(#support::type_of(&#value)));
    let types =
        host.types.iter().map(|given| given.as_ref().map_or(quote!(_), ToTokens::to_token_stream));
    let result = host.result.as_ref().map(|result| quote!(-> #result));
    let holds = hold_captures(host.captures.len(), &quote!(#support::Captured));
    let probes = crate::lookup::probe_expr(body);
    Ok(quote! {
        move |#request: #support::Request<'_, (#(#types,)*)>| {
            #[allow(unused_imports)]
            use #support::traits::Float as _;
            let #captures = #captured;
            #[allow(unused_parens, unused_braces, unreachable_code)]
            let #function = #request.body(&#captures, |#captures, (#(#patterns,)*)| #result { #holds return #body; #probes });
            #checks
            #code
            let __described = #described;
            unsafe { #request.reply(__Code, __described, (#(#borrows,)*), #captures, #function) }
        }
    })
}
