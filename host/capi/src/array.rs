//! Arrays.

use crate::status::*;
use crate::{warpiter_device, warpiter_stream};
use std::ffi::c_void;
use warpiter_dynamic::{Array, Constant, DType, Result, Strides};

/// The type of an array's items.
pub type warpiter_dtype = u32;
/// A byte that is 0 or 1.
pub const WARPITER_BOOL: warpiter_dtype = 0;
/// `uint8_t`
pub const WARPITER_UINT8: warpiter_dtype = 1;
/// `uint16_t`
pub const WARPITER_UINT16: warpiter_dtype = 2;
/// `uint32_t`
pub const WARPITER_UINT32: warpiter_dtype = 3;
/// `uint64_t`
pub const WARPITER_UINT64: warpiter_dtype = 4;
/// `int8_t`
pub const WARPITER_INT8: warpiter_dtype = 5;
/// `int16_t`
pub const WARPITER_INT16: warpiter_dtype = 6;
/// `int32_t`
pub const WARPITER_INT32: warpiter_dtype = 7;
/// `int64_t`
pub const WARPITER_INT64: warpiter_dtype = 8;
/// `__half`
pub const WARPITER_FLOAT16: warpiter_dtype = 9;
/// `__nv_bfloat16`
pub const WARPITER_BFLOAT16: warpiter_dtype = 10;
/// `float`
pub const WARPITER_FLOAT32: warpiter_dtype = 11;
/// `double`
pub const WARPITER_FLOAT64: warpiter_dtype = 12;
/// Two floats.
pub const WARPITER_COMPLEX64: warpiter_dtype = 13;
/// Two doubles.
pub const WARPITER_COMPLEX128: warpiter_dtype = 14;

pub(crate) fn dtype_of(number: warpiter_dtype) -> Result<DType> {
    pick("dtype", DType::ALL, number)
}

/// The number of this type that is at `value`.
pub(crate) unsafe fn constant(name: &str, value: *const c_void, dtype: DType) -> Result<Constant> {
    // SAFETY: the header requires `value` to be null or one item of `dtype`, and `list` refuses null.
    Ok(Constant::from_bytes(unsafe { list(name, value.cast(), dtype.bytes())? }, dtype))
}

/// The most axes that an array can have.
pub const WARPITER_MAX_RANK: usize = 32;
const _: () = assert!(WARPITER_MAX_RANK == warpiter::Layout::MAX_RANK);

/// Where an array's items are.
#[derive(Debug)]
#[repr(C)]
pub struct warpiter_array_info {
    /// The item whose coordinates are all zero, on the array's device.
    pub data: *mut c_void,
    /// The type of each.
    pub dtype: warpiter_dtype,
    /// The number of axes.
    pub rank: usize,
    /// The extent of each axis.
    pub shape: [usize; WARPITER_MAX_RANK],
    /// The distance in items between neighbours along each.
    pub strides: [isize; WARPITER_MAX_RANK],
}

/// Items of one type, with a shape and strides. Jobs on one handle, and on those made from it, are ordered across streams.
#[derive(Debug)]
pub struct warpiter_array(pub(crate) Array);

/// Frees the array. Memory from warpiter_array_new goes with its last handle, after the jobs that use it. If
/// you have asked for its address, it goes after all the work on its GPU, and this call can wait for that.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_array_free(array: Option<Box<warpiter_array>>) {
    free(array)
}

/// A new array of zeros in C order, on the stream's device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_array_new(
    stream: Option<&warpiter_stream>,
    dtype: warpiter_dtype,
    rank: usize,
    shape: *const usize,
    array: *mut *mut warpiter_array,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(array, || {
            Array::new(&given!(stream).0, axes("shape", shape, rank)?, dtype_of(dtype)?, true)
                .map(warpiter_array)
        })
    }
}

/// Your own memory on a device, which must last until the jobs on it have ended. For the host's memory, give the CPU.
/// `data` is the item whose coordinates are all zero. Strides count items and can be negative or zero; null means C order.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_array_wrap(
    device: Option<&warpiter_device>,
    data: *const c_void,
    dtype: warpiter_dtype,
    rank: usize,
    shape: *const usize,
    strides: *const isize,
    is_writable: bool,
    array: *mut *mut warpiter_array,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(array, || {
            let strides = if strides.is_null() {
                Strides::Dense
            } else {
                Strides::Items(axes("strides", strides, rank)?)
            };
            let place = (&given!(device).0, data.cast_mut().cast());
            let (dtype, shape) = (dtype_of(dtype)?, axes("shape", shape, rank)?);
            Array::foreign(place, dtype, (shape, strides), is_writable, None).map(warpiter_array)
        })
    }
}

/// Makes a view of the same memory, whose axis `i` is axis `order[i]` of `array`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_array_permute(
    array: Option<&warpiter_array>,
    order: *const usize,
    permuted: *mut *mut warpiter_array,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `make` and the readers inside it refuse
    // null.
    unsafe {
        make(permuted, || {
            let array = &given!(array).0;
            array.permuted(axes("order", order, array.shape().len())?).map(warpiter_array)
        })
    }
}

/// Says where the array's items are.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_array_describe(
    array: Option<&warpiter_array>,
    info: *mut warpiter_array_info,
) -> warpiter_status {
    // SAFETY: the header requires live handles and valid pointers, and `answer` and the readers inside it
    // refuse null.
    unsafe {
        answer(info, || {
            let array = &given!(array).0;
            array.export();
            let dtype = DType::ALL.iter().take_while(|&&dtype| dtype != array.dtype()).count()
                as warpiter_dtype;
            let mut info = warpiter_array_info {
                data: array.origin().cast(),
                dtype,
                rank: array.shape().len(),
                shape: [0; _],
                strides: [0; _],
            };
            for (axis, stride) in array.byte_strides().enumerate() {
                (info.shape[axis], info.strides[axis]) =
                    (array.shape()[axis], stride / array.dtype().bytes() as isize);
            }
            Ok(info)
        })
    }
}
