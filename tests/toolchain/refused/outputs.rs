use warpiter::prelude::*;

fn silent_conversion(x: &Buffer<i32>, y: &mut Buffer<f32>) {
    let _ = inclusive_scan(x, y, Sum);
}

fn main() {}
