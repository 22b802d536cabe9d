//! Runs a list of steps, which needs no compiler.

use super::{Binary, Comparison, Scalar, Unary, words};
use crate::op::{RawOp, Table};
use crate::plumbing::value::DeviceValue;
use crate::tuning::LANES;

/// The most values that a program can hold at once.
pub const REGISTERS: usize = 64;
/// The same on a GPU, where they fit in the stack that the driver sets aside for every thread.
pub const GPU_REGISTERS: usize = 28;

/// What a [`Step`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum Action {
    /// Gives its value.
    Constant,
    /// Gives the item's index, as a `U64`.
    Index,
    /// Reads the array that is at its value plus a base. That has so many axes.
    Load(u8),
    /// Writes its operand to such an array.
    Store(u8),
    /// Two follow an array for each axis, fastest first: the extent, and the stride in bytes.
    Axis,
    /// Converts from this type.
    Cast(Scalar),
    /// Applies the operator.
    Unary(Unary),
    /// Applies the operator.
    Binary(Binary),
    /// Compares two of its type.
    Compare(Comparison),
    /// Gives its second operand if the first is not 0, and else the third.
    Select,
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
    /// The register for its result, which is none of its operands'. For a store, or as a load's first operand, a base.
    pub to: u8,
    /// The registers of its operands.
    pub from: [u8; 3],
}
describe!(dynamic::Step);

// SAFETY: it holds no reference.
unsafe impl DeviceValue for Step {
    const ZEROABLE: bool = false;
    crate::precision_unchanged!();
}

/// The op of a `for_each`, which runs a program for `len` items from `start`. They are stored from 0.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Interpreter {
    /// They read each register as it was last written. Their only base is null, and their arrays are valid and aligned.
    pub steps: Table<Step>,
    /// The first item that is read.
    pub start: usize,
    /// The number of items.
    pub len: usize,
    /// Whether it is for a GPU, real or emulated. That has only what the built-in operators need.
    pub is_for_gpu: bool,
}
describe!(dynamic::Interpreter);

impl Interpreter {
    /// The number of indices for so many items.
    pub fn indices(len: usize, is_for_gpu: bool) -> usize {
        if is_for_gpu { len.div_ceil(words::ITEMS * LANES) * LANES } else { len }
    }
}

impl RawOp<(usize,)> for Interpreter {
    type Out = ();
    type Precision = crate::op::Unchanged;

    #[inline(always)]
    unsafe fn apply(&self, (index,): (usize,)) {
        // SAFETY: the caller keeps the program and its arrays alive, and no other index has these items.
        unsafe {
            let steps = core::slice::from_raw_parts(self.steps.first, self.steps.len);
            #[cfg(not(target_arch = "nvptx64"))]
            if !self.is_for_gpu {
                use super::batches::{BATCH, run};
                if index.is_multiple_of(BATCH) {
                    run(steps, [self.start + index, index], BATCH.min(self.len - index));
                }
                return;
            }
            let first = index / LANES * words::ITEMS * LANES + index % LANES;
            words::run(steps, self.start, first..self.len);
        }
    }
}
