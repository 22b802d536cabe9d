//! An emulated GPU that runs the very source that a real one would, built for the host.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex};
use std::{env, fs};
use warpiter::Device;
use warpiter::bindings::HostKernel;
use warpiter_compile::Source;

thread_local! {
    /// The source and the PTX of each launch.
    pub static LAUNCHED: RefCell<Vec<(String, String)>> = const { RefCell::new(Vec::new()) };
}

const ROOT: &str = r#"
#![allow(warnings)]
use warpiter_device::emulator;
extern crate self as num_traits;
pub use warpiter_device::num_traits::Float;
macro_rules! __rem { ($a:expr, $b:expr) => { $a % $b } }
macro_rules! __rem_assign { ($a:expr, $b:expr) => { $a %= $b } }
mod warpiter {}
mod kernel { use crate::kernel as __kernel; include!("kernel.rs"); }

#[unsafe(no_mangle)]
pub unsafe fn launch(shape: emulator::Shape, parameter: *const u8) -> Result<(), Box<dyn std::any::Any + Send>> {
    emulator::launch(shape, &|| unsafe { warpiter_device::kernel::Kernel::run(&(*parameter.cast::<kernel::Parameter>()).kernel) })
}
"#;

/// The flags that let rustc link the device crate for the host.
static LIBRARIES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let here = Path::new(env!("CARGO_MANIFEST_DIR"));
    let messages =
        cargo_warpiter::cargo::build_messages(here, &["--package=warpiter-device"]).unwrap();
    let mut flags = Vec::new();
    for message in messages.iter().filter(|message| message["target"]["kind"][0] != "custom-build")
    {
        for file in message["filenames"].as_array().into_iter().flatten() {
            let file = file.as_str().unwrap();
            flags.push(match message["target"]["name"].as_str() {
                Some("warpiter_device") => format!("--extern=warpiter_device={file}"),
                _ => format!("-Ldependency={}", Path::new(file).parent().unwrap().display()),
            });
        }
    }
    flags
});

fn build(source: &Source) -> HostKernel {
    let dir = tempfile::tempdir().unwrap();
    // On the host a device value needs a description too. No kernel here has a type of its own as an item.
    let value = "unsafe impl :: warpiter_device :: DeviceValue";
    let text = source.text().replace(value, &format!("#[cfg(false)] {value}"));
    fs::write(dir.path().join("kernel.rs"), text).unwrap();
    fs::write(dir.path().join("root.rs"), ROOT).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args([
        "--edition=2024",
        "--crate-type=cdylib",
        "-Cdebug-assertions=off",
        "-Cstrip=symbols",
    ]);
    rustc.args(&*LIBRARIES).arg(dir.path().join("root.rs"));
    let output = rustc.arg("-o").arg(dir.path().join("kernel.so")).output().unwrap();
    assert!(
        output.status.success(),
        "{}\n{}",
        source.text(),
        String::from_utf8_lossy(&output.stderr)
    );
    // SAFETY: this compiler has just built it with that signature, and it stays loaded.
    unsafe {
        *Box::leak(Box::new(libloading::Library::new(dir.path().join("kernel.so")).unwrap()))
            .get(b"launch")
            .unwrap()
    }
}

fn compile(source: &Source) -> warpiter::Result<HostKernel> {
    static BUILT: Mutex<BTreeMap<u128, HostKernel>> = Mutex::new(BTreeMap::new());
    let ptx = warpiter_compile::find(source)?;
    LAUNCHED.with_borrow_mut(|all| all.push((source.text().into(), ptx.text().into())));
    let known = BUILT.lock().unwrap().get(&source.key()).copied();
    let kernel = known.unwrap_or_else(|| build(source));
    BUILT.lock().unwrap().insert(source.key(), kernel);
    Ok(kernel)
}

pub fn device() -> Device {
    // SAFETY: it builds the source that it is given.
    unsafe { Device::compiling(compile) }
}
