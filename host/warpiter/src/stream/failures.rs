//! Which of a queue's jobs have panicked. Jobs that can panic are numbered from 1.

use crate::backend::cuda::Gpu;
use crate::{Error, Result};
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU64, Ordering};
use warpiter_device::failure::{Log, RECORDS};

/// The reading end of the ring that a GPU writes failures to.
#[derive(Debug)]
struct Reader {
    gpu: &'static Gpu,
    log: *mut Log,
    records_read: usize,
}

// SAFETY: the log is pinned memory that its queue keeps, and one reader has it.
unsafe impl Send for Reader {}

#[derive(Debug, Default)]
pub(super) struct Failures {
    reader: Option<Reader>,
    started: u64,
    /// Every failure up to this job is in `known`.
    settled: u64,
    /// In order. A range has several jobs only if the ring was full, and then any may have failed.
    known: Vec<(RangeInclusive<u64>, Error)>,
    reported: usize,
}

impl Failures {
    /// # Safety
    /// `log` is zeroed, and outlives the result.
    pub(super) unsafe fn with_log(gpu: &'static Gpu, log: *mut Log) -> Self {
        Self { reader: Some(Reader { gpu, log, records_read: 0 }), ..Self::default() }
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

    /// Numbers a job that has just failed on the host.
    pub(super) fn add_on_host(&mut self, panic: Error) -> u64 {
        let (job, _) = self.start();
        self.known.push((job..=job, panic));
        self.settled = job;
        job
    }

    fn read_log(&mut self) {
        let Some(Reader { gpu, log, records_read }) = &mut self.reader else { return };
        loop {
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
            let next = self.known.last().map_or(0, |(jobs, _)| *jobs.end()).max(self.settled) + 1;
            if dropped >= next && (job == 0 || dropped < job) {
                self.known.push((next..=dropped, Error::Panic { location: None, message: None }));
            }
            let Some(record) = record else { return };
            let panic = || Error::Panic { location: gpu.locate(&record), message: None };
            self.known.push((job..=job, record.fault.map_or_else(panic, Error::of_fault)));
            *records_read += 1;
        }
    }

    /// Takes note that jobs up to `job` have ended, and gives the first failure not yet reported.
    pub(super) fn settle(&mut self, job: u64) -> Result<()> {
        self.read_log();
        self.settled = self.settled.max(job);
        let first = std::mem::replace(&mut self.reported, self.known.len());
        self.known.get(first).map_or(Ok(()), |(_, panic)| Err(panic.clone()))
    }

    /// The first failure so far among these jobs.
    pub(super) fn among(&mut self, jobs: &RangeInclusive<u64>) -> Option<&Error> {
        self.read_log();
        let index = self.known.partition_point(|(failed, _)| failed.end() < jobs.start());
        self.known
            .get(index)
            .filter(|(failed, _)| failed.start() <= jobs.end())
            .map(|(_, panic)| panic)
    }

    /// Whether all of these jobs have ended well.
    pub(super) fn succeeded(&mut self, jobs: &RangeInclusive<u64>) -> bool {
        *jobs.end() <= self.settled && self.among(jobs).is_none()
    }
}
