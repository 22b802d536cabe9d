//! A transform that only moves bytes. Nothing here depends on the item's type.

mod cpu;

use super::dispatch;
use super::dispatch::{Choice, OnGpu};
use crate::error::{Error, Result};
use crate::layout::Extent;
use crate::plan::{BoundPlan, Method, Operands, Work};
use crate::runtime::{Binder, Stream};
use std::ptr::{null, null_mut, with_exposed_provenance_mut};
use std::sync::Arc;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{Contiguous, ContiguousOut};
use warpiter_device::kernel::Tiles;

/// A planned copy, whose kernels take their addresses from the plan.
struct Bytes(BoundPlan);

impl Bytes {
    /// The tiled kernel, if the plan moves units of this size.
    fn tiles<U: Copy>(&self) -> Option<Tiles<Contiguous<U>, ContiguousOut<U>>> {
        let bound = Some(&self.0).filter(|bound| bound.plan.word == size_of::<U>())?;
        bound.tiles(Contiguous::new(null()), ContiguousOut::new(null_mut()))
    }
}

impl OnGpu for Bytes {
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        choice.offer(|job| {
            job.0.rows(Contiguous::<u128>::new(null()), ContiguousOut::<u128>::new(null_mut()))
        });
        choice.offer(|job| job.0.transpose());
        choice.offer(Self::tiles::<u8>);
        choice.offer(Self::tiles::<u16>);
        choice.offer(Self::tiles::<u32>);
        choice.offer(Self::tiles::<u64>);
        choice.offer(Self::tiles::<u128>);
    }
}

pub(crate) fn kernels() -> Vec<&'static Desc> {
    dispatch::kernels::<Bytes>()
}

/// Copies from the first operand to the second.
///
/// # Safety
/// The source and the target are valid arrays with this extent and size of item, they do not overlap, and
/// `bind` lists them.
pub(crate) unsafe fn run(
    stream: &Stream,
    work: Work,
    extent: Extent<'_>,
    item_bytes: usize,
    operands: &Operands<'_>,
    bind: &dyn Fn(&mut Binder),
) -> Result<()> {
    let shape = extent.shape()?;
    let has_bytes = item_bytes > 0 && !shape.contains(&0);
    let bound = has_bytes.then(|| BoundPlan::new(work, stream.target(), &shape, operands));
    let table = bound.as_ref().map_or_else(Arc::default, |bound| bound.plan.table.clone());
    let binder = &mut Binder::planned(table);
    bind(binder);
    let Some(bound) = bound else { return stream.run_empty(binder) };
    // SAFETY: the plan names the same bytes as the two layouts, by aligned words, and `bind` has listed them.
    unsafe {
        match bound.plan.method {
            Method::Memcpy { bytes, origins } => {
                let [from, to] = bound
                    .rebased(origins)
                    .map(|origin| with_exposed_provenance_mut(origin as usize));
                stream.memcpy(binder, from, to, bytes)
            }
            Method::InOrder => Err(Error::Overflow { what: "the number of tiles in a copy" }),
            _ => dispatch::run(stream, binder, None, Bytes(bound)),
        }
    }
}
