//! PTX instructions. This module and `../../../std` hold every use of an unstable feature.
//!
//! An assembly line that ends in `// if-fallible` is deleted from kernels that cannot panic.

mod marks;
mod newer;
mod racing;
pub mod runtime;
mod sync;
mod user;

pub(crate) use marks::*;
pub(crate) use newer::*;
pub(crate) use racing::store_racing;
pub(crate) use sync::*;
pub(crate) use user::*;

use crate::cache::{CacheModifier, Operator, StoreModifier, StoreOperator};
use core::arch::{asm, nvptx};
use core::mem::MaybeUninit;

type Bits32 = MaybeUninit<u32>;

macro_rules! registers {
    ($($name:ident = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name() -> usize {
            // SAFETY: reading a special register has no side effect.
            unsafe { nvptx::$intrinsic() as usize }
        }
    )*};
}
registers! {
    thread_idx_x = _thread_idx_x;
    block_idx_x = _block_idx_x;
    grid_dim_x = _grid_dim_x;
}

/// The thread's index, read anew. What follows from it is then not hoisted out of loops, to sit in registers.
#[inline(always)]
pub(crate) fn thread_here() -> u32 {
    let thread;
    // SAFETY: the instruction only reads a special register, and every block has `THREADS` threads.
    unsafe {
        asm!("mov.u32 {}, %tid.x;", out(reg32) thread, options(nomem, nostack));
        core::hint::assert_unchecked(thread < crate::tuning::THREADS as u32);
    }
    thread
}

/// Hides a value from the optimiser, which must then work out again whatever depends on it.
#[inline(always)]
pub(crate) fn anew(mut value: u32) -> u32 {
    // SAFETY: the assembly does nothing.
    unsafe { asm!("/* {} */", inout(reg32) value, options(nomem, nostack)) };
    value
}

/// Waits for the block, and ends the thread if another of the block has panicked.
#[inline(always)]
pub(crate) fn sync_threads() {
    // SAFETY: this crate's kernels reach each barrier with every thread that has not exited.
    unsafe {
        nvptx::_syncthreads();
        asm!(
            "{{ .reg .b32 here, all; .reg .pred p; setp.eq.b32 p, 0, 0; \
             barrier.red.popc.u32 here, 1, p; mov.u32 all, %ntid.x; \
             setp.ne.b32 p, here, all; @p exit; }} // if-fallible",
            options(nostack)
        );
    }
}

/// Ends the thread if another of its warp has panicked: a shuffle would read garbage from it.
#[inline(always)]
pub(crate) fn leave_if_a_lane_failed() {
    // SAFETY: a vote touches no memory, and does not wait for lanes that have exited.
    unsafe {
        asm!(
            "{{ .reg .b32 here; .reg .pred p; setp.eq.b32 p, 0, 0; \
             vote.sync.ballot.b32 here, p, -1; setp.ne.b32 p, here, -1; @p exit; }} // if-fallible",
            options(nostack, nomem)
        );
    }
}

/// A `Bits32` may be uninitialised, so padding can travel in a shuffle.
macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident = $mode:literal, clamp $clamp:literal;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name(value: Bits32, lane: u32) -> Bits32 {
            let taken;
            // SAFETY: the warp's folds are called by all lanes together. The assembly is not `pure`, so LLVM keeps it in
            // the branch where it is written.
            unsafe {
                asm!(
                    concat!("shfl.sync.", $mode, ".b32 {}, {}, {}, ", $clamp, ", -1;"),
                    out(reg32) taken, in(reg32) value, in(reg32) lane, options(nomem, nostack)
                );
            }
            taken
        }
    )*};
}
shuffles! {
    /// Takes the value of the lane whose number differs in these bits.
    shuffle_xor = "bfly", clamp 31;
    /// Takes the value of this lane.
    shuffle_from = "idx", clamp 31;
    /// Takes the value from so many lanes before. A lane that has none there keeps its own.
    shuffle_up = "up", clamp 0;
    /// Takes the value from so many lanes later. A lane that has none there keeps its own.
    shuffle_down = "down", clamp 31;
}

#[inline(always)]
pub(crate) fn shared_memory() -> *mut u8 {
    let address;
    // SAFETY: `runtime!` declares the symbol.
    unsafe {
        asm!("cvta.shared.u64 {}, warpiter_shared;", out(reg64) address, options(pure, nomem, nostack));
    }
    address
}

