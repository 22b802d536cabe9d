//! A unit: the text of some user code, and the descriptions of the things that it names.

use proc_macro_crate::FoundCrate;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};

/// An identifier that starts so is rendered as a `$` placeholder.
pub(crate) const ARGUMENT_PREFIX: &str = "__warpiter_argument_";

/// The path of the `warpiter` crate, under whatever name the user gave it.
pub(crate) fn root() -> TokenStream {
    let name = match proc_macro_crate::crate_name("warpiter") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        _ => format_ident!("warpiter"),
    };
    quote!(::#name)
}

/// The path of the items that only macros use.
pub(crate) fn support() -> TokenStream {
    let root = root();
    quote!(#root::__private)
}

/// Stands for the source of the unit's argument `index`.
pub(crate) fn argument(index: usize) -> Ident {
    format_ident!("{ARGUMENT_PREFIX}{index}")
}

/// A span that reports errors at `span`, but counts as the macro's for lints and name lookup.
pub(crate) fn ours_at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// Fails to compile if the code around `span` is of an edition before 2021.
pub(crate) fn edition_check(span: Span) -> TokenStream {
    let (support, method) = (support(), Ident::new("into_iter", span));
    let call = quote_spanned!(ours_at(span)=> [0u8].#method());
    quote!(#[allow(warnings)] const _: fn() = || #support::edition_2021(#call);)
}

/// Whether the crate being compiled has overflow checks. No stable `cfg` tells, but this macro runs
/// inside rustc, and cargo passes the flag whenever it differs from `debug_assertions`.
fn overflow_checks() -> TokenStream {
    let setting = crate::crates::rustc::Flags::own().overflow_checks.pop();
    setting.map_or(quote!(::core::cfg!(debug_assertions)), |on| quote!(#on))
}

/// Collects a unit's arguments. Each is a host expression whose type carries a description.
pub(crate) struct Unit {
    first: usize,
    arguments: Vec<TokenStream>,
    aliases: Vec<usize>,
}

impl Unit {
    /// The first `reserved` arguments are supplied by the library.
    pub(crate) fn new(reserved: usize) -> Self {
        Self { first: reserved, arguments: Vec::new(), aliases: Vec::new() }
    }

    /// Adds an argument, once, and returns its index.
    pub(crate) fn add(&mut self, described: TokenStream) -> usize {
        let text = described.to_string();
        let index = self.arguments.iter().position(|known| known.to_string() == text);
        self.first
            + index.unwrap_or_else(|| {
                self.arguments.push(described);
                self.arguments.len() - 1
            })
    }

    /// Adds an argument and returns a name for it in the unit's text.
    pub(crate) fn alias(&mut self, described: TokenStream, span: Span) -> Ident {
        let index = self.add(described);
        if !self.aliases.contains(&index) {
            self.aliases.push(index);
        }
        format_ident!("__d{index}", span = span)
    }

    /// The arguments as nested pairs.
    pub(crate) fn arguments(&self) -> TokenStream {
        self.arguments.iter().rfold(quote!(()), |rest, first| quote!((#first, #rest)))
    }

    /// Declares the type `__Code`, which carries the unit's text.
    pub(crate) fn code(&self, items: TokenStream) -> TokenStream {
        let support = support();
        let aliases: String = self.aliases.iter().map(|index| format!("$alias{index} ")).collect();
        let text = aliases + &crate::render::render(items);
        let call = proc_macro::Span::call_site();
        let (file, line, overflow_checks) = (call.file(), call.line(), overflow_checks());
        quote! {
            struct __Code;
            unsafe impl #support::Code for __Code {
                const TEXT: &'static #support::Desc = #support::text!(#text);
                const FILE: &'static #support::Desc = #support::text!(#file);
                const LINE: ::core::primitive::usize = #line;
                const OVERFLOW_CHECKS: ::core::primitive::bool = #overflow_checks;
                const DEBUG_ASSERTIONS: ::core::primitive::bool = ::core::cfg!(debug_assertions);
            }
        }
    }

    /// Declares the constant `__UNIT`, the unit's description.
    pub(crate) fn constant(&self, items: TokenStream) -> TokenStream {
        let (support, code, arguments) = (support(), self.code(items), self.arguments());
        quote! {
            #code
            const __UNIT: &#support::Desc = #support::unit::<__Code, _>(&|| #arguments);
        }
    }
}

/// What is to be asked about the function or module at `path`, which is in these modules.
///
/// Every `#[device]` function has an enum of the same name, and every such enum or module has a
/// `__probe` in it. Importing `path` shadows the empty `Foreign` only if it has one. If neither it nor one
/// of the modules has, `__probe` stays the function itself, which is then compared with the ones that we know.
fn probe(path: &impl ToTokens, modules: &[syn::Path], span: Span) -> TokenStream {
    let (support, aliases): (_, Vec<_>) =
        (support(), (0..modules.len()).map(|index| format_ident!("__module{index}")).collect());
    let found = quote_spanned! {ours_at(span)=> {
        #[allow(unused_imports)]
        use __item::*;
        #support::Probe((__probe, ::core::cmp::min::<::core::primitive::u8>, ::core::cmp::max::<::core::primitive::u8>))
    }};
    let found = aliases
        .iter()
        .fold(found, |inner, module| quote!({ #[allow(unused_imports)] use #module::*; #inner }));
    quote_spanned! {ours_at(span)=> {
        #[allow(unused_imports)]
        use #support::Foreign as __item;
        {
            #[allow(unused_imports)]
            use {#path as __item, #path as __probe #(, #modules as #aliases)*};
            #found
        }
    }}
}

fn answer(probe: TokenStream, span: Span) -> TokenStream {
    let support = support();
    quote_spanned!(ours_at(span)=> { #[allow(unused_imports)] use #support::lookup::*; (&&#probe).__item() })
}

/// Describes the function or module at `path`.
pub(crate) fn item_at(path: &impl ToTokens, span: Span) -> TokenStream {
    answer(probe(path, &[], span), span)
}

/// Describes a function. One that has no enum is named by way of the first device module in its path.
pub(crate) fn function_at(path: &syn::Path, span: Span) -> TokenStream {
    let (support, names): (_, Vec<_>) =
        (support(), path.segments.iter().map(|segment| &segment.ident).collect());
    let lens = (1..names.len())
        .filter(|&len| !["self", "super", "crate"].iter().any(|word| names[len - 1] == word));
    let modules: Vec<_> = lens.map(|len| crate::paths::prefix(path, len)).collect();
    if modules.is_empty() {
        return item_at(path, span);
    }
    let member = modules.iter().rfold(quote!(()), |otherwise, module| {
        let rest = names[module.segments.len()..]
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join("::");
        quote_spanned! {ours_at(span)=> ({
            struct __Rest;
            unsafe impl #support::Describe for __Rest {
                const DESC: &'static #support::Desc = #support::text!(#rest);
            }
            #[allow(unused_imports)]
            use #support::NoModule as __probe;
            ({ #[allow(unused_imports)] use #module::*; __probe }).__member(__Rest, #otherwise)
        })}
    });
    let probe = probe(path, &modules, span);
    answer(quote_spanned!(ours_at(span)=> (&&#probe).__or(#member)), span)
}

/// Describes the type at `path` if that has a description, and is `otherwise` if not.
pub(crate) fn type_or(path: &syn::Path, otherwise: TokenStream, span: Span) -> TokenStream {
    let support = support();
    quote_spanned! {ours_at(span)=> {
        use #support::lookup::*;
        (&&#support::Probe(::core::marker::PhantomData::<#path>)).__described_or(#otherwise)
    }}
}

/// Describes the type at `path`, or the generic type itself if the path leaves its arguments out.
pub(crate) fn type_at(path: &impl ToTokens, span: Span) -> TokenStream {
    let support = support();
    quote_spanned! {ours_at(span)=> {
        use #support::lookup::*;
        (&&#support::Probe(#path::__phantom())).__type()
    }}
}
