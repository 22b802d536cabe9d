//! Top-p sampling: each row of logits draws a token from its likeliest ones, whose probabilities add up to `p`.

use warpiter::Result;
use warpiter::prelude::*;

/// The rows of logits, and a uniform draw for each.
pub struct Sampler {
    pub logits: Buffer<f32>,
    pub draws: Buffer<f32>,
    pub vocabulary: usize,
    pub p: f32,
}

#[device]
fn uniform(index: usize) -> f32 {
    let bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (((bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 41) as f32 + 0.5)
        / (1 << 23) as f32
}

impl Sampler {
    /// Random logits whose probabilities follow a power law, as a language model's do.
    pub fn new(stream: &Stream, rows: usize, vocabulary: usize) -> Result<Self> {
        let numbers = CountingIterator::new(0usize).map(op!(|index| uniform(index)));
        let logits =
            numbers.take(rows * vocabulary).map(op!(|u| -1.5 * u.ln())).to_buffer().run(stream)?;
        Ok(Self { logits, draws: numbers.take(rows).to_buffer().run(stream)?, vocabulary, p: 0.9 })
    }

    /// A token for each row. Only the likeliest tokens are sorted, and more of them if they turn out to be too few.
    pub fn sample(&self, stream: &Stream) -> Result<Vec<usize>> {
        let (rows, count) = (self.logits.iter().rows(self.vocabulary), self.draws.len());
        let (weight, mut totals) =
            (op!(|(v, top): (f32, f32)| (v - top).exp()), stream.zeros(count)?);
        rows.with_fold(Max).map(weight).sum().store(&mut totals).run(stream)?;
        let mut k = self.vocabulary.min(1024);
        loop {
            let (mut tokens, mut best, mut mass) =
                (stream.zeros(count * k)?, stream.zeros(count * k)?, stream.zeros(count * k)?);
            rows.top_k(k).store((&mut tokens, &mut best)).run(stream)?;
            best.iter()
                .rows(k)
                .with_fold(Max)
                .map(weight)
                .scan(Sum)
                .store(&mut mass)
                .run(stream)?;
            if let Some(drawn) = self.draw(stream, &tokens, &mass, &totals)? {
                return Ok(drawn);
            }
            k = self.vocabulary.min(16 * k);
        }
    }

    /// Each row's draw, given its likeliest tokens, their running weights, and the weight of all.
    /// It is `None` if some row needs more tokens than it has there.
    pub fn draw<T: DeviceValue>(
        &self,
        stream: &Stream,
        tokens: &Buffer<T>,
        mass: &Buffer<f32>,
        totals: &Buffer<f32>,
    ) -> Result<Option<Vec<T>>> {
        let (p, k) = (self.p, mass.len() / totals.len());
        let has_all = k == self.vocabulary;
        let draws = totals.iter().zip(&self.draws).enumerate().map(
            op!(<T> |(row, (total, draw)): (usize, (f32, f32))| {
                let mass = &mass[row * k..][..k];
                let last = mass[..k - 1].partition_point(|&sum| sum < p * total);
                let rank = mass[..last].partition_point(|&sum| sum <= draw * mass[last]);
                (has_all || mass[last] >= p * total).then_some(tokens[row * k + rank])
            }),
        );
        Ok(draws.to_vec().run(stream)?.into_iter().collect())
    }
}
