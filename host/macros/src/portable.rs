//! Refuses code that a GPU cannot run, and rewrites what its compiler would get wrong.

use proc_macro2::TokenTree;
use quote::{ToTokens, quote_spanned};
use syn::parse::{Parse, ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, BinOp, Expr, Item, Macro, Pat, Stmt, Token, parse_quote_spanned};

const MACROS: [&str; 12] = [
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "matches",
    "panic",
    "println",
    "todo",
    "unimplemented",
    "unreachable",
];
const ATTRIBUTES: [&str; 15] = [
    "allow",
    "cold",
    "default",
    "deny",
    "derive",
    "doc",
    "expect",
    "forbid",
    "inline",
    "must_use",
    "non_exhaustive",
    "repr",
    "rustfmt",
    "track_caller",
    "warn",
];

pub(crate) type Arguments = Punctuated<Expr, Token![,]>;

/// Every error found so far.
#[derive(Default)]
pub(crate) struct Errors(Option<syn::Error>);

impl Errors {
    pub(crate) fn add(&mut self, at: &impl ToTokens, message: impl std::fmt::Display) {
        let error = syn::Error::new_spanned(at, message);
        match &mut self.0 {
            Some(errors) => errors.combine(error),
            None => self.0 = Some(error),
        }
    }

    pub(crate) fn finish(&mut self) -> syn::Result<()> {
        self.0.take().map_or(Ok(()), Err)
    }
}

/// The name of a macro on the fixed list.
fn known_name(mac: &Macro) -> Option<syn::Ident> {
    let names: Vec<_> = mac.path.segments.iter().map(|segment| &segment.ident).collect();
    let (name, prefix) = names.split_last()?;
    let is_standard = prefix.iter().all(|name| *name == "core" || *name == "std");
    (is_standard && MACROS.iter().any(|known| *name == known)).then(|| (*name).clone())
}

/// Changes the expressions that a macro is given.
pub(crate) fn edit_arguments(mac: &mut Macro, edit: impl FnOnce(&mut Arguments)) {
    if let Ok(mut arguments) = mac.parse_body_with(Arguments::parse_terminated) {
        edit(&mut arguments);
        mac.tokens = arguments.into_token_stream();
    }
}

/// The literal message of the macro that these tokens start with, if that is one that panics.
pub(crate) fn message_of(tokens: &[TokenTree]) -> Option<String> {
    let [TokenTree::Ident(name), TokenTree::Punct(mark), TokenTree::Group(body), ..] = tokens
    else {
        return None;
    };
    let name = Some(name.to_string())
        .filter(|name| mark.as_char() == '!' && MACROS.contains(&&**name) && name != "println")?;
    let operands = usize::from(name.contains("assert")) + usize::from(name.contains("assert_"));
    let message =
        Arguments::parse_terminated.parse2(body.stream()).ok()?.into_iter().nth(operands)?;
    syn::parse2::<syn::LitStr>(message.into_token_stream()).ok().map(|text| text.value())
}

/// The body of `matches!`, as the `match` that it stands for.
struct Matches(Expr);

impl Parse for Matches {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let (value, _) = (input.parse::<Expr>()?, input.parse::<Token![,]>()?);
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let keyword: Option<Token![if]> = input.parse()?;
        let guard = keyword.map(|_| input.parse::<Expr>()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        let span = crate::unit::ours_at(value.span());
        Ok(Self(
            parse_quote_spanned!(span=> (match (#value) { #pattern #keyword #guard => true, _ => false })),
        ))
    }
}

/// Reports what is refused, and leaves a tree in which no name hides inside a `matches!`.
#[derive(Default)]
pub(crate) struct Check(pub(crate) Errors);

impl Check {
    fn refuse(&mut self, at: &impl ToTokens, what: &str) {
        self.0.add(at, format!("{what} cannot be used in device code"));
    }
}

impl VisitMut for Check {
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        let name = attribute.path().segments[0].ident.to_string();
        if name.starts_with("cfg") {
            self.0.add(
                attribute,
                "`cfg` cannot be used in device code: it would test the GPU's configuration there",
            );
        } else if !ATTRIBUTES.contains(&&*name) {
            self.refuse(attribute, &format!("the attribute `{name}`"));
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Unsafe(block) => self.refuse(&block.unsafe_token, "`unsafe`"),
            Expr::Async(_) | Expr::Await(_) => self.refuse(expr, "`async`"),
            Expr::Macro(call) if known_name(&call.mac).is_some_and(|name| name == "matches") => {
                match call.mac.parse_body() {
                    Ok(Matches(replacement)) => *expr = replacement,
                    Err(error) => return self.0.add(call, error),
                }
            }
            _ => {}
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        if let Stmt::Macro(call) = stmt {
            let expr = syn::ExprMacro { attrs: call.attrs.clone(), mac: call.mac.clone() };
            *stmt = Stmt::Expr(expr.into(), call.semi_token);
        }
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        let Some(name) = known_name(mac) else {
            let message = format!(
                "this macro cannot be used in device code, which has only: {}",
                MACROS.join(", ")
            );
            return self.0.add(&mac.path, message);
        };
        mac.path = name.into();
        edit_arguments(mac, |arguments| {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument))
        });
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Static(item) => self.0.add(
                &item.static_token,
                "a `static` cannot be used in device code: the GPU would have its own copy",
            ),
            Item::ForeignMod(_) | Item::ExternCrate(_) => self.refuse(item, "`extern`"),
            Item::Union(item) => self.refuse(&item.union_token, "a union"),
            Item::Impl(syn::ItemImpl { unsafety: Some(keyword), .. })
            | Item::Trait(syn::ItemTrait { unsafety: Some(keyword), .. }) => {
                self.refuse(keyword, "`unsafe`")
            }
            Item::Mod(item) => self.0.add(
                &item.ident,
                "device modules do not nest: make this a `#[device] mod` of its own",
            ),
            _ => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_signature_mut(&mut self, signature: &mut syn::Signature) {
        signature.unsafety.iter().for_each(|keyword| self.refuse(keyword, "`unsafe`"));
        signature.asyncness.iter().for_each(|keyword| self.refuse(keyword, "`async`"));
        visit_mut::visit_signature_mut(self, signature);
    }
}

/// Turns `%` into `__rem!`, which generated source can make exact for floats. Constants are left
/// alone: the compiler evaluates them exactly.
pub(crate) struct Remainders;

impl VisitMut for Remainders {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Const(_) => return,
            Expr::Repeat(repeat) => return self.visit_expr_mut(&mut repeat.expr),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
        if let Expr::Binary(syn::ExprBinary { left, op, right, .. }) = expr {
            // A panic is reported where the expression starts.
            let span =
                left.to_token_stream().into_iter().next().map_or(op.span(), |first| first.span());
            match op {
                BinOp::Rem(_) => {
                    *expr = Expr::Verbatim(quote_spanned!(span=> __rem!(#left, #right)))
                }
                BinOp::RemAssign(_) => {
                    *expr = Expr::Verbatim(quote_spanned!(span=> __rem_assign!(#left, #right)))
                }
                _ => {}
            }
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut Macro) {
        edit_arguments(mac, |arguments| {
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument))
        });
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Const(_) | Item::Enum(_) => {}
            Item::Fn(function) if function.sig.constness.is_some() => {}
            _ => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_impl_item_mut(&mut self, item: &mut syn::ImplItem) {
        if matches!(item, syn::ImplItem::Fn(function) if function.sig.constness.is_none()) {
            visit_mut::visit_impl_item_mut(self, item);
        }
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}
}
