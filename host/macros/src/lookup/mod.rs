//! Has the host's compiler check that a method's name means there what it will mean on the GPU.
//!
//! The GPU sees neither the traits of the surrounding module nor impls outside device modules. Where one of those gives
//! a name its meaning, the GPU could find another method of that name and quietly call it.

mod calls;
mod inherent;
mod prelude;

pub(crate) use calls::{probe_expr, probe_fn};
pub(crate) use inherent::guard_types;

use proc_macro2::Ident;
use syn::ext::IdentExt;

/// What stands for a method's name in a type.
fn hash(name: &Ident) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::new().hash_one(name.unraw().to_string())
}
