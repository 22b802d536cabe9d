//! Packs blocks, exchanges them and unpacks them, in chunks. On a GPU, each chunk's exchange runs beside its neighbours' copies.

use crate::algorithm::Job;
use crate::algorithm::transform::transform;
use crate::error::Result;
use crate::iter::{DeviceIterator, Sliceable, strided_iter};
use crate::memory::{Buffer, Slice, SliceMut, ViewMut, bytes_of};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Purpose, Stream, poison};
use crate::world::{Call, Route};
use std::ops::Range;
use warpiter_device::DeviceValue;
use warpiter_device::memory::VECTOR;

/// A range of each axis of this rank's array, and the rank that it goes to or comes from.
pub(super) struct Block {
    pub(super) peer: usize,
    pub(super) ranges: Vec<Range<usize>>,
}

impl Block {
    fn shape(&self) -> Vec<usize> {
        self.ranges.iter().map(Range::len).collect()
    }

    fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).product()
    }

    /// One of so many chunks. Both ranks cut a block alike: along the first axis that gives even chunks, or else the longest.
    fn chunk(&self, number: usize, chunks: usize) -> Self {
        let (mut ranges, shape) = (self.ranges.clone(), self.shape());
        let longest = || (0..shape.len()).max_by_key(|&axis| shape[axis]).unwrap_or(0);
        let axis = shape.iter().position(|&extent| extent >= 4 * chunks).unwrap_or_else(longest);
        let edge = |number: usize| {
            self.ranges[axis].start
                + (shape[axis] as u128 * number as u128 / chunks as u128) as usize
        };
        ranges[axis] = edge(number)..edge(number + 1);
        Self { peer: self.peer, ranges }
    }
}

/// The blocks that this rank sends or receives, and two buffers that their chunks take turns with.
struct Side<T> {
    /// For each chunk, its blocks and their places in the buffer.
    chunks: Vec<Vec<(Block, Range<usize>)>>,
    buffers: Vec<Buffer<T>>,
}

impl<T: DeviceValue> Side<T> {
    /// # Safety
    /// Each place is written before it is read, unless any bits are valid.
    unsafe fn new(stream: &Stream, blocks: &[Block], chunks: usize) -> Result<Self> {
        let mut most = 0;
        let mut lay_out = |number: usize| {
            let mut end = 0usize;
            let parts = blocks
                .iter()
                .map(|block| block.chunk(number, chunks))
                .filter(|part| part.len() > 0);
            let place = |part: Block| {
                let start = end.next_multiple_of(VECTOR);
                end = start + part.len();
                most = end.max(most);
                (part, start..end)
            };
            parts.map(place).collect()
        };
        let all = (0..chunks).map(&mut lay_out).collect();
        // With an event after each use, a job waits for just the chunk that it needs.
        let new = |_| {
            let allocation = stream.allocate(bytes_of::<T>(most)?, Purpose::WithEvents)?;
            // SAFETY: the allocation has room for so many items, and the caller writes them first.
            Ok(unsafe { Buffer::new(allocation, most) })
        };
        Ok(Self { chunks: all, buffers: (0..chunks.min(2)).map(new).collect::<Result<_>>()? })
    }

    fn parts(&self, number: usize) -> impl Iterator<Item = (&Block, Slice<'_, T>)> {
        let place = move |range: &Range<usize>| self.buffers[number % 2].slice(range.clone());
        self.chunks[number].iter().map(move |(block, range)| {
            (block, place(range).expect("a buffer has room for any chunk"))
        })
    }
}

/// Copies the blocks that stay on this rank.
pub(super) fn copy_own<S: Sliceable>(
    stream: &Stream,
    (source, sends): (&S, &[Block]),
    (target, receives): (&ViewMut<'_, S::Item>, &[Block]),
) -> Result<()> {
    for (from, to) in sends.iter().zip(receives) {
        transform(source.block(&from.ranges)?, ViewMut(target.0.block(&to.ranges)?)).run(stream)?;
    }
    Ok(())
}

/// Moves blocks of `source` to blocks of the ranks' `target`s. If that fails on any rank once it has begun, the target is poisoned.
///
/// # Safety
/// The blocks between two ranks come in the same order and shapes on both, and all ranks give the same number of chunks. No block
/// of the target overlaps one of the source.
pub(super) unsafe fn move_blocks<S: Sliceable>(
    call: &mut Call<'_>,
    (source, mut sends): (&S, Vec<Block>),
    (target, mut receives): (&ViewMut<'_, S::Item>, Vec<Block>),
    chunks: usize,
) -> Result<()> {
    let (stream, rank) = (call.stream, call.world.rank());
    let take_own = |blocks: &mut Vec<Block>| {
        blocks.extract_if(.., |block| block.peer == rank).collect::<Vec<_>>()
    };
    let own = [take_own(&mut sends), take_own(&mut receives)];
    let helper = if stream.device().is_cuda() { stream.helper()? } else { stream };
    // SAFETY: a chunk is packed before it is sent, and unpacked after it has come. Unless any bits are valid, `swap` checks both.
    let (packed, received) =
        unsafe { (Side::new(stream, &sends, chunks)?, Side::new(stream, &receives, chunks)?) };
    let pack = |number| {
        packed.parts(number).try_for_each(|(block, slots)| {
            transform(source.block(&block.ranges)?, SliceMut(slots).shaped(&block.shape())?)
                .run(stream)
        })
    };
    let unpack = |number| {
        received.parts(number).try_for_each(|(block, items)| {
            transform(
                strided_iter(items.shaped(&block.shape())?),
                ViewMut(target.0.block(&block.ranges)?),
            )
            .run(stream)
        })
    };
    // The meeting is the last chance to leave before the other ranks count on every chunk.
    let checked = &mut Binder::default();
    pack(0)?;
    for block in sends.iter().chain(&own[0]) {
        source.block(&block.ranges)?.bind(checked);
    }
    call.wait_for(checked).and_then(|()| call.share(&[]))?;
    let mut moves = || {
        let mut copied = Ok(());
        for number in 0..chunks {
            let mut route = Route::default();
            packed.parts(number).for_each(|(block, items)| route.send(block.peer, items));
            received.parts(number).for_each(|(block, slots)| route.receive(block.peer, slots));
            // SAFETY: the buffers are ours, and the caller has paired the blocks.
            unsafe {
                if S::Item::ANY_BITS {
                    call.stream_out(helper, route)?;
                } else {
                    copied.clone().and_then(|()| call.swap(route))?;
                }
            }
            copied = copied.and_then(|()| {
                match number.checked_sub(1) {
                    Some(last) => unpack(last)?,
                    None => copy_own(stream, (source, &own[0]), (target, &own[1]))?,
                }
                if number + 1 < chunks { pack(number + 1) } else { unpack(number) }
            });
        }
        copied.and(helper.synchronize()).and_then(|()| call.share(&[]))
    };
    let outcome = moves();
    if let Err(error) = &outcome {
        let written = &mut Binder::default();
        for block in receives.iter().chain(&own[1]) {
            ViewMut(target.0.block(&block.ranges)?).bind(written, Usage::All);
        }
        poison(written, error);
    }
    outcome.map(|_| call.leave())
}
