//! The CPU's interpreter. Each step is a loop over a batch of items, which vectorises.

use super::{Action, Number, Packed, REGISTERS, Step};
use crate::op::CastTo;
use crate::{with_number, with_word};
use core::mem::MaybeUninit;

pub(super) const BATCH: usize = 256;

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
    fn register<T>(self, number: u8) -> *mut T {
        self.registers.wrapping_add(usize::from(number) * self.capacity).cast()
    }

    #[inline(always)]
    unsafe fn get<T>(self, number: u8, k: usize) -> T {
        // SAFETY: the caller reads only a register that was last written as `T`, at an index below `len`.
        unsafe { self.register::<T>(number).add(k).read() }
    }

    #[inline(always)]
    unsafe fn fill<T>(self, number: u8, value: impl Fn(usize) -> T) {
        for k in 0..self.len {
            // SAFETY: a register has capacity for `len` of any number.
            unsafe { self.register::<T>(number).add(k).write(value(k)) }
        }
    }

    /// Loads or stores the items from `index`, a row of the fastest axis at a time.
    #[inline(always)]
    unsafe fn transfer<T, const STORES: bool>(
        self,
        number: u8,
        first: *mut u8,
        axes: &[Step],
        index: usize,
    ) {
        let (axes, mut done) = (axes.as_chunks::<2>().0, 0);
        while done < self.len {
            let (mut rest, mut at, mut row) = ((index + done) as u64, first, None);
            for [extent, stride] in axes {
                let (extent, stride) = (extent.value.max(1), stride.value as isize);
                let coordinate = if rest < extent { rest } else { rest % extent };
                rest = if rest < extent { 0 } else { rest / extent };
                at = at.wrapping_offset(coordinate as isize * stride);
                row = row.or(Some(((extent - coordinate) as usize, stride)));
            }
            let (count, stride) = row.unwrap_or((self.len, 0));
            let (count, values) =
                (count.min(self.len - done), self.register::<T>(number).wrapping_add(done));
            // SAFETY: the caller vouches for the array.
            let copy = |item: *mut T, value: *mut T, count| unsafe {
                if STORES {
                    item.copy_from_nonoverlapping(value, count)
                } else {
                    value.copy_from_nonoverlapping(item, count)
                }
            };
            if count > 1 && stride == size_of::<T>() as isize {
                copy(at.cast(), values, count);
            } else {
                (0..count).for_each(|k| {
                    copy(at.wrapping_offset(k as isize * stride).cast(), values.wrapping_add(k), 1)
                });
            }
            done += count;
        }
    }

    /// Runs the steps for the items that are read from index `read`, and written from index `written`.
    #[inline]
    unsafe fn run(self, steps: &[Step], bases: &[*mut u8], [read, written]: [usize; 2]) {
        // SAFETY: the program's builder has checked each step's registers, bases and axes, and its arrays are
        // valid and aligned.
        unsafe {
            for (number, &Step { value, action, scalar, to, from: [a, b, c] }) in
                steps.iter().enumerate()
            {
                let axes =
                    |rank: u8| steps.get_unchecked(number + 1..number + 1 + 2 * usize::from(rank));
                let first = |base: u8| {
                    core::ptr::with_exposed_provenance_mut(
                        bases.get_unchecked(usize::from(base)).expose_provenance() + value as usize,
                    )
                };
                macro_rules! by_size {
                    ($T:ident => $body:expr) => {
                        match scalar.bytes() {
                            1 => {
                                type $T = u8;
                                $body
                            }
                            2 => {
                                type $T = u16;
                                $body
                            }
                            4 => {
                                type $T = u32;
                                $body
                            }
                            _ => {
                                type $T = u64;
                                $body
                            }
                        }
                    };
                }
                match action {
                    Action::Constant => by_size!(T => self.fill(to, |_| T::from_word(value))),
                    Action::Index => self.fill(to, |k| (read + k) as u64),
                    Action::Load(rank) => {
                        by_size!(T => self.transfer::<T, false>(to, first(a), axes(rank), read))
                    }
                    Action::Store(rank) => {
                        by_size!(T => self.transfer::<T, true>(a, first(to), axes(rank), written))
                    }
                    Action::Axis => {}
                    Action::Cast(from) => {
                        with_word!(from, F => with_word!(scalar, T => self.fill(to, |k| CastTo::<T>::cast_to(self.get::<F>(a, k)))))
                    }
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
                    Action::Compare(op) => {
                        with_number!(scalar, T => op.fixed(#[inline(always)] |op| {
                        self.fill(to, #[inline(always)] |k| op.of::<T>(self.get(a, k), self.get(b, k)))
                    }), else ())
                    }
                    Action::Select => by_size!(T => self.fill(to, |k| {
                        let (yes, no): (T, T) = (self.get(b, k), self.get(c, k));
                        if self.get::<u8>(a, k) != 0 { yes } else { no }
                    })),
                }
            }
        }
    }
}

/// Runs a program for one item, whose arrays count from these bases.
///
/// # Safety
/// The program reads each register as it was last written, and its arrays are valid and aligned.
#[inline]
pub unsafe fn run_once(steps: &[Step], bases: &[*mut u8]) {
    let mut registers = MaybeUninit::<[u64; REGISTERS]>::uninit();
    // SAFETY: `registers` holds one value of each register, and the caller guarantees a valid program and
    // arrays.
    unsafe {
        Machine { registers: registers.as_mut_ptr().cast(), capacity: 1, len: 1 }.run(
            steps,
            bases,
            [0, 0],
        )
    }
}

/// Runs a program for at most a batch of items, which are read and written from these indices.
///
/// # Safety
/// As for [`run_once`], with null as the only base.
#[inline]
pub(super) unsafe fn run(steps: &[Step], firsts: [usize; 2], len: usize) {
    let mut registers = MaybeUninit::<[u64; REGISTERS * BATCH]>::uninit();
    let machine = Machine { registers: registers.as_mut_ptr().cast(), capacity: BATCH, len };
    // SAFETY: the machine's registers hold a whole batch, and the caller guarantees a valid program and arrays.
    unsafe { machine.run(steps, &[core::ptr::null_mut()], firsts) }
}
