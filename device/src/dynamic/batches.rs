//! The CPU's interpreter. Each step is a loop over a batch of items, which vectorises.

use super::{Action, Base, Number, Packed, REGISTERS, Scalar, Step};
use crate::op::{CastTo, Table};
use crate::{with_number, with_word};
use core::mem::{MaybeUninit, transmute};
use core::ops::Range;
use core::ptr::with_exposed_provenance_mut as at_address;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

pub(super) const BATCH: usize = 256;
/// The room for all registers. A program with many has shorter batches.
const WORDS: usize = 64 * BATCH;
/// After so many turns of its loops, or so many items, a program looks whether it is to stop.
const TURNS: u32 = 256;
const ITEMS: usize = 1 << 14;

/// # Safety
/// The first step is a [`Start`](Action::Start).
unsafe fn poll(steps: &[Step]) {
    // SAFETY: that step's value is the address of such a function.
    unsafe { transmute::<*mut (), fn()>(at_address(steps[0].value as usize))() }
}

/// Registers that each hold up to `capacity` values, of which `len` are in use.
#[derive(Clone, Copy)]
struct Machine {
    registers: *mut u64,
    capacity: usize,
    len: usize,
}

/// The methods are safe to call for a program that reads each register as it was last written.
impl Machine {
    #[inline(always)]
    fn register<T>(self, number: u16) -> *mut T {
        self.registers.wrapping_add(usize::from(number) * self.capacity).cast()
    }

    #[inline(always)]
    unsafe fn get<T>(self, number: u16, k: usize) -> T {
        // SAFETY: the caller reads only a register that was last written as `T`, at an index below `len`.
        unsafe { self.register::<T>(number).add(k).read() }
    }

    #[inline(always)]
    unsafe fn fill<T>(self, number: u16, value: impl Fn(usize) -> T) {
        for k in 0..self.len {
            // SAFETY: a register has capacity for `len` of any number.
            unsafe { self.register::<T>(number).add(k).write(value(k)) }
        }
    }

    /// Moves a row of `count` items to or from a register's values, from number `done`.
    #[inline(always)]
    unsafe fn row<T, const STORES: bool>(
        self,
        number: u16,
        done: usize,
        (first, stride): (*mut u8, isize),
        count: usize,
    ) {
        let values = self.register::<T>(number).wrapping_add(done);
        // SAFETY: the caller vouches for the row.
        let copy = |item: *mut T, value: *mut T, count| unsafe {
            if STORES {
                item.copy_from_nonoverlapping(value, count)
            } else {
                value.copy_from_nonoverlapping(item, count)
            }
        };
        let one_by_one = |stride: isize| {
            (0..count).for_each(|k| {
                copy(first.wrapping_offset(k as isize * stride).cast(), values.wrapping_add(k), 1)
            })
        };
        match size_of::<T>() as isize {
            size if count > 1 && stride == size => copy(first.cast(), values, count),
            // A constant stride lets the loads of a fold's pairs be vectors.
            size if stride == 2 * size => one_by_one(2 * size),
            _ => one_by_one(stride),
        }
    }

    /// Loads or stores the items from `index`, a row of the fastest axis at a time.
    #[inline(always)]
    unsafe fn transfer<T, const STORES: bool>(
        self,
        number: u16,
        first: u64,
        axes: &[Step],
        index: usize,
    ) {
        let (axes, mut done) = (axes.as_chunks::<2>().0, 0);
        while done < self.len {
            let (mut rest, mut at, mut row) =
                ((index + done) as u64, at_address::<u8>(first as usize), None);
            for [extent, stride] in axes {
                let (extent, stride) = (extent.value.max(1), stride.value as isize);
                let coordinate = if rest < extent { rest } else { rest % extent };
                rest = if rest < extent { 0 } else { rest / extent };
                at = at.wrapping_offset(coordinate as isize * stride);
                row = row.or(Some(((extent - coordinate) as usize, stride)));
            }
            let (count, stride) = row.unwrap_or((self.len, 0));
            let count = count.min(self.len - done);
            // SAFETY: the caller vouches for the array.
            unsafe { self.row::<T, STORES>(number, done, (at, stride), count) };
            done += count;
        }
    }

