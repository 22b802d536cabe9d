//! Stores of whole items to slots that other threads may be writing.
//!
//! An aligned item of up to 16 bytes takes one store, which a GPU does whole. Any other is written under a lock.

use crate::arch::{VECTOR, word};
use crate::cache::WriteBack;
use core::arch::asm;

/// The base-2 logarithm of the number of locks, which `runtime!` declares.
const LOCK_BITS: u32 = 17;

/// Writes an item while holding the lock that its address picks. The lock holds that address, so a thread that finds its
/// own slot being written lets the other win, and never waits for it.
#[inline(always)]
unsafe fn store_locked<T>(slot: *mut T, item: T) {
    let number =
        (slot.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - LOCK_BITS);
    // SAFETY: the number is that of a lock, and a thread that holds one cannot panic or wait.
    unsafe {
        let locks: u64;
        asm!("mov.u64 {}, warpiter_locks;", out(reg64) locks, options(pure, nomem, nostack));
        let lock = locks + 8 * number;
        loop {
            let holder: usize;
            asm!("atom.acquire.gpu.global.cas.b64 {}, [{}], 0, {};", out(reg64) holder, in(reg64) lock, in(reg64) slot, options(nostack));
            if holder == 0 {
                super::store::<WriteBack>(
                    (&raw const item).cast(),
                    slot.cast(),
                    size_of::<T>(),
                    const { word(align_of::<T>()) },
                );
                asm!("st.release.gpu.global.b64 [{}], 0;", in(reg64) lock, options(nostack));
            }
            // The test is hidden, or LLVM would move the store out of the loop, where it waits for the warp's other lanes.
            if super::opaque(u32::from(holder == 0 || holder == slot.addr())) != 0 {
                return;
            }
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn store_racing<T>(slots: *mut T, index: usize, item: T, _is_number: bool) {
    let bytes = size_of::<T>();
    let is_one_word = const { size_of::<T>().is_power_of_two() && size_of::<T>() <= VECTOR };
    // SAFETY: the caller gives a live slot. All slots are aligned as the first is, so all threads go one way.
    unsafe {
        if is_one_word && (align_of::<T>() == bytes || slots.addr().is_multiple_of(bytes)) {
            super::store_relaxed((&raw const item).cast(), slots.add(index).cast(), bytes)
        } else if bytes > 0 {
            store_locked(slots.add(index), item)
        }
    }
}
