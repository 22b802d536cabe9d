//! Finds the names that code takes from its surroundings, and lets the host resolve each.
//!
//! The resolver runs twice over the same code: once for the host's copy and once for the GPU's.
//! Values become captures in both. Types and functions become aliases of their descriptions in the
//! GPU's, so that no name is ever looked up in a scope other than the user's own.

mod names;
mod walk;

use crate::hygiene::identity;
use crate::portable::Errors;
use crate::unit::{Unit, ours_at};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::spanned::Spanned;
use syn::{Expr, parse_quote_spanned};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Host,
    Gpu,
}

pub(crate) struct Resolver {
    pub(crate) side: Side,
    pub(crate) unit: Unit,
    pub(crate) errors: Errors,
    /// The expressions to capture, or `None` where nothing can be captured.
    pub(crate) captures: Option<Vec<Expr>>,
    /// The types that the code names.
    pub(crate) types: Vec<TokenStream>,
    /// Whether the code calls anything that is looked up by type.
    pub(crate) calls_methods: bool,
    /// The captures whose method `apply` the code calls, as it does to call another op. Such calls do not count above.
    pub(crate) applied: Vec<usize>,
    /// Generic parameters and local items, which mean the same on both sides.
    declared: Vec<Ident>,
    /// The variables in scope.
    locals: Vec<Ident>,
    /// What fails to compile if a name that is taken for `core`'s means something else.
    pub(crate) name_checks: TokenStream,
    in_constant: bool,
}

/// The variable that holds capture `index` inside an op.
pub(crate) fn held(index: usize, span: Span) -> Ident {
    format_ident!("__held{index}", span = Span::mixed_site().located_at(span))
}

impl Resolver {
    pub(crate) fn new(side: Side, unit: Unit, generics: &syn::Generics) -> Self {
        let types = generics.type_params().map(|param| param.ident.clone());
        Self {
            side,
            unit,
            errors: Errors::default(),
            captures: None,
            types: Vec::new(),
            calls_methods: false,
            applied: Vec::new(),
            declared: types
                .chain(generics.const_params().map(|param| param.ident.clone()))
                .collect(),
            locals: Vec::new(),
            name_checks: TokenStream::new(),
            in_constant: false,
        }
    }

    pub(crate) fn declare(&mut self, name: &Ident) {
        self.declared.push(name.clone());
    }

    /// [`Hygiene`](crate::hygiene::Hygiene) has renamed the variables whose spelling could mislead.
    fn is_local(&self, name: &Ident) -> bool {
        self.locals.contains(name)
    }

    /// Has the host check that the surrounding scope gives `name` no other meaning than the one in `module`. An import is
    /// ambiguous if a glob and an outer scope disagree.
    fn check_name(&mut self, module: TokenStream, name: &Ident) {
        let name = Ident::new(&name.to_string(), ours_at(name.span()));
        self.name_checks.extend(
            quote!(#[allow(unused_imports)] const _: () = { use #module::*; use #name as _; };),
        );
    }

    /// Has the host check that nothing in the surrounding scope hides the crate `name`.
    fn check_crate(&mut self, name: &Ident) {
        let name = Ident::new(&name.to_string(), ours_at(name.span()));
        self.name_checks.extend(quote! {
            #[allow(unused_imports)]
            const _: () = { mod __crates { pub(super) use ::#name; } use __crates::*; use #name::{self as _}; };
        });
    }

    /// Replaces a constant from outside by its value, in code that can capture nothing.
    fn fix_value(&mut self, expr: &mut Expr) {
        let is_constant = |path: &syn::Path| {
            path.segments.last().is_some_and(|last| crate::paths::is_capitalised(&last.ident))
        };
        if !matches!(expr, Expr::Path(value) if is_constant(&value.path)) {
            return self.errors.add(
                expr,
                "device code cannot see this value: pass it in, or put it in a `#[device] mod`",
            );
        }
        let (support, span) = (crate::unit::support(), ours_at(expr.span()));
        let described = quote::quote_spanned!(span=> #support::constant::<_, { #support::bits_of(#expr) }>(#expr));
        let index = self.unit.add(described);
        if self.side == Side::Gpu {
            *expr = Expr::Verbatim(crate::unit::argument(index).into_token_stream());
        }
    }

    /// Replaces `expr`, which the surrounding scope evaluates, by its captured value. Gives its index, unless it is a constant's value.
    fn capture(&mut self, expr: &mut Expr) -> Option<usize> {
        let tokens = expr.to_token_stream();
        let Some(proc_macro2::TokenTree::Ident(first)) = tokens
            .clone()
            .into_iter()
            .find(|tree| matches!(tree, proc_macro2::TokenTree::Ident(_)))
        else {
            return None;
        };
        let Some(captures) = self.captures.as_mut().filter(|_| !self.in_constant) else {
            self.fix_value(expr);
            return None;
        };
        let key = |expr: &Expr| {
            let tokens = expr.to_token_stream();
            let context = tokens
                .clone()
                .into_iter()
                .next()
                .map(|tree| identity(&Ident::new("_", tree.span())));
            (tokens.to_string(), context)
        };
        let index =
            captures.iter().position(|known| key(known) == key(expr)).unwrap_or_else(|| {
                captures.push(expr.clone());
                captures.len() - 1
            });
        let held = held(index, first.span());
        *expr = {
            // The parentheses are the user's, so that a panic reports the user's line and column.
            let place = quote::quote_spanned!(ours_at(first.span())=> *#held);
            parse_quote_spanned!(first.span()=> (#place))
        };
        Some(index)
    }
}