/// Counts from 0 to `last` and starts again. Writes before it are seen by later takers.
#[inline(always)]
pub(crate) unsafe fn take_ticket(counter: *mut u32, last: u32) -> u32 {
    let ticket;
    // SAFETY: the caller guarantees that the counter is alive in global memory.
    unsafe {
        asm!(
            "atom.acq_rel.gpu.global.inc.u32 {}, [{}], {};",
            out(reg32) ticket, in(reg64) counter, in(reg32) last, options(nostack)
        );
    }
    ticket
}

/// Loads one word. The loads are not `pure`, so LLVM cannot sink them to their uses, which would
/// leave fewer of them in flight.
macro_rules! load_word {
    ($operator:literal, $from:ident, $to:ident, $word:ident) => {{
        let (a, b, c, d): (Bits32, Bits32, Bits32, Bits32);
        match $word {
            16 => {
                asm!(concat!("ld.global.", $operator, ".v4.b32 {{{}, {}, {}, {}}}, [{}];"),
                    out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg64) $from,
                    options(readonly, nostack));
                $to.cast::<[Bits32; 4]>().write_unaligned([a, b, c, d]);
            }
            8 => {
                asm!(concat!("ld.global.", $operator, ".v2.b32 {{{}, {}}}, [{}];"),
                    out(reg32) a, out(reg32) b, in(reg64) $from, options(readonly, nostack));
                $to.cast::<[Bits32; 2]>().write_unaligned([a, b]);
            }
            _ => {
                match $word {
                    4 => asm!(concat!("ld.global.", $operator, ".b32 {}, [{}];"),
                        out(reg32) a, in(reg64) $from, options(readonly, nostack)),
                    2 => asm!(concat!("ld.global.", $operator, ".u16 {}, [{}];"),
                        out(reg32) a, in(reg64) $from, options(readonly, nostack)),
                    _ => asm!(concat!("ld.global.", $operator, ".u8 {}, [{}];"),
                        out(reg32) a, in(reg64) $from, options(readonly, nostack)),
                }
                $to.copy_from_nonoverlapping(a.as_ptr().cast(), $word);
            }
        }
    }};
}

/// Copies `bytes` from global memory, a `word` at a time.
#[inline(always)]
pub(crate) unsafe fn load<M: CacheModifier>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    word: usize,
) {
    let mut at = 0;
    while at < bytes {
        // SAFETY: the caller guarantees that both ranges have `bytes` bytes, and that `from` is aligned to
        // `word`.
        unsafe {
            let (from, to) = (from.add(at), to.add(at));
            match M::OPERATOR {
                Operator::Ca => load_word!("ca", from, to, word),
                Operator::Cg => load_word!("cg", from, to, word),
                Operator::Cs => load_word!("cs", from, to, word),
                Operator::Cv => load_word!("cv", from, to, word),
                Operator::Nc => load_word!("nc", from, to, word),
            }
        }
        at += word;
    }
}

/// A short word for a store. In a whole register it would cost an instruction to clear the rest.
#[inline(always)]
fn low_half(word: Bits32) -> MaybeUninit<u16> {
    // SAFETY: neither type need be initialised, and the first two bytes are the low ones.
    unsafe { word.as_ptr().cast::<MaybeUninit<u16>>().read() }
}

macro_rules! store_word {
    ($st:literal, $to:ident, $words:ident, $word:ident) => {{
        let [a, b, c, d] = $words;
        match $word {
            16 => asm!(concat!($st, ".v4.b32 [{}], {{{}, {}, {}, {}}};"), in(reg64) $to,
                in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack)),
            8 => asm!(concat!($st, ".v2.b32 [{}], {{{}, {}}};"), in(reg64) $to,
                in(reg32) a, in(reg32) b, options(nostack)),
            4 => asm!(concat!($st, ".b32 [{}], {};"), in(reg64) $to, in(reg32) a, options(nostack)),
            2 => asm!(concat!($st, ".u16 [{}], {};"), in(reg64) $to, in(reg16) low_half(a), options(nostack)),
            _ => asm!(concat!($st, ".u8 [{}], {};"), in(reg64) $to, in(reg32) a, options(nostack)),
        }
    }};
}

