//! The steps of a program for the CPU, and the ops that run them over arrays.

use super::{Binary, Comparison, Scalar, Unary};
use crate::failure::Fault;
use crate::op::{RawOp, Table};
use crate::plumbing::value::DeviceValue;

/// The most values that a program can hold at once.
pub const REGISTERS: usize = 1024;

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Action {
    /// Starts a program. It has the number of registers for its result's. Its value is the address of a `fn()` to call now and
    /// then, which can stop the job.
    Start,
    /// Gives its value.
    Constant,
    /// Gives the item's index, as a `U64`.
    Index,
    /// Reads the item of the array whose address is its value. That has so many axes.
    Load(u8),
    /// Writes its operand to such an array.
    Store(u8),
    /// Two follow an array for each axis, fastest first: the extent, and the stride in bytes.
    Axis,
    /// Reads a word from the [`Base`] with this number, at the offset that is its value.
    Take(u8),
    /// Writes its operand to a word of base 0, in the same way.
    Give,
    /// Reads the address in its second operand if the first is not 0, and otherwise gives 0.
    Gather,
    /// Writes its third operand to such an address.
    Scatter,
    /// Fails the job if its first operand is not 0. The others are the details.
    Fail(Fault),
    /// Converts from this type.
    Cast(Scalar),
    /// Gives its operand's bits.
    Copy,
    /// Applies the operator.
    Unary(Unary),
    /// Applies the operator.
    Binary(Binary),
    /// Gives the product of two floats plus a third, with one rounding.
    MultiplyAdd,
    /// Compares two of its type.
    Compare(Comparison),
    /// Gives its second operand if the first is not 0, and else the third. That can be its own register.
    Select,
    /// Goes to the step whose number is its value, if its operand is 0 for every item.
    Break,
    /// Goes back to the step whose number is its value.
    Repeat,
}

/// One step of a program.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Step {
    /// See the action.
    pub value: u64,
    /// What it does.
    pub action: Action,
    /// The type that it works on.
    pub scalar: Scalar,
    /// The register for its result.
    pub to: u16,
    /// The registers of its operands.
    pub from: [u16; 3],
}
describe!(dynamic::Step);

// SAFETY: it holds no reference.
unsafe impl DeviceValue for Step {
    const ZEROABLE: bool = false;
    crate::precision_unchanged!();
}

/// Where the words of a program's result or of an argument are.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Base {
    /// The first item's.
    pub first: *mut u8,
    /// The distance in bytes to the next item's.
    pub stride: usize,
}

impl Base {
    /// What stands for words that a program does not have.
    pub const NONE: Self = Self { first: core::ptr::null_mut(), stride: 0 };

    #[cfg(not(target_arch = "nvptx64"))]
    pub(super) fn of<T>(item: *mut T) -> Self {
        Self { first: item.cast(), stride: size_of::<T>() }
    }

    #[cfg(not(target_arch = "nvptx64"))]
    pub(super) fn skipping(self, items: usize) -> Self {
        Self { first: self.first.wrapping_add(items * self.stride), ..self }
    }
}

/// The op of a `for_each`, which runs a program for `len` items.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Interpreter {
    /// They read each register as it was last written, and all that they reach is valid and aligned.
    pub steps: Table<Step>,
    /// The result's and the argument's.
    pub bases: [Base; 2],
    /// The number of items.
    pub len: usize,
}
describe!(dynamic::Interpreter);

impl RawOp<(usize,)> for Interpreter {
    type Out = ();
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (_index,): (usize,)) {
        #[cfg(not(target_arch = "nvptx64"))]
        if _index.is_multiple_of(super::batches::BATCH) {
            let items = _index..self.len.min(_index + super::batches::BATCH);
            let bases = self.bases.map(|base| base.skipping(_index));
            // SAFETY: the caller keeps the program and its arrays alive, and no other index has these items.
            unsafe { super::batches::run(self.steps, &bases, items) }
        }
    }
}

/// The op of a `for_each` that folds each block of words to one. It folds neighbours until one is left, so the operands keep
/// their order and the op runs on whole batches.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Halving {
    /// The program that gives the words. If it has no steps, they are at the second base.
    pub input: Interpreter,
    /// The op. The first base of `input` takes each block's result.
    pub op: Table<Step>,
}
describe!(dynamic::Halving);

impl Halving {
    /// The size of a block of words.
    pub const BLOCK_BYTES: usize = 32 << 10;
    /// The `for_each` has an index for each so many items.
    pub const SPREAD: usize = 8;
}

impl RawOp<(usize,)> for Halving {
    type Out = ();
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (_index,): (usize,)) {
        #[cfg(not(target_arch = "nvptx64"))]
        {
            let block = Self::BLOCK_BYTES >> self.input.bases[0].stride.trailing_zeros();
            if (_index * Self::SPREAD) & (block - 1) == 0 {
                // SAFETY: the caller keeps the programs and their arrays alive, and no other index has this block.
                unsafe { self.fold(_index * Self::SPREAD, block) }
            }
        }
    }
}

#[cfg(not(target_arch = "nvptx64"))]
impl Halving {
    /// # Safety
    /// The programs are as [`Interpreter`] needs them, and nothing else writes this block's result.
    unsafe fn fold(&self, start: usize, block: usize) {
        use super::batches::run;
        let Interpreter { steps, bases: [results, direct], len } = self.input;
        let mut storage = core::mem::MaybeUninit::<[u128; Self::BLOCK_BYTES / 16]>::uninit();
        let own = Base { first: storage.as_mut_ptr().cast(), ..results };
        let (mut from, mut count) = (direct.skipping(start), block.min(len - start));
        // SAFETY: `storage` has room for a block. A batch's loads all come before its stores, which are to earlier words.
        unsafe {
            if steps.len > 0 {
                run(steps, &[own], start..start + count);
                from = own;
            }
            while count > 1 {
                let (pairs, every_other) =
                    (count / 2, |base: Base| Base { stride: 2 * own.stride, ..base });
                run(self.op, &[own, every_other(from), every_other(from.skipping(1))], 0..pairs);
                own.skipping(pairs)
                    .first
                    .copy_from(from.skipping(2 * pairs).first, count % 2 * own.stride);
                (from, count) = (own, count - pairs);
            }
            results.skipping(start / block).first.copy_from(from.first, own.stride);
        }
    }
}
