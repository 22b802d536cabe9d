//! Task flows, whose tasks and scopes are begun and ended by two calls.

use crate::error::refuse;
use crate::{Array, Constant, DType, Owner, Result, Stream, fill};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use warpiter::Device;
use warpiter::bindings::{Datum, Ending, OpenTask, Runner, Span, Streams, Use};
use warpiter::flow::{Builder, Graph};
use warpiter::place::{DataPlace, Part, Partition, Place};

/// Logical data, or a token. Clones are the same datum.
#[derive(Clone, Debug)]
pub struct Data {
    datum: Arc<Datum>,
    dtype: Option<DType>,
}

impl Data {
    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        self.datum.shape()
    }

    /// The type of its items. A token has none.
    pub fn dtype(&self) -> Option<DType> {
        self.dtype
    }
}

/// What a task does with a datum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Across a grid, each place gets its part.
    Read,
    /// Across a grid, each place gets all of it.
    ReadWhole,
    /// It is overwritten, and so is not fetched.
    Write,
    /// It is read and written.
    Update,
}

/// One of a task's dependencies.
#[derive(Clone, Debug)]
#[expect(missing_docs)]
pub struct Dependency {
    pub data: Data,
    pub access: Access,
    pub place: DataPlace,
}

/// What the borrow checker does for Rust.
fn uses(dependencies: &[Dependency]) -> Result<Vec<Use<'_>>> {
    let mut uses = Vec::<Use<'_>>::with_capacity(dependencies.len());
    for (number, Dependency { data, access, place }) in dependencies.iter().enumerate() {
        let writes = matches!(access, Access::Write | Access::Update);
        if let Some(earlier) = uses
            .iter()
            .position(|other| std::ptr::eq(other.datum, &*data.datum) && (writes || other.writes))
        {
            refuse!(
                Value,
                "dependencies {earlier} and {number} are the same data, and one of them writes it"
            );
        }
        let reads = *access != Access::Write || data.dtype.is_none();
        uses.push(Use {
            datum: &data.datum,
            reads,
            writes,
            place: place.clone(),
            is_whole: *access == Access::ReadWhole,
        });
    }
    Ok(uses)
}

/// What a body gets: an array for each dependency but tokens.
fn arrays(dependencies: &[Dependency], spans: Vec<Span>, home: Option<&Stream>) -> Vec<Array> {
    let typed = dependencies
        .iter()
        .filter_map(|dependency| Some((dependency.data.dtype?, dependency.access)));
    let array = |((dtype, access), span): (_, Span)| {
        let is_writable = matches!(access, Access::Write | Access::Update);
        let (span, owner) = if home.is_some() {
            (span, None)
        } else {
            (span.on_host(), Some(Arc::new(span) as Owner))
        };
        Array { span, dtype, is_writable, owner, home: home.cloned() }
    };
    typed.zip(spans).map(array).collect()
}

/// How a scope's tasks are run.
#[derive(Clone, Debug)]
pub enum Scope {
    /// Once.
    Once,
    /// So many times, or until a pass leaves a `bool` of one item false.
    Loop(u64, Option<Data>),
    /// At each launch of its graph.
    Stored,
}

/// As [`warpiter::flow::Flow`]. It keeps what it imports alive.
#[derive(Debug)]
pub struct Flow {
    task: Option<(OpenTask, Stream)>,
    scopes: Vec<Ending>,
    /// It goes before what it borrows.
    own: Option<warpiter::flow::Flow<'static>>,
    imports: Vec<Array>,
    caller: Option<Stream>,
}

impl Flow {
    /// One on a device, or on a caller's stream if there is one.
    pub fn new(builder: Builder, device: &Device, caller: Option<&Stream>) -> Result<Self> {
        Stream::embed_bundle()?;
        let own = match caller {
            // SAFETY: the stream is behind an `Arc` that outlives the flow.
            Some(stream) => builder.on_stream(unsafe { &*std::ptr::from_ref(stream.get()?) })?,
            None => builder.on(device),
        };
        Ok(Self {
            task: None,
            scopes: Vec::new(),
            own: Some(own),
            imports: Vec::new(),
            caller: caller.cloned(),
        })
    }

