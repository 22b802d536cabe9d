//! Maps between layouts, beside the plain copy between the same layouts.

use super::Suite;
use crate::harness::{FACTOR, Result, all, position, random, row, unit};
use warpiter::prelude::*;
use warpiter::{View, ViewMut};

impl Suite {
    /// `job` maps the permuted source, and perhaps `extra` more bytes an item, to a dense output.
    /// `expected` gets the source and an index. The peer's time is for as many bytes as ours.
    fn fused<T: DeviceValue + Default>(
        &self,
        (name, shape, order, extra): (&str, &[usize], &[usize], usize),
        item: fn(u64) -> T,
        job: impl Fn(View<'_, T>, &Buffer<T>, ViewMut<'_, f32>) -> warpiter::Result<()>,
        expected: impl Fn(T, &[T], usize) -> f32 + Sync,
    ) -> Result<()> {
        if !self.bench.wants(name) {
            return Ok(());
        }
        let (stream, from) = (&self.bench.stream, Layout::row_major(shape)?.permute(order)?);
        let (to, len) = (Layout::row_major(from.shape())?, from.len());
        let host = random(len, 6, item);
        let (x, other, mut y) =
            (stream.upload(&host)?, stream.upload(&host)?, stream.full(len, f32::NAN)?);
        let ours = self
            .bench
            .time_large(&mut || Ok(job(x.view(from.clone())?, &other, y.view_mut(to.clone())?)?))?;
        let got = y.to_vec(stream)?;
        if !all(len, |i| got[i] == expected(host[position(&from, i)], &host, i)) {
            return Err(format!("{name}: our output is wrong").into());
        }
        let mut z = stream.zeros::<f32>(len)?;
        let plain = self
            .bench
            .time_large(&mut || Ok(transform(y.view(from.clone())?, &mut z).run(stream)?))?;
        let memcpy = self.bench.time_large(&mut || Ok(transform(&y, &mut z).run(stream)?))?;
        let bytes = len * (size_of::<T>() + extra + size_of::<f32>());
        let scale = bytes as f64 / (2 * len * size_of::<f32>()) as f64;
        row("copy", name, bytes, ours, Some(("plain", plain * scale)), Some(memcpy * scale));
        Ok(())
    }

    pub fn fused_maps(&self) -> Result<()> {
        let (s, k) = (&self.bench.stream, FACTOR);
        let (means, scales) = ([124.0f32, 116.0, 104.0], [0.017f32, 0.018, 0.019]);
        let (mean, scale) = (&s.upload(&means)?, &s.upload(&scales)?);
        self.fused(
            ("fused/hwc-u8-to-chw-f32", &[40, 1080, 1920, 3], &[0, 3, 1, 2], 0),
            |bits| bits as u8,
            |x, _, y| {
                transform(
                    strided_iter(x)
                        .indexed()
                        .map(op!(|([_, c, _, _], v)| (v as f32 - mean[c]) * scale[c])),
                    y,
                )
                .run(s)
            },
            |v, _, i| (v as f32 - means[i / (1080 * 1920) % 3]) * scales[i / (1080 * 1920) % 3],
        )?;
        self.fused(
            ("fused/nchw-f16-to-nhwc-f32", &[256, 256, 56, 56], &[0, 2, 3, 1], 0),
            |bits| f16::from_f32(unit(bits)),
            |x, _, y| transform(strided_iter(x).cast::<f32>(), y).run(s),
            |v, _, _| v.to_f32(),
        )?;
        for case in [
            ("fused/scale-transposed", &[16_000, 16_000][..], &[1, 0][..], 0),
            ("fused/scale-transposed-odd", &[15_999, 16_001], &[1, 0], 0),
            ("fused/scale-heads", &[16, 4096, 32, 128], &[0, 2, 1, 3], 0),
        ] {
            self.fused(
                case,
                unit,
                |x, _, y| transform(strided_iter(x).map(op!(|v| k * v)), y).run(s),
                |v, _, _| k * v,
            )?;
        }
        self.fused(
            ("fused/add-transposed", &[16_000, 16_000], &[1, 0], 4),
            unit,
            |x, other, y| transform(strided_iter(x).zip(other).map(op!(|(a, b)| a + b)), y).run(s),
            |v, other, i| v + other[i],
        )
    }
}
