//! Resolves the paths that are not local variables.

use super::{Resolver, Side};
use crate::crates;
use crate::paths::{self, first_capitalised, prefix, replace_prefix};
use crate::unit::{self, ours_at};
use crate::variables::is_a_variable;
use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::visit_mut::VisitMut;
use syn::{Expr, ExprCall, ExprPath, Path, PathArguments, QSelf, parse_quote_spanned};

impl Resolver {
    /// Whether the path starts with a name that needs no resolving.
    fn is_settled(&self, path: &Path) -> bool {
        let first = &path.segments[0].ident;
        self.declared.contains(first) || first == "str"
    }

    /// Whether generic arguments leave something for the code around them to decide.
    fn is_open(&self, tokens: TokenStream) -> bool {
        tokens.into_iter().any(|tree| match tree {
            TokenTree::Ident(name) => name == "_" || self.declared.contains(&name),
            TokenTree::Group(group) => self.is_open(group.stream()),
            _ => false,
        })
    }

    fn visit_generic_arguments(&mut self, path: &mut Path) {
        path.segments
            .iter_mut()
            .for_each(|segment| self.visit_path_arguments_mut(&mut segment.arguments));
    }

    /// Whether the path leads into a `no_std` crate, which then goes to the GPU whole.
    pub(crate) fn is_in_crate(&self, path: &Path) -> bool {
        // `num` only passes our own complex numbers on, and its other parts need `alloc`.
        let is_complex = first_capitalised(path)
            .is_some_and(|at| path.segments[at].ident.to_string().starts_with("Complex"));
        let first = &path.segments[0].ident;
        path.segments.len() > 1
            && !self.is_settled(path)
            && !(is_complex && first == "num")
            && crates::is_no_std(first)
    }

    /// Resolves a path into a crate. If it is a type that has a description, as an alias of a number has, the GPU gets that
    /// and does not need the crate.
    fn crate_path(&mut self, path: &mut Path, is_type: bool) {
        let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
        let is_whole = is_type && path.segments.iter().all(|segment| segment.arguments.is_none());
        let (name, len) = (names[0].clone(), if is_whole { names.len() } else { 1 });
        let span = name.span();
        let mut described = match crates::item(&name, &names[1..len]) {
            Ok(described) => described,
            Err(error) => return self.errors.add(&name, error),
        };
        if is_whole {
            described = unit::type_or(path, described, span);
        }
        if path.leading_colon.is_none() {
            self.check_crate(&name);
        }
        let alias = self.unit.alias(described, span);
        if self.side == Side::Gpu {
            replace_prefix(path, len, alias.into());
        }
        self.visit_generic_arguments(path);
    }

