//! The benchmarks: `suites SUITE [FILTER]`. Each prints tab-separated rows, and checks its outputs.

mod compile;
mod harness;
mod overhead;
mod reduce;
mod transform;

use harness::{Bench, Result};

fn main() -> Result<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let filter = arguments.get(1).cloned().unwrap_or_default();
    match arguments.first().map(String::as_str) {
        Some("core") => {
            println!("{}", harness::HEADER);
            let bench = Bench::new(filter)?;
            reduce::plain(&bench)?;
            reduce::fused(&bench)?;
            transform::run(&bench)?;
            reduce::small(&bench)?;
            overhead::run(&bench)
        }
        Some("compile") => compile::run(),
        Some(overhead::LOAD_CHILD) => overhead::load(&filter),
        _ => Err("name a suite: `core` or `compile`".into()),
    }
}
