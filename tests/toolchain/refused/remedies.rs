use warpiter::prelude::*;

fn plain_closure(x: &Buffer<f32>) {
    let _ = x.iter().map(|v: f32| v + 1.0);
}

fn plain_closure_without_types(x: &Buffer<f32>) {
    let _ = x.iter().map(|v| v + 1.0);
}

fn captured_vec(table: Vec<f32>) {
    let _ = op!(|i: usize| table[i]);
}

fn assignment(x: &Buffer<f32>) {
    let _ = op!(|i: usize| x[i] += 1.0);
}

fn sorted_filter(x: &Buffer<u32>, out: &mut Buffer<u32>) {
    let _ = radix_sort(x.iter().filter(op!(|v| v > 0)), out);
}

fn undeclared_result<T: Float + DeviceValue>(f: impl Op<(f32,), Out = T>) -> impl Op<(f32,), Out = T> {
    op!(|v| f.apply((v,)).sqrt())
}

fn local_closure() {
    let twice = |v: f32| v * 2.0;
    let _ = op!(|v: f32| twice(v));
}

fn op_called_like_a_function(f: impl Op<(f32,), Out = f32>) {
    let _ = op!(|v: f32| f(v));
}

fn helper(v: f32) -> f32 {
    v
}

fn foreign_function() {
    let _ = op!(|v: f32| helper(v));
}

#[derive(Clone, Copy, Capture)]
struct Outside<S>(S);

#[derive(Clone, Copy, DeviceValue)]
struct NotPod(glam::BVec2);

fn main() {}
