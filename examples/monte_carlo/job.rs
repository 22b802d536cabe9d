//! Estimates π from random points that are never stored.

use warpiter::Result;
use warpiter::prelude::*;

const POINTS: usize = 1 << 30;

/// Philox 4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): four random words from a counter and a key.
#[device]
fn philox(counter: u64, mut key: [u32; 2]) -> [u32; 4] {
    let mut words = [counter as u32, (counter >> 32) as u32, 0, 0];
    for _ in 0..10 {
        let (a, b) = (words[0] as u64 * 0xd251_1f53, words[2] as u64 * 0xcd9e_8d57);
        words = [
            (b >> 32) as u32 ^ words[1] ^ key[0],
            b as u32,
            (a >> 32) as u32 ^ words[3] ^ key[1],
            a as u32,
        ];
        key = [key[0].wrapping_add(0x9e37_79b9), key[1].wrapping_add(0xbb67_ae85)];
    }
    words
}

/// How many of a counter's two points are inside the circle.
#[device]
fn hits(counter: u64, key: [u32; 2]) -> u64 {
    let [a, b, c, d] = philox(counter, key).map(|word| word as f32 / 4_294_967_296.0);
    (a * a + b * b < 1.0) as u64 + (c * c + d * d < 1.0) as u64
}

pub struct Estimate {
    key: [u32; 2],
    pi: f64,
}

impl Estimate {
    pub fn new(_: &Stream) -> Result<Self> {
        Ok(Self { key: [2026, 7], pi: 0.0 })
    }

    pub fn run(&mut self, stream: &Stream) -> Result<()> {
        let key = self.key;
        let inside = CountingIterator::new(0u64)
            .take(POINTS / 2)
            .map(op!(|counter| hits(counter, key)))
            .sum()
            .run(stream)?;
        self.pi = 4.0 * inside as f64 / POINTS as f64;
        Ok(())
    }

    /// The estimate is within five standard errors, each of 0.00005, and the generator gives its published first words.
    pub fn is_right(&self, _: &Stream) -> Result<bool> {
        Ok((self.pi - std::f64::consts::PI).abs() < 2.5e-4
            && philox(0, [0; 2])[..2] == [0x6627_e8d5, 0xe169_c58d])
    }
}
