//! NCCL's entry points.
//!
//! cudarc's bindings do not look for `libnccl.so.2`, which is the only name that NCCL's wheel and its runtime package have.
//! Their feature would also clash with a program's own choice of NCCL's version.

use crate::cuda::RawStream;
use crate::error::Result;
use crate::world::engine::refusal;
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

const LIBRARY: &str = "libnccl.so.2";
pub(super) const IN_PROGRESS: c_int = 7;
pub(super) const BYTE: c_int = 1;
pub(super) const U64: c_int = 5;
pub(super) const SUM: c_int = 0;

/// An `ncclComm_t`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub(super) struct Handle(pub(super) *mut c_void);

// SAFETY: NCCL lets any one thread at a time use a communicator.
unsafe impl Send for Handle {}

/// What ranks find each other by. One rank makes it, and the program brings its bytes to the others.
///
/// The bytes are those of an `ncclUniqueId`, and serve for one communicator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct NcclId(pub [u8; 128]);

impl NcclId {
    /// Makes an id, at which this process then listens.
    ///
    /// # Errors
    /// [`BadCommunicator`](crate::Error::BadCommunicator) if NCCL cannot be loaded, or fails.
    pub fn new() -> Result<Self> {
        let (nccl, mut id) = (Nccl::get()?, Self([0; 128]));
        // SAFETY: the call only fills in its argument.
        nccl.check(unsafe { (nccl.ncclGetUniqueId)(&mut id) }).map_err(refusal).map(|()| id)
    }
}

/// An `ncclConfig_t` of version 2.18, which later versions take too.
#[repr(C)]
pub(super) struct Config {
    size: usize,
    magic: c_uint,
    version: c_uint,
    is_blocking: c_int,
    blocks: [c_int; 3],
    network: *const c_char,
    others: [c_int; 2],
}

impl Config {
    /// A communicator whose calls return at once. Only such a one can be given up while it connects.
    pub(super) fn nonblocking() -> Self {
        const UNSET: c_int = c_int::MIN;
        Self {
            size: size_of::<Self>(),
            magic: 0xcafe_beef,
            version: 21_800,
            is_blocking: 0,
            blocks: [UNSET; 3],
            network: std::ptr::null(),
            others: [UNSET; 2],
        }
    }
}

macro_rules! entry_points {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        #[expect(non_snake_case)]
        pub(super) struct Nccl {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            _library: Library,
        }

        impl Nccl {
            /// # Safety
            /// The library is NCCL.
            unsafe fn load(library: Library) -> Result<Self> {
                let too_old = |_| refusal("NCCL is older than 2.18");
                // SAFETY: the signatures are those of `nccl.h`, and the table keeps the library loaded.
                unsafe { Ok(Self { $($name: *library.get(stringify!($name).as_bytes()).map_err(too_old)?,)* _library: library }) }
            }
        }
    };
}
entry_points! {
    ncclGetUniqueId(*mut NcclId) -> c_int;
    ncclGetErrorString(c_int) -> *const c_char;
    ncclGetLastError(Handle) -> *const c_char;
    ncclCommInitRankConfig(*mut Handle, c_int, NcclId, c_int, *mut Config) -> c_int;
    ncclCommSplit(Handle, c_int, c_int, *mut Handle, *mut Config) -> c_int;
    ncclCommGetAsyncError(Handle, *mut c_int) -> c_int;
    ncclCommCount(Handle, *mut c_int) -> c_int;
    ncclCommUserRank(Handle, *mut c_int) -> c_int;
    ncclCommCuDevice(Handle, *mut c_int) -> c_int;
    ncclCommFinalize(Handle) -> c_int;
    ncclCommDestroy(Handle) -> c_int;
    ncclCommAbort(Handle) -> c_int;
    ncclGroupStart() -> c_int;
    ncclGroupEnd() -> c_int;
    ncclAllGather(*const u8, *mut u8, usize, c_int, Handle, RawStream) -> c_int;
    ncclAllReduce(*const usize, *mut usize, usize, c_int, c_int, Handle, RawStream) -> c_int;
    ncclSend(*const u8, usize, c_int, c_int, Handle, RawStream) -> c_int;
    ncclRecv(*mut u8, usize, c_int, c_int, Handle, RawStream) -> c_int;
}

impl Nccl {
    /// The library. If the process has loaded NCCL already, as PyTorch does, it is that one.
    pub(super) fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Nccl> = OnceLock::new();
        if let Some(nccl) = LOADED.get() {
            return Ok(nccl);
        }
        let missing =
            |_| refusal(format!("GPUs need NCCL, and {LIBRARY} is not on the library path"));
        // SAFETY: the library of that name is NCCL.
        let nccl = unsafe { Self::load(Library::new(LIBRARY).map_err(missing)?)? };
        Ok(LOADED.get_or_init(|| nccl))
    }

    /// Turns a code into NCCL's words for it, unless the call has succeeded or is still under way.
    pub(super) fn check(&self, code: c_int) -> Result<(), String> {
        if code == 0 || code == IN_PROGRESS {
            return Ok(());
        }
        // SAFETY: both calls give static strings, and the second ignores its argument.
        let [kind, detail] = unsafe {
            [(self.ncclGetErrorString)(code), (self.ncclGetLastError)(Handle(std::ptr::null_mut()))]
                .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        Err(format!("NCCL: {kind}: {detail}"))
    }

    /// Whether the communicator's last call has ended.
    ///
    /// # Safety
    /// The communicator is alive, and no other thread is using it.
    pub(super) unsafe fn is_ready(&self, handle: Handle) -> Result<bool, String> {
        let mut state = 0;
        // SAFETY: the call only fills in its last argument.
        self.check(unsafe { (self.ncclCommGetAsyncError)(handle, &mut state) })?;
        self.check(state).map(|()| state == 0)
    }
}
