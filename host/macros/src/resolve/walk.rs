//! The walk over the code, which keeps track of the variables in scope.

use super::{Resolver, Side};
use crate::paths;
use crate::portable::edit_arguments;
use crate::scopes::Scoped;
use crate::unit::ours_at;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, GenericArgument, Item, Pat, Stmt, parse_quote, parse_quote_spanned};

/// The place that an assignment or a compound assignment writes.
fn assigned(expr: &Expr) -> Option<&Expr> {
    use syn::BinOp::*;
    match expr {
        Expr::Assign(syn::ExprAssign { left, .. })
        | Expr::Binary(syn::ExprBinary {
            left,
            op:
                AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_)
                | BitXorAssign(_) | BitAndAssign(_) | BitOrAssign(_) | ShlAssign(_) | ShrAssign(_),
            ..
        }) => Some(left),
        _ => None,
    }
}

impl Scoped for Resolver {
    fn scoped(&mut self, visit: impl FnOnce(&mut Self)) {
        let (locals, declared) = (self.locals.len(), self.declared.len());
        visit(self);
        self.locals.truncate(locals);
        self.declared.truncate(declared);
    }
}

impl Resolver {
    /// Resolves an array's length or a constant generic argument. One that is just a name may be a generic parameter.
    fn length(&mut self, expr: &mut Expr) {
        if let Expr::Block(braces) = expr
            && let [Stmt::Expr(inner, None)] = &mut braces.block.stmts[..]
        {
            return self.length(inner);
        }
        if !matches!(expr, Expr::Path(path) if self.is_free_value(path)) {
            return self.constant(expr);
        }
        let support = crate::unit::support();
        let index = self.unit.add(quote::quote!(#support::Length::<{ #expr }>));
        if self.side == Side::Gpu {
            *expr =
                Expr::Verbatim(quote::ToTokens::into_token_stream(crate::unit::argument(index)));
        }
    }

    /// Resolves what the compiler evaluates. Constants from outside keep their types in it.
    pub(crate) fn constant(&mut self, expr: &mut Expr) {
        let outer = std::mem::replace(&mut self.in_constant, true);
        self.visit_expr_mut(expr);
        self.in_constant = outer;
    }

    /// Whether `expr` is a free value, or is reached from one by fields and indices.
    fn is_in_free_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Field(syn::ExprField { base, .. })
            | Expr::Index(syn::ExprIndex { expr: base, .. }) => self.is_in_free_place(base),
            _ => self.is_free_place(expr),
        }
    }

    /// Whether `expr` is a free value, or a field of one.
    fn is_free_place(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Field(field) => self.is_free_place(&field.base),
            Expr::Path(path) => self.is_free_value(path),
            _ => false,
        }
    }
}

impl VisitMut for Resolver {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some(target) =
            assigned(expr).filter(|target| self.captures.is_some() && self.is_in_free_place(target))
        {
            let message = "an op cannot assign to what it captures: return the value and `.store(..)` it, or give \
                           `for_each` an op that captures `buffer.slots()` and calls `slots[i].set(value)`";
            self.errors.add(target, message);
        }
        if self.is_free_place(expr) {
            self.capture(expr);
            return;
        }
        match expr {
            Expr::Path(path) => self.other_value(path),
            Expr::Call(call) => *expr = self.call(call.clone()),
            Expr::MethodCall(call)
                if call.method == "apply"
                    && call.turbofish.is_none()
                    && self.is_free_place(&call.receiver) =>
            {
                let index = self.capture(&mut call.receiver);
                self.calls_methods |= index.is_none();
                self.applied.extend(index);
                call.args.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            }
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
                self.length(&mut repeat.len);
            }
            Expr::Const(evaluated) => {
                let outer = std::mem::replace(&mut self.in_constant, true);
                self.visit_block_mut(&mut evaluated.block);
                self.in_constant = outer;
            }
            _ => {
                self.calls_methods |= matches!(expr, Expr::MethodCall(_));
                self.walk_expr(expr);
            }
        }
    }

    fn visit_item_const_mut(&mut self, item: &mut syn::ItemConst) {
        self.visit_type_mut(&mut item.ty);
        self.constant(&mut item.expr);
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
        self.walk_local(local);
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
                self.locals.push(binding.ident.clone());
                binding.subpat.iter_mut().for_each(|(_, inner)| self.visit_pat_mut(inner));
            }
            Pat::Path(path) => self.type_path(&mut path.qself, &mut path.path, false),
            Pat::TupleStruct(pattern) => {
                self.type_path(&mut pattern.qself, &mut pattern.path, false);
                pattern.elems.iter_mut().for_each(|inner| self.visit_pat_mut(inner));
            }
            Pat::Struct(pattern) => {
                self.type_path(&mut pattern.qself, &mut pattern.path, false);
                pattern.fields.iter_mut().for_each(|field| self.visit_pat_mut(&mut field.pat));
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
            // A panic's location is that of the path's first token.
            let root = match name == "println" {
                true => crate::unit::support(),
                false => quote::quote_spanned!(name.span()=> ::core),
            };
            mac.path = parse_quote_spanned!(name.span()=> #root::#name);
        }
        edit_arguments(mac, |arguments| {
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
                self.length(&mut value);
                if self.side == Side::Gpu {
                    *argument = GenericArgument::Const(parse_quote!({ #value }));
                }
            }
            GenericArgument::Const(value) => self.length(value),
            _ => visit_mut::visit_generic_argument_mut(self, argument),
        }
    }

    fn visit_type_array_mut(&mut self, array: &mut syn::TypeArray) {
        self.visit_type_mut(&mut array.elem);
        self.length(&mut array.len);
    }

    fn visit_trait_bound_mut(&mut self, bound: &mut syn::TraitBound) {
        self.bound(&mut bound.path);
    }
}
