//! One job's rounds, and how its ranks stay in step when one of them fails.
//!
//! A job's first round gathers an envelope from each rank. Any later round of data comes right after a *meeting*, in which each
//! rank says that all is well so far. So whenever a rank's own work fails, the next thing that the others wait for is an
//! envelope or a meeting, and the rank sends zeros there. All ranks then leave the job at the same round.

use super::Communicator;
use super::engine::Exchange;
use crate::error::{Error, Result};
use crate::memory::{Buffer, Slice};
use crate::runtime::{Allocation, Binder, Memory, Mode, Purpose, Region, Stream};
use crate::util::lock;
use std::sync::Arc;
use warpiter_device::DeviceValue;
use warpiter_device::desc::{hash_node, hash_text};
use warpiter_device::kernel::ranks::{ENVELOPE_BYTES, Header};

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
        self.gather(stream, &stream.allocate(self.meeting_bytes(), Purpose::Zeroed)?, None)
            .map(drop)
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

    pub(super) fn signature(&self) -> u64 {
        self.signature as u64 | 1
    }

    fn meeting_bytes(&self) -> usize {
        if self.state == State::New { ENVELOPE_BYTES } else { MEETING_WORDS * size_of::<usize>() }
    }

    /// Does one round on `stream`, or enqueues it. On the host, `prepare` first learns whether what is sent is good.
    ///
    /// # Safety
    /// `binder` lists the exchange's memory, which is the library's own.
    pub(super) unsafe fn round(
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
    pub(super) fn gather(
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
    pub(super) unsafe fn guarded(&mut self, binder: &Binder, exchange: Exchange) -> Result<()> {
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
