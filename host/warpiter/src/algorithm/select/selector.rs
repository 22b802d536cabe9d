//! A selection's input, with what decides where each item goes.

use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::layout::Extent;
use crate::op::Op;
use crate::runtime::Binder;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Map, Neighbours, RawInput, Zip2};
use warpiter_device::kernel::HeadCount;
use warpiter_device::op::{self as raw, Both, Flagged};

pub trait Selector: Send + Sync {
    type Item: DeviceValue;
    type Raw: RawInput<Item = Flagged<Self::Item>> + Describe;
    /// What counts the items that it picks second.
    type Seconds: HeadCount + Describe;

    fn extent(&self) -> Result<Extent<'_>>;

    fn bind(&self, binder: &mut Binder) -> Self::Raw;
}

/// By a predicate.
#[derive(Debug)]
pub struct Where<I, F> {
    pub(crate) base: I,
    pub(crate) predicate: F,
}

impl<I: DeviceIterator, F: Op<(I::Item,), Out = bool>> Selector for Where<I, F> {
    type Item = I::Item;
    type Raw = Map<I::Raw, raw::Where<F::Raw>>;
    type Seconds = ();

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: self.base.bind(binder), op: raw::Where(binder.bind_op(&self.predicate)) }
    }
}

/// By two.
#[derive(Debug)]
pub struct Either<I, F, G> {
    pub(crate) base: I,
    pub(crate) is_first: F,
    pub(crate) is_second: G,
}

impl<I: DeviceIterator, F: Op<(I::Item,), Out = bool>, G: Op<(I::Item,), Out = bool>> Selector
    for Either<I, F, G>
{
    type Item = I::Item;
    type Raw = Map<I::Raw, Both<raw::Where<F::Raw>, raw::Where<G::Raw>>>;
    type Seconds = usize;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let ops = Both(
            raw::Where(binder.bind_op(&self.is_first)),
            raw::Where(binder.bind_op(&self.is_second)),
        );
        Map { base: self.base.bind(binder), op: ops }
    }
}

/// By flags.
#[derive(Debug)]
pub struct Flags<I, L> {
    pub(crate) base: I,
    pub(crate) flags: L,
}

impl<I: DeviceIterator, L: DeviceIterator<Item = bool>> Selector for Flags<I, L> {
    type Item = I::Item;
    type Raw = Map<Zip2<I::Raw, L::Raw>, raw::ByFlag>;
    type Seconds = ();

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()?.matching(self.flags.extent()?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: Zip2(self.base.bind(binder), self.flags.bind(binder)), op: raw::ByFlag }
    }
}

/// The first of each run of items that an op calls equal.
#[derive(Debug)]
pub struct Firsts<I, E> {
    pub(crate) base: I,
    pub(crate) same: E,
}

impl<I: DeviceIterator, E: Op<(I::Item, I::Item), Out = bool>> Selector for Firsts<I, E> {
    type Item = I::Item;
    type Raw = Map<Neighbours<I::Raw>, raw::FirstOfRun<E::Raw>>;
    type Seconds = ();

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map {
            base: Neighbours(self.base.bind(binder)),
            op: raw::FirstOfRun(binder.bind_op(&self.same)),
        }
    }
}

/// The keys that another picks, with their values.
#[derive(Debug)]
pub struct Keyed<K, V> {
    pub(crate) keys: K,
    pub(crate) values: V,
}

impl<K: Selector, V: DeviceIterator> Selector for Keyed<K, V> {
    type Item = (K::Item, V::Item);
    type Raw = Map<Zip2<K::Raw, V::Raw>, raw::WithKey>;
    type Seconds = K::Seconds;

    fn extent(&self) -> Result<Extent<'_>> {
        self.keys.extent()?.matching(self.values.extent()?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: Zip2(self.keys.bind(binder), self.values.bind(binder)), op: raw::WithKey }
    }
}
