//! The host's atomics. Emulated threads run one at a time, so plain accesses will do.

use super::shared_word;
use crate::arch::Class;
use core::mem::MaybeUninit;

type Pair = (MaybeUninit<u32>, u32);

pub(crate) unsafe fn load_pairs<const N: usize>(from: *const u64) -> [Pair; N] {
    super::check_alignment(from.cast(), 8 * N);
    // SAFETY: the caller guarantees that the address is aligned and has `N` pairs, and the upper halves are
    // always written.
    unsafe {
        let pairs = from.cast::<[[MaybeUninit<u32>; 2]; N]>().read();
        pairs.map(|[low, high]| (low, high.assume_init()))
    }
}

pub(crate) unsafe fn store_pair(to: *mut u64, (low, high): Pair) {
    // SAFETY: the caller guarantees that the address is aligned and inside the look-back's memory.
    unsafe { to.cast::<[MaybeUninit<u32>; 2]>().write([low, MaybeUninit::new(high)]) }
}

macro_rules! atomics {
    ($(fn $name:ident($place:ident: $kind:ty $(, $value:ident: $type:ty)*) $(-> $result:ty)? = $body:expr;)*) => {$(
        pub(crate) unsafe fn $name($place: $kind $(, $value: $type)*) $(-> $result)? {
            // SAFETY: the caller of this unsafe function guarantees that `place` is aligned and alive.
            unsafe { $body }
        }
    )*};
}

fn shared(at: u32) -> *mut u32 {
    shared_word(at, 4).cast()
}

atomics! {
    fn load_atomic(at: *mut u64) -> u64 = *at;
    fn fetch_add(at: *mut u64, value: u64) -> u64 = at.replace((*at).wrapping_add(value));
    fn store_atomic(at: *mut u64, value: u64) = *at = value;
    fn load_atomic_u32(at: *mut u32) -> u32 = *at;
    fn store_atomic_u32(at: *mut u32, value: u32) = *at = value;
    fn fetch_add_u32(at: *mut u32, value: u32) -> u32 = at.replace(*at + value);
    fn fetch_or_u32(at: *mut u32, bits: u32) -> u32 = at.replace(*at | bits);
    fn add_releasing(at: *mut u32, value: u32) = *at += value;
    fn load_acquiring(at: *mut u32) -> u32 = *at;
    fn set_bits(at: *mut u64, bits: u64) = *at |= bits;
    fn add_u64(at: *mut u64, value: u64) = *at += value;
    fn add_u32(at: *mut u32, value: u32) = *at += value;
    fn raise_to(at: *mut u64, value: u64) = *at = value.max(*at);
    fn increment_shared(at: u32) = *shared(at) += 1;
    fn add_shared(at: u32, value: u32) = *shared(at) += value;
    fn load_shared_atomic(at: u32) -> u32 = *shared(at);
    fn fetch_add_shared(at: u32, value: u32) -> u32 = shared(at).replace(*shared(at) + value);
    fn raise_shared(at: u32, value: u32) = *shared(at) = value.max(*shared(at));
    fn or_shared(at: u32, bits: u32) = *shared(at) |= bits;
    fn load_shared_half(at: u32) -> u32 = (*shared_word(at, 2).cast::<u16>()).into();
    fn store_shared_half(at: u32, value: u32) = *shared_word(at, 2).cast() = value as u16;
    fn claim_shared(at: u32, value: u32) -> u32 = shared(at).replace(if *shared(at) == 0 { value } else { *shared(at) });
}

pub(crate) unsafe fn add_in_place<const GLOBAL: bool>(
    place: *mut u8,
    value: *const u8,
    bytes: usize,
    class: Class,
) {
    // SAFETY: the caller gives a place and a value of this size, and emulated threads take turns.
    unsafe {
        match (class, bytes) {
            (Class::Float, 4) => *place.cast::<f32>() += *value.cast::<f32>(),
            (Class::Float, _) => *place.cast::<f64>() += *value.cast::<f64>(),
            (_, 4) => *place.cast() = u32::wrapping_add(*place.cast(), *value.cast()),
            _ => *place.cast() = u64::wrapping_add(*place.cast(), *value.cast()),
        }
    }
}
