//! The CUDA driver's entry points.
//!
//! cudarc supplies the types. The calls go through pointers of our own, because cudarc's panic on a missing symbol and
//! return a closed enum, which a code from a newer driver would make undefined.

use crate::error::{Error, Result};
use cudarc::driver::sys;
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

pub(super) use sys::CUfunction_attribute as Property;

/// The driver installs this name. A plain `libcuda.so` can be the toolkit's stub.
const LIBRARY: &str = if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" };

const STUB_LIBRARY: u32 = 34;
const NO_DEVICE: u32 = 100;
const NOT_READY: u32 = 600;
/// The codes that every later call gives too.
const STICKY: [u32; 13] = [226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911];
const OLDEST_DRIVER: c_int = 12_000;

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(transparent)]
        pub(crate) struct $name(pub(crate) *mut c_void);
        // SAFETY: the driver's handles can be used from any thread.
        unsafe impl Send for $name {}
        // SAFETY: the driver lets any thread use its handles.
        unsafe impl Sync for $name {}
    )*};
}
handles!(Context RawStream RawEvent Pool Module Function Graph Node Exec Green);

/// What the driver calls on a thread of its own. It must make no CUDA call.
pub(crate) type Callback = unsafe extern "system" fn(*const c_void);

macro_rules! entry_points {
    ($($name:ident($($argument:ty),*);)*) => {
        #[expect(non_snake_case)]
        struct Table {
            $($name: unsafe extern "system" fn($($argument),*) -> u32,)*
            library: Library,
        }

        impl Table {
            /// # Safety
            /// The library is the driver.
            unsafe fn load(library: Library) -> Result<Self> {
                let missing = |name| Error::UnsupportedDevice { reason: format!("the driver is too old: it has no {name}") };
                // SAFETY: the signatures are those of `cuda.h`, and the table keeps the library loaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes()).map_err(|_| missing(stringify!($name)))?,)* library }) }
            }
        }
    };
}
entry_points! {
    cuInit(c_uint);
    cuGetErrorString(u32, *mut *const c_char);
    cuDriverGetVersion(*mut c_int);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut c_char, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, sys::CUdevice_attribute, c_int);
    cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Context, c_int);
    cuPointerGetAttribute(*mut c_int, sys::CUpointer_attribute, usize);
    cuCtxGetCurrent(*mut Context);
    cuCtxPushCurrent_v2(Context);
    cuCtxPopCurrent_v2(*mut Context);
    cuMemPoolCreate(*mut Pool, *const sys::CUmemPoolProps);
    cuMemPoolSetAttribute(Pool, sys::CUmemPool_attribute, *const u64);
    cuMemPoolGetAttribute(Pool, sys::CUmemPool_attribute, *mut u64);
    cuMemPoolSetAccess(Pool, *const [c_int; 3], usize);
    cuMemPoolTrimTo(Pool, usize);
    cuMemAllocFromPoolAsync(*mut *mut u8, usize, Pool, RawStream);
    cuMemFreeAsync(*mut u8, RawStream);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemFreeHost(*mut u8);
    cuMemsetD8Async(*mut u8, u8, usize, RawStream);
    cuMemcpyAsync(*mut u8, *const u8, usize, RawStream);
    cuStreamCreate(*mut RawStream, c_uint);
    cuStreamGetId(RawStream, *mut u64);
    cuStreamQuery(RawStream);
    cuStreamSynchronize(RawStream);
    cuStreamWaitEvent(RawStream, RawEvent, c_uint);
    cuEventCreate(*mut RawEvent, c_uint);
    cuEventRecord(RawEvent, RawStream);
    cuEventQuery(RawEvent);
    cuEventSynchronize(RawEvent);
    cuEventElapsedTime(*mut f32, RawEvent, RawEvent);
    cuEventDestroy_v2(RawEvent);
    cuModuleLoadDataEx(*mut Module, *const u8, c_uint, *const sys::CUjit_option, *mut *mut c_void);
    cuModuleGetFunction(*mut Function, Module, *const c_char);
    cuFuncSetAttribute(Function, sys::CUfunction_attribute, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Function, c_int, usize);
    cuOccupancyMaxPotentialClusterSize(*mut c_int, Function, *const sys::CUlaunchConfig);
    cuFuncGetAttribute(*mut c_int, sys::CUfunction_attribute, Function);
    cuModuleUnload(Module);
    cuCtxGetLimit(*mut usize, sys::CUlimit);
    cuCtxSetLimit(sys::CUlimit, usize);
    cuCtxGetDevice(*mut c_int);
    cuCtxGetId(Context, *mut u64);
    cuStreamDestroy_v2(RawStream);
    cuMemAllocManaged(*mut *mut u8, usize, c_uint);
    cuMemAlloc_v2(*mut *mut u8, usize);
    cuMemFree_v2(*mut u8);
    cuLaunchHostFunc(RawStream, Callback, *const c_void);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuStreamBeginCapture_v2(RawStream, c_int);
    cuStreamEndCapture(RawStream, *mut Graph);
    cuStreamIsCapturing(RawStream, *mut c_int);
    cuStreamGetCaptureInfo_v2(RawStream, *mut c_int, *mut u64, *mut Graph, *mut *const Node, *mut usize);
    cuStreamUpdateCaptureDependencies(RawStream, *const Node, usize, c_uint);
    cuUserObjectCreate(*mut *mut c_void, *const c_void, Callback, c_uint, c_uint);
    cuGraphRetainUserObject(Graph, *mut c_void, c_uint, c_uint);
    cuGraphCreate(*mut Graph, c_uint);
    cuGraphDestroy(Graph);
    cuGraphGetNodes(Graph, *mut Node, *mut usize);
    cuGraphAddKernelNode_v2(*mut Node, Graph, *const Node, usize, *const sys::CUDA_KERNEL_NODE_PARAMS);
    cuGraphKernelNodeSetAttribute(Node, c_uint, *const [c_uint; 16]);
    cuGraphAddMemsetNode(*mut Node, Graph, *const Node, usize, *const sys::CUDA_MEMSET_NODE_PARAMS, Context);
    cuGraphAddMemcpyNode(*mut Node, Graph, *const Node, usize, *const sys::CUDA_MEMCPY3D, Context);
    cuGraphAddHostNode(*mut Node, Graph, *const Node, usize, *const [*const c_void; 2]);
    cuGraphAddChildGraphNode(*mut Node, Graph, *const Node, usize, Graph);
    cuGraphInstantiateWithFlags(*mut Exec, Graph, u64);
    cuGraphExecUpdate_v2(Exec, Graph, *mut [usize; 3]);
    cuGraphExecKernelNodeSetParams_v2(Exec, Node, *const sys::CUDA_KERNEL_NODE_PARAMS);
    cuGraphLaunch(Exec, RawStream);
    cuGraphExecDestroy(Exec);
    cuLaunchKernelEx(*const sys::CUlaunchConfig, Function, *mut *mut c_void, *mut *mut c_void);
    cuLaunchKernel(Function, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, RawStream, *mut *mut c_void, *mut *mut c_void);
}

