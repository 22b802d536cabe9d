//! `position`, `find`, `any` and `all`.

use super::{Job, opaque_debug};
use crate::backend::cpu;
use crate::bind::Binder;
use crate::output::Usage;
use crate::{DeviceIterator, DeviceValue, Op, Output, Result, SliceMut, Stream};
use warpiter_device::desc::{Desc, Describe};
use warpiter_device::kernel::find::Question;
use warpiter_device::kernel::{self, Entry, Scratch};

/// The job of [`position`](DeviceIterator::position), [`find`](DeviceIterator::find),
/// [`any`](DeviceIterator::any) and [`all`](DeviceIterator::all). It waits for its result.
#[must_use = "a job does nothing until it is run"]
pub struct Find<I, F, Q> {
    pub(crate) input: I,
    pub(crate) predicate: F,
    pub(crate) question: Q,
}

/// The job of [`Find::store`].
#[must_use = "a job does nothing until it is run"]
pub struct FindInto<I, F, Q, O>(Find<I, F, Q>, O);

opaque_debug! {
    Find [I, F, Q] [I, F, Q];
    FindInto [I, F, Q, O] [I, F, Q, O];
}

impl<I: DeviceIterator, F, Q: Question<I::Item>> Find<I, F, Q> {
    /// Leaves the result in the first slot of `output` instead, and does not wait.
    pub fn store<O: Output<Item = Q::Answer>>(self, output: O) -> FindInto<I, F, Q, O> {
        FindInto(self, output)
    }
}

impl<I, F, Q> Job for Find<I, F, Q>
where
    I: DeviceIterator,
    F: Op<(I::Item,), Out = bool>,
    Q: Question<I::Item, Answer: DeviceValue> + Describe + Send + Sync,
{
    type Output = Q::Answer;

    fn run(self, stream: &Stream) -> Result<Q::Answer> {
        // SAFETY: a search that succeeds has written its slot.
        unsafe { stream.fetch(|slot| self.store(slot).run(stream)) }
    }

    fn kernels() -> Vec<&'static Desc> {
        FindInto::<I, F, Q, SliceMut<'_, Q::Answer>>::kernels()
    }
}

impl<I, F, Q, O> Job for FindInto<I, F, Q, O>
where
    I: DeviceIterator,
    F: Op<(I::Item,), Out = bool>,
    Q: Question<I::Item, Answer: DeviceValue> + Describe + Send + Sync,
    O: Output<Item = Q::Answer>,
{
    type Output = ();

    fn run(self, stream: &Stream) -> Result<()> {
        let (Self(Find { input, predicate, question }, output), binder) =
            (self, &mut Binder::default());
        output.extent()?.require(1)?;
        let kernel = kernel::Find {
            scratch: Scratch::NONE,
            len: input.extent()?.most()?,
            input: input.bind(binder),
            output: output.bind(binder, Usage::First),
            op: binder.bind_op(&predicate),
            question,
        };
        // SAFETY: the lengths were checked, `binder` lists all of the memory, and any grid will do.
        unsafe {
            if stream.is_cpu() {
                return stream.run_on_host(binder, move || cpu::find(&kernel));
            }
            stream.launch(binder, |grid| {
                (
                    kernel::Find { scratch: grid.scratch_for_groups(0), ..kernel },
                    kernel.blocks(grid.resident),
                )
            })
        }
    }

    fn kernels() -> Vec<&'static Desc> {
        vec![Entry::<kernel::Find<I::Raw, O::Raw, F::Raw, Q>>::DESC]
    }
}
