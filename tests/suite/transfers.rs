//! Copies between device, pinned and pageable memory, and events.

use crate::layouts::Random;
use crate::streams::stall;
use crate::{assert_error, everywhere, noise, on_best};
use ndarray::{Array3, s};
use std::ptr::NonNull;
use std::sync::{Arc, Mutex};
use test_bulk::{positions, reach};
use warpiter::prelude::*;
use warpiter::{HostAllocator, Result};

/// One array in one of the places that a side can be.
enum Held {
    Ordinary(Vec<u16>),
    Pinned(PinnedBuffer<u16>),
    OnDevice(Buffer<u16>),
}

impl Held {
    fn new(s: &Stream, place: usize, items: &[u16]) -> Result<Self> {
        Ok(match place {
            0 => Self::Ordinary(items.to_vec()),
            1 => Self::Pinned(s.pin(items)?),
            2 => Self::OnDevice(s.upload(items)?),
            _ => Self::OnDevice(Device::cpu().stream()?.upload(items)?),
        })
    }

    fn slice(&mut self) -> SliceMut<'_, u16> {
        match self {
            Self::Ordinary(items) => SliceMut::from_host(items),
            Self::Pinned(buffer) => buffer.as_slice_mut(),
            Self::OnDevice(buffer) => buffer.as_slice_mut(),
        }
    }

    fn items(&self) -> Result<Vec<u16>> {
        match self {
            Self::Ordinary(items) => Ok(items.clone()),
            Self::Pinned(buffer) => buffer.read().map(<[_]>::to_vec),
            Self::OnDevice(buffer) => buffer.to_vec(&buffer.device().stream()?),
        }
    }
}

/// Copies on `s`, with each side in a place of the stream beside it, and checks the gaps too.
fn check(
    s: &Stream,
    (a, from_place, from): (&Stream, usize, &Layout),
    (b, to_place, to): (&Stream, usize, &Layout),
) -> Result<()> {
    let (sources, targets) = (positions(from), positions(to));
    let [host, mut expected] = [(1, from), (2, to)].map(|(seed, layout)| {
        noise(seed).take(reach(layout, 8)).map(|bits| bits as u16).collect::<Vec<_>>()
    });
    let (mut x, mut y) = (Held::new(a, from_place, &host)?, Held::new(b, to_place, &expected)?);
    y.slice().view(to.clone())?.copy_from(x.slice().as_slice().view(from.clone())?).run(s)?;
    // Whatever held the source is gone or overwritten before the result is read.
    if let Held::Ordinary(items) = &mut x {
        items.fill(0);
    }
    drop(x);
    sources.iter().zip(&targets).for_each(|(&source, &target)| expected[target] = host[source]);
    assert!(y.items()? == expected, "{from:?} in place {from_place} to {to:?} in place {to_place}");
    Ok(())
}

#[test]
fn random_layouts_between_all_places() {
    everywhere(|s| {
        let mut random = Random::new(11);
        for case in 0..320 {
            let shape = random.shape(if case % 17 == 0 { 900_000 } else { 5000 });
            let (from, to) = (random.source(&shape)?, random.layout(&shape)?);
            check(s, (s, case % 4, &from), (s, case / 4 % 4, &to))?;
        }
        Ok(())
    });
}

#[test]
fn large_copies_go_in_chunks() {
    everywhere(|s| {
        let rows = if s.device().is_cuda() { 9001 } else { 1101 };
        let dense = Layout::row_major(&[rows, 2, 2003])?;
        let turned = Layout::row_major(&[2003, 2, rows])?.permute(&[2, 1, 0])?.flip(2)?;
        let gaps = Layout::row_major(&[rows, 3, 2003])?.slice(1, .., 2)?;
        for (place, host) in [(0, &dense), (0, &turned), (0, &gaps), (1, &turned)] {
            check(s, (s, place, host), (s, 2, &dense))?;
            check(s, (s, 2, &dense), (s, place, host))?;
        }
        Ok(())
    });
}

