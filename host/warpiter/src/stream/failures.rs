//! Which of a queue's jobs have panicked. Jobs that can panic are numbered from 1.

use super::Task;
use super::graph::Logs;
use crate::backend::cuda::Gpu;
use crate::{Error, Result};
use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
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

#[derive(Debug, Default)]
pub(super) struct Failures {
    reader: Option<Reader>,
    started: u64,
    /// Every failure up to this job is in `known`.
    settled: u64,
    /// In the order of their ends. A range has several jobs only if the ring was full, and then any may have failed.
    known: Vec<(RangeInclusive<u64>, Arc<Error>)>,
    /// The first failure that no wait has reported, and its job.
    unreported: Option<(u64, Error)>,
    /// The jobs up to this one were an earlier owner's, and no wait reports them.
    disowned: u64,
    /// The tasks that have jobs which are not settled, and those that are being enqueued, with their first jobs.
    tasks: VecDeque<(RangeInclusive<u64>, Task)>,
    open_tasks: Vec<(u64, Task)>,
    watches: VecDeque<Watch>,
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
    pub(super) fn start(&mut self) -> (u64, *mut Log) {
        self.read_log();
        self.started += 1;
        (self.started, self.reader.as_ref().map_or(std::ptr::null_mut(), |reader| reader.log))
    }

    /// Numbers several jobs that do not use the log.
    pub(super) fn start_many(&mut self, count: usize) -> RangeInclusive<u64> {
        let first = self.started + 1;
        self.started += count as u64;
        first..=self.started
    }

    /// Numbers a job that has just failed on the host.
    pub(super) fn add_on_host(&mut self, panic: Error) -> u64 {
        let (job, _) = self.start();
        self.add(job..=job, panic);
        job
    }

    /// Takes note of a failure, in the name of the task whose job it is.
    pub(super) fn add(&mut self, jobs: RangeInclusive<u64>, error: Error) {
        let job = *jobs.end();
        let closed = self.tasks.iter().find(|(jobs, _)| jobs.contains(&job)).map(|(_, task)| task);
        let open = self.open_tasks.iter().rfind(|(first, _)| *first <= job).map(|(_, task)| task);
        let error = match closed.or(open) {
            Some(task) => task.blame(error),
            None => error,
        };
        if job > self.disowned && self.unreported.as_ref().is_none_or(|(first, _)| job < *first) {
            self.unreported = Some((job, error.clone()));
        }
        // A buffer may ask after a failure at any time, so each is kept, and one that repeats takes little room.
        let text = error.to_string();
        let same = self.known.iter().rev().take(4).find(|(_, old)| old.to_string() == text);
        let error = same.map_or_else(|| Arc::new(error), |(_, old)| old.clone());
        self.known
            .insert(self.known.partition_point(|(known, _)| *known.end() <= job), (jobs, error));
    }

    pub(super) fn open_task(&mut self, task: &Task) {
        self.open_tasks.push((self.started + 1, task.clone()));
    }

    /// Gives the jobs that the task has started, if any.
    pub(super) fn close_task(&mut self) -> Option<RangeInclusive<u64>> {
        let (first, task) = self.open_tasks.pop().filter(|(first, _)| *first <= self.started)?;
        self.tasks.push_back((first..=self.started, task));
        Some(first..=self.started)
    }

    pub(super) fn watch(&mut self, watch: Watch) {
        self.watches.push_back(watch);
    }

    pub(super) fn disown(&mut self) {
        (self.disowned, self.unreported) = (self.started, None);
    }

    fn read_log(&mut self) {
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
            if self.known_among(&(job..=job)).is_none() {
                self.add(job..=job, error);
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
    }

    /// The first failure that is not yet reported. The others that are known by now never will be.
    pub(super) fn report(&mut self) -> Result<()> {
        self.unreported.take().map_or(Ok(()), |(_, error)| Err(error))
    }

    /// The first failure among these jobs that has been read.
    pub(super) fn known_among(&self, jobs: &RangeInclusive<u64>) -> Option<&Error> {
        let index = self.known.partition_point(|(failed, _)| failed.end() < jobs.start());
        self.known[index..]
            .iter()
            .find(|(failed, _)| failed.start() <= jobs.end())
            .map(|(_, error)| &**error)
    }

    /// The first failure so far among these jobs.
    pub(super) fn among(&mut self, jobs: &RangeInclusive<u64>) -> Option<&Error> {
        self.read_log();
        self.read_watches(jobs);
        self.known_among(jobs)
    }
}
