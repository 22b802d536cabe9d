//! Jobs over several ranks, each of which has a part of one sequence. They are local jobs between rounds, and all of them wait.

mod blocks;
mod fold;
mod sort;

pub use blocks::{exchange_halos, redistribute};
pub use sort::SortBy;

use super::copy::records;
use crate::program::{Builder, Packing};
use crate::tree::Type;
use crate::{Array, DType, Error, Op, Result, Sequence, Stream};
use warpiter::bindings::{Rounds, Span, span_of_counts};
use warpiter::{Buffer, Communicator};

/// One rank's part in a job. Each method is the job of its name, with the same arguments as for one rank.
#[derive(Debug)]
pub struct Ranks<'r, 'a, 'b> {
    rounds: &'r mut Rounds<'a, 'b>,
    stream: &'r Stream,
    world: &'r Communicator,
}

impl Ranks<'_, '_, '_> {
    /// Does one job in a world of several. If it fails on this rank, the others are told.
    pub fn run(
        world: &Communicator,
        stream: &Stream,
        job: impl FnOnce(&mut Ranks<'_, '_, '_>) -> Result<()>,
    ) -> Result<()> {
        Rounds::run(world, stream.get()?, |rounds| Ok(job(&mut Ranks { rounds, stream, world })?))
            .map_err(|error| match &error {
                warpiter::Error::Other(own) => {
                    own.downcast_ref::<Error>().cloned().unwrap_or(error.clone().into())
                }
                _ => error.into(),
            })
    }

    /// Adds to what all ranks must have in common. A function is known only by being one.
    fn identify(&mut self, name: &str, op: Option<&Op>, types: &[&Type]) {
        let op = op.map(|op| if let Op::Builtin(builtin) = op { Some(builtin) } else { None });
        let types: Vec<_> =
            types.iter().flat_map(|own| own.leaves()).map(|dtype| dtype.to_string()).collect();
        self.rounds.identify(&format!("{name} {op:?} {types:?}"));
    }
}

/// The numbers of a buffer, as an input or an output.
fn counts(numbers: &Buffer<usize>) -> Result<Sequence> {
    Ok(Array::of(span_of_counts(numbers)?, DType::U64).into())
}

/// Items in memory of our own, as they go between ranks.
struct Column {
    words: Array,
    items: Sequence,
    item: Type,
}

impl Column {
    fn new(stream: &Stream, len: usize, item: &Type) -> Result<Self> {
        let (words, items) = records(stream, len, &Packing::new(item, 1))?;
        Ok(Self { words, items, item: item.clone() })
    }

    /// For the items that go from an input of `len` to an output. They have the output's type, if that has one.
    fn between(
        stream: &Stream,
        [input, output]: super::Pair<'_>,
        [len, slots]: [usize; 2],
    ) -> Result<Self> {
        let own = || Builder::default().item(input, len).map(|item| item.item_type());
        Self::new(stream, slots, &output.slot_type().map_or_else(own, Ok)?)
    }

    /// Such items, in the words that a round has brought.
    fn with(&self, words: Span) -> Result<Self> {
        let words = Array::of(words, self.words.dtype);
        Ok(Self {
            items: super::copy::fields(&words, &Packing::new(&self.item, 1))?,
            words,
            item: self.item.clone(),
        })
    }
}
