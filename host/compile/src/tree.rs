//! A description that is owned, so that it can also be made at run time.

use std::sync::Arc;
use warpiter_device::desc::{Desc, Kind};

/// The limits of a description. A part counts each time that it is used.
pub(crate) const MOST_DEPTH: usize = 128;
pub(crate) const MOST_PARTS: usize = 1 << 20;

/// A kernel's description, or a part of one. `warpiter_device::desc` has the grammar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tree {
    /// A text.
    Text(Arc<str>),
    /// A number.
    Number(u128),
    /// A list.
    List(Arc<[Tree]>),
}

impl Tree {
    /// Whether the tree has at most `depth` levels and `parts` parts. Its parts are subtracted from `parts`.
    pub(crate) fn fits(&self, depth: usize, parts: &mut usize) -> bool {
        let is_in_limits = depth > 0 && parts.checked_sub(1).map(|left| *parts = left).is_some();
        is_in_limits
            && if let Self::List(items) = self {
                items.iter().all(|item| item.fits(depth - 1, parts))
            } else {
                true
            }
    }
}

impl From<&'static Desc> for Tree {
    fn from(desc: &'static Desc) -> Self {
        // The scan needs each node whole, so the optimiser must not see which fields are read.
        let mut desc = std::hint::black_box(desc);
        if let Some(text) = desc.text() {
            return Self::Text(text.into());
        }
        if desc.kind == Kind::Number {
            return Self::Number(desc.fields[0]);
        }
        let mut items = Vec::new();
        while let Some([first, rest]) = desc.children {
            items.push(first.into());
            desc = rest;
        }
        Self::List(items.into())
    }
}
