//! A GPU's interpreter, whose threads take a few items each.
//!
//! The driver compiles it while a user waits, so it must be small. Every number is kept in a word, to which integers are
//! extended. Four types then do the arithmetic of all. There are only the built-in operators, and no cast from a float to an
//! integer.

use super::{Action, Binary, GPU_REGISTERS, Number, Packed, Scalar, Step};
use crate::op::CastTo;
use crate::tuning::LANES;
use crate::unroll::{array, each};
use crate::{arch, cache, memory};
use core::mem::MaybeUninit;
use core::ops::Range;
use half::{bf16, f16};

/// Those of a thread. They share the decoding of each step, and their loads overlap.
pub(super) const ITEMS: usize = 4;

type Words = [u64; ITEMS];

/// Evaluates `$body` with `$T` as the type that works on a scalar's words.
macro_rules! with_widest {
    ($scalar:expr, $T:ident => $body:expr) => {
        match $scalar {
            Scalar::F32 => {
                type $T = f32;
                $body
            }
            Scalar::F64 => {
                type $T = f64;
                $body
            }
            Scalar::U64 => {
                type $T = u64;
                $body
            }
            _ => {
                type $T = i64;
                $body
            }
        }
    };
}

#[inline(always)]
fn map<T: Packed, U: Packed>(words: Words, work: impl Fn(T) -> U) -> Words {
    array!(|k| work(T::from_word(words[k])).to_word())
}

#[inline(always)]
fn zip<T: Packed, U: Packed>(a: Words, b: Words, work: impl Fn(T, T) -> U) -> Words {
    array!(|k| work(T::from_word(a[k]), T::from_word(b[k])).to_word())
}

/// Wraps integers to their type's range.
#[inline(always)]
fn extended(words: Words, scalar: Scalar) -> Words {
    let unused = 64 - 8 * scalar.bytes() as u32;
    if matches!(scalar, Scalar::I8 | Scalar::I16 | Scalar::I32) {
        map(
            words,
            #[inline(always)]
            |word: i64| word.wrapping_shl(unused).wrapping_shr(unused),
        )
    } else {
        map(
            words,
            #[inline(always)]
            |word: u64| word & u64::MAX.wrapping_shr(unused),
        )
    }
}

/// As [`CastTo`] does, it takes 16-bit floats by way of `f32`.
#[inline(always)]
fn cast(words: Words, from: Scalar, to: Scalar) -> Words {
    let (words, from) = match from {
        Scalar::F16 => (map::<f16, f32>(words, CastTo::cast_to), Scalar::F32),
        Scalar::Bf16 => (map::<bf16, f32>(words, CastTo::cast_to), Scalar::F32),
        _ => (words, from),
    };
    let singles = match to {
        Scalar::F64 => return with_widest!(from, T => map::<T, f64>(words, CastTo::cast_to)),
        Scalar::F32 | Scalar::F16 | Scalar::Bf16 => {
            with_widest!(from, T => map::<T, f32>(words, CastTo::cast_to))
        }
        _ => return words,
    };
    match to {
        Scalar::F16 => map::<f32, f16>(singles, CastTo::cast_to),
        Scalar::Bf16 => map::<f32, bf16>(singles, CastTo::cast_to),
        _ => singles,
    }
}

/// Divides the words in two registers into a third. The code is too long to be there for each item.
#[inline(always)]
unsafe fn divide<T: Number + Packed>(op: Binary, [a, b, to]: [*mut u64; 3]) {
    let (op, mut k) = (if op == Binary::Divide { op } else { Binary::Remainder }, 0);
    while k < ITEMS {
        arch::keep_rolled();
        // SAFETY: the caller vouches for the registers.
        unsafe {
            *to.add(k) = T::binary(op, T::from_word(*a.add(k)), T::from_word(*b.add(k))).to_word()
        };
        k += 1;
    }
}

/// The addresses of these items of an array. Those past its end are of no use.
#[inline(always)]
fn addresses(first: u64, axes: &[Step], index: usize) -> Words {
    let (mut addresses, mut rests): (_, Words) =
        ([first; ITEMS], array!(|k| (index + k * LANES) as u64));
    let mut axes = axes.as_chunks::<2>().0;
    while let [[extent, stride], slower @ ..] = axes {
        arch::keep_rolled();
        let (extent, mut coordinates) = (extent.value, rests);
        if !slower.is_empty() {
            rests = map(
                rests,
                #[inline(always)]
                |rest: u64| rest.checked_div(extent).unwrap_or(0),
            );
            coordinates = zip(
                coordinates,
                rests,
                #[inline(always)]
                |all: u64, rest| all.wrapping_sub(rest.wrapping_mul(extent)),
            );
        }
        addresses = zip(
            addresses,
            coordinates,
            #[inline(always)]
            |at: u64, coordinate| at.wrapping_add(coordinate.wrapping_mul(stride.value)),
        );
        axes = slower;
    }
    addresses
}

