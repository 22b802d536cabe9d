//! Where a walk over two sorted inputs is after so many items.
//!
//! That is a merge path, unless equal items go in pairs. It is then the balanced path of Sean Baxter's moderngpu.

use crate::iter::{gallop, search};
use crate::unroll::{each, inlined};
use core::hint::select_unpredictable as select;
use core::mem::MaybeUninit;
use num_traits::PrimInt;

/// The order in which a walk takes equal items.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Ties {
    /// Those of the first input go first.
    First,
    /// Those of the second do.
    Second,
    /// One of each goes together, for as long as both have any.
    Paired,
}

/// Two sorted sequences, whose indices have the type `P`.
#[derive(Clone, Copy, Debug)]
pub struct Walk<P, I, L> {
    /// Their lengths.
    pub lens: [P; 2],
    /// Gives the item of sequence 0 or 1 at an index below its length.
    pub(super) item: I,
    pub(super) less: L,
}

/// A place in a walk, with the next item of each sequence.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<P, T: Copy> {
    pub(super) at: [P; 2],
    end: [P; 2],
    heads: [MaybeUninit<T>; 2],
}

impl<T: Copy, P: PrimInt, I: Fn(usize, P) -> T, L: Fn(T, T) -> bool> Walk<P, I, L> {
    /// The items of each sequence that are among the walk's first `count`. A pair is not among them unless both are.
    #[inline(always)]
    pub fn start(&self, count: P, ties: Ties) -> [P; 2] {
        let (Self { lens, item, less }, one) = (self, P::one());
        let count = count.min(lens[0] + lens[1]);
        let is_among =
            inlined!(|index| self.goes_first(item(0, index), item(1, count - one - index), ties));
        let i = search(count.saturating_sub(lens[1]), count.min(lens[0]), is_among);
        let j = count - i;
        // Only a run of equal items that goes on in the second sequence can be cut wrongly.
        if ties != Ties::Paired
            || i == P::zero()
            || j == lens[1]
            || less(item(0, i - one), item(1, j))
        {
            return [i, j];
        }
        let key = item(1, j);
        // A run often starts before the tile, or else is short.
        let behind = inlined!(|input: usize, end: P| if end == P::zero()
            || !less(item(input, P::zero()), key)
        {
            P::zero()
        } else {
            end - gallop(end, inlined!(|back| !less(item(input, end - one - back), key)))
        });
        let first = [behind(0, i), behind(1, j)];
        let taken = count - first[0] - first[1];
        let half = taken - (taken >> 1);
        // The merge path has taken the first sequence's run before any of the second's.
        let most = half.min(lens[1] - first[1]);
        let is_equal = inlined!(|k| !less(key, item(1, first[1] + k)));
        let second = if most == P::zero() || is_equal(most - one) {
            most
        } else {
            search(P::zero(), most - one, is_equal)
        };
        let [a, b] = match [i - first[0], second] {
            [a, _] if a < half => [a, taken - a],
            [_, b] if b < half => [taken - b, b],
            _ => [taken >> 1; 2],
        };
        [(first[0] + a).min(lens[0]), (first[1] + b).min(lens[1])]
    }

    /// How many items of the second sequence come before one of the first, if `least` do. It is quick if few more do.
    ///
    /// # Safety
    /// The first sequence has that item.
    #[inline(always)]
    pub unsafe fn bound_from(&self, index: P, least: P, ties: Ties) -> P {
        let own = (self.item)(0, index);
        least
            + gallop(
                self.lens[1].saturating_sub(least),
                inlined!(|k| !self.goes_first(own, (self.item)(1, least + k), ties)),
            )
    }

    /// Whether an item of the first sequence is not after one of the second.
    #[inline(always)]
    fn goes_first(&self, a: T, b: T, ties: Ties) -> bool {
        if ties == Ties::Second { (self.less)(a, b) } else { !(self.less)(b, a) }
    }

    /// A cursor over the part of the walk from one place to another.
    #[inline(always)]
    pub fn cursor(&self, at: [P; 2], end: [P; 2]) -> Cursor<P, T> {
        let end = [end[0].min(self.lens[0]), end[1].min(self.lens[1])];
        // Registers that are set on only some paths would be held from the kernel's start.
        let head = inlined!(|input: usize| if at[input] < end[input] {
            MaybeUninit::new((self.item)(input, at[input]))
        } else {
            MaybeUninit::zeroed()
        });
        Cursor { at, end, heads: [head(0), head(1)] }
    }

    /// Takes a step, unless the cursor is at its end. Returns which sequences gave an item, and if any did, that item. Of a
    /// pair it is the first sequence's.
    #[inline(always)]
    pub fn step(&self, cursor: &mut Cursor<P, T>, ties: Ties) -> ([bool; 2], MaybeUninit<T>) {
        let Cursor { at, end, heads } = cursor;
        let mut takes = [at[0] < end[0], at[1] < end[1]];
        if takes[0] & takes[1] {
            // SAFETY: a cursor has the head of each sequence that it is not at the end of.
            let (a, b) = unsafe { (heads[0].assume_init(), heads[1].assume_init()) };
            let takes_a = self.goes_first(a, b, ties);
            takes = [
                takes_a,
                if ties == Ties::Paired { !(self.less)(a, b) | !takes_a } else { !takes_a },
            ];
        }
        let item = select(takes[0], heads[0], heads[1]);
        each!(2, |input| {
            at[input] = at[input] + select(takes[input], P::one(), P::zero());
            if takes[input] & (at[input] < end[input]) {
                heads[input] = MaybeUninit::new((self.item)(input, at[input]));
            }
        });
        (takes, item)
    }
}
