//! The rows of an expansion, and how they get their offsets.

use super::running_sum;
use crate::algorithm::between::{Between, lend};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::{Job, dispatch};
use crate::error::Result;
use crate::iter::expand::{ByCount, Expanded, Tail};
use crate::iter::{DeviceIterator, FilterIterator};
use crate::memory::{Slice, SliceMut};
use crate::op::Op;
use crate::runtime::{Binder, Mode, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Index, RawInput};
use warpiter_device::kernel::expand::{
    self as raw, Counted, Measure, Nested, PARTS, TILE, Tally, Walk,
};
use warpiter_device::kernel::hash::Matches;
use warpiter_device::op::RawOp;

/// What measured rows keep in scratch.
///
/// Every array starts as zeros. So if a step fails, the later ones still find offsets that ascend, and matches that exist.
pub struct Arrays<'a> {
    matches: Between<'a, Matches>,
    /// The offsets of each expansion, from the outermost.
    offsets: Vec<Between<'a, usize>>,
}

crate::util::opaque_debug!(Arrays ['a] ['a];);

/// The rows of an expansion, which are read more than once.
pub trait Rows: Send + Sync {
    /// What each row gives its items.
    type Value: DeviceValue;
    type Raw: raw::Rows<Value = Self::Value> + Describe;
    /// The number of expansions that the rows have been through.
    const DEPTH: usize;

    /// The most rows that the outermost can have.
    fn most(&self) -> Result<usize>;

    /// The storage that the arrays take.
    fn array_bytes(&self) -> Result<usize>;

    /// The kernels that [`measure`](Self::measure) launches, besides a scan.
    fn kernels() -> Vec<&'static Desc>;

    fn measure<'a>(&self, stream: &Stream, storage: &mut TempStorage<'a>) -> Result<Arrays<'a>>;

    fn bind(&self, arrays: &Arrays<'_>, binder: &mut Binder) -> Self::Raw;
}

/// Rows that have indices.
pub trait Listed: Send + Sync {
    type Value: DeviceValue;
    type Source: RawInput<Item = Option<Self::Value>> + Describe;
    type Count: RawOp<(Self::Value,), Out: Index> + Describe;

    /// Whether the rows are probes of an index, which cost too much to do twice. Their matches are then stored first.
    const PROBES: bool = false;

    /// The most rows that there can be.
    fn len(&self) -> Result<usize>;

    /// Stores each row's matches.
    fn probe(&self, _: &Stream, _: SliceMut<'_, Matches>) -> Result<()> {
        Ok(())
    }

    /// The kernels that [`probe`](Self::probe) launches.
    fn probe_kernels() -> Vec<&'static Desc> {
        Vec::new()
    }

    fn parts(
        &self,
        matches: Slice<'_, Matches>,
        binder: &mut Binder,
    ) -> (Self::Source, Self::Count);
}

impl<V: DeviceValue, I: DeviceIterator<Item = Option<V>>, F: Op<(V,), Out: Index>> Listed
    for ByCount<I, F>
{
    type Value = V;
    type Source = I::Raw;
    type Count = F::Raw;

    fn len(&self) -> Result<usize> {
        self.rows.0.extent()?.len()
    }

    fn parts(&self, _: Slice<'_, Matches>, binder: &mut Binder) -> (I::Raw, F::Raw) {
        (self.rows.0.bind(binder), binder.bind_op(&self.count))
    }
}

/// The lengths of the matches and the offsets.
fn lens<S: Listed>(rows: &S) -> Result<(usize, usize)> {
    rows.len().map(|len| (if S::PROBES { len } else { 0 }, len.div_ceil(TILE) + 1))
}

impl<S: Listed> Rows for S {
    type Value = S::Value;
    type Raw = Counted<S::Source, S::Count>;
    const DEPTH: usize = 0;

    fn most(&self) -> Result<usize> {
        self.len()
    }

    fn array_bytes(&self) -> Result<usize> {
        let (matches, offsets) = lens(self)?;
        Ok(Between::<Matches>::scratch_bytes(matches)? + Between::<usize>::scratch_bytes(offsets)?)
    }

    fn kernels() -> Vec<&'static Desc> {
        [S::probe_kernels(), dispatch::kernels::<Measure<S::Source, S::Count>>()].concat()
    }

    fn measure<'a>(&self, stream: &Stream, storage: &mut TempStorage<'a>) -> Result<Arrays<'a>> {
        let ((matches, offsets), binder) = (lens(self)?, &mut Binder::default());
        let mut arrays = Arrays {
            matches: Between::zeroed(stream, storage, matches)?,
            offsets: vec![Between::zeroed(stream, storage, offsets)?],
        };
        self.probe(stream, arrays.matches.slots())?;
        let kernel = Measure(self.bind(&arrays, binder));
        arrays.offsets[0].slice().bind(binder, Mode::Update);
        // SAFETY: the length is the rows' own, each tile has an offset, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel)? };
        running_sum(arrays.offsets[0].slots()).run_with(stream, lend(storage))?;
        Ok(arrays)
    }

    fn bind(&self, arrays: &Arrays<'_>, binder: &mut Binder) -> Self::Raw {
        let (source, count) = self.parts(arrays.matches.slice(), binder);
        Counted {
            len: self.len().unwrap_or(0),
            offsets: arrays.offsets[0].slice().bind(binder, Mode::Read),
            source,
            count,
        }
    }
}

impl<V: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<V>>, F: Op<(V,), Out: Index>> Rows
    for ByCount<I, F, Expanded<S>>
{
    type Value = V;
    type Raw = Nested<S::Raw, I::Raw, F::Raw>;
    const DEPTH: usize = S::DEPTH + 1;

    fn most(&self) -> Result<usize> {
        self.rows.1.0.most()
    }

    fn array_bytes(&self) -> Result<usize> {
        Ok(self.rows.1.0.array_bytes()? + Between::<usize>::scratch_bytes(PARTS + 1)?)
    }

    fn kernels() -> Vec<&'static Desc> {
        [S::kernels(), dispatch::kernels::<Walk<S::Raw, I::Raw, Tally<F::Raw>>>()].concat()
    }

    fn measure<'a>(&self, stream: &Stream, storage: &mut TempStorage<'a>) -> Result<Arrays<'a>> {
        let (FilterIterator(tail, Expanded(outer)), binder) = (&self.rows, &mut Binder::default());
        let mut arrays = outer.measure(stream, storage)?;
        let mut offsets = Between::zeroed(stream, storage, PARTS + 1)?;
        let ending = Tally(offsets.slice().bind(binder, Mode::Update), binder.bind_op(&self.count));
        let kernel = Walk { rows: outer.bind(&arrays, binder), tail: tail.bind(binder), ending };
        // SAFETY: the outer rows have been measured, each part has a tally, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, None, kernel)? };
        running_sum(offsets.slots()).run_with(stream, lend(storage))?;
        arrays.offsets.push(offsets);
        Ok(arrays)
    }

    fn bind(&self, arrays: &Arrays<'_>, binder: &mut Binder) -> Self::Raw {
        let FilterIterator(tail, Expanded(outer)) = &self.rows;
        Nested {
            offsets: arrays.offsets[Self::DEPTH].slice().bind(binder, Mode::Read),
            outer: outer.bind(arrays, binder),
            tail: tail.bind(binder),
            count: binder.bind_op(&self.count),
        }
    }
}
