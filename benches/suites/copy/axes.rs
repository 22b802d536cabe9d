//! Sums over some axes, beside `torch.sum`.

use super::Suite;
use crate::harness::{Result, all, list, position, random, row};
use warpiter::prelude::*;

const CASES: [(&str, &[usize], &[usize]); 16] = [
    ("rows", &[16_384, 16_384], &[1]),
    ("rows-odd", &[16_001, 16_003], &[1]),
    ("rows-of-1000", &[250_000, 1000], &[1]),
    ("rows-of-64", &[4_000_000, 64], &[1]),
    ("rows-of-3", &[80_000_000, 3], &[1]),
    ("rows-few", &[10, 25_000_000], &[1]),
    ("columns", &[16_384, 16_384], &[0]),
    ("columns-odd", &[16_001, 16_003], &[0]),
    ("columns-64", &[4_000_000, 64], &[0]),
    ("columns-3", &[80_000_000, 3], &[0]),
    ("columns-short", &[10, 25_000_000], &[0]),
    ("middle", &[512, 1024, 512], &[1]),
    ("middle-odd", &[637, 631, 641], &[1]),
    ("middle-narrow", &[100_000, 300, 8], &[1]),
    ("all", &[16_384, 16_384], &[0, 1]),
    ("outer", &[320, 256, 56, 56], &[0, 2, 3]),
];

impl Suite {
    pub fn axes(&mut self) -> Result<()> {
        if !self.bench.wants("axes/") {
            return Ok(());
        }
        // Sums of these are exact in any order.
        let host = random(1 << 28, 7, |bits| (bits % 9) as f32 - 4.0);
        let (stream, x) = (&self.bench.stream, self.bench.stream.upload(&host)?);
        for (name, shape, axes) in CASES {
            let (name, dense) = (format!("axes/{name}"), Layout::row_major(shape)?);
            if !self.bench.wants(&name) {
                continue;
            }
            let order: Vec<_> = (0..shape.len())
                .filter(|axis| !axes.contains(axis))
                .chain(axes.iter().copied())
                .collect();
            let (by_output, each) =
                (dense.permute(&order)?, axes.iter().map(|&axis| shape[axis]).product::<usize>());
            let mut y = stream.full(dense.len() / each, f32::NAN)?;
            let peer = self.python.ask(&format!("sum\t{}\t{}", list(shape), list(axes)))?;
            let sum = |y: &mut Buffer<f32>| {
                reduce_axes(x.view(dense.clone())?, axes, y, Sum, 0.0).run(stream)
            };
            // Checking first also gives the driver time to clear the memory that the peer freed.
            sum(&mut y)?;
            let got = y.to_vec(stream)?;
            if !all(got.len(), |k| {
                got[k]
                    == (k * each..(k + 1) * each)
                        .map(|i| host[position(&by_output, i)])
                        .sum::<f32>()
            }) {
                return Err(format!("{name}: our output is wrong").into());
            }
            let ours = self.bench.time_large(&mut || Ok(sum(&mut y)?))?;
            let mut half = stream.zeros::<f32>((dense.len() + y.len()) / 2)?;
            let memcpy = self.bench.time_large(&mut || {
                Ok(transform(x.slice(..half.len())?, &mut half).run(stream)?)
            })?;
            let peer = peer.first().map(|(peer, time)| (peer.as_str(), *time));
            row("copy", &name, 4 * (dense.len() + y.len()), ours, peer, Some(memcpy));
        }
        Ok(())
    }
}
