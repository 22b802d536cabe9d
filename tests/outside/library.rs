//! Another project's library, which has a bundle of its own.

use gpu::prelude::*;

pub fn count_odd(stream: &Stream, len: usize) -> gpu::Result<u64> {
    gpu::embed_bundle(include_bytes!("kernels.warpiter"))?;
    let job = CountingIterator::new(0u64).map(op!(|v| v & 1)).take(len).sum();
    assert!(job.ptx()?.concat().contains(".entry"));
    job.run(stream)
}
