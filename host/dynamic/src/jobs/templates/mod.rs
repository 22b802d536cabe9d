//! The typed jobs with marked iterators and ops. The build script bundles their kernels, and the library runs them.
//!
//! A hole's number is its place in the job's list. The holes are as [`Hole`]'s methods need them, for items that are words of the
//! sizes that the functions are given. The rarer jobs have no words of under 4 bytes.

use super::bundled::{Fold, Visitor, read, reduction};
use warpiter::Result;
use warpiter::bindings::{Hole, Span};
use warpiter::prelude::*;
use warpiter_device::dynamic::{Scalar, form};

/// A size, which names a word.
struct Bytes<const N: usize>;

trait Word {
    type Type;
}

macro_rules! words {
    ($($size:literal: $type:ty),*) => {$(impl Word for Bytes<$size> { type Type = $type; })*};
}
words!(1: u8, 2: u16, 4: u32, 8: u64, 16: [u64; 2], 32: [u64; 4], 64: [u64; 8], 128: [u64; 16], 256: [u64; 32]);

/// Evaluates `$body` with `$T` as the word of so many bytes. The last of the sizes serves for any that is not listed.
macro_rules! with_word {
    ($bytes:ident: $($size:literal)*, $T:ident => $body:expr) => {
        match [$($size),*].into_iter().reduce(|own, next| if own == $bytes { own } else { next }) {
            $(Some($size) => { type $T = <Bytes<$size> as Word>::Type; $body })*
            _ => unreachable!("it is one of the sizes"),
        }
    };
}

/// Visits the job that `$body` makes of its arguments.
macro_rules! job {
    ($visitor:ident, |$arguments:pat_param| $body:expr) => {
        // SAFETY: the holes are as this module says, nothing else uses a span that is written, and any bits are a word.
        $visitor.visit(|$arguments| unsafe { $body })
    };
}

pub(crate) mod groups;
pub(crate) mod tables;

/// Evaluates `$body` with the constant `$SIZE` as the least power of two, up to 16, that `$bytes` does not pass.
macro_rules! with_size {
    ($bytes:expr, $SIZE:ident => $body:expr) => {
        with_size!(@ $bytes, $SIZE, $body, 0..=1 => 1, 2 => 2, 3..=4 => 4, 5..=8 => 8, _ => 16)
    };
    (@ $bytes:expr, $SIZE:ident, $body:expr, $($sizes:pat => $size:literal),*) => {
        match $bytes { $($sizes => { const $SIZE: usize = $size; $body })* }
    };
}

/// A transform whose one hole loads, computes and stores. It takes vectors of items of `widest` bytes, and reads `bytes` for each.
pub(crate) fn transform_in_order<'a>(
    visitor: impl Visitor<Hole<'a>>,
    widest: usize,
    bytes: usize,
) -> Result<()> {
    with_size!(widest, WIDEST => with_size!(bytes, BYTES => visitor.visit(|hole| {
        // SAFETY: the hole is as this module says.
        transform(unsafe { hole.items::<(), { form(0, WIDEST, BYTES) }>() }, DiscardIterator::new())
    })))
}

/// The arrays that go through tiles, the hole that maps their items, and an output that is dense and aligned to a vector.
pub(crate) type Tiled<'a> = ([&'a Span; 2], Hole<'a>, &'a Span);

/// A transform that takes the first array through tiles, or both if `is_pair`. Then all three have items of one size.
pub(crate) fn transform_by_tiles<'a>(
    visitor: impl Visitor<Tiled<'a>>,
    [from, to]: [usize; 2],
    is_pair: bool,
) -> Result<()> {
    if is_pair {
        // SAFETY: the hole is as this module says, and the spans have aligned items of this size.
        with_word!(from: 1 2 4 8, T => visitor.visit(|([a, b], hole, output)| unsafe {
            let pairs = strided_iter(a.view::<T>()).zip(b.view::<T>());
            transform(pairs.enumerate().map(hole.map::<_, T, 0>()), output.slice_mut())
        }))
    } else {
        // SAFETY: the hole is as this module says, and the spans have aligned items of these sizes.
        with_word!(from: 1 2 4 8, T => with_word!(to: 1 2 4 8, U => visitor.visit(|([a, _], hole, output)| unsafe {
            transform(strided_iter(a.view::<T>()).enumerate().map(hole.map::<_, U, 0>()), output.slice_mut())
        })))
    }
}

