//! `cargo warpiter --help`.

mod doctor;

use anyhow::Result;
use cargo_warpiter::{bundle, cargo};
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(bin_name = "cargo")]
enum Cargo {
    #[command(subcommand, about, version)]
    Warpiter(Task),
}

#[derive(Subcommand)]
enum Task {
    /// Compile every kernel in some programs into a bundle, so that they run with no Rust
    BuildPtx(bundle::Options),
    /// Report on the driver, the GPUs, the compiler and the cache, and say how to mend what is missing
    Doctor,
}

fn main() -> Result<()> {
    match Cargo::parse() {
        Cargo::Warpiter(Task::BuildPtx(options)) => {
            options.run(|| cargo::build(".".as_ref(), &["--release"]))
        }
        Cargo::Warpiter(Task::Doctor) => doctor::run(),
    }
}
