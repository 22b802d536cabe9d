//! `HashIndex`, and what can be asked of it.

mod build;
mod join;

pub use build::BuildIndex;

use crate::iter::{DeviceIterator, IntoDeviceIterator, TransformIterator};
use crate::memory::Buffer;
use crate::op::{Op, Request};
use crate::runtime::{Binder, Mode};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::kernel::hash::{Contains, FirstRow, Slot, Table};
use warpiter_device::key::SortKey;
use warpiter_device::op::{RawOp, Unchanged};

/// The rows that have each key of a column. It is built once, and can be probed any number of times.
///
/// Keys are equal as the sorts have them: -0 equals +0, and every NaN equals every other. The index has its own copy of the
/// keys, and takes 36 bytes a row for keys of up to 8 bytes.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (right, left) = (stream.upload(&[70, 50, 70])?, stream.upload(&[50, 60, 70])?);
/// let index = HashIndex::build(&right).run(&stream)?;
/// assert_eq!(index.contains(&left).to_vec().run(&stream)?, [true, false, true]);
/// assert_eq!(index.find(&left).to_vec().run(&stream)?, [Some(1), None, Some(0)]);
/// assert_eq!(index.join(&left).to_vec().run(&stream)?, [(0, 1), (2, 0), (2, 2)]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub struct HashIndex<K: SortKey> {
    slots: Buffer<Slot<K::Ordinal>>,
    rows: Buffer<u32>,
    /// The number of distinct keys.
    keys: Buffer<usize>,
    seed: u64,
}

opaque_debug!(HashIndex [K: SortKey] [K];);

impl<K: SortKey> HashIndex<K> {
    /// Lists the index, whose slots are used in this way.
    fn bind(&self, binder: &mut Binder, mode: Mode) -> Table<K> {
        Table {
            slots: self.slots.as_slice().bind(binder, mode),
            keys: self.keys.as_slice().bind(binder, Mode::Read),
            most: self.rows.len(),
            rows: self.rows.as_slice().bind(binder, Mode::Read),
            seed: self.seed,
        }
    }

    /// The op whose raw form wraps the table.
    fn op<Args, R>(&self, wrap: fn(Table<K>) -> R) -> impl Op<Args, Out = R::Out> + Copy
    where
        R: RawOp<Args, Out: DeviceValue, Precision = Unchanged> + Describe,
    {
        move |request: Request<'_, Args>| {
            request.answer_with(|binder| wrap(self.bind(binder, Mode::Read)))
        }
    }

    /// For each of `keys`, whether any row has it.
    #[doc(alias("isin", "semi_join"))]
    pub fn contains<I: IntoDeviceIterator<Item = K>>(
        &self,
        keys: I,
    ) -> TransformIterator<impl Op<(K,), Out = bool> + Copy, I::Iterator> {
        keys.into_device_iter().map(self.op(Contains))
    }

    /// For each of `keys`, the first row that has it.
    pub fn find<I: IntoDeviceIterator<Item = K>>(
        &self,
        keys: I,
    ) -> TransformIterator<impl Op<(K,), Out = Option<usize>> + Copy, I::Iterator> {
        keys.into_device_iter().map(self.op(FirstRow))
    }
}
