//! `exchange_halos`.

use super::pipeline::{Block, copy_own, move_blocks};
use super::{check_axis, slab};
use crate::algorithm::copy;
use crate::algorithm::over::{Collective, Over, id};
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::strided_iter;
use crate::memory::ViewMut;
use crate::runtime::Stream;
use crate::util::opaque_debug;
use crate::world::{Call, Communicator};
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;

/// Fills the halos of an array that the ranks share along `axis`.
///
/// Along that axis, each rank's `array` has `width` layers of halo, then its own part, and then `width` more. The halos get the
/// layers that come before and after that part, from as many ranks as it takes. Layers beyond the ends of the whole stay as they
/// are, unless the job is [`periodic`](Over::periodic). The job waits.
///
/// ```
/// # use warpiter::prelude::*;
/// let world = Communicator::from_env()?;
/// let stream = world.device().stream()?;
/// let mut cells = stream.upload(&[0, 1, 2, 3, 0])?;
/// exchange_halos(cells.shaped_mut(&[5])?, 0, 1, &world).periodic().run(&stream)?;
/// assert_eq!(cells.to_vec(&stream)?, [3, 1, 2, 3, 1]);
/// # Ok::<(), warpiter::Error>(())
/// ```
///
/// # Errors
/// [`BadAxis`](crate::Error::BadAxis) for an axis that the array does not have, [`TooShort`](crate::Error::TooShort) if that
/// has no room for both halos, and those of any job [`over`](crate::Job::over) ranks. The ranks' other axes must agree.
#[doc(alias("ghost", "ghost_cells"))]
pub fn exchange_halos<'a, T: DeviceValue>(
    array: ViewMut<'a, T>,
    axis: usize,
    width: usize,
    world: &'a Communicator,
) -> Over<'a, ExchangeHalos<'a, T>> {
    Over { job: ExchangeHalos { array, axis, width, is_periodic: false }, world }
}

/// The job of [`exchange_halos`].
pub struct ExchangeHalos<'a, T> {
    array: ViewMut<'a, T>,
    axis: usize,
    width: usize,
    is_periodic: bool,
}

opaque_debug!(ExchangeHalos ['a, T] ['a, T];);

impl<T> Over<'_, ExchangeHalos<'_, T>> {
    /// Has the first rank's part follow the last rank's.
    pub fn periodic(mut self) -> Self {
        self.job.is_periodic = true;
        self
    }
}

impl<T: DeviceValue> ExchangeHalos<'_, T> {
    /// The layers of this rank's own part.
    fn own_layers(&self) -> Result<usize> {
        let (shape, asked) = (self.array.layout().shape(), self.width.saturating_mul(2));
        check_axis(self.axis, shape)?;
        shape[self.axis].checked_sub(asked).ok_or(Error::TooShort { asked, len: shape[self.axis] })
    }

    /// The blocks that a rank sends, and those that it receives. `starts` has where each rank's part starts, and then the end.
    fn blocks(&self, rank: usize, starts: &[usize]) -> [Vec<Block>; 2] {
        let (width, total, mut blocks) =
            (self.width, starts[starts.len() - 1], [Vec::new(), Vec::new()]);
        let block = |peer, first, len| Block {
            peer,
            ranges: slab(self.array.layout().shape(), self.axis, first..first + len),
        };
        for (taker, part) in
            starts.windows(2).enumerate().filter(|_| total > 0 && !self.array.layout().is_empty())
        {
            for halo in [0, width + part[1] - part[0]] {
                let mut layer = halo;
                while layer < halo + width {
                    // The layer's place in the whole can be beyond either end.
                    let place = (part[0] + layer) as i128 - width as i128;
                    let at = place.rem_euclid(total as i128) as usize;
                    let giver = starts.partition_point(|&start| start <= at) - 1;
                    let len = (starts[giver + 1] - at).min(halo + width - layer);
                    if self.is_periodic || place == at as i128 {
                        blocks[0].extend(
                            (giver == rank).then(|| block(taker, width + at - starts[giver], len)),
                        );
                        blocks[1].extend((taker == rank).then(|| block(giver, layer, len)));
                    }
                    layer += len;
                }
            }
        }
        blocks
    }
}

impl<T: DeviceValue> Collective for ExchangeHalos<'_, T> {
    type Outcome = ();

    fn alone(self, stream: &Stream, _: TempStorage<'_>) -> Result<()> {
        let [sends, receives] = self.blocks(0, &[0, self.own_layers()?]);
        copy_own(stream, (&strided_iter(self.array.as_view()), &sends), (&self.array, &receives))
    }

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let (layers, shape) = (self.own_layers()?, self.array.layout().shape());
        let others = shape
            .iter()
            .enumerate()
            .map(|(axis, &extent)| if axis == self.axis { 0 } else { extent as u128 });
        let marks = [id::<T>(), self.axis as u128, self.width as u128, self.is_periodic.into()];
        let starts =
            call.identify("halos", &others.chain(marks).collect::<Vec<_>>()).offsets(layers)?;
        let [sends, receives] = self.blocks(call.world.rank(), &starts);
        let source = strided_iter(self.array.as_view());
        // SAFETY: all ranks have listed their blocks from the same parts. Blocks are read from parts, and written to halos.
        unsafe { move_blocks(call, (&source, sends), (&self.array, receives), 1) }
    }

    fn local_kernels() -> Vec<&'static Desc> {
        copy::kernels()
    }
}
