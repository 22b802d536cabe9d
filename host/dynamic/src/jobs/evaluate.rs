//! The two ways to run a program: in a kernel of its own, or by the interpreter.

use super::copy::duplicate;
use super::{Run, bundled};
use crate::array::memory_order;
use crate::program::{Form, Location, Lowered, Packing, Program, Source};
use crate::{Array, CachePolicy, Result, Stream, lock};
use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use warpiter::bindings::{Code, Late, Leaf, Parts, Span, late_op};
use warpiter::{Buffer, DeviceValue, Job, Op};
use warpiter_device::dynamic::{GPU_REGISTERS, REGISTERS, Step};

type Leaves<'a> = Vec<Leaf<'a>>;

impl Lowered {
    pub(super) fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.sources.iter().filter_map(|source| {
            if let Source::Array(array, _) = source { Some(array) } else { None }
        })
    }

    /// Makes its arrays fit to be read while each item of `outputs` is written just after it was.
    pub(super) fn keep_apart(&mut self, stream: &Stream, outputs: &[Array]) -> Result<()> {
        for source in &mut self.sources {
            let Source::Array(array, policy) = source else { continue };
            let overlapping = || outputs.iter().filter(|output| output.may_overlap(array));
            if !array.is_aligned() || overlapping().any(|output| !output.is_in_step(array)) {
                *array = duplicate(stream, array)?;
            } else if overlapping().next().is_some() {
                *policy = CachePolicy::Ca;
            }
        }
        Ok(())
    }

    /// For a job over all of its items in any order, turns every array so that the first goes forwards through memory.
    pub(super) fn follow_memory(&mut self, outputs: &mut [Array], len: usize) -> Result<()> {
        let Some(lead) = outputs
            .iter()
            .chain(self.arrays())
            .next()
            .filter(|lead| !lead.is_flat() && lead.len() == len)
        else {
            return Ok(());
        };
        let is_alike = |array: &Array| array.shape() == lead.shape();
        if self.arrays().count() < self.sources.len()
            || !outputs.iter().chain(self.arrays()).all(is_alike)
        {
            return Ok(());
        }
        let order = memory_order(lead);
        let inputs = self.sources.iter_mut().filter_map(|source| {
            if let Source::Array(array, _) = source { Some(array) } else { None }
        });
        inputs
            .chain(outputs)
            .try_for_each(|array| array.permuted(&order).map(|turned| *array = turned))
    }

    pub(super) fn leaves(&self) -> Leaves<'_> {
        self.sources
            .iter()
            .map(|source| {
                if let Source::Array(array, policy) = source {
                    Leaf::Array(&array.span, *policy)
                } else {
                    Leaf::Index
                }
            })
            .collect()
    }

    /// # Safety
    /// As for [`Late::new`], with its own leaves.
    pub(super) unsafe fn late<'a, T, const PLANNED: bool>(
        &'a self,
        leaves: &'a [Leaf<'a>],
        len: usize,
    ) -> Late<'a, T, PLANNED> {
        // SAFETY: the caller guarantees that the leaves fit the program and `T`, as `Late::new` requires.
        unsafe { Late::new(leaves, len, &self.values, self.program.clone()) }
    }

    /// Stores these items from the start of `outputs`, which are aligned, and from which it has been kept apart.
    pub(super) fn interpret(
        &self,
        stream: &Stream,
        outputs: &[Array],
        items: Range<usize>,
    ) -> Result<()> {
        let read = |_, field: usize| {
            if let Source::Array(array, _) = &self.sources[field] {
                Location::Array(&array.span)
            } else {
                Location::Index
            }
        };
        let steps = stream.get()?.upload(&self.steps(
            if stream.is_cpu() { REGISTERS } else { GPU_REGISTERS },
            read,
            |field| Location::Array(&outputs[field].span),
        )?)?;
        let [read, written]: [Vec<&Span>; 2] = [
            self.arrays().map(|array| &array.span).collect(),
            outputs.iter().map(|array| &array.span).collect(),
        ];
        Ok(bundled::interpret(Run(
            stream.get()?,
            (steps.as_slice(), [&read[..], &written], items, !stream.is_cpu()),
        ))?)
    }
}

