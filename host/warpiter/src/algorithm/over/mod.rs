//! Jobs over many ranks. Each runs local jobs between the rounds of a [`Call`].

mod bins;
mod blocks;
mod counts;
mod cuts;
mod fold;
mod groups;
mod histogram;
mod index;
mod lookup;
mod scan;
mod sort;
mod splitters;
mod table;
mod top;
mod totals;

pub use blocks::{ExchangeHalos, Redistribute, exchange_halos, redistribute};
pub use cuts::{Pivots, Shares};
pub use index::{JoinAcross, SpreadIndex};

use super::Job;
use super::storage::TempStorage;
use crate::error::{Error, Result};
use crate::runtime::Stream;
use crate::util::opaque_debug;
use crate::world::{Call, Communicator};
use warpiter_device::desc::{Desc, Describe};

/// A job that can run [`over`](Job::over) many ranks.
///
/// | Job | Each rank gets |
/// |---|---|
/// | folds, `argmin`, `argmax`, `count`, `position`, `find`, `any`, `all` | the result for all items |
/// | scans that have no keys or segments | its part of the scan |
/// | `select`, `partition` and their kin, and the `store` of a filter or an expansion | its own items; its counts, those of the ranks before it, and the totals |
/// | histograms, `reduce_by_index`, `top_k` | the result for all items |
/// | `radix_sort`, `merge_sort`, `argsort` | as many of the sorted items as its output has slots |
/// | `group_reduce`, `distinct` | some of the groups, each of which is on just one rank, with counts as for `select`; or the `count` of all |
/// | `HashIndex::build` | its part of a [`SpreadIndex`] |
/// | `values.gather(indices).to_buffer()` | the items at its indices, which count over all ranks' values |
///
/// Positions in results count over all ranks' items. Adaptors, such as `enumerate` and `rev`, apply to each part by itself.
#[diagnostic::on_unimplemented(
    message = "this job cannot run over many ranks",
    note = "`warpiter::bounds::Collective` lists those that can"
)]
pub trait Collective: Sized + Send + Sync {
    /// What comes back to each rank's host.
    type Outcome;

    /// Runs the job in a world of one.
    #[doc(hidden)]
    fn alone(self, stream: &Stream, storage: TempStorage<'_>) -> Result<Self::Outcome>;

    /// Runs one rank's part, in a world of several.
    #[doc(hidden)]
    fn together(self, call: &mut Call<'_>, storage: TempStorage<'_>) -> Result<Self::Outcome>;

    #[doc(hidden)]
    fn local_scratch_bytes(&self) -> Result<usize> {
        Ok(0)
    }

    #[doc(hidden)]
    fn local_kernels() -> Vec<&'static Desc>;
}

/// Implements the items of [`Collective`] for a job that is just itself in a world of one.
macro_rules! as_alone {
    () => {
        type Outcome = <Self as Job>::Output;

        fn alone(
            self,
            stream: &crate::runtime::Stream,
            storage: TempStorage<'_>,
        ) -> Result<Self::Outcome> {
            self.run_with(stream, storage)
        }

        fn local_kernels() -> Vec<&'static warpiter_device::desc::Desc> {
            <Self as Job>::kernels()
        }
    };
}
use as_alone;

/// What tells a type from others, on every rank.
const fn id<T: Describe>() -> u128 {
    T::DESC.id
}

/// The job of [`over`](Job::over).
#[must_use = "a job does nothing until it is run"]
pub struct Over<'a, J> {
    pub(crate) job: J,
    pub(super) world: &'a Communicator,
}

opaque_debug!(Over ['a, J] ['a, J];);

impl<J: Collective> Job for Over<'_, J> {
    type Output = J::Outcome;

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<J::Outcome> {
        // A job that needs no scratch ignores what it is given.
        let storage =
            storage.filter(|_| self.job.local_scratch_bytes().is_ok_and(|bytes| bytes > 0));
        if self.world.size() == 1 {
            return self.job.alone(stream, storage);
        }
        stream.record_peers(|| self.world.peers(totals::agree));
        Call::run(self.world, stream, |call| self.job.together(call, storage))
    }

    fn decline(&self, stream: &Stream, error: &Error) {
        if self.world.size() > 1 {
            _ = Call::run(self.world, stream, |_| Err::<(), _>(error.clone()));
        }
    }

    fn scratch_bytes(&self) -> Result<usize> {
        self.job.local_scratch_bytes()
    }

    fn kernels() -> Vec<&'static Desc> {
        J::local_kernels()
    }
}
