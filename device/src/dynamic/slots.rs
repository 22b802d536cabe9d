//! Tuples as arrays of words. A program needs its argument's layout, and Rust does not say what a tuple's is.

use super::MarkedOp;
use crate::op::{RawOp, Unchanged};

/// Unsigned numbers, or nested pairs of them, which go into a word of 8 bytes each.
pub trait Slots: Copy {
    /// The number of those words.
    const COUNT: usize;

    /// Sets them, from the one with the number `first`.
    fn fill<const N: usize>(self, slots: &mut [u64; N], first: usize);
}

macro_rules! slots {
    ($(|$own:ident| $word:expr, for $($type:ty),*;)*) => {$($(
        impl Slots for $type {
            const COUNT: usize = 1;

            #[inline(always)]
            fn fill<const N: usize>(self, slots: &mut [u64; N], first: usize) {
                let $own = self;
                slots[first] = $word;
            }
        }
    )*)*};
}
slots! {
    |own| own as u64, for u16, u32, u64, usize;
    |own| own.map_or(u64::MAX, |row| row as u64), for Option<usize>;
}

impl<A: Slots, B: Slots> Slots for (A, B) {
    const COUNT: usize = A::COUNT + B::COUNT;

    #[inline(always)]
    fn fill<const N: usize>(self, slots: &mut [u64; N], first: usize) {
        self.0.fill(slots, first);
        self.1.fill(slots, first + A::COUNT);
    }
}

/// The op that gives an item's [`Slots`], and then zeros. A missing row is -1.
#[derive(Clone, Copy, Debug)]
pub struct InSlots<const N: usize>;
describe!(dynamic::InSlots<; const N: usize> as "<$0>");

impl<T: Slots, const N: usize> RawOp<(T,)> for InSlots<N> {
    type Out = [u64; N];
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (item,): (T,)) -> [u64; N] {
        const { assert!(T::COUNT <= N) };
        let mut slots = [0; N];
        item.fill(&mut slots, 0);
        slots
    }
}

/// The op that gives a word and a position in 4 bytes each. The position must fit.
#[derive(Clone, Copy, Debug)]
pub struct InHalves;
describe!(dynamic::InHalves);

impl RawOp<((u32, usize),)> for InHalves {
    type Out = [u32; 2];
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, ((word, position),): ((u32, usize),)) -> [u32; 2] {
        [word, position as u32]
    }
}

/// The most slots that a step of a chain takes: for a position, an item and two totals.
pub const STEP_SLOTS: usize = 4;

/// A step of a chain over groups, whose program takes the [`Slots`] of all that the chain has so far.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct MarkedStep<Out, const FORM: usize>(pub MarkedOp<Out, FORM>);
describe!(dynamic::MarkedStep<Out; const FORM: usize> as "<$0, $1>");

impl<T: Slots, Out: Copy, const FORM: usize> RawOp<(T,)> for MarkedStep<Out, FORM> {
    type Out = Out;
    type Precision = Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, item: (T,)) -> Out {
        // SAFETY: whoever made the op has vouched that its program takes these slots.
        unsafe { self.0.apply((InSlots::<STEP_SLOTS>.apply(item),)) }
    }
}
