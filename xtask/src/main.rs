//! The project's own commands: `cargo xtask --help`.

mod bundle;
mod cargo;
mod chart;
mod check;
mod nvidia;
mod pack;

use anyhow::Result;
use clap::Parser;
use std::path::PathBuf;

#[derive(Parser)]
#[command(bin_name = "cargo xtask", about)]
enum Task {
    /// Build `core` and the device library for the GPU, which the first compile would otherwise do
    Setup {
        /// Also fetch ptxas, for `check-ptx` and `--cubin` (needs micromamba)
        #[arg(long)]
        ptxas: bool,
        /// Also fetch nvcc and CUB, for the benchmarks' peers (needs micromamba and pip)
        #[arg(long)]
        peers: bool,
    },
    /// Compile every kernel in some programs into a bundle
    BuildPtx {
        /// Built programs, or names of this workspace's examples [default: all examples]
        programs: Vec<PathBuf>,
        /// Also take the kernels that a run logged through WARPITER_RECORD
        #[arg(long, value_name = "FILE")]
        from: Vec<PathBuf>,
        /// Where to write the bundle [default: beside the first program]
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
        /// Also add machine code for this compute capability, such as 90 (needs ptxas)
        #[arg(long, value_name = "CAPABILITY")]
        cubin: Vec<u32>,
    },
    /// Compile every kernel of the tests and examples; with ptxas, assemble each and fail on spills
    CheckPtx,
    /// Write a folder that runs the tests and benchmarks on a GPU machine with no Rust
    Pack {
        dir: PathBuf,
        #[command(flatten)]
        options: pack::Options,
    },
    /// Draw the README's chart from the output of the `copy` suite
    Chart {
        results: PathBuf,
        #[arg(long, value_name = "FILE", default_value = "docs/copy.svg")]
        out: PathBuf,
    },
    /// Run a benchmark suite on this machine: `core`, `algorithms`, `sort`, `launch`, `flow`, `copy` or `transfer` (which need a GPU),
    /// `cpu`, `sequential` or `compile`
    Bench {
        suite: String,
        /// Passed on to the suite
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Setup { ptxas, peers } => {
            warpiter_compile::prepare()?;
            if ptxas {
                nvidia::install_ptxas()?;
            }
            if peers {
                nvidia::install_peers()?;
            }
            Ok(())
        }
        Task::BuildPtx { programs, from, out, cubin } => {
            bundle::build_ptx(programs, from, out, &cubin)
        }
        Task::CheckPtx => check::run(),
        Task::Pack { dir, options } => pack::write(&dir, &options),
        Task::Chart { results, out } => chart::write(&results, &out),
        Task::Bench { suite, arguments } => pack::bench(&suite, &arguments),
    }
}
