//! Items on their way between ranks, as an array for each of their columns, and so with no padding between those.

use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::layout::Extent;
use crate::memory::{Buffer, Slice};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Mode, Stream};
use std::marker::PhantomData;
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::Columns;

/// The raw form of a table's columns.
pub trait Described: Columns<Item: DeviceValue, Current: Describe> + Describe {}

impl<C: Columns<Item: DeviceValue, Current: Describe> + Describe> Described for C {}

pub(super) struct Table<C> {
    /// The bytes of each column, and the size of its items.
    columns: Vec<(Buffer<u8>, usize)>,
    pub(super) len: usize,
    raw: PhantomData<fn() -> C>,
}

impl<C: Described> Table<C> {
    /// # Safety
    /// No item is read before a job or an exchange has written it, and has succeeded.
    pub(super) unsafe fn uninit(stream: &Stream, len: usize) -> Result<Self> {
        let mut sizes = Vec::new();
        C::columns(&mut |bytes| {
            sizes.push(bytes);
            std::ptr::null_mut()
        });
        let column = |bytes: usize| {
            // SAFETY: the caller writes each item first.
            Ok((unsafe { Buffer::uninit(stream, len.saturating_mul(bytes))? }, bytes))
        };
        Ok(Self {
            columns: sizes.into_iter().map(column).collect::<Result<_>>()?,
            len,
            raw: PhantomData,
        })
    }

    /// Some of the items, to read or to write. The range is cut to the table.
    pub(super) fn rows(&self, range: Range<usize>) -> Rows<'_, C> {
        let end = range.end.min(self.len);
        Rows { table: self, range: range.start.min(end)..end }
    }

    pub(super) fn all(&self) -> Rows<'_, C> {
        self.rows(0..self.len)
    }

    /// The table that has each of the columns that `change` makes of these.
    pub(super) fn with_columns(
        &self,
        len: usize,
        mut change: impl FnMut(Slice<'_, u8>) -> Result<Buffer<u8>>,
    ) -> Result<Self> {
        let columns =
            self.columns.iter().map(|(bytes, size)| Ok((change(bytes.as_slice())?, *size)));
        Ok(Self { columns: columns.collect::<Result<_>>()?, len, raw: PhantomData })
    }
}

pub(super) struct Rows<'a, C> {
    table: &'a Table<C>,
    range: Range<usize>,
}

impl<'a, C: Described> Rows<'a, C> {
    /// The bytes of these items in each column.
    pub(super) fn bytes(&self) -> impl Iterator<Item = Slice<'a, u8>> + use<'a, C> {
        let Range { start, end } = self.range;
        let cut =
            move |(column, size): &'a (Buffer<u8>, usize)| column.slice(start * size..end * size);
        self.table.columns.iter().map(move |column| cut(column).expect("the rows are in the table"))
    }

    fn raw(&self, binder: &mut Binder, mode: Mode) -> C {
        let mut columns = self.bytes();
        binder.largest_item = binder.largest_item.max(size_of::<C::Item>());
        C::columns(&mut |_| {
            columns.next().map_or(std::ptr::null_mut(), |column| column.bind(binder, mode))
        })
    }
}

// SAFETY: each column has the rows, and `bind` lists them. Whoever has made the table writes its items first.
unsafe impl<C: Described> DeviceIterator for Rows<'_, C> {
    type Item = C::Item;
    type Raw = C::Current;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.range.len()))
    }

    fn bind(&self, binder: &mut Binder) -> C::Current {
        self.raw(binder, Mode::Read).current()
    }
}

// SAFETY: as for an input. No job is given the same rows to read and to write.
unsafe impl<C: Described> Output for Rows<'_, C> {
    type Item = C::Item;
    type Raw = C;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.range.len()))
    }

    fn bind(&self, binder: &mut Binder, _: Usage) -> C {
        self.raw(binder, Mode::Update)
    }
}
