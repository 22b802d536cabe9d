//! What a body gets for its dependencies.

use super::Dependencies;
use super::store::Piece;
use crate::layout::Layout;
use crate::memory::{Slice, SliceMut, View, ViewMut};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;

/// What the body of a task with these [`Dependencies`] gets.
pub type Views<'t, D> = <<D as Dependencies>::Lends as Lends>::Views<'t>;

/// What the closure of a host task with these [`Dependencies`] gets.
pub type Items<'t, D> = <<D as Dependencies>::Lends as Lends>::Items<'t>;

/// Goes through the arrays that a task has been lent, and the lengths of its lists.
pub struct Cursor<'t> {
    pieces: std::slice::Iter<'t, Piece>,
    lengths: std::slice::Iter<'t, usize>,
}

opaque_debug!(Cursor ['t] ['t];);

impl<'t> Cursor<'t> {
    /// # Safety
    /// The pieces are dense and valid for `'t`, have the types that will be asked for, and can be written if
    /// that is asked.
    pub(super) unsafe fn new(pieces: &'t [Piece], lengths: &'t [usize]) -> Self {
        Self { pieces: pieces.iter(), lengths: lengths.iter() }
    }

    fn piece(&mut self) -> &'t Piece {
        self.pieces.next().unwrap_or_else(|| unreachable!("each dependency has a piece"))
    }

    pub(super) fn slice<T: DeviceValue>(&mut self) -> Slice<'t, T> {
        let piece = self.piece();
        Slice::new(piece.memory(), piece.layout.len())
    }

    fn view<T: DeviceValue>(&mut self) -> View<'t, T> {
        let piece = self.piece();
        // SAFETY: the layout is dense.
        unsafe {
            View::unchecked(
                Slice::new(piece.memory(), piece.layout.len()),
                Layout::clone(&piece.layout),
            )
        }
    }

    /// The address of no items may not be aligned for them.
    fn items<T>(&mut self) -> *mut [T] {
        let Piece { first, layout, .. } = self.piece();
        let first = if layout.len() * size_of::<T>() == 0 {
            std::ptr::dangling_mut()
        } else {
            first.cast()
        };
        std::ptr::slice_from_raw_parts_mut(first, layout.len())
    }

    fn list<X>(&mut self, next: impl Fn(&mut Self) -> X) -> Vec<X> {
        (0..self.lengths.next().copied().unwrap_or(0)).map(|_| next(self)).collect()
    }
}

/// Stands for what a body gets, with no lifetime.
pub trait Lends: 'static {
    type Views<'t>;
    type Items<'t>;

    fn views<'t>(cursor: &mut Cursor<'t>) -> Self::Views<'t>;

    /// # Safety
    /// The host can use the cursor's arrays now.
    unsafe fn items<'t>(cursor: &mut Cursor<'t>) -> Self::Items<'t>;
}

macro_rules! arrays {
    ($($view:ident [$($mutable:tt)?] |$cursor:ident| $make:expr;)*) => {$(
        impl<T: DeviceValue> Lends for $view<'static, T> {
            type Views<'t> = $view<'t, T>;
            type Items<'t> = &'t $($mutable)? [T];

            fn views<'t>($cursor: &mut Cursor<'t>) -> Self::Views<'t> {
                $make
            }

            unsafe fn items<'t>(cursor: &mut Cursor<'t>) -> Self::Items<'t> {
                // SAFETY: `Cursor::new` requires arrays of these types that live for `'t`, and the caller lets
                // the host use them now.
                unsafe { &$($mutable)? *cursor.items() }
            }
        }
    )*};
}
arrays! {
    Slice [] |cursor| cursor.slice();
    SliceMut [mut] |cursor| SliceMut(cursor.slice());
    View [] |cursor| cursor.view();
    ViewMut [mut] |cursor| ViewMut(cursor.view());
}

impl<L: Lends> Lends for Vec<L> {
    type Views<'t> = Vec<L::Views<'t>>;
    type Items<'t> = Vec<L::Items<'t>>;

    fn views<'t>(cursor: &mut Cursor<'t>) -> Self::Views<'t> {
        cursor.list(L::views)
    }

    unsafe fn items<'t>(cursor: &mut Cursor<'t>) -> Self::Items<'t> {
        // SAFETY: the caller lets the host use all of the cursor's arrays now, and each member takes its own.
        cursor.list(|cursor| unsafe { L::items(cursor) })
    }
}

/// Calls a macro with the type parameters and the fields of each size of tuple.
macro_rules! for_tuples {
    ($each:ident) => {
        $crate::flow::views::for_tuples!($each [] A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7, I 8, J 9, K 10, L 11,);
    };
    ($each:ident [$($part:ident $field:tt,)*] $($rest:tt)*) => {
        $each!($($part $field),*);
        $crate::flow::views::for_tuples!(@more $each [$($part $field,)*] $($rest)*);
    };
    (@more $each:ident [$($done:tt)*]) => {};
    (@more $each:ident [$($done:tt)*] $next:ident $at:tt, $($rest:tt)*) => {
        $crate::flow::views::for_tuples!($each [$($done)* $next $at,] $($rest)*);
    };
}
pub(super) use for_tuples;

macro_rules! tuple {
    ($($part:ident $field:tt),*) => {
        #[allow(clippy::unused_unit, unused_unsafe, reason = "one of the tuples is empty")]
        impl<$($part: Lends),*> Lends for ($($part,)*) {
            type Views<'t> = ($($part::Views<'t>,)*);
            type Items<'t> = ($($part::Items<'t>,)*);

            fn views<'t>(_cursor: &mut Cursor<'t>) -> Self::Views<'t> {
                ($($part::views(_cursor),)*)
            }

            unsafe fn items<'t>(_cursor: &mut Cursor<'t>) -> Self::Items<'t> {
                // SAFETY: the caller lets the host use all of the cursor's arrays now, and each member takes
                // its own.
                unsafe { ($($part::items(_cursor),)*) }
            }
        }
    };
}
for_tuples!(tuple);
