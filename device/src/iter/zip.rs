//! Several sequences side by side, as inputs or as outputs.

use super::{Footprint, Raw, RawInput, RawOutput, RawUpdate, Reader, Writer, alongside};
use crate::unroll::array;

/// The first operand of a part, if it is the next.
#[inline(always)]
fn take_operands<Part: Raw>(next: &mut usize) -> usize {
    core::mem::replace(next, *next + Part::FOOTPRINT.operands)
}

macro_rules! zips {
    ($($name:ident $arguments:literal ($($part:ident $field:tt),*))*) => {$(
        /// Item `i` is the tuple of each part's item `i`.
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub struct $name<$($part),*>($(pub $part),*);
        describe!(iter::$name<$($part),*> as $arguments);

        impl<$($part: Raw),*> Raw for $name<$($part),*> {
            const FOOTPRINT: Footprint = Footprint::NONE$(.and($part::FOOTPRINT))*;

            alongside!($($field),*);
        }

        impl<$($part: RawInput),*> RawInput for $name<$($part),*> {
            type Item = ($($part::Item,)*);
            type Fetched = ($($part::Fetched,)*);

            #[inline(always)]
            unsafe fn fetch(&self, index: usize) -> Self::Fetched {
                // SAFETY: the host has checked that no part is shorter than the zip, and the zip is aligned
                // only where each part is.
                unsafe { ($(self.$field.fetch(index),)*) }
            }

            #[inline(always)]
            unsafe fn fetch_vector<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
                // SAFETY: the host has checked that no part is shorter than the zip, and the zip is aligned
                // only where each part is.
                let vectors = unsafe { ($(self.$field.fetch_vector::<N>(index),)*) };
                array!(|k| ($(vectors.$field[k],)*))
            }

            #[inline(always)]
            unsafe fn fetch_unaligned<const N: usize>(&self, index: usize) -> [Self::Fetched; N] {
                // SAFETY: the host has checked that no part is shorter than the zip.
                let runs = unsafe { ($(self.$field.fetch_unaligned::<N>(index),)*) };
                array!(|k| ($(runs.$field[k],)*))
            }

            #[inline(always)]
            unsafe fn fetch_from<const N: usize>(&self, mut first: usize, reader: &impl Reader<N>) -> [Self::Fetched; N] {
                // SAFETY: `take_operands` gives each part the operands that it listed to the plan.
                let vectors = unsafe { ($(self.$field.fetch_from(take_operands::<$part>(&mut first), reader),)*) };
                array!(|k| ($(vectors.$field[k],)*))
            }

            #[inline(always)]
            unsafe fn finish(&self, fetched: Self::Fetched) -> Self::Item {
                // SAFETY: `fetched` came from this iterator's own fetch, and the job keeps the memory behind it
                // alive.
                unsafe { ($(self.$field.finish(fetched.$field),)*) }
            }
        }

        impl<$($part: RawUpdate),*> RawUpdate for $name<$($part),*> {
            type Current = $name<$($part::Current),*>;
            type Columns = $name<$($part::Columns),*>;

            fn columns(array: &mut dyn FnMut(usize) -> *mut u8) -> Self::Columns {
                $name($($part::columns(array)),*)
            }

            fn current(&self) -> Self::Current {
                $name($(self.$field.current()),*)
            }
        }

        impl<$($part: RawOutput),*> RawOutput for $name<$($part),*> {
            type Item = ($($part::Item,)*);

            #[inline(always)]
            unsafe fn put(&self, index: usize, item: Self::Item) {
                // SAFETY: the host has checked that no part is shorter than the zip, and the zip is aligned
                // only where each part is.
                unsafe { $(self.$field.put(index, item.$field);)* }
            }

            #[inline(always)]
            unsafe fn put_streaming(&self, index: usize, item: Self::Item) {
                // SAFETY: the host has checked that no part is shorter than the zip.
                unsafe { $(self.$field.put_streaming(index, item.$field);)* }
            }

            #[inline(always)]
            unsafe fn put_to<const N: usize>(&self, mut first: usize, writer: &impl Writer<N>, items: [Self::Item; N]) {
                // SAFETY: `take_operands` gives each part the operands that it listed to the plan.
                unsafe { $(self.$field.put_to(take_operands::<$part>(&mut first), writer, array!(|k| items[k].$field));)* }
            }

            #[inline(always)]
            unsafe fn put_vector<const N: usize>(&self, index: usize, items: [Self::Item; N]) {
                // SAFETY: the host has checked that no part is shorter than the zip, and the zip is aligned
                // only where each part is.
                unsafe { $(self.$field.put_vector::<N>(index, array!(|k| items[k].$field));)* }
            }
        }
    )*};
}
zips! {
    Zip2 "<$0, $1>" (A 0, B 1)
    Zip3 "<$0, $1, $2>" (A 0, B 1, C 2)
    Zip4 "<$0, $1, $2, $3>" (A 0, B 1, C 2, D 3)
    Zip5 "<$0, $1, $2, $3, $4>" (A 0, B 1, C 2, D 3, E 4)
    Zip6 "<$0, $1, $2, $3, $4, $5>" (A 0, B 1, C 2, D 3, E 4, F 5)
    Zip7 "<$0, $1, $2, $3, $4, $5, $6>" (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    Zip8 "<$0, $1, $2, $3, $4, $5, $6, $7>" (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}
