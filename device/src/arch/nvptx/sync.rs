//! Votes, atomics, and the words by which blocks tell each other things.

use super::Bits32;
use crate::arch::Class;
use crate::failure::Fault;
use core::arch::asm;

/// A bit for each lane for which `holds` does.
#[inline(always)]
pub(crate) fn ballot(holds: bool) -> u32 {
    let bits;
    // SAFETY: all lanes call this together.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.b32 p, {}, 0; vote.sync.ballot.b32 {}, p, -1; }}",
            in(reg32) u32::from(holds), out(reg32) bits, options(nostack, nomem)
        );
    }
    bits
}

/// Returns the lanes in `lanes` whose `value`, which is below 256, is the same as this lane's. `match.any` is
/// slower.
///
/// ptxas moves the bits of one register to predicates together, and if those are seven it can run out of
/// predicates and refuse the kernel. So the upper four come from another register.
#[inline(always)]
pub(crate) fn match_byte(value: u32, mut lanes: u32) -> u32 {
    macro_rules! vote {
        ($($from:literal: $a:literal $b:literal),*) => {
            asm!(
                "{{ .reg .pred p, q; .reg .b32 x, y, upper; mul.lo.u32 upper, {value}, 0x1010;",
                $(concat!(
                    "and.b32 x, ", $from, ", ", $a, "; setp.ne.b32 p, x, 0; vote.sync.ballot.b32 x, p, -1; @!p not.b32 x, x; ",
                    "and.b32 y, ", $from, ", ", $b, "; setp.ne.b32 q, y, 0; vote.sync.ballot.b32 y, q, -1; @!q not.b32 y, y; ",
                    "lop3.b32 {lanes}, {lanes}, x, y, 0x80;"
                ),)*
                "}}",
                value = in(reg32) value, lanes = inout(reg32) lanes, options(nostack, nomem)
            )
        };
    }
    // SAFETY: all lanes call this together.
    unsafe { vote!("{value}": 1 2, "{value}": 4 8, "upper": 256 512, "upper": 1024 2048) };
    lanes
}

/// Returns the lanes in `lanes` whose `value` has the same bits `BIT` and `BIT + 1` as this lane's.
#[inline(always)]
pub(crate) fn match_pair<const BIT: u32>(value: u32, mut lanes: u32) -> u32 {
    // SAFETY: all lanes call this together.
    unsafe {
        asm!(
            "{{ .reg .pred p, q; .reg .b32 x, y; \
             and.b32 x, {value}, {low}; setp.ne.b32 p, x, 0; vote.sync.ballot.b32 x, p, -1; @!p not.b32 x, x; \
             and.b32 y, {value}, {high}; setp.ne.b32 q, y, 0; vote.sync.ballot.b32 y, q, -1; @!q not.b32 y, y; \
             lop3.b32 {lanes}, {lanes}, x, y, 0x80; }}",
            value = in(reg32) value, lanes = inout(reg32) lanes, low = const 1u32 << BIT, high = const 2u32 << BIT,
            options(nostack, nomem)
        )
    };
    lanes
}

/// Lets each lane see what the others have written to shared memory.
#[inline(always)]
pub(crate) fn sync_warp() {
    // SAFETY: all lanes call this together.
    unsafe { asm!("bar.warp.sync -1;", options(nostack)) }
}

/// Waits for the block, and says whether `holds` does for any of its threads.
#[inline(always)]
pub(crate) fn any_in_block(holds: bool) -> bool {
    let any: u32;
    // SAFETY: all threads that have not exited call this together.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.b32 p, {}, 0; barrier.red.or.pred p, 0, p; selp.b32 {}, 1, 0, p; }}",
            in(reg32) u32::from(holds), out(reg32) any, options(nostack)
        );
    }
    any != 0
}

/// One turn of a spin. It ends the thread if the job has failed, as what it waits for may never come.
#[inline(always)]
pub(crate) fn pause(nanoseconds: u32) {
    // SAFETY: a kernel that can panic has published its reporter, whose word the host keeps alive.
    unsafe {
        asm!(
            "nanosleep.u32 {};",
            "{{ .reg .b64 word, job; .reg .pred p; ld.shared.b64 word, [warpiter_reporter]; \
             ld.shared.b64 job, [warpiter_reporter+16]; ld.relaxed.gpu.global.b64 word, [word]; \
             setp.eq.b64 p, word, job; @p exit; }} // if-fallible",
            in(reg32) nanoseconds, options(nostack)
        );
    }
}

