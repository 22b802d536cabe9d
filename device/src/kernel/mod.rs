//! Whole-device kernels, each with the pure function that plans its launch.

pub mod aggregate;
pub mod axes;
pub mod bins;
mod each;
pub mod expand;
pub mod find;
pub mod groups;
pub mod hash;
pub mod heads;
pub mod histogram;
mod merge;
pub mod ranks;
mod reduce;
mod rows;
mod runs;
pub mod scan;
mod seeded;
pub mod segments;
mod select;
pub mod sets;
mod shifted;
pub mod sort;
pub mod tiles;
mod transform;
pub mod transpose;
mod visit;

pub use crate::tile::{
    Grid, HeadCount, Kernel, LookBack, Occupancy, Scratch, Segmented, Sink, Storage, Tickets,
    TileState, Together, Workspace,
};
pub use crate::tuning::{LANES, THREADS, WARPS};

pub use axes::Axes;
pub use each::ForEach;
pub use find::Find;
pub use histogram::Histogram;
pub use merge::{Merge, candidates};
pub use reduce::Reduce;
pub use rows::{Rows, RowsPlan};
pub use runs::{Lengths, Runs};
pub use scan::Scan;
pub use seeded::Seeded;
pub use segments::{EvenSegments, Segments};
pub use select::Select;
pub use shifted::Shifted;
pub use tiles::Tiles;
pub use transform::Transform;
pub use visit::Visit;

use crate::failure::Reporter;
use core::mem::MaybeUninit;

/// The one parameter of every entry point.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Parameter<K, const WORDS: usize> {
    /// For the panic handler.
    pub reporter: Reporter,
    /// The words of a [`Table`](crate::index::Table), which are read by their place in the parameter.
    pub table: [MaybeUninit<u64>; WORDS],
    /// The work.
    pub kernel: K,
}

// `arch` reads the table at this offset.
const _: () = assert!(core::mem::offset_of!(Parameter<(), 1>, table) == size_of::<Reporter>());

#[cfg(not(target_arch = "nvptx64"))]
/// The entry point of the kernel `K`.
#[derive(Debug)]
pub struct Entry<K>(K);

#[cfg(not(target_arch = "nvptx64"))]
impl<K: Kernel> Entry<K> {
    const WORDS: usize = if K::USES_TABLE { crate::index::TABLE_WORDS } else { 0 };
    /// The size of its parameter.
    pub const BYTES: usize = size_of::<Parameter<K, 0>>() + 8 * Self::WORDS;
}

#[cfg(not(target_arch = "nvptx64"))]
impl<K: Kernel + crate::desc::Describe> Entry<K> {
    /// The description of the parameter's type.
    pub const DESC: &'static crate::desc::Desc =
        list!(crate::desc::KERNEL, K::DESC, number!(Self::BYTES), number!(Self::WORDS));
}

/// Declares the entry point `$name`, which takes a [`Parameter`](crate::kernel::Parameter) of this type.
///
/// A parameter taken `by_value` is read as instruction operands, for free. But if any array in it
/// is indexed, rustc has each thread copy all of it to local memory. Reading it `in_place` costs a
/// load for each field instead.
#[cfg(target_arch = "nvptx64")]
#[macro_export]
macro_rules! entry {
    ($name:ident, $parameter:ty, $how:ident) => {
        #[unsafe(no_mangle)]
        pub unsafe extern "ptx-kernel" fn $name(value: $parameter) {
            unsafe {
                let parameter: &$parameter = $crate::entry!(@$how $name, value);
                $crate::runtime::publish(parameter.reporter);
                $crate::kernel::Kernel::run(&parameter.kernel);
            }
        }
    };
    (@by_value $name:ident, $value:ident) => {
        &$value
    };
    (@in_place $name:ident, $value:ident) => {{
        let address: *const u8;
        ::core::arch::asm!(
            concat!("cvta.param.u64 {}, ", stringify!($name), "_param_0;"),
            out(reg64) address,
            options(pure, nomem, nostack)
        );
        &*address.cast()
    }};
}
