//! What the steps of an aggregation keep in scratch.

use crate::algorithm::between::Between;
use crate::algorithm::storage::TempStorage;
use crate::error::Result;
use crate::memory::{Slice, SliceMut};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Mode, Stream};
use warpiter_device::DeviceValue;
use warpiter_device::kernel::aggregate::{Entries, Piece, Pieces, Route};

const WORD: usize = size_of::<usize>();

/// The route, the counts of the ranges, and their pieces.
pub(super) struct Ledger<'a> {
    words: Between<'a, usize>,
    ranges: usize,
}

impl<'a> Ledger<'a> {
    const COUNTS: usize = size_of::<Route>() / WORD;

    fn pieces_at(ranges: usize) -> usize {
        Self::COUNTS + 2 * ranges + 1
    }

    fn len(ranges: usize) -> usize {
        Self::pieces_at(ranges) + ranges * size_of::<Piece>() / WORD
    }

    pub(super) fn scratch_bytes(ranges: usize) -> Result<usize> {
        Between::<usize>::scratch_bytes(Self::len(ranges))
    }

    pub(super) fn new(
        stream: &Stream,
        storage: &mut TempStorage<'a>,
        ranges: usize,
    ) -> Result<Self> {
        Ok(Self { words: Between::zeroed(stream, storage, Self::len(ranges))?, ranges })
    }

    /// Lists all of the ledger.
    pub(super) fn route(&self, binder: &mut Binder) -> *mut Route {
        self.words.slice().bind(binder, Mode::Update).cast()
    }

    /// The field of the route at this offset.
    pub(super) fn field(&self, offset: usize) -> Result<Slice<'_, usize>> {
        self.words.slice().slice(offset / WORD..=offset / WORD)
    }

    pub(super) fn counts(&self) -> Result<SliceMut<'_, usize>> {
        self.words.slice().slice(Self::COUNTS..Self::pieces_at(self.ranges)).map(SliceMut)
    }

    /// The number of final groups, once the counts have been scanned.
    pub(super) fn finals(&self, binder: &mut Binder) -> *mut usize {
        self.route(binder).cast::<usize>().wrapping_add(Self::COUNTS + self.ranges)
    }

    pub(super) fn pieces<K, V>(&self, groups: Entries<K, V>, binder: &mut Binder) -> Pieces<K, V> {
        let (first, ranges) = (self.route(binder).cast::<usize>(), self.ranges);
        Pieces {
            ranges,
            pieces: first.wrapping_add(Self::pieces_at(ranges)).cast(),
            counts: first.wrapping_add(Self::COUNTS),
            groups,
        }
    }
}

/// An array of keys and one of values, so that an entry has no padding.
pub(super) struct Columns<'a, K, V>(pub(super) Between<'a, K>, pub(super) Between<'a, V>);

pub(super) type Slots<'a, K, V> = (SliceMut<'a, K>, SliceMut<'a, V>);

impl<'a, K: DeviceValue, V: DeviceValue> Columns<'a, K, V> {
    pub(super) fn scratch_bytes(len: usize) -> Result<usize> {
        Ok(Between::<K>::scratch_bytes(len)?.saturating_add(Between::<V>::scratch_bytes(len)?))
    }

    pub(super) fn new(stream: &Stream, storage: &mut TempStorage<'a>, len: usize) -> Result<Self> {
        Ok(Self(Between::new(stream, storage, len)?, Between::new(stream, storage, len)?))
    }

    pub(super) fn slots(&mut self) -> Slots<'_, K, V> {
        (self.0.slots(), self.1.slots())
    }

    pub(super) fn bind(&mut self, binder: &mut Binder) -> Entries<K, V> {
        self.slots().bind(binder, Usage::Update)
    }

    /// See [`Between::written`]. Zeros are a key of any type.
    pub(super) fn await_values(&mut self, stream: &Stream) -> Result<()> {
        self.1.written(stream).map(drop)
    }
}