/// Whether a lane that waits with its warp can stop, which is once every lane is ready.
#[inline(always)]
pub(crate) fn can_stop_waiting(is_ready: bool) -> bool {
    super::leave_if_a_lane_failed();
    ballot(!is_ready) == 0
}

/// The launch's failure flag, and its job's number. A kernel that asks counts as one that can fail.
#[inline(always)]
pub(crate) fn own_flag() -> (*const crate::failure::FailureFlag, u64) {
    let (flag, job);
    // SAFETY: every parameter starts with its reporter.
    unsafe {
        asm!(
            "ld.param.b64 {}, [warpiter_parameter]; ld.param.b64 {}, [warpiter_parameter+16]; // raises",
            out(reg64) flag, out(reg64) job, options(nostack, nomem)
        );
    }
    (flag, job)
}

/// Fails the job, and goes on. Like `table_word`, it must be inlined into the entry point.
#[inline(always)]
pub(crate) fn raise(fault: Fault, [first, second]: [u64; 2]) {
    let (flag, log, job, kernel);
    // SAFETY: every parameter starts with its reporter.
    unsafe {
        asm!(
            "ld.param.b64 {}, [warpiter_parameter]; ld.param.b64 {}, [warpiter_parameter+8]; \
             ld.param.b64 {}, [warpiter_parameter+16]; ld.param.b64 {}, [warpiter_parameter+24]; // raises",
            out(reg64) flag, out(reg64) log, out(reg64) job, out(reg64) kernel, options(nostack, nomem)
        );
        super::runtime::report_fault((flag, log), (job, kernel), fault, (first, second));
    }
}

/// Reads `N` pairs, 1 or 2, that another block may be writing. Each pair is read whole.
#[inline(always)]
pub(crate) unsafe fn load_pairs<const N: usize>(from: *const u64) -> [(Bits32, u32); N] {
    let mut pairs = [(Bits32::uninit(), 0); 2];
    let [(a, b), (c, d)] = &mut pairs;
    // SAFETY: the caller guarantees that the address is aligned and inside the look-back's memory.
    unsafe {
        if N == 1 {
            asm!("{{ .reg .b64 x; ld.relaxed.gpu.global.b64 x, [{}]; mov.b64 {{{}, {}}}, x; }}",
                in(reg64) from, out(reg32) *a, out(reg32) *b, options(nostack));
        } else {
            asm!(
                "{{ .reg .b64 x, y; ld.relaxed.gpu.global.v2.b64 {{x, y}}, [{}]; \
                 mov.b64 {{{}, {}}}, x; mov.b64 {{{}, {}}}, y; }}",
                in(reg64) from, out(reg32) *a, out(reg32) *b, out(reg32) *c, out(reg32) *d, options(nostack)
            );
        }
    }
    crate::unroll::array!(|k| pairs[k])
}

/// Writes a pair whole, for other blocks to read.
#[inline(always)]
pub(crate) unsafe fn store_pair(to: *mut u64, (low, high): (Bits32, u32)) {
    // SAFETY: the caller guarantees that the address is aligned and inside the look-back's memory.
    unsafe {
        asm!("{{ .reg .b64 x; mov.b64 x, {{{}, {}}}; st.relaxed.gpu.global.b64 [{}], x; }}",
            in(reg32) low, in(reg32) high, in(reg64) to, options(nostack));
    }
}

