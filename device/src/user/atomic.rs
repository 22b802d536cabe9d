//! Numbers that many threads change at once.

use crate::arch::{self, Change, Class};
use crate::op::{Arithmetic, Bits, Ordered};
use core::cell::UnsafeCell;
use half::{bf16, f16};

/// What an [`Atomic`] can hold: `bool`, or an integer or a float of up to 64 bits.
///
/// # Safety
/// The type is one word, which its bits convert to and from.
#[diagnostic::on_unimplemented(message = "there are no atomics of `{Self}`")]
pub unsafe trait AtomicValue: Ordered {
    #[doc(hidden)]
    const CLASS: Class;
    #[doc(hidden)]
    fn to_word(self) -> u64;
    #[doc(hidden)]
    fn from_word(word: u64) -> Self;
    #[doc(hidden)]
    fn negated(self) -> Self;
}

macro_rules! values {
    ($($class:ident: $($type:ty = $bits:ty),* => |$value:ident| $to:expr, $from:expr, $negated:expr;)*) => {$($(
        // SAFETY: the type is as wide as its bits.
        unsafe impl AtomicValue for $type {
            const CLASS: Class = Class::$class;

            #[inline(always)]
            fn to_word(self) -> u64 {
                let $value = self;
                $to as $bits as u64
            }

            #[inline(always)]
            fn from_word(word: u64) -> Self {
                let $value = word as $bits;
                $from
            }

            #[inline(always)]
            fn negated(self) -> Self {
                let $value = self;
                $negated
            }
        }
    )*)*};
}
values! {
    Unsigned: bool = u8 => |v| v, v != 0, v;
    Unsigned: u8 = u8, u16 = u16, u32 = u32, u64 = u64, usize = usize => |v| v, v, v.wrapping_neg();
    Signed: i8 = u8, i16 = u16, i32 = u32, i64 = u64, isize = usize => |v| v, v.cast_signed(), v.wrapping_neg();
    Float: f16 = u16, bf16 = u16, f32 = u32, f64 = u64 => |v| v.to_bits(), Self::from_bits(v), -v;
}

/// An item that many threads can read and change at once. Each method that changes it returns what it held.
///
/// Every access is relaxed: it orders nothing else. Integers wrap.
#[derive(Debug)]
#[repr(transparent)]
pub struct Atomic<T>(UnsafeCell<T>);
describe!(cell user::Atomic<T>);

impl<T: crate::plumbing::value::Concrete> crate::plumbing::value::Concrete for Atomic<T> {}

macro_rules! changes {
    ($($(#[$doc:meta])* $name:ident $(where $bound:ident)?: $change:ident, |$held:pat_param, $value:ident| $result:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name(&self, $value: T) -> T $(where T: $bound)? {
            // SAFETY: the item is in a cell.
            let changed = unsafe { arch::try_change(self.place(), size_of::<T>(), (Change::$change, T::CLASS), $value.to_word()) };
            changed.map_or_else(#[inline(always)] || self.update(#[inline(always)] |$held| $result), T::from_word)
        }
    )*};
}

impl<T: AtomicValue> Atomic<T> {
    #[inline(always)]
    fn place(&self) -> *mut u8 {
        self.0.get().cast()
    }

    /// Reads the item.
    #[inline(always)]
    pub fn load(&self) -> T {
        // SAFETY: the item is in a cell.
        T::from_word(unsafe { arch::atomic_load(self.place(), size_of::<T>()) })
    }

    /// Writes the value.
    #[inline(always)]
    pub fn store(&self, value: T) {
        // SAFETY: `self` is a reference, so its place is alive, and `AtomicValue` makes that one aligned word.
        unsafe { arch::atomic_store(self.place(), size_of::<T>(), value.to_word()) }
    }

    /// Writes `new` if the item has the same bits as `current`. The result is `Ok` if it did.
    #[inline(always)]
    pub fn compare_exchange(&self, current: T, new: T) -> Result<T, T> {
        // SAFETY: `self` is a reference, so its place is alive, and `AtomicValue` makes that one aligned word.
        let found = unsafe {
            arch::compare_swap(self.place(), size_of::<T>(), [current.to_word(), new.to_word()])
        };
        if found == current.to_word() { Ok(current) } else { Err(T::from_word(found)) }
    }

    /// Replaces the item by `change` of it. That is called again if another thread came between.
    #[inline(always)]
    pub fn update(&self, change: impl Fn(T) -> T) -> T {
        let mut held = self.load();
        loop {
            match self.compare_exchange(held, change(held)) {
                Ok(held) => return held,
                Err(found) => held = found,
            }
        }
    }

    /// Subtracts `value`.
    #[inline(always)]
    pub fn fetch_sub(&self, value: T) -> T
    where
        T: Arithmetic,
    {
        self.fetch_add(value.negated())
    }

    changes! {
        /// Writes `value`.
        swap: Swap, |_, value| value;
        /// Adds `value`. Floats round in whatever order the threads come, and a GPU can take a subnormal `f32` for 0.
        fetch_add where Arithmetic: Add, |held, value| T::plus(held, value);
        /// Keeps the lesser. NaN is skipped.
        fetch_min: Min, |held, value| T::lesser(held, value);
        /// Keeps the greater. NaN is skipped.
        fetch_max: Max, |held, value| T::greater(held, value);
        /// Keeps the bits that are in `value`.
        fetch_and where Bits: And, |held, value| held & value;
        /// Sets the bits that `value` has.
        fetch_or where Bits: Or, |held, value| held | value;
        /// Flips the bits that `value` has.
        fetch_xor where Bits: Xor, |held, value| held ^ value;
    }
}
