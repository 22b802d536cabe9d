//! Places, grids and the task flow. A comment with a number names a defect that was reported against CUDASTF.

mod across;
mod callers;
mod capture;
mod data;
mod edges;
mod failures;
mod grids;
mod places;
mod random;
mod replay;
mod scopes;

use warpiter::prelude::*;
use warpiter::{Error, Result};

/// The best device, and with no GPU the emulated one too, whose memory is not the host's.
fn devices() -> Vec<Device> {
    let best = Device::best().unwrap();
    if best.is_cuda() { vec![best] } else { vec![best, Device::emulated()] }
}

/// Runs a test on each of those, with each back end.
fn each_backend(test: impl Fn(&Device, warpiter::flow::Builder) -> Result<()>) {
    for device in devices() {
        for backend in [Backend::Streams, Backend::Graph] {
            test(&device, Flow::builder().backend(backend))
                .unwrap_or_else(|error| panic!("{device}, {backend:?}: {error}"));
        }
    }
}

fn on_gpu(test: impl Fn(&Device) -> Result<()>) {
    test(&crate::gpu()).unwrap();
}

/// `3 * item + addend` for each item, which does not commute with itself.
fn step(stream: &Stream, items: SliceMut<'_, u32>, addend: u32) -> Result<()> {
    update(
        items,
        ConstantIterator::new(addend),
        op!(|v, addend| v.wrapping_mul(3).wrapping_add(addend)),
    )
    .run(stream)
}

fn mix(stream: &Stream, items: SliceMut<'_, u32>, other: Slice<'_, u32>) -> Result<()> {
    update(items, other, op!(|v, other| v.wrapping_mul(3).wrapping_add(other))).run(stream)
}

fn add(flow: &mut Flow<'_>, data: &mut Data<u32>, addend: u32) -> Result<()> {
    flow.task(data, |stream, items| update(items, ConstantIterator::new(addend), Sum).run(stream))
}

/// The name and the cause of a task's error.
#[track_caller]
fn blamed<T>(result: Result<T>) -> (String, Error) {
    match result.map(drop) {
        Err(Error::Task { name, source, .. }) => (name, *source),
        other => panic!("expected a task's error, got {other:?}"),
    }
}
