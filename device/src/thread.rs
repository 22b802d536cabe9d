//! Where a thread is in its block and grid.

use crate::arch;
pub(crate) use arch::{block_idx_x, grid_dim_x, sync_threads, thread_here, thread_idx_x};
