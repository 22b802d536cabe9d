//! Refuses a method call that a trait of the surrounding module answers.
//!
//! Look-up tries the receiver as it is, then borrowed, then mutably borrowed, and then does the same for what it
//! dereferences to. At each step an inherent method wins, and two traits are ambiguous. So a copy of the code, which
//! never runs, repeats each call beside a decoy trait that applies at one step. That is an error just if another trait
//! applies at that step, and nothing has applied before it. Steps at which the prelude's traits apply are left out.

use super::prelude;
use crate::op::local;
use crate::paths::{is_capitalised, is_constant};
use crate::unit::{ours_at, support};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprMethodCall, GenericArgument, ItemFn, Lifetime, Type, parse_quote};

#[derive(Default)]
struct Prober {
    /// The name and the numbers of generic and other arguments of each decoy.
    signatures: Vec<(Ident, usize, usize)>,
    decoys: TokenStream,
    /// The label of the innermost loop, and how many labels have been made.
    innermost: Option<Lifetime>,
    labels: usize,
}

/// Whether the expression is a place that is rooted in a variable or a dereference.
fn is_place(expr: &Expr) -> bool {
    match expr {
        Expr::Path(path) => path.path.get_ident().is_some_and(|name| !is_capitalised(name)),
        Expr::Unary(unary) => matches!(unary.op, syn::UnOp::Deref(_)),
        Expr::Paren(syn::ExprParen { expr, .. })
        | Expr::Field(syn::ExprField { base: expr, .. })
        | Expr::Index(syn::ExprIndex { expr, .. }) => is_place(expr),
        _ => false,
    }
}

/// Whether a decoy can take the call's generic arguments, and the copy can infer its closures' types.
fn can_probe(call: &ExprMethodCall) -> bool {
    let may_be_constant = |ty: &Type| matches!(ty, Type::Path(named) if named.path.get_ident().is_some_and(|name| is_constant(name) || name == "N"));
    let mut generics = call.turbofish.iter().flat_map(|turbofish| &turbofish.args);
    generics.all(|generic| matches!(generic, GenericArgument::Type(ty) if !may_be_constant(ty)))
        && call.args.iter().is_sorted_by_key(|argument| matches!(argument, Expr::Closure(_)))
}