    /// The library's flow, unless that has ended or has a task open.
    pub fn get(&mut self) -> Result<&mut warpiter::flow::Flow<'static>> {
        match (&mut self.own, &self.task) {
            (Some(own), None) => Ok(own),
            (None, _) => refuse!(State, "this flow has been finalized"),
            (_, Some(_)) => refuse!(State, "this flow has a task open, which must end first"),
        }
    }

    /// The caller's stream that it is on, until it has ended.
    pub fn caller(&self) -> Option<&Stream> {
        self.caller.as_ref()
    }

    /// Data with the items of an array, which is up to date once the flow has ended. Tasks can write it if `is_mutable`.
    pub fn import(&mut self, array: &Array, is_mutable: bool) -> Result<Data> {
        if is_mutable {
            array.check_output()?;
        }
        if array.is_split() {
            refuse!(
                Value,
                "logical data needs items of 1, 2, 4, 8 or 16 bytes, and strides that are whole items"
            );
        }
        // SAFETY: the array is kept until the flow has ended, and whoever made it vouched for it.
        let datum = unsafe { self.get()?.import_span(&array.span, is_mutable)? };
        self.imports.push(array.clone());
        Ok(Data { datum: Arc::new(datum), dtype: Some(array.dtype) })
    }

    /// Data that a task must write before any reads it.
    pub fn empty(&mut self, shape: &[usize], dtype: DType) -> Result<Data> {
        if warpiter_device::memory::word(dtype.bytes()) < dtype.bytes() {
            refuse!(Value, "logical data needs items of 1, 2, 4, 8 or 16 bytes");
        }
        Ok(Data {
            datum: Arc::new(self.get()?.empty_datum(shape, dtype.bytes())?),
            dtype: Some(dtype),
        })
    }

    /// Data, and a task that fills it.
    pub fn full(&mut self, shape: &[usize], dtype: DType, value: Constant) -> Result<Data> {
        if matches!(dtype, DType::Other(_)) {
            refuse!(Type, "a number is not converted to {dtype}");
        }
        value.write(dtype, &mut [0; 16][..dtype.bytes()])?;
        let data = self.empty(shape, dtype)?;
        let (stream, arrays) = self.begin_task(
            None,
            &[Dependency { data: data.clone(), access: Access::Write, place: DataPlace::Affine }],
        )?;
        self.end_task(
            fill(&stream, &arrays[0], &crate::Sequence::Constant(value)).map_err(Into::into),
        )
        .map(|()| data)
    }

    /// A new token.
    pub fn token(&mut self) -> Result<Data> {
        Ok(Data { datum: Arc::new(self.get()?.token_datum()), dtype: None })
    }

    /// Begins a task, and lends its stream and its arrays until it is ended.
    pub fn begin_task(
        &mut self,
        place: Option<&Place>,
        dependencies: &[Dependency],
    ) -> Result<(Stream, Vec<Array>)> {
        let (task, stream, spans) =
            self.get()?.or_unnamed().open_task(place, &uses(dependencies)?)?;
        let (_, stream) = self.task.insert((task, Stream::lent(stream)));
        Ok((stream.clone(), arrays(dependencies, spans, Some(stream))))
    }

    /// Ends it, given how its body has ended. A failure is the error here, and at the next wait.
    pub fn end_task(&mut self, outcome: warpiter::Result<()>) -> Result<()> {
        let Some((task, stream)) = self.task.take() else {
            refuse!(State, "this flow has no task open")
        };
        stream.take_back();
        Ok(self.get()?.close_task(task, outcome)?)
    }

    /// Submits a task whose body is called at once for each part that has items.
    pub fn across(
        &mut self,
        partition: &Partition,
        dependencies: &[Dependency],
        mut body: impl FnMut(&Stream, Part<'_>, Vec<Array>) -> warpiter::Result<()>,
    ) -> Result<()> {
        Ok(self.get()?.or_unnamed().task_across(
            partition,
            &uses(dependencies)?,
            |stream, part, spans| {
                let stream = Stream::lent(stream);
                let outcome = body(&stream, part, arrays(dependencies, spans, Some(&stream)));
                stream.take_back();
                outcome
            },
        )?)
    }

    /// Submits a task that the host runs when its inputs are ready. Its arrays are in the host's memory.
    pub fn host_task(
        &mut self,
        dependencies: &[Dependency],
        runner: Runner,
        mut work: impl FnMut(&[Array]) -> warpiter::Result<()> + Send + 'static,
    ) -> Result<()> {
        Ok(self.get()?.or_unnamed().task_on_host(&uses(dependencies)?, runner, |spans| {
            let arrays = arrays(dependencies, spans, None);
            Box::new(move || work(&arrays))
        })?)
    }

    /// Begins a scope.
    pub fn begin_scope(&mut self, scope: Scope) -> Result<()> {
        let ending = match scope {
            Scope::Once => Ending::Once,
            Scope::Stored => Ending::Stored,
            Scope::Loop(_, Some(data))
                if data.dtype != Some(DType::Bool) || data.datum.len() != 1 =>
            {
                refuse!(Type, "a loop's condition must be data of one bool")
            }
            Scope::Loop(most, condition) => {
                Ending::Loop(most, condition.map(|data| data.datum.again()))
            }
        };
        self.get()?.or_unnamed().begin_scope(&ending);
        self.scopes.push(ending);
        Ok(())
    }

    /// Ends the innermost scope, and gives its graph if it is a stored one. If it `is_abandoned`, nothing is launched.
    pub fn end_scope(&mut self, is_abandoned: bool) -> Result<Option<Graph>> {
        self.get()?;
        let Some(ending) = self.scopes.pop() else { refuse!(State, "this flow has no scope open") };
        Ok(self.get()?.end_scope(Some(&ending).filter(|_| !is_abandoned))?)
    }

    /// Waits for every task so far, and gives a copy of the items on the host.
    pub fn wait(&mut self, data: &Data) -> Result<Array> {
        let Some(dtype) = data.dtype else { refuse!(Type, "a token has no items to wait for") };
        let array = Array::new(&Stream::new(&Device::cpu())?, data.shape(), dtype, false)?;
        // SAFETY: the array is new, and has the datum's bytes.
        unsafe { self.get()?.wait_into(&data.datum, array.origin())? };
        Ok(array)
    }

    /// Submits, and gives a stream that is behind every task so far.
    pub fn fence(&mut self) -> Result<Stream> {
        Ok(Streams::share(self.get()?.fence()?).into())
    }

    /// Waits for every task, and writes back what was imported. No call but this can follow.
    pub fn finalize(&mut self) -> Result<()> {
        if self.own.is_none() {
            return Ok(());
        }
        self.get()?;
        if !self.scopes.is_empty() {
            refuse!(State, "this flow has a scope open, which must end first");
        }
        let ended = self.own.take().map_or(Ok(()), warpiter::flow::Flow::finalize);
        self.imports.clear();
        self.caller = None;
        Ok(ended?)
    }
}

/// A flow that takes one call at a time. Another, from a second thread or from a body, is an error and not a deadlock.
#[derive(Debug)]
pub struct SharedFlow(pub Mutex<Flow>);

impl SharedFlow {
    /// Has the flow until the result is dropped.
    pub fn take(&self) -> Result<MutexGuard<'_, Flow>> {
        match self.0.try_lock() {
            Ok(flow) => Ok(flow),
            Err(TryLockError::Poisoned(flow)) => Ok(flow.into_inner()),
            Err(TryLockError::WouldBlock) => refuse!(State, "this flow is in another call"),
        }
    }
}

impl Drop for Flow {
    fn drop(&mut self) {
        if self.task.is_some() {
            let _ = self.end_task(Err(warpiter::Error::other("it was never ended")));
        }
    }
}
