//! `doctor`: tries each thing that a program needs.

use anyhow::{Result, ensure};
use warpiter::bindings::Streams;
use warpiter::prelude::*;
use warpiter::{CompileError, Error};
use warpiter_compile::Build;

#[derive(Default)]
struct Report {
    faults: usize,
}

impl Report {
    fn good(&self, what: &str, state: impl std::fmt::Display) {
        println!("{what:<9} {state}");
    }

    /// Programs still run.
    fn lack(&self, what: &str, state: impl std::fmt::Display, mend: &str) {
        println!("{what:<9} {state}\n          To mend: {mend}");
    }

    fn fault(&mut self, what: &str, state: impl std::fmt::Display, mend: &str) {
        self.faults += 1;
        self.lack(what, format!("FAILS: {state}"), mend);
    }
}

fn job() -> impl Job<Output = u64> {
    CountingIterator::new(1u64).take(1000).map(op!(|v| v.wrapping_mul(v))).sum()
}

/// Says whether kernels can be compiled.
fn check_compiler(report: &mut Report, may_fetch: bool) -> bool {
    // A project here would be built by this one, which need not be the one that built us.
    let rustc = std::env::var_os("RUSTC").unwrap_or("rustc".into());
    Build::by(rustc.as_ref()).into_iter().for_each(|build| _ = build.adopt());
    let fetched = if may_fetch { warpiter_compile::fetch_core() } else { Ok(()) };
    match fetched.and_then(|()| warpiter_compile::prepare()).map_err(Error::from).and_then(|ready| job().ptx().map(|_| ready)) {
        Ok((version, library)) => {
            report.good("compiler", format!("{version} compiles kernels, with the library in {}", library.display()));
            return true;
        }
        Err(Error::Compile(CompileError::NoCompiler { reason, .. })) => {
            report.fault("compiler", reason, "install Rust, or name its rustc in WARPITER_RUSTC. A program that has a bundle needs neither.")
        }
        Err(Error::Compile(CompileError::NoCore { version, tried })) => report.fault(
            "compiler",
            format!("rustc {version} has no `core` for the GPU: {tried}"),
            "run `rustup target add nvptx64-nvidia-cuda` or `cargo warpiter doctor --fix`, or name that version's `library` folder in WARPITER_RUST_SRC.",
        ),
        Err(error) => report.fault("compiler", error, "the first build needs cargo, with its registry or the crates that it has fetched, and room in the cache."),
    }
    false
}

fn check_gpus(report: &mut Report, can_compile: bool) {
    const DRIVER: &str = "install NVIDIA's driver for CUDA 12 or later, for a GPU of compute capability 7.0 or later. In a container, pass the GPU in.";
    for ordinal in 0.. {
        let device = match Device::cuda(ordinal) {
            Ok(device) => device,
            Err(Error::NoDevice { reason, .. }) if ordinal == 0 => {
                return report.lack("driver", format!("{reason}, so jobs run on the CPU"), DRIVER);
            }
            Err(Error::NoDevice { .. }) => return,
            Err(error) => return report.fault("driver", error, DRIVER),
        };
        if let (0, Ok(version)) = (ordinal, Streams::driver_version(&device)) {
            let limit = if version < 12_050 {
                ": foreign kernels and loops in graphs need 12.4, and green places 12.5"
            } else {
                ""
            };
            report.good(
                "driver",
                format!("for CUDA {}.{}{limit}", version / 1000, version % 1000 / 10),
            );
        }
        match device.stream().and_then(|stream| job().run(&stream)) {
            Ok(333_833_500) => report.good("gpu", format!("{device} runs a kernel")),
            Err(Error::Compile(_)) if !can_compile => report.good("gpu", format!("{device} opens")),
            other => report.fault(
                "gpu",
                format!("{device} gave {other:?} for a sum"),
                "see whether `nvidia-smi` shows a fault or a full memory.",
            ),
        }
    }
}

pub(crate) fn run(may_fetch: bool) -> Result<()> {
    let report = &mut Report::default();
    let can_compile = check_compiler(report, may_fetch);
    match warpiter_compile::check_cache() {
        Ok((dir, bytes, most)) => report.good(
            "cache",
            format!("{} has {} of at most {} MiB", dir.display(), bytes >> 20, most >> 20),
        ),
        Err(error) => report.lack(
            "cache",
            format!("{error}, so each run compiles again"),
            "name a folder that only you can write in WARPITER_CACHE_DIR.",
        ),
    }
    check_gpus(report, can_compile);
    match Device::best() {
        Ok(device) => report.good("best", device),
        Err(error) => report.fault(
            "best",
            error,
            "unset WARPITER_DEVICE, or set it to `cpu` or to a GPU that works.",
        ),
    }
    ensure!(report.faults == 0, "{} of the checks failed", report.faults);
    Ok(())
}
