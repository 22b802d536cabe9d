//! A view as device code sees it.

use crate::op::{Captured, Value};
use crate::unroll::each;
use core::ops::Index;

/// A view, as it travels to a kernel.
#[derive(Debug)]
#[repr(C)]
pub struct NdTable<T, const RANK: usize> {
    /// The item whose coordinates are all 0.
    pub origin: *const T,
    /// The extents.
    pub shape: [usize; RANK],
    /// The strides, in items.
    pub strides: [isize; RANK],
}
describe!(user::NdTable<T; const RANK: usize> as "<$0, $1>");

impl<T, const RANK: usize> Copy for NdTable<T, RANK> {}

impl<T, const RANK: usize> Clone for NdTable<T, RANK> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: crate::plumbing::value::Concrete, const RANK: usize> crate::plumbing::value::Concrete
    for NdTable<T, RANK>
{
}

impl<T: 'static, const RANK: usize> Captured for NdTable<T, RANK> {
    type Held<'a> = Value<&'a NdSlice<T, RANK>>;

    #[inline(always)]
    unsafe fn hold(&self) -> Self::Held<'_> {
        // SAFETY: `NdSlice` is a transparent wrapper of the table, and the caller keeps the items alive.
        Value(unsafe { &*core::ptr::from_ref(self).cast() })
    }
}

crate::op::member!([T: 'static, const RANK: usize] NdTable<T, RANK> => &'a NdSlice<T, RANK>);

/// The items of a view with `RANK` axes, as `[T]` is of a buffer. It is indexed by coordinates, as in `image[[y, x]]`.
#[derive(Debug)]
#[repr(transparent)]
pub struct NdSlice<T, const RANK: usize>(NdTable<T, RANK>);
describe!(user::NdSlice<T; const RANK: usize> as "<$0, $1>");

impl<T, const RANK: usize> NdSlice<T, RANK> {
    /// The extent of each axis.
    #[inline(always)]
    pub fn shape(&self) -> [usize; RANK] {
        self.0.shape
    }

    /// Whether these coordinates are inside the shape, and the offset of their item if so.
    #[inline(always)]
    fn locate(&self, coordinates: [usize; RANK]) -> (bool, isize) {
        let (mut is_inside, mut offset) = (true, 0isize);
        each!(RANK, |axis| {
            is_inside &= coordinates[axis] < self.0.shape[axis];
            offset = offset
                .wrapping_add((coordinates[axis] as isize).wrapping_mul(self.0.strides[axis]));
        });
        (is_inside, offset)
    }

    /// The item at these coordinates, if they are inside the shape.
    #[inline(always)]
    pub fn get(&self, coordinates: [usize; RANK]) -> Option<&T> {
        let (is_inside, offset) = self.locate(coordinates);
        // SAFETY: every item in the shape is inside the view's buffer.
        is_inside.then(|| unsafe { &*self.0.origin.offset(offset) })
    }
}

impl<T, const RANK: usize> Index<[usize; RANK]> for NdSlice<T, RANK> {
    type Output = T;

    /// Indexing does not call `get`, whose result a GPU has to test for null.
    #[inline(always)]
    #[track_caller]
    fn index(&self, coordinates: [usize; RANK]) -> &T {
        let (is_inside, offset) = self.locate(coordinates);
        assert!(is_inside, "the coordinates are outside the view");
        // SAFETY: every item in the shape is inside the view's buffer.
        unsafe { &*self.0.origin.offset(offset) }
    }
}
