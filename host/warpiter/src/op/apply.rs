//! One call of an op on the host.

use super::Op;
use crate::cpu::panics;
use crate::error::Result;
use crate::memory::fetch;
use crate::runtime::{Binder, Device, Mode};
use warpiter_device::DeviceValue;
use warpiter_device::op::RawOp;

/// Runs the call as a job on the CPU, so that it waits for the memory that the op reads and reports its failures.
pub(super) fn on_host<Args: DeviceValue, F: Op<Args>>(op: &F, args: Args) -> Result<F::Out> {
    let (stream, binder) = (&Device::cpu().stream()?, &mut Binder::default());
    let op = binder.bind_op(op);
    // SAFETY: the work writes the slot unless it fails, and `binder` lists the slot and the op's memory.
    unsafe {
        fetch(stream, |slot| {
            let slot: *mut F::Out = slot.0.bind(binder, Mode::Write);
            stream.run_on_host(binder, move || {
                panics::catch(&mut || slot.write(RawOp::apply(&op, args)))
            })
        })
    }
}