/// Loads or stores the words of the first `count` items.
#[inline(always)]
unsafe fn transfer<T: Packed, const STORES: bool>(
    addresses: Words,
    words: &mut Words,
    count: usize,
) {
    each!(ITEMS, |k| {
        let at = core::ptr::with_exposed_provenance_mut::<T>(addresses[k] as usize);
        // SAFETY: the caller vouches for those items.
        unsafe {
            match (k < count, STORES) {
                (true, true) => memory::store::<T, false>(at, T::from_word(words[k])),
                (true, false) => words[k] = memory::load::<T, cache::All, false>(at).to_word(),
                _ => {}
            }
        }
    });
}

#[inline(always)]
unsafe fn transfer_sized<const STORES: bool>(
    scalar: Scalar,
    addresses: Words,
    mut words: Words,
    count: usize,
) -> Words {
    // SAFETY: the caller guarantees that each address has an item of `scalar`'s size.
    unsafe {
        match scalar.bytes() {
            1 => transfer::<u8, STORES>(addresses, &mut words, count),
            2 => transfer::<u16, STORES>(addresses, &mut words, count),
            4 => transfer::<u32, STORES>(addresses, &mut words, count),
            _ => transfer::<u64, STORES>(addresses, &mut words, count),
        }
    }
    words
}

/// Runs a program for up to [`ITEMS`] of these slots, a warp apart. Their items are read `start` further on.
///
/// # Safety
/// As [`Interpreter`](super::Interpreter) has it.
#[inline(always)]
pub(super) unsafe fn run(steps: &[Step], start: usize, slots: Range<usize>) {
    let (count, mut rest) = (slots.len().div_ceil(LANES), steps);
    let mut registers = MaybeUninit::<[Words; GPU_REGISTERS]>::uninit();
    let registers = registers.as_mut_ptr().cast::<Words>();
    // SAFETY: the program's builder has checked each step's registers, bases and axes, and its arrays are valid
    // and aligned.
    unsafe {
        let get = |number: u8| registers.add(number.into()).read();
        while let [step, later @ ..] = rest {
            arch::keep_rolled();
            let Step { value, action, scalar, to, from: [a, b, c] } = *step;
            let rank = if let Action::Load(rank) | Action::Store(rank) = action { rank } else { 0 };
            let axes;
            (axes, rest) = later.split_at_unchecked(2 * usize::from(rank));
            let words = match action {
                Action::Constant | Action::Axis => [value; ITEMS],
                Action::Index => array!(|k| (start + slots.start + k * LANES) as u64),
                Action::Load(_) => transfer_sized::<false>(
                    scalar,
                    addresses(value, axes, start + slots.start),
                    [0; ITEMS],
                    count,
                ),
                Action::Store(_) => {
                    transfer_sized::<true>(
                        scalar,
                        addresses(value, axes, slots.start),
                        get(a),
                        count,
                    );
                    continue;
                }
                Action::Cast(from) => cast(get(a), from, scalar),
                Action::Unary(op) => {
                    let a = get(a);
                    with_widest!(scalar, T => op.basic(#[inline(always)] |op| map(a, #[inline(always)] |a| T::unary(op, a)))).unwrap_or(a)
                }
                Action::Binary(op @ (Binary::Divide | Binary::Remainder)) => {
                    let own = |number: u8| registers.add(number.into()).cast();
                    with_widest!(scalar, T => divide::<T>(op, [own(a), own(b), own(to)]));
                    get(to)
                }
                Action::Binary(op) => {
                    let (a, b) = (get(a), get(b));
                    with_widest!(scalar, T => op.basic(#[inline(always)] |op| zip(a, b, #[inline(always)] |a, b| T::binary(op, a, b)))).unwrap_or(a)
                }
                Action::Compare(op) => {
                    let (a, b) = (get(a), get(b));
                    with_widest!(scalar, T => op.basic(#[inline(always)] |op| zip(a, b, #[inline(always)] |a, b| op.of::<T>(a, b)))).unwrap_or(a)
                }
                Action::Select => {
                    let (a, b, c) = (get(a), get(b), get(c));
                    array!(|k| if a[k] != 0 { b[k] } else { c[k] })
                }
            };
            registers.add(to.into()).write(extended(words, scalar));
        }
    }
}
