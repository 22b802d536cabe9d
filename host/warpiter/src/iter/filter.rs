//! The items for which a predicate holds.
//!
//! Inside, each item of the input becomes an `Option`, so that adaptors and folds stay one kernel.

use super::{DeviceIterator, Find, ReduceByIndex, Total, TransformIterator};
use crate::error::Result;
use crate::layout::Extent;
use crate::op::{Builtin, Op, builtin, wrapped};
use crate::plan::Operands;
use crate::runtime::Binder;
use crate::util::opaque_debug;
use std::marker::PhantomData;
use warpiter_device::DeviceValue;
use warpiter_device::iter::{Index, Map};
use warpiter_device::kernel::find;
use warpiter_device::op::{self as raw, Arithmetic, Cast, CastTo, Ordered};

/// Items whose number only the device knows: those of a [filter](DeviceIterator::filter), an
/// [expansion](DeviceIterator::expand) or a [join](crate::HashIndex::join).
///
/// They have no indices, so this is not a [`DeviceIterator`]. Its adaptors and endings are fused with it, and store nothing
/// in between.
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct FilterIterator<I, S = ()>(pub(crate) I, pub(crate) S);

/// Applies an op to the items that are present. If `KEEPS` it is a predicate, and else a map.
#[derive(Clone, Copy)]
pub struct OnPresent<I, F, const KEEPS: bool> {
    base: I,
    op: F,
}

opaque_debug!(OnPresent [I, F, const K: bool] [I, F, K];);

// SAFETY: the iterator is as long as its input, and `bind` lists the memory of the input and the op.
unsafe impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, F: Op<(T,), Out = bool>>
    DeviceIterator for OnPresent<I, F, true>
{
    type Item = Option<T>;
    type Raw = Map<I::Raw, raw::KeepIf<F::Raw>>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: self.base.bind(binder), op: raw::KeepIf(binder.bind_op(&self.op)) }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.base.operands(operands);
    }
}

// SAFETY: the iterator is as long as its input, and `bind` lists the memory of the input and the op.
unsafe impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, F: Op<(T,)>> DeviceIterator
    for OnPresent<I, F, false>
{
    type Item = Option<F::Out>;
    type Raw = Map<I::Raw, raw::OnSome<F::Raw>>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        Map { base: self.base.bind(binder), op: raw::OnSome(binder.bind_op(&self.op)) }
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.base.operands(operands);
    }
}

pub(crate) type Through<I, R> = TransformIterator<Builtin<(<I as DeviceIterator>::Item,), R>, I>;

/// An op's results that are `Some`, among items that can be absent.
type Flattened<I, F, U> = OnPresent<
    OnPresent<OnPresent<I, F, false>, Builtin<(Option<U>,), raw::Presence>, true>,
    Builtin<(Option<U>,), raw::Unwrap>,
    false,
>;

/// A search of the items that are present and for which a predicate holds.
type FindPresent<I, F, T, Q> = Find<OnPresent<I, F, true>, Builtin<(Option<T>,), raw::Presence>, Q>;

