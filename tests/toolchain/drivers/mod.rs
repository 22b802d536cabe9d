//! Other people's drivers and cards, as `mock.c` plays them. Each test runs itself again in a process that has the mock.

use crate::needs_core;
use cudarc::driver::sys;
use std::path::Path;
use std::process::Command;
use std::ptr::null_mut;
use std::time::{Duration, Instant};
use warpiter::foreign::Module;
use warpiter::prelude::*;
use warpiter::{Error, Result};

const MIB: usize = 1 << 20;

fn build(library: &Path, flags: &[&str]) {
    let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
    compiler.args(["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]).args(flags);
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/toolchain/drivers/mock.c");
    assert!(compiler.args([source, "-o"]).arg(library).status().unwrap().success());
}

/// Runs the calling test on the mock, once with each list of variables. With `STUB`, a stub is the plain `libcuda.so`.
fn on_mock(cases: &[&[(&str, &str)]], test: impl Fn(&Stream) -> Result<()>) {
    if std::env::var_os("IS_CHILD").is_some() {
        let device = Device::best().unwrap();
        assert_eq!(device.to_string(), "cuda:0 (mock)");
        return test(&device.stream().unwrap()).unwrap();
    }
    needs_core();
    for &settings in cases {
        let (dir, thread) = (tempfile::tempdir().unwrap(), std::thread::current());
        let is_stub = settings.iter().any(|(name, _)| *name == "STUB");
        build(&dir.path().join("libcuda.so.1"), &["-Wl,-soname,libcuda.so.1"]);
        if is_stub {
            build(&dir.path().join("libcuda.so"), &["-DSTUB"]);
        } else {
            std::os::unix::fs::symlink("libcuda.so.1", dir.path().join("libcuda.so")).unwrap();
        }
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args(["--exact", "--nocapture", thread.name().unwrap()])
            .env_remove("WARPITER_DEVICE");
        child
            .env("IS_CHILD", "1")
            .env("LD_LIBRARY_PATH", dir.path())
            .envs(settings.iter().copied());
        let output = child.output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(output.status.success() && text.contains("1 passed"), "{settings:?}: {text}");
    }
}

const WITH_AND_WITHOUT_POOLS: &[&[(&str, &str)]] = &[&[], &[("NO_POOLS", "1")]];

/// The bytes that the process holds on the device, and how many allocations it has made there.
fn memory() -> (usize, usize) {
    cudarc::driver::result::mem_get_info().unwrap()
}

fn wait_until_holding_less(bytes: usize) {
    let start = Instant::now();
    while memory().0 >= bytes {
        assert!(start.elapsed() < Duration::from_secs(20), "{} bytes are still held", memory().0);
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[test]
fn the_toolkits_stub_does_not_hide_the_driver() {
    on_mock(&[&[("STUB", "1")]], |s| s.upload(&[1, 2])?.to_vec(s).map(|x| assert_eq!(x, [1, 2])));
}

#[test]
fn memory_is_reused_and_then_given_back() {
    on_mock(WITH_AND_WITHOUT_POOLS, |s| {
        let (kept, other) = (s.upload(&[7u8; 3])?, s.device().stream()?);
        for round in 0..20 {
            let mut x = s.zeros::<u8>(64 * MIB + round + 3)?;
            x.slice_mut(..3)?.copy_from(&kept).run(&other)?;
            assert_eq!(x.slice(1..4)?.to_vec(s)?, [7, 7, 0]);
        }
        assert!((64 * MIB..96 * MIB).contains(&memory().0), "{:?}", memory());
        wait_until_holding_less(16 * MIB);
        kept.to_vec(s).map(|kept| assert_eq!(kept, [7; 3]))
    });
}

#[test]
fn managed_data_works_without_concurrent_access() {
    on_mock(&[&[("NO_CONCURRENT_MANAGED", "1")]], |s| {
        let (items, mut flow) = ([1u32, 2, 3], Flow::new(s.device()));
        let (x, mut y) = (flow.import(&items)?, flow.empty::<u32>(&[3])?);
        flow.task((&x, y.write().at(DataPlace::Managed)), |s, (x, mut y)| y.copy_from(x).run(s))?;
        flow.wait(&y).map(|y| assert_eq!(y, items))
    });
}

#[test]
fn a_kernel_gets_the_shared_memory_that_its_card_has() {
    // The mock lets every kernel's static part fill what it has without opting in.
    const STATIC: (&str, &str) = ("STATIC_BYTES", "49152");
    let cards: [&[_]; 3] =
        [&[STATIC], &[("SHARED_BYTES", "65536")], &[STATIC, ("SHARED_BYTES", "50176")]];
    on_mock(&cards, |s| {
        let limit = std::env::var("SHARED_BYTES").map_or(usize::MAX, |text| text.parse().unwrap());
        let small = inclusive_scan_in_place(&mut s.zeros::<u32>(9)?, Sum).run(s);
        // A look-back keeps 16 of these values in shared memory.
        let (keys, values) = (s.zeros::<u8>(9)?, s.zeros::<[u32; 1030]>(9)?);
        let (firsts, lasts, mut count) =
            (DiscardIterator::new(), DiscardIterator::new(), s.zeros(1)?);
        let large = reduce_by_key(&keys, &values, firsts, lasts, &mut count, op!(|_, b| b)).run(s);
        for (outcome, fits) in [(small, limit > 50176), (large, limit > 65536)] {
            match outcome {
                Ok(()) if fits => {}
                Err(Error::LaunchTooLarge {
                    what: "bytes of shared memory",
                    asked,
                    limit: most,
                }) => {
                    assert!(!fits && asked > most && most == limit)
                }
                other => panic!("{other:?}"),
            }
        }
        s.synchronize()
    });
}

#[test]
fn a_callers_stream_is_not_used_after_ours_is_dropped() {
    on_mock(WITH_AND_WITHOUT_POOLS, |s| {
        let mut handle = null_mut();
        // SAFETY: the stream is destroyed after the one on it is dropped.
        let (x, _unread) = unsafe {
            sys::cuStreamCreate(&mut handle, 1).result().unwrap();
            let own = Stream::from_cuda_handle(s.device(), handle.cast())?;
            let buffers = (own.zeros::<u32>(3)?, own.zeros::<u32>(3)?);
            drop(own);
            sys::cuStreamDestroy_v2(handle).result().unwrap();
            buffers
        };
        x.to_vec(s).map(|x| assert_eq!(x, [0; 3]))
    });
}

#[test]
fn a_graph_has_its_memory_for_as_long_as_it_lives() {
    on_mock(WITH_AND_WITHOUT_POOLS, |s| {
        let (raw, other) = (s.cuda_handle().unwrap().cast(), s.device().stream()?);
        let (x, earlier) = (other.zeros::<u32>(8 * MIB)?, s.zeros::<u32>(9)?);
        let (mut y, global) =
            (s.zeros(x.len())?, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL);
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamBeginCapture_v2(raw, global).result().unwrap() };
        radix_sort(&x, &mut y).run(s)?;
        let allocations = memory().1;
        (0..9).try_for_each(|_| radix_sort(&x, &mut y).run(s))?;
        assert_eq!(memory().1, allocations, "the sorts share their scratch");
        assert!(matches!(y.to_vec(s), Err(Error::NotRecordable { .. })));
        assert_eq!(earlier.to_vec(&other)?, [0; 9]);
        drop((x, y, earlier, Module::load(s.device(), "text")?));
        // SAFETY: the mock has one graph, and needs no handle for it.
        unsafe {
            sys::cuStreamEndCapture(raw, &mut null_mut()).result().unwrap();
            s.device().trim()?;
            assert!(memory().0 > 96 * MIB);
            sys::cuGraphDestroy(null_mut()).result().unwrap();
        }
        wait_until_holding_less(16 * MIB);
        Ok(())
    });
}

#[test]
fn one_call_compiles_the_kernels_of_jobs_that_have_not_run() {
    on_mock(&[&[]], |s| {
        let log = tempfile::NamedTempFile::new().unwrap();
        let level = tracing_subscriber::filter::LevelFilter::DEBUG;
        tracing_subscriber::fmt().with_max_level(level).with_writer(log.reopen().unwrap()).init();
        // Other tests of this program have kernels that must be refused.
        assert!(matches!(s.device().precompile(), Err(Error::Compile(_))));
        let (op, line) = (op!(|v: u32| v.rotate_right(11)), line!());
        let (text, place) =
            (std::fs::read_to_string(&log).unwrap(), format!("{}:{line}:", file!()));
        assert!(text.contains(&place), "no kernel of {place} in {text}");
        s.zeros(1)?.iter().map(op).to_vec().run(s).map(drop)
    });
}
