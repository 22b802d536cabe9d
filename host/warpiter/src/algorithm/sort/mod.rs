//! Sorts, and what they share.

mod indices;
mod merge;
mod radix;
mod segmented;
mod slices;
mod top;

pub use indices::{Argsort, argsort};
pub use merge::{MergeSort, merge_sort, merge_sort_in_place};
pub use radix::{RadixSort, radix_sort, radix_sort_in_place};
pub(super) use segmented::Direction;
pub use segmented::{SegmentedSort, segmented_sort, segmented_sort_in_place};
pub use top::{TopK, top_k};

use super::feed::{Feed, Itself, Segmenting};
use super::storage;
use super::storage::TempStorage;
use crate::error::Result;
use crate::iter::{DeviceIterator, IntoDeviceIterator};
use crate::layout::Extent;
use crate::op::Builtin;
use crate::output::InPlace;
use crate::runtime::{Binder, Stream};
use warpiter_device::iter::{RawUpdate, Zip2};
use warpiter_device::kernel::Workspace;
use warpiter_device::kernel::sort::{Alternate, DoubleBuffer};
use warpiter_device::op::Identity;

/// The key of a sort that goes by whole items.
pub(super) type Whole<T> = Builtin<(T,), Identity>;

/// Keys, and as many values.
#[derive(Debug)]
pub struct Pairs<K, V> {
    pub(super) keys: K,
    pub(super) values: V,
}

// SAFETY: the iterator is no longer than either part, and lists the memory of both.
unsafe impl<K: DeviceIterator, V: DeviceIterator> DeviceIterator for Pairs<K, V> {
    type Item = (K::Item, V::Item);
    type Raw = Zip2<K::Raw, V::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        DeviceIterator::extent(&self.keys)?.matching(DeviceIterator::extent(&self.values)?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Zip2(DeviceIterator::bind(&self.keys, binder), DeviceIterator::bind(&self.values, binder))
    }

    fn start_at(&mut self, position: usize) {
        self.values.start_at(position);
    }
}

/// A sort's input and its output.
pub(super) struct Ends<I, O> {
    pub(super) input: I,
    pub(super) output: O,
}

impl<I, O> Ends<I, O> {
    fn with_values<V: IntoDeviceIterator, P>(
        self,
        values: V,
        output: P,
    ) -> Ends<Pairs<I, V::Iterator>, (O, P)> {
        Ends {
            input: Pairs { keys: self.input, values: values.into_device_iter() },
            output: (self.output, output),
        }
    }
}

impl<O> Ends<Itself, O> {
    fn with_own_values<P>(self, values: P) -> Ends<Itself, (O, P)> {
        Ends { input: Itself, output: (self.output, values) }
    }
}

impl<I: Feed<O>, O: InPlace> Ends<I, O> {
    /// The most items that there can be.
    fn len(&self) -> Result<usize> {
        self.input.extent(&self.output)?.filling(self.output.extent()?)?.len()
    }

    /// Puts the alternate buffer's arrays after the workspace at `first`. Returns the scratch that all of that
    /// takes too.
    fn lay_out(
        len: usize,
        workspace: Workspace,
        first: *mut u8,
    ) -> (Alternate<<O::Raw as RawUpdate>::Columns>, Workspace) {
        let aligned =
            |end: usize| end.checked_next_multiple_of(Workspace::ALIGNMENT).unwrap_or(usize::MAX);
        let mut end = workspace.bytes;
        let columns = O::Raw::columns(&mut |item_bytes| {
            let start = aligned(end);
            end = start.saturating_add(len.saturating_mul(item_bytes));
            first.wrapping_add(start)
        });
        (
            Alternate { first: first.wrapping_add(aligned(workspace.bytes)), columns },
            Workspace { bytes: end, ..workspace },
        )
    }

    fn scratch_bytes(len: usize, workspace: fn(usize) -> Workspace) -> usize {
        Self::lay_out(len, workspace(len), std::ptr::null_mut()).1.storage_bytes()
    }

    /// Lists the items and their scratch. Returns the workspace too.
    #[expect(clippy::type_complexity, reason = "it is a pair")]
    fn bind(
        &self,
        (stream, storage): (&Stream, TempStorage<'_>),
        binder: &mut Binder,
        segments: &impl Segmenting,
        workspace: fn(usize) -> Workspace,
    ) -> Result<(DoubleBuffer<I::Raw, O::Raw>, *mut u8)> {
        let len = self.len()?;
        let usage = self.input.usage(&self.output, segments, stream, len);
        let (input, output) = self.input.bind(&self.output, binder, usage);
        let workspace = workspace(len);
        let first = storage::workspace(
            stream,
            binder,
            storage,
            Self::lay_out(len, workspace, std::ptr::null_mut()).1,
        )?;
        Ok((
            DoubleBuffer { len, input, output, alternate: Self::lay_out(len, workspace, first).0 },
            first,
        ))
    }
}

/// Adds the options that say what a sort goes by to a job. Its key op's parameter comes between those listed.
macro_rules! key_options {
    ($job:ident<$($parameter:ident),* $(; $after:ident)?>, $($field:ident),*) => {
        /// Sorts by the key that `op` takes from each item: a number, a `bool`, or a tuple of them. The op
        /// is called several times for each item.
        pub fn by_key<G: Op<(O::Item,), Out: SortKey>>(self, op: G) -> $job<$($parameter,)* G $(, $after)?> {
            $job { $($field: self.$field,)* key: op }
        }
    };
}
use key_options;
