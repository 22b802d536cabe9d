use warpiter::prelude::*;

fn reads_its_output(x: &mut Buffer<u32>) {
    let table = &*x;
    let _ = transform(CountingIterator::new(0usize).map(op!(|i| table[i])), &mut *x);
}

fn changes_a_capture(mut calls: u32) {
    let _ = op!(|v: u32| calls += v);
}

fn outlives_its_buffer(stream: &Stream, x: Buffer<u32>) {
    let job = x.iter().sum();
    drop(x);
    let _ = job.run(stream);
}

fn writes_what_the_host_is_reading(stream: &Stream, x: &Buffer<u32>, host: &mut PinnedBuffer<u32>) {
    let items = host.read();
    let _ = x.copy_to(host).run(stream);
    drop(items);
}

fn reads_its_atomics(x: &mut Buffer<u32>) {
    let (cells, table) = (x.atomic(), &*x);
    let _ = for_each(1, op!(|i| cells[i].fetch_add(table[i])));
}

fn two_threads_write(stream: &Stream, x: &mut Buffer<u32>) {
    std::thread::scope(|scope| {
        scope.spawn(|| fill(&mut *x, 1).run(stream));
        scope.spawn(|| fill(&mut *x, 2).run(stream));
    });
}

fn lends_what_dies_with_its_reply() -> impl Op<(usize,), Out = u32> {
    |request: warpiter::__private::Request<'_, (usize,)>| {
        let items = vec![1u32];
        let table = Slice::from_host(&items);
        (op!(|i: usize| table[i]))(request)
    }
}

fn main() {}
