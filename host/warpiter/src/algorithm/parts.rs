//! Where the items of a scan or a sort come from, and what cuts them into segments.

use crate::bind::Binder;
use crate::iter::Extent;
use crate::output::Usage;
use crate::{DeviceIterator, Error, InPlace, Op, Output, Result};
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Index, RawInput, RawUpdate};
use warpiter_device::kernel::heads::{self, Heads};

/// The input of a job that writes `O`.
pub trait Feed<O: Output>: Send + Sync {
    type Raw: RawInput<Item = O::Item> + Describe;
    const IS_OUTPUT: bool = false;

    fn extent<'a>(&'a self, output: &'a O) -> Result<Extent<'a>>;

    fn bind(&self, output: &O, binder: &mut Binder) -> (Self::Raw, O::Raw);
}

impl<I: DeviceIterator, O: Output<Item = I::Item>> Feed<O> for I {
    type Raw = I::Raw;

    fn extent<'a>(&'a self, _: &'a O) -> Result<Extent<'a>> {
        DeviceIterator::extent(self)
    }

    fn bind(&self, output: &O, binder: &mut Binder) -> (I::Raw, O::Raw) {
        (DeviceIterator::bind(self, binder), output.bind(binder, Usage::All))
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

    fn bind(&self, output: &O, binder: &mut Binder) -> (Self::Raw, O::Raw) {
        let output = output.bind(binder, Usage::Update);
        (output.current(), output)
    }
}

/// What cuts a job into segments.
pub trait Segmenting: Send + Sync {
    type Raw: Heads + Describe;

    /// The extent of the job, given its input's.
    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>>;

    fn bind(&self, binder: &mut Binder) -> Self::Raw;
}

#[derive(Debug)]
pub struct Unbroken;

impl Segmenting for Unbroken {
    type Raw = heads::Unbroken;

    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>> {
        Ok(input)
    }

    fn bind(&self, _: &mut Binder) -> Self::Raw {
        heads::Unbroken
    }
}

#[derive(Debug)]
pub struct Keys<K, E>(pub(super) K, pub(super) E);

impl<K: DeviceIterator, E: Op<(K::Item, K::Item), Out = bool>> Segmenting for Keys<K, E> {
    type Raw = heads::Keys<K::Raw, E::Raw>;

    fn fit<'a>(&'a self, input: Extent<'a>) -> Result<Extent<'a>> {
        DeviceIterator::extent(&self.0)?.matching(input)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        heads::Keys(DeviceIterator::bind(&self.0, binder), binder.bind_op(&self.1))
    }
}

#[derive(Debug)]
pub struct Offsets<S>(pub(super) S);

impl<S: DeviceIterator<Item: Index>> Offsets<S> {
    fn most(&self) -> Result<usize> {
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
        heads::Offsets(DeviceIterator::bind(&self.0, binder), self.most().unwrap_or(0))
    }
}
