//! Checks that a device value's `Clone` is a plain copy, which is what the GPU gets for a type outside a device module.
//!
//! The compiler tells a derive macro neither about the derives beside it nor about impls, so this reads the source file.

use crate::unit::{self, ours_at};
use proc_macro2::{Ident, TokenStream};
use quote::quote_spanned;
use syn::DeriveInput;

/// Whether `Clone` is among the attributes that stand around the derive, which is between these two texts.
fn is_derived(before: &str, after: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let before = before.rsplit([';', '{', '}']).next().unwrap_or_default();
    let after = after.split(|c| !is_word(c)).take_while(|word| !["struct", "enum"].contains(word));
    before.split(|c| !is_word(c)).chain(after).any(|word| word == "Clone")
}

/// Whether the file has an impl of `Clone` for the type whose method is just `*self`.
fn is_copying(text: &str, name: &Ident) -> bool {
    let text: String = text.split_whitespace().collect();
    text.split(&format!("Clonefor{name}")).skip(1).any(|rest| {
        let body = rest.split_once("fnclone(&self)").and_then(|(_, rest)| rest.split_once('{'));
        rest.starts_with(['<', '{']) && body.is_some_and(|(_, body)| body.starts_with("*self}"))
    })
}

/// Refuses a hand-written `Clone`. The result fails to compile if an inherent method hides the derived one.
pub(crate) fn check(item: &DeriveInput) -> syn::Result<TokenStream> {
    let name = &item.ident;
    if let Some([before, after]) = crate::source::around(proc_macro::Span::call_site())
        && !is_derived(&before, &after)
        && !is_copying(&(before + &after), name)
    {
        let message = "a GPU would copy this type and not call its own `Clone`: derive `Clone` beside `DeviceValue`, \
                       or put the type and its impl in a `#[device] mod`";
        return Err(syn::Error::new_spanned(name, message));
    }
    let support = unit::support();
    let generics =
        crate::derive::bounded(&item.generics, &quote::quote!(#support::traits::DeviceValue));
    let (parameters, own, clause) = generics.split_for_impl();
    Ok(quote_spanned! {ours_at(name.span())=>
        #[allow(dead_code)]
        fn __clone #parameters() #clause {
            #support::methods::is_the_derived_clone(<#name #own>::clone, <#name #own as ::core::clone::Clone>::clone);
        }
    })
}
