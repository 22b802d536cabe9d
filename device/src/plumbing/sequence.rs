//! The iterator protocol as kernels see it.
//!
//! Reading is split in two. `fetch` only touches memory, and `finish` only computes. A kernel fetches all of a thread's
//! items before it finishes the first, so the loads are in flight together even when an op branches or can panic.

use super::operand::{MAX_OPERANDS, Reader, Writer};
use crate::memory::VECTOR;
use crate::unroll::{array, each};

/// What an iterator moves for each item, which decides how a kernel reads it.
#[derive(Clone, Copy, Debug)]
pub struct Footprint {
    /// The largest item of any contiguous array behind it, or 0 if there is none.
    pub(crate) widest: usize,
    /// Bytes of memory, over all arrays.
    pub bytes: usize,
    /// The largest item of any array or view.
    pub largest: usize,
    /// How many operands the iterator has: see [`Reader`].
    pub operands: usize,
    /// Whether any array is a view.
    pub has_views: bool,
    /// Whether the iterator has coordinates along more than one axis.
    pub(crate) has_slow_coordinates: bool,
    /// Whether some part does not give item `i` of its arrays for index `i`.
    pub is_by_index: bool,
    /// Whether some part can be reached only by its index, and not by operands.
    pub(crate) is_opaque: bool,
    /// Whether the iterator's length is on the device: see [`Raw::limit`].
    pub is_bounded: bool,
}

impl Footprint {
    /// The footprint of an iterator that touches no memory.
    pub const NONE: Self = Self {
        widest: 0,
        bytes: 0,
        largest: 0,
        operands: 0,
        has_views: false,
        has_slow_coordinates: false,
        is_by_index: false,
        is_opaque: false,
        is_bounded: false,
    };

    pub(crate) const fn array<T>() -> Self {
        let bytes = size_of::<T>();
        Self { widest: bytes, bytes, largest: bytes, operands: 1, ..Self::NONE }
    }

    /// The footprint of two iterators side by side.
    pub const fn and(self, other: Self) -> Self {
        Self {
            widest: if self.widest > other.widest { self.widest } else { other.widest },
            bytes: self.bytes + other.bytes,
            largest: if self.largest > other.largest { self.largest } else { other.largest },
            operands: self.operands + other.operands,
            has_views: self.has_views || other.has_views,
            has_slow_coordinates: self.has_slow_coordinates || other.has_slow_coordinates,
            is_by_index: self.is_by_index || other.is_by_index,
            is_opaque: self.is_opaque || other.is_opaque,
            is_bounded: self.is_bounded || other.is_bounded,
        }
    }

    /// The footprint of an adaptor that works out which of these items to take, but keeps vectors together.
    pub const fn by_index(self) -> Self {
        Self { is_opaque: true, operands: 1, ..self.reindexed() }
    }

    /// The footprint of an adaptor whose indices go in equal steps from some start, which a plan can do in its place.
    pub(crate) const fn reindexed(self) -> Self {
        Self { is_by_index: true, ..self }
    }

    /// The footprint of an adaptor that works out which items to take, and takes them singly.
    pub(crate) const fn singly(self) -> Self {
        Self { widest: 0, ..self.by_index() }
    }

    /// The footprint of an adaptor that looks items up, so that their number does not bound its own.
    pub(crate) const fn looked_up(self) -> Self {
        Self { is_bounded: false, ..self.singly() }
    }

    /// Whether a kernel can go by its operands.
    pub const fn has_operands(self) -> bool {
        !self.is_by_index && self.can_be_planned()
    }

    /// Whether it can once the host has worked out what the adaptors do to those.
    pub const fn can_be_planned(self) -> bool {
        !self.is_opaque && self.operands <= MAX_OPERANDS
    }

    /// Whether vectors depend on alignment, so that a kernel needs a second, narrow variant.
    pub const fn has_arrays(self) -> bool {
        self.widest != 0
    }

    /// How many neighbouring items a thread takes at once: the fewest that fill whole vectors of
    /// the widest array. Strided items go singly, which keeps neighbouring lanes together.
    pub(crate) const fn width(self) -> usize {
        if !self.has_arrays() {
            return if self.bytes == 0 { 8 } else { 1 };
        }
        vector_width(self.widest)
    }

    /// How many it takes from arrays that are misaligned with each other: those of the widest that fill a word.
    pub(crate) const fn unaligned_width(self) -> usize {
        if matches!(self.widest, 1 | 2) { 4 / self.widest } else { 1 }
    }

    /// The number of operands, for a kernel that tracks them. Those are not launched with more.
    pub(crate) const fn tracked(self) -> usize {
        if self.operands < MAX_OPERANDS { self.operands } else { MAX_OPERANDS }
    }

    /// The vector of a kernel that goes by operands, to which a view is an array like any other.
    pub const fn shaped_width(self) -> usize {
        vector_width(self.largest)
    }
}

/// The fewest items of this size that fill whole vectors, if that is only a few vectors.
pub const fn vector_width(item_bytes: usize) -> usize {
    let width = VECTOR / crate::memory::word(item_bytes);
    if width * item_bytes <= 4 * VECTOR { width } else { 1 }
}

/// What inputs and outputs have in common.
pub trait Raw: Copy {
    /// What the iterator moves for each item.
    const FOOTPRINT: Footprint;

    /// Whether `width` items from `index` can move by words that divide their size.
    #[inline(always)]
    fn is_aligned(&self, _index: usize, _run: usize) -> bool {
        true
    }

    /// The bound on its length that is on the device, if any.
    ///
    /// # Safety
    /// The memory behind the iterator is alive.
    #[inline(always)]
    unsafe fn limit(&self) -> usize {
        usize::MAX
    }

