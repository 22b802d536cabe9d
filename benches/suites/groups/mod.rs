//! The `groups` suite: norms, folds, scans, windows and top-k over rows, beside PyTorch and CUB.
//!
//! Outputs are checked on the device, by algorithms on plain iterators.

mod norms;
mod others;
#[path = "../../../examples/top_p/job.rs"]
mod top_p;

use crate::beside_cub;
use crate::harness::{Bench, Result, Timing, Work, large, random, row};
use crate::python::Python;
use warpiter::prelude::*;

const WIDTHS: [usize; 14] =
    [8, 33, 64, 100, 256, 1000, 1024, 4096, 8191, 16_384, 32_768, 50_257, 131_072, 262_144];

#[derive(clap::Args)]
pub struct Options {
    /// Run only the cases whose names contain each comma-separated part of one of these
    filters: Vec<String>,
    /// Take random widths from 8 to 262,144
    #[arg(long, value_name = "SEED")]
    random: Option<u64>,
    /// The peers to time; the flag alone leaves them out
    #[arg(long, num_args = 0..=1, require_equals = true, value_delimiter = ',', default_values = ["torch", "torch.compile", "cub"])]
    peers: Vec<String>,
}

struct Suite<'a> {
    bench: &'a Bench,
    cub: Option<&'a beside_cub::Suite>,
    python: Python,
    filters: Vec<String>,
    widths: Vec<usize>,
    /// The two ends of a memcpy.
    bytes: [Buffer<u8>; 2],
}

/// Rows or segments, with the group of each item.
struct Cut {
    offsets: Buffer<usize>,
    owners: Buffer<u32>,
}

impl Cut {
    fn new(s: &Stream, offsets: Buffer<usize>) -> Result<Self> {
        let len = offsets.slice(offsets.len() - 1..)?.to_vec(s)?[0];
        let mut owners = s.zeros::<usize>(len)?;
        upper_bound(offsets.slice(1..)?, CountingIterator::new(0).take(len), &mut owners).run(s)?;
        Ok(Self { offsets, owners: owners.iter().cast().to_buffer().run(s)? })
    }

    fn rows(s: &Stream, count: usize, width: usize) -> Result<Self> {
        Self::new(s, CountingIterator::with_step(0, width).take(count + 1).to_buffer().run(s)?)
    }

    fn len(&self) -> usize {
        self.owners.len()
    }

    fn groups(&self) -> usize {
        self.offsets.len() - 1
    }
}

impl Suite<'_> {
    fn wants(&self, name: &str) -> bool {
        self.filters.is_empty()
            || self.filters.iter().any(|filter| filter.split(',').all(|part| name.contains(part)))
    }

    /// Times a case that must move so many bytes. The peers get its name, and this shape.
    fn time(&mut self, name: &str, shape: [usize; 2], bytes: usize, ours: Work<'_>) -> Result<()> {
        // A job that fits in L2 is over in microseconds, so it is timed from enqueue to done.
        let timing = if bytes < 1 << 25 { (Timing::Idle, 101) } else { (Timing::Queued, 9) };
        let ([from, to], s) = (&mut self.bytes, &self.bench.stream);
        let memcpy =
            &mut || Ok(transform(from.slice(..bytes / 2)?, to.slice_mut(..bytes / 2)?).run(s)?);
        let [ours, memcpy] = self.bench.time(timing, [ours, memcpy])?;
        let peers = self.python.ask(&format!(
            "{name} {} {} {}",
            shape[0],
            shape[1],
            u8::from(timing.0 == Timing::Idle)
        ))?;
        let best = peers.iter().min_by(|a, b| a.1.total_cmp(&b.1));
        row(
            "groups",
            name,
            bytes,
            ours,
            best.map(|(peer, time)| (peer.as_str(), *time)),
            Some(memcpy),
        );
        Ok(())
    }
}

fn check(name: &str, is_right: bool) -> Result<()> {
    if is_right { Ok(()) } else { Err(format!("{name}: our output is wrong").into()) }
}

/// Defines `$function` for `f32` and for `bf16`, as the type `T`.
macro_rules! for_both_types {
    ($($function:item)*) => {
        pub mod single {
            use super::*;
            type T = f32;
            const TYPE: &str = "f32";
            $($function)*
        }
        pub mod brain {
            use super::*;
            type T = bf16;
            const TYPE: &str = "bf16";
            $($function)*
        }
    };
}
use for_both_types;

pub fn run(Options { filters, random: seed, mut peers }: Options) -> Result<()> {
    let cub = &beside_cub::Suite::new("groups", Vec::new())?;
    let (bench, has_cub) = (&cub.bench, peers.extract_if(.., |peer| peer == "cub").count() > 0);
    let python = Python::start(include_str!("../../peers/groups.py"), &peers)?;
    let random_width = |bits| (8.0 * 32_768f32.powf(crate::harness::unit(bits))) as usize;
    let widths = seed.map_or(WIDTHS.into(), |seed| random(WIDTHS.len(), seed, random_width));
    let bytes = [
        bench.stream.upload(&random(8 * large(), 1, |bits| bits as u8))?,
        bench.stream.zeros(8 * large())?,
    ];
    let mut suite = Suite { bench, cub: has_cub.then_some(cub), python, filters, widths, bytes };
    // The sum of four uniform numbers is close enough to a normal one.
    let normal = |bits: u64| {
        (0..4).map(|k| f32::from((bits >> (16 * k)) as u16)).sum::<f32>() / 16_384.0 - 8.0
    };
    let singles = suite.bench.stream.upload(&random(large(), 2, normal))?;
    let brains = singles.iter().cast::<bf16>().to_buffer().run(&suite.bench.stream)?;
    norms::single::run(&mut suite, &singles)?;
    norms::brain::run(&mut suite, &brains)?;
    others::single::run(&mut suite, &singles)?;
    others::brain::run(&mut suite, &brains)?;
    others::sampling(&suite)
}
