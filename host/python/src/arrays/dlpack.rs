//! DLPack: capsules with and without a version, and the exchange table, which is far quicker.

use super::{Imported, LEGACY};
use crate::drops::Release;
use crate::dtypes::{self, FLOAT8};
use crate::error::{Raise, unknown_type};
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use pyo3::{ffi, intern};
use std::ffi::{CStr, c_int, c_void};
use std::ptr::null_mut;
use std::sync::Arc;
use warpiter::Device;
use warpiter::bindings::Streams;
use warpiter_dynamic::{Array, DType, Owner, Strides};

const CPU: i32 = 1;
const CUDA: i32 = 2;
const PINNED: i32 = 3;
const MANAGED: i32 = 13;
const READ_ONLY: u64 = 1;
const COPIED: u64 = 2;
const VERSION: [u32; 2] = [1, 0];
/// For each type code from 0, the letter of its kind.
const LETTERS: [Option<char>; 7] =
    [Some('i'), Some('u'), Some('f'), None, None, Some('c'), Some('b')];
const BFLOAT: u8 = 4;
const FIRST_FLOAT8: u8 = 7;

#[repr(C)]
struct Tensor {
    data: *mut u8,
    device: [i32; 2],
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *mut i64,
    strides: *mut i64,
    byte_offset: u64,
}

type Deleter<T> = Option<unsafe extern "C" fn(*mut T)>;

#[repr(C)]
struct Plain {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Deleter<Self>,
}

#[repr(C)]
struct Versioned {
    version: [u32; 2],
    context: *mut c_void,
    deleter: Deleter<Self>,
    flags: u64,
    tensor: Tensor,
}

#[repr(C)]
struct Exchange {
    version: [u32; 2],
    previous: *const Self,
    allocator: *const c_void,
    export: unsafe extern "C" fn(*mut ffi::PyObject, *mut *mut Versioned) -> c_int,
    import: *const c_void,
    borrow: *const c_void,
    current_stream: unsafe extern "C" fn(i32, i32, *mut *mut c_void) -> c_int,
}

/// What a capsule has.
trait Managed: Sized + 'static {
    /// The capsule's name, before and after the capsule has been used.
    const NAMES: [&CStr; 2];

    fn new(tensor: Tensor, flags: u64, context: *mut c_void) -> Self;
    fn manager(&self) -> (*mut c_void, Deleter<Self>);
    /// The tensor and its flags, unless its version is unknown.
    fn tensor(&self) -> Option<(&Tensor, u64)>;
}

impl Managed for Plain {
    const NAMES: [&CStr; 2] = [c"dltensor", c"used_dltensor"];

    fn new(tensor: Tensor, _: u64, context: *mut c_void) -> Self {
        Self { tensor, context, deleter: Some(delete) }
    }

    fn manager(&self) -> (*mut c_void, Deleter<Self>) {
        (self.context, self.deleter)
    }

    fn tensor(&self) -> Option<(&Tensor, u64)> {
        Some((&self.tensor, 0))
    }
}

impl Managed for Versioned {
    const NAMES: [&CStr; 2] = [c"dltensor_versioned", c"used_dltensor_versioned"];

    fn new(tensor: Tensor, flags: u64, context: *mut c_void) -> Self {
        Self { version: VERSION, context, deleter: Some(delete), flags, tensor }
    }

    fn manager(&self) -> (*mut c_void, Deleter<Self>) {
        (self.context, self.deleter)
    }

    fn tensor(&self) -> Option<(&Tensor, u64)> {
        (self.version[0] == VERSION[0]).then_some((&self.tensor, self.flags))
    }
}

