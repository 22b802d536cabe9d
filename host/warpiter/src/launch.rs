//! The shape of a launch, and its checks.

use crate::error::{Error, Result};
use warpiter_device::user::Dim3;

/// How a [`#[kernel]`](macro@crate::kernel) or a [foreign kernel](crate::foreign::Kernel) is launched.
///
/// A size is a number, or a tuple of `x`, `y` and `z` as in CUDA. A grid with no blocks does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Launch {
    pub(crate) grid: [usize; 3],
    pub(crate) block: [usize; 3],
    pub(crate) shared_bytes: usize,
    pub(crate) cluster: Option<[usize; 3]>,
    pub(crate) is_cooperative: bool,
}

fn axes(size: impl Into<Dim3>) -> [usize; 3] {
    let Dim3 { x, y, z } = size.into();
    [x, y, z]
}

pub(crate) fn product(size: [usize; 3]) -> usize {
    size.into_iter().fold(1, usize::saturating_mul)
}

impl Launch {
    /// A grid of so many blocks, each of so many threads.
    pub fn new(grid: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        Self {
            grid: axes(grid),
            block: axes(block),
            shared_bytes: 0,
            cluster: None,
            is_cooperative: false,
        }
    }

    /// The smallest grid of such blocks that has so many threads.
    pub fn covering(threads: impl Into<Dim3>, block: impl Into<Dim3>) -> Self {
        let launch = Self::new(threads, block);
        Self {
            grid: [0, 1, 2].map(|axis| launch.grid[axis].div_ceil(launch.block[axis].max(1))),
            ..launch
        }
    }

    /// Gives each block this much dynamic shared memory. It can be all that the device allows, with no further step.
    pub fn shared_bytes(self, bytes: usize) -> Self {
        Self { shared_bytes: bytes, ..self }
    }

    /// Groups the blocks in clusters of this size, which must divide the grid's. It needs compute capability 9.0.
    pub fn cluster(self, blocks: impl Into<Dim3>) -> Self {
        Self { cluster: Some(axes(blocks)), ..self }
    }

    /// Has all blocks run at once, so that they can wait for each other. They must fit on the device together.
    pub fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.grid.contains(&0)
    }
}

/// What a device allows one kernel.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(crate) grid: [usize; 3],
    pub(crate) block: [usize; 3],
    pub(crate) threads: usize,
    pub(crate) shared_bytes: usize,
    /// The most blocks in a cluster.
    pub(crate) cluster: usize,
    /// The size of cluster that the kernel was compiled for, if any.
    pub(crate) own_cluster: Option<[usize; 3]>,
}

pub(crate) fn at_most(what: &'static str, asked: usize, limit: usize) -> Result<()> {
    if asked <= limit { Ok(()) } else { Err(Error::LaunchTooLarge { what, asked, limit }) }
}

impl Limits {
    /// The limits of the CPU, which are those of the most generous GPUs.
    pub(crate) const CPU: Self = Self {
        grid: [i32::MAX as usize, 65_535, 65_535],
        block: [1024, 1024, 64],
        threads: 1024,
        shared_bytes: 227 << 10,
        cluster: 16,
        own_cluster: None,
    };

    /// Checks all but whether a cooperative grid fits.
    #[inline]
    pub(crate) fn check(&self, launch: &Launch) -> Result<()> {
        let refuse = |reason| Err(Error::BadLaunch { reason });
        for (axis, what) in
            ["threads along x", "threads along y", "threads along z"].into_iter().enumerate()
        {
            at_most(what, launch.block[axis], self.block[axis])?;
        }
        at_most("threads in a block", product(launch.block), self.threads)?;
        at_most("bytes of dynamic shared memory", launch.shared_bytes, self.shared_bytes)?;
        for (axis, what) in
            ["blocks along x", "blocks along y", "blocks along z"].into_iter().enumerate()
        {
            at_most(what, launch.grid[axis], self.grid[axis])?;
        }
        match launch.cluster.or(self.own_cluster) {
            _ if launch.block.contains(&0) => refuse("a block has no threads"),
            None => Ok(()),
            Some(size) if size.contains(&0) => refuse("a cluster has no blocks"),
            Some(size) if self.own_cluster.is_some_and(|own| own != size) => {
                refuse("the kernel was compiled for clusters of another size")
            }
            Some(_) if self.cluster == 0 => refuse("this GPU has no clusters"),
            Some(size) if (0..3).any(|axis| !launch.grid[axis].is_multiple_of(size[axis])) => {
                refuse("the grid is not made of whole clusters")
            }
            Some(size) => at_most("blocks in a cluster", product(size), self.cluster),
        }
    }
}
