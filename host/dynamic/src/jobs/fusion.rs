//! Makes a job's programs into the holes of a template.

use super::copy::{copy, duplicate};
use super::launch::{Launcher, needs_kernels};
use crate::array::memory_order;
use crate::program::{Lowered, Node};
use crate::ptx::{self, Access, Code, Origin};
use crate::{Array, CachePolicy, Result, Stream};
use smallvec::SmallVec;
use std::hash::Hash;
use std::sync::Arc;
use warpiter::Device;
use warpiter::bindings::{Hole, Pasting, Span};
use xxhash_rust::xxh3::Xxh3Default;

/// A program, and the number of items that it gives or takes. That of an op is 0.
pub(super) type Part = (Lowered, usize);

/// Which of its inputs a job can overwrite. Any others that its outputs overlap are copied first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InPlace {
    None,
    /// Those whose items are in the slots with their own indices.
    InStep,
    /// It writes only when it has read all.
    All,
}

/// A job's programs, whose arrays are aligned and apart.
pub(super) struct Fusion<'a, const N: usize> {
    pub(super) stream: &'a Stream,
    pub(super) parts: [Part; N],
    /// The temporaries that stand in for outputs, and those outputs.
    stand_ins: Vec<[Array; 2]>,
}

/// The arrays that a hole reads, those that it writes, and those that it scatters to.
type Reach<'a> = [SmallVec<[(&'a Span, usize); 3]>; 3];

impl Lowered {
    pub(super) fn arrays(&self) -> impl Iterator<Item = &Array> {
        self.sources.iter().map(|(array, _)| array)
    }

    /// The size of the widest items that it reads, if it reads any.
    pub(super) fn widest(&self) -> Option<usize> {
        self.arrays().map(|array| array.dtype.bytes()).max()
    }

    /// For a job over all of its items in any order, turns every array so that the first goes forwards through memory.
    pub(super) fn follow_memory(&mut self, len: usize) -> Result<()> {
        let all = || self.targets.iter().chain(self.arrays());
        let Some(lead) = all().next().filter(|lead| !lead.is_flat() && lead.len() == len) else {
            return Ok(());
        };
        if self.program.has(|node| *node == Node::Index)
            || all().any(|array| array.shape() != lead.shape())
        {
            return Ok(());
        }
        let order = memory_order(lead);
        let mut arrays = self.sources.iter_mut().map(|(array, _)| array).chain(&mut self.targets);
        arrays.try_for_each(|array| array.permuted(&order).map(|turned| *array = turned))
    }

    fn reach(&self, len: usize) -> Reach<'_> {
        fn first(array: &Array, len: usize) -> (&Span, usize) {
            (&array.span, len * (array.dtype.bytes() / array.span.item_bytes()))
        }
        let tables = |is_written| {
            self.tables
                .iter()
                .filter(move |table| table.is_written == is_written)
                .map(|table| first(&table.array, table.array.len()))
        };
        let read = self.arrays().map(|array| first(array, len)).chain(tables(false));
        [
            read.collect(),
            self.targets.iter().map(|array| first(array, len)).collect(),
            tables(true).collect(),
        ]
    }

    /// `written` is what the job writes, and whether it does so at each item's own index.
    fn keep_apart(&mut self, stream: &Stream, written: &[(Array, bool)]) -> Result<()> {
        for (array, policy) in &mut self.sources {
            let overlapping = || written.iter().filter(|(output, _)| output.may_overlap(array));
            if !array.is_loadable()
                || overlapping()
                    .any(|(output, is_in_step)| !is_in_step || !output.is_in_step(array))
            {
                *array = duplicate(stream, array)?;
            } else if overlapping().next().is_some() {
                *policy = CachePolicy::Ca;
            }
        }
        for table in &mut self.tables {
            let array = &table.array;
            let is_uploaded = !stream.is_cpu() && array.device() == Device::cpu();
            if !is_uploaded {
                array.check_device(stream)?;
            }
            if !table.is_written
                && (is_uploaded
                    || !array.is_loadable()
                    || written.iter().any(|(output, _)| output.may_overlap(array)))
            {
                table.array = duplicate(stream, array)?;
            }
            table.write_values(&mut self.values);
        }
        Ok(())
    }
}

