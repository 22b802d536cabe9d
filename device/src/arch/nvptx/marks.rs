//! Marks: comments in PTX that name registers, and that the host replaces by code before the driver sees them.
//!
//! No mark is `pure`, so LLVM keeps them all, in order.

use super::Bits32;
use core::arch::asm;
use core::mem::MaybeUninit;

/// Repeats `$body` with the constant `$WORD` for each 4 bytes of a `$T`, which has up to 256.
macro_rules! for_words {
    ($T:ty, |$WORD:ident| $body:block) => {
        const { assert!(size_of::<$T>() <= 256) };
        for_words!(@ $T, $WORD, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
            32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63)
    };
    (@ $T:ty, $WORD:ident, $body:block, $($number:literal)*) => {$(
        if const { 4 * $number < size_of::<$T>() } {
            const $WORD: usize = $number;
            $body
        }
    )*};
}

/// Gives the next [`run_mark`] its argument with this number.
#[inline(always)]
pub(crate) unsafe fn give<const ARGUMENT: usize, T>(value: &T) {
    for_words!(T, |WORD| {
        let mut word = Bits32::uninit();
        // SAFETY: only bytes of the value are copied.
        unsafe {
            let from = core::ptr::from_ref(value).cast::<u8>().add(4 * WORD);
            from.copy_to_nonoverlapping(
                word.as_mut_ptr().cast(),
                (size_of::<T>() - 4 * WORD).min(4),
            );
            asm!("/*in {} {} {} */", const ARGUMENT, const WORD, in(reg32) word, options(nomem, nostack));
        }
    });
}

/// Stands for the program of the hole in this form, on `N` items from `index`. It names the parameter, so it is never left in a function.
#[inline(always)]
pub(crate) unsafe fn run_mark<const FORM: usize, const N: usize>(index: usize) {
    // SAFETY: whoever pastes the program vouches for it.
    unsafe {
        asm!("/*run {} {} {} warpiter_parameter */", const FORM & 0xff, const N, in(reg64) index, options(nostack))
    }
}

/// Takes the result of the last [`run_mark`].
#[inline(always)]
pub(crate) unsafe fn take<T>() -> T {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: every byte of the value is written, and the program gives a valid `T`.
    unsafe {
        for_words!(T, |WORD| {
            let word: Bits32;
            asm!("/*out {} {} */", const WORD, out(reg32) word, options(nomem, nostack));
            let to = value.as_mut_ptr().cast::<u8>().add(4 * WORD);
            to.copy_from_nonoverlapping(word.as_ptr().cast(), (size_of::<T>() - 4 * WORD).min(4));
        });
        value.assume_init()
    }
}