/// Copies `bytes` to global memory, a `word` at a time.
#[inline(always)]
pub(crate) unsafe fn store<M: StoreModifier>(
    from: *const u8,
    to: *mut u8,
    bytes: usize,
    word: usize,
) {
    let mut at = 0;
    while at < bytes {
        let mut words = [Bits32::zeroed(); 4];
        // SAFETY: the caller guarantees that both ranges have `bytes` bytes, and that `to` is aligned to
        // `word`.
        unsafe {
            from.add(at).copy_to_nonoverlapping(words.as_mut_ptr().cast(), word);
            let to = to.add(at);
            match M::OPERATOR {
                StoreOperator::Wb => store_word!("st.global", to, words, word),
                StoreOperator::Cg => store_word!("st.global.cg", to, words, word),
                StoreOperator::Cs => store_word!("st.global.cs", to, words, word),
                StoreOperator::Wt => store_word!("st.global.wt", to, words, word),
            }
        }
        at += word;
    }
}

/// Writes one aligned word, which other threads may be writing too.
#[inline(always)]
unsafe fn store_relaxed(from: *const u8, to: *mut u8, word: usize) {
    let mut words = [Bits32::zeroed(); 4];
    // SAFETY: the caller guarantees that both ranges have `word` bytes, and that `to` is aligned to as many.
    unsafe {
        from.copy_to_nonoverlapping(words.as_mut_ptr().cast(), word);
        if word == 8 {
            asm!("{{ .reg .b64 x; mov.b64 x, {{{}, {}}}; st.relaxed.gpu.global.b64 [{}], x; }}",
                in(reg32) words[0], in(reg32) words[1], in(reg64) to, options(nostack));
        } else {
            store_word!("st.relaxed.gpu.global", to, words, word)
        }
    }
}

/// Stops ptxas from unrolling the loop that this starts, which would take registers for nothing.
#[inline(always)]
pub(crate) fn keep_rolled() {
    // SAFETY: the pragma is only a hint to `ptxas`.
    unsafe { asm!(".pragma \"nounroll\";", options(nostack, nomem)) }
}

/// Tells `ptxas` that a multiprocessor is to hold `BLOCKS` blocks. It then uses the registers that so many can have, and
/// no more. The compiler moves the line to the kernel's header.
#[inline(always)]
pub(crate) fn expect_blocks<const BLOCKS: usize>() {
    // SAFETY: the line is a comment.
    unsafe {
        asm!("/* header: .maxntid {} .minnctapersm {} */", const crate::tuning::THREADS, const BLOCKS,
            options(nostack, nomem))
    }
}

/// Has L2 fetch the sector at this address.
#[inline(always)]
pub(crate) fn prefetch(address: *const u8) {
    // SAFETY: a prefetch changes nothing, and cannot fault.
    unsafe { asm!("prefetch.global.L2 [{}];", in(reg64) address, options(nostack, readonly)) }
}

/// The four bytes of the two words that start at byte `offset % 4`.
#[inline(always)]
pub(crate) fn bytes_from([low, high]: [Bits32; 2], offset: u32) -> Bits32 {
    let word;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("shf.r.wrap.b32 {}, {}, {}, {};", out(reg32) word, in(reg32) low, in(reg32) high, in(reg32) offset << 3, options(pure, nomem, nostack));
    }
    word
}

/// Four of the bytes of the two words. Each four bits of `selector` have the number of one, which is below 8.
#[inline(always)]
pub(crate) fn permute_bytes([low, high]: [Bits32; 2], selector: u32) -> Bits32 {
    let word;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("prmt.b32 {}, {}, {}, {};", out(reg32) word, in(reg32) low, in(reg32) high, in(reg32) selector, options(pure, nomem, nostack));
    }
    word
}

/// The two words, exchanged if `flag` is not 0. LLVM's branch takes nearly twice the instructions.
#[inline(always)]
pub(crate) fn swap_if(flag: u32, [a, b]: [Bits32; 2]) -> [Bits32; 2] {
    let (first, second);
    // SAFETY: moves between registers.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.b32 p, {flag}, 0; selp.b32 {0}, {b}, {a}, p; selp.b32 {1}, {a}, {b}, p; }}",
            out(reg32) first, out(reg32) second, flag = in(reg32) flag, a = in(reg32) a, b = in(reg32) b,
            options(pure, nomem, nostack)
        );
    }
    [first, second]
}

/// The address of the block's dynamic shared memory, in the shared state space.
#[inline(always)]
pub(crate) fn shared_start() -> u32 {
    let address;
    // SAFETY: `runtime!` declares the symbol.
    unsafe {
        asm!("mov.u32 {}, warpiter_shared;", out(reg32) address, options(pure, nomem, nostack))
    };
    address
}

