//! Every iterator goes through one checker.

use crate::{assert_error, everywhere, noise};
use warpiter::prelude::*;
use warpiter::{Result, Slice, SliceMut};

const LEN: usize = 9001;

/// Reads `input` by a transform, a commutative fold and an ordered one, at several lengths.
#[track_caller]
fn check(
    stream: &Stream,
    input: impl DeviceIterator<Item = u32> + Clone,
    item: impl Fn(usize) -> u32,
) -> Result<()> {
    for len in [0, 1, 77, LEN] {
        let (expected, items): (Vec<_>, _) =
            ((0..len).map(&item).collect(), input.clone().take(len));
        assert_eq!(items.clone().count().run(stream)?, len);
        assert_eq!(items.clone().to_vec().run(stream)?, expected);
        assert_eq!(
            items.clone().sum().run(stream)?,
            expected.iter().fold(0u32, |a, &b| a.wrapping_add(b))
        );
        assert_eq!(items.reduce(op!(|_, b| b)).run(stream)?, expected.last().copied());
    }
    Ok(())
}

fn data() -> Vec<u32> {
    noise(1).map(|bits| bits as u32).take(2 * LEN).collect()
}

#[test]
fn constant_and_counting() {
    everywhere(|s| {
        check(s, ConstantIterator::new(7), |_| 7)?;
        check(s, CountingIterator::new(5), |i| 5 + i as u32)?;
        check(s, CountingIterator::with_step(1, 1000), |i| 1 + 1000 * i as u32)?;
        assert_eq!(
            CountingIterator::with_step(1.0f32, -0.25).take(3).to_vec().run(s)?,
            [1.0, 0.75, 0.5]
        );
        Ok(())
    });
}

#[device]
mod squares {
    use warpiter::prelude::*;

    #[derive(Clone, Copy, DeviceValue)]
    pub struct Squares(pub u32);

    impl Generator for Squares {
        type Item = u32;

        fn count(&self) -> Option<usize> {
            None
        }

        fn item(&self, index: usize) -> u32 {
            self.0 + (index * index) as u32
        }
    }
}

#[test]
fn reordered_and_generated() {
    everywhere(|s| {
        let (host, last) = (data(), 2 * LEN - 1);
        let x = s.upload(&host)?;
        check(s, x.iter().rev().skip(3), |i| host[last - 3 - i])?;
        let columns = strided_iter(x.view(Layout::new(&[LEN, 2], &[1, LEN as isize], 0)?)?);
        check(s, columns.step_by(2), |i| host[i])?;
        let indices = x.iter().enumerate().map(op!(|(i, v)| (i ^ v as usize) % LEN));
        check(s, x.iter().gather(indices), |i| host[(i ^ host[i] as usize) % LEN])?;
        check(s, GeneratorIterator::new(squares::Squares(5)), |i| 5 + (i * i) as u32)
    });
}

#[test]
fn a_counter_ends_with_its_type() {
    everywhere(|s| {
        assert_eq!(CountingIterator::new(253u8).to_vec().run(s)?, [253, 254, 255]);
        assert_eq!(CountingIterator::with_step(127i8, -128).to_vec().run(s)?, [127, -1]);
        assert_eq!(
            CountingIterator::with_step(-128i8, 51).to_vec().run(s)?,
            [-128, -77, -26, 25, 76, 127]
        );
        assert_eq!(CountingIterator::with_step(255u8, 0).take(300).count().run(s)?, 300);
        assert_error!(
            CountingIterator::new(253u8).take(4).count().run(s),
            CounterOverflow { asked: 4, limit: 3 }
        );
        assert_error!(
            transform(CountingIterator::new(0u8), &mut s.zeros(257)?).run(s),
            CounterOverflow { .. }
        );
        assert_error!(CountingIterator::new(0u64).count().run(s), Unbounded);
        assert_error!(ConstantIterator::new(1u32).sum().run(s), Unbounded);
        assert_error!(ConstantIterator::new(1u32).take(usize::MAX).sum().run(s), Overflow { .. });
        Ok(())
    });
}