#[test]
fn two_devices_copy_through_the_host() {
    on_best(|best| {
        let other = &Device::emulated().stream()?;
        let mut random = Random::new(12);
        for case in 0..24 {
            let shape = random.shape(if case < 4 { 900_000 } else { 5000 });
            let (from, to) = (random.source(&shape)?, random.layout(&shape)?);
            let [a, b] = if case % 2 == 0 { [best, other] } else { [other, best] };
            let on = if best.device().is_cuda() && case / 2 % 2 == 0 { best } else { other };
            check(on, (a, 2, &from), (b, 2, &to))?;
        }
        Ok(())
    });
}

#[test]
fn peers_copy_without_the_host() -> Result<()> {
    let no_staging = Arc::new(Meter { limit: 0, ..Meter::default() });
    let [a, b] = &[Device::emulated(), Device::emulated_peer()]
        .map(|device| device.stream().unwrap().with_host_allocator(no_staging.clone()));
    let mut random = Random::new(13);
    for case in 0..16 {
        let shape = random.shape(5000);
        let (from, to) = (random.source(&shape)?, random.layout(&shape)?);
        check([a, b][case % 2], (a, 2, &from), (b, 2, &to))?;
    }
    for on in [a, b] {
        let (mut x, mut y) = (a.upload(&[0u16, 1])?, b.zeros(2)?);
        update(&mut x, ConstantIterator::new(0), op!(|v, zero| v / zero)).run(a)?;
        y.copy_from(&x).run(on)?;
        assert_error!(y.to_vec(b), Panic { .. });
        y.copy_from(&a.upload(&[3, 4])?).run(on)?;
        assert_eq!(y.to_vec(b)?, [3, 4]);
    }
    Ok(())
}

/// Host memory from the heap, with the bytes that are out and the most that have been.
#[derive(Debug, Default)]
struct Meter {
    limit: usize,
    out_and_peak: Mutex<(usize, usize)>,
}

// SAFETY: the emulated device can use the heap.
unsafe impl HostAllocator for Meter {
    fn allocate(&self, bytes: usize) -> Option<NonNull<u8>> {
        let (out, peak) = &mut *self.out_and_peak.lock().unwrap();
        *out = Some(*out + bytes).filter(|&out| out <= self.limit)?;
        *peak = *out.max(peak);
        NonNull::new(Box::into_raw(vec![0u128; bytes / 16].into_boxed_slice()).cast())
    }

    unsafe fn free(&self, memory: NonNull<u8>, bytes: usize) {
        self.out_and_peak.lock().unwrap().0 -= bytes;
        // SAFETY: `allocate` made this box.
        drop(unsafe { Vec::from_raw_parts(memory.cast::<u128>().as_ptr(), 0, bytes / 16) });
    }
}

#[test]
fn staging_is_bounded_however_large_the_array() -> Result<()> {
    let meter = Arc::new(Meter { limit: usize::MAX, ..Meter::default() });
    let s = &Device::emulated().stream()?.with_host_allocator(meter.clone());
    let items: Vec<u64> = (0..25 << 20).collect();
    let (mut x, mut back) = (s.zeros(items.len())?, vec![0; items.len()]);
    x.copy_from(&items).run(s)?;
    x.copy_to(&mut back).run(s)?;
    assert!(back == items);
    assert_eq!(*meter.out_and_peak.lock().unwrap(), (0, 64 << 20));
    Ok(())
}

#[test]
fn a_download_is_whole_when_it_can_be_seen() {
    on_best(|s| {
        let len = if s.device().is_cuda() { 1 << 26 } else { 1 << 20 };
        let (mut x, mut ordinary, mut pinned) =
            (s.zeros::<u32>(len)?, vec![0; len], s.pinned_zeros(len)?);
        fill(&mut x, 7).run(s)?;
        x.copy_to(&mut ordinary).run(s)?;
        stall(s)?;
        x.copy_to(&mut pinned).run(s)?;
        assert!(
            ordinary.iter().rev().all(|&v| v == 7) && pinned.read()?.iter().rev().all(|&v| v == 7)
        );

        // Nor can the source of an upload change under it.
        pinned.write()?.fill(8);
        stall(s)?;
        x.copy_from(&pinned).run(s)?;
        pinned.write()?.fill(9);
        assert_eq!(x.iter().max().run(s)?, Some(8));
        Ok(())
    });
}

