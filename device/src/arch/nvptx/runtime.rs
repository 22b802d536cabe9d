//! What generated source needs around a kernel: entry points, the panic handler and an exact
//! remainder.

use crate::failure::{FILE_BYTES, FailureFlag, Fault, Log, RECORDS, Record, Reporter};
use core::any::type_name;
use core::arch::asm;
use core::mem::transmute_copy;
use half::{bf16, f16};

/// Declares what every crate of kernels needs once.
#[macro_export]
macro_rules! runtime {
    () => {
        ::core::arch::global_asm!(
            ".extern .shared .align 128 .b8 warpiter_shared[];",
            ".shared .align 8 .b8 warpiter_reporter[32]; // if-fallible",
        );

        /// `==` on arrays calls this, and no library that we link has it.
        #[unsafe(no_mangle)]
        unsafe extern "C" fn memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
            let mut differences = (0..len).map(|i| unsafe { *a.add(i) as i32 - *b.add(i) as i32 });
            differences.find(|&d| d != 0).unwrap_or(0)
        }
    };
}

/// Puts the reporter where the panic handler, which has no access to parameters, can find it.
#[inline(always)]
pub unsafe fn publish(reporter: Reporter) {
    // SAFETY: every thread runs this first, and `runtime!` declares the 32 bytes.
    unsafe {
        asm!(
            "{{ .reg .b32 t, u; .reg .pred p; mov.u32 t, %tid.x; mov.u32 u, %tid.y; or.b32 t, t, u; \
             mov.u32 u, %tid.z; or.b32 t, t, u; setp.eq.b32 p, t, 0; \
             @p st.shared.b64 [warpiter_reporter], {}; @p st.shared.b64 [warpiter_reporter+8], {}; \
             @p st.shared.b64 [warpiter_reporter+16], {}; @p st.shared.b64 [warpiter_reporter+24], {}; \
             barrier.sync 0; }} // if-fallible",
            in(reg64) reporter.flag, in(reg64) reporter.log, in(reg64) reporter.job, in(reg64) reporter.kernel,
            options(nostack)
        );
    }
}

/// Fails a job. If this thread is the first to do so and the log has room, `fill` says why.
///
/// Jobs on a stream run in turn, so the thread that changes the word is the only one that writes the log.
#[inline(always)]
unsafe fn report(flag: *mut FailureFlag, log: *mut Log, job: u64, fill: impl FnOnce(*mut Record)) {
    // SAFETY: the host keeps the word and the log alive.
    unsafe {
        let previous: u64;
        asm!(
            "atom.relaxed.gpu.global.exch.b64 {}, [{}], {};",
            out(reg64) previous, in(reg64) &raw mut (*flag).job, in(reg64) job, options(nostack)
        );
        if previous == job {
            return;
        }
        let record = &raw mut (*log).records[(*flag).written as usize % RECORDS];
        if (&raw const (*record).job).read_volatile() == 0 {
            fill(record);
            (*flag).written += 1;
            asm!("fence.acq_rel.sys;", options(nostack));
            (&raw mut (*record).job).write_volatile(job);
        } else {
            (&raw mut (*log).dropped).write_volatile(job);
        }
    }
}

#[cold]
#[inline(never)]
pub(super) unsafe fn report_fault(flag: *mut FailureFlag, log: *mut Log, job: u64, fault: Fault) {
    // SAFETY: the flag and the log are those of the launch's stream, which outlive its kernels.
    unsafe { report(flag, log, job, |record| (*record).fault = Some(fault)) }
}

/// Only the location is read: touching the message would link all of `core::fmt` into the kernel.
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: `publish` ran.
    unsafe {
        let reporter: *const Reporter;
        asm!("cvta.shared.u64 {}, warpiter_reporter; // panics", out(reg64) reporter, options(nostack));
        let Reporter { flag, log, job, kernel } = *reporter;
        report(flag, log, job, |record| {
            let location = info.location().unwrap_unchecked();
            let file = location.file().as_bytes();
            let len = file.len().min(FILE_BYTES);
            let tail = file.as_ptr().add(file.len() - len);
            tail.copy_to_nonoverlapping((&raw mut (*record).file).cast(), len);
            (*record).file_len = len as u32;
            (*record).fault = None;
            (*record).kernel = kernel;
            (*record).line = location.line();
            (*record).column = location.column();
        });
        asm!("exit;", options(noreturn, nostack))
    }
}

/// The exact remainder, if `A` and `B` are one float type. (`TypeId` would rule out references.) LLVM divides, truncates and
/// multiplies, which is wrong for large quotients.
///
/// # Safety
/// `R` is the type of `a % b`.
#[inline(always)]
pub unsafe fn float_remainder<A, B, R>(a: &A, b: &B) -> Option<R> {
    macro_rules! exact {
        ($($float:ty => $remainder:expr;)*) => {$(
            if type_name::<A>() == type_name::<$float>() && type_name::<B>() == type_name::<$float>() {
                let remainder: fn($float, $float) -> $float = $remainder;
                // SAFETY: `A` and `B` are this type, and so is their remainder.
                return unsafe { Some(transmute_copy(&remainder(transmute_copy(a), transmute_copy(b)))) };
            }
        )*};
    }
    exact! {
        f32 => std::libm::fmodf;
        f64 => std::libm::fmod;
        f16 => |a, b| f16::from_f32(std::libm::fmodf(a.to_f32(), b.to_f32()));
        bf16 => |a, b| bf16::from_f32(std::libm::fmodf(a.to_f32(), b.to_f32()));
    }
    None
}
