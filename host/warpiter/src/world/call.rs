//! One job's rounds, and how its ranks stay in step when one of them fails.
//!
//! A job's first round gathers an envelope from each rank. Any later round of data comes right after a *meeting*, in which each
//! rank says that all is well so far. So whenever a rank's own work fails, the next thing that the others wait for is an
//! envelope or a meeting, and the rank sends zeros there. All ranks then leave the job at the same round.

use super::Communicator;
use super::engine::{Exchange, Message};
use crate::error::{Error, Result};
use crate::memory::{Buffer, Slice, SliceMut};
use crate::runtime::{Allocation, Binder, Memory, Mode, Purpose, Region, Stream};
use crate::util::lock;
use std::sync::Arc;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{hash_node, hash_text};
use warpiter_device::kernel::ranks::{ENVELOPE_BYTES, Gathered, Header, Seal};

/// The words of a meeting after the first round, of which one is the signature.
const MEETING_WORDS: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// The others wait for this rank's envelope.
    New,
    /// They wait for it at a meeting.
    Met,
    /// They wait for nothing more.
    Over,
}

/// One rank's part in one job.
pub struct Call<'a> {
    pub(crate) world: &'a Communicator,
    pub(crate) stream: &'a Stream,
    signature: u128,
    state: State,
}

crate::util::opaque_debug!(Call ['a] ['a];);

/// Memory of zeros, with a header and room for a partial result.
pub(crate) struct Envelope<T> {
    allocation: Arc<Allocation>,
    partial: std::marker::PhantomData<T>,
}

impl<T: DeviceValue> Envelope<T> {
    const START: usize = Header::bytes_before::<Option<T>>();
    const BYTES: usize = {
        let needed = (Self::START + size_of::<Option<T>>()).next_multiple_of(Self::START);
        if needed > ENVELOPE_BYTES { needed } else { ENVELOPE_BYTES }
    };

    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        Ok(Self { allocation: zeros(stream, Self::BYTES)?, partial: std::marker::PhantomData })
    }

    fn slot<U: DeviceValue>(&mut self, offset: usize) -> SliceMut<'_, U> {
        let memory = Memory::of(&self.allocation);
        SliceMut(Slice::new(Memory { first: memory.first.wrapping_add(offset), ..memory }, 1))
    }

    /// The slot of the partial result, which must be written and never read.
    pub(crate) fn partial(&mut self) -> SliceMut<'_, Option<T>> {
        self.slot(Self::START)
    }

    /// The slot for a number of items that is on the device.
    pub(crate) fn len(&mut self) -> SliceMut<'_, usize> {
        self.slot(std::mem::offset_of!(Header, len))
    }
}

fn zeros(stream: &Stream, bytes: usize) -> Result<Arc<Allocation>> {
    stream.allocate(bytes, Purpose::Zeroed)
}

/// Every rank's envelope.
pub(crate) struct Envelopes<T> {
    all: Arc<Allocation>,
    raw: Gathered<T>,
}

// SAFETY: the addresses are those of the allocation and of the engine's word, which any thread can have.
unsafe impl<T: Send> Send for Envelopes<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Envelopes<T> {}

impl<T: Copy> Envelopes<T> {
    /// The partial results of the ranks before `end`.
    pub(crate) fn bind(&self, binder: &mut Binder, end: usize) -> Gathered<T> {
        binder.add(Memory::of(&self.all), Region::dense(self.all.bytes), Mode::Read);
        Gathered { end, ..self.raw }
    }
}

/// The messages of one round between pairs of ranks, and their memory.
#[derive(Default)]
pub(crate) struct Route {
    sends: Vec<Message>,
    receives: Vec<Message>,
    binder: Binder,
}

impl Route {
    /// Sends items to a rank, which can be this one.
    pub(crate) fn send<T: DeviceValue>(&mut self, peer: usize, items: Slice<'_, T>) {
        let (first, bytes) =
            (items.bind(&mut self.binder, Mode::Read).cast(), items.len() * size_of::<T>());
        self.sends.extend((bytes > 0).then_some(Message { peer, first, bytes }));
    }

    /// Takes the next items that a rank sends to this one.
    pub(crate) fn receive<T: DeviceValue>(&mut self, peer: usize, slots: Slice<'_, T>) {
        let (first, bytes) =
            (slots.bind(&mut self.binder, Mode::Write).cast(), slots.len() * size_of::<T>());
        self.receives.extend((bytes > 0).then_some(Message { peer, first, bytes }));
    }
}

