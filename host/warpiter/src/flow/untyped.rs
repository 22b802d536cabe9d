//! Flows for the bindings: data without a type, and tasks and scopes that are opened and closed by two calls.

use super::dependency::{Cut, Need, Needs};
use super::scope::{Purpose, Scope};
use super::store::{Blank, Origin, Piece};
use super::submit::{Admitted, Where};
use super::{Data, Flow, Graph, Target};
use crate::error::Result;
use crate::layout::{Axes, Layout};
use crate::place::{DataPlace, Part, Partition};
use crate::runtime::{
    Accesses, Begun, Mode, Name, Passes, Place, Runner, Stream, call_host, finish_branch,
    start_branch,
};
use crate::span::Span;
use crate::util::opaque_debug;
use smallvec::{SmallVec, smallvec};
use std::marker::PhantomData;

/// Data whose items can have any bits, or a token.
pub type Datum = Data<()>;

/// A dependency.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "they are as in `Read` and `Write`")]
pub struct Use<'d> {
    pub datum: &'d Datum,
    pub reads: bool,
    pub writes: bool,
    pub place: DataPlace,
    pub is_whole: bool,
}

fn needs<'d>(uses: &[Use<'d>]) -> Needs<'d> {
    let need = |own: &Use<'d>| Need {
        key: &own.datum.key,
        mode: if !own.writes {
            Mode::Read
        } else if own.reads {
            Mode::Update
        } else {
            Mode::Write
        },
        place: own.place.clone(),
        cut: if own.is_whole && !own.writes { Cut::Whole } else { Cut::Part },
    };
    Needs { list: uses.iter().map(need).collect(), lengths: Vec::new() }
}

/// A task whose body is running. Until it is closed, its flow must get no other call.
pub struct OpenTask {
    admitted: Admitted,
    place: Place,
    uses: Vec<(usize, Mode)>,
    accesses: Accesses,
    stream: Stream,
    /// A recorded task has none.
    begun: Option<Begun>,
}

opaque_debug!(OpenTask [] [];);

/// What becomes of a scope.
#[derive(Debug)]
pub enum Ending {
    /// As in [`Flow::scope`].
    Once,
    /// As in [`Flow::repeat_while`], if there is a condition, which has one byte.
    Loop(u64, Option<Datum>),
    /// As in [`Flow::record`].
    Stored,
}

/// `sizes` is that of each datum's items.
fn spans(pieces: &[Piece], sizes: &[usize]) -> Vec<Span> {
    let span = |(piece, &bytes): (&Piece, _)| {
        Span::of(piece.allocation.clone(), piece.first, Layout::clone(&piece.layout), bytes)
    };
    pieces.iter().zip(sizes).map(span).collect()
}

impl Datum {
    /// A second handle to it.
    #[doc(hidden)]
    pub fn again<T>(&self) -> Data<T> {
        Data { key: self.key.clone(), shape: self.shape.clone(), item: PhantomData }
    }
}

