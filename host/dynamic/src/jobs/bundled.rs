//! The jobs that need no program: radix sorts, whose kernels the build script bundles, and the CPU's built-in folds.
//!
//! Their spans are plain arrays of the right size, and apart from each other unless a scan is in place.

use std::ops::Range;
use warpiter::bindings::{Span, raw_op};
use warpiter::prelude::*;
use warpiter::{Output, Result};
use warpiter_device::dynamic::{Ascending, Binary, Packed, Scalar};

/// What is done with a job, which `make` makes from its arguments.
pub(crate) trait Visitor<A> {
    fn visit<J: Job<Output = ()>>(self, make: impl FnOnce(A) -> J) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fold {
    Reduce,
    InclusiveScan,
    ExclusiveScan,
}

#[derive(Clone, Copy)]
pub(crate) enum Element {
    Real(Scalar),
    Complex(Scalar),
}

/// The operators that are associative. All of them commute too.
pub(crate) const FOLDING: [Binary; 7] =
    [Binary::Add, Binary::Multiply, Binary::Min, Binary::Max, Binary::And, Binary::Or, Binary::Xor];

/// An input, an output, and the bytes of an initial value. An exclusive scan has one, and an inclusive one has none.
pub(crate) type Ends<'a> = (&'a Span, &'a Span, Option<&'a [u8]>);

/// # Safety
/// Any bits are a valid `T`.
pub(crate) unsafe fn read<T>(bytes: &[u8]) -> T {
    // SAFETY: the caller names a type for which any bits are valid, and the slicing checks the length.
    unsafe { bytes[..size_of::<T>()].as_ptr().cast::<T>().read_unaligned() }
}

/// Its items, by the path that a job in place needs.
///
/// # Safety
/// As for [`Span::slice`].
unsafe fn coherent<T: DeviceValue>(input: &Span) -> impl DeviceIterator<Item = T> {
    // SAFETY: the caller guarantees a flat array of aligned items of `T`, as `Span::slice` requires.
    CacheModifiedInputIterator::new(unsafe { input.slice::<T>() }, cache::All)
}

/// With no initial value, there is an item.
pub(crate) fn reduction<I, O, F>(
    input: I,
    len: usize,
    output: O,
    op: F,
    init: Option<I::Item>,
) -> warpiter::job::ReduceInto<I, O, F>
where
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item, I::Item), Out = I::Item>,
{
    match init {
        Some(init) => reduce_into(input, output, op, len, init),
        None => input.reduce(op).store(output),
    }
}

/// A fold of numbers, for which any bits are valid.
fn fold_by<'a, T: DeviceValue>(
    visitor: impl Visitor<Ends<'a>>,
    fold: Fold,
    op: impl Op<(T, T), Out = T>,
) -> Result<()> {
    // SAFETY: the spans are as this module says.
    unsafe {
        match fold {
            Fold::Reduce => visitor.visit(|(input, output, init)| {
                reduction(
                    input.slice().iter(),
                    input.layout().len(),
                    output.slice_mut(),
                    op,
                    init.map(|init| read(init)),
                )
            }),
            Fold::InclusiveScan => visitor.visit(|(input, output, _)| {
                inclusive_scan(coherent(input), output.slice_mut(), op)
            }),
            Fold::ExclusiveScan => visitor.visit(|(input, output, init)| {
                exclusive_scan(
                    coherent(input),
                    output.slice_mut(),
                    op,
                    read(init.unwrap_or_default()),
                )
            }),
        }
    }
}

