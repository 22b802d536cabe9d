//! Where a thread is, and the block's barrier.

use crate::arch::{self, Register};

super::device_module!(thread);

/// A place or a size in a grid or a block. Neighbouring threads differ in `x`.
///
/// A number or a tuple of up to three converts to a size, whose other fields are 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
#[expect(missing_docs, reason = "they are CUDA's")]
pub struct Dim3 {
    pub x: usize,
    pub y: usize,
    pub z: usize,
}
describe!(user::Dim3);

impl From<usize> for Dim3 {
    fn from(x: usize) -> Self {
        Self { x, y: 1, z: 1 }
    }
}

impl From<(usize, usize)> for Dim3 {
    fn from((x, y): (usize, usize)) -> Self {
        Self { x, y, z: 1 }
    }
}

impl From<(usize, usize, usize)> for Dim3 {
    fn from((x, y, z): (usize, usize, usize)) -> Self {
        Self { x, y, z }
    }
}

#[inline(always)]
fn read(register: Register) -> Dim3 {
    arch::only_in_own_kernels();
    let [x, y, z] = arch::place(register);
    Dim3 { x: x as usize, y: y as usize, z: z as usize }
}

/// This thread's place in its block.
#[inline(always)]
pub fn thread_idx() -> Dim3 {
    read(Register::Thread)
}

/// The place of this thread's block in the grid.
#[inline(always)]
pub fn block_idx() -> Dim3 {
    read(Register::Block)
}

/// The size of a block, in threads.
#[inline(always)]
pub fn block_dim() -> Dim3 {
    read(Register::BlockSize)
}

/// The size of the grid, in blocks.
#[inline(always)]
pub fn grid_dim() -> Dim3 {
    read(Register::GridSize)
}

/// This thread's place among all of the grid's.
#[inline(always)]
pub fn index() -> Dim3 {
    let (block, size, own) = (block_idx(), block_dim(), thread_idx());
    Dim3 { x: block.x * size.x + own.x, y: block.y * size.y + own.y, z: block.z * size.z + own.z }
}

/// This thread's number in its block. Each 32 threads in this order are a warp.
#[inline(always)]
pub fn rank() -> usize {
    let (size, own) = (block_dim(), thread_idx());
    (own.z * size.y + own.y) * size.x + own.x
}

/// Waits for the threads of the block that have not returned, and then sees what they have written.
#[inline(always)]
pub fn sync_threads() {
    arch::only_in_own_kernels();
    arch::barrier();
}

/// Orders this thread's reads and writes for the whole device. A thread that sees an atomic which another changed
/// after its fence, and then has a fence of its own, sees all that the other wrote before.
#[inline(always)]
pub fn fence() {
    arch::fence();
}

/// Has this thread call `body` with each number below `N`. The first 32 calls are straight code, as under CUDA's
/// `#pragma unroll`. Put `#[inline(always)]` before a long closure.
#[inline(always)]
pub fn unroll<const N: usize>(body: impl FnMut(usize)) {
    crate::unroll::each::<N>(body);
}
