//! Items that are kept as a plain array for each of their parts, and so without the padding between those.

use super::{ContiguousOut, RawUpdate, Zip2, Zip3, Zip4};
use crate::memory::word;
use crate::shared;

/// Such arrays in global memory, which can have their like in shared memory.
///
/// That is at the address `at`, with `room` items in each array. Both are multiples of 16, and the methods are
/// safe to call for a place below `room` that no other thread is writing.
#[expect(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Columns: RawUpdate {
    /// Writes an item there.
    unsafe fn hold(at: u32, room: u32, place: u32, item: Self::Item);

    /// Reads one that was written.
    unsafe fn held(at: u32, room: u32, place: u32) -> Self::Item;
}

impl<T: Copy> Columns for ContiguousOut<T> {
    #[inline(always)]
    unsafe fn hold(at: u32, _: u32, place: u32, item: T) {
        // SAFETY: passed on from the caller.
        unsafe { shared::store(at + place * size_of::<T>() as u32, item) }
    }

    #[inline(always)]
    unsafe fn held(at: u32, _: u32, place: u32) -> T {
        // SAFETY: passed on from the caller.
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
fn take_room<Part: Columns>(next: &mut u32, room: u32) -> u32 {
    core::mem::replace(next, *next + room * Part::FOOTPRINT.bytes as u32)
}

macro_rules! zips {
    ($($name:ident($($part:ident $field:tt),*))*) => {$(
        impl<$($part: Columns),*> Columns for $name<$($part),*> {
            #[inline(always)]
            unsafe fn hold(mut at: u32, room: u32, place: u32, item: Self::Item) {
                // SAFETY: the caller's promise covers each part.
                unsafe { $($part::hold(take_room::<$part>(&mut at, room), room, place, item.$field);)* }
            }

            #[inline(always)]
            unsafe fn held(mut at: u32, room: u32, place: u32) -> Self::Item {
                // SAFETY: the caller's promise covers each part.
                unsafe { ($($part::held(take_room::<$part>(&mut at, room), room, place),)*) }
            }
        }
    )*};
}
zips!(Zip2(A 0, B 1) Zip3(A 0, B 1, C 2) Zip4(A 0, B 1, C 2, D 3));
