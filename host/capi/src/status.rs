//! Statuses, and the checks at the boundary.

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use warpiter_dynamic::{Error, Kind, Result};

/// How a call has ended. Later versions can add more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub enum warpiter_status {
    /// The call has succeeded.
    WarpiterOk = 0,
    /// An argument is null, out of range, or does not fit the others.
    WarpiterBadArgument = 1,
    /// The types of arrays, operators or a kernel's arguments do not fit.
    WarpiterBadType = 2,
    /// The call does not suit the state of a flow or a task.
    WarpiterBadState = 3,
    /// There is no such device, or it cannot do this.
    WarpiterUnsupported = 4,
    /// Memory ran out.
    WarpiterOutOfMemory = 5,
    /// A kernel could not be compiled or loaded.
    WarpiterBadKernel = 6,
    /// A task has failed.
    WarpiterTaskFailed = 7,
    /// The driver or a kernel has failed.
    WarpiterDeviceFailed = 8,
    /// The library has a fault.
    WarpiterInternalError = 9,
}
use warpiter_status::*;

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last call that failed did so. The text lasts until another fails, and is empty if none has.
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_last_error() -> *const c_char {
    LAST_ERROR.try_with(|text| text.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn warpiter_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Does a call's work, from which no panic gets out.
pub(crate) fn call(work: impl FnOnce() -> Result<()>) -> warpiter_status {
    let (status, message) = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Ok(())) => return WarpiterOk,
        Ok(Err(error)) => (status_of(error.kind()), error.to_string()),
        Err(payload) => {
            let text = payload
                .downcast_ref::<&str>()
                .copied()
                .or(payload.downcast_ref::<String>().map(|text| &**text));
            (
                WarpiterInternalError,
                format!("warpiter panicked: {}", text.unwrap_or("for no given reason")),
            )
        }
    };
    let _ = LAST_ERROR.try_with(|text| {
        text.replace(CString::new(message.replace('\0', " ")).unwrap_or_default())
    });
    status
}

fn status_of(kind: Kind) -> warpiter_status {
    match kind {
        Kind::Value | Kind::Overflow => WarpiterBadArgument,
        Kind::Type => WarpiterBadType,
        Kind::State => WarpiterBadState,
        Kind::Unsupported => WarpiterUnsupported,
        Kind::OutOfMemory => WarpiterOutOfMemory,
        Kind::Compile => WarpiterBadKernel,
        Kind::Task => WarpiterTaskFailed,
        _ => WarpiterDeviceFailed,
    }
}

pub(crate) fn bad(message: String) -> Error {
    Error::Refused(Kind::Value, message)
}

/// What a pointer argument points to, or the error that names it.
macro_rules! given {
    ($name:ident) => {
        $name.ok_or_else(|| {
            $crate::status::bad(concat!("`", stringify!($name), "` is null").into())
        })?
    };
}
pub(crate) use given;

/// Does a call that gives a value.
pub(crate) unsafe fn answer<T>(to: *mut T, work: impl FnOnce() -> Result<T>) -> warpiter_status {
    // SAFETY: `to` is not null here, and the header requires it to be writable.
    call(|| require_space(to, 1).and_then(|()| work()).map(|value| unsafe { to.write(value) }))
}

/// Does a call that gives a handle.
pub(crate) unsafe fn make<T>(to: *mut *mut T, work: impl FnOnce() -> Result<T>) -> warpiter_status {
    // SAFETY: `to` is not null here, and the header requires it to be writable.
    unsafe {
        clear(to, 1);
        answer(to, || work().map(handle))
    }
}

pub(crate) fn handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    let _ = catch_unwind(AssertUnwindSafe(|| drop(handle)));
}

/// Checks the pointer through which so many results go.
pub(crate) fn require_space<T>(to: *mut T, count: usize) -> Result<()> {
    if to.is_null() && count > 0 {
        Err(bad("the pointer for a result is null".into()))
    } else {
        Ok(())
    }
}

/// Sets so many handles to null, if there is room for them.
pub(crate) unsafe fn clear<T>(to: *mut *mut T, count: usize) {
    if !to.is_null() {
        // SAFETY: `to` is not null here, and the header requires it to be writable.
        unsafe { to.write_bytes(0, count) }
    }
}

pub(crate) unsafe fn list<'a, T>(name: &str, first: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(bad(format!("`{name}` is null"))),
        _ if std::alloc::Layout::array::<T>(count).is_err() => {
            Err(bad(format!("`{name}` cannot have {count} items")))
        }
        // SAFETY: the caller gives so many.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// A list with an item for each axis. Its length is checked before any is read.
pub(crate) unsafe fn axes<'a, T>(name: &str, first: *const T, rank: usize) -> Result<&'a [T]> {
    if rank > warpiter::Layout::MAX_RANK {
        return Err(warpiter::Error::RankTooLarge { rank }.into());
    }
    // SAFETY: the header requires the pointer to have that many items, and `list` refuses null.
    unsafe { list(name, first, rank) }
}

pub(crate) unsafe fn text(name: &str, first: *const c_char) -> Result<String> {
    // SAFETY: the caller gives a string that ends.
    unsafe { list(name, first, 1).map(|_| CStr::from_ptr(first).to_string_lossy().into_owned()) }
}

/// Frees a text that a call has given.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn warpiter_text_free(text: *mut c_char) {
    if !text.is_null() {
        // SAFETY: `make_text` made it.
        drop(unsafe { CString::from_raw(text) });
    }
}

/// Does a call that gives a text.
pub(crate) unsafe fn make_text(
    to: *mut *mut c_char,
    work: impl FnOnce() -> Result<String>,
) -> warpiter_status {
    // SAFETY: `to` is not null here, and the header requires it to be writable.
    unsafe {
        clear(to, 1);
        answer(to, || Ok(CString::new(work()?).unwrap_or_default().into_raw()))
    }
}

/// The item of a table that a number from C picks.
pub(crate) fn pick<T: Clone>(what: &str, all: &[T], number: u32) -> Result<T> {
    all.get(number as usize).cloned().ok_or_else(|| bad(format!("there is no {what} {number}")))
}

#[test]
fn a_panic_is_a_status() {
    assert_eq!(call(|| panic!("at {}", 1)), WarpiterInternalError);
    // SAFETY: the pointer is to this thread's last error, which stays until the next call.
    assert_eq!(unsafe { CStr::from_ptr(warpiter_last_error()) }, c"warpiter panicked: at 1");
}