/// A job's holes, and the bytes of an initial value. An exclusive scan has one, and an inclusive one has none.
pub(crate) type Folded<'a, const N: usize> = ([Hole<'a>; N], Option<&'a [u8]>);

/// A fold of an input by an op into an output. A reduction takes vectors of its input's `widest` items, if those are narrower.
pub(crate) fn fold<'a>(
    visitor: impl Visitor<Folded<'a, 3>>,
    fold: Fold,
    bytes: usize,
    widest: usize,
    commutes: bool,
) -> Result<()> {
    macro_rules! reduce {
        ($T:ty, $form:expr $(, $commutative:ident)?) => {
            job!(visitor, |([input, op, output], init)| {
                let init = init.map(|init| read::<$T>(init));
                reduction(input.items::<$T, { $form }>(), input.len, output.items::<$T, 2>(), op.op::<_, $T, 1>(), init)$(.$commutative())?
            })
        };
    }
    macro_rules! widening {
        ($T:ty, $widest:literal) => {
            if commutes {
                reduce!($T, form(0, $widest, $widest), commutative)
            } else {
                reduce!($T, form(0, $widest, $widest))
            }
        };
    }
    match (fold, bytes, widest) {
        (Fold::Reduce, 4, 1) => widening!(u32, 1),
        (Fold::Reduce, 4, 2) => widening!(u32, 2),
        (Fold::Reduce, 8, 1) => widening!(u64, 1),
        (Fold::Reduce, 8, 2) => widening!(u64, 2),
        (Fold::Reduce, 8, 4) => widening!(u64, 4),
        (Fold::Reduce, ..=32, _) if commutes => {
            with_word!(bytes: 1 2 4 8 16 32, T => reduce!(T, 0, commutative))
        }
        (Fold::Reduce, ..) => with_word!(bytes: 1 2 4 8 16 32 64 128 256, T => reduce!(T, 0)),
        (Fold::InclusiveScan, ..) => {
            with_word!(bytes: 1 2 4 8 16 32 64 128 256, T => job!(visitor, |([input, op, output], _)| {
                inclusive_scan(input.items::<T, 0>(), output.items::<T, 2>(), op.op::<_, T, 1>())
            }))
        }
        (Fold::ExclusiveScan, ..) => {
            with_word!(bytes: 1 2 4 8 16 32 64 128 256, T => job!(visitor, |([input, op, output], init)| {
                exclusive_scan(input.items::<T, 0>(), output.items::<T, 2>(), op.op::<_, T, 1>(), read(init.unwrap_or_default()))
            }))
        }
    }
}

pub(crate) fn segments_fold<'a>(visitor: impl Visitor<Folded<'a, 4>>, bytes: usize) -> Result<()> {
    with_word!(bytes: 4 8 16 32 64 128 256, T => job!(visitor, |([input, op, output, offsets], init)| {
        let (input, output) = (input.items::<T, 0>(), output.items::<T, 2>());
        segmented_reduce(input, offsets.items::<u64, 3>(), output, op.op::<_, T, 1>(), read(init.unwrap_or_default()))
    }))
}

/// Evaluates `$body` for keys `$K` and totals `$T` of these sizes. A key has 8 bytes if its total has more than 32.
macro_rules! with_keyed {
    ($key:ident, $value:ident, $K:ident, $T:ident => $body:expr) => {
        if $value > 32 {
            type $K = u64;
            with_word!($value: 64 128 256, $T => $body)
        } else {
            with_word!($key: 4 8, $K => with_word!($value: 4 8 16 32, $T => $body))
        }
    };
}

