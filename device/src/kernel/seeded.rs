//! A fold or a scan whose initial value is in device memory.

use crate::iter::RawInput;
use crate::tile::{Grid, Kernel, Storage, Together};

/// Runs `kernel` with the first item of `seed` for its initial value, if that is not `None`. A kernel that is given its
/// value pays nothing for this.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Seeded<K, S> {
    /// The fold or the scan.
    pub kernel: K,
    /// An input with an option of the type that the kernel folds.
    pub seed: S,
}
describe!(kernel::Seeded<K, S> as "<$0, $1>");

impl<K: Kernel, T, S: RawInput<Item = Option<T>>> Kernel for Seeded<K, S> {
    const USES_TABLE: bool = K::USES_TABLE;
    const SHARED_BYTES: usize = K::SHARED_BYTES;
    const SHARERS: Option<usize> = K::SHARERS;
    const RUNS_TOGETHER: bool = K::RUNS_TOGETHER;

    fn together(&self) -> Together {
        self.kernel.together()
    }

    fn shared_bytes(&self) -> usize {
        self.kernel.shared_bytes()
    }

    fn storage(&mut self) -> Storage<'_> {
        self.kernel.storage()
    }

    fn plan(&mut self, grid: &mut Grid<'_>) -> usize {
        self.kernel.plan(grid)
    }

    #[inline(always)]
    unsafe fn run(&self) {
        // SAFETY: the host has checked that the seed has an item, and has given it the kernel's type.
        unsafe {
            let mut kernel = self.kernel;
            if let Some(init) = self.seed.get(0) {
                kernel.set_init((&raw const init).cast());
            }
            kernel.run()
        }
    }
}
