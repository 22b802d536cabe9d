//! Where the items of a scan or a sort come from, and what cuts them into segments.

use super::transform::Moves;
use super::{dispatch, partial};
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::layout::Extent;
use crate::memory::{Slice, fetch};
use crate::op::Op;
use crate::output::{InPlace, Output, Usage};
use crate::plan::Operands;
use crate::runtime::{Binder, Stream};
use std::ops::Range;
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::iter::{Bounded, ContiguousOut, Ends, Index, RawInput, RawUpdate, Zip2};
use warpiter_device::kernel::heads::{self, Heads};

/// The input of a job that writes `O`.
pub trait Feed<O: Output>: Send + Sync {
    type Raw: RawInput<Item = O::Item> + Describe;
    const IS_OUTPUT: bool = false;

    fn extent<'a>(&'a self, output: &'a O) -> Result<Extent<'a>>;

    /// `usage` is that of the output, unless the job works in place.
    fn bind(&self, output: &O, binder: &mut Binder, usage: Usage) -> (Self::Raw, O::Raw);

    /// Lists just the items, for a step that only reads them.
    fn bind_items(&self, output: &O, binder: &mut Binder) -> Self::Raw {
        self.bind(output, binder, Usage::Update).0
    }

    /// See [`DeviceIterator::operands`].
    fn item_operands<'a>(&'a self, output: &'a O, operands: &mut Operands<'a>) {
        output.operands(operands);
    }

    /// See [`DeviceIterator::start_at`].
    fn start_items_at(&mut self, _position: usize) {}

    /// How a job over these segments of at most `most` items uses its output.
    fn usage<H: Segmenting>(
        &self,
        output: &O,
        segments: &H,
        stream: &Stream,
        most: usize,
    ) -> Usage {
        if Self::IS_OUTPUT {
            Usage::Update
        } else if const { H::Raw::HAS_OFFSETS } {
            partial::usage_of_range(stream, output, || segments.covered(stream))
        } else {
            partial::usage(stream, output, most, |binder| {
                Zip2(self.bind(output, binder, Usage::UNKNOWN).0, segments.bind(binder))
            })
        }
    }
}

impl<I: DeviceIterator, O: Output<Item = I::Item>> Feed<O> for I {
    type Raw = I::Raw;

    fn extent<'a>(&'a self, _: &'a O) -> Result<Extent<'a>> {
        DeviceIterator::extent(self)
    }

    fn bind(&self, output: &O, binder: &mut Binder, usage: Usage) -> (I::Raw, O::Raw) {
        (DeviceIterator::bind(self, binder), output.bind(binder, usage))
    }

    fn bind_items(&self, _: &O, binder: &mut Binder) -> I::Raw {
        DeviceIterator::bind(self, binder)
    }

    fn item_operands<'a>(&'a self, _: &'a O, operands: &mut Operands<'a>) {
        self.operands(operands);
    }

    fn start_items_at(&mut self, position: usize) {
        self.start_at(position);
    }
}

/// A job's items, as the input of one of its steps.
pub(super) struct Fed<'a, I, O>(pub(super) &'a I, pub(super) &'a O);

// SAFETY: the extent and the raw iterator are the feed's own.
unsafe impl<I: Feed<O>, O: Output> DeviceIterator for Fed<'_, I, O> {
    type Item = O::Item;
    type Raw = I::Raw;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent(self.1)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.item_operands(self.1, operands);
    }

    fn bind(&self, binder: &mut Binder) -> I::Raw {
        self.0.bind_items(self.1, binder)
    }
}

/// The output's own items.
#[derive(Debug)]
pub struct Itself;

impl<O: InPlace> Feed<O> for Itself {
    type Raw = <O::Raw as RawUpdate>::Current;
    const IS_OUTPUT: bool = true;

    fn extent<'a>(&'a self, output: &'a O) -> Result<Extent<'a>> {
        output.extent()
    }