/// The sizes are those of a key and of a value.
pub(crate) fn keyed_fold<'a>(
    visitor: impl Visitor<[Hole<'a>; 7]>,
    [key, value]: [usize; 2],
) -> Result<()> {
    with_keyed!(key, value, K, T => job!(visitor, |[input, op, output, keys, same, firsts, count]| {
        let (keys, firsts, count) = (keys.items::<K, 3>(), firsts.items::<K, 5>(), count.items::<usize, 6>());
        reduce_by_key(keys, input.items::<T, 0>(), firsts, output.items::<T, 2>(), count, op.op::<_, T, 1>()).by(same.op::<_, bool, 4>())
    }))
}

pub(crate) fn keyed_scan<'a>(
    visitor: impl Visitor<Folded<'a, 5>>,
    [key, value]: [usize; 2],
    is_exclusive: bool,
) -> Result<()> {
    with_keyed!(key, value, K, T => if is_exclusive {
        job!(visitor, |([input, op, output, keys, same], init)| {
            let (keys, init) = (keys.items::<K, 3>(), read(init.unwrap_or_default()));
            exclusive_scan_by_key(keys, input.items::<T, 0>(), output.items::<T, 2>(), op.op::<_, T, 1>(), init).by(same.op::<_, bool, 4>())
        })
    } else {
        job!(visitor, |([input, op, output, keys, same], _)| {
            let keys = keys.items::<K, 3>();
            inclusive_scan_by_key(keys, input.items::<T, 0>(), output.items::<T, 2>(), op.op::<_, T, 1>()).by(same.op::<_, bool, 4>())
        })
    })
}

/// Keeps the items that pass a test, or else those that are not the same as the one before.
pub(crate) fn selection<'a>(
    visitor: impl Visitor<[Hole<'a>; 4]>,
    bytes: usize,
    is_unique: bool,
) -> Result<()> {
    with_word!(bytes: 1 2 4 8 16 32, T => if is_unique {
        job!(visitor, |[input, same, output, count]| {
            unique(input.items::<T, 0>(), output.items::<T, 2>(), count.items::<usize, 3>()).by(same.op::<_, bool, 1>())
        })
    } else {
        job!(visitor, |[input, test, output, count]| {
            select(input.items::<T, 0>(), output.items::<T, 2>(), count.items::<usize, 3>(), test.op::<_, bool, 1>())
        })
    })
}

pub(crate) fn three_ways<'a>(visitor: impl Visitor<[Hole<'a>; 7]>, bytes: usize) -> Result<()> {
    with_word!(bytes: 4 8 16 32, T => job!(visitor, |[input, is_first, is_second, first, second, rest, counts]| {
        let (first, second, rest, counts) = (first.items::<T, 3>(), second.items::<T, 4>(), rest.items::<T, 5>(), counts.items::<usize, 6>());
        three_way_partition(input.items::<T, 0>(), first, second, rest, counts, is_first.op::<_, bool, 1>(), is_second.op::<_, bool, 2>())
    }))
}

/// A merge sort into a plain array of words.
pub(crate) fn sort<'a>(
    visitor: impl Visitor<([Hole<'a>; 2], &'a Span)>,
    bytes: usize,
) -> Result<()> {
    with_word!(bytes: 1 2 4 8 16 32, T => job!(visitor, |([input, less], words)| {
        merge_sort(input.items::<T, 0>(), words.slice_mut::<T>(), less.op::<_, bool, 1>())
    }))
}

/// Evaluates `$body` for words `$T` and unsigned keys `$K` of these sizes. A key has 8 bytes if its word has more than that.
macro_rules! with_key {
    ($bytes:ident, $key:ident, $T:ident, $K:ident => $body:expr) => {
        if $key == 4 {
            type $K = u32;
            with_word!($bytes: 4 8, $T => $body)
        } else {
            type $K = u64;
            with_word!($bytes: 8 16 32, $T => $body)
        }
    };
}