/// Arrays that a kernel writes, and the program that takes their items from this form.
pub(super) struct Written<'a>(Leaves<'a>, Arc<Program>);

impl<'a> Written<'a> {
    pub(super) fn new(outputs: &'a [Array], packing: Option<&Packing>) -> Self {
        let dtypes = || outputs.iter().map(|output| output.dtype);
        let forms = [
            packing
                .map_or_else(|| Form::of_arrays(dtypes()), |packing| Form::Packed(packing.clone())),
            Form::of_arrays(dtypes()),
        ];
        Self(
            outputs.iter().map(|output| Leaf::Array(&output.span, CachePolicy::Ca)).collect(),
            Arc::new(Program::rearranging(dtypes(), forms)),
        )
    }

    /// # Safety
    /// As for [`Late::new`].
    pub(super) unsafe fn late<T, const PLANNED: bool>(&self, len: usize) -> Late<'_, T, PLANNED> {
        // SAFETY: the caller guarantees that the leaves fit the program and `T`, as `Late::new` requires.
        unsafe { Late::new(&self.0, len, &[], self.1.clone()) }
    }
}

/// An op of two packed words, for one stream's device.
pub(super) struct Pairwise<'a>(&'a Lowered, Option<Buffer<Step>>);

impl<'a> Pairwise<'a> {
    pub(super) fn new(
        stream: &Stream,
        op: &'a Lowered,
        packing: &Packing,
        compares: bool,
    ) -> Result<Self> {
        let read = |argument: usize, field: usize| {
            Location::Based(argument as u8 + 1, packing.fields[field].1)
        };
        let written =
            |field: usize| Location::Based(0, if compares { 0 } else { packing.fields[field].1 });
        Ok(Self(
            op,
            if stream.is_cpu() {
                Some(stream.get()?.upload(&op.steps(REGISTERS, read, written)?)?)
            } else {
                None
            },
        ))
    }

    /// # Safety
    /// `T` is its packing's word, and so is `Out` unless that is the `bool` of a comparison.
    pub(super) unsafe fn op<T: DeviceValue, Out: DeviceValue>(
        &self,
        parts: &mut Parts,
    ) -> Result<impl Op<(T, T), Out = Out> + use<'_, T, Out>> {
        // SAFETY: the caller guarantees that `T` and `Out` are the types that the program packs its values in.
        Ok(unsafe {
            late_op(
                &self.0.values,
                self.0.program.clone(),
                self.1.as_ref().map(Buffer::as_slice),
                parts,
            )?
        })
    }
}

/// The job of [`fuse`] ends with this. The CPU only logs its kernels.
pub(super) fn launch(stream: &Stream, parts: &Parts, job: impl Job<Output = ()>) -> Result<()> {
    let job = parts.log(job)?;
    if stream.is_cpu() { Ok(()) } else { Ok(job.run(stream.get()?)?) }
}

/// Has a GPU do a job in a kernel of its own, and says whether it has. It is left to the interpreter on the CPU, and if it
/// `can_be_interpreted` and there is no compiler. `name` tells it from other jobs with this input.
pub(super) fn fuse(
    stream: &Stream,
    (name, input): (u8, &Lowered),
    can_be_interpreted: bool,
    job: impl FnOnce() -> Result<()>,
) -> Result<bool> {
    /// Looking for a kernel again would take far longer than a launch.
    static MISSING: Mutex<BTreeSet<(u8, u128)>> = Mutex::new(BTreeSet::new());
    let key = || (name, input.program.identity());
    let is_missing = |missing: &BTreeSet<_>| !missing.is_empty() && missing.contains(&key());
    if stream.is_cpu() {
        return if Parts::are_logged() { job().map(|()| false) } else { Ok(false) };
    } else if can_be_interpreted && is_missing(&lock(&MISSING)) {
        return Ok(false);
    }
    match job() {
        Err(error) if can_be_interpreted && error.lacks_compiler() => {
            lock(&MISSING).insert(key());
            Ok(false)
        }
        outcome => outcome.map(|()| true).map_err(crate::Error::of_new_op),
    }
}
