use warpiter::prelude::*;

fn wide_scatter(slots: &mut Buffer<[u64; 2]>, places: &Buffer<u32>) {
    let _ = PermutationOutputIterator::new(slots, places);
}

fn silent_conversion(x: &Buffer<i32>, y: &mut Buffer<f32>) {
    let _ = inclusive_scan(x, y, Sum);
}

fn main() {}
