//! Runs an algorithm on either back end, and lists the kernels that it can launch.
//!
//! An algorithm here is a value that holds a job's raw iterators, ops and lengths. Most often that value is the kernel
//! itself. An algorithm with several kernels states its choice once, in [`OnGpu::offer_kernels`], and both [`run`] and
//! [`kernels`] follow from that statement.

use super::storage;
use super::storage::TempStorage;
use crate::error::Result;
use crate::runtime::{Binder, Stream};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::{Entry, Kernel};
use warpiter_device::tuning::Tuning;

/// An algorithm's CPU version. The implementing type borrows nothing, as a recorded job runs it later.
pub(crate) trait OnCpu {
    /// Does all of the work, on the calling thread and on rayon's.
    ///
    /// # Safety
    /// The iterators are valid for the algorithm's lengths, and their memory and the ops' is the host's.
    unsafe fn run_on_cpu(&self) -> Result<()>;
}

/// An algorithm's kernels.
pub(crate) trait OnGpu: Sized {
    /// Offers each kernel in order of preference. The last one must suit every job.
    ///
    /// An offer behind an `if const` that is false is left out of the program and of its bundles.
    fn offer_kernels(choice: &mut impl Choice<Self>);
}

/// What the kernels of the algorithm `A` are offered to.
pub(crate) trait Choice<A> {
    /// `make` gives the kernel for a job, or `None` if the kernel does not suit that job.
    fn offer<K: Kernel + Describe>(&mut self, make: impl FnOnce(&A) -> Option<K>);

    /// Starts a further choice, whose kernel is launched after the last one's. It is not an error if none suits.
    fn then(&mut self) {}
}

impl<K: Kernel + Describe> OnGpu for K {
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        choice.offer(|&kernel| Some(kernel));
    }
}

/// One kernel, and then another.
pub(super) struct Then<A, B>(pub(super) A, pub(super) B);

impl<A: Kernel + Describe, B: Kernel + Describe> OnGpu for Then<A, B> {
    fn offer_kernels(choice: &mut impl Choice<Self>) {
        choice.offer(|both| Some(both.0));
        choice.then();
        choice.offer(|both| Some(both.1));
    }
}

impl<A> Choice<A> for Vec<&'static Desc> {
    fn offer<K: Kernel + Describe>(&mut self, _: impl FnOnce(&A) -> Option<K>) {
        // A kernel can be launched twice in a row.
        let desc = Entry::<K>::DESC;
        if self.last().is_none_or(|last| last.id != desc.id) {
            self.push(desc);
        }
    }
}

/// The description of each kernel that `A` can launch.
pub(crate) fn kernels<A: OnGpu>() -> Vec<&'static Desc> {
    let mut all = Vec::new();
    A::offer_kernels(&mut all);
    all
}

/// Launches the first kernel that suits a job.
struct Launcher<'a, 'b, A> {
    stream: &'a Stream,
    binder: &'a mut Binder,
    storage: TempStorage<'b>,
    algorithm: &'a A,
    /// The outcome of the last launch, and whether that was for the present choice.
    outcome: Option<Result<()>>,
    has_chosen: bool,
}

impl<A> Choice<A> for Launcher<'_, '_, A> {
    #[inline]
    fn offer<K: Kernel + Describe>(&mut self, make: impl FnOnce(&A) -> Option<K>) {
        if !self.has_chosen
            && let Some(kernel) = &mut make(self.algorithm)
        {
            self.has_chosen = true;
            let (stream, binder) = (self.stream, &mut *self.binder);
            let provided = storage::provide(stream, binder, self.storage.take(), kernel.storage());
            // SAFETY: only `run` makes a launcher, for a job that its caller has checked, and the kernel has its storage.
            self.outcome =
                Some(provided.and_then(|()| unsafe { stream.launch(binder, kernel, None) }));
        }
    }

    fn then(&mut self) {
        self.binder.keep_failures();
        self.has_chosen = matches!(self.outcome, Some(Err(_)));
    }
}

/// Enqueues an algorithm on a GPU's stream, or runs it on the CPU.
///
/// # Safety
/// The algorithm's iterators are valid for its lengths, and `binder` lists their memory and the ops'.
#[inline]
pub(crate) unsafe fn run<A: OnCpu + OnGpu>(
    stream: &Stream,
    binder: &mut Binder,
    storage: TempStorage<'_>,
    algorithm: A,
) -> Result<()> {
    if stream.is_cpu() {
        // SAFETY: `run_on_host` admits only the host's memory, and an `OnCpu` type borrows nothing.
        return unsafe { stream.run_on_host(binder, move || algorithm.run_on_cpu()) };
    }
    let mut launcher = Launcher {
        stream,
        binder,
        storage,
        algorithm: &algorithm,
        outcome: None,
        has_chosen: false,
    };
    A::offer_kernels(&mut launcher);
    launcher.outcome.expect("an algorithm's last kernel suits every job")
}

/// The tuning that a stream's kernels are planned by, or nothing if it runs the CPU's versions.
pub(super) fn tuning_of(stream: &Stream) -> Option<&'static Tuning> {
    (!stream.is_cpu()).then(|| stream.tuning())
}
