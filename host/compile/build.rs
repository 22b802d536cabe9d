//! Records which compiler builds the program, so that the same one builds its kernels.

use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rustc = std::env::var("RUSTC")?;
    for (name, argument) in [("SYSROOT", "--print=sysroot"), ("VERSION", "--version")] {
        let output = Command::new(&rustc).arg(argument).output()?;
        println!(
            "cargo::rustc-env=WARPITER_BUILT_{name}={}",
            String::from_utf8(output.stdout)?.trim()
        );
    }
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
