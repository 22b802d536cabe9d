//! Devices and streams.

use crate::status::*;
use std::ffi::{c_char, c_void};
use warpiter::Device;
use warpiter_dynamic::Stream;

/// A GPU, or the CPU.
#[derive(Debug)]
pub struct warpiter_device(pub(crate) Device);

/// Frees the device.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_device_free(device: Option<Box<warpiter_device>>) {
    free(device)
}

/// GPU 0, or the CPU if there is none. WARPITER_DEVICE=cpu or cuda:N overrides the choice.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_best(
    device: *mut *mut warpiter_device,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(device, || Ok(warpiter_device(Device::best()?))) }
}

/// The CPU, whose memory is the host's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_cpu(device: *mut *mut warpiter_device) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(device, || Ok(warpiter_device(Device::cpu()))) }
}

/// The GPU with this number, in its primary context.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_cuda(
    ordinal: usize,
    device: *mut *mut warpiter_device,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(device, || Ok(warpiter_device(Device::cuda(ordinal)?))) }
}

/// The GPU of a CUcontext, which must outlive all that is made with it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_from_context(
    context: *mut c_void,
    device: *mut *mut warpiter_device,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(device, || Ok(warpiter_device(Device::from_context(context)?))) }
}

/// Says whether the device is a GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_is_cuda(
    device: Option<&warpiter_device>,
    is_cuda: *mut bool,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe { answer(is_cuda, || Ok(given!(device).0.is_cuda())) }
}

/// Gives the device's name, which warpiter_text_free frees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_device_name(
    device: Option<&warpiter_device>,
    name: *mut *mut c_char,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make_text(name, || Ok(given!(device).0.to_string())) }
}

/// A queue of jobs on one device. On the CPU, a job is done when its call returns.
#[derive(Debug)]
pub struct warpiter_stream(pub(crate) Stream);

/// Frees the stream. Its jobs still finish.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_stream_free(stream: Option<Box<warpiter_stream>>) {
    free(stream)
}

/// A new stream.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_stream_new(
    device: Option<&warpiter_device>,
    stream: *mut *mut warpiter_stream,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(stream, || Stream::new(&given!(device).0).map(warpiter_stream)) }
}

/// Runs jobs on your CUstream or cudaStream_t, where null is the legacy default stream. It must outlive this, and every
/// flow and place that has been made from this. Jobs can be captured in your graphs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_stream_from_cuda(
    device: Option<&warpiter_device>,
    cuda_stream: *mut c_void,
    stream: *mut *mut warpiter_stream,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(stream, || Stream::adopt(&given!(device).0, cuda_stream).map(warpiter_stream)) }
}

/// Gives the stream's CUstream, for your own work. On the CPU that is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_stream_cuda_handle(
    stream: Option<&warpiter_stream>,
    cuda_stream: *mut *mut c_void,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe { answer(cuda_stream, || Ok(given!(stream).0.get()?.cuda_handle().unwrap_or_default())) }
}

/// Waits for the stream's jobs.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_stream_synchronize(stream: Option<&warpiter_stream>) -> warpiter_status {
    call(|| given!(stream).0.synchronize())
}
