//! One step of k-means: each point goes to its nearest centre, and each centre moves to the mean of its points.

use warpiter::prelude::*;

const CENTRES: usize = 100;

#[device]
fn point(index: usize) -> [f32; 3] {
    let bits = (index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = (bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    [16, 32, 48].map(|shift| f32::from((bits >> shift) as u16) / 65_536.0)
}

#[device]
fn nearest(point: [f32; 3], centres: &[[f32; 3]]) -> usize {
    let (mut best, mut least) = (0, f32::INFINITY);
    for (number, centre) in centres.iter().enumerate() {
        let [x, y, z] = [point[0] - centre[0], point[1] - centre[1], point[2] - centre[2]];
        if x * x + y * y + z * z < least {
            (best, least) = (number, x * x + y * y + z * z);
        }
    }
    best
}

fn main() -> warpiter::Result<()> {
    let stream = Device::best()?.stream()?;
    let len = if stream.device().is_cuda() { 10_000_000 } else { 100_000 };
    let points = CountingIterator::new(0)
        .take(len)
        .map(op!(|index| point(index)))
        .to_buffer()
        .run(&stream)?;
    let first: Vec<_> = (0..CENTRES).map(point).collect();
    let (centres, mut sums) = (&stream.upload(&first)?, stream.zeros(CENTRES)?);

    let members = points.iter().map(op!(|p| (nearest(p, centres), (p, 1u32))));
    members.reduce_by_index(&mut sums, Sum).run(&stream)?;
    let means = sums.iter().map(op!(|(sum, count): ([f32; 3], u32)| sum.map(|v| v / count as f32)));
    let moved = means.to_vec().run(&stream)?;

    let mut expected = [([0.0f64; 3], 0.0); CENTRES];
    for p in (0..len).map(point) {
        let (sum, count) = &mut expected[nearest(p, &first)];
        (*sum, *count) = (std::array::from_fn(|k| sum[k] + f64::from(p[k])), *count + 1.0);
    }
    for (mean, (sum, count)) in moved.iter().zip(expected) {
        assert!((0..3).all(|k| (f64::from(mean[k]) - sum[k] / count).abs() < 1e-5));
    }
    println!("{CENTRES} centres have moved to the means of {len} points on {}", stream.device());
    Ok(())
}
