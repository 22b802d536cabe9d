//! Scans over ranks. Each rank folds its part, and then scans it from the fold of the parts before.

use super::totals::{First, Partial, fold_ranks, post_totals, to_total};
use super::{Collective, as_alone};
use crate::algorithm::Job;
use crate::algorithm::feed::{Fed, Feed, Unbroken};
use crate::algorithm::scan::Scan;
use crate::algorithm::seed::{Carried, InitFrom, Starts};
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::update;
use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::memory::{Buffer, Slice};
use crate::op::{Op, builtin};
use crate::output::{DiscardIterator, Output};
use crate::world::Call;
use warpiter_device::kernel::scan::{EXCLUSIVE, SEEDED};
use warpiter_device::op::OrElse;

impl<I: Feed<O>, O: Output, F, const KIND: u8> Scan<I, O, F, Unbroken, KIND>
where
    F: Op<(O::Item, O::Item), Out = O::Item>,
{
    /// The fold of the first rank's initial value and the earlier ranks' items. On the first rank it is `None`.
    fn before(
        &self,
        call: &mut Call<'_>,
        first: impl First<O::Item>,
    ) -> Result<Buffer<Partial<F, O::Item>>> {
        let (input, stream) = ((&Fed(&self.input, &self.output), self.len()?.0), call.stream);
        let mut before = stream.full(1, None)?;
        let totals = post_totals::<_, _, _, false>(
            call.identify("scan", &[KIND.into()]),
            input,
            &self.op,
            first,
        )?;
        fold_ranks(
            call,
            (&totals, call.world.rank()),
            &self.op,
            (DiscardIterator::new(), &mut before),
        )?;
        Ok(before)
    }

    /// Scans this rank's items from such a fold, or else from the job's own initial value.
    fn go_on(
        self,
        call: &Call<'_>,
        storage: TempStorage<'_>,
        before: Slice<'_, Partial<F, O::Item>>,
    ) -> Result<()> {
        let Self { input, output, op, init, segments } = self;
        if const { KIND == EXCLUSIVE } {
            Scan::<_, _, _, _, EXCLUSIVE>::new(input, output, op, init, segments).run_from(
                call.stream,
                storage,
                Carried(before),
            )
        } else {
            Scan::<_, _, _, _, SEEDED>::new(input, output, op, init, segments).run_from(
                call.stream,
                storage,
                Carried(before),
            )
        }
    }
}

impl<I: Feed<O>, O: Output, F, const KIND: u8> Collective for Scan<I, O, F, Unbroken, KIND>
where
    F: Op<(O::Item, O::Item), Out = O::Item>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, storage: TempStorage<'_>) -> Result<()> {
        let before = self.before(call, self.init)?;
        self.go_on(call, storage, before.as_slice())
    }

    fn local_scratch_bytes(&self) -> Result<usize> {
        self.scratch_bytes()
    }
}

impl<I: Feed<O>, O: Output, F, const KIND: u8> Collective
    for InitFrom<'_, Scan<I, O, F, Unbroken, KIND>, O::Item>
where
    F: Op<(O::Item, O::Item), Out = O::Item>,
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, storage: TempStorage<'_>) -> Result<()> {
        let mut before = self.job.before(call, self.seed)?;
        // The first rank starts from the value, and so does any that has no fold because of a failure.
        let seed = self.seed.iter().take(1).map(to_total::<O::Item, F>());
        update(&mut before, seed, builtin::<_, OrElse>()).run(call.stream)?;
        self.job.go_on(call, storage, before.as_slice())
    }

    fn local_scratch_bytes(&self) -> Result<usize> {
        self.scratch_bytes()
    }
}
