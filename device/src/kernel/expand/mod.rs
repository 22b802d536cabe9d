//! Expansions, in which each row gives as many items as it asks for.
//!
//! The counts of each tile of rows are added up, and a scan makes those sums into offsets. [`Walk`] then cuts the rows and
//! their items together into parts of equal work, and gives each part's items to an [`Ending`], in order. The rows are an
//! input's ([`Counted`]), or the items of another expansion ([`Nested`]).

mod batch;
mod counted;
mod cut;
mod endings;
mod fold;
mod maybe;
mod nested;
mod tile;
mod walk;

pub use batch::{Advance, Batch, Window};
pub use counted::{Counted, Measure, TILE};
pub use cut::{Cut, PARTS, Span};
pub use endings::{Compact, Each, Ending, One, Store, Tally};
pub use fold::{Finish, Fold};
pub use maybe::{Convert, Maybe};
pub use nested::Nested;
pub use walk::Walk;

use crate::failure::Fault;
use crate::iter::{Footprint, Index, Raw, RawInput};
use crate::op::RawOp;
use crate::tuning::WARPS;
use crate::unroll::inlined;
use crate::{thread, warp};
use core::marker::PhantomData;

/// An expansion has fewer items than this, so the sum of a warp's counts does not overflow.
const LIMIT: usize = 1 << 53;

/// Rows whose tiles have their offsets. The methods are safe to call while the job's memory is alive.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Rows: Copy {
    /// What a row gives each of its items.
    type Value: Copy;
    /// Whether an input is a view.
    const USES_TABLE: bool;
    /// The shared memory that each warp takes, from the start of the block's.
    const WARP_BYTES: usize;
    /// Whether a walk takes few registers.
    const IS_SMALL: bool;

    /// Cuts all of the work.
    unsafe fn cut(&self) -> Cut;

    /// Has the warp give `visit` each position of a span of that cut, and what `tail` makes of it. A later lane has a later
    /// position, and a lane that has no position gets no item.
    unsafe fn walk<T: Copy>(
        &self,
        span: Span,
        tail: &impl Tail<Self::Value, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    );

    /// For the CPU: does the same with one thread.
    unsafe fn walk_on_host<T: Copy>(
        &self,
        span: Span,
        tail: &impl Tail<Self::Value, T>,
        visit: &mut impl FnMut(usize, Option<T>),
    );
}

/// The adaptors over [`Steps`] of `V`, which give items of `T`.
pub trait Tail<V, T>: RawInput<Fetched = (V, usize), Item = Option<T>> {}
impl<V, T, I: RawInput<Fetched = (V, usize), Item = Option<T>>> Tail<V, T> for I {}

/// The start of the adaptors that follow an expansion. It has no items of its own: a walk calls `finish` with a row's value
/// and the number of one of that row's items.
#[derive(Clone, Copy, Debug)]
pub struct Steps<V>(pub PhantomData<V>);
describe!(kernel::expand::Steps<V> as "<$0>");

impl<V: Copy> Raw for Steps<V> {
    const FOOTPRINT: Footprint = Footprint::NONE.by_index();
}

impl<V: Copy> RawInput for Steps<V> {
    type Item = Option<(V, usize)>;
    type Fetched = (V, usize);

    unsafe fn fetch(&self, _: usize) -> (V, usize) {
        unreachable!("steps have no indices")
    }

    #[inline(always)]
    unsafe fn finish(&self, step: (V, usize)) -> Self::Item {
        Some(step)
    }
}

/// The number of items that a row gives. A bad count is a fault, and stands for none.
#[inline(always)]
unsafe fn count_of<V>(op: &impl RawOp<(V,), Out: Index>, row: Option<V>) -> usize {
    // SAFETY: the caller keeps the op's buffers alive.
    let count = row.map_or(0, inlined!(|row| unsafe { op.apply((row,)) }.to_index()));
    Fault::Count.unless(count < LIMIT);
    if count < LIMIT { count } else { 0 }
}

/// This warp's number in the grid.
#[inline(always)]
fn own_warp() -> usize {
    thread::block_idx_x() * WARPS + warp::own_number() as usize
}