    /// Resolves a path that names a trait in segment `at`.
    fn trait_path(&mut self, path: &mut Path, at: usize) {
        let name = path.segments[at].ident.clone();
        let is_ours = at == 0
            || ["num_traits", "warpiter"].iter().any(|known| path.segments[0].ident == known);
        if paths::anchor_in_core(path) {
        } else if is_ours && paths::is_known_trait(&name) {
            if at == 0 {
                let support = unit::support();
                self.check_name(quote::quote!(#support::traits), &name);
            }
            let root = if self.side == Side::Host {
                unit::support()
            } else {
                quote::quote!(::warpiter_device)
            };
            replace_prefix(path, at, parse_quote_spanned!(ours_at(name.span())=> #root::traits));
        } else if at > 0 && self.is_in_crate(path) {
            return self.crate_path(path, false);
        } else if at > 0 {
            let module =
                self.unit.alias(unit::item_at(&prefix(path, at), name.span()), name.span());
            if self.side == Side::Gpu {
                replace_prefix(path, at, module.into());
            }
        } else {
            let message = "this trait does not go to the GPU: name it as `module::Trait`, from a `#[device] mod` or a `no_std` crate";
            self.errors.add(&name, message);
        }
        self.visit_generic_arguments(path);
    }

    pub(super) fn bound(&mut self, path: &mut Path) {
        self.trait_path(path, path.segments.len() - 1);
    }

    /// Resolves a path that is or starts with a type. Only `in_type` position must it have all of
    /// its generic arguments.
    pub(super) fn type_path(&mut self, qself: &mut Option<QSelf>, path: &mut Path, in_type: bool) {
        if let Some(qself) = qself {
            self.visit_type_mut(&mut qself.ty);
            let after = path.segments.len() - qself.position;
            match qself.position.checked_sub(1) {
                Some(at) => self.trait_path(path, at),
                None => self.visit_generic_arguments(path),
            }
            qself.position = path.segments.len() - after;
            return;
        }
        let first = path.segments[0].ident.clone();
        if first == "size_of" || first == "align_of" {
            self.check_name(quote::quote!(::core::mem), &first);
        }
        if self.is_settled(path) || paths::anchor_in_core(path) {
            return self.visit_generic_arguments(path);
        }
        if self.is_in_crate(path) {
            return self.crate_path(path, in_type);
        }
        // The surrounding scope may have given a primitive's name to another type.
        let is_primitive = paths::starts_with_primitive(path);
        let at = if is_primitive {
            0
        } else {
            first_capitalised(path).unwrap_or(path.segments.len() - 1)
        };
        let (span, arguments) =
            (path.segments[0].ident.span(), path.segments[at].arguments.clone());
        if !in_type
            && at + 1 < path.segments.len()
            && paths::is_known_trait(&path.segments[at].ident)
        {
            return self.trait_path(path, at);
        }
        let mut named = prefix(path, at + 1);
        let is_whole = if arguments.is_none() {
            in_type || is_primitive
        } else {
            !self.is_open(arguments.to_token_stream())
        };
        let described = if is_whole {
            let support = unit::support();
            quote_spanned!(ours_at(span)=> #support::named::<#named>())
        } else {
            named.segments[at].arguments = PathArguments::None;
            unit::type_at(&named, span)
        };
        self.types.push(described.clone());
        let mut alias = Path::from(self.unit.alias(described, span));
        if self.side == Side::Gpu {
            alias.segments[0].arguments = if is_whole { PathArguments::None } else { arguments };
            replace_prefix(path, at + 1, alias);
        }
        let resolved = if self.side == Side::Gpu { 0 } else { at };
        for (_, segment) in path
            .segments
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| !is_whole || *index != resolved)
        {
            self.visit_path_arguments_mut(&mut segment.arguments);
        }
    }

    /// Whether a path in an expression is a value that the surrounding scope must supply.
    pub(super) fn is_free_value(&self, expr: &ExprPath) -> bool {
        let path = &expr.path;
        let is_local = path.get_ident().is_some_and(|name| self.is_local(name));
        if expr.qself.is_some()
            || is_local
            || self.is_settled(path)
            || paths::starts_with_primitive(path) && path.segments.len() > 1
            || paths::anchor_in_core(&mut path.clone())
        {
            return false;
        }
        let last = path.segments.len() - 1;
        let (is_plain, is_constant) = (
            first_capitalised(path).is_none_or(|at| at == last),
            paths::is_constant(&path.segments[last].ident),
        );
        // A crate's free constant is captured like any other, so that it does not need the crate on the GPU.
        if self.is_in_crate(path) { is_plain && is_constant } else { is_plain || is_constant }
    }

    /// Resolves a path in an expression that is not a free value.
    pub(super) fn other_value(&mut self, expr: &mut ExprPath) {
        match expr.path.get_ident() {
            Some(name) if expr.qself.is_none() && self.is_local(name) => {}
            _ => {
                self.calls_methods |= expr.qself.is_some() || expr.path.segments.len() > 1;
                self.type_path(&mut expr.qself, &mut expr.path, false);
            }
        }
    }

    /// Resolves a call. The host calls a function through its description, so that both sides run
    /// the same one.
    pub(super) fn call(&mut self, mut call: ExprCall) -> Expr {
        call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
        match &mut *call.func {
            Expr::Path(callee)
                if self.is_free_value(callee) && first_capitalised(&callee.path).is_none() =>
            {
                let (path, last) = (&mut callee.path.clone(), callee.path.segments.len() - 1);
                let mut generics = std::mem::take(&mut path.segments[last].arguments);
                self.visit_path_arguments_mut(&mut generics);
                let span = path.segments[0].ident.span();
                if let Some(name) =
                    path.get_ident().filter(|name| self.side == Side::Host && is_a_variable(name))
                {
                    let message = format!(
                        "`{name}` is a variable, which an op cannot call like a function: make it an `op!`, and call it as `{name}.apply((a, ..))`"
                    );
                    self.errors.add(name, message);
                }
                let function = unit::function_at(path, span);
                let (alias, arguments) = (self.unit.alias(function.clone(), span), &call.args);
                return match self.side {
                    // No variable can hide a function that has a module before it.
                    Side::Host if last > 0 => {
                        parse_quote_spanned!(span=> #path #generics(#arguments))
                    }
                    Side::Host => {
                        parse_quote_spanned!(span=> (#function).__call #generics(#arguments))
                    }
                    Side::Gpu => parse_quote_spanned!(span=> #alias #generics(#arguments)),
                };
            }
            Expr::Path(callee) => self.other_value(callee),
            other => self.visit_expr_mut(other),
        }
        call.into()
    }
}
