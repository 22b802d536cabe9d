//! Inputs, outputs and ops whose code is known only at run time.

use crate::error::Result;
use crate::iter::DeviceIterator;
use crate::iter::groups::{Chain, GroupFold, Groups};
use crate::layout::Extent;
use crate::memory::Slice;
use crate::op::{Op, Request};
use crate::output::{Output, Usage};
use crate::pasting::Pasting;
use crate::runtime::{Binder, Mode};
use crate::span::Span;
use std::marker::PhantomData;
use std::sync::Arc;
use warpiter_device::DeviceValue;
use warpiter_device::desc::Describe;
use warpiter_device::dynamic::{
    Base, Halving, Interpreter, Marked, MarkedMap, MarkedOp, MarkedStep, Slots, Staged, Step,
};
use warpiter_device::memory::VECTOR;
use warpiter_device::op::{Commuting, RawOp, Table, Unchanged};

/// What the code in one hole reaches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hole<'a> {
    /// The code of all the job's holes. The CPU has none.
    pub pasting: Option<&'a Arc<Pasting>>,
    /// The arrays that it reads, each with the number of its first items that it can reach.
    pub read: &'a [(&'a Span, usize)],
    /// The arrays of which it writes just so many items, if the job fills all of its slots.
    pub written: &'a [(&'a Span, usize)],
    /// Those of which it writes any items.
    pub scattered: &'a [(&'a Span, usize)],
    /// The number of its items, or of its slots.
    pub len: usize,
    /// A dense array that has an item for each, and the size of those.
    pub lead: Option<(&'a Span, usize)>,
    /// Whether an input's items are just those of its lead, read with the default policy.
    pub is_lead: bool,
    /// The CPU's program. An input or an output that has none is just its lead.
    pub steps: Option<Slice<'a, Step>>,
}

/// Each method is safe to call if the hole's code fits the types, and reaches only what the hole lists. Any bits are valid for
/// those types. An array that is written is apart from the others, or is read in step by coherent loads.
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
impl<'a> Hole<'a> {
    fn bind(&self, binder: &mut Binder, writes: Mode) -> Table<Step> {
        for (spans, mode) in
            [(self.read, Mode::Read), (self.written, writes), (self.scattered, Mode::WriteSome)]
        {
            spans.iter().for_each(|(span, len)| span.bind(binder, *len, mode));
        }
        if binder.pasting.is_none() {
            binder.pasting = self.pasting.cloned();
        }
        self.steps.map_or(Table { first: std::ptr::null(), len: 0 }, |steps| {
            steps.table(binder, Mode::Read)
        })
    }

    fn raw_op<Out, const FORM: usize>(&self, binder: &mut Binder) -> MarkedOp<Out, FORM> {
        MarkedOp { steps: self.bind(binder, Mode::Write), result: PhantomData }
    }

