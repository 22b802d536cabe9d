//! Several sequences side by side.

use super::{DeviceIterator, IntoDeviceIterator, Zip};
use crate::error::Result;
use crate::layout::{Axes, Extent};
use crate::plan::Operands;
use crate::runtime::Binder;
use warpiter_device::iter::{Raw, Zip2, Zip3, Zip4, Zip5, Zip6, Zip7, Zip8};

/// Gives tuples of its inputs' items, up to the end of the shortest.
///
/// A tuple of two to eight inputs becomes one wherever an input is expected. Views of different shapes broadcast as NumPy's
/// arrays do, and so do maps and zips of views.
///
/// ```
/// # use warpiter::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let x = stream.upload(&[1.5f32, 2.5])?;
/// let triples = (&x, CountingIterator::new(0u8), ConstantIterator::new(true)).into_device_iter();
/// assert_eq!(triples.to_vec().run(&stream)?, [(1.5, 0, true), (2.5, 1, true)]);
/// # Ok::<(), warpiter::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use = "iterators are lazy"]
pub struct ZipIterator<Parts>(Parts);

impl<A: DeviceIterator, B: DeviceIterator> ZipIterator<(A, B)> {
    /// Pairs the items of `a` and `b`.
    pub fn new(
        a: impl IntoDeviceIterator<Iterator = A>,
        b: impl IntoDeviceIterator<Iterator = B>,
    ) -> Self {
        (a, b).into_device_iter()
    }
}

/// The shape to which these broadcast, if they do and are not all the same.
fn widened_shape<'a>(shapes: impl Iterator<Item = &'a [usize]> + Clone) -> Option<Axes<usize>> {
    let longest = shapes.clone().max_by_key(|shape| shape.len())?;
    if shapes.clone().all(|shape| shape == longest) {
        return None;
    }
    let mut common = Axes::from_slice(longest);
    for shape in shapes {
        for (common, &extent) in common.iter_mut().rev().zip(shape.iter().rev()) {
            if *common == 1 {
                *common = extent;
            } else if extent != 1 && extent != *common {
                return None;
            }
        }
    }
    Some(common)
}

macro_rules! zips {
    ($($raw:ident($($part:ident $field:tt),*))*) => {$(
        // SAFETY: the iterator is no longer than any part, and lists the memory of all.
        unsafe impl<$($part: DeviceIterator),*> DeviceIterator for ZipIterator<($($part,)*)> {
            type Item = ($($part::Item,)*);
            type Raw = $raw<$($part::Raw),*>;
            const BROADCASTS: bool = $($part::BROADCASTS)&&*;

            fn extent(&self) -> Result<Extent<'_>> {
                [$(self.0.$field.extent()?),*].into_iter().try_fold(Extent::open(None), Extent::zip)
            }

            fn bind(&self, binder: &mut Binder) -> Self::Raw {
                $raw($(self.0.$field.bind(binder)),*)
            }

            fn operands<'a>(&'a self, operands: &mut Operands<'a>) {
                $(self.0.$field.operands(operands);)*
            }

            fn broadcast_to(&mut self, shape: &[usize]) {
                $(if const { $part::BROADCASTS } { self.0.$field.broadcast_to(shape) })*
            }
        }

        impl<$($part: IntoDeviceIterator),*> Zip for ($($part,)*) {}


        impl<$($part: IntoDeviceIterator),*> IntoDeviceIterator for ($($part,)*) {
            type Item = ($($part::Item,)*);
            type Iterator = ZipIterator<($($part::Iterator,)*)>;

            fn into_device_iter(self) -> Self::Iterator {
                let mut zip = ZipIterator(($(self.$field.into_device_iter(),)*));
                if const { <Self::Iterator as DeviceIterator>::Raw::FOOTPRINT.has_views } {
                    let shapes = [$(zip.0.$field.extent().ok().and_then(Extent::view_shape)),*];
                    if let Some(shape) = widened_shape(shapes.into_iter().flatten()) {
                        zip.broadcast_to(&shape);
                    }
                }
                zip
            }
        }
    )*};
}
zips! {
    Zip2(A 0, B 1)
    Zip3(A 0, B 1, C 2)
    Zip4(A 0, B 1, C 2, D 3)
    Zip5(A 0, B 1, C 2, D 3, E 4)
    Zip6(A 0, B 1, C 2, D 3, E 4, F 5)
    Zip7(A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    Zip8(A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
