//! The project's own commands: `cargo xtask --help`.

mod capi;
mod cargo;
mod chart;
mod check;
mod install;
mod layers;
mod nvidia;
mod pack;
mod platforms;
mod python;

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
    /// As `cargo warpiter build-ptx`; with no programs, it bundles this workspace's examples
    BuildPtx(cargo_warpiter::bundle::Options),
    /// Compile every kernel of the tests and examples; with ptxas, assemble each and fail on spills
    CheckPtx {
        /// Assemble all kernels for each architecture from sm_75 to sm_120, and not only a sample
        #[arg(long)]
        all_architectures: bool,
        /// Take only one kernel in so many. Which ones changes with the device source
        #[arg(long, value_name = "N", default_value = "1")]
        one_in: std::num::NonZeroUsize,
    },
    /// Use the last commit as another project would: by git, as packages, with the newest Rust, and without any
    CheckInstall,
    /// Check the build for Windows and macOS, and beside a crate that links cudarc; compile kernels with rustup's nightly, if it has one
    CheckPlatforms,
    /// Check that each crate's modules use only those below them, in the order of `docs/architecture.md`
    CheckLayers,
    /// Write the C library's header
    CHeader,
    /// Build the C library, and install it with its header and its pkg-config file
    InstallC {
        /// It gets `include` and `lib`
        #[arg(long, value_name = "DIR", default_value = "/usr/local")]
        prefix: PathBuf,
    },
    /// Check the C header, and run a C program that makes every call under valgrind
    CheckC,
    /// Build and install the wheel, run ruff, mypy, stubtest and pytest, and compile the tests' ops
    CheckPython {
        /// Have pip build the last commit from its git URL, instead of the working tree
        #[arg(long)]
        git: bool,
        /// Assemble only one in so many of the tests' kernels
        #[arg(long, value_name = "N", default_value = "1")]
        one_in: std::num::NonZeroUsize,
    },
    /// Write a folder that runs the tests and benchmarks on a GPU machine with no Rust
    Pack {
        dir: PathBuf,
        #[command(flatten)]
        options: pack::Options,
    },
    /// Draw docs/copy.svg from the output of the `copy` suite
    Chart {
        results: PathBuf,
        #[arg(long, value_name = "FILE", default_value = "docs/copy.svg")]
        out: PathBuf,
    },
    /// Run a benchmark suite on this machine: `core`, `algorithms`, `sort`, `launch`, `flow`, `jobs`, `copy`, `transfer` or `python` (which need a GPU),
    /// `cpu`, `sequential` or `compile`
    Bench {
        suite: String,
        /// Passed on to the suite
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> Result<()> {
    let task = Task::parse();
    if !matches!(task, Task::CheckLayers | Task::CHeader | Task::Chart { .. }) {
        warpiter_compile::fetch_core()?;
    }
    match task {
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
        Task::BuildPtx(options) => options.run(|| cargo::build(&["--release", "--examples"])),
        Task::CheckPtx { all_architectures, one_in } => check::run(all_architectures, one_in),
        Task::CheckInstall => install::run(),
        Task::CheckPlatforms => platforms::run(),
        Task::CheckLayers => layers::run(),
        Task::CHeader => capi::write_header(),
        Task::InstallC { prefix } => capi::install(&prefix, &capi::RELEASE),
        Task::CheckC => capi::check(),
        Task::CheckPython { git, one_in } => python::check(git, one_in),
        Task::Pack { dir, options } => pack::write(&dir, &options),
        Task::Chart { results, out } => chart::write(&results, &out),
        Task::Bench { suite, arguments } => pack::bench(&suite, &arguments),
    }
}
