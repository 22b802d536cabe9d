//! Foreign kernels.

use crate::status::*;
use crate::{warpiter_array, warpiter_stream};
use std::ffi::{c_char, c_void};
use warpiter::Launch;
use warpiter_dynamic::{Argument, Kernel, Module, Result};

/// How a kernel is launched. Fields that are zero have their defaults, but for `grid[0]` and `block[0]`.
#[derive(Debug)]
#[repr(C)]
pub struct warpiter_launch {
    /// The blocks along x, y and z.
    pub grid: [usize; 3],
    /// The threads of each.
    pub block: [usize; 3],
    /// The blocks of a cluster.
    pub cluster: [usize; 3],
    /// Each block's dynamic shared memory, which can be all that the device allows.
    pub shared_bytes: usize,
    /// Whether all blocks run at once.
    pub is_cooperative: bool,
}

impl warpiter_launch {
    fn get(&self) -> Launch {
        let size = |[x, y, z]: [usize; 3]| (x, y.max(1), z.max(1));
        let launch = Launch::new(size(self.grid), size(self.block)).shared_bytes(self.shared_bytes);
        let launch =
            if self.cluster == [0; 3] { launch } else { launch.cluster(size(self.cluster)) };
        if self.is_cooperative { launch.cooperative() } else { launch }
    }
}

/// One of a kernel's arguments.
#[derive(Debug)]
#[repr(C)]
pub struct warpiter_argument {
    /// If the array is not null, the kernel gets a pointer to its first item. An array on the host goes by way
    /// of a dense copy.
    pub array: *const warpiter_array,
    /// Otherwise, the kernel gets what is here..
    pub value: *const c_void,
    /// ..which has this size.
    pub bytes: usize,
}

/// PTX, a cubin or a fatbin. It is loaded on each GPU that launches one of its kernels.
#[derive(Debug)]
pub struct warpiter_module(pub(crate) Module);

/// Frees the module. Freeing the last of a module and its kernels waits for their GPUs.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_module_free(module: Option<Box<warpiter_module>>) {
    free(module)
}

/// Loads a module from a copy of its PTX or machine code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_module_new(
    image: *const c_void,
    bytes: usize,
    module: *mut *mut warpiter_module,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(module, || {
            Ok(warpiter_module(Module::new(list("image", image.cast::<u8>(), bytes)?.to_vec())))
        })
    }
}

/// A kernel of a module.
#[derive(Debug)]
pub struct warpiter_kernel(pub(crate) Kernel);

/// Frees the kernel.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_kernel_free(kernel: Option<Box<warpiter_kernel>>) {
    free(kernel)
}

/// The kernel with this name, which is looked for at its first launch.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_module_kernel(
    module: Option<&warpiter_module>,
    name: *const c_char,
    kernel: *mut *mut warpiter_kernel,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe { make(kernel, || Ok(warpiter_kernel(given!(module).0.kernel(&text("name", name)?)))) }
}

/// Launches the kernel on a GPU. The number and the sizes of the arguments are checked, which needs a driver
/// for CUDA 12.4.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_kernel_launch(
    stream: Option<&warpiter_stream>,
    kernel: Option<&warpiter_kernel>,
    launch: Option<&warpiter_launch>,
    count: usize,
    arguments: *const warpiter_argument,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and each is tested for null before it is
    // used.
    unsafe {
        call(|| {
            let argument = |own: &warpiter_argument| match own.array.as_ref() {
                Some(array) => Ok(Argument::Array(array.0.clone())),
                None => {
                    Ok(Argument::Bytes(list("value", own.value.cast::<u8>(), own.bytes)?.to_vec()))
                }
            };
            let arguments = list("arguments", arguments, count)?
                .iter()
                .map(argument)
                .collect::<Result<Vec<_>>>()?;
            given!(kernel).0.launch(&given!(stream).0, given!(launch).get(), &arguments)
        })
    }
}
