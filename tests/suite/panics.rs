//! A panic in an op is an error with its location, and the device stays usable.

use crate::{assert_error, everywhere, on_best};
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// Checks that the error is at the first `marker` on the line `line` of this file.
#[track_caller]
fn assert_panic_at<T>(result: Result<T>, line: u32, marker: &str) {
    let Err(Error::Panic { location: Some(at), .. }) = result.map(drop) else {
        panic!("no located panic")
    };
    let text = include_str!("panics.rs").lines().nth(line as usize - 1).unwrap();
    assert_eq!(
        (&*at.file, at.line, at.column as usize),
        (file!(), line, 1 + text.find(marker).unwrap())
    );
}

const HELPER_LINE: u32 = line!() + 3;
#[device]
fn checked(v: u32) -> u32 {
    assert_ne!(v, 3, "three");
    v
}

#[test]
fn each_kind_of_panic_has_its_place() {
    everywhere(|s| {
        let table = &s.upload(&[1u32, 2])?;
        let line = line!();
        let op = op!(|v: u32| match v {
            0 => table[0] + 10 / v,
            1 => table[0] + table[v as usize + 1],
            2 => panic!("two"),
            4 => 1 + 10 % (v - 4),
            5 => v.checked_sub(6).unwrap(),
            _ => checked(v),
        });
        let run = |v| ConstantIterator::new(v).map(op).take(1).to_vec().run(s);
        assert_panic_at(run(0), line + 2, "10 / v");
        assert_panic_at(run(1), line + 3, "table[v");
        assert_panic_at(run(2), line + 4, "panic!");
        assert_panic_at(run(3), HELPER_LINE, "assert_ne!");
        assert_panic_at(run(4), line + 5, "10 %");
        assert_panic_at(run(5), line + 6, "unwrap");
        assert_eq!(run(9)?, [9]);
        Ok(())
    });
}

#[test]
fn the_next_fold_is_right_wherever_one_panicked() {
    everywhere(|s| {
        let len = if s.device().is_cuda() { 20_000_003u64 } else { 60_003 };
        for (first, last) in [(0, 0), (len / 2, len / 2), (len - 1, len - 1), (0, len), (len, len)]
        {
            let items = CountingIterator::new(0u64).take(len as usize).map(op!(|i| {
                assert!(i < first || i > last);
                i
            }));
            let expected = (first == len).then_some(len * (len - 1) / 2);
            assert_eq!(items.sum().run(s).ok(), expected);
            assert_eq!(items.reduce(op!(|a, b| a + b)).run(s).ok().flatten(), expected);
            assert_eq!(
                CountingIterator::new(0u64).take(len as usize).sum().run(s)?,
                len * (len - 1) / 2
            );
        }
        // These limits are passed in a thread, between lanes, between warps and between blocks.
        for limit in [1, 100, 3000, len - 1] {
            let capped = op!(|a: u64, b: u64| if a + b > limit { panic!() } else { a + b });
            assert_error!(
                ConstantIterator::new(1).take(len as usize).reduce(capped).run(s),
                Panic { location: Some(_), .. }
            );
            assert_eq!(ConstantIterator::new(1u64).take(len as usize).sum().run(s)?, len);
        }
        Ok(())
    });
}

fn reciprocals(divisor: u32) -> impl DeviceIterator<Item = u32> {
    ConstantIterator::new(divisor).map(op!(|v| 100 / v))
}

#[test]
fn failed_outputs_give_the_error_until_they_are_overwritten() {
    everywhere(|s| {
        let (mut bad, mut derived, mut good) = (s.zeros(8)?, s.zeros(8)?, s.zeros(8)?);
        transform(reciprocals(0), bad.slice_mut(2..6)?).run(s)?;
        transform(reciprocals(5), &mut good).run(s)?;
        transform(&bad, &mut derived).run(s)?;
        assert_error!(s.synchronize(), Panic { .. });
        s.synchronize()?;
        assert_eq!(good.to_vec(s)?, [20; 8]);
        assert_eq!(bad.slice(6..)?.to_vec(s)?, [0, 0]);

        let other = &s.device().stream()?;
        std::thread::scope(|scope| {
            scope.spawn(|| assert_error!(bad.to_vec(other), Panic { .. })).join().unwrap()
        });
        assert_error!(derived.iter().sum().run(s), Panic { .. });
        let table = &derived;
        assert_error!(
            ConstantIterator::new(0).map(op!(|i: usize| table[i])).take(1).to_vec().run(s),
            Panic { .. }
        );

        fill(bad.slice_mut(..4)?, 1).run(s)?;
        assert_error!(bad.to_vec(s), Panic { .. });
        fill(bad.slice_mut(4..)?, 2).run(s)?;
        assert_eq!(bad.to_vec(s)?, [1, 1, 1, 1, 2, 2, 2, 2]);
        Ok(())
    });
}

#[test]
fn many_queued_failures_are_all_noticed() {
    on_best(|s| {
        let mut outputs = (0..300).map(|_| s.zeros(1)).collect::<Result<Vec<_>>>()?;
        // Keeps a GPU busy, so that the failures behind it overrun the log.
        let spin = if s.device().is_cuda() { 1 << 36 } else { 1 };
        CountingIterator::new(0u64).take(spin).sum().store(&mut s.zeros(1)?).run(s)?;
        outputs.iter_mut().try_for_each(|output| transform(reciprocals(0), output).run(s))?;
        assert_error!(s.synchronize(), Panic { location: Some(_), .. });
        outputs.iter().for_each(|output| assert_error!(output.to_vec(s), Panic { .. }));
        assert_eq!(reciprocals(4).take(1).to_vec().run(s)?, [25]);
        assert_error!(reciprocals(0).take(1).to_vec().run(s), Panic { location: Some(_), .. });
        Ok(())
    });
}

#[test]
fn a_panic_has_the_literal_text_of_its_message() {
    everywhere(|s| {
        let table = &s.upload(&[1u32])?;
        let op = op!(|v: u32| {
            assert!(table[usize::from(v == 0)] != v, "costs $5, \"or\"\nso: {}", v);
            if v == 2 { unreachable!("two") } else { checked(v) }
        });
        let message = |v| match ConstantIterator::new(v).map(op).take(1).to_vec().run(s) {
            Err(Error::Panic { message, .. }) => message.unwrap_or_default(),
            other => panic!("{other:?}"),
        };
        assert!(!message(0).contains("costs"));
        assert!(message(1).starts_with("costs $5, \"or\"\nso: "));
        assert!(message(2).contains("two") && message(3).contains("three"));
        Ok(())
    });
}
