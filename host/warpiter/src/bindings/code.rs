//! Generated source, as the units of a description.

use std::sync::Arc;
use warpiter_compile::Tree;

/// Generated source, which is written out only if its kernel is not loaded yet.
pub trait Code: Send + Sync {
    /// A hash of all that the text depends on.
    fn identity(&self) -> u128;

    /// It defines the types `Arguments` and `Out`, and `fn body(values: &[u64; VALUES], _: Arguments) -> Out`.
    fn text(&self) -> String;
}

/// A unit that has `code`, and an `Op` of so many words that starts with its values.
pub(super) fn unit(code: &Arc<dyn Code>, values: usize, words: usize) -> Tree {
    let text = format!(
        "pub const VALUES: usize = {values};
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Op([u64; VALUES], [::core::mem::MaybeUninit<u64>; {}]);
impl ::warpiter_device::op::RawOp<Arguments> for Op {{
    type Out = Out;
    type Precision = ::warpiter_device::op::Unchanged;
    #[inline(always)]
    unsafe fn apply(&self, arguments: Arguments) -> Out {{
        body(&self.0, arguments)
    }}
}}
{}",
        words - values,
        code.text()
    );
    let [head, text, file] = ["unit", &text, "generated"].map(|text| Tree::Text(text.into()));
    Tree::List([head, text, file, Tree::Number(1), Tree::Number(0)].into())
}

/// The type that `template` names, with a unit as its argument. It has so many words.
pub(super) fn named(template: &str, unit: Tree, words: usize) -> Tree {
    let checks = format!("size_of::<$T>() == {} && align_of::<$T>() == 8", 8 * words);
    let [head, template, checks] = ["type", template, &checks].map(|text| Tree::Text(text.into()));
    Tree::List([head, template, checks, unit].into())
}
