use warpiter::prelude::*;

fn reads_its_output(x: &mut Buffer<u32>) {
    let table = &*x;
    let _ = transform(CountingIterator::new(0usize).map(op!(|i| table[i])), &mut *x);
}

fn changes_a_capture(mut calls: u32) {
    let _ = op!(|v: u32| calls += v);
}

fn main() {}
