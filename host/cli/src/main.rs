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
    Doctor {
        /// Fetch the source of `core` from conda-forge if the compiler lacks it (needs micromamba, mamba or conda)
        #[arg(long)]
        fix: bool,
    },
}

fn main() -> Result<()> {
    match Cargo::parse() {
        Cargo::Warpiter(Task::BuildPtx(options)) => {
            options.run(|| cargo::build(".".as_ref(), &["--release"]))
        }
        Cargo::Warpiter(Task::Doctor { fix }) => doctor::run(fix),
    }
}
