//! An expansion's items in an array of bounded size, a batch at a time, for a job that must sort them.

use super::{Measured, Rows, WalkOf};
use crate::algorithm::between::Between;
use crate::algorithm::storage::TempStorage;
use crate::algorithm::transform::{Transform, transform};
use crate::algorithm::{Job, dispatch};
use crate::error::Result;
use crate::iter::expand::{Expanded, Tail};
use crate::iter::{
    BufferIterator, DeviceIterator, FilterIterator, Lent, TakeIterator, TransformIterator,
};
use crate::memory::{Buffer, Slice, SliceMut};
use crate::op::{Builtin, builtin};
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Mode, Stream};
use std::mem::offset_of;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::kernel::ForEach;
use warpiter_device::kernel::expand::{self as raw, Advance, Convert, Maybe, Window};
use warpiter_device::op::Present;

/// A batch takes from so many bytes to so many, by the number of rows, unless the outputs have more room.
const LEAST_BYTES: usize = 8 << 20;
const MOST_BYTES: usize = 128 << 20;
const WINDOW_WORDS: usize = size_of::<Window>() / size_of::<usize>();

/// The start of the array.
pub(crate) type Batch<'a, T> = TransformIterator<
    Builtin<(Maybe<T>,), Convert>,
    TakeIterator<BufferIterator<'a, Maybe<T>>, Slice<'a, usize>>,
>;
/// Adaptors that give an item for every position.
type Everywhere<'a, I, T> = TransformIterator<
    Builtin<(Maybe<T>,), Present>,
    TransformIterator<Builtin<(Option<T>,), Convert>, Lent<'a, I>>,
>;

/// The array, which starts with up to `room` slots that the job keeps from one batch to the next.
pub(crate) struct Batches<'a, 'b, T: Copy, I, S> {
    rows: Measured<'a, 'b, S>,
    tail: &'a I,
    items: Between<'b, Maybe<T>>,
    window: Between<'b, usize>,
    has_more: Buffer<usize>,
    room: usize,
}

impl<'a, 'b, T: DeviceValue, S: Rows, I: Tail<S::Value, Item = Option<T>>>
    Batches<'a, 'b, T, I, S>
{
    /// The most items in a batch, for outputs with so many slots.
    pub(crate) fn batch_len(rows: &S, slots: usize) -> Result<usize> {
        let [least, most] =
            [LEAST_BYTES, MOST_BYTES].map(|bytes| bytes.div_ceil(size_of::<Maybe<T>>()));
        Ok(rows.most()?.clamp(least, most).max(slots))
    }

    /// The storage for an array of `len` slots, and for steps that take so many bytes.
    pub(crate) fn scratch_bytes(rows: &S, len: usize, steps: usize) -> Result<usize> {
        let arrays = Between::<Maybe<T>>::scratch_bytes(len)?
            + Between::<usize>::scratch_bytes(WINDOW_WORDS)?;
        Measured::scratch_bytes(rows, arrays.saturating_add(steps))
    }

    pub(crate) fn kernels() -> Vec<&'static Desc> {
        let advance = dispatch::kernels::<ForEach<usize, Advance<S::Raw>, 1>>();
        let walk = dispatch::kernels::<WalkOf<S, Everywhere<'_, I, T>, raw::Batch<Maybe<T>>>>();
        [Measured::<S>::kernels(), advance, walk].concat()
    }

    /// Measures the rows, and leaves the storage that the steps can have.
    pub(crate) fn new(
        FilterIterator(tail, Expanded(rows)): &'a FilterIterator<I, Expanded<S>>,
        (stream, storage): (&Stream, &mut TempStorage<'b>),
        [room, batch]: [usize; 2],
    ) -> Result<Self> {
        Ok(Self {
            rows: Measured::new(rows, stream, storage)?,
            tail,
            items: Between::new(stream, storage, room.saturating_add(batch))?,
            window: Between::zeroed(stream, storage, WINDOW_WORDS)?,
            has_more: stream.zeros(1)?,
            room,
        })
    }

    fn word(&self, offset: usize) -> Result<Slice<'_, usize>> {
        self.window.slice().slice(offset / size_of::<usize>()..)?.slice(..1)
    }

    fn first(&self, count: usize) -> Result<Batch<'_, T>> {
        Ok(self.items.slice().iter().take(self.word(count)?).map(builtin()))
    }

    /// The slots that are kept.
    pub(crate) fn kept(&self) -> Result<Batch<'_, T>> {
        self.first(offset_of!(Window, kept))
    }

    /// The whole array, and the number of slots to keep. A step can write those once it has read its batch.
    pub(crate) fn outputs(&self) -> Result<(SliceMut<'_, Maybe<T>>, SliceMut<'_, usize>)> {
        Ok((SliceMut(self.items.slice()), SliceMut(self.word(offset_of!(Window, kept))?)))
    }

    /// Stores the next batch, and gives the slots that are kept and then its items.
    pub(crate) fn next(&self, stream: &Stream) -> Result<Batch<'_, T>> {
        let (first, second) = (&mut Binder::default(), &mut Binder::default());
        let advance = Advance {
            window: self.window.slice().bind(first, Mode::Update).cast(),
            has_more: self.has_more.as_slice().bind(first, Mode::Write),
            batch: self.items.slice().len() - self.room,
            most_kept: self.room,
            rows: self.rows.bind(first),
        };
        let window = self.window.slice().bind(second, Mode::Read).cast_const().cast();
        let ending = raw::Batch { window, items: self.outputs()?.0.bind(second, Usage::UNKNOWN) };
        let tail: Everywhere<'_, I, T> = Lent(self.tail).map(builtin()).map(builtin());
        let walk = self.rows.walk(&tail, ending, second);
        // SAFETY: the rows have been measured, the window stays inside the array, and the binders list all of the memory.
        unsafe {
            dispatch::run(stream, first, None, ForEach::<usize, _, 1>::new([0], [1], 1, advance))?;
            dispatch::run(stream, second, None, walk)?;
        }
        self.first(offset_of!(Window, len))
    }

    /// Runs `steps` on each batch. The host does not wait, unless the steps `must_wait`.
    pub(crate) fn for_each(
        &self,
        stream: &Stream,
        must_wait: bool,
        mut steps: impl FnMut(&Stream, Batch<'_, T>) -> Result<()>,
    ) -> Result<()> {
        stream.repeat_while(self.has_more.as_slice().memory, must_wait, &mut |stream| {
            steps(stream, self.next(stream)?)
        })
    }

    /// Waits for the number of slots that are kept. If another batch is to come, it makes room for them and gives `None`.
    pub(crate) fn finish_or_grow(&mut self, stream: &Stream) -> Result<Option<usize>> {
        let kept = self.word(offset_of!(Window, kept))?.get(0, stream)?;
        if self.has_more.get(0, stream)? == 0 {
            return Ok(Some(kept));
        }
        if kept > self.room {
            let batch = kept.max(self.items.slice().len() - self.room);
            let mut items = Between::new(stream, &mut None, 2 * kept + batch)?;
            transform(self.items.slice().slice(..kept)?, items.slots().slice(..kept)?)
                .run(stream)?;
            (self.items, self.room) = (items, 2 * kept);
        }
        Ok(None)
    }

    /// The kernels that [`finish_or_grow`](Self::finish_or_grow) launches.
    pub(crate) fn growth_kernels() -> Vec<&'static Desc> {
        Transform::<BufferIterator<'_, Maybe<T>>, SliceMut<'_, Maybe<T>>>::kernels()
    }
}
