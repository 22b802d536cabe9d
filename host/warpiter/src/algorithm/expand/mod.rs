//! The jobs that end an expansion or a join.

mod cpu;
mod fold;
mod store;

pub use fold::FoldExpansion;
pub use store::{CollectExpansion, CountExpansion, StoreExpansion};

use super::between::{Between, lend};
use super::feed::{Itself, Unbroken};
use super::scan::{Scan, inclusive_scan_in_place};
use super::storage::TempStorage;
use super::{Job, dispatch};
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::iter::expand::{ByCount, Tail};
use crate::memory::{Slice, SliceMut};
use crate::op::{Builtin, Op};
use crate::runtime::{Binder, Mode, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Index, RawInput};
use warpiter_device::kernel::expand::{Counted, Measure, TILE, Walk};
use warpiter_device::kernel::hash::Matches;
use warpiter_device::op::{AddSaturating, RawOp};

/// The rows of an expansion, which are read twice.
pub trait Rows: Send + Sync {
    /// What each row gives its items.
    type Value: DeviceValue;
    type Raw: RawInput<Item = Option<Self::Value>> + Describe;
    type Count: RawOp<(Self::Value,), Out: Index> + Describe;

    /// Whether the rows are probes of an index, which cost too much to do twice. Their matches are then stored first.
    const PROBES: bool = false;

    /// The most rows that there can be.
    fn most(&self) -> Result<usize>;

    /// Stores each row's matches.
    fn probe(&self, _: &Stream, _: SliceMut<'_, Matches>) -> Result<()> {
        Ok(())
    }

    /// The kernels that [`probe`](Self::probe) launches.
    fn kernels() -> Vec<&'static Desc> {
        Vec::new()
    }

    fn bind(&self, matches: Slice<'_, Matches>, binder: &mut Binder) -> (Self::Raw, Self::Count);
}

impl<V: DeviceValue, I: DeviceIterator<Item = Option<V>>, F: Op<(V,), Out: Index>> Rows
    for ByCount<I, F>
{
    type Value = V;
    type Raw = I::Raw;
    type Count = F::Raw;

    fn most(&self) -> Result<usize> {
        self.rows.extent()?.len()
    }

    fn bind(&self, _: Slice<'_, Matches>, binder: &mut Binder) -> (I::Raw, F::Raw) {
        (self.rows.bind(binder), binder.bind_op(&self.count))
    }
}

type Add = Builtin<(usize, usize), AddSaturating>;
type RunningSum<'a> = Scan<Itself, SliceMut<'a, usize>, Add, Unbroken, false>;

fn running_sum(counts: SliceMut<'_, usize>) -> RunningSum<'_> {
    let add: Add = |request| request.answer(AddSaturating);
    inclusive_scan_in_place(counts, add)
}

/// The kernel that gives the items of some rows, through some adaptors, to an ending.
pub(super) type WalkOf<S, I, E> =
    Walk<<S as Rows>::Raw, <S as Rows>::Count, <I as DeviceIterator>::Raw, E>;

/// Rows whose tiles have their offsets.
///
/// Every array starts as zeros. So if a step fails, the later ones still find offsets that ascend, and matches that exist.
pub(super) struct Measured<'a, 'b, S> {
    rows: &'a S,
    len: usize,
    matches: Between<'b, Matches>,
    offsets: Between<'b, usize>,
}

impl<'a, 'b, S: Rows> Measured<'a, 'b, S> {
    /// The lengths of the matches and the offsets.
    fn lens(len: usize) -> (usize, usize) {
        (if S::PROBES { len } else { 0 }, len.div_ceil(TILE) + 1)
    }

    /// The storage for a job whose ending takes so many bytes.
    pub(super) fn scratch_bytes(rows: &S, ending: usize) -> Result<usize> {
        let (matches, offsets) = Self::lens(rows.most()?);
        let arrays =
            Between::<Matches>::scratch_bytes(matches)? + Between::<usize>::scratch_bytes(offsets)?;
        Ok(arrays.saturating_add(ending.max(RunningSum::scratch_bytes_for(offsets))))
    }

    pub(super) fn kernels() -> Vec<&'static Desc> {
        [S::kernels(), dispatch::kernels::<Measure<S::Raw, S::Count>>(), RunningSum::kernels()]
            .concat()
    }

    /// Measures the rows, and leaves the storage that the ending can have.
    pub(super) fn new(rows: &'a S, stream: &Stream, storage: &mut TempStorage<'b>) -> Result<Self> {
        let (len, binder) = (rows.most()?, &mut Binder::default());
        let (matches, offsets) = Self::lens(len);
        let (matches, offsets) = (
            Between::zeroed(stream, storage, matches)?,
            Between::zeroed(stream, storage, offsets)?,
        );
        let mut this = Self { rows, len, matches, offsets };
        rows.probe(stream, this.matches.slots())?;
        let kernel = Measure(this.bind(binder, Mode::Update));
        // SAFETY: the length is the rows' own, each tile has an offset, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel)? };
        running_sum(this.offsets.slots()).run_with(stream, lend(storage))?;
        Ok(this)
    }

    fn bind(&mut self, binder: &mut Binder, mode: Mode) -> Counted<S::Raw, S::Count> {
        let (source, count) = self.rows.bind(self.matches.slots().0, binder);
        Counted { len: self.len, offsets: self.offsets.slots().0.bind(binder, mode), source, count }
    }

    /// The kernel for an ending, which is valid for as long as this and `binder` are.
    pub(super) fn walk<I: Tail<S::Value>, E>(
        &mut self,
        tail: &I,
        ending: E,
        binder: &mut Binder,
    ) -> WalkOf<S, I, E> {
        Walk { counted: self.bind(binder, Mode::Read), tail: tail.bind(binder), ending }
    }
}
