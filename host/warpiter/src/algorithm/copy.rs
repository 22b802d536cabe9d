//! A transform that only moves bytes. Nothing here depends on the item's type.

use super::shaped;
use crate::backend::cpu;
use crate::bind::Binder;
use crate::iter::Extent;
use crate::plan::{Method, Operands, Plan, Work};
use crate::{Error, Result, Stream};
use std::ptr::{null, null_mut, with_exposed_provenance_mut};
use std::sync::Arc;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{Contiguous, ContiguousOut};
use warpiter_device::kernel::{Entry, Rows, Tiles};

type TilesOf<Word> = Entry<Tiles<Contiguous<Word>, ContiguousOut<Word>>>;

pub(crate) fn kernels() -> Vec<&'static Desc> {
    vec![
        Entry::<Rows<Contiguous<u128>, ContiguousOut<u128>>>::DESC,
        TilesOf::<u8>::DESC,
        TilesOf::<u16>::DESC,
        TilesOf::<u32>::DESC,
        TilesOf::<u64>::DESC,
        TilesOf::<u128>::DESC,
    ]
}

/// Copies from the first operand to the second. `work` is for a GPU.
///
/// # Safety
/// Both are valid arrays with this extent and size of item, they do not overlap, and `bind` lists them.
pub(crate) unsafe fn run(
    stream: &Stream,
    work: Work,
    extent: Extent<'_>,
    item_bytes: usize,
    operands: &Operands<'_>,
    bind: &dyn Fn(&mut Binder),
) -> Result<()> {
    let shape = extent.shape()?;
    let work = if stream.is_cpu() { Work::CopyOnHost } else { work };
    let plan =
        (item_bytes > 0 && !shape.contains(&0)).then(|| Plan::cached(work, &shape, operands));
    let binder =
        &mut Binder::planned(plan.as_ref().map_or_else(Arc::default, |plan| plan.table.clone()));
    bind(binder);
    let Some(plan) = plan else { return stream.run_empty(binder) };
    // These kernels take their addresses from the plan.
    fn sides<Word>() -> (Contiguous<Word>, ContiguousOut<Word>) {
        (Contiguous::new(null()), ContiguousOut::new(null_mut()))
    }
    // SAFETY: the plan names the same bytes as the two layouts, by aligned words.
    unsafe {
        match (&plan.method, plan.word) {
            (&Method::Memcpy { bytes, mut origins }, _) => {
                operands.rebase(&mut origins);
                let [from, to] = origins.map(|origin| with_exposed_provenance_mut(origin as usize));
                stream.memcpy(binder, from, to, bytes)
            }
            (Method::Host(host), word) => {
                let (host, mut origins) = (host.clone(), host.origins);
                operands.rebase(&mut origins);
                stream.run_on_host(binder, move || cpu::copy(&host, word, origins))
            }
            (Method::Rows(rows), _) => {
                shaped::rows(stream, binder, rows, operands, sides::<u128>())
            }
            (Method::Tiles(tiled), 1) => {
                shaped::tiles(stream, binder, &tiled.plan, operands, sides::<u8>())
            }
            (Method::Tiles(tiled), 2) => {
                shaped::tiles(stream, binder, &tiled.plan, operands, sides::<u16>())
            }
            (Method::Tiles(tiled), 4) => {
                shaped::tiles(stream, binder, &tiled.plan, operands, sides::<u32>())
            }
            (Method::Tiles(tiled), 8) => {
                shaped::tiles(stream, binder, &tiled.plan, operands, sides::<u64>())
            }
            (Method::Tiles(tiled), _) => {
                shaped::tiles(stream, binder, &tiled.plan, operands, sides::<u128>())
            }
            (Method::InOrder, _) => Err(Error::Overflow { what: "the number of tiles in a copy" }),
        }
    }
}
