//! A transform that only moves bytes. Nothing here depends on the item's type.

use super::shaped;
use crate::backend::cpu;
use crate::bind::Binder;
use crate::iter::Extent;
use crate::plan::{Method, Operands, Plan, Work};
use crate::{Error, Result, Stream};
use std::ptr::{null, null_mut, with_exposed_provenance_mut};
use std::rc::Rc;
use warpiter_device::desc::Desc;
use warpiter_device::iter::{Contiguous, ContiguousOut};
use warpiter_device::kernel::{Entry, Rows, RowsPlan, Tiles};

type TilesOf<Word> = Entry<Tiles<Contiguous<Word>, ContiguousOut<Word>>>;

pub(super) fn kernels() -> Vec<&'static Desc> {
    vec![
        Entry::<Rows<Contiguous<u128>, ContiguousOut<u128>>>::DESC,
        TilesOf::<u8>::DESC,
        TilesOf::<u16>::DESC,
        TilesOf::<u32>::DESC,
        TilesOf::<u64>::DESC,
        TilesOf::<u128>::DESC,
    ]
}

/// Copies from the first operand to the second.
///
/// # Safety
/// Both are valid arrays with this extent and size of item, they do not overlap, and `bind` lists them.
pub(super) unsafe fn run(
    stream: &Stream,
    extent: Extent<'_>,
    item_bytes: usize,
    operands: &Operands<'_>,
    bind: &dyn Fn(&mut Binder),
) -> Result<()> {
    let shape = extent.shape()?;
    let work = if stream.is_cpu() { Work::CopyOnHost } else { Work::Copy };
    let plan =
        (item_bytes > 0 && !shape.contains(&0)).then(|| Plan::cached(work, &shape, operands));
    let binder =
        &mut Binder::planned(plan.as_ref().map_or_else(Rc::default, |plan| plan.table.clone()));
    bind(binder);
    let Some(plan) = plan else { return stream.run_on_host(binder, &mut || Ok(())) };
    // These kernels take their addresses from the plan.
    fn sides<Word>() -> (Contiguous<Word>, ContiguousOut<Word>) {
        (Contiguous::new(null()), ContiguousOut(null_mut()))
    }
    // SAFETY: the plan names the same bytes as the two layouts, by aligned words.
    unsafe {
        match (&plan.method, plan.word) {
            (&Method::Memcpy { bytes, mut origins }, _) => {
                operands.rebase(&mut origins);
                let [from, to] = origins.map(|origin| with_exposed_provenance_mut(origin as usize));
                stream.memcpy(binder, from, to, bytes)
            }
            (&Method::Rows(mut rows), word) if stream.is_cpu() => {
                operands.rebase(&mut rows.origins);
                stream.run_on_host(binder, &mut || match word {
                    1 => on_host::<1>(&rows),
                    2 => on_host::<2>(&rows),
                    4 => on_host::<4>(&rows),
                    8 => on_host::<8>(&rows),
                    _ => on_host::<16>(&rows),
                })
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

/// # Safety
/// The plan is for words of this size, and its memory is the host's.
unsafe fn on_host<const BYTES: usize>(plan: &RowsPlan) -> Result<()> {
    // SAFETY: passed on from the caller. Each word is copied by one thread.
    unsafe {
        cpu::for_each_block(plan.runs, &|range| {
            for word in range {
                let [offsets] = plan.walk.offsets(2, [plan.origins[0], plan.origins[1]], [word]);
                let [from, to] = offsets.map(|at| with_exposed_provenance_mut::<u8>(at as usize));
                from.copy_to_nonoverlapping(to, BYTES);
            }
        })
    }
}