/// A sort of each segment into a plain array of words.
pub(crate) fn segments_sort<'a>(
    visitor: impl Visitor<([Hole<'a>; 3], &'a Span)>,
    [bytes, key]: [usize; 2],
) -> Result<()> {
    with_key!(bytes, key, T, K => job!(visitor, |([input, key, offsets], words)| {
        segmented_sort(input.items::<T, 0>(), offsets.items::<u64, 2>(), words.slice_mut::<T>()).by_key(key.op::<_, K, 1>())
    }))
}

pub(crate) fn greatest<'a>(
    visitor: impl Visitor<[Hole<'a>; 3]>,
    [bytes, key]: [usize; 2],
) -> Result<()> {
    with_key!(bytes, key, T, K => job!(visitor, |[input, key, output]| {
        top_k(input.items::<T, 0>(), output.items::<T, 2>()).by_key(key.op::<_, K, 1>())
    }))
}

pub(crate) fn bounds<'a>(
    visitor: impl Visitor<[Hole<'a>; 4]>,
    bytes: usize,
    is_upper: bool,
) -> Result<()> {
    macro_rules! search {
        ($bound:ident) => {
            with_word!(bytes: 4 8 16 32, T => job!(visitor, |[sorted, values, less, output]| {
                $bound(sorted.items::<T, 0>(), values.items::<T, 1>(), output.items::<usize, 3>()).by(less.op::<_, bool, 2>())
            }))
        };
    }
    if is_upper { search!(upper_bound) } else { search!(lower_bound) }
}

pub(crate) fn merged<'a>(visitor: impl Visitor<[Hole<'a>; 4]>, bytes: usize) -> Result<()> {
    with_word!(bytes: 4 8 16 32, T => job!(visitor, |[a, b, less, output]| {
        merge(a.items::<T, 0>(), b.items::<T, 1>(), output.items::<T, 3>()).by(less.op::<_, bool, 2>())
    }))
}

/// Which items of two sorted inputs are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "they are named as the typed jobs are")]
pub enum Set {
    Union,
    Intersection,
    Difference,
    SymmetricDifference,
}

impl Set {
    /// In the order in which the bindings number them.
    pub const ALL: [Self; 4] =
        [Self::Union, Self::Intersection, Self::Difference, Self::SymmetricDifference];
}

pub(crate) fn sets<'a>(visitor: impl Visitor<[Hole<'a>; 5]>, bytes: usize, set: Set) -> Result<()> {
    macro_rules! set {
        ($operation:ident) => {
            with_word!(bytes: 4 8, T => job!(visitor, |[a, b, less, output, count]| {
                let (a, b) = (a.items::<T, 0>(), b.items::<T, 1>());
                $operation(a, b, output.items::<T, 3>(), count.items::<usize, 4>()).by(less.op::<_, bool, 2>())
            }))
        };
    }
    match set {
        Set::Union => set!(set_union),
        Set::Intersection => set!(set_intersection),
        Set::Difference => set!(set_difference),
        Set::SymmetricDifference => set!(set_symmetric_difference),
    }
}

/// A histogram of samples of this type into a plain array of `u64`, between the numbers in these bytes.
pub(crate) fn histogram<'a>(
    visitor: impl Visitor<(Hole<'a>, &'a Span, [&'a [u8]; 2])>,
    scalar: Scalar,
    widest: usize,
) -> Result<()> {
    macro_rules! count {
        ($T:ty, $form:expr) => {
            job!(visitor, |(samples, bins, [lower, upper])| {
                histogram_even(
                    samples.items::<$T, { $form }>(),
                    bins.slice_mut::<u64>(),
                    read::<$T>(lower)..read(upper),
                )
            })
        };
    }
    match scalar {
        Scalar::I32 if widest == 1 => count!(i32, form(0, 1, 1)),
        Scalar::I32 => count!(i32, 0),
        Scalar::I64 => count!(i64, 0),
        Scalar::U64 => count!(u64, 0),
        Scalar::F32 => count!(f32, 0),
        _ => count!(f64, 0),
    }
}
