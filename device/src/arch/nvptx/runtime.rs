//! What generated source needs around a kernel: entry points, the panic handler, printing and an exact
//! remainder.

use crate::failure::{FILE_BYTES, FailureFlag, Fault, Log, RECORDS, Record, Reporter};
use core::any::type_name;
use core::arch::asm;
use core::fmt;
use core::mem::transmute_copy;
use half::{bf16, f16};

/// Declares what every crate of kernels needs once.
#[macro_export]
macro_rules! runtime {
    () => {
        ::core::arch::global_asm!(
            ".extern .shared .align 128 .b8 warpiter_shared[];",
            ".shared .align 8 .b8 warpiter_reporter[32]; // if-fallible",
            ".global .align 8 .b64 warpiter_locks[131072];",
            ".extern .func (.param .b32 func_retval0) vprintf(.param .b64 format, .param .b64 arguments);",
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
pub(super) unsafe fn report_fault(
    (flag, log): (*mut FailureFlag, *mut Log),
    (job, kernel): (u64, u64),
    fault: Fault,
    (first, second): (u64, u64),
) {
    // SAFETY: the flag and the log are those of the launch's stream, which outlive its kernels.
    unsafe {
        report(flag, log, job, |record| {
            (*record).fault = Some(fault);
            (*record).details = [first, second];
            (*record).kernel = kernel;
        })
    }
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

/// A part of a line of output. Other threads' output can come between the parts of a longer line.
struct Line {
    bytes: [u8; 256],
    len: usize,
}

impl Line {
    /// Gives the text to the driver, which copies it at once and prints it when the host next waits.
    #[inline(never)]
    fn flush(&mut self) {
        static FORMAT: [u8; 3] = *b"%s\0";
        self.bytes[core::mem::take(&mut self.len) % self.bytes.len()] = 0;
        let arguments = [self.bytes.as_ptr()];
        // SAFETY: `runtime!` declares the function, and the format's one argument is a text that ends with a zero.
        unsafe {
            asm!(
                "{{ .param .b64 format; .param .b64 arguments; .param .b32 status; st.param.b64 [format], {}; \
                 st.param.b64 [arguments], {}; call (status), vprintf, (format, arguments); }}",
                in(reg64) FORMAT.as_ptr(), in(reg64) arguments.as_ptr()
            );
        }
    }
}

impl fmt::Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes().filter(|&byte| byte != 0) {
            if self.len + 1 >= self.bytes.len() {
                self.flush();
            }
            self.bytes[self.len % self.bytes.len()] = byte;
            self.len += 1;
        }
        Ok(())
    }
}

/// What `println!` does in a kernel.
#[inline(never)]
pub fn print_line(text: fmt::Arguments<'_>) {
    let mut line = Line { bytes: [0; _], len: 0 };
    _ = fmt::write(&mut line, format_args!("{text}\n"));
    line.flush();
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