/// # Safety
/// `managed` points to a valid tensor, which this function takes over.
unsafe fn take<M: Managed>(managed: *mut M) -> PyResult<Array> {
    // SAFETY: the caller hands over a valid tensor, which stays valid until `owner` calls its deleter.
    unsafe {
        let owner: Owner = Arc::new(Release(move || {
            (*managed).manager().1.into_iter().for_each(|deleter| deleter(managed))
        }));
        let (tensor, flags) = (*managed)
            .tensor()
            .ok_or_else(|| PyBufferError::new_err("this version of DLPack is not supported"))?;
        let device = match tensor.device {
            [CPU | PINNED, _] => Device::cpu(),
            [CUDA | MANAGED, ordinal] => Device::cuda(ordinal as usize).raise()?,
            [kind, _] => {
                return Err(PyBufferError::new_err(format!(
                    "DLPack's device type {kind} is not supported"
                )));
            }
        };
        let dtype = match (tensor.code, tensor.bits, tensor.lanes) {
            (BFLOAT, 16, 1) => Some(DType::Bf16),
            (code @ FIRST_FLOAT8.., 8, 1) => {
                FLOAT8.get(usize::from(code - FIRST_FLOAT8)).and_then(|name| dtypes::named(name))
            }
            (code, bits, 1) if bits % 8 == 0 => LETTERS
                .get(usize::from(code))
                .and_then(|&letter| DType::of(letter?, usize::from(bits / 8))),
            _ => None,
        };
        let dtype = dtype.ok_or_else(|| {
            unknown_type(&format!("{} of {} bits in DLPack", tensor.code, tensor.bits))
        })?;
        let rank = usize::try_from(tensor.rank).unwrap_or(0);
        let shape = if rank == 0 {
            &[]
        } else {
            std::slice::from_raw_parts(tensor.shape.cast::<usize>(), rank)
        };
        let strides = if rank == 0 || tensor.strides.is_null() {
            Strides::Dense
        } else {
            Strides::Items(std::slice::from_raw_parts(tensor.strides.cast(), rank))
        };
        let origin = tensor.data.wrapping_add(tensor.byte_offset as usize);
        let is_writable = flags & (READ_ONLY | COPIED) == 0;
        Array::foreign((&device, origin), dtype, (shape, strides), is_writable, Some(owner)).raise()
    }
}

/// What a capsule has, if it has this name.
fn contents<T>(capsule: *mut ffi::PyObject, name: &CStr) -> Option<*mut T> {
    // SAFETY: callers have an object and the GIL. The first call takes any object, and raises nothing.
    unsafe {
        (ffi::PyCapsule_IsValid(capsule, name.as_ptr()) != 0)
            .then(|| ffi::PyCapsule_GetPointer(capsule, name.as_ptr()).cast())
    }
}

fn take_from<M: Managed>(capsule: &Bound<'_, PyAny>) -> Option<PyResult<Array>> {
    // SAFETY: a capsule of that name has a tensor, which renaming makes ours.
    contents::<M>(capsule.as_ptr(), M::NAMES[0]).map(|managed| unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), M::NAMES[1].as_ptr());
        take(managed)
    })
}

/// Takes over the tensor in a capsule.
pub(super) fn take_capsule(capsule: &Bound<'_, PyAny>) -> PyResult<Array> {
    let array = take_from::<Versioned>(capsule).or_else(|| take_from::<Plain>(capsule));
    array.ok_or_else(|| PyBufferError::new_err("__dlpack__ gave no capsule with a tensor"))?
}

/// A type's exchange table, which lasts for ever.
#[derive(Clone, Copy)]
pub(super) struct Table(&'static Exchange);

// SAFETY: a table never changes.
unsafe impl Send for Table {}

impl Table {
    pub(super) fn of(class: &Bound<'_, PyType>) -> PyResult<Option<Self>> {
        let capsule = class.getattr_opt(intern!(class.py(), "__dlpack_c_exchange_api__"))?;
        let table = capsule
            .and_then(|capsule| contents::<Exchange>(capsule.as_ptr(), c"dlpack_exchange_api"));
        // SAFETY: a capsule of that name has a table, which starts with its version.
        Ok(unsafe {
            table.filter(|&table| (*table).version[0] == VERSION[0]).map(|table| Self(&*table))
        })
    }

    /// The object has the table's type.
    pub(super) fn import<'py>(self, object: &Bound<'py, PyAny>) -> PyResult<Imported<'py>> {
        let (py, mut managed, mut stream) = (object.py(), null_mut(), null_mut());
        // SAFETY: the table's functions need the GIL, which `object` vouches for, and raise if they fail.
        unsafe {
            if (self.0.export)(object.as_ptr(), &mut managed) != 0 {
                return Err(PyErr::fetch(py));
            }
            let array = take(managed)?;
            let gpu = Streams::ordinal(&array.device());
            if gpu.is_some_and(|gpu| (self.0.current_stream)(CUDA, gpu as i32, &mut stream) != 0) {
                return Err(PyErr::fetch(py));
            }
            Ok(Imported::new(array, gpu.map(|_| stream.expose_provenance())))
        }
    }
}