/// Calls an entry point, and turns its code into a result.
macro_rules! call {
    ($table:expr, $name:ident($($argument:expr),*)) => {
        $table.check(stringify!($name), ($table.$name)($($argument),*))
    };
}

/// As `call`, for an entry point whose first argument receives a value.
macro_rules! get {
    ($table:expr, $name:ident($($argument:expr),*)) => {{
        let mut value = std::mem::zeroed();
        call!($table, $name(&mut value $(, $argument)*)).map(|()| value)
    }};
}

/// Finds an entry point that not every driver has, for `what`, which needs CUDA `version`.
macro_rules! newer {
    ($table:expr, $what:literal, $version:literal, $name:ident($($argument:ty),* $(,)?)) => {{
        type Entry = unsafe extern "system" fn($($argument),*) -> u32;
        let reason = concat!($what, " need a driver for CUDA ", $version, " or later");
        let found = $table.library.get::<Entry>(stringify!($name).as_bytes());
        found.map(|entry| *entry).map_err(|_| Error::UnsupportedDevice { reason: reason.into() })
    }};
}

/// Declares methods that are one call each.
macro_rules! methods {
    ($table:ident; $($(#[$doc:meta])* [$($unsafe:tt)?] fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty = $body:expr;)*) => {
        impl Current {$(
            $(#[$doc])*
            pub(crate) $($unsafe)? fn $name(&self, $($argument: $type),*) -> Result<$result> {
                let $table = self.driver.table;
                // SAFETY: a handle is destroyed only by its one owner, and callers vouch for any addresses.
                unsafe { $body }
            }
        )*}
    };
}

// The submodules come after the macros that they use.
mod context;
mod graph;
mod green;
mod launch;
mod memory;

pub(crate) use context::{Current, as_callback, refuse_in_callback};
pub(crate) use graph::{KernelNode, Spot};
pub(crate) use green::Sms;
pub(super) use memory::OUT_OF_MEMORY;

impl Table {
    #[inline]
    fn check(&self, call: &'static str, code: u32) -> Result<()> {
        if code == 0 { Ok(()) } else { self.fail(call, code) }
    }

    #[cold]
    fn fail(&self, call: &'static str, code: u32) -> Result<()> {
        let mut text = std::ptr::null();
        // SAFETY: the driver gives a static string, or leaves it null.
        let message = unsafe {
            (self.cuGetErrorString)(code, &mut text);
            if text.is_null() {
                "unknown".into()
            } else {
                CStr::from_ptr(text).to_string_lossy().into_owned()
            }
        };
        Err(if STICKY.contains(&code) {
            Error::ContextLost { code, message }
        } else {
            Error::Driver { call, code, message }
        })
    }

    /// The initialised driver, or why the machine has no GPU.
    fn get() -> Result<Result<&'static Self, &'static str>> {
        // SAFETY: the library of that name is the driver, and `cuInit` is its first call.
        static TABLE: LazyLock<Result<Result<Table, &'static str>>> = LazyLock::new(|| unsafe {
            let Ok(library) = Library::new(LIBRARY) else {
                return Ok(Err("the NVIDIA driver is not installed"));
            };
            let table = Table::load(library)?;
            match (table.cuInit)(0) {
                STUB_LIBRARY if std::path::Path::new("/dev/nvidiactl").exists() => {
                    let reason =
                        format!("a stub of {LIBRARY} hides the driver on the library path");
                    return Err(Error::UnsupportedDevice { reason });
                }
                STUB_LIBRARY => return Ok(Err("libcuda is only a stub")),
                NO_DEVICE => return Ok(Err("the driver finds no GPU")),
                code => table.check("cuInit", code)?,
            }
            if get!(table, cuDriverGetVersion())? < OLDEST_DRIVER {
                return Err(Error::UnsupportedDevice {
                    reason: "the driver is older than CUDA 12".into(),
                });
            }
            Ok(Ok(table))
        });
        TABLE.as_ref().map(|found| found.as_ref().map_err(|reason| *reason)).map_err(Clone::clone)
    }
}

/// A context. A GPU's primary one is kept for the life of the process.
#[derive(Clone, Copy)]
pub(crate) struct Driver {
    table: &'static Table,
    device: c_int,
    context: Context,
}

impl Driver {
    pub(super) fn open(ordinal: usize) -> Result<Self> {
        let table =
            Table::get()?.map_err(|reason| Error::NoDevice { ordinal, reason: reason.into() })?;
        // SAFETY: these calls only fill in their first argument.
        unsafe {
            let count = get!(table, cuDeviceGetCount())?;
            if ordinal >= count as usize {
                return Err(Error::NoDevice {
                    ordinal,
                    reason: format!("the driver finds {count}"),
                });
            }
            let device = get!(table, cuDeviceGet(ordinal as c_int))?;
            Ok(Self { table, device, context: get!(table, cuDevicePrimaryCtxRetain(device))? })
        }
    }

    /// The number of GPUs.
    #[cfg(feature = "mpi")]
    pub(crate) fn count() -> Result<usize> {
        let Ok(table) = Table::get()? else { return Ok(0) };
        // SAFETY: the call only fills in its argument.
        unsafe { get!(table, cuDeviceGetCount()).map(|count| count as usize) }
    }

    /// The number of the GPU that has this address.
    pub(crate) fn ordinal_of(address: usize) -> Result<usize> {
        let table = Table::get()?
            .map_err(|reason| Error::NoDevice { ordinal: 0, reason: reason.into() })?;
        let attribute = sys::CUpointer_attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL;
        // SAFETY: the call only fills in its first argument, and does not follow the address.
        unsafe {
            get!(table, cuPointerGetAttribute(attribute, address)).map(|ordinal| ordinal as usize)
        }
    }

    /// The driver's CUDA version, as in 12050 for 12.5.
    pub(crate) fn version(&self) -> Result<usize> {
        // SAFETY: the call only fills in its argument.
        unsafe { get!(self.table, cuDriverGetVersion()).map(|version| version as usize) }
    }

    pub(super) fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the length leaves the last byte zero.
        unsafe { call!(self.table, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device))? };
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    pub(super) fn attribute(&self, attribute: sys::CUdevice_attribute) -> Result<usize> {
        // SAFETY: the call only fills in its first argument.
        unsafe {
            get!(self.table, cuDeviceGetAttribute(attribute, self.device))
                .map(|value| value as usize)
        }
    }
}

