//! `copy_from` and `copy_to`: copies between any two places.

mod buffers;
mod chunks;
mod pcie;
mod peer;
mod side;
mod staging;

use crate::algorithm::Job;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::layout::{Extent, Layout};
use crate::memory::{Buffer, PinnedBuffer, Slice, SliceMut, View, ViewMut};
use crate::runtime::{Memory, Mode, Stream};
use side::{Side, Site};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;

/// A slice, with a layout if it is a view.
type Items<'a, T> = Result<(Slice<'a, T>, Option<Layout>)>;

/// What a copy can read: a view, a slice or a `&` to a buffer, in device or pinned memory, or the
/// host's own `&[T]`, `&Vec<T>` or array. With the `ndarray` feature, also an `ArrayView`.
#[derive(Debug)]
pub struct Source<'a, T>(Items<'a, T>);

/// What a copy can write: as [`Source`], but mutable.
#[derive(Debug)]
pub struct Target<'a, T>(Items<'a, T>);

impl<'a, T: DeviceValue> Source<'a, T> {
    /// Returns the items as a view, with one axis if they have no layout.
    pub(crate) fn into_view(self) -> Result<(Memory<'a>, Layout)> {
        let (slice, layout) = self.0?;
        Ok((slice.memory, layout.map_or_else(|| Layout::row_major(&[slice.len()]), Ok)?))
    }
}

impl<'a, T: DeviceValue> Target<'a, T> {
    pub(crate) fn into_view(self) -> Result<(Memory<'a>, Layout)> {
        Source(self.0).into_view()
    }
}

