//! Which of a queue's jobs have panicked. Jobs that can panic are numbered from 1.

use super::Task;
use super::graph::Logs;
use super::replays::Replays;
use crate::cuda::Gpu;
use crate::error::{Error, Result};
use crate::util::lock;
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use warpiter_device::failure::{Log, RECORDS};

/// The reading end of the ring that a GPU writes failures to.
#[derive(Debug)]
struct Reader {
    gpu: &'static Gpu,
    log: *mut Log,
    records_read: usize,
    last_job: u64,
}

// SAFETY: the log is pinned memory that its queue keeps, and one reader has it.
unsafe impl Send for Reader {}

/// A launch of a graph, whose kernels report in logs of their own.
#[derive(Debug)]
pub(super) struct Watch {
    /// One for each of the graph's tasks, or one for them all.
    pub(super) jobs: RangeInclusive<u64>,
    pub(super) logs: Arc<Logs>,
}

/// The failures among a run of a queue's jobs. A new epoch starts after each failure, so a failure is freed once the
/// queue has moved on and no allocation depends on a job of its epoch.
#[derive(Debug, Default)]
struct Epoch {
    /// In the order of their ends. A range has several jobs only if the ring was full, and then any may have failed.
    failures: Mutex<Vec<(RangeInclusive<u64>, Arc<Error>)>>,
    has_failures: AtomicBool,
    /// Whether all of the epoch's failures are known.
    is_complete: AtomicBool,
}

/// Neighbouring jobs of one epoch.
#[derive(Clone, Debug)]
pub(crate) struct Jobs {
    epoch: Arc<Epoch>,
    pub(super) numbers: RangeInclusive<u64>,
}

impl Jobs {
    pub(super) fn last(&self) -> u64 {
        *self.numbers.end()
    }

    /// Just the one with this number.
    pub(super) fn only(&self, job: u64) -> Self {
        Self { epoch: self.epoch.clone(), numbers: job..=job }
    }

    /// Takes in the others and those in between, if they are of this epoch and are neighbours or `at_any_distance`.
    pub(super) fn absorb(&mut self, others: &Self, at_any_distance: bool) -> bool {
        let (a, b) = (&self.numbers, &others.numbers);
        let are_neighbours = *a.start() <= b.end() + 1 && *b.start() <= a.end() + 1;
        let can = Arc::ptr_eq(&self.epoch, &others.epoch) && (are_neighbours || at_any_distance);
        if can {
            self.numbers = *a.start().min(b.start())..=*a.end().max(b.end());
        }
        can
    }

    /// Whether no more failures can be found among them.
    pub(super) fn are_complete(&self) -> bool {
        self.epoch.is_complete.load(Ordering::Acquire)
    }

    /// The first failure among them that has been read.
    pub(super) fn known_failure(&self) -> Option<Arc<Error>> {
        if !self.epoch.has_failures.load(Ordering::Acquire) {
            return None;
        }
        let known = lock(&self.epoch.failures);
        let index = known.partition_point(|(failed, _)| failed.end() < self.numbers.start());
        let found = known[index..].iter().find(|(failed, _)| failed.start() <= self.numbers.end());
        found.map(|(_, error)| error.clone())
    }
}

#[derive(Debug, Default)]
pub(super) struct Failures {
    reader: Option<Reader>,
    started: u64,
    /// Every failure up to this job is known.
    settled: u64,
    /// The epoch that new jobs are in, and its first job.
    current: (u64, Arc<Epoch>),
    /// The earlier epochs that are not complete, in order, each with its number.
    earlier: VecDeque<(u64, Arc<Epoch>)>,
    /// The first failure that no wait has reported, and its job.
    unreported: Option<(u64, Error)>,
    /// The jobs up to this one were an earlier owner's, and no wait reports them.
    disowned: u64,
    /// The tasks that have jobs which are not settled, and those that are being enqueued, with their first jobs.
    tasks: VecDeque<(RangeInclusive<u64>, Task)>,
    open_tasks: Vec<(u64, Task)>,
    watches: VecDeque<Watch>,
    /// The callers' graphs that were captured from the queue and can fail.
    replays: Vec<Arc<Replays>>,
}