methods! {
    table;
    [] fn new_stream() -> RawStream = get!(table, cuStreamCreate(sys::CUstream_flags::CU_STREAM_NON_BLOCKING as c_uint));
    [unsafe] fn destroy_stream(stream: RawStream) -> () = call!(table, cuStreamDestroy_v2(stream));
    [unsafe] fn call_back(stream: RawStream, function: Callback, data: *const c_void) -> () = call!(table, cuLaunchHostFunc(stream, function, data));
    [] fn new_event() -> RawEvent = get!(table, cuEventCreate(sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as c_uint));
    [] fn new_timed_event() -> RawEvent = get!(table, cuEventCreate(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC as c_uint));
    [] fn wait_for_event(event: RawEvent) -> () = call!(table, cuEventSynchronize(event));
    [] fn has_happened(event: RawEvent) -> bool = match (table.cuEventQuery)(event) {
        NOT_READY => Ok(false),
        code => table.check("cuEventQuery", code).map(|()| true),
    };
    [] fn milliseconds(start: RawEvent, end: RawEvent) -> f32 = get!(table, cuEventElapsedTime(start, end));
    [unsafe] fn destroy_event(event: RawEvent) -> () = call!(table, cuEventDestroy_v2(event));
    [] fn synchronize(stream: RawStream) -> () = call!(table, cuStreamSynchronize(stream));
    [] fn is_idle(stream: RawStream) -> bool = Ok((table.cuStreamQuery)(stream) == 0);
    [] fn stack_bytes() -> usize = get!(table, cuCtxGetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE));
    [] fn set_stack_bytes(bytes: usize) -> () = call!(table, cuCtxSetLimit(sys::CUlimit::CU_LIMIT_STACK_SIZE, bytes));
    [] fn function(module: Module, name: &CStr) -> Function = get!(table, cuModuleGetFunction(module, name.as_ptr()));
    [] fn property(function: Function, property: Property) -> usize = get!(table, cuFuncGetAttribute(property, function)).map(|value| value as usize);
    [] fn set_property(function: Function, property: Property, value: usize) -> () = call!(table, cuFuncSetAttribute(function, property, value as c_int));
    [unsafe] fn unload(module: Module) -> () = call!(table, cuModuleUnload(module));
    [] fn blocks_per_sm(function: Function, threads: usize, shared_bytes: usize) -> c_int =
        get!(table, cuOccupancyMaxActiveBlocksPerMultiprocessor(function, threads as c_int, shared_bytes));
}

impl Current {
    /// Loads PTX or a cubin. An error has the driver's log.
    pub(crate) fn load_module(&self, image: &[u8]) -> Result<Module> {
        let image = [image, &[0]].concat();
        let mut log = [0u8; 4096];
        let options = [
            sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER,
            sys::CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
        ];
        let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len() - 1)];
        // SAFETY: the image is whole and ends in a zero, and the log's last byte stays zero.
        let mut loaded = unsafe {
            get!(
                self.driver.table,
                cuModuleLoadDataEx(image.as_ptr(), 2, options.as_ptr(), values.as_mut_ptr())
            )
        };
        if let Err(Error::Driver { message, .. }) = &mut loaded {
            *message += &format!(
                "\n{}",
                CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy()
            );
        }
        loaded
    }
}
