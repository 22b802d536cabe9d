//! How long a new kernel's PTX takes. This suite needs a compiler and no GPU.

use crate::harness::{HEADER, Result, median, row};
use std::time::Instant;
use warpiter::prelude::*;

fn case(name: &str, job: impl Job) -> Result<()> {
    let once = |_| {
        let cache = tempfile::tempdir()?;
        // SAFETY: no other thread is running.
        unsafe { std::env::set_var("WARPITER_KERNEL_CACHE_DIR", cache.path()) };
        let start = Instant::now();
        let variants = job.ptx()?;
        let each = start.elapsed().as_secs_f64() * 1e6 / variants.len() as f64;
        let is_compiled = std::fs::read_dir(&cache)?.count() > 0
            && variants.iter().all(|ptx| ptx.contains(".entry"));
        if is_compiled {
            Ok(each)
        } else {
            Err(format!("{name} was not compiled: is there a bundle?").into())
        }
    };
    row("compile", name, 0, median((0..5).map(once).collect::<Result<_>>()?), None, None);
    Ok(())
}

pub fn run() -> Result<()> {
    println!("{HEADER}");
    let stream = Device::cpu().stream()?;
    let (x, mut y, bytes, k) =
        (&stream.zeros::<f32>(4)?, stream.zeros::<f32>(4)?, stream.zeros::<u8>(4)?, 2.0);
    case("transform", transform(x.iter().map(op!(|v| k * v)), &mut y))?;
    case("transform-sin", transform(x.iter().map(op!(|v| (k * v).sin())), &mut y))?;
    case("transform-lookup", transform(bytes.iter().map(op!(|i| x[i as usize])), &mut y))?;
    case("sum-of-squares", x.iter().map(op!(|v| v * v)).sum())?;
    case("counting", CountingIterator::new(0u64).map(op!(|i| i * i)).take(9).sum())?;
    case("ordered-reduce-u8", bytes.iter().reduce(op!(|a, b| if b != 0 { b } else { a })))?;
    case("strided-copy", transform(x.view(Layout::row_major(&[4])?)?, &mut y))
}
