//! An op with an atomic, in a job that may call it any number of times.

use warpiter::prelude::*;

fn main() -> warpiter::Result<()> {
    let stream = Device::cpu().stream()?;
    let mut calls = stream.zeros::<u32>(1)?;
    let cells = calls.atomic();
    let count = op!(|v: u32| cells[0].fetch_add(v));
    CountingIterator::new(0).take(5).map(count).sum().run(&stream).map(drop)
}