    /// The hole as an input or an output, of this [form](warpiter_device::dynamic::form).
    pub unsafe fn items<T, const FORM: usize>(self) -> MarkedIterator<'a, T, FORM> {
        MarkedIterator(self, PhantomData)
    }

    /// The hole as an op of one item or of two.
    pub unsafe fn op<Args, Out: DeviceValue, const FORM: usize>(
        self,
    ) -> impl Op<Args, Out = Out> + use<'a, Args, Out, FORM>
    where
        MarkedOp<Out, FORM>: RawOp<Args, Out = Out, Precision = Unchanged>,
    {
        move |request: Request<'_, Args>| {
            request.answer_with(|binder| self.raw_op::<Out, FORM>(binder))
        }
    }

    /// The hole as the op of a fold, whose operands can be swapped.
    pub unsafe fn commuting<T: DeviceValue, const FORM: usize>(
        self,
    ) -> impl Op<(T, T), Out = T> + use<'a, T, FORM> {
        move |request: Request<'_, (T, T)>| {
            request.answer_with(|binder| Commuting::<_, true>(self.raw_op::<T, FORM>(binder)))
        }
    }

    /// The hole as a [step of a chain](MarkedStep).
    pub unsafe fn step<T: Slots, Out: DeviceValue, const FORM: usize>(
        self,
    ) -> impl Op<(T,), Out = Out> + use<'a, T, Out, FORM> {
        move |request: Request<'_, (T,)>| {
            request.answer_with(|binder| MarkedStep(self.raw_op::<Out, FORM>(binder)))
        }
    }

    /// The hole as a GPU's map of numbered items, whose output is dense and aligned to a vector.
    pub unsafe fn map<S: Staged, Out: DeviceValue, const FORM: usize>(
        self,
    ) -> impl Op<((usize, S),), Out = Out> + use<'a, S, Out, FORM> {
        move |request: Request<'_, ((usize, S),)>| {
            request.answer_with(|binder| {
                self.bind(binder, Mode::Write);
                MarkedMap::<Out, FORM>(PhantomData)
            })
        }
    }

    /// `words` are plain arrays for the program's results and for its arguments.
    fn interpreter(&self, binder: &mut Binder, words: [Option<&Span>; 2]) -> Interpreter {
        let mut base = |words: Option<&Span>, mode| {
            words.map_or(Base::NONE, |words| {
                words.bind(binder, words.layout().len(), mode);
                Base { first: words.origin(), stride: words.item_bytes() }
            })
        };
        let bases = [base(words[0], Mode::Write), base(words[1], Mode::Read)];
        Interpreter { steps: self.bind(binder, Mode::Write), bases, len: self.len }
    }

    /// The hole as the op of a `for_each` on the CPU, which has an index for each item. `words` are plain arrays for any
    /// results and arguments.
    pub unsafe fn in_batches(
        self,
        words: [Option<&'a Span>; 2],
    ) -> impl Op<(usize,), Out = ()> + 'a {
        move |request: Request<'_, (usize,)>| {
            request.answer_with(|binder| self.interpreter(binder, words))
        }
    }

    /// The hole as the input of a [`Halving`] by `op`, whose results go to a plain array.
    pub unsafe fn halved(self, op: Self, results: &'a Span) -> impl Op<(usize,), Out = ()> + 'a {
        move |request: Request<'_, (usize,)>| {
            request.answer_with(|binder| {
                let mut input = self.interpreter(binder, [Some(results), None]);
                if let Some((lead, stride)) = self.lead {
                    input.bases[1] = Base { first: lead.origin(), stride };
                }
                Halving { input, op: op.bind(binder, Mode::Write) }
            })
        }
    }
}

/// The iterator of [`Hole::items`].
#[derive(Debug)]
pub struct MarkedIterator<'a, T, const FORM: usize>(Hole<'a>, PhantomData<T>);

impl<T, const FORM: usize> MarkedIterator<'_, T, FORM> {
    fn raw(&self, binder: &mut Binder, writes: Mode) -> Marked<T, FORM> {
        let (lead, lead_bytes) =
            self.0.lead.map_or((std::ptr::null_mut(), 0), |(span, bytes)| (span.origin(), bytes));
        let is_array =
            self.0.is_lead && lead_bytes == size_of::<T>() && lead.addr().is_multiple_of(VECTOR);
        Marked { lead, lead_bytes, is_array, steps: self.0.bind(binder, writes), item: PhantomData }
    }
}

// SAFETY: the caller of `Hole::items` has vouched for the code and its arrays, which `bind` lists.
unsafe impl<T: DeviceValue, const FORM: usize> DeviceIterator for MarkedIterator<'_, T, FORM> {
    type Item = T;
    type Raw = Marked<T, FORM>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.len))
    }

    fn bind(&self, binder: &mut Binder) -> Self::Raw {
        self.raw(binder, Mode::Write)
    }
}

// SAFETY: the caller of `Hole::items` has vouched for the code and its arrays, which `bind` lists.
unsafe impl<T: DeviceValue, const FORM: usize> Output for MarkedIterator<'_, T, FORM> {
    type Item = T;
    type Raw = Marked<T, FORM>;

    fn extent(&self) -> Result<Extent<'_>> {
        Ok(Extent::flat(self.0.len))
    }

    fn bind(&self, binder: &mut Binder, usage: Usage) -> Self::Raw {
        self.raw(
            binder,
            if matches!(usage, Usage::Some { .. }) { Mode::WriteSome } else { Mode::Write },
        )
    }
}

/// One of the device library's ops.
///
/// # Safety
/// It reaches no memory.
pub unsafe fn raw_op<Args, R>(raw: R) -> impl Op<Args, Out = R::Out>
where
    R: RawOp<Args, Out: DeviceValue, Precision = warpiter_device::op::Unchanged>
        + Describe
        + Send
        + Sync,
{
    move |request: Request<'_, Args>| request.answer(raw)
}

/// The fold of each group, with an initial value if one is given at run time.
pub fn fold_groups<G, C: Chain, F>(
    groups: Groups<G, C>,
    op: F,
    init: Option<C::Item>,
) -> GroupFold<G, C, F, false> {
    GroupFold { groups, op, init }
}
