//! The macros of `warpiter`, which documents them.
//!
//! Each keeps the user's code for the host, and adds a description that holds its text for the GPU.

mod argument;
mod capture;
mod clones;
mod crates;
mod derive;
mod function;
mod grouping;
mod hygiene;
mod imports;
mod kernel;
mod lookup;
mod module;
mod op;
mod paths;
mod portable;
mod recursion;
mod render;
mod resolve;
mod scopes;
mod source;
mod unit;
mod variables;

use proc_macro::TokenStream;
use syn::parse_macro_input;

fn parse<T: syn::parse::Parse>(input: TokenStream) -> syn::Result<T> {
    syn::parse2(grouping::enclose_patterns(input.into()))
}

fn finish(result: syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    result.unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Makes a closure into an op that runs on both back ends.
#[proc_macro]
pub fn op(input: TokenStream) -> TokenStream {
    // Several errors are several statements, and an op is an expression.
    let as_block = |error: syn::Error| {
        let errors = error.into_compile_error();
        quote::quote!({ #errors })
    };
    parse(input).and_then(op::expand).unwrap_or_else(as_block).into()
}

/// Makes a function, or everything in a module, usable in ops.
#[proc_macro_attribute]
pub fn device(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    finish(parse(item).and_then(|item| match item {
        syn::Item::Fn(item) => function::expand(item),
        syn::Item::Mod(item) => module::expand(item),
        other => Err(syn::Error::new_spanned(
            other,
            "`#[device]` goes on a `fn` or a `mod`; put this in a `#[device] mod`",
        )),
    }))
}

/// Makes a function into a kernel, and into what launches it.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    finish(parse(item).and_then(kernel::expand))
}

/// Lets a `repr(C)` struct be a foreign kernel's argument.
#[proc_macro_derive(Argument)]
pub fn derive_argument(item: TokenStream) -> TokenStream {
    finish(parse(item).and_then(argument::expand))
}

/// Lets a struct or an enum be an item, a capture or an initial value.
#[proc_macro_derive(DeviceValue)]
pub fn derive_device_value(item: TokenStream) -> TokenStream {
    finish(parse(item).and_then(derive::expand))
}

/// Lets an op capture a struct of buffers and values whole. `#[device]` expands it, so this is only for other places.
#[proc_macro_derive(Capture)]
pub fn derive_capture(_: TokenStream) -> TokenStream {
    let message = "put this struct in a `#[device] mod`; an op captures the fields of any other struct one by one";
    finish(Err(syn::Error::new(proc_macro2::Span::call_site(), message)))
}
