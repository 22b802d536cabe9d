//! The bounds of values that are sorted too.

use super::{InTiles, Inputs, lens};
use crate::algorithm::search::Search;
use crate::algorithm::storage::{self, TempStorage};
use crate::algorithm::{Job, dispatch, partial};
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::op::Op;
use crate::output::Output;
use crate::runtime::{Binder, Stream};
use crate::util::opaque_debug;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::Workspace;
use warpiter_device::kernel::sets::{FindEdges, Sorted, SortedBounds};

/// With more items than this for each value, binary searches read less than a walk over all of the items does.
const FEW_VALUES: usize = 64;

/// The job of [`Search::sorted_values`].
#[must_use = "a job does nothing until it is run"]
pub struct SortedSearch<S, V, O, F, const UPPER: bool>(Search<S, V, O, F, UPPER>);

opaque_debug!(SortedSearch [S, V, O, F, const U: bool] [S, V, O, F, U];);

impl<S, V, O, F, const UPPER: bool> Search<S, V, O, F, UPPER> {
    /// Declares that the values are in the same order as what is searched. The job then reads each input once. If they are
    /// not, the slots hold what they did, or indices up to the length of what is searched.
    ///
    /// ```
    /// # use warpiter::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let (sorted, values) = (stream.upload(&[1, 3, 3, 5])?, stream.upload(&[0, 3, 9])?);
    /// let mut places = stream.zeros(3)?;
    /// lower_bound(&sorted, &values, &mut places).sorted_values().run(&stream)?;
    /// assert_eq!(places.to_vec(&stream)?, [0, 1, 4]);
    /// # Ok::<(), warpiter::Error>(())
    /// ```
    #[doc(alias("LowerBoundSortedValues", "UpperBoundSortedValues"))]
    pub fn sorted_values(self) -> SortedSearch<S, V, O, F, UPPER> {
        SortedSearch(self)
    }
}

impl<S, V, O, F, const UPPER: bool> SortedSearch<S, V, O, F, UPPER>
where
    S: DeviceIterator,
    V: DeviceIterator<Item = S::Item>,
    O: Output<Item = usize>,
    F: Op<(S::Item, S::Item), Out = bool>,
{
    const STEPS: usize = SortedBounds::<V::Raw, S::Raw, F::Raw, O::Raw, UPPER>::STEPS;

    /// The most values, the most items that are searched, and the workspace.
    fn sizes(&self) -> Result<([usize; 2], Workspace)> {
        let Search { places, output } = &self.0;
        let values = places.values.extent()?.filling(output.extent()?)?.len()?;
        let lens = lens([values, places.sorted.extent()?.most()?])?;
        Ok((
            lens,
            Workspace { bytes: Inputs::<V, S, F>::edges_bytes(lens, Self::STEPS), zeroed: 0 },
        ))
    }
}

impl<S, V, O, F, const UPPER: bool> Job for SortedSearch<S, V, O, F, UPPER>
where
    S: DeviceIterator,
    V: DeviceIterator<Item = S::Item>,
    O: Output<Item = usize>,
    F: Op<(S::Item, S::Item), Out = bool>,
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        let (lens, workspace) = self.sizes()?;
        if lens[0] <= lens[1] / FEW_VALUES {
            return self.0.run(stream);
        }
        let (Search { places, output }, binder) = (&self.0, &mut Binder::default());
        let usage = partial::usage(stream, output, lens[0], |binder| places.values.bind(binder));
        let inputs = (places.values.bind(binder), places.sorted.bind(binder));
        let (mut sorted, output) = (
            Sorted::new(inputs, lens, binder.bind_op(&places.less), Self::STEPS),
            output.bind(binder, usage),
        );
        sorted.edges = storage::workspace(stream, binder, storage, workspace)?.cast();
        let edges =
            FindEdges { ties: SortedBounds::<V::Raw, S::Raw, F::Raw, O::Raw, UPPER>::TIES, sorted };
        // SAFETY: `sizes` found a slot for each value, and `binder` lists all of the memory.
        unsafe {
            dispatch::run(
                stream,
                binder,
                None,
                dispatch::Then(edges, SortedBounds::<_, _, _, _, UPPER> { sorted, output }),
            )
        }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        Ok(self.sizes()?.1.storage_bytes())
    }

    fn kernels() -> Vec<&'static Desc> {
        let walk = dispatch::kernels::<
            InTiles<V::Raw, S::Raw, F::Raw, SortedBounds<V::Raw, S::Raw, F::Raw, O::Raw, UPPER>>,
        >();
        [walk, Search::<S, V, O, F, UPPER>::kernels()].concat()
    }
}
