//! A selection's input, with what decides where each item goes.

use crate::bind::Binder;
use crate::iter::Extent;
use crate::{DeviceIterator, DeviceValue, Op, Result};
use warpiter_device::desc::Describe;
use warpiter_device::iter::{Map, Neighbours, RawInput, Zip2};
use warpiter_device::kernel::Tally;
use warpiter_device::op::{self as raw, Both, Judged};

pub trait Sieve: Send + Sync {
    type Item: DeviceValue;
    type Raw: RawInput<Item = Judged<Self::Item>> + Describe;
    /// What counts the items that it picks second.
    type Seconds: Tally + Describe;

    fn extent(&self) -> Result<Extent<'_>>;

    fn bind(&self, binder: &mut Binder) -> Self::Raw;
}

/// By a predicate.
#[derive(Debug)]
pub struct Where<I, F>(pub(in crate::algorithm) I, pub(in crate::algorithm) F);

impl<I: DeviceIterator, F: Op<(I::Item,), Out = bool>> Sieve for Where<I, F> {
    type Item = I::Item;
    type Raw = Map<I::Raw, raw::Where<F::Raw>>;
    type Seconds = ();

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map(self.0.bind(binder), raw::Where(binder.bind_op(&self.1)))
    }
}

/// By two.
#[derive(Debug)]
pub struct Either<I, F, G>(
    pub(in crate::algorithm) I,
    pub(in crate::algorithm) F,
    pub(in crate::algorithm) G,
);

impl<I: DeviceIterator, F: Op<(I::Item,), Out = bool>, G: Op<(I::Item,), Out = bool>> Sieve
    for Either<I, F, G>
{
    type Item = I::Item;
    type Raw = Map<I::Raw, Both<raw::Where<F::Raw>, raw::Where<G::Raw>>>;
    type Seconds = usize;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        let ops = Both(raw::Where(binder.bind_op(&self.1)), raw::Where(binder.bind_op(&self.2)));
        Map(self.0.bind(binder), ops)
    }
}

/// By flags.
#[derive(Debug)]
pub struct Flags<I, L>(pub(in crate::algorithm) I, pub(in crate::algorithm) L);

impl<I: DeviceIterator, L: DeviceIterator<Item = bool>> Sieve for Flags<I, L> {
    type Item = I::Item;
    type Raw = Map<Zip2<I::Raw, L::Raw>, raw::Flagged>;
    type Seconds = ();

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()?.matching(self.1.extent()?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map(Zip2(self.0.bind(binder), self.1.bind(binder)), raw::Flagged)
    }
}

/// The first of each run of items that an op calls equal.
#[derive(Debug)]
pub struct Firsts<I, E>(pub(in crate::algorithm) I, pub(in crate::algorithm) E);

impl<I: DeviceIterator, E: Op<(I::Item, I::Item), Out = bool>> Sieve for Firsts<I, E> {
    type Item = I::Item;
    type Raw = Map<Neighbours<I::Raw>, raw::FirstOfRun<E::Raw>>;
    type Seconds = ();

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map(Neighbours(self.0.bind(binder)), raw::FirstOfRun(binder.bind_op(&self.1)))
    }
}

/// The keys that another picks, with their values.
#[derive(Debug)]
pub struct Keyed<K, V>(pub(in crate::algorithm) K, pub(in crate::algorithm) V);

impl<K: Sieve, V: DeviceIterator> Sieve for Keyed<K, V> {
    type Item = (K::Item, V::Item);
    type Raw = Map<Zip2<K::Raw, V::Raw>, raw::WithKey>;
    type Seconds = K::Seconds;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()?.matching(self.1.extent()?)
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map(Zip2(self.0.bind(binder), self.1.bind(binder)), raw::WithKey)
    }
}
