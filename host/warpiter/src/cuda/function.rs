//! What a GPU allows the launches of one kernel.

use super::Gpu;
use super::driver::{Current, Function, Property};
use crate::error::Result;
use crate::launch::{Launch, Limits, at_most, product};
use cudarc::driver::sys::CUdevice_attribute as Attribute;
use warpiter_device::kernel::THREADS;

/// Any GPU with clusters has those of 8 blocks. The driver says if one of up to this many is too large.
const LARGEST_CLUSTER: usize = 16;

impl Gpu {
    /// Lets a kernel have all that the GPU can give it, and says what that is.
    pub(crate) fn open_up(&self, function: Function) -> Result<Limits> {
        let (current, device) = (self.enter()?, |attribute| self.driver.attribute(attribute));
        let own = |property| current.property(function, property);
        let shared_bytes = self
            .block_shared_bytes
            .saturating_sub(own(Property::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        current.set_property(
            function,
            Property::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            shared_bytes,
        )?;
        let (mut cluster, mut own_cluster) = (0, None);
        if self.allow_large_clusters(&current, function)? {
            let size = [
                own(Property::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH)?,
                own(Property::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT)?,
                own(Property::CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)?,
            ];
            (cluster, own_cluster) = (LARGEST_CLUSTER, (!size.contains(&0)).then_some(size));
        }
        Ok(Limits {
            grid: [
                device(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
                device(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
                device(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
            ],
            block: [
                device(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
                device(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
                device(Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
            ],
            threads: own(Property::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            shared_bytes,
            cluster,
            own_cluster,
        })
    }

    /// Lets a kernel have clusters of more than the portable size, and says whether this GPU has clusters at all.
    fn allow_large_clusters(&self, current: &Current, function: Function) -> Result<bool> {
        let has_clusters =
            self.driver.attribute(Attribute::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH)? != 0;
        if has_clusters {
            current.set_property(
                function,
                Property::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
                1,
            )?;
        }
        Ok(has_clusters)
    }

    /// Lets one of the library's kernels have the largest clusters, and returns their size for blocks that have so much
    /// shared memory.
    pub(super) fn largest_cluster(&self, function: Function, shared_bytes: usize) -> Result<usize> {
        let current = self.enter()?;
        if !self.allow_large_clusters(&current, function)? {
            return Ok(1);
        }
        let launch = Launch::new(LARGEST_CLUSTER, THREADS).shared_bytes(shared_bytes);
        Ok(current.largest_cluster(function, &launch)?.max(1))
    }

    /// How many blocks of this size the GPU runs at once.
    pub(crate) fn resident(
        &self,
        function: Function,
        threads: usize,
        shared_bytes: usize,
    ) -> Result<usize> {
        Ok(self.enter()?.blocks_per_sm(function, threads, shared_bytes)? as usize
            * self.multiprocessors)
    }

    /// Checks a launch of a kernel that has these limits.
    #[inline]
    pub(crate) fn check(&self, function: Function, limits: &Limits, launch: &Launch) -> Result<()> {
        limits.check(launch)?;
        if !launch.is_cooperative {
            return Ok(());
        }
        at_most(
            "cooperating blocks",
            product(launch.grid),
            self.resident(function, product(launch.block), launch.shared_bytes)?,
        )
    }
}