macro_rules! atomics {
    ($($(#[$doc:meta])* fn $name:ident($place:ty: $space:ident $(, $value:ident: $type:ty: $register:ident)*) $(-> $result:ty: $out:ident)? = $text:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(crate) unsafe fn $name(place: $place $(, $value: $type)*) $(-> $result)? {
            $(let old: $result;)?
            // SAFETY: the caller of this unsafe function guarantees that `place` is aligned and alive.
            unsafe { asm!($text, $(out($out) old,)? in($space) place, $(in($register) $value,)* options(nostack)) };
            $(old as $result)?
        }
    )*};
}
atomics! {
    /// Reads a word that other blocks change.
    fn load_atomic(*mut u64: reg64) -> u64: reg64 = "ld.relaxed.gpu.global.b64 {}, [{}];";
    fn fetch_add(*mut u64: reg64, value: u64: reg64) -> u64: reg64 = "atom.relaxed.gpu.global.add.u64 {}, [{}], {};";
    fn store_atomic(*mut u64: reg64, value: u64: reg64) = "st.relaxed.gpu.global.b64 [{}], {};";
    fn load_atomic_u32(*mut u32: reg64) -> u32: reg32 = "ld.relaxed.gpu.global.b32 {}, [{}];";
    fn store_atomic_u32(*mut u32: reg64, value: u32: reg32) = "st.relaxed.gpu.global.b32 [{}], {};";
    fn fetch_add_u32(*mut u32: reg64, value: u32: reg32) -> u32: reg32 = "atom.relaxed.gpu.global.add.u32 {}, [{}], {};";
    fn fetch_or_u32(*mut u32: reg64, bits: u32: reg32) -> u32: reg32 = "atom.relaxed.gpu.global.or.b32 {}, [{}], {};";
    /// Whoever reads the sum with `load_acquiring` sees what was written before this.
    fn add_releasing(*mut u32: reg64, value: u32: reg32) = "red.release.gpu.global.add.u32 [{}], {};";
    fn load_acquiring(*mut u32: reg64) -> u32: reg32 = "ld.acquire.gpu.global.b32 {}, [{}];";
    fn set_bits(*mut u64: reg64, bits: u64: reg64) = "red.relaxed.gpu.global.or.b64 [{}], {};";
    fn add_u64(*mut u64: reg64, value: u64: reg64) = "red.relaxed.gpu.global.add.u64 [{}], {};";
    fn add_u32(*mut u32: reg64, value: u32: reg32) = "red.relaxed.gpu.global.add.u32 [{}], {};";
    fn raise_to(*mut u64: reg64, value: u64: reg64) = "red.relaxed.gpu.global.max.u64 [{}], {};";
    fn increment_shared(u32: reg32) = "red.shared.add.u32 [{}], 1;";
    fn add_shared(u32: reg32, value: u32: reg32) = "red.shared.add.u32 [{}], {};";
    fn load_shared_atomic(u32: reg32) -> u32: reg32 = "ld.relaxed.cta.shared.b32 {}, [{}];";
    fn fetch_add_shared(u32: reg32, value: u32: reg32) -> u32: reg32 = "atom.shared.add.u32 {}, [{}], {};";
    fn raise_shared(u32: reg32, value: u32: reg32) = "red.shared.max.u32 [{}], {};";
    fn or_shared(u32: reg32, bits: u32: reg32) = "red.shared.or.b32 [{}], {};";
    /// Puts `value` there if it holds 0, and returns what it held.
    fn claim_shared(u32: reg32, value: u32: reg32) -> u32: reg32 = "atom.shared.cas.b32 {}, [{}], 0, {};";
    /// These two move 16 bits that other lanes may be writing.
    fn load_shared_half(u32: reg32) -> u32: reg32 = "ld.relaxed.cta.shared.u16 {}, [{}];";
    fn store_shared_half(u32: reg32, value: u32: reg32) = "st.relaxed.cta.shared.u16 [{}], {};";
}

/// Adds a number of 4 or 8 bytes to a place in global memory, or else in shared memory, and does not wait for that.
#[inline(always)]
pub(crate) unsafe fn add_in_place<const GLOBAL: bool>(
    place: *mut u8,
    value: *const u8,
    bytes: usize,
    class: Class,
) {
    macro_rules! add {
        ($name:literal, $type:ty, $register:ident) => {{
            let value = value.cast::<$type>().read();
            if GLOBAL {
                asm!(concat!("red.relaxed.gpu.global.add.", $name, " [{}], {};"), in(reg64) place,
                    in($register) value, options(nostack))
            } else {
                asm!(concat!("{{ .reg .b64 a; cvta.to.shared.u64 a, {}; red.shared.add.", $name, " [a], {}; }}"),
                    in(reg64) place, in($register) value, options(nostack))
            }
        }};
    }
    // SAFETY: the caller gives a place and a value of this size.
    unsafe {
        match (class, bytes) {
            (Class::Float, 4) => add!("f32", f32, reg32),
            (Class::Float, _) => add!("f64", f64, reg64),
            (_, 4) => add!("u32", u32, reg32),
            _ => add!("u64", u64, reg64),
        }
    }
}