/// Copies one `word` from shared memory.
#[inline(always)]
pub(crate) unsafe fn load_shared(from: u32, to: *mut u8, word: usize) {
    let mut words = [0u32; 4];
    let [a, b, c, d] = &mut words;
    macro_rules! load {
        ($instruction:literal, $($word:ident),*) => {
            asm!($instruction, $(out(reg32) *$word,)* in(reg32) from, options(pure, readonly, nostack))
        };
    }
    // SAFETY: the caller guarantees that both places have a word, and that `from` is aligned to it. Short words
    // are extended with zeros, and knowing that saves LLVM a mask when it packs them.
    unsafe {
        match word {
            16 => load!("ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];", a, b, c, d),
            8 => load!("ld.shared.v2.b32 {{{}, {}}}, [{}];", a, b),
            4 => load!("ld.shared.b32 {}, [{}];", a),
            2 => load!("ld.shared.u16 {}, [{}];", a),
            _ => load!("ld.shared.u8 {}, [{}];", a),
        }
        core::hint::assert_unchecked(word >= 4 || *a < 1 << (8 * word));
        to.copy_from_nonoverlapping(words.as_ptr().cast(), word);
    }
}

/// One step of a merge, for one `word` of the items at the heads of two runs. It takes the second's if
/// `takes_second`, and replaces it from that run's address.
///
/// LLVM's version chooses between registers four times, and those choices are what limits a merge's speed.
#[inline(always)]
pub(crate) unsafe fn take_head(
    takes_second: bool,
    from: [u32; 2],
    heads: [*mut u8; 2],
    taken: *mut u8,
    word: usize,
) {
    let [mut first, mut second, mut result] = [[Bits32::zeroed(); 4]; 3];
    // SAFETY: the caller guarantees that the three words are writable, and that both addresses have aligned
    // words in shared memory.
    unsafe {
        heads[0].copy_to_nonoverlapping(first.as_mut_ptr().cast(), word);
        heads[1].copy_to_nonoverlapping(second.as_mut_ptr().cast(), word);
        macro_rules! step {
            ($load:literal, $open:literal $close:literal, $($k:literal $comma:literal $a:ident $b:ident $r:ident),*) => {
                asm!(
                    "{{ .reg .pred p; setp.ne.b32 p, {flag}, 0;",
                    $(concat!("selp.b32 {", stringify!($r), "}, {", stringify!($b), "}, {", stringify!($a), "}, p;"),)*
                    concat!("@!p ", $load, $open, $($comma, "{", stringify!($a), "}",)* $close, ", [{from_a}];"),
                    concat!("@p ", $load, $open, $($comma, "{", stringify!($b), "}",)* $close, ", [{from_b}]; }}"),
                    $($a = inout(reg32) first[$k], $b = inout(reg32) second[$k], $r = out(reg32) result[$k],)*
                    flag = in(reg32) u32::from(takes_second), from_a = in(reg32) from[0], from_b = in(reg32) from[1],
                    options(pure, readonly, nostack)
                )
            };
        }
        match word {
            16 => {
                step!("ld.shared.v4.b32", " {{" "}}", 0 "" a0 b0 r0, 1 "," a1 b1 r1, 2 "," a2 b2 r2, 3 "," a3 b3 r3)
            }
            8 => step!("ld.shared.v2.b32", " {{" "}}", 0 "" a0 b0 r0, 1 "," a1 b1 r1),
            4 => step!("ld.shared.b32", " " "", 0 "" a0 b0 r0),
            2 => step!("ld.shared.u16", " " "", 0 "" a0 b0 r0),
            _ => step!("ld.shared.u8", " " "", 0 "" a0 b0 r0),
        }
        heads[0].copy_from_nonoverlapping(first.as_ptr().cast(), word);
        heads[1].copy_from_nonoverlapping(second.as_ptr().cast(), word);
        taken.copy_from_nonoverlapping(result.as_ptr().cast(), word);
    }
}

/// Adds `step` to the second number if `is_second`, and else to the first.
#[inline(always)]
pub(crate) fn add_to_one(is_second: bool, [mut a, mut b]: [u32; 2], step: u32) -> [u32; 2] {
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("{{ .reg .pred p; setp.ne.b32 p, {2}, 0; @!p add.u32 {0}, {0}, {3}; @p add.u32 {1}, {1}, {3}; }}",
            inout(reg32) a, inout(reg32) b, in(reg32) u32::from(is_second), in(reg32) step, options(pure, nomem, nostack));
    }
    [a, b]
}

