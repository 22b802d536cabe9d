//! One sequence of a transformer's key-value cache goes to the host, token by token instead of head by head.

use warpiter::Result;
use warpiter::prelude::*;

/// Each layer has keys and values.
const PLANES: usize = 2 * 32;
const SEQUENCES: usize = 2;
const HEADS: usize = 8;
const ROOM: usize = 4096;
const WIDTH: usize = 128;
/// The sequence that is moved, and how many tokens it has.
const SEQUENCE: usize = 1;
const TOKENS: usize = 3000;

pub struct Offload {
    cache: Buffer<f16>,
    host: PinnedBuffer<f16>,
}

impl Offload {
    pub fn new(stream: &Stream) -> Result<Self> {
        let items = ShuffleIterator::new(PLANES * SEQUENCES * HEADS * ROOM * WIDTH, 1)
            .map(op!(|k| f16::from_bits(k as u16 % 30_000)));
        Ok(Self {
            cache: items.to_buffer().run(stream)?,
            host: stream.pinned_zeros(TOKENS * PLANES * HEADS * WIDTH)?,
        })
    }

    /// It does not wait: the GPU rearranges one chunk while PCIe carries another.
    pub fn run(&mut self, stream: &Stream) -> Result<()> {
        let all = self.cache.shaped(&[PLANES, SEQUENCES, HEADS, ROOM, WIDTH])?;
        let used = all.index_axis(1, SEQUENCE)?.slice(2, ..TOKENS, 1)?;
        used.permute(&[2, 0, 1, 3])?.copy_to(&mut self.host).run(stream)
    }

    pub fn is_right(&self, stream: &Stream) -> Result<bool> {
        let cache = self.cache.to_vec(stream)?;
        Ok(self.host.read()?.chunks(WIDTH).enumerate().all(|(k, found)| {
            let (token, plane, head) = (k / (PLANES * HEADS), k / HEADS % PLANES, k % HEADS);
            *found
                == cache[(((plane * SEQUENCES + SEQUENCE) * HEADS + head) * ROOM + token) * WIDTH..]
                    [..WIDTH]
        }))
    }
}
