//! The sorts. Each function is safe to call if its kernel would be safe to launch, were its memory a GPU's.

mod merge;
mod radix;
mod top;

pub(crate) use merge::merge_sort;
pub(crate) use radix::radix_sort;
pub(crate) use top::top_k;
