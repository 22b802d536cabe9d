//! What only the CPU back end could get wrong: its threads, their stacks, and the heap.

use crate::processes::{errors_alone, is_alone};
use crate::{assert_error, words};
use rayon::prelude::*;
use std::sync::mpsc;
use std::time::Duration;
use warpiter::Result;
use warpiter::prelude::*;

#[test]
fn no_job_waits_for_rayons_pool() -> Result<()> {
    if !is_alone("cpu::no_job_waits_for_rayons_pool") {
        return Ok(());
    }
    let (send, receive) = mpsc::channel();
    // Every thread of the pool waits for this one, which must finish its jobs alone.
    let producer = std::thread::spawn(move || -> Result<()> {
        std::thread::sleep(Duration::from_millis(100));
        let s = &Device::cpu().stream()?;
        let (x, offsets) = (s.upload(&words(1, 200_000))?, s.upload(&[0, 9, 200_000])?);
        let (mut y, mut top, mut count) = (s.zeros(200_000)?, s.zeros(50_000)?, s.zeros(1)?);
        top_k(&x, &mut top).run(s)?;
        radix_sort(&x, &mut y).run(s)?;
        merge_sort(&x, &mut y, Less).run(s)?;
        segmented_sort(&x, &offsets, &mut y).run(s)?;
        inclusive_scan(&x, &mut y, Sum).run(s)?;
        select(&x, &mut y, &mut count, op!(|v| v % 2 == 0)).run(s)?;
        histogram_even(&x, y.slice_mut(..9)?, 0..=u32::MAX).run(s)?;
        transform(x.shaped(&[400, 500])?.permute(&[1, 0])?, &mut y).run(s)?;
        send.send(x.iter().filter(op!(|v| v % 2 == 0)).to_vec().run(s)?.len()).unwrap();
        Ok(())
    });
    let patient = std::iter::from_fn(move || receive.recv_timeout(Duration::from_secs(100)).ok());
    assert_eq!(patient.fuse().par_bridge().count(), 1, "the producer is stuck");
    producer.join().unwrap()
}

#[test]
fn large_items_fit_on_the_stack() -> Result<()> {
    let s = &Device::cpu().stream()?;
    let rows = CountingIterator::new(0usize).take(1 << 15).map(op!(|i| {
        let mut row = [0u32; 16_384];
        row[i % 16_384] = 1;
        row
    }));
    let add_heads = op!(|mut a: [u32; 16_384], b: [u32; 16_384]| {
        a[0] += b[0];
        a
    });
    assert_eq!(rows.reduce(add_heads).commutative().run(s)?.map(|row| row[0]), Some(2));
    assert_eq!(rows.take(99).reduce(add_heads).run(s)?.map(|row| row[0]), Some(1));

    let mut sums = s.zeros(40)?;
    inclusive_scan(rows.take(40), &mut sums, add_heads).run(s)?;
    assert_eq!(sums.iter().map(op!(|row| row[0])).sum().run(s)?, 40);
    assert_eq!(rows.take(99).filter(op!(|row| row[3] == 1)).to_vec().run(s)?.len(), 1);
    Ok(())
}

#[test]
fn a_lack_of_memory_is_an_error() -> Result<()> {
    // Each thread takes address space for its stack and for an arena of the allocator.
    let setup = "ulimit -v 1200000; export RAYON_NUM_THREADS=2 MALLOC_ARENA_MAX=1";
    if errors_alone("cpu::a_lack_of_memory_is_an_error", setup).is_some() {
        return Ok(());
    }
    let s = &Device::cpu().stream()?;
    // These would take 2 GiB.
    let wide = CountingIterator::new(0u64).take(1 << 21).map(op!(|i| [i; 128]));
    assert_eq!(wide.filter(op!(|row| row[0] < 3)).to_vec().run(s)?, [[0; 128], [1; 128], [2; 128]]);
    assert_error!(wide.filter(op!(|_| true)).to_vec().run(s), OutOfMemory { .. });
    assert_error!(wide.to_vec().run(s), OutOfMemory { .. });

    let (bytes, mut y) =
        (CountingIterator::new(0u32).take(1 << 29).cast::<u8>(), s.zeros(1 << 28)?);
    assert_error!(top_k(bytes, &mut y).run(s).and_then(|()| s.synchronize()), OutOfMemory { .. });
    assert_eq!(bytes.take(4).sum().run(s)?, 6);
    Ok(())
}
