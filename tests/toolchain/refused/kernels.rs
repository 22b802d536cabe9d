use warpiter::kernel::*;
use warpiter::prelude::*;

#[kernel]
fn scale(_input: &[f32], _output: &[Slot<f32>], _factor: f32) {}

fn wrong_arguments(launch: Launch, x: &Buffer<f32>, y: &mut Buffer<f32>, bytes: &Buffer<u8>) {
    let _ = scale(launch, x, &mut *y, 2u32);
    let _ = scale(launch, bytes, &mut *y, 2.0);
    let _ = scale(launch, x, x, 2.0);
}

fn reads_its_output(launch: Launch, y: &mut Buffer<f32>) {
    let _ = scale(launch, &*y, &mut *y, 2.0);
}

#[kernel]
fn exclusive(_output: &mut [f32]) {}

#[kernel]
fn returns() -> u32 {
    0
}

fn main() {}