impl<'a, const N: usize> Fusion<'a, N> {
    /// The job also writes `more`, which is in no hole.
    pub(super) fn new(
        stream: &'a Stream,
        mut parts: [Part; N],
        in_place: InPlace,
        more: Option<&Array>,
    ) -> Result<Self> {
        let is_in_step = in_place == InPlace::InStep;
        let (mut stand_ins, mut written) = (
            Vec::new(),
            SmallVec::<[_; 2]>::from_iter(more.map(|array| (array.clone(), is_in_step))),
        );
        for (lowered, slots) in &mut parts {
            // An op that writes to a captured array does so at any time.
            let is_last =
                in_place == InPlace::All && *slots > 0 && lowered.program.argument_bytes > 0;
            let scattered = lowered
                .tables
                .iter_mut()
                .filter(|table| table.is_written)
                .map(|table| (&mut table.array, false));
            for (array, is_in_step) in
                lowered.targets.iter_mut().map(|array| (array, is_in_step)).chain(scattered)
            {
                if !array.is_loadable() {
                    let stand_in = duplicate(stream, array)?;
                    stand_ins.push([stand_in.clone(), std::mem::replace(array, stand_in)]);
                }
                written.extend((!is_last).then(|| (array.clone(), is_in_step)));
            }
        }
        parts.iter_mut().try_for_each(|(lowered, _)| lowered.keep_apart(stream, &written))?;
        Ok(Self { stream, parts, stand_ins })
    }

    /// The code and the values of all holes. The sources with the numbers in `staged` are a mark's arguments, and then the
    /// outcomes are its results.
    pub(super) fn pasting(&self, staged: &[usize]) -> Arc<Pasting> {
        let mut values = Vec::new();
        let codes = self.parts.each_ref().map(|(lowered, len)| {
            let first_value = values.len();
            values.extend(&lowered.values);
            let origin = |(number, (array, policy)): (usize, &(Array, CachePolicy))| match staged
                .iter()
                .position(|&own| own == number)
            {
                Some(argument) => Origin::Argument(argument, array.dtype.bytes()),
                None => Origin::Array(Access::new(array, *policy, *len, &mut values)),
            };
            let origins = lowered.sources.iter().enumerate().map(origin).collect();
            let targets = lowered.targets.iter().filter(|_| staged.is_empty());
            let targets = targets
                .map(|array| Access::new(array, CachePolicy::Ca, *len, &mut values))
                .collect();
            Code { program: lowered.program.clone(), first_value, origins, targets }
        });
        let (mut hasher, count) = (Xxh3Default::new(), values.len());
        (&codes, count).hash(&mut hasher);
        let paste = Box::new(move |template: &_| ptx::paste(template, &codes, count));
        Arc::new(Pasting { identity: hasher.digest128(), values, paste })
    }

    /// Calls `launch` with the holes, which have this code.
    pub(super) fn with_holes(
        &self,
        pasting: Option<Arc<Pasting>>,
        launch: impl FnOnce(Launcher<'_>, [Hole<'_>; N]) -> warpiter::Result<()>,
    ) -> Result<()> {
        let (stream, reaches) =
            (self.stream, self.parts.each_ref().map(|(lowered, len)| lowered.reach(*len)));
        let interpreted = self.parts.iter().filter(|_| stream.is_cpu()).map(|(lowered, _)| {
            match lowered.as_words() {
                Some(_) => Ok(None),
                None => Ok(Some(stream.get()?.upload(&lowered.steps()?)?)),
            }
        });
        let programs = interpreted.collect::<Result<Vec<_>>>()?;
        let holes = std::array::from_fn(|number| {
            let ((lowered, len), [read, written, scattered]) =
                (&self.parts[number], &reaches[number]);
            let widest = || {
                lowered
                    .arrays()
                    .filter(|array| array.is_flat())
                    .max_by_key(|array| array.dtype.bytes())
            };
            let lead = if stream.is_cpu() { lowered.as_words() } else { widest() }
                .map(|array| (&array.span, array.dtype.bytes()));
            let steps = programs.get(number).and_then(Option::as_ref).map(|steps| steps.as_slice());
            let is_lead = lowered.as_words().is_some()
                && matches!(lowered.sources[..], [(_, CachePolicy::Nc)]);
            let (pasting, len) = (pasting.as_ref(), *len);
            Hole { pasting, read, written, scattered, len, lead, is_lead, steps }
        });
        Ok(launch(Launcher { pasting: pasting.as_deref(), ..Launcher::plain(stream) }, holes)?)
    }

    /// Puts the results in the outputs that have stand-ins.
    pub(super) fn finish(&self) -> Result<()> {
        self.stand_ins.iter().try_for_each(|[stand_in, output]| copy(self.stream, stand_in, output))
    }

    /// Calls `launch` with the holes, and finishes.
    pub(super) fn run(
        &self,
        launch: impl FnOnce(Launcher<'_>, [Hole<'_>; N]) -> warpiter::Result<()>,
    ) -> Result<()> {
        self.with_holes(needs_kernels(self.stream).then(|| self.pasting(&[])), launch)?;
        self.finish()
    }
}
