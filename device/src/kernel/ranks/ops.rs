//! The ops by which ranks join their partial results, and decide where items go.

use crate::cache;
use crate::iter::Index;
use crate::kernel::find::Question;
use crate::kernel::sort::Digits;
use crate::key::{Ordinal, SortKey};
use crate::memory::load;
use crate::op::{Lifted, Precision, RawOp, Unchanged};
use crate::plumbing::value::DeviceValue;
use crate::unroll::array;
use core::marker::PhantomData;

/// Implements an op that is one expression, in which `$this` is the op.
macro_rules! op {
    ([$($bounds:tt)*] $type:ty, |$this:ident, $pattern:pat_param| $arguments:ty => $out:ty $body:block $($more:item)*) => {
        impl<$($bounds)*> RawOp<$arguments> for $type {
            type Out = $out;
            type Precision = Unchanged;

            #[inline(always)]
            unsafe fn apply(&self, $pattern: $arguments) -> $out {
                let $this = self;
                $body
            }

            $($more)*
        }
    };
}

/// What a fold of `T` by `F` keeps its totals in.
type Total<F, T> = <<F as RawOp<(T, T)>>::Precision as Precision<T>>::Total;

/// Makes an item a total of a fold by `F`.
#[derive(Clone, Copy, Debug)]
pub struct ToTotal<F>(PhantomData<F>);
describe!(kernel::ranks::ToTotal<F> as "<$0>");

impl<F> Default for ToTotal<F> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

op! {
    [T: DeviceValue, F: RawOp<(T, T), Precision: Precision<T>>] ToTotal<F>,
    |_op, (item,)| (T,) => Total<F, T> { F::Precision::total(item) }
}

/// Makes the value of an indexed pair a partial result of a fold by `F`.
#[derive(Clone, Copy, Debug)]
pub struct ToPartial<F>(PhantomData<F>);
describe!(kernel::ranks::ToPartial<F> as "<$0>");

impl<F> Default for ToPartial<F> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

op! {
    [J: Copy, T: DeviceValue, F: RawOp<(T, T), Precision: Precision<T>>] ToPartial<F>,
    |_op, ((index, value),)| ((J, T),) => (J, Option<Total<F, T>>) { (index, Some(F::Precision::total(value))) }
}

/// Folds the partial results of two neighbouring runs of ranks, each of which comes with its number of items.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct InTurn<F>(pub F);
describe!(kernel::ranks::InTurn<F> as "<$0>");

op! {
    [T: Copy, F: RawOp<(T, T), Out = T>] InTurn<F>,
    |op, (a, b)| ((usize, Option<T>), (usize, Option<T>)) => (usize, Option<T>) {
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        (a.0.wrapping_add(b.0), unsafe { Lifted(op.0).fold(a.1, b.1.map(|b| F::after(b, a.0))) })
    }
}

/// Makes the fold of all ranks by `F` an item again.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Conclude<F, T> {
    /// The result if no rank has an item.
    pub if_empty: Option<T>,
    /// The fold.
    pub op: PhantomData<F>,
}
describe!(kernel::ranks::Conclude<F, T> as "<$0, $1>");

op! {
    [T: DeviceValue, F: RawOp<(T, T), Precision: Precision<T>>] Conclude<F, T>,
    |op, ((_, total),)| ((usize, Option<Total<F, T>>),) => Option<T> { total.map(F::Precision::item).or(op.if_empty) }
}

/// Folds the answers of searches, for the question `Q` about items of type `T`.
#[derive(Clone, Copy, Debug)]
pub struct Answers<Q, T>(PhantomData<(Q, T)>);
describe!(kernel::ranks::Answers<Q, T> as "<$0, $1>");

impl<Q, T> Default for Answers<Q, T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

op! {
    [T: Copy, Q: Question<T>] Answers<Q, T>,
    |_op, (a, b)| (Q::Answer, Q::Answer) => Q::Answer { if Q::is_found(a) { a } else { b } }

    #[inline(always)]
    fn after(answer: Q::Answer, items: usize) -> Q::Answer {
        Q::after(answer, items)
    }
}

/// What the one or two counts of a rank's selection add to this rank's own counts, to those before it, and to the totals.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Tally {
    /// This rank.
    pub rank: usize,
    /// Whether a selection has two counts.
    pub has_two: bool,
}
describe!(kernel::ranks::Tally);

