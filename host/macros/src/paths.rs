//! What a path must be, judged by Rust's naming conventions. A wrong guess fails to compile.

use proc_macro2::Ident;
use syn::{Path, parse_quote_spanned};

const PRIMITIVES: [&str; 17] = [
    "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16",
    "u32", "u64", "u128", "usize",
];

/// The traits in `warpiter_device::traits`.
const TRAITS: [&str; 48] = [
    "Add",
    "AddAssign",
    "Arithmetic",
    "AsPrimitive",
    "AtomicValue",
    "BitAnd",
    "BitOr",
    "BitXor",
    "Bits",
    "Clone",
    "Copy",
    "Default",
    "DeviceValue",
    "Div",
    "DivAssign",
    "Eq",
    "Float",
    "Fn",
    "FnMut",
    "FnOnce",
    "From",
    "Into",
    "IntoIterator",
    "Iterator",
    "Mul",
    "MulAssign",
    "Neg",
    "Not",
    "Num",
    "One",
    "Ord",
    "PartialEq",
    "PartialOrd",
    "PrimInt",
    "Rem",
    "RemAssign",
    "Send",
    "Sequence",
    "Shl",
    "Shr",
    "Signed",
    "Sized",
    "Sub",
    "SubAssign",
    "Sync",
    "TryFrom",
    "TryInto",
    "Zero",
];

/// Whether the path starts with the name of a primitive type, and not with that of its module.
pub(crate) fn starts_with_primitive(path: &Path) -> bool {
    let is_module = path.segments.get(1).is_some_and(|next| next.ident == "consts");
    !is_module && PRIMITIVES.iter().any(|known| path.segments[0].ident == known)
}

pub(crate) fn is_known_trait(name: &Ident) -> bool {
    TRAITS.iter().any(|known| name == known)
}

pub(crate) fn is_capitalised(name: &Ident) -> bool {
    name.to_string().trim_start_matches('_').starts_with(char::is_uppercase)
}

/// One capital letter is more often a type or a variant.
pub(crate) fn is_constant(name: &Ident) -> bool {
    let text = name.to_string();
    is_capitalised(name) && text.len() > 1 && !text.contains(char::is_lowercase)
}

/// The position of the first segment that is not a module, a function or a variable.
pub(crate) fn first_capitalised(path: &Path) -> Option<usize> {
    let is_type = |name: &Ident| is_capitalised(name) || name == "f16" || name == "bf16";
    path.segments.iter().position(|segment| is_type(&segment.ident))
}

/// The first `len` segments of `path`.
pub(crate) fn prefix(path: &Path, len: usize) -> Path {
    Path {
        leading_colon: path.leading_colon,
        segments: path.segments.iter().take(len).cloned().collect(),
    }
}

/// Puts `start` in the place of the first `len` segments.
pub(crate) fn replace_prefix(path: &mut Path, len: usize, mut start: Path) {
    start.segments.extend(path.segments.iter().skip(len).cloned());
    *path = start;
}

/// Spells a path into `core` in full, so that it means the same in any scope. Returns whether the
/// path was one.
pub(crate) fn anchor_in_core(path: &mut Path) -> bool {
    let first = &path.segments[0].ident;
    let span = crate::unit::ours_at(first.span());
    let (len, start) = match &*first.to_string() {
        "core" | "std" => (1, parse_quote_spanned!(span=> ::core)),
        "f32" | "f64" if path.segments.get(1).is_some_and(|next| next.ident == "consts") => {
            (0, parse_quote_spanned!(span=> ::core))
        }
        "Some" | "None" => (0, parse_quote_spanned!(span=> ::core::option::Option)),
        "Ok" | "Err" => (0, parse_quote_spanned!(span=> ::core::result::Result)),
        "Option" => (0, parse_quote_spanned!(span=> ::core::option)),
        "Result" => (0, parse_quote_spanned!(span=> ::core::result)),
        "size_of" | "align_of" => (0, parse_quote_spanned!(span=> ::core::mem)),
        _ => return false,
    };
    replace_prefix(path, len, start);
    true
}
