//! The benchmarks. Each suite prints tab-separated rows, and checks its outputs.

mod algorithms;
mod beside_cub;
mod compile;
mod copy;
mod cpu;
mod data;
mod flow;
mod groups;
mod harness;
mod jobs;
mod keys;
mod launch;
mod overhead;
mod python;
mod ranks;
mod reduce;
mod sequential;
mod sort;
mod transfer;
mod transform;
mod typed;

use clap::Parser;
use harness::{Bench, Lengths, Result, large};
use std::process::ExitCode;

#[derive(Parser)]
enum Suite {
    /// Reduce and transform, beside CUB
    Core {
        /// Run only the cases whose names start with this
        #[arg(default_value = "")]
        prefix: String,
        #[command(flatten)]
        lengths: Lengths,
    },
    /// Scans, selections, keyed and segmented folds, histograms and searches, beside CUB
    Algorithms {
        /// Run only the cases whose names contain each comma-separated part of one of these
        filters: Vec<String>,
        #[command(flatten)]
        lengths: Lengths,
    },
    /// Radix, merge and segmented sorts and top-k, beside CUB
    Sort {
        /// Run only the cases whose names contain each comma-separated part of one of these
        filters: Vec<String>,
        #[command(flatten)]
        lengths: Lengths,
    },
    /// Norms, folds, scans, windows and top-k over rows, beside PyTorch and CUB
    Groups(groups::Options),
    /// Folds by index, groups, joins, expansions, set operations and sorted bounds, beside CUB, Thrust and PyTorch
    Keys(keys::Options),
    /// The host time of a launch, and a stencil beside CUDA C++
    Launch,
    /// The host time of a task, and graphs beside streams
    Flow {
        /// Run only the group that starts with this: task, cg or fork-join
        #[arg(default_value = "")]
        prefix: String,
    },
    /// The examples that are whole jobs, beside PyTorch
    Jobs,
    /// Jobs over a world of one beside plain ones, the rounds and bytes of several ranks, and a model of many
    Ranks(ranks::Options),
    /// Strided copies, fused maps and folds over axes
    Copy(copy::Options),
    /// Copies of PyTorch's tensors from Python, the host time of a call, and the time to import
    Python(copy::Choice),
    /// Copies between the host and a GPU
    Transfer(transfer::Options),
    /// The CPU back end, beside rayon and ndarray
    Cpu,
    /// The CPU back end's algorithms, beside the same work in rayon
    Sequential,
    /// The time to make a kernel's PTX, which needs no GPU
    Compile,
    #[command(hide = true, name = overhead::LOAD_CHILD)]
    Load { case: String },
    #[command(hide = true, name = ranks::counts::CHILD)]
    Rank { rank: usize, size: usize },
}

fn core(prefix: String, lengths: &Lengths) -> Result<()> {
    println!("{}", harness::HEADER);
    let bench = Bench::new(prefix)?;
    for len in lengths.or(&[large()]) {
        reduce::plain(&bench, len)?;
        reduce::fused(&bench, len)?;
        transform::run(&bench, len)?;
    }
    if lengths.random.is_some() {
        return Ok(());
    }
    reduce::small(&bench)?;
    overhead::run(&bench)
}

fn main() -> ExitCode {
    let outcome = match Suite::parse_from(std::env::args().filter(|argument| argument != "--bench"))
    {
        Suite::Core { prefix, lengths } => core(prefix, &lengths),
        Suite::Algorithms { filters, lengths } => algorithms::run(filters, &lengths),
        Suite::Sort { filters, lengths } => sort::run(filters, &lengths),
        Suite::Groups(options) => groups::run(options),
        Suite::Keys(options) => keys::run(options),
        Suite::Flow { prefix } => flow::run(&prefix),
        Suite::Jobs => jobs::run(),
        Suite::Ranks(options) => ranks::run(options),
        Suite::Rank { rank, size } => ranks::counts::rank(rank, size),
        Suite::Launch => launch::run(),
        Suite::Sequential => sequential::run(),
        Suite::Copy(options) => copy::run(options),
        Suite::Python(choice) => copy::bindings::run(&choice),
        Suite::Transfer(options) => transfer::run(options),
        Suite::Cpu => cpu::run(),
        Suite::Compile => compile::run(),
        Suite::Load { case } => overhead::load(&case),
    };
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
