//! Ordering between streams, and the checks that every job goes through.

use crate::{assert_error, everywhere, on_best};
use std::sync::Mutex;
use warpiter::Result;
use warpiter::prelude::*;

/// Keeps a GPU's stream busy for a while, with one thread, so that other streams can overtake it.
pub fn stall(s: &Stream) -> Result<()> {
    let rounds = if s.device().is_cuda() { 20_000_000u32 } else { 1 };
    let slow =
        op!(|seed: u64| (0..rounds).fold(seed, |state, _| state.wrapping_mul(state | 3) ^ 5));
    transform(ConstantIterator::new(1).map(slow), &mut s.zeros(1)?).run(s)
}

#[test]
fn conflicting_jobs_run_in_the_order_of_their_calls() {
    on_best(|a| {
        let (b, c) = (&a.device().stream()?, &a.device().stream()?);
        let (mut x, mut copy, mut looked_up) =
            (a.zeros::<u32>(1000)?, b.zeros(1000)?, c.zeros(1000)?);
        // The first round loads the kernels, which can make the whole device wait.
        for value in [1, 2, 3] {
            stall(a)?;
            fill(&mut x, value).run(a)?;
            stall(b)?;
            transform(&x, &mut copy).run(b)?;
            let table = &x;
            transform(CountingIterator::new(0usize).map(op!(|i| table[i])), &mut looked_up)
                .run(c)?;
            stall(b)?;
            update(&mut copy, &x, op!(|copy, x| copy + x)).run(b)?;
            fill(&mut x, 99).run(a)?;
            assert_eq!(
                (copy.to_vec(c)?, looked_up.to_vec(a)?),
                (vec![2 * value; 1000], vec![value; 1000])
            );
        }
        Ok(())
    });
}

#[test]
fn a_dropped_buffer_is_not_reused_under_its_readers() {
    on_best(|a| {
        let mut total = a.zeros::<u32>(1)?;
        for _ in 0..3 {
            let (x, b) = (a.full(1 << 20, 1u32)?, a.device().stream()?);
            stall(&b)?;
            x.iter().sum().store(&mut total).run(&b)?;
            assert_eq!(x.iter().sum().run(a)?, 1 << 20);
            drop((x, b));
            let reused = a.full(1 << 20, 2u32)?;
            assert_eq!((reused.iter().sum().run(a)?, total.to_vec(a)?), (2 << 20, vec![1 << 20]));
        }
        a.device().trim()
    });
}

#[test]
fn a_download_waits_for_the_stream() {
    on_best(|s| {
        let mut x = s.zeros::<u32>(1 << 26)?;
        fill(&mut x, 7).run(s)?;
        assert!(x.to_vec(s)?.iter().all(|&v| v == 7));
        Ok(())
    });
}

#[test]
fn threads_share_a_stream() {
    everywhere(|s| {
        let work = |thread: u32| {
            (0..30).try_for_each(|round| {
                let x = s.full(20_000, thread + round)?;
                x.iter().sum().run(s).map(|sum| assert_eq!(sum, 20_000 * (thread + round)))
            })
        };
        std::thread::scope(|scope| {
            [1, 100, 200, 300]
                .map(|thread| scope.spawn(move || work(thread)))
                .into_iter()
                .try_for_each(|t| t.join().unwrap())
        })
    });
}

#[test]
fn bad_jobs_are_refused() {
    on_best(|s| {
        let foreign = Device::emulated().stream()?.upload(&[1u32])?;
        let table = &foreign;
        assert_error!(foreign.to_vec(s), WrongDevice { .. });
        assert_error!(foreign.iter().sum().run(s), WrongDevice { .. });
        assert_error!(
            ConstantIterator::new(0).map(op!(|i: usize| table[i])).take(1).to_vec().run(s),
            WrongDevice { .. }
        );
        assert_error!(Device::cuda(1000), NoDevice { ordinal: 1000, .. });
        Ok(())
    });
    let s = &Device::emulated().stream().unwrap();
    assert_error!(s.full(1, [0u8; 5000]), ParametersTooLarge { limit: 4096, .. });
}

#[test]
fn an_op_cannot_answer_with_a_kept_reply() {
    fn replaying<F: Op<(u32,)>>(op: F) -> impl Op<(u32,), Out = F::Out>
    where
        F::Raw: Send,
    {
        let kept = Mutex::new(None);
        move |request| {
            let old = kept.lock().unwrap().replace(op(request));
            old.expect("the first reply is only kept")
        }
    }
    on_best(|s| {
        let op = replaying(op!(|v| v + 1));
        let run = || ConstantIterator::new(1).map(&op).take(1).to_vec().run(s);
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).is_err());
        assert_error!(run(), StaleOp);
        Ok(())
    });
}
