//! A sparse matrix in compressed rows, times a vector.

use warpiter::Result;
use warpiter::prelude::*;

const SIDE: usize = 4_000_000;

pub struct Sparse {
    /// Row `k` has the entries `starts[k]..starts[k + 1]`.
    starts: Buffer<u32>,
    columns: Buffer<u32>,
    values: Buffer<f32>,
    x: Buffer<f32>,
    y: Buffer<f32>,
}

impl Sparse {
    /// Rows have 0 to 63 entries, in any columns. All numbers are small and whole, so that sums are exact.
    pub fn new(stream: &Stream) -> Result<Self> {
        let mut starts = stream.zeros(SIDE + 1)?;
        exclusive_scan(
            ShuffleIterator::new(SIDE + 1, 1).map(op!(|k| (k % 64) as u32)),
            &mut starts,
            Sum,
            0,
        )
        .run(stream)?;
        let entries = starts.slice(SIDE..)?.to_vec(stream)?[0] as usize;
        let small = |len, seed| {
            ShuffleIterator::new(len, seed)
                .map(op!(|k| (k % 19) as f32 - 9.0))
                .to_buffer()
                .run(stream)
        };
        let columns = ShuffleIterator::new(entries, 2)
            .map(op!(|k| (k % SIDE) as u32))
            .to_buffer()
            .run(stream)?;
        Ok(Self {
            starts,
            columns,
            values: small(entries, 3)?,
            x: small(SIDE, 4)?,
            y: stream.zeros(SIDE)?,
        })
    }

    pub fn run(&mut self, stream: &Stream) -> Result<()> {
        let terms = self.x.iter().gather(&self.columns).zip(&self.values).map(op!(|(x, a)| a * x));
        segmented_reduce(terms, &self.starts, &mut self.y, Sum, 0.0).run(stream)
    }

    pub fn is_right(&self, stream: &Stream) -> Result<bool> {
        let (starts, columns) = (self.starts.to_vec(stream)?, self.columns.to_vec(stream)?);
        let (values, x) = (self.values.to_vec(stream)?, self.x.to_vec(stream)?);
        let row = |ends: &[u32]| {
            (ends[0] as usize..ends[1] as usize)
                .map(|k| values[k] * x[columns[k] as usize])
                .sum::<f32>()
        };
        Ok(starts.windows(2).map(row).eq(self.y.to_vec(stream)?))
    }
}
