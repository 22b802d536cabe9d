//! Where tasks run and where data lies: places, grids of them, and partitions of arrays over grids.

mod grid;
mod indices;
mod part;
mod partition;
mod resources;

pub use crate::runtime::Place;
pub use grid::Grid;
pub use part::{Coordinates, Part};
pub use partition::{Partition, Split};
pub use resources::Resources;
pub(crate) use resources::STREAMS;

use crate::runtime::Device;

/// Where a task wants its copy of some data.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DataPlace {
    /// With the task: on its device, on the host for a host task, and in parts for a task across a grid.
    #[default]
    Affine,
    /// In pinned host memory. Tasks on the flow's device can use it there, over PCIe.
    Host,
    /// In memory that the driver moves to the host or to the flow's device, whichever uses it.
    Managed,
    /// On a device, which must be the task's.
    Device(Device),
}
