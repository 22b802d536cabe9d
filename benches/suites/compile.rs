//! How long a new kernel's PTX takes. This suite needs a compiler and no GPU.

use crate::harness::{HEADER, Result, median, row};
use std::time::Instant;
use warpiter::prelude::*;
use warpiter_compile::Source;

/// Prints the median time of the job's slowest variant.
fn case<J: Job>(name: &str, _: J) -> Result<()> {
    let mut slowest = 0.0f64;
    for description in J::kernels() {
        let once = |_| -> Result<f64> {
            let cache = tempfile::tempdir()?;
            // SAFETY: no other thread is running.
            unsafe { std::env::set_var("WARPITER_KERNEL_CACHE_DIR", cache.path()) };
            let start = Instant::now();
            let source = Source::new(&description.into())?;
            let ptx = warpiter_compile::compile(&[&source]).remove(0)?;
            let time = start.elapsed().as_secs_f64() * 1e6;
            ptx.text()
                .contains(&source.entry())
                .then_some(time)
                .ok_or("the PTX has no entry point".into())
        };
        slowest = slowest.max(median((0..5).map(once).collect::<Result<_>>()?));
    }
    row("compile", name, 0, slowest, None, None);
    Ok(())
}

pub fn run() -> Result<()> {
    warpiter_compile::prepare()?;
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
    let square = Layout::row_major(&[2, 2])?;
    let (floats, pixels) = (x.view(square.clone())?, strided_iter(bytes.view(square)?));
    case("strided-copy", transform(&floats, &mut y))?;
    case(
        "strided-map",
        transform(pixels.indexed().map(op!(|([c, _], v)| v as f32 - x[c])), &mut y),
    )?;
    let (mut count, offsets) = (stream.zeros::<usize>(1)?, stream.zeros::<u32>(5)?);
    case("scan", inclusive_scan(x, &mut y, op!(|a, b| a + k * b)))?;
    case("select", select(x, &mut y, &mut count, op!(|v| v < k)))?;
    case("segmented-reduce", segmented_reduce(x, &offsets, &mut y, Sum, 0.0))?;
    case("radix-sort", radix_sort(x, &mut y))?;
    case("merge-sort", merge_sort(x, &mut y, Less))?;
    case("segmented-sort", segmented_sort(x, &offsets, &mut y))?;
    case("top-k", top_k(x, &mut y))?;
    case("sum-of-axes", reduce_axes(&floats, &[0], &mut y, Sum, 0.0))
}
