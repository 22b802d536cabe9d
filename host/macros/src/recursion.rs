//! Has the host count the calls of functions that may be recursive, so that an op cannot overflow its stack.
//!
//! Calls are matched with functions by name, so some functions are counted that are not recursive.

use crate::unit::{ours_at, support};
use std::collections::{BTreeMap, BTreeSet};
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Item, Signature, parse_quote_spanned};

/// A function's name, and whether it belongs to a type or a trait.
type Name = (Ident, bool);
pub(crate) type Names = BTreeSet<Name>;

/// Calls its closure for each function that has a body.
struct Functions<F>(F);

impl<F: FnMut(Name, &Signature, &mut Block)> VisitMut for Functions<F> {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        self.0((function.sig.ident.clone(), false), &function.sig, &mut function.block);
        self.visit_block_mut(&mut function.block);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.0((function.sig.ident.clone(), true), &function.sig, &mut function.block);
        self.visit_block_mut(&mut function.block);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        if let Some(body) = &mut function.default {
            self.0((function.sig.ident.clone(), true), &function.sig, body);
            self.visit_block_mut(body);
        }
    }
}

/// Collects the names of what a body may call.
struct Callees<'a>(&'a mut BTreeSet<Name>);

impl VisitMut for Callees<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Path(syn::ExprPath { path, qself, .. }) => {
                let (first, last) =
                    (&path.segments[0].ident, &path.segments[path.segments.len() - 1].ident);
                let is_associated = qself.is_some() || path.segments.len() > 1 && first != "self";
                if !crate::paths::starts_with_primitive(path) && first != "core" && first != "std" {
                    self.0.insert((last.clone(), is_associated));
                }
            }
            // A value cannot hold its own type, so the method of a field is another type's.
            Expr::MethodCall(call) if !matches!(*call.receiver, Expr::Field(_)) => {
                self.0.insert((call.method.clone(), true));
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        crate::portable::edit_arguments(mac, |arguments| {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument))
        });
    }
}

/// The names of the functions among these items that can reach themselves.
pub(crate) fn find(items: &mut [Item]) -> Names {
    let mut graph = BTreeMap::<Name, BTreeSet<Name>>::new();
    let mut functions = Functions(|name, _: &Signature, body: &mut Block| {
        Callees(graph.entry(name).or_default()).visit_block_mut(body)
    });
    items.iter_mut().for_each(|item| functions.visit_item_mut(item));
    let reaches_itself = |start: &&Name| {
        let (mut seen, mut pending) = (BTreeSet::new(), vec![*start]);
        while let Some(name) = pending.pop() {
            pending.extend(
                graph.get(name).into_iter().flatten().filter(|callee| seen.insert(*callee)),
            );
        }
        seen.contains(start)
    };
    graph.keys().filter(reaches_itself).cloned().collect()
}

/// Makes an item's recursive functions count their calls. A `const fn` cannot.
pub(crate) fn count_calls(item: &mut Item, recursive: &Names) {
    let mut functions = Functions(|name, signature: &Signature, body: &mut Block| {
        if recursive.contains(&name) && signature.constness.is_none() {
            let (support, span, call) =
                (support(), signature.ident.span(), crate::op::local("__call"));
            // The callee has the user's span, so that a panic reports the function's line.
            let enter = quote::quote_spanned!(span=> <#support::Call>::enter());
            body.stmts.insert(0, parse_quote_spanned!(ours_at(span)=> let #call = #enter;));
        }
    });
    functions.visit_item_mut(item);
}