/// The sums of two pairs of numbers if `holds`, and else the first of each. LLVM's selects take twice the instructions.
#[inline(always)]
pub(crate) fn add_if(holds: bool, [mut a, mut b]: [u32; 2], [x, y]: [u32; 2]) -> [u32; 2] {
    // SAFETY: it only computes.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.b32 p, {holds}, 0; @p add.u32 {a}, {a}, {x}; @p add.u32 {b}, {b}, {y}; }}",
            holds = in(reg32) u32::from(holds), a = inout(reg32) a, b = inout(reg32) b, x = in(reg32) x, y = in(reg32) y,
            options(pure, nomem, nostack)
        )
    };
    [a, b]
}

/// Copies one `word` to shared memory.
#[inline(always)]
pub(crate) unsafe fn store_shared(from: *const u8, to: u32, word: usize) {
    let mut words = [Bits32::zeroed(); 4];
    macro_rules! store {
        ($instruction:literal, $($word:ident),*) => {
            asm!($instruction, in(reg32) to, $(in(reg32) $word,)* options(nostack))
        };
    }
    // SAFETY: the caller guarantees that both places have a word, and that `to` is aligned to it.
    unsafe {
        from.copy_to_nonoverlapping(words.as_mut_ptr().cast(), word);
        let [a, b, c, d] = words;
        match word {
            16 => store!("st.shared.v4.b32 [{}], {{{}, {}, {}, {}}};", a, b, c, d),
            8 => store!("st.shared.v2.b32 [{}], {{{}, {}}};", a, b),
            4 => store!("st.shared.b32 [{}], {};", a),
            2 => store!("st.shared.u16 [{}], {};", a),
            _ => store!("st.shared.u8 [{}], {};", a),
        }
    }
}

/// A word of the table in the kernel's parameter. The compiler puts the parameter's name for
/// `warpiter_parameter`, so this must be inlined into the entry point.
#[inline(always)]
pub(crate) unsafe fn table_word(_: *const u64, offset: u32) -> u64 {
    let word;
    // SAFETY: the caller guarantees that `offset` is inside the table, and the parameter never changes.
    unsafe {
        asm!(
            "{{ .reg .b64 a; mov.u64 a, warpiter_parameter; add.u64 a, a, {}; ld.param.b64 {}, [a+{}]; }}",
            in(reg64) u64::from(offset), out(reg64) word,
            const size_of::<crate::failure::Reporter>(),
            options(pure, nomem, nostack)
        );
    }
    word
}

/// The upper half of the product. LLVM would widen the operands and multiply in 64 bits.
#[inline(always)]
pub(crate) fn multiply_high(a: u32, b: u32) -> u32 {
    let high;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("mul.hi.u32 {}, {}, {};", out(reg32) high, in(reg32) a, in(reg32) b, options(pure, nomem, nostack));
    }
    high
}

/// `value >> bits` for fewer than 32 bits, without the masking that the operator adds.
#[inline(always)]
pub(crate) fn shift_right(value: u32, bits: u32) -> u32 {
    // SAFETY: plans have no shift of 32 bits or more.
    unsafe { value.unchecked_shr(bits) }
}

/// `value`, hidden from LLVM if it is 4 or 8 bytes long.
#[inline(always)]
pub(crate) fn opaque<T: Copy>(mut value: T) -> T {
    let bits = &raw mut value;
    macro_rules! hide {
        ($register:ident, $word:ty) => {{
            let mut word = bits.cast::<MaybeUninit<$word>>().read_unaligned();
            asm!("/* {} */", inout($register) word, options(pure, nomem, nostack));
            bits.cast::<MaybeUninit<$word>>().write_unaligned(word);
        }};
    }
    // SAFETY: the word has the value's size, and the assembly does nothing.
    unsafe {
        match size_of::<T>() {
            4 => hide!(reg32, u32),
            8 => hide!(reg64, u64),
            _ => {}
        }
    }
    value
}

#[inline(always)]
pub(crate) fn quick_mul_add(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

/// Declares functions that are one instruction each. They are within 2 ulps, and take subnormal numbers for 0.
macro_rules! approximate {
    ($($name:ident: $instruction:literal;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(x: f32) -> f32 {
            let result: f32;
            // SAFETY: the instruction only computes.
            unsafe { asm!($instruction, out(reg32) result, in(reg32) x, options(pure, nomem, nostack)) };
            result
        }
    )*};
}
approximate! {
    quick_exp2: "ex2.approx.ftz.f32 {}, {};";
    quick_reciprocal: "rcp.approx.ftz.f32 {}, {};";
}
