//! Records which compiler builds the program, so that the same one builds its kernels, and how they are built.

use std::process::Command;

/// With the device library, these decide what PTX a kernel's source becomes.
const RECIPE: &[&str] = &[
    "gpu-workspace/config.toml",
    "gpu-workspace/device.lock",
    "gpu-workspace/device.toml",
    "gpu-workspace/half.rs",
    "gpu-workspace/kernels.rs",
    "gpu-workspace/spaces.rs",
    "gpu-workspace/std.toml",
    "src/cargo.rs",
    "src/compiler.rs",
    "src/crates/mod.rs",
    "src/crates/package.rs",
    "src/half.rs",
    "src/library.rs",
    "src/packages.rs",
    "src/ptx/division.rs",
    "src/ptx/mod.rs",
    "src/ptx/recursion.rs",
    "src/rustc.rs",
    "src/sysroot.rs",
    "src/toolchain.rs",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rustc = std::env::var("RUSTC")?;
    for (name, argument) in [("SYSROOT", "--print=sysroot"), ("VERSION", "--version")] {
        let output = Command::new(&rustc).arg(argument).output()?;
        println!(
            "cargo::rustc-env=WARPITER_BUILT_{name}={}",
            String::from_utf8(output.stdout)?.trim()
        );
    }
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    for file in RECIPE {
        println!("cargo::rerun-if-changed={file}");
        hasher.update(&std::fs::read(file)?);
    }
    println!("cargo::rustc-env=WARPITER_RECIPE_HASH={:032x}", hasher.digest128());
    Ok(())
}
