//! The `copy` suite: strided copies, fused maps, folds over axes, and the host time of a call.

mod axes;
pub mod bindings;
mod cases;
mod fused;
mod plain;

use crate::harness::{Bench, HEADER, Result};
use crate::overhead::Calls;
use crate::python::Python;
use std::path::PathBuf;
use warpiter::prelude::*;

const CUDA_COPY: &str = "cuda::copy";
const PEERS: [&str; 5] = [CUDA_COPY, "torch", "cupy", "jax", "torch.compile"];

/// Which cases run.
#[derive(clap::Args)]
pub struct Choice {
    /// Run only the cases whose names start with this
    #[arg(default_value = "")]
    prefix: String,
    /// Run just the plain copies in this file, which has the format of benches/layouts.tsv
    #[arg(long, value_name = "FILE")]
    layouts: Option<PathBuf>,
    /// Run just plain copies, of permutations that are drawn from this seed
    #[arg(long, value_name = "SEED", conflicts_with = "layouts")]
    random: Option<u64>,
}

impl Choice {
    fn cases(&self) -> Result<Vec<cases::Case>> {
        let mut cases = match (&self.layouts, self.random) {
            (Some(file), _) => cases::parse(
                &std::fs::read_to_string(file)
                    .map_err(|error| format!("{}: {error}", file.display()))?,
            )?,
            (None, Some(seed)) => cases::draw(seed)?,
            (None, None) => cases::parse(include_str!("../../layouts.tsv"))?,
        };
        cases.retain(|case| case.name.starts_with(&self.prefix));
        Ok(cases)
    }

    fn is_only_plain(&self) -> bool {
        self.layouts.is_some() || self.random.is_some()
    }
}

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    choice: Choice,
    /// The peers to time
    #[arg(long, num_args = 0..=1, require_equals = true, value_delimiter = ',', value_parser = PEERS, default_values = PEERS)]
    peers: Vec<String>,
    /// Print each copy's plan instead, which needs no GPU
    #[arg(long)]
    plans: bool,
}

struct Suite {
    bench: Bench,
    peers: Vec<String>,
    python: Python,
    /// For each plain copy, our speed over that of memcpy and of the best peer.
    shares: Vec<(f64, Option<f64>)>,
}

impl Suite {
    fn start(choice: &Choice, peers: Vec<String>) -> Result<Self> {
        println!("{HEADER}");
        let in_python: Vec<_> = peers.iter().filter(|peer| *peer != CUDA_COPY).cloned().collect();
        Ok(Self {
            bench: Bench::new(choice.prefix.clone())?,
            python: Python::start(include_str!("../../peers/copies.py"), &in_python)?,
            peers,
            shares: Vec::new(),
        })
    }

    /// Random bytes, made on the GPU: some layouts span many gigabytes.
    fn noise(&self, len: usize) -> Result<Buffer<u8>> {
        let mut bytes = self.bench.stream.zeros(len)?;
        let mixed = CountingIterator::new(0u64).map(op!(|i| {
            let bits = i.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            ((bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 56) as u8
        }));
        transform(mixed, &mut bytes).run(&self.bench.stream)?;
        Ok(bytes)
    }

    /// Leaves the GPU's memory to the Python peers.
    fn release_memory(&self) -> Result<()> {
        self.bench.stream.synchronize()?;
        Ok(self.bench.stream.device().trim()?)
    }

    fn calls(&self) -> Result<()> {
        let (stream, calls) = (&self.bench.stream, Calls::new(&self.bench, "copy")?);
        let (x, mut y) = (stream.upload(&[1.0f32; 6000])?, stream.zeros(6000)?);
        let dense = |shape: &[usize]| Layout::row_major(shape);
        let (turned, heads) = (
            dense(&[5, 6, 20, 10])?.permute(&[3, 1, 0, 2])?,
            dense(&[10, 15, 40])?.permute(&[1, 0, 2])?,
        );
        for (name, from) in [("call/rows", &heads), ("call/tiles", &turned)] {
            let to = dense(from.shape())?;
            calls.compare(name, &mut || {
                Ok(transform(x.view(from.clone())?, y.view_mut(to.clone())?).run(stream)?)
            })?;
        }
        let mut columns = (0..600).cycle();
        calls.compare("call/tiles-new-shape", &mut || {
            let from = Layout::new(&[2 + columns.next().unwrap_or(0), 9], &[1, 601], 0)?;
            Ok(transform(x.view(from.clone())?, y.slice_mut(..from.len())?).run(stream)?)
        })?;
        calls.compare("call/fused", &mut || {
            Ok(transform(strided_iter(x.view(turned.clone())?).map(op!(|v| v + v)), &mut y)
                .run(stream)?)
        })?;
        if y.to_vec(stream)? == [2.0; 6000] { Ok(()) } else { Err("call: wrong results".into()) }
    }

    fn summarise(&self) {
        let of_memcpy: Vec<_> = self.shares.iter().map(|share| share.0).collect();
        let of_peers: Vec<_> = self.shares.iter().filter_map(|share| share.1).collect();
        for (against, ratios) in [("memcpy", of_memcpy), ("the best peer", of_peers)] {
            if let Some(least) = ratios.iter().copied().reduce(f64::min) {
                let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>()
                    / ratios.len() as f64)
                    .exp();
                eprintln!(
                    "{} copies against {against}: geometric mean {mean:.3}, least {least:.3}",
                    ratios.len()
                );
            }
        }
    }
}

pub fn run(options: Options) -> Result<()> {
    let cases = options.choice.cases()?;
    if options.plans {
        return cases
            .iter()
            .try_for_each(|case| case.plan().map(|plan| println!("{}: {plan}", case.name)));
    }
    let mut suite = Suite::start(&options.choice, options.peers)?;
    for case in &cases {
        suite.time_plain(case).map(|times| suite.report("copy", case, times))?;
    }
    suite.summarise();
    if !options.choice.is_only_plain() {
        suite.fused_maps()?;
        suite.axes()?;
        if suite.bench.wants("call/") {
            suite.calls()?;
        }
    }
    Ok(())
}
