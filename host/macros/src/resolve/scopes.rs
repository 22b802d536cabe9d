//! The walk over the code, which keeps track of the variables in scope.

use super::{Resolver, Side};
use crate::paths;
use crate::portable::{Arguments, edit_arguments};
use crate::unit::ours_at;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericArgument, Ident, Item, Lit, Pat, Stmt, parse_quote, parse_quote_spanned};

impl Resolver {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let (locals, declared) = (self.locals.len(), self.declared.len());
        visit(self);
        self.locals.truncate(locals);
        self.declared.truncate(declared);
    }

    pub(crate) fn constant(&mut self, expr: &mut Expr) {
        let outer = std::mem::replace(&mut self.in_constant, true);
        self.visit_expr_mut(expr);
        self.in_constant = outer;
    }

    /// Whether `expr` is a free value, or a field of one.
    fn is_free_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Field(field) => self.is_free_place(&field.base),
            Expr::Path(path) => self.is_free_value(path),
            _ => false,
        }
    }

    /// Passes the free variables that a format string names as arguments, so that they are captured.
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
            if !self.is_local(&name) && !arguments.iter().any(is_named) {
                arguments.push(parse_quote!(#name = #name));
            }
        }
    }
}

impl VisitMut for Resolver {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if self.is_free_place(expr) {
            return self.capture(expr);
        }
        match expr {
            Expr::Path(path) => self.other_value(path),
            Expr::Call(call) => *expr = self.call(call.clone()),
            Expr::Struct(literal) => {
                self.type_path(&mut literal.qself, &mut literal.path, false);
                for field in &mut literal.fields {
                    self.visit_expr_mut(&mut field.expr);
                    if !matches!((&field.member, &field.expr), (syn::Member::Named(name), Expr::Path(value)) if value.path.is_ident(name))
                    {
                        field.colon_token.get_or_insert_default();
                    }
                }
                literal.rest.iter_mut().for_each(|rest| self.visit_expr_mut(rest));
            }
            Expr::Repeat(repeat) => {
                self.visit_expr_mut(&mut repeat.expr);
                self.constant(&mut repeat.len);
            }
            Expr::Let(condition) => {
                self.visit_expr_mut(&mut condition.expr);
                self.visit_pat_mut(&mut condition.pat);
            }
            Expr::If(choice) => {
                self.scoped(|this| {
                    this.visit_expr_mut(&mut choice.cond);
                    this.visit_block_mut(&mut choice.then_branch);
                });
                choice.else_branch.iter_mut().for_each(|(_, branch)| self.visit_expr_mut(branch));
            }
            Expr::ForLoop(each) => self.scoped(|this| {
                this.visit_expr_mut(&mut each.expr);
                this.visit_pat_mut(&mut each.pat);
                this.visit_block_mut(&mut each.body);
            }),
            Expr::While(_) | Expr::Closure(_) => {
                self.scoped(|this| visit_mut::visit_expr_mut(this, expr))
            }
            _ => {
                self.calls_methods |= matches!(expr, Expr::MethodCall(_));
                visit_mut::visit_expr_mut(self, expr);
            }
        }
    }

    fn visit_arm_mut(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| visit_mut::visit_arm_mut(this, arm));
    }

    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        self.scoped(|this| {
            for stmt in &block.stmts {
                match stmt {
                    Stmt::Item(Item::Const(item)) => this.declare(&item.ident),
                    Stmt::Item(item) => this.errors.add(
                        item,
                        "only `const` items can be declared here: use a `#[device] mod`",
                    ),
                    _ => {}
                }
            }
            visit_mut::visit_block_mut(this, block);
        });
    }

    fn visit_local_mut(&mut self, local: &mut syn::Local) {
        local.init.iter_mut().for_each(|init| self.visit_local_init_mut(init));
        self.visit_pat_mut(&mut local.pat);
    }

    fn visit_pat_mut(&mut self, pat: &mut Pat) {
        match pat {
            Pat::Ident(binding) if binding.ident == "None" => {
                *pat = parse_quote_spanned!(ours_at(binding.ident.span())=> ::core::option::Option::None);
            }
            Pat::Ident(binding) if self.declared.contains(&binding.ident) => {}
            Pat::Ident(binding) if paths::is_capitalised(&binding.ident) => {
                let message = "a constant from outside cannot be a pattern in device code: compare with it in a guard, or write `Enum::Variant`";
                self.errors.add(binding, message);
            }
            Pat::Ident(binding) => {
                self.bind(&mut binding.ident);
                binding.subpat.iter_mut().for_each(|(_, inner)| self.visit_pat_mut(inner));
            }
            Pat::Path(path) => self.type_path(&mut path.qself, &mut path.path, false),
            Pat::TupleStruct(pattern) => {
                self.type_path(&mut pattern.qself, &mut pattern.path, false);
                pattern.elems.iter_mut().for_each(|inner| self.visit_pat_mut(inner));
            }
            Pat::Struct(pattern) => {
                self.type_path(&mut pattern.qself, &mut pattern.path, false);
                for field in &mut pattern.fields {
                    self.visit_pat_mut(&mut field.pat);
                    if !matches!((&field.member, &*field.pat), (syn::Member::Named(name), Pat::Ident(binding)) if binding.ident == *name)
                    {
                        field.colon_token.get_or_insert_default();
                    }
                }
            }
            Pat::Range(range) => {
                for end in [&mut range.start, &mut range.end].into_iter().flatten() {
                    if self.is_free_place(end) {
                        self.errors.add(end, "a constant from outside cannot be a pattern in device code: compare with it in a guard");
                    }
                    self.visit_expr_mut(end);
                }
            }
            _ => visit_mut::visit_pat_mut(self, pat),
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        if let (Side::Host, Some(name)) = (self.side, mac.path.get_ident()) {
            mac.path = parse_quote_spanned!(name.span()=> ::core::#name);
        }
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

    fn visit_type_path_mut(&mut self, path: &mut syn::TypePath) {
        self.type_path(&mut path.qself, &mut path.path, true);
    }

    fn visit_generic_argument_mut(&mut self, argument: &mut GenericArgument) {
        match argument {
            // A constant without braces is parsed as a type.
            GenericArgument::Type(syn::Type::Path(named))
                if named.path.get_ident().is_some_and(|name| {
                    paths::is_constant(name) && !self.declared.contains(name)
                }) =>
            {
                let mut value: Expr = parse_quote!(#named);
                self.constant(&mut value);
                if self.side == Side::Gpu {
                    *argument = GenericArgument::Const(parse_quote!({ #value }));
                }
            }
            GenericArgument::Const(value) => self.constant(value),
            _ => visit_mut::visit_generic_argument_mut(self, argument),
        }
    }

    fn visit_type_array_mut(&mut self, array: &mut syn::TypeArray) {
        self.visit_type_mut(&mut array.elem);
        self.constant(&mut array.len);
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        self.bound(&mut bound.path);
    }
}
