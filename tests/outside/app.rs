//! Another project's program. Each job must have PTX, wherever that comes from.

#![forbid(unsafe_code)]
#![deny(warnings)]
use gpu::prelude::*;

#[device]
fn cube(v: u32) -> u32 {
    v * v * v
}

fn main() -> gpu::Result<()> {
    let stream = Device::best()?.stream()?;
    let job = CountingIterator::new(1u32).map(op!(|v| cube(v).reverse_bits() % 2)).take(9).sum();
    let ptx = job.ptx()?.concat();
    assert!(ptx.contains(".entry"));
    assert!(ptx.contains("warpiter_reporter"), "overflow checks did not reach the GPU");
    assert_eq!(job.run(&stream)?, 0);
    #[cfg(feature = "library")]
    assert_eq!(library::count_odd(&stream, 9)?, 4);
    Ok(())
}