impl<'a> Call<'a> {
    /// Does a job. If this rank fails on the way, it tells the others.
    pub(crate) fn run<R>(
        world: &'a Communicator,
        stream: &'a Stream,
        job: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Result<R> {
        let (mut call, _turn) =
            (Self { world, stream, signature: 0, state: State::New }, lock(&world.wire.turn));
        let link = &world.wire.link;
        link.check()?;
        let outcome = if Self::suits(world, stream) {
            job(&mut call).and_then(|result| call.end().map(|()| result))
        } else {
            let [buffer, stream] = [&world.device, stream.device()].map(ToString::to_string);
            Err(Error::WrongDevice { buffer: format!("the communicator's {buffer}"), stream })
        };
        if outcome.is_err()
            && call.state != State::Over
            && let Err(error) = call.refuse()
        {
            link.lose(error);
        }
        outcome.map_err(|error| link.check().err().unwrap_or(error))
    }

    fn suits(world: &Communicator, stream: &Stream) -> bool {
        world.device.gpu() == stream.device().gpu()
    }

    /// Sends zeros where the others wait for this rank. It does not wait for a GPU.
    fn refuse(&self) -> Result<()> {
        let suits = Self::suits(self.world, self.stream);
        let stream = &if suits { self.stream.share() } else { self.world.device.stream()? };
        self.gather(stream, &zeros(stream, self.meeting_bytes())?, None).map(drop)
    }

    /// Holds a last meeting, if the job has had any.
    fn end(&mut self) -> Result<()> {
        if self.state == State::Met {
            self.share(&[])?;
        }
        Ok(())
    }

    /// Ends a job whose last meeting has come after all of its work.
    pub(crate) fn leave(&mut self) {
        self.state = State::Over;
    }

    /// Adds to what all ranks must have in common: a name, and the identities of types or plain numbers.
    pub(crate) fn identify(&mut self, name: &str, marks: &[u128]) -> &mut Self {
        let marks = marks.iter().copied().chain([hash_text(name.as_bytes())]);
        self.signature = marks.fold(self.signature, |all, mark| hash_node(0, [all, mark]));
        self
    }

    fn signature(&self) -> u64 {
        self.signature as u64 | 1
    }

    fn meeting_bytes(&self) -> usize {
        if self.state == State::New { ENVELOPE_BYTES } else { MEETING_WORDS * size_of::<usize>() }
    }

    /// Does one round on `stream`, or enqueues it. On the host, `prepare` first learns whether what is sent is good.
    ///
    /// # Safety
    /// `binder` lists the exchange's memory, which is the library's own.
    unsafe fn round(
        &self,
        stream: &Stream,
        binder: &Binder,
        exchange: Exchange,
        prepare: impl Fn(bool) + 'static,
    ) -> Result<()> {
        stream.order_by(&self.world.wire.token);
        let wire = self.world.wire.clone();
        let kept: Vec<_> = binder.accesses.iter().map(|access| access.allocation.clone()).collect();
        // SAFETY: `binder` keeps the memory until the round has ended, and after an error it is never freed.
        let run = move |stream| unsafe {
            wire.link.check()?;
            wire.exchange(&exchange, stream).inspect_err(|_| std::mem::forget(kept.clone()))
        };
        let outcome = if stream.device().is_cuda() {
            stream.exchange_on_gpu(binder, |stream| run(Some(stream)))
        } else {
            stream.exchange_on_host(binder, move |is_good| {
                prepare(is_good);
                run(None)
            })
        };
        outcome.map_err(|error| self.world.wire.link.lose(error))
    }

    /// Gathers an allocation from every rank. On the host, `header` is first put at its start if its bytes are good.
    fn gather(
        &self,
        stream: &Stream,
        own: &Arc<Allocation>,
        header: Option<Header>,
    ) -> Result<Arc<Allocation>> {
        let (bytes, binder) = (own.bytes, &mut Binder::default());
        let all = stream.allocate(bytes * self.world.size, Purpose::Plain)?;
        binder.add(Memory::of(own), Region::dense(bytes), Mode::Read);
        binder.add(Memory::of(&all), Region::dense(all.bytes), Mode::Write);
        let (from, to) = (own.first(), all.first());
        // SAFETY: `binder` lists both allocations, and an envelope starts with a header.
        unsafe {
            let seal = move |is_good| {
                if let (Some(header), own) = (header, from.cast::<Header>()) {
                    let signature = if is_good { header.signature } else { 0 };
                    own.write(Header { signature, len: header.len + (*own).len });
                }
            };
            self.round(stream, binder, Exchange::Gather { from, to, bytes }, seal)?;
        }
        Ok(all)
    }

    /// Exchanges the envelopes of a job that needs no other round, for a rank with `len` items and those in the header. Only a
    /// partial result that is too large for a usual envelope makes it wait.
    pub(crate) fn post<T: DeviceValue>(
        &mut self,
        envelope: Envelope<T>,
        len: usize,
    ) -> Result<Envelopes<T>> {
        let (own, signature) = (&envelope.allocation, self.signature());
        if self.stream.device().is_cuda() {
            let binder = &mut Binder::default();
            binder.add(Memory::of(own), Region::dense(own.bytes), Mode::Update);
            if let Some(alarms) = self.stream.alarms(binder)? {
                let seal = Seal { header: own.first().cast(), signature, len, alarms };
                // SAFETY: the envelope starts with a header, and the stream keeps the flags.
                unsafe { self.stream.launch(binder, &seal, None)? };
            }
        }
        if Envelope::<T>::BYTES > ENVELOPE_BYTES {
            self.share(&[])?;
        }
        let all = self.gather(self.stream, own, Some(Header { signature, len }));
        self.state = State::Over;
        let all = all.map_err(|error| self.world.wire.link.lose(error))?;
        let is_lost =
            self.world.wire.engine.as_ref().map_or(std::ptr::null(), |engine| engine.lost_word());
        let (first, partial) = (all.first().cast(), envelope.partial);
        Ok(Envelopes {
            raw: Gathered { first, partial, stride: own.bytes, signature, end: 0, is_lost },
            all,
        })
    }

    /// Waits for the stream, and fails if what `binder` lists has failed or an exchange has been cut short.
    pub(crate) fn wait_for(&self, binder: &Binder) -> Result<()> {
        self.stream.refuse_wait()?;
        self.stream.wait_for(binder).and_then(|()| self.world.wire.link.check())
    }

    /// Holds a meeting, and returns the numbers that each rank has brought. Only the first round has room for more than three.
    pub(crate) fn share(&mut self, numbers: &[usize]) -> Result<Vec<Vec<usize>>> {
        self.wait_for(&Binder::default())?;
        let mut words = vec![0; self.meeting_bytes() / size_of::<usize>()];
        words[0] = self.signature() as usize;
        words[1..=numbers.len()].copy_from_slice(numbers);
        let own = self.stream.upload(&words)?;
        self.state = State::Over;
        let gathered = self.gather(self.stream, own.allocation(), None).and_then(|all| {
            Slice::<usize>::new(Memory::of(&all), words.len() * self.world.size).to_vec(self.stream)
        });
        let gathered = gathered.map_err(|error| self.world.wire.link.lose(error))?;
        self.world.wire.link.check()?;
        let all = || gathered.chunks(words.len());
        if let Some(rank) = all().position(|theirs| theirs[0] == 0) {
            return Err(Error::RankFailed { rank });
        }
        if let Some(rank) = all().position(|theirs| theirs[0] != words[0]) {
            return Err(Error::DifferentJobs { rank });
        }
        self.state = State::Met;
        Ok(all().map(|theirs| theirs[1..=numbers.len()].to_vec()).collect())
    }

    /// Holds a meeting, and returns where each rank's items start among those of all, and then their total.
    pub(crate) fn offsets(&mut self, len: usize) -> Result<Vec<usize>> {
        let lens = self.share(&[len])?;
        self.agreed(starts(lens.iter().map(|theirs| theirs[0])))
    }

    /// Passes on the outcome of a check that every rank makes of the same numbers, so that all have the same error.
    pub(crate) fn agreed<R>(&mut self, outcome: Result<R>) -> Result<R> {
        outcome.inspect_err(|_| self.state = State::Over)
    }

    /// Holds a meeting if what `binder` reads is good, does a round, and waits for that.
    ///
    /// # Safety
    /// As for [`round`](Self::round).
    unsafe fn guarded(&mut self, binder: &Binder, exchange: Exchange) -> Result<()> {
        self.wait_for(binder)?;
        self.share(&[])?;
        // SAFETY: the caller's promise is that of `round`.
        unsafe { self.round(self.stream, binder, exchange, |_| ())? };
        self.wait_for(&Binder::default())
    }

    /// Every rank's items, in rank order. All ranks have as many.
    pub(crate) fn gather_items<T: DeviceValue>(&mut self, own: Slice<'_, T>) -> Result<Buffer<T>> {
        // SAFETY: the round writes every item of `all`, which is dropped if that fails.
        unsafe {
            let (all, binder) = (
                Buffer::<T>::uninit(self.stream, own.len() * self.world.size)?,
                &mut Binder::default(),
            );
            let (from, to) = (
                own.bind(binder, Mode::Read).cast(),
                all.as_slice().bind(binder, Mode::Write).cast(),
            );
            let bytes = own.len() * size_of::<T>();
            self.guarded(binder, Exchange::Gather { from, to, bytes }).map(|()| all)
        }
    }

    /// The sum of each number over the ranks, all of which have as many.
    pub(crate) fn add_up(&mut self, numbers: &Buffer<usize>) -> Result<Buffer<usize>> {
        let (sums, binder) = (self.stream.zeros(numbers.len())?, &mut Binder::default());
        let (from, to) = (
            numbers.as_slice().bind(binder, Mode::Read),
            sums.as_slice().bind(binder, Mode::Write),
        );
        // SAFETY: `binder` lists both buffers.
        unsafe {
            self.guarded(binder, Exchange::Sum { from, to, len: numbers.len() }).map(|()| sums)
        }
    }

    /// Copies the messages that this rank sends to itself, and returns the round of the others.
    fn take_own(&self, stream: &Stream, route: &mut Route) -> Result<Exchange> {
        let is_own = |message: &mut Message| message.peer == self.world.rank;
        let (mut sends, mut receives) =
            (std::mem::take(&mut route.sends), std::mem::take(&mut route.receives));
        for (from, to) in sends.extract_if(.., is_own).zip(receives.extract_if(.., is_own)) {
            // SAFETY: the binder lists both, and the copy is no longer than either.
            unsafe {
                stream.memcpy(&route.binder, from.first, to.first, from.bytes.min(to.bytes))?
            };
            route.binder.keep_failures();
        }
        Ok(Exchange::Pairs { sends, receives })
    }

    /// Holds a meeting, and then moves a route's messages and waits for those.
    ///
    /// # Safety
    /// The memory is the library's own. Each rank receives just what the others send it, and as the same type.
    pub(crate) unsafe fn swap(&mut self, mut route: Route) -> Result<()> {
        let exchange = self.take_own(self.stream, &mut route)?;
        // SAFETY: the binder lists the messages' memory.
        unsafe { self.guarded(&route.binder, exchange) }
    }

    /// Enqueues a route's round on `stream`, with no meeting. Every rank must get here, whatever has failed since the last one.
    ///
    /// # Safety
    /// As for [`swap`](Self::swap). No message is for this rank itself, and any bytes are valid items.
    pub(crate) unsafe fn stream_out(&self, stream: &Stream, route: Route) -> Result<()> {
        let Route { sends, receives, binder } = route;
        // SAFETY: the binder lists the messages' memory.
        unsafe { self.round(stream, &binder, Exchange::Pairs { sends, receives }, |_| ()) }
    }

    /// Tells each rank one number, and returns what each has told this one.
    pub(crate) fn tell(&mut self, numbers: &[usize]) -> Result<Vec<usize>> {
        let (told, heard) = (self.stream.upload(numbers)?, self.stream.zeros(numbers.len())?);
        let mut route = Route::default();
        for peer in 0..self.world.size {
            route.send(peer, told.slice(peer..=peer)?);
            route.receive(peer, heard.slice(peer..=peer)?);
        }
        // SAFETY: every rank sends every rank one number.
        unsafe { self.swap(route)? };
        heard.to_vec(self.stream)
    }

    /// Sends each rank a range of `items`. Returns what all have sent to this one, in rank order, and where each one's starts.
    pub(crate) fn deal<T: DeviceValue>(
        &mut self,
        items: Slice<'_, T>,
        ranges: &[std::ops::Range<usize>],
    ) -> Result<(Buffer<T>, Vec<usize>)> {
        let starts =
            starts(self.tell(&ranges.iter().map(|range| range.len()).collect::<Vec<_>>())?)?;
        // SAFETY: each rank sends what it has told, and the buffer is dropped unless all of that has come.
        unsafe {
            let (received, mut route) =
                (Buffer::uninit(self.stream, starts[ranges.len()])?, Route::default());
            for (peer, range) in ranges.iter().enumerate() {
                route.send(peer, items.slice(range.clone())?);
                route.receive(peer, received.slice(starts[peer]..starts[peer + 1])?);
            }
            self.swap(route).map(|()| (received, starts))
        }
    }
}

/// Where each of some parts starts, and then where the last ends.
pub(crate) fn starts(lens: impl IntoIterator<Item = usize>) -> Result<Vec<usize>> {
    let mut starts = vec![0usize];
    for len in lens {
        let end =
            starts[starts.len() - 1].checked_add(len).filter(|&end| isize::try_from(end).is_ok());
        starts.push(end.ok_or(Error::Overflow { what: "the number of items" })?);
    }
    Ok(starts)
}