/// Bodies get a stream, and a span for each dependency but tokens. No datum that is written is named twice.
#[doc(hidden)]
impl Flow<'_> {
    /// # Safety
    /// The array is valid until the flow has ended, and if it is to be written, nothing else uses it.
    pub unsafe fn import_span(&mut self, span: &Span, is_mutable: bool) -> Result<Datum> {
        let origin =
            if is_mutable { Origin::Mutable { writes_back: true } } else { Origin::ReadOnly };
        let replica = self.replica_of_caller(
            (span.memory(), span.layout().clone()),
            span.item_bytes(),
            origin,
        )?;
        self.add(span.layout().shape(), (span.item_bytes(), Blank::AnyBits), origin, Some(replica))
    }

    pub fn empty_datum(&mut self, shape: &[usize], item_bytes: usize) -> Result<Datum> {
        self.add(shape, (item_bytes, Blank::AnyBits), Origin::Own, None)
    }

    pub fn token_datum(&mut self) -> Datum {
        Data { key: self.token().0, shape: Axes::new(), item: PhantomData }
    }

    /// The next task would otherwise be named by a line of the bindings' source.
    pub fn or_unnamed(&mut self) -> &mut Self {
        self.next.1.get_or_insert_with(|| Name::Given("unnamed".into()));
        self
    }

    fn sizes(&self, uses: &[Use<'_>]) -> Result<Vec<usize>> {
        let slots =
            uses.iter().map(|own| self.store.slot_of(&own.datum.key).map(|slot| &self.store[slot]));
        slots
            .filter(|slot| !slot.as_ref().is_ok_and(|slot| slot.origin == Origin::Token))
            .map(|slot| Ok(slot?.item_bytes))
            .collect()
    }

    /// The first half of [`task_at`](Self::task_at). Without a place, it is at that of the flow or of its loop.
    pub fn open_task(
        &mut self,
        place: Option<&Place>,
        uses: &[Use<'_>],
    ) -> Result<(OpenTask, Stream, Vec<Span>)> {
        let (home, needs, sizes, mut members) =
            (self.home.clone(), needs(uses), self.sizes(uses)?, SmallVec::new());
        let admitted =
            self.admit(place.map_or(Where::Anywhere, Where::At), &home, &needs.list, &mut members)?;
        let (accesses, spans) = (members[0].accesses.clone(), spans(&members[0].pieces, &sizes));
        let (stream, begun) = if let Some(pooled) = members[0].pooled {
            self.enter_stream(pooled, &accesses, &needs.list)?;
            (
                self.streams[pooled].twin(),
                Some(self.streams[pooled].queue.begin_task(&admitted.task, &accesses)),
            )
        } else {
            let side = self.streams.side(home.device())?;
            let (stream, builder) = self.open_graph(side);
            (start_branch(stream, place, &accesses, &mut builder.arena), None)
        };
        let (uses, shared) =
            (needs.list.iter().map(|need| (need.key.slot, need.mode)).collect(), stream.share());
        Ok((
            OpenTask {
                admitted,
                place: place.unwrap_or(&home).clone(),
                uses,
                accesses,
                stream,
                begun,
            },
            shared,
            spans,
        ))
    }

    /// The second half, given how the body has ended.
    pub fn close_task(&mut self, open: OpenTask, outcome: Result<()>) -> Result<()> {
        let OpenTask {
            admitted: Admitted { task, written, .. },
            place,
            uses,
            accesses,
            stream,
            begun,
        } = open;
        let mut outcome = outcome.map_err(|error| task.blame(error));
        if let Some(begun) = begun {
            let ended = stream.queue.end_task(begun, &accesses, outcome.clone().err());
            outcome = outcome.and(ended).and(stream.queue.apply_back_pressure(1));
        } else {
            let side = self.streams.side(self.home.device())?;
            let branch = finish_branch(stream, &mut self.open_graph(side).1.arena, outcome);
            outcome =
                self.push_branches(&task, accesses, branch.map(|branch| smallvec![branch]))?;
        }
        if outcome.is_err() {
            self.refused.get_or_insert(task.number);
        }
        outcome.and(self.conclude(&task, written, || place.to_string(), uses.into_iter()))
    }

    /// As [`Across::task`](super::Across::task).
    pub fn task_across(
        &mut self,
        partition: &Partition,
        uses: &[Use<'_>],
        mut body: impl FnMut(Stream, Part<'_>, Vec<Span>) -> Result<()>,
    ) -> Result<()> {
        let sizes = self.sizes(uses)?;
        self.submit_task(Where::Across(partition), &needs(uses), &mut |stream, _, member| {
            let part = member.part.filter(|part| !part.is_empty());
            part.map_or(Ok(()), |part| body(stream.share(), part, spans(&member.pieces, &sizes)))
        })
    }

    /// As [`host_task`](Self::host_task). `make` gets the spans at once, and gives the work that uses them later. That is
    /// dropped where the driver can be called.
    pub fn task_on_host(
        &mut self,
        uses: &[Use<'_>],
        runner: Runner,
        make: impl FnOnce(Vec<Span>) -> Box<dyn FnMut() -> Result<()> + Send>,
    ) -> Result<()> {
        let (sizes, mut make) = (self.sizes(uses)?, Some(make));
        // A graph with such a task runs a step at a time, so the graph back end keeps it out of its own.
        let was_recorded = self.is_recorded;
        if runner == Runner::Submitter && self.scopes.is_empty() && self.target == Target::Streams {
            self.flush()?;
            self.is_recorded = false;
        }
        let submitted = self.submit_task(Where::Host, &needs(uses), &mut |stream, task, member| {
            let work = make.take().map(|make| make(spans(&member.pieces, &sizes)));
            work.map_or(Ok(()), |work| call_host(stream, task, &member.accesses, runner, work))
        });
        self.is_recorded = was_recorded;
        submitted
    }

    /// The first half of a scope.
    pub fn begin_scope(&mut self, ending: &Ending) {
        self.open_scope(match ending {
            Ending::Once => Purpose::Once,
            Ending::Loop(..) => Purpose::Loop,
            Ending::Stored => Purpose::Stored,
        });
    }

    /// The second half. If the body has failed, there is no ending.
    pub fn end_scope(&mut self, ending: Option<&Ending>) -> Result<Option<Graph>> {
        let flag = match ending {
            Some(Ending::Loop(_, condition)) => {
                let condition = condition
                    .as_ref()
                    .map(|datum| self.named("the condition").continue_if(&datum.again::<bool>()));
                condition.transpose().and_then(|condition| self.end_pass(condition))
            }
            _ => Ok(None),
        };
        let (scope, Some(ending)) = (self.scopes.pop(), ending) else { return Ok(None) };
        let (flag, scope) = (flag?, Scope::checked(scope)?);
        match *ending {
            Ending::Once => self.launch_scope(scope).map(|()| None),
            Ending::Loop(most, _) => self.launch_loop(scope, Passes { most, flag }).map(|()| None),
            Ending::Stored => Ok(Some(self.store_scope(scope))),
        }
    }

    /// As [`wait`](Self::wait).
    ///
    /// # Safety
    /// The host can write the datum's bytes there.
    pub unsafe fn wait_into(&mut self, datum: &Datum, first: *mut u8) -> Result<()> {
        let slot = self.wait_for_slot(datum)?;
        // SAFETY: the caller guarantees that the host can write the datum's bytes at `first`.
        unsafe { self.download(slot, first) }
    }
}