impl Failures {
    /// # Safety
    /// `log` is zeroed, and outlives the result.
    pub(super) unsafe fn with_log(gpu: &'static Gpu, log: *mut Log) -> Self {
        Self { reader: Some(Reader { gpu, log, records_read: 0, last_job: 0 }), ..Self::default() }
    }

    pub(super) fn started(&self) -> u64 {
        self.started
    }

    /// Numbers a job that is about to be launched, and makes room in the log, which it also returns.
    pub(super) fn start(&mut self) -> (Jobs, *mut Log) {
        self.read_log();
        (self.start_many(1), self.reader.as_ref().map_or(std::ptr::null_mut(), |reader| reader.log))
    }

    /// Numbers several jobs that do not use the log.
    pub(super) fn start_many(&mut self, count: usize) -> Jobs {
        self.end_epoch_if_failed();
        let first = self.started + 1;
        self.started += count as u64;
        Jobs { epoch: self.current.1.clone(), numbers: first..=self.started }
    }

    /// The jobs of a task stay in one epoch.
    fn end_epoch_if_failed(&mut self) {
        if self.current.1.has_failures.load(Ordering::Relaxed) && self.open_tasks.is_empty() {
            let ended = std::mem::replace(&mut self.current, (self.started + 1, Arc::default()));
            self.earlier.push_back(ended);
            // Jobs on the host have ended, and a GPU logs its failures in order.
            self.settle(self.reader.as_ref().map_or(self.started, |reader| reader.last_job));
        }
    }

    /// Numbers a job that has just failed on the host.
    pub(super) fn add_on_host(&mut self, panic: Error) -> Jobs {
        let (job, _) = self.start();
        self.add(job.numbers.clone(), panic);
        job
    }

    /// The epochs that have any of these jobs, from the last.
    fn epochs_of(&self, jobs: &RangeInclusive<u64>) -> impl Iterator<Item = &Arc<Epoch>> {
        let mut end = u64::MAX;
        let all = std::iter::once(&self.current).chain(self.earlier.iter().rev());
        all.take_while(move |(first, _)| *jobs.start() < std::mem::replace(&mut end, *first))
            .filter(|(first, _)| first <= jobs.end())
            .map(|(_, epoch)| epoch)
    }

    /// Takes note of a failure, in the name of the task whose job it is.
    pub(super) fn add(&mut self, jobs: RangeInclusive<u64>, error: Error) {
        let job = *jobs.end();
        let later = self.tasks.range(self.tasks.partition_point(|(jobs, _)| *jobs.end() < job)..);
        let closed = { later }.find(|(jobs, _)| jobs.contains(&job)).map(|(_, task)| task);
        let open = self.open_tasks.iter().rfind(|(first, _)| *first <= job).map(|(_, task)| task);
        let error = match closed.or(open) {
            Some(task) => task.blame(error),
            None => error,
        };
        if job > self.disowned && self.unreported.as_ref().is_none_or(|(first, _)| job < *first) {
            self.unreported = Some((job, error.clone()));
        }
        let error = Arc::new(error);
        for epoch in self.epochs_of(&jobs) {
            let mut known = lock(&epoch.failures);
            let place = known.partition_point(|(known, _)| *known.end() <= job);
            known.insert(place, (jobs.clone(), error.clone()));
            epoch.has_failures.store(true, Ordering::Release);
        }
    }

    pub(super) fn open_task(&mut self, task: &Task) {
        self.end_epoch_if_failed();
        self.open_tasks.push((self.started + 1, task.clone()));
    }

    /// Gives the jobs that the task has started, if any.
    pub(super) fn close_task(&mut self) -> Option<Jobs> {
        let (first, task) = self.open_tasks.pop().filter(|(first, _)| *first <= self.started)?;
        self.tasks.push_back((first..=self.started, task));
        Some(Jobs { epoch: self.current.1.clone(), numbers: first..=self.started })
    }

    pub(super) fn watch(&mut self, watch: Watch) {
        self.watches.push_back(watch);
    }

