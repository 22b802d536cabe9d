//! Gathers across ranks. A rank asks for each item once, however often it wants that.

use super::{Collective, as_alone, id};
use crate::algorithm::Job;
use crate::algorithm::collect::length;
use crate::algorithm::search::lower_bound;
use crate::algorithm::storage::TempStorage;
use crate::error::{Error, Result};
use crate::iter::{DeviceIterator, Lent, PermutationIterator, ToBuffer};
use crate::memory::Buffer;
use crate::op::{Request, builtin};
use crate::site::Site;
use crate::world::Call;
use std::ops::Range;
use warpiter_device::iter::Index;
use warpiter_device::kernel::ranks::{Minus, ToIndex};

/// The parts between some cuts.
pub(super) fn ranges(cuts: &[usize]) -> Vec<Range<usize>> {
    cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
}

impl<V: DeviceIterator, I: DeviceIterator<Item: Index>> Collective
    for ToBuffer<PermutationIterator<V, I>>
{
    as_alone!();

    fn together(self, call: &mut Call<'_>, _: TempStorage<'_>) -> Result<Buffer<V::Item>> {
        let (PermutationIterator { values, indices }, stream) = (self.0, call.stream);
        let offsets =
            call.identify("gather", &[id::<V::Item>()]).offsets(length(&values, stream)?)?;
        let indices = indices.map(builtin::<_, ToIndex>());
        let (wanted, mut cuts) = (
            Lent(&indices).distinct().sorted().to_buffer().run(stream)?,
            stream.zeros(offsets.len())?,
        );
        lower_bound(&wanted, &stream.upload(&offsets)?, &mut cuts).run(stream)?;
        let (cuts, ranks) = (cuts.to_vec(stream)?, call.world.size());
        if cuts[ranks] < wanted.len() {
            let index = wanted.get(cuts[ranks], stream)?;
            let index =
                Some(if I::Item::IS_SIGNED { index as isize as i128 } else { index as i128 });
            return Err(Site::current().locate(Error::BadIndex {
                location: None,
                index,
                len: offsets[ranks],
            }));
        }
        let (asked, askers) = call.deal(wanted.as_slice(), &ranges(&cuts))?;
        let first = offsets[call.world.rank()];
        let own =
            asked.iter().map(move |request: Request<'_, (usize,)>| request.answer(Minus(first)));
        let answers = values.gather(own).to_buffer().run(stream)?;
        let (fetched, _) = call.deal(answers.as_slice(), &ranges(&askers))?;
        let mut places = stream.zeros(length(&indices, stream)?)?;
        lower_bound(&wanted, indices.take(places.len()), &mut places).run(stream)?;
        fetched.iter().gather(&places).to_buffer().run(stream)
    }
}
