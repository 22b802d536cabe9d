//! Folds of windows.

use crate::algorithm::Job;
use crate::algorithm::between::{Between, lend};
use crate::algorithm::dispatch::{self, OnCpu};
use crate::algorithm::precision::{Of, Total};
use crate::algorithm::reduce::{By, In, Out};
use crate::algorithm::storage::TempStorage;
use crate::cpu::panics::with_stack_for;
use crate::cpu::{block_len, for_each_block_of};
use crate::error::{Error, Result};
use crate::iter::DeviceIterator;
use crate::iter::groups::WindowFold;
use crate::layout::Extent;
use crate::op::Op;
use crate::output::{Output, Usage};
use crate::plan;
use crate::runtime::{Binder, Mode, Stream};
use crate::util::opaque_debug;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Desc;
use warpiter_device::group;
use warpiter_device::iter::{Contiguous, ContiguousOut, OutputOf, RawInput, Reversed, Skipped};
use warpiter_device::kernel::groups::{AfterSuffixes, Every, Windows, WindowsPlan};
use warpiter_device::kernel::{LookBack, Scan, TileState};
use warpiter_device::op::{FoldOp, Precision, Swapped};
use warpiter_device::tuning::Tuning;

/// The job of [`WindowFold::store`].
#[must_use = "a job does nothing until it is run"]
pub struct FoldWindows<I: DeviceIterator, O, F> {
    input: I,
    width: usize,
    output: O,
    op: F,
    init: Option<I::Item>,
}

opaque_debug!(FoldWindows [I: DeviceIterator, O, F] [I, O, F];);

impl<I: DeviceIterator, F, const POSITIONS: bool> WindowFold<I, F, POSITIONS> {
    fn into_job<O>(self, output: O) -> FoldWindows<I, O, F> {
        FoldWindows {
            input: self.windows.input,
            width: self.windows.width,
            output,
            op: self.op,
            init: self.init,
        }
    }
}

impl<I: DeviceIterator, F> WindowFold<I, F, false> {
    /// The job that writes each window's value to the slot that has the index of its first item. An input that is shorter
    /// than the width has no windows.
    ///
    /// # Errors
    /// [`ZeroWidth`](Error::ZeroWidth), [`LengthOnDevice`](Error::LengthOnDevice), or
    /// [`LengthMismatch`](Error::LengthMismatch) unless the output has a slot for each window.
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> FoldWindows<I, O, F> {
        self.into_job(output)
    }
}

impl<I: DeviceIterator, F> WindowFold<I, F, true> {
    /// The job that writes each window's position and value, as for any other fold of windows.
    pub fn store<O: Output<Item = I::Item>>(self, output: O) -> FoldWindows<I, FromSlot<O>, F> {
        self.into_job(FromSlot(output))
    }
}

/// An output that makes each index count from the start of its window.
#[derive(Debug)]
pub struct FromSlot<O>(O);

// SAFETY: the adaptor has the output's slots.
unsafe impl<T: DeviceValue, O: Output<Item = (usize, T)>> Output for FromSlot<O> {
    type Item = O::Item;
    type Raw = group::FromSlot<O::Raw>;

    fn extent(&self) -> Result<Extent<'_>> {
        self.0.extent()
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        group::FromSlot(self.0.bind(binder, usage))
    }
}

type InTiles<I, O, F> = Windows<In<I, F>, Out<I, O, F>, By<I, F>>;
type Totals<I, F> = Total<F, <I as DeviceIterator>::Item>;
type Suffixes<I, F> =
    Scan<Reversed<In<I, F>>, Reversed<ContiguousOut<Totals<I, F>>>, Swapped<By<I, F>>, Every>;
type Prefixes<I, O, F> =
    Scan<Skipped<In<I, F>>, AfterSuffixes<Out<I, O, F>, By<I, F>>, By<I, F>, Every>;

