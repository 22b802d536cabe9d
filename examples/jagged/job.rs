//! The sum and the maximum of each of many lists, in one pass.

use warpiter::Result;
use warpiter::prelude::*;

pub struct Lists {
    values: Buffer<f32>,
    /// List `k` is `values[offsets[k]..offsets[k + 1]]`.
    offsets: Buffer<u32>,
    sums: Buffer<f32>,
    maxima: Buffer<f32>,
}

impl Lists {
    /// 20 million lists of 0 to 15 items. These are small whole numbers, so that sums are exact.
    pub fn new(stream: &Stream) -> Result<Self> {
        const LISTS: usize = 20_000_000;
        let lengths = ShuffleIterator::new(LISTS + 1, 1).map(op!(|k| (k % 16) as u32));
        let mut offsets = stream.zeros(LISTS + 1)?;
        exclusive_scan(lengths, &mut offsets, Sum, 0).run(stream)?;
        let len = offsets.slice(LISTS..)?.to_vec(stream)?[0] as usize;
        let values = ShuffleIterator::new(len, 2)
            .map(op!(|k| (k % 2001) as f32 - 1000.0))
            .to_buffer()
            .run(stream)?;
        Ok(Self { values, offsets, sums: stream.zeros(LISTS)?, maxima: stream.zeros(LISTS)? })
    }

    pub fn run(&mut self, stream: &Stream) -> Result<()> {
        let both = op!(|a: (f32, f32), b: (f32, f32)| (a.0 + b.0, a.1.max(b.1)));
        let pairs = self.values.iter().map(op!(|v| (v, v)));
        let outputs = (&mut self.sums, &mut self.maxima);
        segmented_reduce(pairs, &self.offsets, outputs, both, (0.0, f32::NEG_INFINITY)).run(stream)
    }

    pub fn is_right(&self, stream: &Stream) -> Result<bool> {
        let (values, offsets) = (self.values.to_vec(stream)?, self.offsets.to_vec(stream)?);
        let lists = offsets
            .windows(2)
            .map(|ends| values[ends[0] as usize..ends[1] as usize].iter().copied());
        let expected =
            lists.map(|list| (list.clone().sum(), list.fold(f32::NEG_INFINITY, f32::max)));
        Ok(expected.eq(self.sums.to_vec(stream)?.into_iter().zip(self.maxima.to_vec(stream)?)))
    }
}