    /// Runs the steps for the items from `index`. Those that have left a loop go round it again, and get the same values.
    #[inline]
    unsafe fn run(self, steps: &[Step], bases: &[Base], index: usize) {
        let (mut next, mut turns) = (1, 0u32);
        // SAFETY: the program's builder has checked each step's registers, bases and axes, and its arrays are valid and
        // aligned. It gathers and scatters only where it has checked the index.
        unsafe {
            while let Some(&Step { value, action, scalar, to, from: [a, b, c] }) = steps.get(next) {
                next += 1;
                let axes = move |rank: u8| steps.get_unchecked(next..next + 2 * usize::from(rank));
                let words = |base: u8| {
                    let Base { first, stride } = *bases.get_unchecked(usize::from(base));
                    (first.add(value as usize), stride as isize)
                };
                let holds = |k: &usize| self.get::<u8>(a, *k) != 0;
                let address = |k: usize| at_address::<u8>(self.get::<u64>(b, k) as usize);
                macro_rules! by_size {
                    ($T:ident $($Atomic:ident)? => $body:expr) => {
                        match scalar.bytes() {
                            1 => { type $T = u8; $(type $Atomic = AtomicU8;)? $body }
                            2 => { type $T = u16; $(type $Atomic = AtomicU16;)? $body }
                            4 => { type $T = u32; $(type $Atomic = AtomicU32;)? $body }
                            _ => { type $T = u64; $(type $Atomic = AtomicU64;)? $body }
                        }
                    };
                }
                match action {
                    Action::Start | Action::Axis => {}
                    Action::Constant => by_size!(T => self.fill(to, |_| T::from_word(value))),
                    Action::Index => self.fill(to, |k| (index + k) as u64),
                    Action::Load(rank) => {
                        by_size!(T => self.transfer::<T, false>(to, value, axes(rank), index))
                    }
                    Action::Store(rank) => {
                        by_size!(T => self.transfer::<T, true>(a, value, axes(rank), index))
                    }
                    Action::Take(base) => {
                        by_size!(T => self.row::<T, false>(to, 0, words(base), self.len))
                    }
                    Action::Give => by_size!(T => self.row::<T, true>(a, 0, words(0), self.len)),
                    Action::Gather => {
                        by_size!(T => self.fill(to, |k| if holds(&k) { address(k).cast::<T>().read() } else { 0 }))
                    }
                    // Other threads can write the same slots.
                    Action::Scatter => by_size!(T Atomic => for k in (0..self.len).filter(holds) {
                        Atomic::from_ptr(address(k).cast()).store(self.get::<T>(c, k), Relaxed);
                    }),
                    Action::Fail(fault) => {
                        if let Some(k) = (0..self.len).find(holds) {
                            super::fail(fault, [self.get(b, k), self.get(c, k)]);
                        }
                    }
                    Action::Cast(from) => {
                        with_word!(from, F => with_word!(scalar, T => self.fill(to, |k| CastTo::<T>::cast_to(self.get::<F>(a, k)))))
                    }
                    Action::Copy => by_size!(T => self.fill(to, |k| self.get::<T>(a, k))),
                    Action::Unary(op) => {
                        with_number!(scalar, T => op.fixed(#[inline(always)] |op| {
                        self.fill(to, #[inline(always)] |k| T::unary(op, self.get(a, k)))
                    }), else ())
                    }
                    Action::Binary(op) => {
                        with_number!(scalar, T => op.fixed(#[inline(always)] |op| {
                        self.fill(to, #[inline(always)] |k| T::binary(op, self.get(a, k), self.get(b, k)))
                    }), else ())
                    }
                    Action::MultiplyAdd if scalar == Scalar::F32 => self
                        .fill(to, |k| libm::fmaf(self.get(a, k), self.get(b, k), self.get(c, k))),
                    Action::MultiplyAdd => {
                        self.fill(to, |k| libm::fma(self.get(a, k), self.get(b, k), self.get(c, k)))
                    }
                    Action::Compare(op) => {
                        with_number!(scalar, T => op.fixed(#[inline(always)] |op| {
                        self.fill(to, #[inline(always)] |k| op.of::<T>(self.get(a, k), self.get(b, k)))
                    }), else ())
                    }
                    Action::Select => by_size!(T => self.fill(to, |k| {
                        let (yes, no): (T, T) = (self.get(b, k), self.get(c, k));
                        if holds(&k) { yes } else { no }
                    })),
                    Action::Break if !(0..self.len).any(|k| holds(&k)) => next = value as usize,
                    Action::Break => {}
                    Action::Repeat => {
                        (next, turns) = (value as usize, turns.wrapping_add(1));
                        if turns.is_multiple_of(TURNS) {
                            poll(steps);
                        }
                    }
                }
            }
        }
    }
}

/// Runs a program for the item with this index.
///
/// # Safety
/// The program reads each register as it was last written, and all that it reaches is valid and aligned.
#[inline]
pub(super) unsafe fn run_once(steps: Table<Step>, bases: &[Base], index: usize) {
    let mut registers = MaybeUninit::<[u64; REGISTERS]>::uninit();
    let machine = Machine { registers: registers.as_mut_ptr().cast(), capacity: 1, len: 1 };
    // SAFETY: `registers` holds one value of each register, and the caller vouches for the program.
    unsafe { machine.run(core::slice::from_raw_parts(steps.first, steps.len), bases, index) }
}

/// Runs a program for some items. Its bases, of which it has up to three, are those of the first.
///
/// # Safety
/// As for [`run_once`].
#[inline(never)]
pub(super) unsafe fn run(steps: Table<Step>, bases: &[Base], items: Range<usize>) {
    let mut registers = MaybeUninit::<[u64; WORDS]>::uninit();
    // SAFETY: each register has room for a batch, and the caller vouches for the program.
    unsafe {
        let steps = core::slice::from_raw_parts(steps.first, steps.len);
        let capacity = BATCH.min(WORDS / usize::from(steps[0].to).max(1).next_power_of_two());
        if items.start.is_multiple_of(ITEMS) {
            poll(steps);
        }
        for done in (0..items.len()).step_by(capacity) {
            let own =
                [0, 1, 2].map(|k| bases.get(k).map_or(Base::NONE, |base| base.skipping(done)));
            let len = capacity.min(items.len() - done);
            Machine { registers: registers.as_mut_ptr().cast(), capacity, len }.run(
                steps,
                &own,
                items.start + done,
            );
        }
    }
}