impl<T: DeviceValue, I: DeviceIterator<Item = T>, O: Output<Item = T>, F: Op<(T, T), Out = T>>
    FoldWindows<I, O, F>
{
    /// The number of windows.
    fn count(&self) -> Result<usize> {
        let (items, extra) =
            (self.input.extent()?, self.width.checked_sub(1).ok_or(Error::ZeroWidth)?);
        if items.is_bounded() {
            return Err(Error::LengthOnDevice);
        }
        items
            .resized(|len| len.saturating_sub(extra))
            .filling(self.output.extent()?)?
            .len()
            .and_then(|count| {
                items
                    .require(if count > 0 { count.saturating_add(extra) } else { 0 })
                    .map(|()| count)
            })
    }

    fn plan(&self, count: usize, tuning: &Tuning) -> Option<WindowsPlan> {
        let bytes = [size_of::<<In<I, F> as RawInput>::Fetched>(), size_of::<Totals<I, F>>()];
        plan::windows::plan(
            count,
            self.width,
            bytes,
            InTiles::<I, O, F>::VECTOR,
            InTiles::<I, O, F>::RUNS,
            &tuning.groups,
        )
    }

    /// The items in a run of the two scans, and the suffixes that those store. Each window has one run's end in it.
    fn runs(&self, count: usize) -> (usize, usize) {
        let run = (self.width - 1).max(1);
        (run, count.next_multiple_of(run))
    }

    fn in_two_scans(
        &self,
        stream: &Stream,
        mut storage: TempStorage<'_>,
        count: usize,
    ) -> Result<()> {
        let ((run, len), tile_state) = (self.runs(count), TileState::NONE);
        let (mut suffixes, binder) =
            (Between::new(stream, &mut storage, len)?, &mut Binder::default());
        let first: Suffixes<I, F> = Scan {
            tile_state,
            len,
            init: None,
            has_total: false,
            input: Reversed { base: Of::<F, T>::input(self.input.bind(binder)), len },
            output: Reversed { base: suffixes.slots().bind(binder, Usage::All), len },
            op: Swapped(Of::<F, T>::op(binder.bind_op(&self.op))),
            heads: Every(run),
        };
        // SAFETY: the last run starts at a window's start or before it, so its items exist. Each has a slot.
        unsafe { dispatch::run(stream, binder, lend(&mut storage), first)? };

        let binder = &mut Binder::default();
        let (suffixes, op) = (
            suffixes.written(stream)?.0.bind(binder, Mode::Read),
            Of::<F, T>::op(binder.bind_op(&self.op)),
        );
        let output = Of::<F, T>::output(self.output.bind(binder, Usage::All));
        let second: Prefixes<I, O, F> = Scan {
            tile_state,
            len: count,
            init: None,
            has_total: false,
            input: Skipped {
                base: Of::<F, T>::input(self.input.bind(binder)),
                count: self.width - 1,
            },
            output: AfterSuffixes {
                suffixes: Contiguous::new(suffixes),
                init: self.init.map(Of::<F, T>::total),
                is_alone: self.width == 1,
                output,
                op,
            },
            op,
            heads: Every(run),
        };
        // SAFETY: `count` found each window's last item and its slot, and `binder` lists all of the memory.
        unsafe { dispatch::run(stream, binder, storage, second) }
    }
}

impl<T: DeviceValue, I: DeviceIterator<Item = T>, O: Output<Item = T>, F: Op<(T, T), Out = T>> Job
    for FoldWindows<I, O, F>
{
    type Output = ();

    fn run_with(self, stream: &Stream, storage: TempStorage<'_>) -> Result<()> {
        with_stack_for::<T>(|| {
            let (count, binder) = (self.count()?, &mut Binder::default());
            if count == 0 {
                return stream.run_empty(binder);
            }
            let Some(plan) = self.plan(count, stream.tuning()) else {
                return self.in_two_scans(stream, storage, count);
            };
            let kernel: InTiles<I, O, F> = Windows {
                plan,
                count,
                width: self.width,
                init: self.init.map(Of::<F, T>::total),
                input: Of::<F, T>::input(self.input.bind(binder)),
                output: Of::<F, T>::output(self.output.bind(binder, Usage::All)),
                op: Of::<F, T>::op(binder.bind_op(&self.op)),
            };
            // SAFETY: `count` found every window's items and its slot, and `binder` lists all of the memory.
            unsafe { dispatch::run(stream, binder, None, kernel) }
        })
    }

    fn scratch_bytes(&self) -> Result<usize> {
        let count = self.count()?;
        if count == 0 || Tuning::all().all(|tuning| self.plan(count, tuning).is_some()) {
            return Ok(0);
        }
        let len = self.runs(count).1;
        Ok(Between::<Totals<I, F>>::scratch_bytes(len)?
            .saturating_add(Suffixes::<I, F>::storage_bytes(len)))
    }

    fn kernels() -> Vec<&'static Desc> {
        [
            dispatch::kernels::<InTiles<I, O, F>>(),
            dispatch::kernels::<Suffixes<I, F>>(),
            dispatch::kernels::<Prefixes<I, O, F>>(),
        ]
        .concat()
    }
}

impl<T: Copy, I: RawInput<Item = T>, O: OutputOf<T>, F: FoldOp<T>> OnCpu for Windows<I, O, F> {
    unsafe fn run_on_cpu(&self) -> Result<()> {
        let (Self { count, width, init, input, output, op, .. }, run) =
            (*self, (self.width - 1).max(1));
        // SAFETY: a run starts at a window's start and is no longer than a window, and blocks write slots of their own.
        unsafe {
            let then = |a: Option<T>, b: T| a.map_or(b, |a| op.apply((a, b)));
            for_each_block_of(block_len(count).next_multiple_of(run), count, &|block| {
                let mut suffixes = Vec::with_capacity(run);
                for start in block.clone().step_by(run) {
                    for item in (start..start + run).rev().map(|index| input.get(index)) {
                        suffixes
                            .push(suffixes.last().map_or(item, |&later| op.apply((item, later))));
                    }
                    let mut prefix = None;
                    for (index, suffix) in (start..block.end).zip(suffixes.drain(..).rev()) {
                        prefix = (width > 1).then(|| then(prefix, input.get(index + run)));
                        output.put(
                            index,
                            then(init, prefix.map_or(suffix, |prefix| op.apply((suffix, prefix)))),
                        );
                    }
                }
            })
        }
    }
}
