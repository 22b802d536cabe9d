//! Flows, their data and their scopes.

use crate::array::{constant, dtype_of};
use crate::status::*;
use crate::{warpiter_array, warpiter_device, warpiter_stream};
use std::ffi::{c_char, c_void};
use warpiter::Device;
use warpiter::flow::{Backend, Graph};
use warpiter_dynamic::{Data, Error, Flow, Kind, Result, Scope, SharedFlow, Stream};

/// Tasks outside any scope are recorded and launched as CUDA graphs, and not put on streams.
pub const WARPITER_FLOW_GRAPH: u32 = 1;
/// The flow keeps its tasks' names and edges, for warpiter_flow_graphviz.
pub const WARPITER_FLOW_TRACED: u32 = 2;

fn new_flow(device: &Device, caller: Option<&Stream>, flags: u32) -> Result<warpiter_flow> {
    if flags & !(WARPITER_FLOW_GRAPH | WARPITER_FLOW_TRACED) != 0 {
        return Err(bad(format!("there are no flags {flags:#x}")));
    }
    let builder = warpiter::flow::Flow::builder().backend(if flags & WARPITER_FLOW_GRAPH == 0 {
        Backend::Streams
    } else {
        Backend::Graph
    });
    let builder = if flags & WARPITER_FLOW_TRACED == 0 { builder } else { builder.traced() };
    Ok(warpiter_flow(SharedFlow(Flow::new(builder, device, caller)?.into())))
}

/// Takes tasks in order, and runs each when its data is ready.
#[derive(Debug)]
pub struct warpiter_flow(pub(crate) SharedFlow);

/// Frees the flow. If the flow has not been finalized, this call finalizes it, and prints any failure that has
/// not been reported.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_flow_free(flow: Option<Box<warpiter_flow>>) {
    free(flow)
}

/// A flow whose tasks run on this device unless they name a place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_new(
    device: Option<&warpiter_device>,
    flags: u32,
    flow: *mut *mut warpiter_flow,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(flow, || new_flow(&given!(device).0, None, flags)) }
}

/// A flow that starts after what is now on this stream, and ends on it. The stream can be under capture.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_on_stream(
    stream: Option<&warpiter_stream>,
    flags: u32,
    flow: *mut *mut warpiter_flow,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(flow, || {
            let stream = &given!(stream).0;
            new_flow(stream.device(), Some(stream), flags)
        })
    }
}

/// An array that a flow keeps wherever its tasks need it, or a token.
#[derive(Debug)]
pub struct warpiter_data(pub(crate) Data);

/// Frees the data. The call does not wait.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_data_free(data: Option<Box<warpiter_data>>) {
    free(data)
}

/// Data with the items of an array, whose memory must last until the flow has ended. If the array is writable, tasks can
/// write the data, and the array is up to date then.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_import(
    flow: Option<&warpiter_flow>,
    array: Option<&warpiter_array>,
    data: *mut *mut warpiter_data,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(data, || {
            let array = &given!(array).0;
            given!(flow).0.take()?.import(array, array.is_writable()).map(warpiter_data)
        })
    }
}

/// Data that a task must write before any reads it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_empty(
    flow: Option<&warpiter_flow>,
    dtype: crate::warpiter_dtype,
    rank: usize,
    shape: *const usize,
    data: *mut *mut warpiter_data,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(data, || {
            given!(flow)
                .0
                .take()?
                .empty(axes("shape", shape, rank)?, dtype_of(dtype)?)
                .map(warpiter_data)
        })
    }
}

/// Data whose items are all the one at `value`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_full(
    flow: Option<&warpiter_flow>,
    dtype: crate::warpiter_dtype,
    rank: usize,
    shape: *const usize,
    value: *const c_void,
    data: *mut *mut warpiter_data,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(data, || {
            let dtype = dtype_of(dtype)?;
            given!(flow)
                .0
                .take()?
                .full(axes("shape", shape, rank)?, dtype, constant("value", value, dtype)?)
                .map(warpiter_data)
        })
    }
}

/// Data with no bytes, which only orders tasks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_token(
    flow: Option<&warpiter_flow>,
    token: *mut *mut warpiter_data,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(token, || given!(flow).0.take()?.token().map(warpiter_data)) }
}

/// Names the next task or scope, in errors and drawings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_name_next(
    flow: Option<&warpiter_flow>,
    name: *const c_char,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            given!(flow).0.take()?.get()?.named(&text("name", name)?);
            Ok(())
        })
    }
}

