//! The features `std` and `alloc`, which a GPU cannot serve in full.
//!
//! If they only add items to a crate, it means the same without them, and goes to the GPU so. Otherwise it keeps them, and
//! gets the GPU's own small `std`.

use super::sources::quoted;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

pub(super) const FEATURES: [&str; 2] = ["std", "alloc"];
const ITEM_STARTS: [&str; 13] = [
    "const",
    "enum",
    "extern",
    "fn",
    "impl",
    "macro_rules",
    "mod",
    "pub",
    "static",
    "struct",
    "trait",
    "type",
    "use",
];
/// What a crate imports in place of `std`'s own methods.
const STAND_INS: [&str; 4] = ["alloc", "core", "libm", "num_traits"];

fn tests_them(tokens: &TokenStream, features: &[&str]) -> bool {
    let text: String = tokens.to_string().split_whitespace().collect();
    features.iter().any(|feature| text.contains(&format!("feature=\"{feature}\"")))
}

/// Whether an attribute that tests those features does no more than add or remove what follows it.
fn only_adds(attribute: &TokenStream, rest: &[TokenTree]) -> bool {
    let text = attribute.to_string();
    let mut words = rest
        .iter()
        .filter_map(|tree| if let TokenTree::Ident(word) = tree { Some(word) } else { None });
    let (first, second) = (words.next(), words.next());
    let is_item = first.is_some_and(|word| {
        ITEM_STARTS.iter().any(|start| word == start)
            || word == "unsafe" && second.is_some_and(|next| next == "impl" || next == "fn")
    });
    let is_stand_in = first.is_some_and(|word| word == "use" || word == "extern")
        && second.is_some_and(|next| {
            next == "crate" && first.is_some_and(|word| word == "extern")
                || STAND_INS.iter().any(|name| next == name)
        });
    text.starts_with("cfg_attr")
        || is_stand_in
        || is_item && !text.split(|c: char| !c.is_alphanumeric()).any(|word| word == "not")
}

/// Whether these features can change what any of this source does.
pub(super) fn changes_meaning(source: &str, features: &[&str]) -> bool {
    quoted(source).any(|(_, text)| features.contains(&text))
        && source.parse().is_ok_and(|tokens| chooses(tokens, features))
}

fn chooses(source: TokenStream, features: &[&str]) -> bool {
    let trees: Vec<_> = source.into_iter().collect();
    trees.iter().enumerate().any(|(at, tree)| {
        let TokenTree::Group(group) = tree else { return false };
        let is_mark = |back: usize, mark: char| {
            matches!(at.checked_sub(back).map(|at| &trees[at]), Some(TokenTree::Punct(punct)) if punct.as_char() == mark)
        };
        match group.delimiter() {
            Delimiter::Bracket if is_mark(1, '#') => tests_them(&group.stream(), features) && !only_adds(&group.stream(), &trees[at + 1..]),
            Delimiter::Bracket if is_mark(1, '!') && is_mark(2, '#') => false,
            _ if is_mark(1, '!') && at >= 2 && trees[at - 2].to_string() == "cfg" => tests_them(&group.stream(), features),
            _ => chooses(group.stream(), features),
        }
    })
}

#[test]
fn features_that_only_add_items_are_told_from_those_that_choose() {
    let changes = |source: &str| changes_meaning(source, &FEATURES);
    assert!(!changes(
        r#"#![cfg_attr(not(feature = "std"), no_std)] #[cfg(feature = "std")] impl Error for E {}"#
    ));
    assert!(!changes(
        r#"#[cfg(not(feature = "std"))] use num_traits::Float; #[cfg(feature = "metric")] const A: u8 = 1;"#
    ));
    assert!(changes(r#"#[cfg(not(feature = "std"))] fn root(x: f32) -> f32 { x }"#));
    assert!(changes(r#"fn f() -> u8 { if cfg!(feature = "alloc") { 1 } else { 2 } }"#));
    assert!(changes(r#"fn f() -> u8 { #[cfg(feature = "std")] return 1; 2 }"#));
}
