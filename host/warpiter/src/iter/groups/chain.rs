//! The steps that are applied to each group, as the host holds them.

use crate::error::{Error, Result};
use crate::iter::{
    ConstantIterator, DeviceIterator, StridedIterator, TransformIterator, ZipIterator, strided_iter,
};
use crate::layout::Extent;
use crate::memory::View;
use crate::op::Op;
use crate::runtime::{Binder, Mode};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::group as raw;
use warpiter_device::iter::DenseOrStrided;

/// The items of [`Groups`](super::Groups): an input, and the maps, folds and scans that follow it.
///
/// # Safety
/// The raw chain's source has as many items as the extent says, and `bind` lists the memory of every input and op.
pub unsafe trait Chain: Sized + Send + Sync {
    /// What the chain gives for each item.
    type Item: DeviceValue;
    #[doc(hidden)]
    type Raw: raw::Chain<Item = Self::Item> + Describe;
    /// The same items as a plain iterator, if `IS_FLAT`.
    #[doc(hidden)]
    type Flat: DeviceIterator<Item = Self::Item>;
    /// Whether no step depends on the groups, so that the algorithms on plain iterators can do the work.
    #[doc(hidden)]
    const IS_FLAT: bool = false;

    #[doc(hidden)]
    fn extent(&self) -> Result<Extent<'_>>;

    #[doc(hidden)]
    fn bind(&self, binder: &mut Binder) -> Self::Raw;

    #[doc(hidden)]
    fn into_flat(self) -> Self::Flat {
        unreachable!("only a flat chain is made into an iterator")
    }
}

/// The items of an input.
#[derive(Clone, Copy, Debug)]
pub struct Items<I>(pub(crate) I);

// SAFETY: each method is the input's own.
unsafe impl<I: DeviceIterator> Chain for Items<I> {
    type Item = I::Item;
    type Raw = raw::Items<I::Raw>;
    type Flat = I;
    const IS_FLAT: bool = true;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Items(self.0.bind(binder))
    }

    fn into_flat(self) -> I {
        self.0
    }
}

/// The items of a view, which move by vectors if the view is dense.
#[derive(Clone, Debug)]
pub struct Viewed<'a, T>(pub(super) View<'a, T>);

// SAFETY: a view's items are all inside its buffer, and one axis with a stride of 1 makes them neighbours in C order.
unsafe impl<'a, T: DeviceValue> Chain for Viewed<'a, T> {
    type Item = T;
    type Raw = raw::Items<DenseOrStrided<T>>;
    type Flat = StridedIterator<'a, T>;
    const IS_FLAT: bool = true;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::shaped(self.0.layout()))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.0.bind_all(binder, Mode::Read);
        let is_dense = matches!(self.0.layout().merged_axes()[..], [(_, 1)]);
        raw::Items(DenseOrStrided { view: self.0.raw(binder), is_dense })
    }

    fn into_flat(self) -> Self::Flat {
        strided_iter(self.0)
    }
}

/// The chain of [`Groups::map`](super::Groups::map).
#[derive(Clone, Copy, Debug)]
pub struct Mapped<C, F> {
    pub(crate) base: C,
    pub(crate) op: F,
}

// SAFETY: the chain has the source of `base`, and `bind` lists the op's memory too.
unsafe impl<C: Chain, F: Op<(C::Item,)>> Chain for Mapped<C, F> {
    type Item = F::Out;
    type Raw = raw::Mapped<C::Raw, F::Raw>;
    type Flat = TransformIterator<F, C::Flat>;
    const IS_FLAT: bool = C::IS_FLAT;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Mapped { base: self.base.bind(binder), op: binder.bind_op(&self.op) }
    }

    fn into_flat(self) -> Self::Flat {
        self.base.into_flat().map(self.op)
    }
}

/// The chain of [`Groups::zip`](super::Groups::zip).
#[derive(Clone, Copy, Debug)]
pub struct Zipped<C, I> {
    pub(super) base: C,
    pub(super) other: I,
}

// SAFETY: the extent is no longer than either part, and `bind` lists the memory of both.
unsafe impl<C: Chain, I: DeviceIterator> Chain for Zipped<C, I> {
    type Item = (C::Item, I::Item);
    type Raw = raw::Zipped<C::Raw, I::Raw>;
    type Flat = ZipIterator<(C::Flat, I)>;
    const IS_FLAT: bool = C::IS_FLAT;

    /// A shorter second input is an error, as it would change the groups.
    fn extent(&self) -> Result<Extent<'_>> {
        let (base, other) = (self.base.extent()?, self.other.extent()?);
        match (base.known_len(), other.known_len()) {
            (Some(expected), Some(found)) if found < expected => {
                Err(Error::LengthMismatch { expected, found })
            }
            _ => base.zip(other),
        }
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Zipped { base: self.base.bind(binder), other: self.other.bind(binder) }
    }

    fn into_flat(self) -> Self::Flat {
        self.base.into_flat().zip(self.other)
    }
}

/// The chain of [`Groups::enumerate`](super::Groups::enumerate).
#[derive(Clone, Copy, Debug)]
pub struct Numbered<C>(pub(crate) C);

// SAFETY: the chain has the source and the ops of its base.
unsafe impl<C: Chain> Chain for Numbered<C> {
    type Item = (usize, C::Item);
    type Raw = raw::Numbered<C::Raw>;
    type Flat = ConstantIterator<Self::Item>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Numbered { base: self.0.bind(binder) }
    }
}

/// The chain of [`Groups::with_fold`](super::Groups::with_fold).
#[derive(Clone, Copy, Debug)]
pub struct WithFold<C, G, F> {
    pub(super) base: C,
    pub(super) of: G,
    pub(super) op: F,
}

// SAFETY: the chain has the source of `base`, and `bind` lists both ops' memory too.
unsafe impl<C: Chain, G: Op<(C::Item,)>, F: Op<(G::Out, G::Out), Out = G::Out>> Chain
    for WithFold<C, G, F>
{
    type Item = (C::Item, G::Out);
    type Raw = raw::WithFold<C::Raw, G::Raw, F::Raw>;
    type Flat = ConstantIterator<Self::Item>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::WithFold {
            base: self.base.bind(binder),
            of: binder.bind_op(&self.of),
            op: binder.bind_op(&self.op),
        }
    }
}

/// The chain of [`Groups::scan`](super::Groups::scan) and [`Groups::exclusive_scan`](super::Groups::exclusive_scan).
#[derive(Clone, Copy, Debug)]
pub struct Scanned<C, F, T, const EXCLUSIVE: bool> {
    pub(super) base: C,
    pub(super) op: F,
    /// There is one if `EXCLUSIVE`.
    pub(super) init: Option<T>,
}

// SAFETY: the chain has the source of `base`, and `bind` lists the op's memory too.
unsafe impl<T: DeviceValue, C: Chain<Item = T>, F: Op<(T, T), Out = T>, const EXCLUSIVE: bool> Chain
    for Scanned<C, F, T, EXCLUSIVE>
{
    type Item = T;
    type Raw = raw::Scanned<C::Raw, F::Raw, EXCLUSIVE>;
    type Flat = ConstantIterator<T>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.base.extent()
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        raw::Scanned { init: self.init, base: self.base.bind(binder), op: binder.bind_op(&self.op) }
    }
}