    pub(super) fn watch_replays(&mut self, replays: Arc<Replays>) {
        self.replays.retain(|old| old.can_run() || old.has_ever_failed());
        self.replays.push(replays);
    }

    /// Whether there is a failure to report, or a graph that can still have one.
    pub(super) fn has_news(&mut self) -> bool {
        self.read_log();
        self.unreported.is_some() || self.replays.iter().any(|replays| replays.can_run())
    }

    pub(super) fn disown(&mut self) {
        self.replays.clear();
        (self.disowned, self.unreported) = (self.started, None);
    }

    pub(super) fn read_log(&mut self) {
        while let Some(reader) = &mut self.reader {
            let Reader { gpu, log, records_read, last_job } = reader;
            // SAFETY: the GPU writes a record's job last, and then leaves it until we clear that.
            let (job, record, dropped) = unsafe {
                let record = &raw mut (**log).records[*records_read % RECORDS];
                let dropped = AtomicU64::from_ptr(&raw mut (**log).dropped).load(Ordering::Acquire);
                let flag = AtomicU64::from_ptr(&raw mut (*record).job);
                let job = flag.load(Ordering::Acquire);
                (
                    job,
                    (job != 0).then(|| (record.read(), flag.store(0, Ordering::Release)).0),
                    dropped,
                )
            };
            let next = self.settled.max(*last_job) + 1;
            let lost = (dropped >= next && (job == 0 || dropped < job)).then_some(next..=dropped);
            let error = record.map(|record| gpu.explain(&record));
            *last_job = job.max(*last_job).max(lost.as_ref().map_or(0, |_| dropped));
            *records_read += usize::from(error.is_some());
            if let Some(jobs) = lost {
                self.add(jobs, Error::Panic { location: None, message: None });
            }
            let Some(error) = error else { return };
            self.add(job..=job, error);
        }
    }

    /// Reads the logs of the graphs that have any of these jobs.
    fn read_watches(&mut self, among: &RangeInclusive<u64>) {
        let mut found = Vec::new();
        let first = self.watches.partition_point(|watch| watch.jobs.end() < among.start());
        for Watch { jobs, logs } in
            self.watches.range(first..).take_while(|watch| watch.jobs.start() <= among.end())
        {
            found.extend(
                logs.failures()
                    .map(|(task, error)| ((jobs.start() + task as u64).min(*jobs.end()), error)),
            );
        }
        for (job, error) in found {
            let numbers = job..=job;
            let is_new = |epoch: &Arc<Epoch>| {
                Jobs { epoch: epoch.clone(), numbers: job..=job }.known_failure().is_none()
            };
            if self.epochs_of(&numbers).any(is_new) {
                self.add(numbers, error);
            }
        }
    }

    /// Takes note that jobs up to `job` have ended.
    pub(super) fn settle(&mut self, job: u64) {
        self.read_log();
        self.read_watches(&(0..=job));
        self.settled = self.settled.max(job);
        while self.watches.pop_front_if(|watch| *watch.jobs.end() <= job).is_some() {}
        while self.tasks.pop_front_if(|(jobs, _)| *jobs.end() <= job).is_some() {}
        while self.earlier.get(1).unwrap_or(&self.current).0 <= job + 1
            && let Some((_, epoch)) = self.earlier.pop_front()
        {
            epoch.is_complete.store(true, Ordering::Release);
        }
    }

    /// The first failure that is not yet reported. The others that are known by now never will be.
    pub(super) fn report(&mut self) -> Result<()> {
        let mut first = self.unreported.take().map(|(_, error)| error);
        self.replays.retain(|replays| {
            let can_run = replays.can_run();
            first = first.take().or(replays.take_unreported());
            can_run
        });
        first.map_or(Ok(()), Err)
    }

    /// The same for the jobs that have ended by now, for a caller who waits by other means.
    pub(super) fn report_ended(&mut self) -> Result<()> {
        self.read_log();
        self.report()
    }

    /// The first failure so far among these jobs.
    pub(super) fn among(&mut self, jobs: &Jobs) -> Option<Arc<Error>> {
        self.read_log();
        self.read_watches(&jobs.numbers);
        jobs.known_failure()
    }
}
