//! Items that are kept as a plain array for each of their parts, and so without the padding between those.

use super::{ContiguousOut, RawUpdate, Zip2, Zip3, Zip4, Zip5, Zip6, Zip7, Zip8};
use crate::memory::word;
use crate::shared;

/// An array for each field of an item in global memory, which can be mirrored in shared memory.
///
/// The mirror is at the address `at`, with `capacity` items in each array. Both numbers are multiples of 16,
/// and the methods are safe to call for a place below `capacity` that no other thread is writing.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Columns: RawUpdate<Columns = Self> {
    /// Writes an item there.
    unsafe fn hold(at: u32, capacity: u32, place: u32, item: Self::Item);

    /// Reads one that was written.
    unsafe fn held(at: u32, capacity: u32, place: u32) -> Self::Item;
}

impl<T: Copy> Columns for ContiguousOut<T> {
    #[inline(always)]
    unsafe fn hold(at: u32, _: u32, place: u32, item: T) {
        // SAFETY: the caller keeps `place` below the capacity of the array at `at`, and no other thread is
        // writing it.
        unsafe { shared::store(at + place * size_of::<T>() as u32, item) }
    }

    #[inline(always)]
    unsafe fn held(at: u32, _: u32, place: u32) -> T {
        // SAFETY: the caller keeps `place` below the capacity of the array at `at`, and no other thread is
        // writing it.
        unsafe {
            shared::load_words(
                const { word(size_of::<T>()) },
                #[inline(always)]
                |byte| at + place * size_of::<T>() as u32 + byte,
            )
        }
    }
}

/// The address of a part's arrays, if they are the next.
#[inline(always)]
fn take_column<Part: Columns>(next: &mut u32, capacity: u32) -> u32 {
    core::mem::replace(next, *next + capacity * Part::FOOTPRINT.bytes as u32)
}

macro_rules! zips {
    ($($name:ident($($part:ident $field:tt),*))*) => {$(
        impl<$($part: Columns),*> Columns for $name<$($part),*> {
            #[inline(always)]
            unsafe fn hold(mut at: u32, capacity: u32, place: u32, item: Self::Item) {
                // SAFETY: each column has its own `capacity` items of shared memory, and the caller keeps
                // `place` below that.
                unsafe { $($part::hold(take_column::<$part>(&mut at, capacity), capacity, place, item.$field);)* }
            }

            #[inline(always)]
            unsafe fn held(mut at: u32, capacity: u32, place: u32) -> Self::Item {
                // SAFETY: each column has its own `capacity` items of shared memory, and the caller keeps
                // `place` below that.
                unsafe { ($($part::held(take_column::<$part>(&mut at, capacity), capacity, place),)*) }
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