    fn bind(&self, output: &O, binder: &mut Binder, _: Usage) -> (Self::Raw, O::Raw) {
        let output = output.bind(binder, Usage::Update);
        (output.current(), output)
    }
}

/// As many of the output's own items as a count on the device says.
pub(super) struct FirstOfItself<'a>(pub(super) Slice<'a, usize>);

impl<O: InPlace> Feed<O> for FirstOfItself<'_> {
    type Raw = Bounded<<O::Raw as RawUpdate>::Current>;
    const IS_OUTPUT: bool = true;

    fn extent<'a>(&'a self, output: &'a O) -> Result<Extent<'a>> {
        output.extent()
    }

    fn bind(&self, output: &O, binder: &mut Binder, usage: Usage) -> (Self::Raw, O::Raw) {
        let (base, output) = Itself.bind(output, binder, usage);
        (Bounded { base, count: DeviceIterator::bind(&self.0.iter(), binder) }, output)
    }
}

/// What cuts a job into segments.
pub trait Segmenting: Send + Sync {
    type Raw: Heads + Describe;
    const IS_UNBROKEN: bool = false;

    /// The extent of the job, given its input's.
    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>>;

    fn bind(&self, binder: &mut Binder) -> Self::Raw;

    /// If there are offsets, waits for the first and the last.
    fn covered(&self, _: &Stream) -> Result<Range<usize>> {
        Ok(0..0)
    }

    /// The kernels that [`covered`](Self::covered) launches.
    fn kernels() -> Vec<&'static Desc> {
        Vec::new()
    }
}

#[derive(Debug)]
pub struct Unbroken;

impl Segmenting for Unbroken {
    type Raw = heads::Unbroken;
    const IS_UNBROKEN: bool = true;

    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>> {
        Ok(input)
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        heads::Unbroken
    }
}

#[derive(Debug)]
pub struct Keys<K, E> {
    pub(super) keys: K,
    pub(super) same: E,
}

impl<K: DeviceIterator, E: Op<(K::Item, K::Item), Out = bool>> Segmenting for Keys<K, E> {
    type Raw = heads::Keys<K::Raw, E::Raw>;

    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>> {
        DeviceIterator::extent(&self.keys)?.matching(input)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        heads::Keys {
            keys: DeviceIterator::bind(&self.keys, binder),
            same: binder.bind_op(&self.same),
        }
    }
}

#[derive(Debug)]
pub struct Offsets<S>(pub(super) S);

impl<S: DeviceIterator<Item: Index>> Offsets<S> {
    pub(super) fn most(&self) -> Result<usize> {
        Some(DeviceIterator::extent(&self.0)?.most()?)
            .filter(|&most| most > 0)
            .ok_or(Error::BadOffsets)
    }
}

impl<S: DeviceIterator<Item: Index>> Segmenting for Offsets<S> {
    type Raw = heads::Offsets<S::Raw>;

    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>> {
        self.most().map(|_| input)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        heads::Offsets::new(DeviceIterator::bind(&self.0, binder), self.most().unwrap_or(0))
    }

    fn covered(&self, stream: &Stream) -> Result<Range<usize>> {
        // A stream of its own keeps a failure of this job from the caller's next wait.
        let (side, binder) = (&stream.device().stream()?, &mut Binder::default());
        let ends = Ends { offsets: DeviceIterator::bind(&self.0, binder), most: self.most()? };
        // SAFETY: the transform writes the slot, and `binder` lists all of the memory.
        let [first, last] = unsafe {
            fetch(side, |slot| {
                let slot = slot.bind(binder, Usage::All);
                dispatch::run(side, binder, None, Moves::in_order(ends, slot, 1))
            })?
        };
        Ok(first..last)
    }

    fn kernels() -> Vec<&'static Desc> {
        dispatch::kernels::<Moves<Ends<S::Raw>, ContiguousOut<[usize; 2]>>>()
    }
}
