//! Keeps the hygiene of variables and labels that come from `macro_rules!`.
//!
//! Names that are spelled alike but come from different expansions are different names. Text cannot show that, so each
//! such variable or label is renamed.

use crate::paths::is_capitalised;
use crate::portable::{Arguments, edit_arguments};
use crate::scopes::Scoped;
use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Lit, Member, Pat, parse_quote};

/// A name's spelling, and the expansion that it comes from.
type Identity = (String, String);

/// A span's debug form, `#3 bytes(..)`, is the only stable window on its expansion.
pub(crate) fn identity(name: &Ident) -> Identity {
    let span = format!("{:?}", name.span());
    let context = span.split(' ').next().filter(|context| context.starts_with('#'));
    (name.unraw().to_string(), context.unwrap_or_default().to_owned())
}

#[derive(Default)]
pub(crate) struct Hygiene {
    /// Every name in the code, once.
    names: Vec<Identity>,
    /// The code's own constants, which look like variables in a pattern.
    constants: Vec<String>,
    /// The variables in scope.
    locals: Vec<Identity>,
    /// Every variable that the code binds, as the user has spelled it.
    bound: Vec<Ident>,
}

impl Hygiene {
    pub(crate) fn of(code: &impl ToTokens) -> Self {
        let mut hygiene = Self::default();
        hygiene.collect(code.to_token_stream());
        hygiene
    }

    fn collect(&mut self, tokens: TokenStream) {
        let mut follows_const = false;
        for tree in tokens {
            let is_constant = std::mem::take(&mut follows_const);
            match tree {
                TokenTree::Group(group) => self.collect(group.stream()),
                TokenTree::Ident(name) => {
                    follows_const = name == "const";
                    self.constants.extend(is_constant.then(|| name.to_string()));
                    let name = identity(&name);
                    if !self.names.contains(&name) {
                        self.names.push(name);
                    }
                }
                _ => {}
            }
        }
    }

    /// Fails to compile if the host takes any of the code's variables for a constant. In a pattern
    /// on the GPU, where the constant is missing, it would match everything.
    pub(crate) fn binding_checks(&self) -> TokenStream {
        let names = &self.bound;
        quote!(#[allow(warnings, clippy::all)] const _: () = { #(let #names @ _ = ();)* };)
    }

    /// The name that a variable or a label goes by once hygiene is gone.
    fn unique_name(&self, name: &Ident) -> Ident {
        let own = identity(name);
        let namesakes: Vec<_> = self.names.iter().filter(|other| other.0 == own.0).collect();
        match namesakes.iter().position(|other| **other == own) {
            Some(index) if namesakes.len() > 1 => {
                format_ident!("{}_{index}_", own.0, span = name.span())
            }
            _ => name.clone(),
        }
    }

    fn is_local(&self, name: &Ident) -> bool {
        self.locals.contains(&identity(name))
    }

    /// Passes the variables that a format string names as arguments, unless they keep their names and are not captures.
    fn name_format_arguments(&self, arguments: &mut Arguments) {
        let Some(format) = arguments.iter().find_map(|argument| match argument {
            Expr::Lit(syn::ExprLit { lit: Lit::Str(format), .. }) => Some(format.clone()),
            _ => None,
        }) else {
            return;
        };
        for field in format.value().replace("{{", "").split('{').skip(1) {
            let Ok(mut name) =
                syn::parse_str::<Ident>(field.split(['}', ':']).next().unwrap_or_default())
            else {
                continue;
            };
            name.set_span(format.span());
            let is_named = |argument: &Expr| matches!(argument, Expr::Assign(assign) if matches!(&*assign.left, Expr::Path(left) if left.path.is_ident(&name)));
            let is_plain = self.is_local(&name) && self.unique_name(&name) == name;
            if !is_plain && !arguments.iter().any(is_named) {
                arguments.push(parse_quote!(#name = #name));
            }
        }
    }
}

impl Scoped for Hygiene {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let locals = self.locals.len();
        visit(self);
        self.locals.truncate(locals);
    }
}

impl VisitMut for Hygiene {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Path(syn::ExprPath { qself: None, path, .. })
                if path.get_ident().is_some_and(|name| self.is_local(name)) =>
            {
                path.segments[0].ident = self.unique_name(&path.segments[0].ident);
            }
            Expr::Break(syn::ExprBreak { label: Some(label), .. })
            | Expr::Continue(syn::ExprContinue { label: Some(label), .. }) => {
                label.ident = self.unique_name(&label.ident);
                self.walk_expr(expr);
            }
            _ => self.walk_expr(expr),
        }
    }

    fn visit_label_mut(&mut self, label: &mut syn::Label) {
        label.name.ident = self.unique_name(&label.name.ident);
    }

    fn visit_pat_ident_mut(&mut self, binding: &mut syn::PatIdent) {
        let name = binding.ident.clone();
        if !is_capitalised(&name) && !self.constants.contains(&name.to_string()) {
            self.locals.push(identity(&name));
            binding.ident = self.unique_name(&name);
            if !self.bound.contains(&name) {
                self.bound.push(name);
            }
        }
        visit_mut::visit_pat_ident_mut(self, binding);
    }

    fn visit_field_value_mut(&mut self, field: &mut syn::FieldValue) {
        self.visit_expr_mut(&mut field.expr);
        if !matches!((&field.member, &field.expr), (Member::Named(name), Expr::Path(value)) if value.path.is_ident(name))
        {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_field_pat_mut(&mut self, field: &mut syn::FieldPat) {
        self.visit_pat_mut(&mut field.pat);
        if !matches!((&field.member, &*field.pat), (Member::Named(name), Pat::Ident(binding)) if binding.ident == *name)
        {
            field.colon_token.get_or_insert_default();
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        edit_arguments(mac, |arguments| {
            self.name_format_arguments(arguments);
            for argument in arguments {
                match argument {
                    Expr::Assign(named) => self.visit_expr_mut(&mut named.right),
                    _ => self.visit_expr_mut(argument),
                }
            }
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        self.walk_local(local);
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| visit_mut::visit_block_mut(this, block));
    }

    /// An item sees none of the variables around it.
    fn visit_item_mut(&mut self, item: &mut syn::Item) {
        let outer = std::mem::take(&mut self.locals);
        visit_mut::visit_item_mut(self, item);
        self.locals = outer;
    }

    fn visit_impl_item_mut(&mut self, item: &mut syn::ImplItem) {
        self.scoped(|this| visit_mut::visit_impl_item_mut(this, item));
    }

    fn visit_trait_item_mut(&mut self, item: &mut syn::TraitItem) {
        self.scoped(|this| visit_mut::visit_trait_item_mut(this, item));
    }
}
