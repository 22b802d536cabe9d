//! The calls that put a kernel or an event on a stream, and that ask about a stream or a kernel's parameters.

use super::{Current, Driver, Function, RawEvent, RawStream, refuse_in_callback};
use crate::error::{Error, Result};
use crate::launch::Launch;
use cudarc::driver::sys;
use smallvec::SmallVec;
use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const INVALID_VALUE: u32 = 1;
const INVALID_CONTEXT: u32 = 201;
const INVALID_HANDLE: u32 = 400;
/// The legacy stream was used while a blocking stream was being captured.
const CAPTURE_IMPLICIT: u32 = 906;

impl RawStream {
    /// `CU_STREAM_PER_THREAD`, which is another stream on each thread. It and the handles below it are the current context's.
    pub(crate) const PER_THREAD: Self = Self(without_provenance_mut(2));

    /// Whether this is the legacy default stream, which is never destroyed.
    pub(crate) fn is_legacy(self) -> bool {
        self.0 < Self::PER_THREAD.0
    }
}

/// `CUlaunchAttribute`, for values of up to three words.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(super) struct Attribute {
    pub(super) id: [c_uint; 2],
    pub(super) value: [c_uint; 16],
}

impl Attribute {
    fn new(id: sys::CUlaunchAttributeID, words: [usize; 3]) -> Self {
        const { assert!(size_of::<Self>() == size_of::<sys::CUlaunchAttribute>()) };
        Self {
            id: [id as c_uint, 0],
            value: std::array::from_fn(|k| words.get(k).map_or(0, |&word| word as c_uint)),
        }
    }

    pub(super) fn all_of(launch: &Launch) -> SmallVec<[Self; 2]> {
        use sys::CUlaunchAttributeID::*;
        let cooperative =
            launch.is_cooperative.then(|| Self::new(CU_LAUNCH_ATTRIBUTE_COOPERATIVE, [1, 0, 0]));
        let cluster =
            launch.cluster.map(|size| Self::new(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, size));
        cooperative.into_iter().chain(cluster).collect()
    }
}

impl Launch {
    /// The grid and the block.
    pub(super) fn dimensions(&self) -> ([c_uint; 3], [c_uint; 3]) {
        (self.grid.map(|size| size as c_uint), self.block.map(|size| size as c_uint))
    }

    /// The driver's form of the launch, which points into `attributes`.
    fn config(&self, stream: RawStream, attributes: &mut [Attribute]) -> sys::CUlaunchConfig {
        let ([gx, gy, gz], [bx, by, bz]) = self.dimensions();
        sys::CUlaunchConfig {
            gridDimX: gx,
            gridDimY: gy,
            gridDimZ: gz,
            blockDimX: bx,
            blockDimY: by,
            blockDimZ: bz,
            sharedMemBytes: self.shared_bytes as c_uint,
            hStream: stream.0.cast(),
            attrs: attributes.as_mut_ptr().cast(),
            numAttrs: attributes.len() as c_uint,
        }
    }
}

/// A launch's `extra` list. The keys are `CU_LAUNCH_PARAM_BUFFER_POINTER`, `_BUFFER_SIZE` and `_END`.
pub(super) fn packed(first: *const u8, len: *mut usize) -> [*mut c_void; 5] {
    [
        without_provenance_mut(1),
        first.cast_mut().cast(),
        without_provenance_mut(2),
        len.cast(),
        null_mut(),
    ]
}

impl Driver {
    #[inline]
    unsafe fn launch_here(
        &self,
        function: Function,
        launch: &Launch,
        stream: RawStream,
        (first, mut len): (*const u8, usize),
    ) -> Result<()> {
        let (([gx, gy, gz], [bx, by, bz]), mut packed) =
            (launch.dimensions(), packed(first, &raw mut len));
        let (extra, shared) =
            (if len > 0 { packed.as_mut_ptr() } else { null_mut() }, launch.shared_bytes as c_uint);
        if launch.cluster.is_none() && !launch.is_cooperative {
            let plain = self.table.cuLaunchKernel;
            // SAFETY: the caller guarantees that the kernel is safe to run with these parameters, within the
            // device's limits.
            let code = unsafe {
                plain(function, gx, gy, gz, bx, by, bz, shared, stream, null_mut(), extra)
            };
            return self.table.check("cuLaunchKernel", code);
        }
        // SAFETY: the caller guarantees that the kernel is safe to run with these parameters, within the
        // device's limits.
        unsafe { self.launch_with_attributes(function, launch, stream, extra) }
    }

    #[cold]
    unsafe fn launch_with_attributes(
        &self,
        function: Function,
        launch: &Launch,
        stream: RawStream,
        extra: *mut *mut c_void,
    ) -> Result<()> {
        let mut attributes = Attribute::all_of(launch);
        let config = launch.config(stream, &mut attributes);
        // SAFETY: the caller guarantees that the kernel is safe to run, and the attributes have the driver's
        // layout.
        unsafe { call!(self.table, cuLaunchKernelEx(&config, function, null_mut(), extra)) }
    }

