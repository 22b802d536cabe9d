//! Places that a job can write.

mod cache_modified;
mod discard;
mod narrowed;
mod permutation;
mod reverse;
mod transform;

pub use cache_modified::CacheModifiedOutputIterator;
pub use discard::DiscardIterator;
pub use narrowed::narrowed;
pub use permutation::PermutationOutputIterator;
pub use reverse::ReverseOutputIterator;
pub use transform::TransformOutputIterator;

use crate::error::Result;
use crate::layout::Extent;
use crate::memory::{Buffer, Slice, SliceMut, ViewMut};
use crate::plan::Operands;
use crate::runtime::{Binder, Mode};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::iter::{
    ContiguousOut, RawOutput, RawUpdate, Strided, Zip2, Zip3, Zip4, Zip5, Zip6, Zip7, Zip8,
};

/// How a job uses its output.
#[derive(Clone, Copy, Debug)]
pub enum Usage {
    /// The job overwrites every item.
    All,
    /// The job reads every item, and then overwrites it.
    Update,
    /// The job overwrites item 0, which exists.
    First,
    /// The job overwrites some items, and surely those from `start` up to `end`.
    Some { start: usize, end: usize },
}

impl Usage {
    /// The writes of a job that does not know which items it will overwrite.
    pub(crate) const UNKNOWN: Self = Self::Some { start: 0, end: 0 };

    fn bind<T: DeviceValue>(self, slice: Slice<'_, T>, binder: &mut Binder) -> *mut T {
        let written = match self {
            Self::All => Some(slice),
            Self::Update => return slice.bind(binder, Mode::Update),
            Self::First => slice.slice(..1).ok(),
            Self::Some { start, end } => {
                slice.bind(binder, Mode::WriteSome);
                slice.slice(start..end.min(slice.len())).ok().filter(|surely| !surely.is_empty())
            }
        };
        if let Some(written) = written {
            written.bind(binder, Mode::Write);
        }
        slice.first()
    }
}

/// Anything that a job can write: a `&mut Buffer`, a mutable slice or view, a `&mut` to one of
/// those, a tuple of up to eight, which takes tuples, or an output iterator.
///
/// # Safety
/// Every index below the extent must have an address of its own that the raw output can write,
/// `bind` must list that memory, and `operands` must describe it.
pub unsafe trait Output: Sized + Send + Sync {
    /// What the output holds.
    type Item: DeviceValue;
    #[doc(hidden)]
    type Raw: RawOutput<Item = Self::Item> + Describe;
    /// Whether the output is one array, which stores items just as they come.
    #[doc(hidden)]
    const IS_PLAIN: bool = false;

    #[doc(hidden)]
    fn extent(&self) -> Result<Extent<'_>>;

    #[doc(hidden)]
    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw;

    /// The output's slots, if it is a buffer or a slice.
    #[doc(hidden)]
    fn as_dense(&self) -> Option<Slice<'_, Self::Item>> {
        None
    }

    /// An output that goes only by index has no operands.
    #[doc(hidden)]
    fn operands<'a>(&'a self, _: &mut Operands<'a>) {}
}

/// An output that can be read too, for jobs that work in place: any but a discard, a scatter or one
/// with an op.
pub trait InPlace: Output<Raw: RawUpdate<Current: Describe>> {}

impl<O: Output<Raw: RawUpdate<Current: Describe>>> InPlace for O {}

/// The output of [`strided_out`].
pub type StridedOutput<'a, T> = ViewMut<'a, T>;

/// Writes a view in C order. The gaps between its items are never touched.
///
/// A mutable view is an output as it is; this name pairs with [`strided_iter`](crate::strided_iter).
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let (x, mut y) = (stream.upload(&[1, 2, 3, 4])?, stream.zeros(4)?);
/// transform(&x, strided_out(y.shaped_mut(&[2, 2])?.permute(&[1, 0])?)).run(&stream)?;
/// assert_eq!(y.to_vec(&stream)?, [1, 3, 2, 4]);
/// # Ok::<(), warpiter::Error>(())
/// ```
pub fn strided_out<T: DeviceValue>(view: ViewMut<'_, T>) -> StridedOutput<'_, T> {
    view
}

macro_rules! contiguous {
    ($($type:ty),*) => {$(
        // SAFETY: the output writes just the items that it has borrowed mutably.
        unsafe impl<T: DeviceValue> Output for $type {
            type Item = T;
            type Raw = ContiguousOut<T>;
            const IS_PLAIN: bool = true;

            fn extent(&self) -> Result<Extent<'_>> {
                Ok(Extent::flat(self.len()))
            }

            fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
                ContiguousOut::new(usage.bind(self.as_slice(), binder))
            }

            fn as_dense(&self) -> Option<Slice<'_, T>> {
                Some(self.as_slice())
            }

            fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
                operands.array(self.as_slice().first(), None);
            }
        }
    )*};
}
contiguous!(&mut Buffer<T>, SliceMut<'_, T>);

// SAFETY: a mutable view's items are distinct and inside its buffer.
unsafe impl<T: DeviceValue> Output for ViewMut<'_, T> {
    type Item = T;
    type Raw = Strided<T>;
    const IS_PLAIN: bool = true;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::shaped(self.layout()))
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        match usage {
            Usage::All => self.0.bind_all(binder, Mode::Write),
            Usage::Update => self.0.bind_all(binder, Mode::Update),
            Usage::First => self.0.bind_first(binder),
            Usage::Some { start, end } => self.0.bind_some(binder, start..end),
        }
        self.0.raw(binder)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        self.0.list(operands);
    }
}

// SAFETY: each method is that of the output behind the reference.
unsafe impl<O: Output> Output for &mut O {
    type Item = O::Item;
    type Raw = O::Raw;
    const IS_PLAIN: bool = O::IS_PLAIN;

    fn extent(&self) -> Result<Extent<'_>> {
        O::extent(self)
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> O::Raw {
        O::bind(self, binder, usage)
    }

    fn as_dense(&self) -> Option<Slice<'_, O::Item>> {
        O::as_dense(self)
    }

    fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
        O::operands(self, operands);
    }
}

macro_rules! tuples {
    ($($raw:ident($($part:ident $field:tt),*))*) => {$(
        // SAFETY: the parts are equally long, and are separate mutable borrows.
        unsafe impl<$($part: Output),*> Output for ($($part,)*) {
            type Item = ($($part::Item,)*);
            type Raw = $raw<$($part::Raw),*>;

            fn extent(&self) -> Result<Extent<'_>> {
                [$(self.$field.extent()?),*].into_iter().try_fold(Extent::open(None), Extent::filling)
            }

            fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
                $raw($(self.$field.bind(binder, usage)),*)
            }

            fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
                $(self.$field.operands(operands);)*
            }
        }
    )*};
}
tuples! {
    Zip2(A 0, B 1)
    Zip3(A 0, B 1, C 2)
    Zip4(A 0, B 1, C 2, D 3)
    Zip5(A 0, B 1, C 2, D 3, E 4)
    Zip6(A 0, B 1, C 2, D 3, E 4, F 5)
    Zip7(A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    Zip8(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
