//! Video frames, with padded rows of RGB bytes, become normalised planes of floats.

use warpiter::Result;
use warpiter::prelude::*;

const FRAMES: usize = 64;
const ROWS: usize = 1080;
const COLUMNS: usize = 1920;
/// The bytes from one row to the next.
const PITCH: usize = 6144;
const MEAN: [f32; 3] = [123.7, 116.3, 103.5];
const SCALE: [f32; 3] = [1.0 / 58.4, 1.0 / 57.1, 1.0 / 57.4];

pub struct Frames {
    pixels: Buffer<u8>,
    planes: Buffer<f32>,
}

impl Frames {
    pub fn new(stream: &Stream) -> Result<Self> {
        let pixels =
            ShuffleIterator::new(FRAMES * ROWS * PITCH, 1).cast().to_buffer().run(stream)?;
        Ok(Self { pixels, planes: stream.zeros(FRAMES * 3 * ROWS * COLUMNS)? })
    }

    pub fn run(&mut self, stream: &Stream) -> Result<()> {
        let rows = self.pixels.shaped(&[FRAMES, ROWS, PITCH])?.slice(2, ..3 * COLUMNS, 1)?;
        let planar = rows.reshape(&[FRAMES, ROWS, COLUMNS, 3])?.permute(&[0, 3, 1, 2])?;
        let normalised = strided_iter(planar)
            .indexed()
            .map(op!(|([_, c, _, _], v)| (v as f32 - MEAN[c]) * SCALE[c]));
        transform(normalised, &mut self.planes).run(stream)
    }

    pub fn is_right(&self, stream: &Stream) -> Result<bool> {
        let (pixels, planes) = (self.pixels.to_vec(stream)?, self.planes.to_vec(stream)?);
        Ok(planes.chunks(COLUMNS).enumerate().all(|(k, found)| {
            let (frame, c, row) = (k / (3 * ROWS), k / ROWS % 3, k % ROWS);
            let bytes = pixels[(frame * ROWS + row) * PITCH + c..].iter().step_by(3);
            found.iter().zip(bytes).all(|(&found, &v)| found == (v as f32 - MEAN[c]) * SCALE[c])
        }))
    }
}
