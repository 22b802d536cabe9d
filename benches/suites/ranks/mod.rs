//! The `ranks` suite: what one GPU can show of the cost of jobs over many ranks.

pub mod counts;
mod model;

use crate::data::random;
use crate::harness::{Bench, HEADER, Result, Timing, large, length_name, row};
use warpiter::prelude::*;

#[derive(clap::Args)]
pub struct Options {
    /// Run only the part that starts with this: alone, counts or model
    #[arg(default_value = "")]
    prefix: String,
    #[command(flatten)]
    links: model::Links,
}

/// Times jobs over a world of one beside the plain ones, and checks that they write the same.
fn alone(bench: &Bench, len: usize) -> Result<()> {
    let s = &bench.stream;
    let (world, x) = (&Communicator::alone(s.device().clone())?, &random::<u32>(s, len, 1, 0)?);
    let timing = (Timing::of(len), if Timing::of(len) == Timing::Idle { 500 } else { 15 });
    macro_rules! case {
        ($name:literal, $slots:expr, |$y:ident| $plain:expr $(, $over:expr)?) => {{
            let (mut ours, mut theirs) = (s.zeros::<u32>($slots)?, s.zeros::<u32>($slots)?);
            let mut over = || -> Result<()> {
                let $y = &mut ours;
                Ok(case!(@over $plain $(, $over)?).run(s)?)
            };
            let mut plain = || -> Result<()> {
                let $y = &mut theirs;
                Ok($plain.run(s)?)
            };
            let [over, plain] = bench.time(timing, [&mut over, &mut plain])?;
            if ours.iter().zip(&theirs).any(op!(|(a, b)| a != b)).run(s)? {
                return Err(concat!($name, " differs from the plain job").into());
            }
            let case = format!("alone/{}/{}", $name, length_name(len));
            row("ranks", &case, 4 * len, over, Some(("plain", plain)), None);
        }};
        (@over $plain:expr) => { $plain.over(world) };
        (@over $plain:expr, $over:expr) => { $over };
    }
    case!("max", 1, |y| x.iter().max().store(y));
    case!("scan", len, |y| inclusive_scan(x, y, Max));
    case!("histogram", 256, |y| histogram_even(x, y, 0..u32::MAX));
    case!("top-k", 100, |y| top_k(x, y));
    case!("sort", len, |y| radix_sort(x, y));
    let (shape, len) = ([len / 64, 64], len / 64 * 64);
    case!(
        "redistribute",
        len,
        |y| transform(x.slice(..len)?.shaped(&shape)?, y.shaped_mut(&shape)?),
        redistribute(x.slice(..len)?.shaped(&shape)?, 0, y.shaped_mut(&shape)?, 1, world)
    );
    Ok(())
}

pub fn run(Options { prefix, links }: Options) -> Result<()> {
    let bench = &Bench::new(prefix)?;
    if bench.wants("alone") {
        println!("{HEADER}");
        [1 << 12, large()].into_iter().try_for_each(|len| alone(bench, len))?;
    }
    if bench.wants("counts") {
        counts::run()?;
    }
    if bench.wants("model") {
        model::run(&bench.stream, &links)?;
    }
    Ok(())
}
