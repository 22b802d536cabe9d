//! Copies between two devices, one of which can reach the other's memory.

use super::side;
use super::side::Side;
use crate::error::Result;
use crate::runtime::{Binder, Device, Mode, Stream};

/// Has `stream`'s device do the copy, in order with the other device's jobs. It does not wait.
///
/// # Safety
/// The sides have one shape. The one that `mode` names is on `other`, where the stream's device can
/// reach it, and the other is on the stream's device.
pub(super) unsafe fn copy(
    stream: &Stream,
    (other, mode): (&Device, Mode),
    from: Side<'_>,
    to: Side<'_>,
) -> Result<()> {
    // An allocation knows only its own device's streams, so one of those stands in for the copy.
    let (stand_in, mut remote) = (other.stream()?, Binder::default());
    if mode == Mode::Write {
        to.bind(&mut remote, Mode::Read);
    }
    if mode == Mode::Write { &to } else { &from }.bind(&mut remote, mode);
    stand_in.follow(&remote)?;
    stream.wait_for_event(&stand_in.record()?)?;
    // SAFETY: the caller guarantees that the stream's device can reach the remote side, and the stand-in keeps
    // other work off it.
    unsafe {
        match mode {
            Mode::Read => side::copy(stream, &from.raw(), &to)?,
            Mode::Write | Mode::WriteSome | Mode::Update => side::copy(stream, &from, &to.raw())?,
        }
    }
    let ordered = (stream.record().and_then(|end| stand_in.wait_for_event(&end)))
        .and_then(|()| stand_in.follow(&remote));
    let mut both = Binder::default();
    side::bind_copy(&mut both, &from, &to);
    crate::runtime::spread_failures(&both, None);
    ordered.or_else(|error| stream.synchronize().and(Err(error)))
}
