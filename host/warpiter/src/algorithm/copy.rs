//! A transform that only moves bytes. Nothing here depends on the item's type.

use crate::backend::cpu;
use crate::bind::Binder;
use crate::layout::copy_plan::{CopyPlan, Method};
use crate::{Layout, Result, Stream};
use warpiter_device::desc::Desc;
use warpiter_device::index::Indexer;
use warpiter_device::kernel::{Gather, Parameter};

/// One side of a copy: the start of a buffer, and a layout unless the items are dense.
#[derive(Debug)]
pub struct Plain<'a> {
    base: *mut u8,
    layout: Option<&'a Layout>,
}

impl<'a> Plain<'a> {
    pub(crate) fn dense<T>(base: *mut T) -> Self {
        Self { base: base.cast(), layout: None }
    }

    pub(crate) fn strided<T>(base: *mut T, layout: &'a Layout) -> Self {
        Self { base: base.cast(), layout: Some(layout) }
    }
}

pub(super) fn kernels() -> Vec<&'static Desc> {
    vec![
        Parameter::<Gather<1>>::ENTRY,
        Parameter::<Gather<2>>::ENTRY,
        Parameter::<Gather<4>>::ENTRY,
        Parameter::<Gather<8>>::ENTRY,
        Parameter::<Gather<16>>::ENTRY,
    ]
}

/// Copies from the first side to the second.
///
/// # Safety
/// Both are valid for `len` items and have one shape, they do not overlap, and `binder` lists them.
pub(super) unsafe fn run(
    stream: &Stream,
    binder: &Binder,
    sides: [Plain<'_>; 2],
    len: usize,
    item_bytes: usize,
) -> Result<()> {
    if len * item_bytes == 0 {
        return stream.run_on_host(binder, &mut || Ok(()));
    }
    let flat = [len];
    let dense =
        Layout::row_major(sides.iter().find_map(|side| side.layout).map_or(&flat, Layout::shape))?;
    let layouts = sides.each_ref().map(|side| side.layout.unwrap_or(&dense));
    let plan = CopyPlan::new(layouts, item_bytes, sides.each_ref().map(|side| side.base.addr()));
    let [from, to] = [0, 1].map(|side| sides[side].base.wrapping_offset(plan.offsets[side]));
    // SAFETY: the plan names the same bytes as the two layouts, by aligned words.
    unsafe {
        match plan.method {
            Method::Memcpy { bytes } => stream.memcpy(binder, from, to, bytes),
            Method::Gather { word, axes } => {
                let (len, indexer) = (len * item_bytes / word, Indexer::new(axes.into_iter()));
                match word {
                    1 => gather::<1>(stream, binder, Gather { from, to, len, indexer }),
                    2 => gather::<2>(stream, binder, Gather { from, to, len, indexer }),
                    4 => gather::<4>(stream, binder, Gather { from, to, len, indexer }),
                    8 => gather::<8>(stream, binder, Gather { from, to, len, indexer }),
                    _ => gather::<16>(stream, binder, Gather { from, to, len, indexer }),
                }
            }
        }
    }
}

/// # Safety
/// The kernel's fields are as they are documented, and `binder` lists its memory.
unsafe fn gather<const BYTES: usize>(
    stream: &Stream,
    binder: &Binder,
    kernel: Gather<BYTES>,
) -> Result<()> {
    // SAFETY: passed on from the caller. Each word is copied by one thread.
    unsafe {
        if stream.is_cpu() {
            let copy_range =
                |range: std::ops::Range<usize>| range.for_each(|index| kernel.copy_word(index));
            stream.run_on_host(binder, &mut || cpu::for_each_block(kernel.len, &copy_range))
        } else {
            stream.launch(binder, |_| (kernel, kernel.blocks()))
        }
    }
}
