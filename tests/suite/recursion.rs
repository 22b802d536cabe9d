//! Recursion works to the stated depth, and is a panic past it.

use crate::{assert_error, check_map, everywhere};
use warpiter::kernel::{Slot, thread};
use warpiter::prelude::*;

/// The most calls of recursive functions that can be under way in one thread.
const DEPTH: u32 = 128;

/// It makes `n + 1` calls, and no compiler turns it into a loop.
#[device]
fn descend(n: u32, seed: u32) -> u32 {
    if n == 0 {
        return seed;
    }
    let mut table = [seed; 40];
    table[n as usize % 40] = n;
    let below = descend(n - 1, seed.rotate_left(3) ^ n);
    table[below as usize % 40].wrapping_mul(31) ^ below.rotate_left(n)
}

#[device]
mod mutual {
    pub fn ping(n: u32) -> u64 {
        if n == 0 { 1 } else { pong(n - 1).rotate_left(n) ^ 5 }
    }

    fn pong(n: u32) -> u64 {
        if n == 0 { 2 } else { ping(n - 1).swap_bytes().wrapping_add(n.into()) }
    }

    #[derive(Clone, Copy)]
    pub struct Tree(pub u32);

    impl Tree {
        pub fn leaves(self) -> u32 {
            if self.0 < 2 { 1 } else { Self(self.0 - 1).leaves() + Self(self.0 - 2).leaves() }
        }
    }
}

#[kernel]
fn descend_each(depth: u32, results: &[Slot<u32>]) {
    results[thread::rank()].set(descend(depth, thread::rank() as u32));
}

#[test]
fn it_works_up_to_the_limit() {
    let depths = [0, 1, 50, 100, DEPTH - 1];
    check_map(&depths, op!(|n| descend(n, 9)), |n| descend(n, 9));
    check_map(&depths, op!(|n| mutual::ping(n)), mutual::ping);
    check_map(&[0, 5, 20], op!(|n| mutual::Tree(n).leaves()), |n| mutual::Tree(n).leaves());
    everywhere(|s| {
        let mut results = s.zeros(64)?;
        descend_each(Launch::new(1, 64), 100, &mut results).run(s)?;
        assert!(results.to_vec(s)?.into_iter().eq((0..64).map(|seed| descend(100, seed))));
        Ok(())
    });
}

#[test]
fn past_the_limit_it_is_a_panic_and_the_device_lives() {
    everywhere(|s| {
        let deepest = |depth: u32| {
            let depths = CountingIterator::new(0u32).take(5000).map(op!(|i| depth >> (i % 3)));
            depths.map(op!(|n| descend(n, 1))).max().run(s)
        };
        for depth in [DEPTH, 10_000, u32::MAX] {
            assert_error!(deepest(depth), Panic { .. });
            assert_eq!(deepest(100)?, [100, 50, 25].map(|n| descend(n, 1)).into_iter().max());
        }
        let endless = ConstantIterator::new(u32::MAX).take(9).map(op!(|n| mutual::ping(n)));
        assert_error!(endless.to_vec().run(s), Panic { .. });
        let mut results = s.zeros(64)?;
        descend_each(Launch::new(1, 64), 1 << 20, &mut results).run(s)?;
        assert_error!(s.synchronize(), Panic { .. });
        Ok(())
    });
}

#[test]
fn the_host_can_call_a_device_function_to_any_depth() {
    assert_ne!(descend(1000, 1), descend(1001, 1));
}

#[test]
fn it_works_on_a_part_of_a_gpu() -> warpiter::Result<()> {
    let device = Device::best()?;
    let mut flow = Flow::new(&device);
    let mut y = flow.empty::<u32>(&[3])?;
    flow.task_at(&device.split(2)?[1], y.write(), |s, y| {
        transform(ConstantIterator::new(120).map(op!(|n| descend(n, 4))), y).run(s)
    })?;
    assert_eq!(flow.wait(&y)?, [descend(120, 4); 3]);
    flow.finalize()
}