#[test]
fn buffers_slices_and_raw_pointers() {
    let host = data();
    everywhere(|s| {
        let x = s.upload(&host)?;
        check(s, x.iter(), |i| host[i])?;
        check(s, x.slice(3..)?.iter(), |i| host[i + 3])?;
        assert_eq!(x.iter().take(usize::MAX).count().run(s)?, host.len());
        assert_error!(x.slice(5..=host.len()), BadRange { start: 5, .. });

        let y = s.zeros::<u32>(3)?;
        // SAFETY: both buffers outlive the jobs, which all run on one stream.
        unsafe {
            let raw = Slice::from_raw_parts(x.as_device_ptr().add(1), LEN)?;
            check(s, raw.iter(), |i| host[i + 1])?;
            transform(raw.slice(..2)?, SliceMut::from_raw_parts(y.as_device_ptr(), 2)?).run(s)?;
            assert_error!(
                Slice::from_raw_parts(x.as_device_ptr().byte_add(1), 1),
                BadPointer { alignment: 4, .. }
            );
        }
        assert_eq!(y.to_vec(s)?, [host[1], host[2], 0]);
        Ok(())
    });
}

#[test]
fn cache_modified() {
    let host = data();
    everywhere(|s| {
        let x = s.upload(&host)?;
        check(s, CacheModifiedInputIterator::new(x.slice(1..)?, cache::Streaming), |i| {
            host[i + 1]
        })?;
        let others = (
            CacheModifiedInputIterator::new(&x, cache::All),
            CacheModifiedInputIterator::new(&x, cache::Global),
            CacheModifiedInputIterator::new(&x, cache::Volatile),
            CacheModifiedInputIterator::new(&x, cache::NonCoherent),
        );
        assert!(
            others
                .into_device_iter()
                .to_vec()
                .run(s)?
                .into_iter()
                .eq(host.iter().map(|&v| (v, v, v, v)))
        );
        Ok(())
    });
}

#[test]
fn maps_nest_and_infer_their_types() {
    everywhere(|s| {
        let inner = TransformIterator::new(op!(|i| i.pow(2)), CountingIterator::new(0u64));
        let nested = inner
            .map(op!(|v| (v as f64, v % 2 == 0)))
            .map(op!(|(v, even)| [v.sqrt(), even as u8 as f64]));
        check(s, nested.map(op!(|[root, even]| root + even)).cast(), |i| (i + (i + 1) % 2) as u32)
    });
}

#[test]
fn zips_of_any_alignment() {
    let host = data();
    let bytes: Vec<u8> = host.iter().map(|&v| v as u8).collect();
    everywhere(|s| {
        let (x, b) = (s.upload(&host)?, s.upload(&bytes)?);
        for (at_x, at_b) in [(0, 0), (1, 5), (1, 2)] {
            let zipped = ZipIterator::new(x.slice(at_x..)?, b.slice(at_b..)?);
            check(s, zipped.map(op!(|(v, b)| v ^ u32::from(b))), |i| {
                host[i + at_x] ^ u32::from(bytes[i + at_b])
            })?;
        }
        assert_eq!(x.iter().zip(b.slice(..5)?).count().run(s)?, 5);
        assert_eq!(
            (CountingIterator::new(0u8), &x, b.slice(..5)?).into_device_iter().count().run(s)?,
            5
        );
        assert_eq!(x.iter().zip(CountingIterator::new(0u8)).take(256).count().run(s)?, 256);
        assert_error!(
            x.iter().zip(CountingIterator::new(0u8)).count().run(s),
            CounterOverflow { .. }
        );
        Ok(())
    });
}

#[test]
fn strided() {
    let host = data();
    everywhere(|s| {
        let x = s.upload(&host)?;
        let view = x.view(Layout::new(&[91, 100], &[-1, 95], 92)?)?;
        check(s, strided_iter(view), |i| host[92 - i / 100 + i % 100 * 95])
    });
}

#[test]
fn everything_can_cross_threads() {
    fn shareable<T: Send + Sync>(value: T) -> T {
        value
    }
    everywhere(|s| {
        let x = shareable(s.upload(&[1u32, 2])?);
        let job = shareable(shareable(x.iter()).sum());
        shareable(s.device());
        assert_eq!(std::thread::scope(|scope| scope.spawn(|| job.run(s)).join().unwrap())?, 3);
        Ok(())
    });
}
