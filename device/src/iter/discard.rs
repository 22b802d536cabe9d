//! An output that keeps nothing.

use super::{Footprint, Raw, RawOutput, Writer};
use core::marker::PhantomData;

/// Takes any number of items, and drops them.
#[derive(Clone, Copy, Debug)]
pub struct Discard<T>(pub PhantomData<T>);
describe!(iter::Discard<T> as "<$0>");

impl<T: Copy> Raw for Discard<T> {
    const FOOTPRINT: Footprint = Footprint::NONE;
}

impl<T: Copy> RawOutput for Discard<T> {
    type Item = T;
    const IS_VOID: bool = true;

    #[inline(always)]
    unsafe fn put(&self, _: usize, _: T) {}

    #[inline(always)]
    unsafe fn put_to<const N: usize>(&self, _: usize, _: &impl Writer<N>, _: [T; N]) {}
}
