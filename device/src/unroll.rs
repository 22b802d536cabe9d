//! Loops that are unrolled whatever the size of their body.
//!
//! An array that is indexed by a loop variable leaves the registers for local memory, and LLVM
//! declines to unroll a loop around a large op.

use core::mem::MaybeUninit;

/// Calls `body` with `0..N`. The host's compiler is left to decide, which keeps tests quick to build.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub(crate) fn each<const N: usize>(body: impl FnMut(usize)) {
    (0..N).for_each(body);
}

/// Calls `body` with `0..N`. Only the first 32 calls are unrolled.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(crate) fn each<const N: usize>(mut body: impl FnMut(usize)) {
    macro_rules! steps {
        ($($k:literal)*) => {$(if const { N > $k } { body($k) })*};
    }
    steps!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    if const { N > 32 } {
        (32..N).for_each(body);
    }
}

/// The array of `item(0)` to `item(N - 1)`.
#[inline(always)]
pub(crate) fn array<T: Copy, const N: usize>(mut item: impl FnMut(usize) -> T) -> [T; N] {
    let mut items = MaybeUninit::<[T; N]>::uninit();
    let first = items.as_mut_ptr().cast::<T>();
    // SAFETY: `each` passes every index below `N`, and no other.
    unsafe {
        each::<N>(
            #[inline(always)]
            |k| first.add(k).write(item(k)),
        );
        items.assume_init()
    }
}

/// The closure itself. Only as an argument can one be marked `#[inline(always)]`.
#[inline(always)]
pub(crate) fn inlined<F>(closure: F) -> F {
    closure
}

/// The instance of a generic `$function` whose constants `$name` have these values. Those depend on
/// generic parameters, and so cannot be generic arguments themselves.
///
/// The choice is made in a constant: rustc would go through the callees of every arm of an `if const`.
/// It does so for kernels that are never launched too, so the values must be listed even for those.
macro_rules! instance {
    (@pick $function:expr;) => { $function };
    (@pick $function:expr; $name:ident = $value:expr, in $options:tt; $($rest:tt)*) => {
        $crate::unroll::instance!(@match $name, $value, $options, $crate::unroll::instance!(@pick $function; $($rest)*))
    };
    (@match $name:ident, $value:expr, [$($option:literal),*], $inner:expr) => {
        match $value {
            $($option => {
                const $name: usize = $option;
                $inner
            })*
            _ => unreachable!(),
        }
    };
    ($function:expr; $($constants:tt)*) => {
        const { $crate::unroll::instance!(@pick $function; $($constants)*) }
    };
}
pub(crate) use instance;

/// The macro forms of the functions above, which mark their closures `#[inline(always)]`.
macro_rules! array_of {
    ($($closure:tt)*) => { $crate::unroll::array(#[inline(always)] $($closure)*) };
}
macro_rules! each_of {
    ($count:tt, $($closure:tt)*) => { $crate::unroll::each::<$count>(#[inline(always)] $($closure)*) };
}
macro_rules! inlined_of {
    ($($closure:tt)*) => { $crate::unroll::inlined(#[inline(always)] $($closure)*) };
}
pub(crate) use {array_of as array, each_of as each, inlined_of as inlined};