fn flat<T>(slice: Slice<'_, T>) -> Items<'_, T> {
    Ok((slice, None))
}

fn shaped<T: DeviceValue>(view: View<'_, T>) -> Items<'_, T> {
    Ok((view.base, Some(view.layout().clone())))
}

macro_rules! ends {
    ($end:ident: $($(#[$attribute:meta])* [$($generics:tt)*] |$this:ident: $type:ty| $items:expr;)*) => {$(
        $(#[$attribute])*
        impl<'a, T: DeviceValue, $($generics)*> From<$type> for $end<'a, T> {
            fn from($this: $type) -> Self {
                Self($items)
            }
        }
    )*};
}
ends! {
    Source:
    [] |view: View<'a, T>| shaped(view);
    [] |view: &'a View<'_, T>| shaped(view.clone());
    [] |view: &'a ViewMut<'_, T>| shaped(view.as_view());
    [] |slice: Slice<'a, T>| flat(slice);
    [] |slice: &'a Slice<'_, T>| flat(*slice);
    [] |slice: &'a SliceMut<'_, T>| flat(slice.as_slice());
    [] |buffer: &'a Buffer<T>| flat(buffer.as_slice());
    [] |buffer: &'a PinnedBuffer<T>| flat(buffer.as_slice());
    [] |items: &'a [T]| flat(Slice::from_host(items));
    [] |items: &'a Vec<T>| flat(Slice::from_host(items));
    [const N: usize] |items: &'a [T; N]| flat(Slice::from_host(items));
    #[cfg(feature = "ndarray")]
    [D: ndarray::Dimension] |array: ndarray::ArrayView<'a, T, D>| View::try_from(array).and_then(shaped);
}
ends! {
    Target:
    [] |view: ViewMut<'a, T>| shaped(view.0);
    [] |view: &'a mut ViewMut<'_, T>| shaped(view.reborrow().0);
    [] |slice: SliceMut<'a, T>| flat(slice.0);
    [] |slice: &'a mut SliceMut<'_, T>| flat(slice.reborrow().0);
    [] |buffer: &'a mut Buffer<T>| flat(buffer.as_slice_mut().0);
    [] |buffer: &'a mut PinnedBuffer<T>| flat(buffer.as_slice_mut().0);
    [] |items: &'a mut [T]| flat(SliceMut::from_host(items).0);
    [] |items: &'a mut Vec<T>| flat(SliceMut::from_host(items).0);
    [const N: usize] |items: &'a mut [T; N]| flat(SliceMut::from_host(items).0);
    #[cfg(feature = "ndarray")]
    [D: ndarray::Dimension] |array: ndarray::ArrayViewMut<'a, T, D>| ViewMut::try_from(array).and_then(|view| shaped(view.0));
}

/// The job of `copy_from` and `copy_to`, as on [`Buffer`](Buffer::copy_from).
#[derive(Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct Transfer<'a, T> {
    from: Source<'a, T>,
    to: Target<'a, T>,
}

macro_rules! methods {
    (to: $($type:ty),*) => {$(
        impl<T: DeviceValue> $type {
            /// Copies these items to `target`. See [`Buffer::copy_from`].
            ///
            /// ```
            /// # use warpiter::prelude::*;
            /// # let stream = Device::best()?.stream()?;
            /// let (x, mut items) = (stream.upload(&[1, 2])?, [0; 2]);
            /// x.copy_to(&mut items).run(&stream)?;
            /// assert_eq!(items, [1, 2]);
            /// # Ok::<(), warpiter::Error>(())
            /// ```
            ///
            /// # Errors
            /// [`LengthMismatch`](crate::Error::LengthMismatch) or [`ShapeMismatch`](crate::Error::ShapeMismatch)
            /// when the job is run, if the two sides differ.
            pub fn copy_to<'a>(&'a self, target: impl Into<Target<'a, T>>) -> Transfer<'a, T> {
                Transfer { from: self.into(), to: target.into() }
            }
        }
    )*};
    (from: $($(#[$doc:meta])* $type:ty),*) => {$(
        impl<T: DeviceValue> $type {
            $(#[$doc])*
            pub fn copy_from<'a>(&'a mut self, source: impl Into<Source<'a, T>>) -> Transfer<'a, T> {
                Transfer { from: source.into(), to: self.into() }
            }
        }
    )*};
}
methods!(to: Buffer<T>, PinnedBuffer<T>, Slice<'_, T>, SliceMut<'_, T>, View<'_, T>, ViewMut<'_, T>);
methods! {
    from:
    /// Overwrites these items with `source`'s, wherever each side is and whatever its layout.
    ///
    /// Lengths and shapes must agree as for [`transform`](crate::transform). One side must be on the stream's device,
    /// unless both are on the host. A copy has finished with pageable host memory when `run` returns.
    /// Between a device and itself, or a [`PinnedBuffer`] without gaps, it does not wait.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (pixels, mut red) = ([1u8, 2, 3, 4, 5, 6], stream.zeros(2)?);
    /// red.copy_from(Slice::from_host(&pixels).view(Layout::new(&[2], &[3], 0)?)?).run(&stream)?;
    /// let mut back = [0; 2];
    /// red.copy_to(&mut back).run(&stream)?;
    /// assert_eq!(back, [1, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    Buffer<T>,
    /// See [`Buffer::copy_from`].
    PinnedBuffer<T>,
    /// See [`Buffer::copy_from`].
    SliceMut<'_, T>,
    /// See [`Buffer::copy_from`].
    ViewMut<'_, T>
}

impl<T: DeviceValue> Job for Transfer<'_, T> {
    type Output = ();

    fn run_with(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let ends = [self.from.0?, self.to.0?];
        let [from, to] = ends.each_ref().map(|(slice, layout)| {
            layout.as_ref().map_or(Extent::flat(slice.len()), Extent::shaped)
        });
        let dense = Layout::row_major(&from.filling(to)?.shape()?)?;
        let [from, to] = ends.map(|(slice, layout)| {
            Side::new(slice.memory, layout.unwrap_or_else(|| dense.clone()), size_of::<T>())
        });
        // SAFETY: the sides are checked views of one shape, and the borrows keep them apart.
        unsafe { run(stream, from, to) }
    }

    fn kernels() -> Vec<&'static Desc> {
        crate::algorithm::copy::kernels()
    }
}

/// Below this size, the driver's own copy of pageable memory is as quick as staging.
pub(crate) const LEAST_STAGED_BYTES: usize = 2 << 20;

/// Copies `bytes` bytes between any two places.
///
/// # Safety
/// `from` and `to` have `bytes` bytes and do not overlap, and nothing else uses `to`.
pub(crate) unsafe fn copy_bytes(
    stream: &Stream,
    [from, to]: [Memory<'_>; 2],
    bytes: usize,
) -> Result<()> {
    let line = Layout::row_major(&[bytes])?;
    // SAFETY: the caller guarantees valid sides of one shape that do not overlap, and that nothing else uses
    // the target.
    unsafe { copy_items(stream, [(from, line.clone()), (to, line)], 1) }
}

/// Copies from the first of two views to the second, wherever they are.
///
/// # Safety
/// The two views are valid, have one shape and do not overlap, and nothing else uses the second.
pub(crate) unsafe fn copy_items(
    stream: &Stream,
    views: [(Memory<'_>, Layout); 2],
    item_bytes: usize,
) -> Result<()> {
    let [from, to] = views.map(|(memory, layout)| Side::new(memory, layout, item_bytes));
    // SAFETY: the caller guarantees valid sides of one shape that do not overlap, and that nothing else uses
    // the target.
    unsafe { run(stream, from, to) }
}

/// # Safety
/// The sides have one shape and do not overlap, and `to` is borrowed mutably.
unsafe fn run(stream: &Stream, from: Side<'_>, to: Side<'_>) -> Result<()> {
    let foreign = |device: &crate::runtime::Device| {
        Err(Error::WrongDevice { buffer: device.to_string(), stream: stream.device().to_string() })
    };
    // SAFETY: the caller guarantees valid sides of one shape that do not overlap, and that nothing else uses
    // the target.
    unsafe {
        match (from.site(stream), to.site(stream)) {
            (Site::Other(device), Site::Host | Site::Pinned | Site::Other(_))
            | (Site::Host | Site::Pinned, Site::Other(device)) => foreign(device),
            (Site::Other(device), _) | (_, Site::Other(device)) if stream.is_cpu() => {
                foreign(device)
            }
            _ if from.bytes() == 0 => Ok(()),
            _ if stream.is_recording() => side::copy(stream, &from, &to),
            (Site::Own, Site::Own) if !to.is_borrowed() => side::copy(stream, &from, &to),
            (Site::Own, Site::Own) => side::copy_on_host(&from, &to),
            (Site::Host, Site::Host) => side::copy_on_host(&from, &to),
            // A replay cannot have the host's help.
            sites if stream.is_captured()? => match sites {
                (Site::Own | Site::Pinned, Site::Own | Site::Pinned) => {
                    side::copy(stream, &from, &to)
                }
                _ => Err(Error::NotRecordable {
                    what: "a copy of pageable host memory or between devices",
                    whole: "a capture",
                }),
            },
            (Site::Host | Site::Pinned, Site::Host | Site::Pinned) => {
                side::copy_on_host(&from, &to)
            }
            _ if stream.is_cpu() => side::copy_on_host(&from, &to),
            (Site::Pinned, Site::Own) if from.is_dense() => pcie::upload(stream, from, to),
            (Site::Own, Site::Pinned) if to.is_dense() => pcie::download(stream, from, to),
            (Site::Host | Site::Pinned, Site::Own) => staging::upload(stream, from, to),
            (Site::Own, Site::Host | Site::Pinned) => staging::download(stream, from, to),
            (Site::Other(device), Site::Own) if from.is_reached_by(stream.device()) => {
                peer::copy(stream, (device, Mode::Read), from, to)
            }
            (Site::Own, Site::Other(device)) if to.is_reached_by(stream.device()) => {
                peer::copy(stream, (device, Mode::Write), from, to)
            }
            (Site::Other(device), Site::Own) => {
                staging::relay([&device.stream()?, stream], from, to)
            }
            (Site::Own, Site::Other(device)) => {
                staging::relay([stream, &device.stream()?], from, to)
            }
        }
    }
}
