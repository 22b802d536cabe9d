//! Keeps the precedence of what `macro_rules!` has put into the code.
//!
//! A fragment such as `$k:expr` comes in an invisible group. Text cannot show that group, and rustc ignores it in what a
//! procedural macro gives back, so `x * $k` would become `x * 1 + 2`.

use crate::portable::edit_arguments;
use crate::unit::ours_at;
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Pat, Stmt, Type, parse_quote_spanned};

/// Puts parentheses around each fragment that is a pattern with an operator. The parser would lose those groups.
pub(crate) fn enclose_patterns(tokens: TokenStream) -> TokenStream {
    let enclose = |tree| {
        let group = match tree {
            TokenTree::Group(group) if has_fragments(&group.to_token_stream()) => group,
            other => return other,
        };
        let mut inner = enclose_patterns(group.stream());
        if group.delimiter() == Delimiter::None
            && matches!(Pat::parse_multi.parse2(inner.clone()), Ok(Pat::Or(_) | Pat::Range(_)))
        {
            inner = quote_spanned!(ours_at(group.span())=> (#inner));
        }
        let mut rebuilt = Group::new(group.delimiter(), inner);
        rebuilt.set_span(group.span());
        rebuilt.into()
    };
    tokens.into_iter().map(enclose).collect()
}

/// Groups without fragments are left whole, as a rebuilt group loses the places of its two delimiters.
fn has_fragments(tokens: &TokenStream) -> bool {
    tokens.clone().into_iter().any(|tree| {
        matches!(tree, TokenTree::Group(group) if group.delimiter() == Delimiter::None || has_fragments(&group.stream()))
    })
}

/// Replaces the invisible groups around expressions and types by parentheses, or by nothing where that means the same.
pub(crate) struct Grouping;

impl VisitMut for Grouping {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        while let Expr::Group(group) = expr {
            let (inner, span) = (&*group.expr, ours_at(group.span()));
            *expr = match inner {
                Expr::Group(_) | Expr::Path(_) | Expr::Paren(_) => inner.clone(),
                Expr::Lit(literal) if !literal.to_token_stream().to_string().starts_with('-') => {
                    inner.clone()
                }
                _ => parse_quote_spanned!(span=> (#inner)),
            };
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if let Stmt::Expr(expr, None) = stmt {
            while let Expr::Group(group) = expr {
                *expr = (*group.expr).clone();
            }
        }
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        while let Type::Group(group) = ty {
            let (inner, span) = (&*group.elem, ours_at(group.span()));
            *ty = match inner {
                Type::TraitObject(_) => parse_quote_spanned!(span=> (#inner)),
                _ => inner.clone(),
            };
        }
        visit_mut::visit_type_mut(self, ty);
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        edit_arguments(mac, |arguments| {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument))
        });
    }

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}