/// A fold with a built-in operator, if the type has that. Where the sign makes no difference, unsigned integers serve.
pub(crate) fn fold<'a>(
    visitor: impl Visitor<Ends<'a>>,
    fold: Fold,
    element: Element,
    op: Binary,
) -> Option<Result<()>> {
    use {Element::*, Scalar::*};
    macro_rules! table {
        ($($element:pat => $type:ty: $($binary:ident $op:ident),*;)*) => {
            match (element, op) {
                $($(($element, Binary::$binary) => Some(fold_by::<$type>(visitor, fold, $op)),)*)*
                _ => None,
            }
        };
    }
    table! {
        Real(U8 | I8) => u8: Add Sum, Multiply Product, And BitAnd, Or BitOr, Xor BitXor;
        Real(U16 | I16) => u16: Add Sum, Multiply Product, And BitAnd, Or BitOr, Xor BitXor;
        Real(U32 | I32) => u32: Add Sum, Multiply Product, And BitAnd, Or BitOr, Xor BitXor;
        Real(U64 | I64) => u64: Add Sum, Multiply Product, And BitAnd, Or BitOr, Xor BitXor;
        Real(U8) => u8: Min Min, Max Max;
        Real(U16) => u16: Min Min, Max Max;
        Real(U32) => u32: Min Min, Max Max;
        Real(U64) => u64: Min Min, Max Max;
        Real(I8) => i8: Min Min, Max Max;
        Real(I16) => i16: Min Min, Max Max;
        Real(I32) => i32: Min Min, Max Max;
        Real(I64) => i64: Min Min, Max Max;
        Real(F16) => f16: Min Min, Max Max;
        Real(Bf16) => bf16: Min Min, Max Max;
        Real(F32) => f32: Add Sum, Multiply Product, Min Min, Max Max;
        Real(F64) => f64: Add Sum, Multiply Product, Min Min, Max Max;
        Complex(F32) => warpiter::num_complex::Complex<f32>: Add Sum, Multiply Product;
        Complex(F64) => warpiter::num_complex::Complex<f64>: Add Sum, Multiply Product;
    }
}

pub(crate) struct Sort<'a> {
    /// The input and the output. Without values, those are the keys' again.
    pub(crate) keys: [&'a Span; 2],
    pub(crate) values: [&'a Span; 2],
    pub(crate) order: Ascending<u64>,
    pub(crate) bits: Range<u32>,
}

/// A radix sort of keys and values of these sizes. Values of size 0 are none.
pub(crate) fn sort<'a>(
    visitor: impl Visitor<Sort<'a>>,
    key_bytes: usize,
    value_bytes: usize,
) -> Result<()> {
    macro_rules! sort {
        ($key:ty) => {
            match value_bytes {
                0 => sort!($key, {}),
                1 => sort!($key, {u8}),
                2 => sort!($key, {u16}),
                4 => sort!($key, {u32}),
                8 => sort!($key, {u64}),
                _ => sort!($key, {[u64; 2]}),
            }
        };
        ($key:ty, {$($value:ty)?}) => {
            // SAFETY: the spans are as this module says, and the op only computes.
            visitor.visit(|sort| unsafe {
                let order = Ascending { zero: <$key>::from_word(sort.order.zero), beyond: sort.order.beyond.map(<$key>::from_word), flips: sort.order.flips.map(<$key>::from_word) };
                radix_sort(sort.keys[0].slice::<$key>(), sort.keys[1].slice_mut())
                    .by_key(raw_op(order))
                    .bits(sort.bits)
                    $(.values(sort.values[0].slice::<$value>(), sort.values[1].slice_mut()))?
            })
        };
    }
    match key_bytes {
        1 => sort!(u8),
        2 => sort!(u16),
        4 => sort!(u32),
        _ => sort!(u64),
    }
}

/// The sum of an array in a wider type, if the CPU has that. Integers are summed in 64 bits.
pub(crate) fn widening_sum<'a>(
    visitor: impl Visitor<Ends<'a>>,
    from: Scalar,
    to: Scalar,
) -> Option<Result<()>> {
    use Scalar::*;
    macro_rules! table {
        ($($to:pat => $wide:ty: $($from:ident $narrow:ty),*;)*) => {
            match (from, to) {
                // SAFETY: the spans are as this module says, and any bits are a number.
                $($(($from, $to) => Some(visitor.visit(|(input, output, init)| unsafe {
                    let items = input.slice::<$narrow>().iter().cast::<$wide>();
                    reduction(items, input.layout().len(), output.slice_mut(), Sum, init.map(|init| read(init)))
                })),)*)*
                _ => None,
            }
        };
    }
    table! {
        U64 | I64 => u64: U8 u8, U16 u16, U32 u32, I8 i8, I16 i16, I32 i32;
        F32 => f32: F16 f16, Bf16 bf16;
        F64 => f64: F32 f32;
    }
}
