//! A procedural macro.

use proc_macro::TokenStream;

/// Expands to 1,000.
#[proc_macro]
pub fn thousand(_: TokenStream) -> TokenStream {
    quote::quote!(1000).into()
}
