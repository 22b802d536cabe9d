use warpiter::prelude::*;

fn on_the_host(v: f32) -> f32 {
    v
}

fn plain_function() {
    let _ = op!(|v: f32| on_the_host(v));
}

fn host_memory(table: &'static [f32]) {
    let _ = op!(|_: usize| table);
}

fn undeclared<T: Float + DeviceValue>() -> impl Op<(T,), Out = T> {
    op!(|v| v.sqrt())
}

fn wrong_type(x: &Buffer<f32>) {
    let _ = x.iter().map(op!(|v| v + 1u8));
}

fn silent_conversion(x: &Buffer<i32>, out: &mut Buffer<f32>) {
    let _ = reduce_into(x, out, Sum, 3, 0);
}

fn main() {}
