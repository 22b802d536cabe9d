//! Top-k over ranks, which is that of the ranks' own, in rank order.

use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::collect::length;
use crate::algorithm::sort::{Ends, TopK};
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::memory::Buffer;
use crate::op::Op;
use crate::output::Output;
use crate::world::Call;
use warpiter_device::key::SortKey;

impl<
    I: DeviceIterator,
    O: Output<Item = I::Item>,
    F: Op<(I::Item,), Out: SortKey>,
    const SORTED: bool,
> Collective for TopK<I, O, F, SORTED>
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<()> {
        let (Self { ends: Ends { mut input, output }, is_descending, key }, stream) =
            (self, call.stream);
        let (len, k, ranks) = (length(&input, stream)?, output.extent()?.len()?, call.world.size());
        call.identify("top", &[id::<I::Item>(), id::<F::Raw>(), k as u128, is_descending.into()]);
        let offsets = call.offsets(len)?;
        if offsets[ranks] < k {
            return call.agreed(Err(Error::TooShort { asked: k, len: offsets[ranks] }));
        }
        input.start_at(offsets[call.world.rank()]);
        // SAFETY: the items are sent only if the job has written them all.
        let mut own = unsafe { Buffer::uninit(stream, k.min(len))? };
        // These stay sorted, so that the first of equal keys are still first.
        TopK::<_, _, _, true> {
            ends: Ends { input, output: own.as_slice_mut() },
            is_descending,
            key: &key,
        }
        .run(stream)?;
        let (all, _) = call.deal(own.as_slice(), &vec![0..own.len(); ranks])?;
        TopK::<_, _, _, SORTED> {
            ends: Ends { input: all.iter(), output },
            is_descending,
            key: &key,
        }
        .run(stream)
    }
}
