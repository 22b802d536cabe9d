//! The index of a column of keys, and its joins.

use super::carrier::store_count;
use super::copy::records;
use super::expand::pairs;
use super::fusion::{Fusion, InPlace, Part};
use super::templates::tables::{self, Build, Probe};
use super::{Pair, common_len, transform};
use crate::dtype::Class;
use crate::error::refuse;
use crate::program::{Builder, Number, Packing, Typed};
use crate::tree::{Tree, Type};
use crate::{Comparison, DType, Op, Result, Sequence, Stream, Value};
use warpiter::{Device, Job};

#[derive(Debug)]
enum Table {
    Narrow(warpiter::HashIndex<u64>),
    Wide(warpiter::HashIndex<u128>),
}

/// The rows that have each key of a column. Keys are equal as the sorts have them.
#[derive(Debug)]
pub struct HashIndex {
    table: Table,
    key: Type,
    device: Device,
    rows: usize,
}

/// The words of a key as one of this type, which must hold every value of its own.
fn words_of(builder: &mut Builder, item: &Typed, key: &Type) -> Result<Typed> {
    let own = item.shaped_as(key)?.item_type();
    if own.leaves().into_iter().zip(key.leaves()).any(|(own, key)| own.promoted(key) != key) {
        refuse!(Type, "an index of {} cannot be probed with {}", key.name(), own.name());
    }
    let item = builder.converted(item, key, false)?;
    let words = builder.ordinal(&item)?;
    words.try_map(&mut |word| builder.cast(word, DType::U64, false))
}

impl HashIndex {
    /// A row's number is its place in `keys`. It does not wait.
    pub fn build(stream: &Stream, keys: &Sequence, len: Option<usize>) -> Result<Self> {
        let (rows, builder) = (common_len(stream, &[keys], len)?, &mut Builder::default());
        let item = builder.item(keys, rows)?;
        // A single number takes a whole word anyway, and so can be probed with any other of its kind.
        let key = match item.item_type() {
            Tree::Leaf(dtype) if dtype.class() == Class::Float => Tree::Leaf(DType::F64),
            Tree::Leaf(dtype) if dtype != DType::U64 => Tree::Leaf(DType::I64),
            other => other,
        };
        let packing = Packing::new(&words_of(builder, &item, &key)?.item_type(), 8);
        if packing.bytes > 16 {
            refuse!(Value, "an index's keys have at most 16 bytes, and {} needs more", key.name());
        }
        let ((words, slots), own) = (records(stream, rows, &packing)?, key.clone());
        transform(
            stream,
            &keys.map(Op::of(move |builder, item| words_of(builder, &item[0], &own))),
            &slots,
            Some(rows),
        )?;
        // SAFETY: the temporary is a plain array of words of this size, which has just been written.
        let table = unsafe {
            if packing.bytes == 8 {
                let job: Build<'_, u64> = warpiter::HashIndex::build(words.span.slice());
                Table::Narrow(job.run(stream.get()?)?)
            } else {
                let job: Build<'_, u128> = warpiter::HashIndex::build(words.span.slice());
                Table::Wide(job.run(stream.get()?)?)
            }
        };
        Ok(Self { table, key, device: stream.device().clone(), rows })
    }

    /// Where it is.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The number of its rows.
    pub fn rows(&self) -> usize {
        self.rows
    }

    fn probe(
        &self,
        stream: &Stream,
        (keys, len): (&Sequence, usize),
        [output, count]: [Part; 2],
        probe: Probe,
    ) -> Result<()> {
        let mut reader = Builder::default();
        let words =
            reader.item(keys, len).and_then(|key| words_of(&mut reader, &key, &self.key))?;
        let keys = (reader.returning(&words, &Packing::new(&words.item_type(), 8), false)?, len);
        let in_place = if probe == Probe::Find { InPlace::InStep } else { InPlace::None };
        Fusion::new(stream, [keys, output, count], in_place, None)?.run(|launcher, holes| {
            match &self.table {
                Table::Narrow(table) => tables::probe_narrow(launcher.with((holes, table)), probe),
                Table::Wide(table) => tables::probe_wide(launcher.with((holes, table)), probe),
            }
        })
    }

    /// Has `store` write what follows from each key's first row, which is -1 if there is none.
    fn look_up(
        &self,
        stream: &Stream,
        [keys, output]: Pair<'_>,
        len: Option<usize>,
        store: impl FnOnce(&mut Builder, Number, usize) -> Result<()>,
    ) -> Result<()> {
        let (len, mut writer) = (common_len(stream, &[keys, output], len)?, Builder::default());
        let row = writer.argument(0, &Packing::of(DType::I64)).number()?;
        store(&mut writer, row, len)?;
        self.probe(
            stream,
            (keys, len),
            [(writer.finish(), len), (Builder::default().finish(), 0)],
            Probe::Find,
        )
    }

    /// Writes the first row that has each key, or -1.
    pub fn find(&self, stream: &Stream, pair: Pair<'_>, len: Option<usize>) -> Result<()> {
        self.look_up(stream, pair, len, |writer, row, len| {
            store_count(writer, (row, usize::MAX), pair[1], len)
        })
    }

    /// Writes whether any row has each key.
    pub fn contains(&self, stream: &Stream, pair: Pair<'_>, len: Option<usize>) -> Result<()> {
        self.look_up(stream, pair, len, |writer, row, len| {
            let is_found =
                writer.compare(Comparison::Less, Number::literal(Value::Int(-1)), row)?;
            writer.store(&Tree::Leaf(is_found), pair[1], len)
        })
    }

    /// Writes each pair of a place in `keys` and a row that has that key, by place and then by row, and their number to `count`.
    /// If it `keeps_all`, a key that no row has makes a pair with -1.
    pub fn join(
        &self,
        stream: &Stream,
        [keys, output, count]: [&Sequence; 3],
        keeps_all: bool,
        len: Option<usize>,
    ) -> Result<()> {
        let (len, probe) = (
            common_len(stream, &[keys], len)?,
            if keeps_all { Probe::LeftJoin } else { Probe::Join },
        );
        let last_row = if keeps_all { usize::MAX } else { self.rows.saturating_sub(1) };
        let parts = pairs(stream, [output, count], None, |_| [len.saturating_sub(1), last_row])?;
        self.probe(stream, (keys, len), parts, probe)
    }
}
