//! The host's versions of the GPU instructions.

mod faults;
mod slots;
mod sync;
mod user;

pub use faults::on_own_stack;
pub(crate) use faults::{own_flag, raise};
pub(crate) use slots::*;
pub(crate) use sync::*;
pub(crate) use user::*;

use crate::cache::{CacheModifier, StoreModifier};
use core::mem::MaybeUninit;

pub(crate) use super::emulator::instructions::*;

/// A GPU faults on a misaligned word, so tests must too.
#[inline(always)]
fn check_alignment(address: *const u8, word: usize) {
    debug_assert!(address.addr().is_multiple_of(word), "misaligned access");
}

#[inline(always)]
#[expect(clippy::extra_unused_type_parameters, reason = "the GPU's version uses it")]
pub(crate) unsafe fn load<M: CacheModifier>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    word: usize,
) {
    check_alignment(from, word);
    // SAFETY: the caller guarantees that `from` can be read and `to` written for `bytes` bytes.
    unsafe { from.copy_to_nonoverlapping(to, bytes) }
}

#[inline(always)]
#[expect(clippy::extra_unused_type_parameters, reason = "only a GPU has cache policies")]
pub(crate) unsafe fn store<M: StoreModifier>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    word: usize,
) {
    check_alignment(to, word);
    // SAFETY: the caller guarantees that `from` can be read and `to` written for `bytes` bytes.
    unsafe { from.copy_to_nonoverlapping(to, bytes) }
}

pub(crate) fn thread_here() -> u32 {
    thread_idx_x() as u32
}

pub(crate) fn anew(value: u32) -> u32 {
    value
}

pub(crate) fn keep_rolled() {}

pub(crate) fn expect_blocks<const BLOCKS: usize>() {}

pub(crate) fn prefetch(_: *const u8) {}

pub(crate) fn bytes_from(words: [MaybeUninit<u32>; 2], offset: u32) -> MaybeUninit<u32> {
    // SAFETY: the four bytes are inside the two words.
    unsafe { words.as_ptr().byte_add(offset as usize % 4).read_unaligned() }
}

pub(crate) fn permute_bytes(words: [MaybeUninit<u32>; 2], selector: u32) -> MaybeUninit<u32> {
    let first = words.as_ptr().cast::<MaybeUninit<u8>>();
    // SAFETY: three bits name one of the eight bytes, and four bytes make a word.
    unsafe {
        core::mem::transmute([0, 4, 8, 12].map(|shift| *first.add(selector as usize >> shift & 7)))
    }
}

pub(crate) fn swap_if<T>(flag: u32, [a, b]: [T; 2]) -> [T; 2] {
    if flag != 0 { [b, a] } else { [a, b] }
}

pub(crate) fn shared_start() -> u32 {
    0
}

pub(crate) unsafe fn load_shared(offset: u32, to: *mut u8, word: usize) {
    // SAFETY: the caller guarantees that `to` has `word` bytes, and `shared_word` checks the range in shared
    // memory.
    unsafe { shared_word(offset, word).copy_to_nonoverlapping(to, word) }
}

pub(crate) unsafe fn start_copy(from: *const u8, offset: u32) {
    check_alignment(from, 16);
    // SAFETY: the caller guarantees that `from` has 16 bytes.
    unsafe { store_shared(from, offset, 16) }
}

pub(crate) fn finish_copies() {}

pub(crate) unsafe fn take_head(
    takes_second: bool,
    from: [u32; 2],
    heads: [*mut u8; 2],
    taken: *mut u8,
    word: usize,
) {
    let run = usize::from(takes_second);
    // SAFETY: the caller keeps a valid `T` after each run's address, and `taken` is a local of that size.
    unsafe {
        heads[run].copy_to_nonoverlapping(taken, word);
        load_shared(from[run], heads[run], word);
    }
}

pub(crate) fn add_if(holds: bool, [a, b]: [u32; 2], [x, y]: [u32; 2]) -> [u32; 2] {
    if holds { [a + x, b + y] } else { [a, b] }
}

pub(crate) fn add_to_one(is_second: bool, mut numbers: [u32; 2], step: u32) -> [u32; 2] {
    numbers[usize::from(is_second)] += step;
    numbers
}

pub(crate) unsafe fn store_shared(from: *const u8, offset: u32, word: usize) {
    // SAFETY: the caller guarantees that `from` has `word` bytes, and `shared_word` checks the range in shared
    // memory.
    unsafe { from.copy_to_nonoverlapping(shared_word(offset, word), word) }
}

#[inline(always)]
pub(crate) unsafe fn table_word(table: *const u64, offset: u32) -> u64 {
    // SAFETY: the caller guarantees that the table is alive and that `offset` is inside it.
    unsafe { table.byte_add(offset as usize).read() }
}

#[inline(always)]
pub(crate) fn multiply_high(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

#[inline(always)]
pub(crate) fn shift_right(value: u32, bits: u32) -> u32 {
    value >> bits
}

pub(crate) unsafe fn take_ticket(counter: *mut u32, last: u32) -> u32 {
    // SAFETY: the caller guarantees that the counter is alive, and emulated threads run one at a time.
    unsafe { counter.replace(if *counter >= last { 0 } else { *counter + 1 }) }
}

pub(crate) fn opaque<T>(value: T) -> T {
    value
}

macro_rules! extremes {
    ($($name:ident: $type:ident, $method:ident;)*) => {$(
        /// It skips NaN.
        #[inline(always)]
        pub(crate) fn $name(a: half::$type, b: half::$type) -> half::$type {
            half::$type::from_f32(a.to_f32().$method(b.to_f32()))
        }
    )*};
}
extremes! {
    lesser_f16: f16, min;
    greater_f16: f16, max;
    lesser_bf16: bf16, min;
    greater_bf16: bf16, max;
}

/// Only a GPU has marks.
pub(crate) unsafe fn give<const ARGUMENT: usize, T>(_: &T) {}

pub(crate) unsafe fn run_mark<const FORM: usize, const N: usize>(_: usize) {
    unreachable!("a template runs only on a GPU")
}

pub(crate) unsafe fn take<T>() -> T {
    unreachable!("a template runs only on a GPU")
}

/// A host need not have an instruction that fuses these.
#[inline(always)]
pub(crate) fn quick_mul_add(a: f32, b: f32, c: f32) -> f32 {
    a * b + c
}

#[inline(always)]
pub(crate) fn quick_exp2(x: f32) -> f32 {
    x.exp2()
}

#[inline(always)]
pub(crate) fn quick_reciprocal(x: f32) -> f32 {
    x.recip()
}