#[test]
fn ndarray_views_with_negative_strides() {
    everywhere(|s| {
        let array = Array3::from_shape_fn((5, 6, 7), |(i, j, k)| (100 * i + 10 * j + k) as u32);
        let (part, mut x) = (array.slice(s![..;-1, 1..;2, ..;-3]).reversed_axes(), s.zeros(45)?);
        x.copy_from(part).run(s)?;
        assert_eq!(x.to_vec(s)?, part.iter().copied().collect::<Vec<_>>());

        let (mut back, mut expected) = (Array3::zeros((5, 6, 7)), Array3::zeros((5, 6, 7)));
        x.copy_to(back.slice_mut(s![..;-1, 1..;2, ..;-3]).reversed_axes()).run(s)?;
        expected.slice_mut(s![..;-1, 1..;2, ..;-3]).reversed_axes().assign(&part);
        assert_eq!(back, expected);
        Ok(())
    });
}

#[test]
fn faults_are_errors_and_spoiled_items_never_reach_the_host() {
    everywhere(|s| {
        let (mut x, mut pinned, mut host) =
            (s.upload(&[0u16, 1])?, s.pinned_zeros::<u16>(2)?, [5u16, 5]);
        assert_error!(x.copy_from(&[1, 2, 3]).run(s), LengthMismatch { expected: 2, found: 3 });
        assert_error!(s.pinned_zeros::<u8>(1 << 60), OutOfMemory { bytes: 0x1000_0000_0000_0000 });
        let on_host = transform(Slice::from_host(&host), &mut x).run(s);
        if *s.device() != Device::cpu() {
            assert_error!(on_host, WrongDevice { .. });
            assert_error!(x.copy_to(&mut host).run(&Device::cpu().stream()?), WrongDevice { .. });
        }

        update(&mut x, ConstantIterator::new(0), op!(|v, zero| v / zero)).run(s)?;
        x.copy_to(&mut pinned).run(s)?;
        assert_error!(pinned.read(), Panic { .. });
        assert_error!(x.copy_to(&mut host).run(s), Panic { .. });
        assert_error!(s.synchronize(), Panic { .. });
        assert_eq!(host, [5, 5]);

        x.copy_from(&[3, 4]).run(s)?;
        pinned.copy_from(&x).run(s)?;
        pinned.copy_to(&mut host).run(s)?;
        assert_eq!(host, [3, 4]);
        Ok(())
    });
}

#[test]
fn many_threads_share_the_staging_pool() {
    everywhere(|s| {
        let round_trip = |value: u32| -> Result<bool> {
            let (s, mut back) = (&s.device().stream()?, vec![0; 400_000]);
            let mut x = s.zeros(back.len())?;
            x.copy_from(&vec![value; back.len()]).run(s)?;
            x.copy_to(&mut back).run(s).map(|()| back.iter().all(|&v| v == value))
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                (1..12).map(|value| scope.spawn(move || round_trip(value))).collect();
            threads
                .into_iter()
                .try_for_each(|thread| thread.join().unwrap().map(|is_right| assert!(is_right)))
        })
    });
}

#[test]
fn events_order_time_and_can_be_awaited() {
    everywhere(|s| {
        let (other, mut x) = (s.device().stream()?, s.zeros::<u32>(1)?);
        let start = s.record()?;
        stall(s)?;
        let end = s.record()?;
        other.wait_for_event(&end)?;
        pollster::block_on(other.record()?.into_future())?;
        assert!(
            end.is_done()?
                && start.duration_since(&end)?.is_zero()
                && !end.duration_since(&start)?.is_zero()
        );

        stall(s)?;
        update(&mut x, ConstantIterator::new(1), op!(|zero, one| one / zero)).run(s)?;
        assert_error!(pollster::block_on(s.finished()), Panic { .. });
        pollster::block_on(s.finished())?;
        let foreign = if *s.device() == Device::cpu() { Device::emulated() } else { Device::cpu() };
        assert_error!(foreign.stream()?.record()?.duration_since(&end), ForeignEvent { .. });
        Ok(())
    });
}