/// Begins a scope, whose tasks are recorded and then launched as one graph. Scopes nest. A recorded task's jobs can use only
/// its own arrays.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_scope_begin(flow: Option<&warpiter_flow>) -> warpiter_status {
    call(|| given!(flow).0.take()?.begin_scope(Scope::Once))
}

/// Begins a scope that runs `count` times on the device. Its tasks are at one place, and none is a host task.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_scope_begin_repeat(
    flow: Option<&warpiter_flow>,
    count: u64,
) -> warpiter_status {
    call(|| given!(flow).0.take()?.begin_scope(Scope::Loop(count, None)))
}

/// Begins a scope whose tasks repeat until a pass leaves `condition`, which is one bool, false, or there have
/// been `most` passes.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_scope_begin_while(
    flow: Option<&warpiter_flow>,
    condition: Option<&warpiter_data>,
    most: u64,
) -> warpiter_status {
    call(|| {
        given!(flow).0.take()?.begin_scope(Scope::Loop(most, Some(given!(condition).0.clone())))
    })
}

/// Begins a scope that launches nothing, and that warpiter_scope_end makes into a graph.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_scope_begin_graph(flow: Option<&warpiter_flow>) -> warpiter_status {
    call(|| given!(flow).0.take()?.begin_scope(Scope::Stored))
}

/// Tasks that their flow can launch any number of times.
#[derive(Debug)]
pub struct warpiter_graph(pub(crate) Graph);

/// Frees the graph.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_graph_free(graph: Option<Box<warpiter_graph>>) {
    free(graph)
}

/// Ends the innermost scope. Unless `graph` is null, that gets the scope's graph, or null if it was not begun as one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_scope_end(
    flow: Option<&warpiter_flow>,
    graph: *mut *mut warpiter_graph,
) -> warpiter_status {
    // SAFETY: the header requires `graph` to be null or writable, and each handle is tested for null before it
    // is used.
    unsafe {
        clear(graph, 1);
        call(|| {
            let stored = given!(flow).0.take()?.end_scope(false)?.filter(|_| !graph.is_null());
            stored.into_iter().for_each(|stored| graph.write(handle(warpiter_graph(stored))));
            Ok(())
        })
    }
}

/// Ends the innermost scope, and launches nothing.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_scope_abandon(flow: Option<&warpiter_flow>) -> warpiter_status {
    call(|| given!(flow).0.take()?.end_scope(true).map(drop))
}

/// Submits one of the flow's graphs as a task.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_flow_launch(
    flow: Option<&warpiter_flow>,
    graph: Option<&warpiter_graph>,
) -> warpiter_status {
    call(|| Ok(given!(flow).0.take()?.get()?.or_unnamed().launch(&given!(graph).0)?))
}

/// Launches what has been recorded, and gives a stream that is behind every task so far. It does not wait.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_fence(
    flow: Option<&warpiter_flow>,
    stream: *mut *mut warpiter_stream,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(stream, || given!(flow).0.take()?.fence().map(warpiter_stream)) }
}

/// Waits for every task so far. If any has ever failed, the error is the first one's.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_flow_synchronize(flow: Option<&warpiter_flow>) -> warpiter_status {
    call(|| Ok(given!(flow).0.take()?.get()?.synchronize()?))
}

/// Waits for every task so far, and gives a copy of the data on the host. It fails if a task has failed since the last
/// wait, and after that only for data that depends on such a task.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_wait(
    flow: Option<&warpiter_flow>,
    data: Option<&warpiter_data>,
    array: *mut *mut warpiter_array,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(array, || given!(flow).0.take()?.wait(&given!(data).0).map(warpiter_array)) }
}

/// A traced flow's tasks and their edges in Graphviz's language, for warpiter_text_free.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_flow_graphviz(
    flow: Option<&warpiter_flow>,
    text: *mut *mut c_char,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make_text(text, || {
            let untraced = Error::Refused(Kind::State, "this flow is not traced".into());
            Ok(given!(flow).0.take()?.get()?.trace().ok_or(untraced)?.to_graphviz())
        })
    }
}

/// Waits as warpiter_flow_synchronize does, and writes back what was imported. The flow then takes no more tasks.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_flow_finalize(flow: Option<&warpiter_flow>) -> warpiter_status {
    call(|| given!(flow).0.take()?.finalize())
}
