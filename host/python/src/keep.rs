//! Keeps other libraries' arrays alive until their jobs have ended, without letting deleted ones pile up.

use crate::arrays::{Imported, Library, references, torch};
use pyo3::intern;
use pyo3::prelude::*;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{LazyLock, Mutex};
use std::thread::{self, Thread};
use std::time::Duration;
use warpiter::Device;
use warpiter::bindings::{JobEvent, Streams};
use warpiter_dynamic::{Owner, lock};

/// How long arrays can outlive their jobs, if no further call comes.
const PAUSE: Duration = Duration::from_millis(10);
/// A call waits rather than leave more of its stream's deleted arrays alive. The arrays are looked over after as many new bytes.
const MOST_DELETED_BYTES: usize = 1 << 20;
/// What a smaller array counts as towards the next look.
const LEAST_BYTES: usize = 16 << 10;

pub(crate) struct Held {
    /// The user has deleted the object once only this reference is left.
    object: Py<PyAny>,
    own_references: isize,
    _owner: Option<Owner>,
    bytes: usize,
    /// The end of its jobs on each stream.
    events: Vec<JobEvent>,
}

struct Kept {
    /// By the addresses of the object and of its items.
    arrays: BTreeMap<[usize; 2], Held>,
    new_bytes: usize,
}

static KEPT: Mutex<Kept> = Mutex::new(Kept { arrays: BTreeMap::new(), new_bytes: 0 });

/// Takes the held arrays whose jobs have ended.
pub(crate) fn take_finished() -> Vec<Held> {
    let mut kept = lock(&KEPT);
    let finished =
        kept.arrays.extract_if(.., |_, held| held.events.iter().all(JobEvent::is_reached));
    finished.map(|(_, held)| held).collect()
}

fn watch() {
    loop {
        if lock(&KEPT).arrays.is_empty() {
            thread::park();
        }
        thread::sleep(PAUSE);
        // An array that this thread had taken out while it waited for the GIL would escape a call's wait.
        if lock(&KEPT).arrays.values().any(|held| held.events.iter().all(JobEvent::is_reached)) {
            crate::exit::attach(|_| drop(take_finished()));
        }
    }
}

fn hold(imported: &Imported<'_>, event: &JobEvent) -> PyResult<()> {
    static WATCHER: LazyLock<Option<Thread>> = LazyLock::new(|| {
        let spawned = thread::Builder::new().name("warpiter-keep".into()).spawn(watch);
        spawned.ok().map(|handle| handle.thread().clone())
    });
    let (array, Some(source)) = (&imported.array, &imported.source) else { return Ok(()) };
    let (py, mut object) = (source.object.py(), source.object.clone());
    let (mut owner, mut own_references) = (array.owner().cloned(), 1 + source.owned_references);
    let (mut first, mut bytes) =
        (array.origin().addr(), array.len().saturating_mul(array.dtype().bytes()));
    // CuPy's views of one array share an object, so that a deleted view does not count as deleted memory.
    if source.library == Library::CuPy {
        object = object.getattr(intern!(py, "data"))?.getattr(intern!(py, "mem"))?;
        (owner, own_references, first) = (None, 1, 0);
        bytes = object.getattr(intern!(py, "size"))?.extract()?;
    }
    let kept = &mut *lock(&KEPT);
    let held = match kept.arrays.entry([object.as_ptr().addr(), first]) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            kept.new_bytes = kept.new_bytes.saturating_add(bytes.max(LEAST_BYTES));
            WATCHER.iter().for_each(Thread::unpark);
            let object = object.unbind();
            entry.insert(Held { object, own_references, _owner: owner, bytes, events: Vec::new() })
        }
    };
    match held.events.iter_mut().find(|own| own.is_in_line_with(event)) {
        Some(own) => own.advance_to(event),
        None => held.events.push(event.clone()),
    }
    Ok(())
}

/// The end of the jobs on the arrays that only this stream keeps alive, if those take too much memory.
fn end_of_deleted(py: Python<'_>, stream: &JobEvent) -> Option<JobEvent> {
    let (mut end, mut bytes) = (None::<JobEvent>, 0usize);
    for held in lock(&KEPT).arrays.values() {
        if let Some(event) = held.events.iter().find(|event| event.is_in_line_with(stream))
            && references(held.object.bind(py)) <= held.own_references
        {
            end.get_or_insert_with(|| event.clone()).advance_to(event);
            bytes = bytes.saturating_add(held.bytes);
        }
    }
    end.filter(|_| bytes > MOST_DELETED_BYTES)
}

/// Keeps a call's arrays until `event`, which is on the stream of this device that has this handle.
pub(crate) fn keep(
    py: Python<'_>,
    arrays: &[Imported<'_>],
    (device, handle): (&Device, usize),
    event: &JobEvent,
) -> PyResult<()> {
    for imported in arrays {
        let is_in_order = imported.producer == Some(handle) && imported.array.device() == *device;
        let is_handed_over = match (imported.tensor(), Streams::ordinal(device)) {
            (Some(tensor), Some(gpu)) if is_in_order => {
                torch::hand_over(tensor, gpu, handle).unwrap_or(false)
            }
            _ => false,
        };
        if !is_handed_over {
            hold(imported, event)?;
        }
    }
    let mut kept = lock(&KEPT);
    if kept.new_bytes < MOST_DELETED_BYTES {
        return Ok(());
    }
    kept.new_bytes = 0;
    drop(kept);
    // A wait that fails leaves its error to the next call.
    let end = end_of_deleted(py, event);
    drop(py.detach(|| (end.map(|end| end.wait()), take_finished())));
    Ok(())
}