    /// Launches a kernel, given the address and the size of its packed parameters.
    ///
    /// # Safety
    /// The kernel is safe to run so, and the launch is within the device's limits.
    #[inline]
    pub(crate) unsafe fn launch(
        &self,
        function: Function,
        launch: &Launch,
        stream: RawStream,
        parameters: (*const u8, usize),
    ) -> Result<()> {
        static NEEDS_CONTEXT: AtomicBool = AtomicBool::new(false);
        // SAFETY: the caller guarantees that the kernel is safe to run with these parameters, within the
        // device's limits.
        self.on_stream(stream, &NEEDS_CONTEXT, || unsafe {
            self.launch_here(function, launch, stream, parameters)
        })
    }

    pub(crate) fn record(&self, event: RawEvent, stream: RawStream) -> Result<()> {
        static NEEDS_CONTEXT: AtomicBool = AtomicBool::new(false);
        refuse_in_callback()?;
        // SAFETY: a handle is destroyed only by its one owner.
        self.on_stream(stream, &NEEDS_CONTEXT, || unsafe {
            call!(self.table, cuEventRecord(event, stream))
        })
    }

    pub(crate) fn make_stream_wait(&self, stream: RawStream, event: RawEvent) -> Result<()> {
        static NEEDS_CONTEXT: AtomicBool = AtomicBool::new(false);
        refuse_in_callback()?;
        // SAFETY: the owners of the stream and the event keep them alive during the call.
        self.on_stream(stream, &NEEDS_CONTEXT, || unsafe {
            call!(self.table, cuStreamWaitEvent(stream, event, 0))
        })
    }

    /// The number of the capture that a stream is in, if it is in one. Asking invalidates no capture.
    #[inline]
    pub(crate) fn capture_id(&self, stream: RawStream) -> Result<Option<u64>> {
        static NEEDS_CONTEXT: AtomicBool = AtomicBool::new(false);
        refuse_in_callback()?;
        // SAFETY: the calls only fill in the arguments that are not null.
        let ask = || unsafe {
            let (mut status, mut id) = (0, 0);
            call!(self.table, cuStreamIsCapturing(stream, &mut status))?;
            if status == 0 {
                return Ok(None);
            }
            let (graph, nodes, count) = (null_mut(), null_mut(), null_mut());
            call!(
                self.table,
                cuStreamGetCaptureInfo_v2(stream, &mut status, &mut id, graph, nodes, count)
            )?;
            Ok(Some(id))
        };
        self.on_stream(stream, &NEEDS_CONTEXT, ask).map_err(|error| match error {
            Error::Driver { code: CAPTURE_IMPLICIT, .. } => Error::NotRecordable {
                what: "work on the default stream",
                whole: "the capture of a blocking stream",
            },
            other => other,
        })
    }

    /// Whether an event or a wait can be put on a stream without touching any capture.
    pub(crate) fn is_live(&self, stream: RawStream) -> Result<bool> {
        match self.capture_id(stream) {
            Err(Error::NotRecordable { .. }) => Ok(false),
            id => id.map(|id| id.is_none()),
        }
    }

    /// A number that no other stream has had or will have, unlike a handle. Asking invalidates the stream's
    /// capture.
    pub(crate) fn stream_id(&self, stream: RawStream) -> Result<u64> {
        static NEEDS_CONTEXT: AtomicBool = AtomicBool::new(false);
        self.on_stream(stream, &NEEDS_CONTEXT, || {
            let mut id = 0;
            // SAFETY: the call only fills in its last argument.
            unsafe { call!(self.table, cuStreamGetId(stream, &mut id)).map(|()| id) }
        })
    }

    /// Makes a call that has no effect if it is refused. A driver that takes the context from the stream is not made to
    /// switch to it, which would add a tenth to a launch's time and more to an event's.
    #[inline]
    fn on_stream<R>(
        &self,
        stream: RawStream,
        needs_context: &AtomicBool,
        call: impl Fn() -> Result<R>,
    ) -> Result<R> {
        if stream.0 > RawStream::PER_THREAD.0 && !needs_context.load(Relaxed) {
            match call() {
                Err(Error::Driver { code: INVALID_CONTEXT | INVALID_HANDLE, .. }) => {
                    needs_context.store(true, Relaxed)
                }
                outcome => return outcome,
            }
        }
        let _current = self.enter()?;
        call()
    }
}

impl Current {
    /// The most blocks that a cluster of this launch can have.
    pub(crate) fn largest_cluster(&self, function: Function, launch: &Launch) -> Result<usize> {
        let config = launch.config(RawStream::PER_THREAD, &mut []);
        // SAFETY: the call only fills in its first argument, and the configuration has no attributes.
        unsafe {
            get!(self.driver.table, cuOccupancyMaxPotentialClusterSize(function, &config))
                .map(|size: c_int| size as usize)
        }
    }

    /// The bytes of each of a kernel's parameters, when they are packed.
    pub(crate) fn parameters(&self, function: Function) -> Result<Vec<Range<usize>>> {
        // SAFETY: the function has the signature that the driver's header gives, and it only fills in its last
        // two arguments.
        unsafe {
            let ask = newer!(
                self.driver.table,
                "foreign kernels, and cooperative ones in graphs,",
                "12.4",
                cuFuncGetParamInfo(Function, usize, *mut usize, *mut usize)
            )?;
            let mut all = Vec::new();
            loop {
                let (mut offset, mut size) = (0, 0);
                match ask(function, all.len(), &mut offset, &mut size) {
                    INVALID_VALUE => return Ok(all),
                    code => self.driver.table.check("cuFuncGetParamInfo", code)?,
                }
                all.push(offset..offset + size);
            }
        }
    }
}
