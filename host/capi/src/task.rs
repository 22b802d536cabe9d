//! Tasks.

use crate::status::*;
use crate::{
    warpiter_array, warpiter_data, warpiter_flow, warpiter_partition, warpiter_place,
    warpiter_stream,
};
use std::ffi::{c_char, c_int, c_void};
use std::ptr::{from_ref, null};
use warpiter::bindings::Runner;
use warpiter::place::DataPlace;
use warpiter_dynamic::{Access, Array, Dependency, Result};

/// What a task does with a datum.
pub type warpiter_access = u32;
/// The task reads the data. Readers can overlap.
pub const WARPITER_READ: warpiter_access = 0;
/// The task overwrites the data, so nothing is fetched.
pub const WARPITER_WRITE: warpiter_access = 1;
/// The task reads and writes the data.
pub const WARPITER_READ_WRITE: warpiter_access = 2;
/// Across a grid, each place reads all of it.
pub const WARPITER_READ_WHOLE: warpiter_access = 3;

/// Where a task wants its copy of a datum.
pub type warpiter_data_place = u32;
/// Where the task runs.
pub const WARPITER_DATA_AFFINE: warpiter_data_place = 0;
/// In pinned host memory.
pub const WARPITER_DATA_HOST: warpiter_data_place = 1;
/// In managed memory.
pub const WARPITER_DATA_MANAGED: warpiter_data_place = 2;

/// One of a task's dependencies. Data that it writes can be named only once.
#[derive(Debug)]
#[repr(C)]
pub struct warpiter_dependency {
    /// Data or a token.
    pub data: *const warpiter_data,
    /// What the task does with it.
    pub access: warpiter_access,
    /// Where.
    pub place: warpiter_data_place,
}

unsafe fn read(dependencies: *const warpiter_dependency, count: usize) -> Result<Vec<Dependency>> {
    let one = |own: &warpiter_dependency| {
        // SAFETY: the header requires the handle to be null or alive.
        let data = unsafe { own.data.as_ref() };
        Ok(Dependency {
            data: given!(data).0.clone(),
            access: pick(
                "access",
                &[Access::Read, Access::Write, Access::Update, Access::ReadWhole],
                own.access,
            )?,
            place: pick(
                "data place",
                &[DataPlace::Affine, DataPlace::Host, DataPlace::Managed],
                own.place,
            )?,
        })
    };
    // SAFETY: the header requires the pointer to have that many items, and `list` refuses null.
    unsafe { list("dependencies", dependencies, count)? }.iter().map(one).collect()
}

/// Which dependencies have arrays.
fn typed(dependencies: &[Dependency]) -> Vec<bool> {
    dependencies.iter().map(|dependency| dependency.data.dtype().is_some()).collect()
}

/// An array or none for each dependency.
fn spread(typed: &[bool], arrays: Vec<Array>) -> Vec<Option<warpiter_array>> {
    let mut arrays = arrays.into_iter().map(warpiter_array);
    typed.iter().map(|&has_array| if has_array { arrays.next() } else { None }).collect()
}

/// Lends a callback the arrays. It fails if it returns anything but 0.
fn call_back(
    typed: &[bool],
    arrays: Vec<Array>,
    callback: impl FnOnce(*const *const warpiter_array) -> c_int,
) -> warpiter::Result<()> {
    let arrays = spread(typed, arrays);
    let handles: Vec<_> =
        arrays.iter().map(|array| array.as_ref().map_or(null(), from_ref)).collect();
    match callback(handles.as_ptr()) {
        0 => Ok(()),
        code => Err(warpiter::Error::other(format!("its callback returned {code}"))),
    }
}

/// Begins a task at a place, or at the flow's if that is null. It gives a stream to put the task's work on, and in `arrays`
/// a dense array for each dependency, or null for a token. They can be used until warpiter_task_end, and the flow cannot.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_task_begin(
    flow: Option<&warpiter_flow>,
    place: Option<&warpiter_place>,
    count: usize,
    dependencies: *const warpiter_dependency,
    stream: *mut *mut warpiter_stream,
    arrays: *mut *mut warpiter_array,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(stream, || {
            let dependencies = read(dependencies, count)?;
            require_space(arrays, count)?;
            clear(arrays, count);
            let (stream, lent) =
                given!(flow).0.take()?.begin_task(place.map(|place| &place.0), &dependencies)?;
            for (k, array) in spread(&typed(&dependencies), lent).into_iter().enumerate() {
                arrays.add(k).write(array.map_or(std::ptr::null_mut(), handle));
            }
            Ok(warpiter_stream(stream))
        })
    }
}

/// Ends the task. If `failure` is not null, the task fails for that reason, here and at the next wait, and what
/// it writes is poisoned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_task_end(
    flow: Option<&warpiter_flow>,
    failure: *const c_char,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            let outcome = if failure.is_null() {
                Ok(())
            } else {
                Err(warpiter::Error::other(text("failure", failure)?))
            };
            given!(flow).0.take()?.end_task(outcome)
        })
    }
}

/// Puts one part's work on its stream, and returns 0 unless it has failed. `part` is the index of its place in the grid.
pub type warpiter_part_body = Option<
    unsafe extern "C" fn(
        context: *mut c_void,
        part: usize,
        stream: *const warpiter_stream,
        arrays: *const *const warpiter_array,
    ) -> c_int,
>;

/// Submits a task across a grid. `body` is called at once for each part that has items, with that part of each array.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_task_across(
    flow: Option<&warpiter_flow>,
    partition: Option<&warpiter_partition>,
    count: usize,
    dependencies: *const warpiter_dependency,
    body: warpiter_part_body,
    context: *mut c_void,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            let (dependencies, body) = (read(dependencies, count)?, given!(body));
            given!(flow).0.take()?.across(
                &given!(partition).0,
                &dependencies,
                |stream, part, arrays| {
                    call_back(&typed(&dependencies), arrays, |arrays| {
                        body(context, part.index(), &warpiter_stream(stream.clone()), arrays)
                    })
                },
            )
        })
    }
}

/// Does a host task's work on arrays in the host's memory, and returns 0 unless it has failed. It cannot use a GPU.
pub type warpiter_host_work = Option<
    unsafe extern "C" fn(context: *mut c_void, arrays: *const *const warpiter_array) -> c_int,
>;

/// Submits a task that the host runs when its inputs are ready, perhaps on another thread, and in a graph at each launch.
/// `context` must last until the flow has ended. A failure comes out of the next wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_task_on_host(
    flow: Option<&warpiter_flow>,
    count: usize,
    dependencies: *const warpiter_dependency,
    work: warpiter_host_work,
    context: *mut c_void,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            let (dependencies, work, context) =
                (read(dependencies, count)?, given!(work), context.expose_provenance());
            let typed = typed(&dependencies);
            given!(flow).0.take()?.host_task(&dependencies, Runner::Driver, move |arrays| {
                call_back(&typed, arrays.to_vec(), |arrays| {
                    work(std::ptr::with_exposed_provenance_mut(context), arrays)
                })
            })
        })
    }
}