/// By `__dlpack__`, which has the producer put a stream of our choice behind its own.
pub(super) fn import<'py>(
    object: &Bound<'py, PyAny>,
    consumer: Option<usize>,
) -> PyResult<Imported<'py>> {
    let (py, (kind, _)) =
        (object.py(), object.call_method0("__dlpack_device__")?.extract::<(i32, i32)>()?);
    let options = PyDict::new(py);
    let producer = matches!(kind, CUDA | MANAGED).then(|| consumer.unwrap_or(0).max(LEGACY));
    producer.map_or(Ok(()), |stream| options.set_item("stream", stream))?;
    options.set_item("max_version", (VERSION[0], VERSION[1]))?;
    let capsule = match object.call_method("__dlpack__", (), Some(&options)) {
        Err(error) if error.is_instance_of::<PyTypeError>(py) => options
            .del_item("max_version")
            .and_then(|()| object.call_method("__dlpack__", (), Some(&options))),
        capsule => capsule,
    }?;
    Ok(Imported::new(take_capsule(&capsule)?, producer))
}

/// DLPack's type of device, and its number.
pub(crate) fn device_of(array: &Array) -> (i32, i32) {
    Streams::ordinal(&array.device()).map_or((CPU, 0), |ordinal| (CUDA, ordinal as i32))
}

/// The shape and strides of a tensor of ours, and what keeps its memory.
type Context = (Vec<i64>, Owner);

unsafe extern "C" fn delete<M: Managed>(managed: *mut M) {
    // SAFETY: `capsule` made both boxes, and a deleter is called once.
    drop(unsafe { Box::from_raw(Box::from_raw(managed).manager().0.cast::<Context>()) });
}

unsafe extern "C" fn delete_if_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: no consumer has taken it.
    contents::<M>(capsule, M::NAMES[0]).into_iter().for_each(|managed| unsafe { delete(managed) });
}

fn capsule<M: Managed>(
    py: Python<'_>,
    tensor: Tensor,
    flags: u64,
    context: Context,
) -> PyResult<Bound<'_, PyAny>> {
    let managed =
        Box::into_raw(Box::new(M::new(tensor, flags, Box::into_raw(Box::new(context)).cast())));
    // SAFETY: the name is static, and the capsule or its consumer deletes the tensor.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(managed.cast(), M::NAMES[0].as_ptr(), Some(delete_if_unused::<M>)),
        )
    }
}

/// A capsule for an array, which `exporter` keeps.
pub(crate) fn export<'py>(
    exporter: &Bound<'py, PyAny>,
    array: &Array,
    is_versioned: bool,
    is_copied: bool,
) -> PyResult<Bound<'py, PyAny>> {
    let (dtype, rank, (kind, ordinal)) = (array.dtype(), array.shape().len(), device_of(array));
    if array
        .shape()
        .iter()
        .zip(array.byte_strides())
        .any(|(&extent, stride)| extent > 1 && stride % dtype.bytes() as isize != 0)
    {
        return Err(PyBufferError::new_err("DLPack needs strides that are whole items"));
    } else if !is_versioned && !array.is_writable() {
        return Err(PyBufferError::new_err(
            "this view is read-only, which only DLPack 1.0 or later can say",
        ));
    }
    let strides = array.byte_strides().map(|stride| stride as i64 / dtype.bytes() as i64);
    let mut axes: Vec<_> =
        array.shape().iter().map(|&extent| extent as i64).chain(strides).collect();
    let code = match dtype.letter() {
        Some(letter) => LETTERS.iter().position(|&own| own == Some(letter)),
        None if dtype == DType::Bf16 => Some(BFLOAT.into()),
        None => FLOAT8
            .iter()
            .position(|&name| name == dtype.name())
            .map(|k| k + usize::from(FIRST_FLOAT8)),
    };
    let code = code.ok_or_else(|| PyBufferError::new_err(format!("DLPack has no type {dtype}")))?;
    let tensor = Tensor {
        data: if array.is_empty() { null_mut() } else { array.origin() },
        device: [kind, ordinal],
        rank: rank as i32,
        code: code as u8,
        bits: 8 * dtype.bytes() as u8,
        lanes: 1,
        shape: axes.as_mut_ptr(),
        strides: axes.as_mut_ptr().wrapping_add(rank),
        byte_offset: 0,
    };
    let (flags, mut kept) = (
        u64::from(!array.is_writable()) * READ_ONLY + u64::from(is_copied) * COPIED,
        Some(exporter.clone().unbind()),
    );
    let make = if is_versioned { capsule::<Versioned> } else { capsule::<Plain> };
    make(exporter.py(), tensor, flags, (axes, Arc::new(Release(move || drop(kept.take())))))
}
