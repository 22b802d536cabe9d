//! An array that several threads may write at one index.

use super::{Footprint, Raw, RawOutput};
use crate::arch;
use crate::plumbing::value::DeviceValue;

/// Of the items that are written to one slot, one ends up there whole. Nothing reads the slots meanwhile.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Racing<T>(pub *mut T);
describe!(iter::Racing<T> as "<$0>");

impl<T: Copy> Raw for Racing<T> {
    const FOOTPRINT: Footprint = Footprint::array::<T>().singly();
}

impl<T: DeviceValue> RawOutput for Racing<T> {
    type Item = T;

    #[inline(always)]
    unsafe fn put(&self, index: usize, item: T) {
        // SAFETY: the caller has checked `index` against the array's length, and all of the job's stores there are of this kind.
        unsafe { arch::store_racing(self.0, index, item, T::IS_SCALAR) }
    }
}