impl Prober {
    /// The module that has the decoys for this call.
    fn decoys_for(&mut self, call: &ExprMethodCall) -> Ident {
        let generics = call.turbofish.as_ref().map_or(0, |turbofish| turbofish.args.len());
        let signature = (call.method.clone(), generics, call.args.len());
        let known = self.signatures.iter().position(|known| *known == signature);
        let module = format_ident!("__decoys{}", known.unwrap_or(self.signatures.len()));
        if known.is_none() {
            self.signatures.push(signature);
            let (support, mut name) = (support(), call.method.clone());
            name.set_span(Span::call_site());
            let generics: Vec<_> = (0..generics).map(|k| format_ident!("G{k}")).collect();
            let arguments: Vec<_> =
                call.args.iter().map(|_| quote!(_: impl ::core::marker::Sized)).collect();
            let decoy = |step: TokenStream,
                         receiver: TokenStream,
                         bound: TokenStream,
                         result: TokenStream| {
                // The compiler's message names this trait, which is the only way to give a remedy.
                quote! { pub mod #step {
                    pub trait CallTheOtherTraitByItsPathFromADeviceModuleOrANoStdCrate<R> {
                        fn #name<#(#generics: ?::core::marker::Sized),*>(#receiver, #(#arguments),*) -> R #bound { loop {} }
                    }
                    #result
                }}
            };
            let any = quote!(
                impl<T: ?::core::marker::Sized, R>
                    CallTheOtherTraitByItsPathFromADeviceModuleOrANoStdCrate<R> for T
                {
                }
            );
            let marked = quote!(impl<T: ?::core::marker::Sized> CallTheOtherTraitByItsPathFromADeviceModuleOrANoStdCrate<#support::methods::Decoy> for T {});
            let steps = [
                decoy(
                    quote!(value),
                    quote!(self),
                    quote!(where Self: ::core::marker::Sized),
                    any.clone(),
                ),
                decoy(quote!(shared), quote!(&self), quote!(), any.clone()),
                decoy(quote!(unique), quote!(&mut self), quote!(), any),
                decoy(quote!(marked), quote!(&mut self), quote!(), marked),
            ];
            self.decoys.extend(quote!(mod #module { #(#steps)* }));
        }
        module
    }

    /// The call, which gives its types to the probes after it.
    fn probed(&mut self, call: &ExprMethodCall, tests: &[&str]) -> TokenStream {
        let (support, decoys) = (support(), self.decoys_for(call));
        let (methods, span) = (quote!(#support::methods), ours_at(call.method.span()));
        let ExprMethodCall { receiver, method, turbofish, args, .. } = call;
        let [place, result, step] = ["__place", "__result", "__step"].map(local);
        let slots: Vec<_> = (0..args.len()).map(|k| local(&format!("__slot{k}"))).collect();
        // A block passes on the type that is expected of it, which a closure needs and a function's argument does not get.
        self.labels += 1;
        let label = Lifetime::new(&format!("'__slot{}", self.labels), Span::mixed_site());
        let arguments = args.iter().zip(&slots).map(|(argument, slot)| {
            quote!(#label: { if false { break #label #methods::value(&#slot); } #argument })
        });
        let address = match &**receiver {
            rooted if is_place(rooted) => quote!(&raw const #rooted),
            // The expression may be a field of a packed struct.
            field @ Expr::Field(_) => quote!(&{ #field }),
            other => quote!(&(#other)),
        };
        let again = quote_spanned!(span=> (*#step.place()).#method #turbofish(#(#methods::value(&#slots)),*));
        let tests: Vec<_> = tests.iter().map(|test| format_ident!("{test}")).collect();
        let probe = |module: TokenStream, adjust: TokenStream| {
            quote! {
                let #step = (&&#step).#adjust();
                #(let #step = (&&#step).#tests();)*
                { use #decoys::#module::*; #methods::same(&#result, #again); }
            }
        };
        let (value, shared) =
            (probe(quote!(value), quote!(__by_value)), probe(quote!(shared), quote!(__shared)));
        let (unique, hash) = (probe(quote!(unique), quote!(__unique)), super::hash(method));
        // The module of a type with `Deref` guards the prelude's names itself.
        let hidden = tests.is_empty().then(|| {
            quote_spanned! {span=> {
                use #decoys::marked::*;
                let #step = (&&&#step.calling::<#hash>()).__if_undeclared();
                #methods::is_decoy(#again);
            }}
        });
        quote! {
            match #methods::place(#address) { #place => {
                #(let #slots = #methods::slot();)*
                let #result = (*#place).#method #turbofish(#(#arguments),*);
                let #step = #methods::Step::first(&*#place);
                { #value #shared #unique }
                let #step = (&&(&&#step).__referent()).__referent();
                #hidden
                let #step = (&&&#step.calling::<#hash>()).__target();
                #value #shared
                #result
            }}
        }
    }

    /// Gives a loop a label, as a `break` without one cannot leave the blocks around arguments.
    fn enter_loop(&mut self, label: &mut Option<syn::Label>) -> Option<Lifetime> {
        self.labels += 1;
        let name = Lifetime::new(&format!("'__loop{}", self.labels), Span::mixed_site());
        self.innermost.replace(label.get_or_insert(parse_quote!(#name:)).name.clone())
    }
}

impl VisitMut for Prober {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Const(_) => {}
            Expr::Repeat(repeat) => self.visit_expr_mut(&mut repeat.expr),
            Expr::ForLoop(each) => {
                self.visit_expr_mut(&mut each.expr);
                let outer = self.enter_loop(&mut each.label);
                self.visit_block_mut(&mut each.body);
                self.innermost = outer;
            }
            Expr::Loop(syn::ExprLoop { label, .. }) | Expr::While(syn::ExprWhile { label, .. }) => {
                let outer = self.enter_loop(label);
                visit_mut::visit_expr_mut(self, expr);
                self.innermost = outer;
            }
            Expr::Break(syn::ExprBreak { label: label @ None, .. })
            | Expr::Continue(syn::ExprContinue { label: label @ None, .. }) => {
                label.clone_from(&self.innermost);
                visit_mut::visit_expr_mut(self, expr);
            }
            // The probes break the rules of borrowing, which are not checked in code that cannot be reached.
            Expr::Closure(closure) => {
                self.visit_expr_mut(&mut closure.body);
                let body = &closure.body;
                *closure.body = Expr::Verbatim(quote!({ loop {} #body }));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        if let Expr::MethodCall(call) = expr
            && can_probe(call)
            && !call.method.to_string().starts_with("__")
            && let Some(tests) = prelude::tests(&call.method.to_string())
        {
            let probed = self.probed(call, &tests);
            *expr = Expr::Verbatim(quote!((#probed)));
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        crate::portable::edit_arguments(mac, |arguments| {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument))
        });
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}

    fn visit_type_mut(&mut self, _: &mut Type) {}
}

fn lints() -> TokenStream {
    quote!(#[allow(warnings, unused, unreachable_pub, clippy::all, clippy::pedantic, clippy::nursery, clippy::restriction)])
}

/// A statement that returns the probed copy of `body`, if that calls any method. It must not be reachable.
pub(crate) fn probe_expr(body: &Expr) -> Option<TokenStream> {
    let (mut prober, mut body) = (Prober::default(), body.clone());
    prober.visit_expr_mut(&mut body);
    let (support, lints, decoys) = (support(), lints(), &prober.decoys);
    (!prober.signatures.is_empty())
        .then(|| quote!(#lints { use #support::methods::steps::*; #decoys return #body; }))
}

/// A probed copy of a function, which is never called.
pub(crate) fn probe_fn(function: &ItemFn) -> Option<TokenStream> {
    let (block, lints, mut signature) = (&function.block, lints(), function.sig.clone());
    (signature.ident, signature.constness) = (format_ident!("__probed"), None);
    let body = probe_expr(&Expr::Block(syn::ExprBlock {
        attrs: Vec::new(),
        label: None,
        block: (**block).clone(),
    }))?;
    Some(quote!(#lints #signature { loop {} #body }))
}
