//! The parts of a kernel's description that are known only when its job is run.

use crate::place::Kind;
use crate::{Device, Result};
use std::any::Any;
use std::sync::{Arc, OnceLock};
use warpiter_compile::{Source, Tree};
use warpiter_device::desc::{Desc, hash_node};
use warpiter_device::emulator::Shape;

/// Generated source, which is written out only if its kernel is not loaded yet.
pub trait Code: Send + Sync {
    /// A hash of all that the text depends on.
    fn identity(&self) -> u128;

    /// It defines the types `Arguments` and `Out`, and `fn body(values: &[u64; VALUES], _: Arguments) -> Out`.
    fn text(&self) -> String;
}

pub(super) struct Fill {
    pub(super) hole: u8,
    pub(super) identity: u128,
    pub(super) tree: Box<dyn Fn() -> Tree>,
}

/// What a job's stand-ins stand for.
#[derive(Default)]
pub(crate) struct Fills(pub(super) Vec<Fill>);

crate::algorithm::opaque_debug!(Fills [] [];);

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

/// Runs a kernel with this parameter on the emulated block.
pub type HostKernel = unsafe fn(Shape, *const u8) -> Result<(), Box<dyn Any + Send>>;
/// Builds a kernel's source for the host.
pub type HostCompiler = fn(&Source) -> Result<HostKernel>;

static HOST_COMPILER: OnceLock<HostCompiler> = OnceLock::new();
const COMPILING: Kind = Kind::Emulated(u8::MAX);

impl Device {
    /// An emulated GPU that runs the source that a real one would. For tests only, with one compiler in a process.
    ///
    /// # Safety
    /// The compiler gives the kernels that it is asked for.
    #[doc(hidden)]
    pub unsafe fn compiling(compiler: HostCompiler) -> Self {
        HOST_COMPILER.get_or_init(|| compiler);
        Self(COMPILING)
    }

    pub(crate) fn compile_for_host(
        &self,
        tree: impl FnOnce() -> Tree,
    ) -> Result<Option<HostKernel>> {
        let compiler = HOST_COMPILER.get().filter(|_| self.0 == COMPILING);
        compiler.map(|compile| compile(&Source::new(&tree())?)).transpose()
    }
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
