//! Sorts and top-k.

use crate::common::{assert_error, words};
use crate::{cost, everywhere, on_device, parts};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use warpiter::prelude::*;

#[test]
fn sorts_are_stable_and_fill_each_ranks_slots() {
    everywhere(|world, s| {
        for (len, distinct) in [(0, 1), (3, 2), (1500, 1), (1500, 40), (1500, u32::MAX)] {
            let keys: Vec<_> = words(8, len).into_iter().map(|word| word % distinct).collect();
            let mut expected: Vec<_> = keys.iter().copied().zip(0u64..).collect();
            expected.sort_by_key(|pair| std::cmp::Reverse(pair.0));
            let ways = parts(world, len);
            for (from, to) in ways.iter().zip(ways.iter().cycle().skip(1)) {
                let (x, places) =
                    (s.upload(&keys[from.clone()])?, CountingIterator::new(from.start as u64));
                let (mut y, mut moved) = (s.zeros(to.len())?, s.zeros(to.len())?);
                radix_sort(&x, &mut y)
                    .values(places, &mut moved)
                    .descending()
                    .over(world)
                    .run(s)?;
                assert!(y.iter().zip(&moved).to_vec().run(s)? == expected[to.clone()]);
                let (mut y, mut moved) = (s.zeros(to.len())?, s.zeros(to.len())?);
                merge_sort(&x, &mut y, op!(|a, b| a > b))
                    .values(places, &mut moved)
                    .over(world)
                    .run(s)?;
                assert!(y.iter().zip(&moved).to_vec().run(s)? == expected[to.clone()]);
            }
        }
        Ok(())
    });
}

#[test]
fn sorts_in_place_by_some_bits_and_of_indices() {
    on_device(|world, s| {
        let keys: Vec<_> = words(9, 4000).into_iter().map(|word| u64::from(word).pow(2)).collect();
        let (mut all, mut order) = (s.upload(&keys)?, s.zeros::<u32>(keys.len())?);
        argsort(&all, &mut order).run(s)?;
        all.sort().bits(20..57).run(s)?;
        for range in parts(world, keys.len()) {
            let (mut x, mut places) =
                (s.upload(&keys[range.clone()])?, s.zeros::<u32>(range.len())?);
            argsort(&x, &mut places).over(world).run(s)?;
            assert!(places.to_vec(s)? == order.to_vec(s)?[range.clone()]);
            x.sort().bits(20..57).over(world).run(s)?;
            assert!(x.to_vec(s)? == all.to_vec(s)?[range]);
        }
        let (x, mut y) = (s.zeros::<u64>(4)?, s.zeros::<u64>(4 + usize::from(world.rank() == 0))?);
        assert_error!(radix_sort(&x, &mut y).over(world).run(s), LengthMismatch { .. });
        Ok(())
    });
}

#[test]
fn a_comparison_that_contradicts_itself_loses_no_item() {
    on_device(|world, s| {
        let items = words(10, 3000);
        for (salt, range) in (0u32..).zip(parts(world, items.len())) {
            let mut x = s.upload(&items[range.clone()])?;
            let less = op!(|a: u32, b: u32| if salt == 0 {
                a % 50 != 0 && b % 50 != 0 && a < b
            } else {
                (a * 7 + b) % 2 == 0
            });
            x.map_in_place(op!(|v| v >> 4)).run(s)?;
            merge_sort_in_place(&mut x, less).over(world).run(s)?;
            x.sort().over(world).run(s)?;
            let mut expected: Vec<_> = items.iter().map(|v| v >> 4).collect();
            expected.sort_unstable();
            assert!(x.to_vec(s)? == expected[range]);
        }
        Ok(())
    });
}

/// The heap, with the bytes that are in use and the most that have been.
#[derive(Debug, Default)]
struct Counted([AtomicUsize; 2]);

// SAFETY: each block is the heap's, and is freed with its own layout.
unsafe impl warpiter::DeviceAllocator for Counted {
    fn allocate(&self, bytes: usize, _: *mut std::ffi::c_void) -> Option<NonNull<u8>> {
        self.0[1].fetch_max(self.0[0].fetch_add(bytes, Relaxed) + bytes, Relaxed);
        // SAFETY: the library asks for no empty block.
        NonNull::new(unsafe {
            std::alloc::alloc(std::alloc::Layout::from_size_align(bytes, 256).ok()?)
        })
    }

    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize, _: *mut std::ffi::c_void) {
        self.0[0].fetch_sub(bytes, Relaxed);
        // SAFETY: `allocate` has made the block with this layout.
        unsafe {
            std::alloc::dealloc(
                memory.as_ptr(),
                std::alloc::Layout::from_size_align_unchecked(bytes, 256),
            )
        }
    }
}

#[test]
fn a_sort_sends_each_item_once_and_takes_about_twice_its_share_of_scratch() {
    on_device(|world, s| {
        let (len, heap) = (150_000, Arc::new(Counted::default()));
        let s = &if s.device().is_cuda() {
            s.device().stream()?
        } else {
            s.device().stream()?.with_device_allocator(heap.clone())
        };
        // The ranks are in reverse order, so nearly all items move.
        let first = (world.size() - world.rank()) as u32 * (1 << 24);
        for spread in [1 << 24, 1] {
            let keys: Vec<_> = words(11, len)
                .into_iter()
                .map(|word| word % spread + first * (spread >> 24))
                .collect();
            let (mut x, mut values) = (s.upload(&keys)?, s.zeros::<u64>(len)?);
            let (rounds, bytes) = cost(world, || x.sort().values(&mut values).over(world).run(s))?;
            assert!(
                rounds < 60 && bytes as usize <= 12 * len / 100 * 102,
                "{rounds} rounds, {bytes} bytes"
            );
        }
        assert!(heap.0[1].load(Relaxed) <= 12 * len / 100 * 310, "{heap:?}");
        Ok(())
    });
}

#[test]
fn top_k_gives_every_rank_the_first_of_equals_with_their_positions() {
    everywhere(|world, s| {
        let keys: Vec<_> = words(12, 900).into_iter().map(|word| word % 50).collect();
        let mut expected: Vec<_> = keys.iter().copied().zip(0u32..).collect();
        expected.sort_by_key(|pair| std::cmp::Reverse(pair.0));
        for (k, range) in [400, 30, 0].into_iter().zip(parts(world, keys.len())) {
            let (x, mut y, mut places) = (s.upload(&keys[range])?, s.zeros(k)?, s.zeros::<u32>(k)?);
            top_k(&x, &mut y).indices(&mut places).over(world).run(s)?;
            assert!(y.iter().zip(&places).to_vec().run(s)? == expected[..k]);
            let (mut y, mut places) = (s.zeros(901)?, s.zeros::<u32>(901)?);
            assert_error!(
                top_k(&x, &mut y).indices(&mut places).over(world).run(s),
                TooShort { asked: 901, len: 900 }
            );
        }
        Ok(())
    });
}
