//! Sets `cfg(gpu)` where the tests will have a GPU. Elsewhere, those that need one are reported as ignored.

use std::path::Path;

fn main() {
    println!("cargo::rustc-check-cfg=cfg(gpu)");
    println!("cargo::rerun-if-env-changed=WARPITER_DEVICE");
    let drivers =
        ["/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1", "C:/Windows/System32/nvcuda.dll"];
    let has_gpu = match std::env::var("WARPITER_DEVICE").unwrap_or_default().trim() {
        "" => drivers.iter().any(|file| Path::new(file).exists()),
        name => !name.eq_ignore_ascii_case("cpu"),
    };
    if has_gpu {
        println!("cargo::rustc-cfg=gpu");
    }
}
