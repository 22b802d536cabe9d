//! The calls that divide a GPU's multiprocessors among green contexts.

use super::{Context, Current, Driver, Green, RawStream};
use crate::error::{Error, Result};
use std::ffi::{c_int, c_uint, c_void};
use std::ptr::null_mut;

/// `CU_DEV_RESOURCE_TYPE_SM`, `CU_GREEN_CTX_DEFAULT_STREAM` and `CU_STREAM_NON_BLOCKING`.
const KIND: c_int = 1;
const DEFAULT_STREAM: c_uint = 1;
const NON_BLOCKING: c_uint = 1;

/// A `CUdevResource` of multiprocessors.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub(crate) struct Sms([c_uint; 36]);

impl Sms {
    const NONE: Self = Self([0; 36]);

    pub(crate) fn count(&self) -> usize {
        self.0[24] as usize
    }
}

macro_rules! green {
    ($table:expr, $name:ident($($type:ty = $argument:expr),*)) => {
        $table.check(stringify!($name), newer!($table, "green places", "12.5", $name($($type),*))?($($argument),*))
    };
}

impl Current {
    /// Up to `most` disjoint groups, each of at least `least` multiprocessors.
    pub(crate) fn split(&self, most: usize, least: usize) -> Result<Vec<Sms>> {
        let Driver { table, device, .. } = self.driver;
        let (mut all, mut groups, mut count) = (Sms::NONE, vec![Sms::NONE; most], most as c_uint);
        // SAFETY: the calls fill in no more groups than they are told of.
        unsafe {
            green!(table, cuDeviceGetDevResource(c_int = device, *mut Sms = &mut all, c_int = KIND))?;
            green!(
                table,
                cuDevSmResourceSplitByCount(
                    *mut Sms = groups.as_mut_ptr(),
                    *mut c_uint = &mut count,
                    *const Sms = &all,
                    *mut Sms = null_mut(),
                    c_uint = 0,
                    c_uint = least as c_uint
                )
            )?;
        }
        groups.truncate(count as usize);
        Ok(groups)
    }

    pub(crate) fn new_green(&self, mut sms: Sms) -> Result<Green> {
        let Driver { table, device, .. } = self.driver;
        let (mut description, mut green) = (null_mut(), Green(null_mut()));
        // SAFETY: the group is from `split`, and each call fills in its first argument.
        unsafe {
            green!(table, cuDevResourceGenerateDesc(*mut *mut c_void = &mut description, *mut Sms = &mut sms, c_uint = 1))?;
            green!(table, cuGreenCtxCreate(*mut Green = &mut green, *mut c_void = description, c_int = device, c_uint = DEFAULT_STREAM))?;
        }
        Ok(green)
    }

    /// # Safety
    /// The result is used only while the green context is alive.
    pub(crate) unsafe fn driver_of(&self, green: Green) -> Result<Driver> {
        let mut context = Context(null_mut());
        // SAFETY: the call only fills in its first argument.
        unsafe {
            green!(self.driver.table, cuCtxFromGreenCtx(*mut Context = &mut context, Green = green))?
        };
        Ok(Driver { context, ..self.driver })
    }
}

methods! {
    table;
    [] fn new_green_stream(green: Green) -> RawStream = {
        let mut stream = RawStream(null_mut());
        green!(table, cuGreenCtxStreamCreate(*mut RawStream = &mut stream, Green = green, c_uint = NON_BLOCKING, c_int = 0)).map(|()| stream)
    };
    [unsafe] fn destroy_green(green: Green) -> () = green!(table, cuGreenCtxDestroy(Green = green));
}
