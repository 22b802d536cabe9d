//! A description that is owned, so that it can also be made at run time.

use std::sync::Arc;
use warpiter_device::desc::{Desc, Kind};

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
