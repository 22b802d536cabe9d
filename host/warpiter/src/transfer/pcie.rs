//! Copies between a device and dense pinned memory. None of them waits.
//!
//! The host's side crosses PCIe as it lies, and the device rearranges it. A second stream drives the transfer,
//! so that it is busy with one chunk while a kernel has the last.
//!
//! Each function is safe to call for sides of one shape, one of them dense and pinned for the
//! stream's device, and the other on that device.

use super::side::Side;
use super::{chunks, side};
use crate::error::Result;
use crate::plan::Work;
use crate::runtime::{Binder, Mode, Purpose, Stream};

/// Up to this size, a kernel that works straight over PCIe is quicker than a memcpy and a kernel.
pub(super) const DIRECT_BYTES: usize = 2 << 20;
/// Each of the two buffers on the device.
const CHUNK_BYTES: usize = 32 << 20;

/// `step` gets the stream for the transfer, and a chunk of the host's side, of scratch and of the device's.
unsafe fn cross(
    stream: &Stream,
    (host, device): (&Side<'_>, &Side<'_>),
    step: &dyn Fn(&Stream, [&Side<'_>; 3]) -> Result<()>,
) -> Result<()> {
    let bytes = host.bytes().min(CHUNK_BYTES).max(host.item_bytes);
    if bytes == host.bytes() {
        let scratch = stream.allocate(bytes, Purpose::Plain)?;
        return step(stream, [host, &host.packed_in(&scratch)?, device]);
    }
    let marked = || stream.allocate(bytes, Purpose::WithEvents);
    let (link, mut scratch) = (stream.helper()?, [marked()?, marked()?]);
    chunks::each(host, device, bytes, &mut |host, device| {
        scratch.swap(0, 1);
        step(link, [&host, &host.packed_in(&scratch[0])?, &device])
    })?;
    // What follows on the caller's stream must come after the transfer has finished.
    let mut binder = Binder::default();
    host.bind(&mut binder, Mode::Read);
    stream.follow(&binder)
}

/// In either direction, by one kernel that works over PCIe.
pub(super) unsafe fn by_kernel(stream: &Stream, from: Side<'_>, to: Side<'_>) -> Result<()> {
    // SAFETY: the caller guarantees sides of one shape, in pinned memory and on the stream's device.
    unsafe { side::copy_as(Work::CopyByKernel, stream, &from, &to) }
}

pub(super) unsafe fn upload(stream: &Stream, from: Side<'_>, to: Side<'_>) -> Result<()> {
    let (from, to) = chunks::in_order(from, to)?;
    // SAFETY: the caller guarantees sides of one shape, in pinned memory and on the stream's device.
    unsafe {
        if from.matches(&to) {
            side::memcpy(stream, &from, &to)
        } else if from.layout.len() * from.item_bytes <= DIRECT_BYTES {
            by_kernel(stream, from, to)
        } else {
            cross(stream, (&from, &to), &|link, [from, scratch, to]| {
                side::memcpy(link, from, scratch).and_then(|()| side::copy(stream, scratch, to))
            })
        }
    }
}

pub(super) unsafe fn download(stream: &Stream, from: Side<'_>, to: Side<'_>) -> Result<()> {
    let (to, from) = chunks::in_order(to, from)?;
    // SAFETY: the caller guarantees sides of one shape, and each chunk of scratch is as large as the chunk that
    // it holds.
    unsafe {
        if to.matches(&from) {
            side::memcpy(stream, &from, &to)
        } else if to.bytes() <= DIRECT_BYTES {
            by_kernel(stream, from, to)
        } else {
            cross(stream, (&to, &from), &|link, [to, scratch, from]| {
                side::copy(stream, from, scratch).and_then(|()| side::memcpy(link, scratch, to))
            })
        }
    }
}