op! {
    [] Tally,
    |op, ((rank, (_, counts)),)| ((usize, (usize, Option<[usize; 2]>)),) => [usize; 6] {
        let [first, second] = counts.unwrap_or([0; 2]);
        array!(|slot| {
            let (kind, is_second) = if op.has_two { (slot / 2, slot % 2 == 1) } else { (slot, false) };
            let adds = if kind == 0 { rank == op.rank } else { kind > 1 || rank < op.rank };
            usize::from(adds) * if is_second { second } else { first }
        })
    }
}

/// Whether a radix sort by these digits of the op's keys puts the first item before the second.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct ByDigits<F>(pub F, pub Digits);
describe!(kernel::ranks::ByDigits<F> as "<$0>");

op! {
    [T, K: SortKey, F: RawOp<(T,), Out = K>] ByDigits<F>,
    |op, (a, b)| (T, T) => bool {
        let Digits { begin, mut end, is_descending } = op.1;
        // SAFETY: the job keeps the buffers that the op has captured alive and unwritten.
        let (a, b) = unsafe { (op.0.apply((a,)).ordinal(is_descending), op.0.apply((b,)).ordinal(is_descending)) };
        if end - begin == K::Ordinal::BITS {
            return a.is_below(b);
        }
        while end > begin {
            let start = end.saturating_sub(32).max(begin);
            let bits = |ordinal: K::Ordinal| ordinal.bits_from(start).unbounded_shl(32 - (end - start));
            if bits(a) != bits(b) {
                return bits(a) < bits(b);
            }
            end = start;
        }
        false
    }
}

/// A hash of a key that is the same on every rank, and unrelated to those of the local tables.
#[derive(Clone, Copy, Debug, Default)]
pub struct Scramble;
describe!(kernel::ranks::Scramble);

op! {
    [K: SortKey] Scramble,
    |_op, (key,)| (K,) => u64 {
        let (ordinal, mut hash, mut shift) = (key.ordinal(false), 0x243f_6a88_85a3_08d3u64, 0);
        while shift < K::Ordinal::BITS {
            hash = (hash ^ u64::from(ordinal.bits_from(shift))).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            hash = (hash ^ hash >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
            (hash, shift) = (hash ^ hash >> 29, shift + 32);
        }
        hash
    }
}

/// The one of so many ranks that gets the pairs with a key.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Owner(pub u32);
describe!(kernel::ranks::Owner);

op! {
    [K: SortKey, V] Owner,
    |op, ((key, _),)| ((K, V),) => u32 {
        // SAFETY: the hash captures nothing.
        (((unsafe { Scramble.apply((key,)) } >> 32) * u64::from(op.0)) >> 32) as u32
    }
}

/// Gives a pair of a local join the positions that its rows have among those of all ranks.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Renumber {
    /// The position of this rank's first left row.
    pub first: usize,
    /// The position of each right row.
    pub rows: *const usize,
}
describe!(kernel::ranks::Renumber);

op! {
    [] Renumber,
    |op, ((left, right),)| ((usize, usize),) => (usize, usize) {
        // SAFETY: the index that has found the row was built with one for each position.
        (op.first + left, unsafe { load::<_, cache::NonCoherent, false>(op.rows.add(right)) })
    }
}

op! {
    [] Renumber,
    |op, ((left, right),)| ((usize, Option<usize>),) => (usize, Option<usize>) {
        // SAFETY: as for a pair that has both rows.
        (op.first + left, right.map(|right| unsafe { op.apply(((left, right),)) }.1))
    }
}

/// An index as a `usize`. A negative one is too large for any sequence.
#[derive(Clone, Copy, Debug, Default)]
pub struct ToIndex;
describe!(kernel::ranks::ToIndex);

op! { [J: Index] ToIndex, |_op, (index,)| (J,) => usize { index.to_index() } }

/// A position among all ranks' items, as one among those of the rank that starts here.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Minus(pub usize);
describe!(kernel::ranks::Minus);

op! { [] Minus, |op, (position,)| (usize,) => usize { position.wrapping_sub(op.0) } }

/// Gives the length of a range, and the index that is so far into one.
#[derive(Clone, Copy, Debug, Default)]
pub struct InRange;
describe!(kernel::ranks::InRange);

op! { [] InRange, |_op, ((start, end),)| ((usize, usize),) => usize { end.wrapping_sub(start) } }
op! { [] InRange, |_op, (((start, _), step),)| (((usize, usize), usize),) => usize { start.wrapping_add(step) } }
