//! Tests which state space an address is in.
//!
//! Only LLVM's own intrinsic lets it turn generic loads and stores into shared ones, which ptxas does not do. rustc has
//! renamed the ABI of intrinsics, so this crate is tried with each name in `abi`, and at last with assembly.

#![no_std]
#![feature(asm_experimental_arch)]
#![cfg_attr(abi = "llvm-intrinsic", feature(link_llvm_intrinsics))]
#![cfg_attr(abi = "unadjusted", feature(abi_unadjusted, link_llvm_intrinsics))]

macro_rules! declare {
    ($($abi:literal)*) => {$(
        #[cfg(abi = $abi)]
        unsafe extern $abi {
            #[link_name = "llvm.nvvm.isspacep.shared"]
            pub safe fn is_shared(address: *const u8) -> bool;
        }
    )*};
}
declare!("llvm-intrinsic" "unadjusted");

#[cfg(abi = "none")]
#[inline(always)]
pub fn is_shared(address: *const u8) -> bool {
    let is_there: u32;
    // SAFETY: the instruction does not follow the address.
    unsafe {
        core::arch::asm!(
            "{{ .reg .pred p; isspacep.shared p, {}; selp.b32 {}, 1, 0, p; }}",
            in(reg64) address, out(reg32) is_there, options(pure, nomem, nostack)
        );
    }
    is_there != 0
}
