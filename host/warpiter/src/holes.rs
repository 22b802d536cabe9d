//! The parts of a kernel's description that are known only when its job is run.

use crate::util::opaque_debug;
use warpiter_compile::Tree;
use warpiter_device::desc::{Desc, hash_node};

pub(crate) struct Fill {
    pub(crate) hole: u8,
    pub(crate) identity: u128,
    pub(crate) tree: Box<dyn Fn() -> Tree>,
}

/// What a job's stand-ins stand for.
#[derive(Default)]
pub(crate) struct Fills(pub(crate) Vec<Fill>);

opaque_debug!(Fills [] [];);

impl Fills {
    /// Identifies the filled description.
    pub(crate) fn identity(&self, desc: &Desc) -> u128 {
        self.0.iter().fold(desc.id, |id, fill| hash_node(fill.hole, [id, fill.identity]))
    }

    pub(crate) fn describe(&self, desc: &'static Desc) -> Tree {
        let fill = |hole| Some((self.0.iter().find(|fill| u128::from(fill.hole) == hole)?.tree)());
        Tree::from(desc).filled(&fill)
    }
}
