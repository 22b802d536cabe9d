//! One value, repeated.

use super::{Footprint, Raw, RawInput, Reader};

/// Every item is this value.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Constant<T>(pub T);
describe!(iter::Constant<T> as "<$0>");

impl<T: Copy> Raw for Constant<T> {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl<T: Copy> RawInput for Constant<T> {
    type Item = T;
    type Fetched = ();

    #[inline(always)]
    unsafe fn fetch(&self, _: usize) {}

    #[inline(always)]
    unsafe fn fetch_from<const N: usize>(&self, _: usize, _: &impl Reader<N>) -> [(); N] {
        [(); N]
    }

    #[inline(always)]
    unsafe fn finish(&self, (): ()) -> T {
        self.0
    }
}
