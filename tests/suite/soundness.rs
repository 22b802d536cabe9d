//! Ways in which safe code might try to reach memory that it must not.

use crate::{assert_error, everywhere, on_best};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use warpiter::kernel::Slot;
use warpiter::prelude::*;

#[kernel]
fn first_of(from: &[usize], to: &[Slot<usize>]) {
    to[0].set(from[0]);
}

#[test]
fn another_devices_buffer_is_refused_in_every_role() {
    everywhere(|s| {
        let theirs = &Device::emulated_peer().stream()?;
        let (foreign, mut written, mut bytes) = (
            &theirs.upload(&[0usize, 2])?,
            theirs.zeros::<usize>(2)?,
            theirs.zeros::<u8>(1 << 20)?,
        );
        let (x, mut y, mut one) =
            (&s.upload(&[1usize, 0])?, s.full(2, 7usize)?, s.zeros::<usize>(1)?);
        assert_error!(inclusive_scan(foreign, &mut y, Sum).run(s), WrongDevice { .. });
        assert_error!(radix_sort(x, &mut written).run(s), WrongDevice { .. });
        assert_error!(
            transform(x.iter().map(op!(|k| foreign[k])), &mut y).run(s),
            WrongDevice { .. }
        );
        assert_error!(transform(foreign.iter().gather(x), &mut y).run(s), WrongDevice { .. });
        assert_error!(x.iter().take(foreign).sum().run(s), WrongDevice { .. });
        assert_error!(segmented_reduce(x, foreign, &mut one, Sum, 0).run(s), WrongDevice { .. });
        assert_error!(histogram_range(x, foreign, &mut one).run(s), WrongDevice { .. });
        assert_error!(radix_sort(x, &mut y).scratch(&mut bytes).run(s), WrongDevice { .. });
        assert_error!(first_of(Launch::new(1, 1), foreign, &mut y).run(s), WrongDevice { .. });
        assert_error!(foreign.to_vec(s), WrongDevice { .. });
        assert_eq!((y.to_vec(s)?, written.to_vec(theirs)?), (vec![7, 7], vec![0, 0]));
        Ok(())
    });
}

#[test]
fn forgetting_a_flow_or_its_guard_lets_nothing_touch_what_it_borrowed() {
    on_best(|s| {
        for (backend, is_ended) in [
            (Backend::Streams, false),
            (Backend::Streams, true),
            (Backend::Graph, false),
            (Backend::Graph, true),
        ] {
            let (mut items, mut pinned, mut buffer) =
                (vec![1u32; 1000], s.pin(&[1u32; 1000])?, s.full(1000, 1u32)?);
            let mut flow = Flow::builder().backend(backend).on_stream(s)?;
            let mut all = [
                flow.import_mut(&mut items)?,
                flow.import_mut(&mut pinned)?,
                flow.import_mut(&mut buffer)?,
            ];
            flow.task(Vec::from_iter(&mut all), |s, all| {
                crate::streams::stall(s)?;
                all.into_iter().try_for_each(|x| fill(x, 2).run(s))
            })?;
            if is_ended {
                std::mem::forget(flow.finalize_async()?)
            } else {
                std::mem::forget(flow)
            }
            items.fill(3);
            pinned.write()?.fill(3);
            fill(&mut buffer, 3).run(s)?;
            crate::streams::stall(s)?;
            assert_eq!([&buffer.to_vec(s)?, &items, pinned.read()?], [[3; 1000]; 3]);
        }
        Ok(())
    });
}

#[test]
fn lent_scratch_has_no_padding_left_in_it_on_the_host() -> warpiter::Result<()> {
    let s = &Device::cpu().stream()?;
    let mut x = s.upload(&(0..1000).rev().map(|key| (key, 1u8)).collect::<Vec<(u64, u8)>>())?;
    let job = radix_sort_in_place(&mut x);
    let mut memory = s.full(job.scratch_bytes()? + 1, 9u8)?;
    job.scratch(&mut memory).run(s)?;
    assert!(
        memory
            .to_vec(s)?
            .split_last()
            .is_some_and(|(&last, used)| last == 9 && used.iter().all(|&byte| byte == 0))
    );
    assert!(x.to_vec(s)?.is_sorted());
    Ok(())
}

#[test]
fn no_thread_writes_a_buffer_that_an_op_reads_after_its_borrow_has_ended() {
    struct Holder {
        cell: Buffer<u32>,
    }
    fn as_op<F: Op<(u32,)>>(closure: F) -> F {
        closure
    }
    let s = &Device::cpu().stream().unwrap();
    let (shared, is_over) =
        (&Mutex::new(Holder { cell: s.zeros(1).unwrap() }), &AtomicBool::new(false));
    // The lock is given up as soon as the inner op has answered.
    let poser = as_op(move |request| {
        let holder = &*shared.lock().unwrap();
        as_op(op!(|_: u32| {
            let first = holder.cell[0];
            (0..200_000).any(|_| holder.cell[0] != first)
        }))(request)
    });
    let has_changed = std::thread::scope(|scope| {
        scope.spawn(|| {
            let own = &Device::cpu().stream().unwrap();
            for value in (1..).take_while(|_| !is_over.load(Relaxed)) {
                fill(&mut shared.lock().unwrap().cell, value).run(own).unwrap();
                std::thread::yield_now();
            }
        });
        let found = CountingIterator::new(0u32).take(50).map(&poser).to_vec().run(s);
        is_over.store(true, Relaxed);
        found
    });
    assert_eq!(has_changed.unwrap(), [false; 50]);
}
