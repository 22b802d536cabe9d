//! Which slots a job writes, if only the device knows.
//!
//! A job that writes only some slots clears an earlier failure only in those slots. It waits for the device to
//! learn them, but only if its output is known to have a failure.

use crate::error::Result;
use crate::output::{Output, Usage};
use crate::runtime::{Binder, Stream, clear_failures};
use std::ops::Range;
use warpiter_device::iter::Raw;

/// Whether the stream's jobs are enqueued as they come, so that a wait can learn a count.
fn can_wait(stream: &Stream) -> bool {
    !stream.is_recording() && matches!(stream.is_captured(), Ok(false))
}

/// How a job uses an output of which it writes the range that `slots` gives.
pub(super) fn usage_of_range<O: Output>(
    stream: &Stream,
    output: &O,
    slots: impl FnOnce() -> Result<Range<usize>>,
) -> Usage {
    let binder = &mut Binder::default();
    output.bind(binder, Usage::UNKNOWN);
    let slots = (binder.may_leave_failures() && can_wait(stream)).then(slots).and_then(Result::ok);
    slots.map_or(Usage::UNKNOWN, |Range { start, end }| Usage::Some { start, end })
}

/// The length of the sequence that `bind` gives, if it is at most `most`. It waits for the counts on the device.
pub(super) fn len_of<R: Raw>(most: usize, bind: impl FnOnce(&mut Binder) -> R) -> usize {
    let binder = &mut Binder::default();
    binder.counts_on_host = Some(Vec::new());
    // SAFETY: a limit reads only counts, and `binder` keeps those on the host.
    unsafe { bind(binder).len_within(most) }
}

/// How a job uses an output in which it writes a slot for each item of the sequence that `bind` gives.
pub(super) fn usage<O: Output, R: Raw>(
    stream: &Stream,
    output: &O,
    most: usize,
    bind: impl FnOnce(&mut Binder) -> R,
) -> Usage {
    if const { R::FOOTPRINT.is_bounded } {
        usage_of_range(stream, output, || Ok(0..len_of(most, bind)))
    } else {
        Usage::All
    }
}

/// The first of the counts that a job has written, unless the job has failed or has sent them elsewhere. It waits.
pub(super) fn read_counts<C: Output<Item = usize>>(
    stream: &Stream,
    counts: &C,
    how_many: usize,
) -> Option<Vec<usize>> {
    let slots = counts.as_dense().filter(|_| can_wait(stream))?;
    (0..how_many).map(|k| slots.slice(k..).ok()?.memory.read_count().ok()).collect()
}

/// Clears the earlier failures of the first slots of an output, which a job has written and succeeded.
pub(super) fn clear_first<O: Output>(output: &O, count: usize) {
    let binder = &mut Binder::default();
    output.bind(binder, Usage::Some { start: 0, end: count });
    clear_failures(binder);
}

/// Clears the earlier failures of as many slots as a job has counted, if it `had_failures` in its output.
pub(super) fn clear_counted<O: Output, C: Output<Item = usize>>(
    stream: &Stream,
    had_failures: bool,
    output: &O,
    count: &C,
) {
    if had_failures && let Some(counts) = read_counts(stream, count, 1) {
        clear_first(output, counts[0]);
    }
}