    /// The sequence's length, if the host knows that it is at most `most`.
    ///
    /// # Safety
    /// As for [`limit`](Self::limit).
    #[inline(always)]
    unsafe fn len_within(&self, most: usize) -> usize {
        // SAFETY: `limit` reads only a count on the device, which the job keeps alive with the iterator's
        // memory.
        most.min(unsafe { self.limit() })
    }

    /// Has L2 fetch `count` items from `index`, which exist. A whole block calls it.
    #[inline(always)]
    fn prefetch(&self, _index: usize, _count: usize) {}
}

/// A sequence to read.
///
/// The methods are safe to call only for indices that the host has checked, while the memory
/// behind the iterator is alive and not being written.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait RawInput: Raw {
    /// What the sequence holds.
    type Item: Copy;
    /// What has to be loaded to compute an item.
    type Fetched: Copy;

    /// Whether `fetch` can be just a read of one array with the default policy, so that memory can be copied in its place.
    const IS_ARRAY: bool = false;

    /// Whether `finish` does nothing, and so takes no registers.
    const IS_PLAIN: bool = false;

    /// Whether it is such a read, which a template knows only at run time.
    #[inline(always)]
    fn is_array(&self) -> bool {
        Self::IS_ARRAY
    }

    /// If [`is_array`](Self::is_array), the address of what is fetched for an index at which [`Raw::is_aligned`] holds.
    #[inline(always)]
    fn array_at(&self, _index: usize) -> *const u8 {
        core::ptr::null()
    }

    /// Loads what item `index` needs.
    unsafe fn fetch(&self, index: usize) -> Self::Fetched;

    /// Loads for `N` items from `index`, where [`Raw::is_aligned`] must hold.
    #[inline(always)]
    unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the caller keeps all `N` indices below the length that the host has checked.
        array!(|k| unsafe { self.fetch(index + k) })
    }

    /// Loads for `N` items from any index.
    #[inline(always)]
    unsafe fn fetch_unaligned<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
        // SAFETY: the caller keeps all `N` indices below the length that the host has checked.
        array!(|k| unsafe { self.fetch(index + k) })
    }

    /// Loads for the `N` items that `reader` is at. This iterator's operands start at `first`.
    /// Unless it says otherwise it has one, the index.
    #[inline(always)]
    unsafe fn fetch_from<const N: usize>(
        &self,
        first: usize,
        reader: &impl Reader<N>,
    ) -> [Self::Fetched; N] {
        let indices = reader.indices(first);
        // SAFETY: the reader's indices come from a plan for this iterator's shape.
        array!(|k| unsafe { self.fetch(indices[k]) })
    }

    /// Computes an item.
    unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item;

    /// Computes `N` items.
    #[inline(always)]
    unsafe fn finish_all<const N: usize>(&self, fetched: [Self::Fetched; N]) -> [Self::Item; N] {
        // SAFETY: `fetched` came from this iterator's own fetch, and the job keeps the memory behind it alive.
        array!(|k| unsafe { self.finish(fetched[k]) })
    }

    /// Item `index`.
    #[inline(always)]
    unsafe fn get(&self, index: usize) -> Self::Item {
        // SAFETY: the caller keeps `index` below the length that the host has checked.
        unsafe { self.finish(self.fetch(index)) }
    }
}

/// A sequence to write.
///
/// The methods are safe to call only for indices that the host has checked, while the memory is
/// alive and no other thread uses those items.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait RawOutput: Raw {
    /// What the sequence holds.
    type Item: Copy;
    /// Whether writing does nothing.
    const IS_VOID: bool = false;

    /// Writes item `index`.
    unsafe fn put(&self, index: usize, item: Self::Item);

    /// As [`Self::put`], and L2 may evict the item first, to keep what the kernel has yet to read.
    #[inline(always)]
    unsafe fn put_streaming(&self, index: usize, item: Self::Item) {
        // SAFETY: the caller's guarantees are those of `put`.
        unsafe { self.put(index, item) }
    }

    /// Writes the `N` items that `writer` is at. This output's operands start at `first`.
    unsafe fn put_to<const N: usize>(
        &self,
        _first: usize,
        _writer: &impl Writer<N>,
        _items: [Self::Item; N],
    ) {
        unreachable!("this output is written only by index")
    }

    /// Writes `N` items from `index`, where [`Raw::is_aligned`] must hold.
    #[inline(always)]
    unsafe fn put_vector<const N: usize>(&self, index: usize, items: [Self::Item; N]) {
        // SAFETY: the caller keeps all `N` indices below the length that the host has checked.
        each!(N, |k| unsafe { self.put(index + k, items[k]) });
    }
}

/// Implements [`Raw`]'s methods for an adaptor whose item `i` comes from item `i` of these fields.
macro_rules! alongside {
    ($($field:tt),*) => {
        #[inline(always)]
        fn is_aligned(&self, index: usize, width: usize) -> bool {
            $(self.$field.is_aligned(index, width))&&*
        }

        #[inline(always)]
        unsafe fn limit(&self) -> usize {
            // SAFETY: `limit` reads only a count on the device, which the job keeps alive with the iterator's
            // memory.
            unsafe { usize::MAX$(.min(self.$field.limit()))* }
        }

        #[inline(always)]
        fn prefetch(&self, index: usize, count: usize) {
            $(self.$field.prefetch(index, count);)*
        }
    };
}
pub(crate) use alongside;

/// An output of items of type `T`.
pub trait OutputOf<T>: RawOutput<Item = T> {}
impl<O: RawOutput> OutputOf<O::Item> for O {}
