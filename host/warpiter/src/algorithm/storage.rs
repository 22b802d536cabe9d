//! The temporary storage that one job works in.

use crate::error::Result;
use crate::memory::SliceMut;
use crate::runtime::{Binder, Memory, Mode, Purpose, Region, Stream};
use warpiter_device::kernel::{Storage, Workspace};

/// The user's temporary storage, if there is any. It is as large as the job asked.
pub(crate) type TempStorage<'a> = Option<SliceMut<'a, u8>>;

/// Lists the user's temporary storage, or else new memory, as written. Returns the aligned start of the workspace in it.
pub(super) fn workspace(
    stream: &Stream,
    binder: &mut Binder,
    storage: TempStorage<'_>,
    workspace: Workspace,
) -> Result<*mut u8> {
    stream.admit(binder)?;
    let new;
    let bytes = workspace.storage_bytes();
    let all = match storage {
        Some(storage) => storage.0.slice(..bytes)?.memory,
        None => {
            new = stream.allocate(bytes, Purpose::Scratch)?;
            Memory::of(&new)
        }
    };
    binder.add(all, Region::dense(bytes), Mode::Write);
    let first = all.first.wrapping_add(all.first.align_offset(Workspace::ALIGNMENT));
    if workspace.zeroed > 0 {
        // SAFETY: the bytes are new or borrowed mutably, and `storage_bytes` counts the padding before `first`.
        unsafe { stream.zero(Memory { first, ..all }, workspace.zeroed)? };
    }
    Ok(first)
}

/// Gives a kernel the storage that it asks for. A look-back uses the stream's own memory where it can.
#[inline]
pub(super) fn provide(
    stream: &Stream,
    binder: &mut Binder,
    storage: TempStorage<'_>,
    wanted: Storage<'_>,
) -> Result<()> {
    match wanted {
        Storage::None => {}
        Storage::Workspace(first, size) => *first = workspace(stream, binder, storage, size)?,
        Storage::TileState(state, size) => {
            stream.admit(binder)?;
            let own = if storage.is_none() { stream.own_tile_state(size.bytes)? } else { None };
            state.memory = own.map_or_else(|| workspace(stream, binder, storage, size), Ok)?.cast();
        }
    }
    Ok(())
}
