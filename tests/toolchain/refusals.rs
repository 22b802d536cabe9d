//! What cannot run on a GPU, or would mean something else there, is refused at the user's op.

use crate::{cpu, needs_core};
use warpiter::prelude::*;
use warpiter::{CompileError, Error, Result};

#[test]
fn at_cargo_build() {
    trybuild::TestCases::new().compile_fail("tests/toolchain/refused/*.rs");
}

#[track_caller]
fn assert_refused(job: impl Job, line: u32, words: &str) {
    let Err(Error::Compile(CompileError::Refused { location: Some(at), message })) = job.ptx()
    else {
        panic!("not refused")
    };
    assert_eq!((&*at.file, at.line), (file!(), line), "{message}");
    assert!(message.contains(words), "{message}");
}

#[test]
fn impls_outside_device_code_do_not_travel() -> Result<()> {
    needs_core();
    #[derive(Clone, Copy, DeviceValue)]
    struct Point(f32);
    impl Point {
        fn norm(self) -> f32 {
            self.0.abs()
        }
    }
    let points = cpu().zeros::<Point>(1)?;
    assert_refused(points.iter().map(op!(|p| p.norm())).sum(), line!(), "`norm`");
    Ok(())
}

#[test]
fn what_llvm_cannot_do_for_a_gpu() -> Result<()> {
    needs_core();
    let x = cpu().zeros::<f32>(1)?;
    assert_refused(x.iter().map(op!(|v| core::ops::Rem::rem(v, 3.0))).sum(), line!(), "inexact");
    assert_refused(x.iter().map(op!(|v| v as i128)).sum(), line!(), "`i128`");
    Ok(())
}

#[test]
fn an_op_has_no_barrier() -> Result<()> {
    needs_core();
    use warpiter::kernel::thread;
    assert_refused(for_each(1, op!(|_| thread::sync_threads())), line!(), "kernel");
    Ok(())
}

#[test]
fn a_layout_that_differs() -> Result<()> {
    needs_core();
    #[derive(Clone, Copy)]
    struct Liar(#[expect(dead_code)] u64);
    // SAFETY: not sound, and never run: the compiler must catch it.
    unsafe impl warpiter::__private::Describe for Liar {
        const DESC: &'static warpiter::__private::Desc = <[u8; 64]>::DESC;
    }
    // SAFETY: the test only compiles a kernel with this wrong description, and never runs one.
    unsafe impl DeviceValue for Liar {
        const ZEROABLE: bool = true;
        warpiter::__private::precision_unchanged!();
    }
    let error = fill(&mut cpu().zeros(1)?, Liar(0)).ptx().unwrap_err();
    assert!(error.to_string().contains("layout differs"), "{error}");
    Ok(())
}