pub(crate) fn all_of<I: DeviceIterator>(input: I) -> FilterIterator<Through<I, raw::Present>> {
    FilterIterator(input.map(builtin::<_, raw::Present>()), ())
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>, S> FilterIterator<I, S> {
    /// Keeps the items for which `predicate` holds too.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().filter(op!(|v| v % 2 == 1)).filter(op!(|v| v > 1)).to_vec().run(&stream)?, [3]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn filter<F: Op<(T,), Out = bool>>(
        self,
        predicate: F,
    ) -> FilterIterator<OnPresent<I, F, true>, S> {
        FilterIterator(OnPresent { base: self.0, op: predicate }, self.1)
    }

    /// Applies `op` to each item that is kept.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().filter(op!(|v| v % 2 == 1)).map(op!(|v| v * 10)).sum().run(&stream)?, 40);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    pub fn map<F: Op<(T,)>>(self, op: F) -> FilterIterator<OnPresent<I, F, false>, S> {
        FilterIterator(OnPresent { base: self.0, op }, self.1)
    }

    /// See [`DeviceIterator::filter_map`].
    pub fn filter_map<U: DeviceValue, F: Op<(T,), Out = Option<U>>>(
        self,
        op: F,
    ) -> FilterIterator<Flattened<I, F, U>, S> {
        self.map(op).filter(builtin::<_, raw::Presence>()).map(builtin::<_, raw::Unwrap>())
    }

    /// See [`DeviceIterator::cast`].
    #[expect(clippy::type_complexity)]
    pub fn cast<U: DeviceValue>(
        self,
    ) -> FilterIterator<OnPresent<I, Builtin<(T,), Cast<U>>, false>, S>
    where
        T: CastTo<U>,
    {
        let op: Builtin<(T,), Cast<U>> = |request| request.answer(Cast(PhantomData));
        self.map(op)
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = Option<T>>> FilterIterator<I> {
    /// See [`DeviceIterator::sum`].
    pub fn sum(self) -> Total<impl DeviceIterator<Item = T>, Builtin<(T, T), raw::Sum>>
    where
        T: Arithmetic,
    {
        self.0.map(builtin::<_, raw::OrZero>()).sum()
    }

    /// See [`DeviceIterator::product`].
    pub fn product(self) -> Total<impl DeviceIterator<Item = T>, impl Op<(T, T), Out = T>>
    where
        T: Arithmetic,
    {
        self.0.map(builtin::<_, raw::OrOne>()).product()
    }

    /// The number of items that are kept.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let x = stream.upload(&[1, 2, 3])?;
    /// assert_eq!(x.iter().filter(op!(|v| v % 2 == 1)).count().run(&stream)?, 2);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Unbounded`](crate::Error::Unbounded) if the input has no end, as a constant has none.
    pub fn count(
        self,
    ) -> Total<impl DeviceIterator<Item = usize>, impl Op<(usize, usize), Out = usize>> {
        self.0.map(builtin::<_, raw::Presence>()).cast().sum()
    }

    /// See [`DeviceIterator::reduce`]. Its `store` writes an `Option`.
    pub fn reduce<F: Op<(T, T), Out = T>>(
        self,
        op: F,
    ) -> Total<I, impl Op<(Option<T>, Option<T>), Out = Option<T>>> {
        Total::new(self.0, wrapped(op, raw::Lifted), None)
    }

    /// See [`DeviceIterator::min`].
    pub fn min(self) -> Total<I, impl Op<(Option<T>, Option<T>), Out = Option<T>>>
    where
        T: Ordered,
    {
        self.reduce(crate::op::Min)
    }

    /// See [`DeviceIterator::max`].
    pub fn max(self) -> Total<I, impl Op<(Option<T>, Option<T>), Out = Option<T>>>
    where
        T: Ordered,
    {
        self.reduce(crate::op::Max)
    }

    /// See [`DeviceIterator::minmax`].
    #[expect(clippy::type_complexity, reason = "it is a fold of optional pairs")]
    pub fn minmax(
        self,
    ) -> Total<
        OnPresent<I, Builtin<(T,), raw::Twice>, false>,
        impl Op<(Option<(T, T)>, Option<(T, T)>), Out = Option<(T, T)>>,
    >
    where
        T: Ordered,
    {
        self.map(builtin::<_, raw::Twice>()).reduce(builtin::<_, raw::MinMax>())
    }

    /// See [`DeviceIterator::find`].
    pub fn find<F: Op<(T,), Out = bool>>(
        self,
        predicate: F,
    ) -> FindPresent<I, F, T, find::FirstPresent> {
        Find { input: self.filter(predicate).0, predicate: builtin(), question: find::FirstPresent }
    }

    /// See [`DeviceIterator::any`].
    pub fn any<F: Op<(T,), Out = bool>>(self, predicate: F) -> FindPresent<I, F, T, find::Any> {
        self.filter(predicate).0.any(builtin())
    }

    /// See [`DeviceIterator::all`].
    #[expect(clippy::type_complexity, reason = "it is a search of optional flags")]
    pub fn all<F: Op<(T,), Out = bool>>(
        self,
        predicate: F,
    ) -> Find<OnPresent<I, F, false>, Builtin<(Option<bool>,), raw::OrTrue>, find::All> {
        self.map(predicate).0.all(builtin())
    }
}

impl<J: Index, T: DeviceValue, I: DeviceIterator<Item = Option<(J, T)>>, S> FilterIterator<I, S> {
    /// See [`DeviceIterator::reduce_by_index`].
    pub fn reduce_by_index<O, F: Op<(T, T), Out = T>>(
        self,
        table: O,
        op: F,
    ) -> ReduceByIndex<I, O, F, S> {
        ReduceByIndex { items: self, table, op, is_any_order: false }
    }
}
