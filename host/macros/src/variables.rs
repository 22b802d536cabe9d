//! Finds out whether a function that an op calls is a variable of the code around it.
//!
//! The compiler would refuse such a call with an error about an import, and it tells a macro nothing of variables. So this
//! reads the source file, only to give an error that names the remedy.

use crate::source;
use proc_macro2::Ident;

/// Whether no block that was open at the start of `text` ends in it.
fn stays_open(text: &str) -> bool {
    let depth = |depth: usize, c| match c {
        '{' => Some(depth + 1),
        '}' => depth.checked_sub(1),
        _ => Some(depth),
    };
    text.chars().try_fold(0, depth).is_some()
}

/// Whether a closure, an op or an `impl` parameter of this name is in scope at the end of `before`.
fn is_bound(before: &str, name: &str) -> bool {
    before.match_indices(name).any(|(at, _)| {
        let (lead, rest) = (before[..at].trim_end(), before[at + name.len()..].trim_start());
        let has_value = |starts: &[&str], mark| {
            let value = rest.strip_prefix(mark).map(str::trim_start);
            value.is_some_and(|value| starts.iter().any(|start| value.starts_with(start)))
        };
        // A variable is not in scope in its own value, and a parameter is from the start of the body.
        let scope = if lead.ends_with("let") && has_value(&["|", "move |", "op!"], '=') {
            Some(rest).filter(|rest| ends_statement(rest))
        } else if lead.ends_with(['(', ',']) && has_value(&["impl ", "&impl "], ':') {
            rest.split_once('{')
                .filter(|(signature, _)| !signature.contains(';'))
                .map(|(_, body)| body)
        } else {
            None
        };
        scope.is_some_and(stays_open)
    })
}

/// Whether the statement that `text` starts in ends within it.
fn ends_statement(text: &str) -> bool {
    let mut depth = 0;
    text.chars().any(|c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == ';' && depth == 0
    })
}

pub(crate) fn is_a_variable(name: &Ident) -> bool {
    source::around(name.span().unwrap())
        .is_some_and(|[before, _]| is_bound(&before, &name.to_string()))
}

#[test]
fn only_a_binding_that_is_in_scope_counts() {
    assert!(is_bound("fn a() { let f = |v| { v; v }; if x { op!(|v| ", "f"));
    assert!(is_bound("fn a(x: u8, f: impl Op<(u8,)>) -> impl Op<(u8,)> { op!(|v| ", "f"));
    assert!(!is_bound("fn a() { let f = |v| v; } fn b() { op!(|v| ", "f"));
    assert!(!is_bound("fn a(f: impl Op<(u8,)>) {} fn b() { op!(|v| ", "f"));
    assert!(!is_bound("fn a() { let f = op!(|v| { let w = v; ", "f"));
    assert!(!is_bound("fn a() { let fg = |v| v; let gf = |v| v; op!(|v| ", "f"));
}
