//! Code that only the CPU can run may have state, and give another answer each time. That must stay safe.
//!
//! These ops cannot be compiled for a GPU, so they are kept out of the suite.

use crate::cpu;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use warpiter::prelude::*;
use warpiter::{Error, Result};

const LEN: usize = 100_000;

fn chance(limit: usize) -> usize {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let bits = CALLS.fetch_add(1, Relaxed).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) % limit
}

/// Zeroed memory holds none.
#[derive(Clone, Copy, Debug, DeviceValue)]
#[repr(u8)]
enum Item {
    Seven = 7,
    Nine = 9,
}

/// It lies about its length, and each item is chance's.
#[derive(Clone, Copy, DeviceValue)]
struct Dice(usize);

impl Generator for Dice {
    type Item = usize;

    fn count(&self) -> Option<usize> {
        Some(LEN + chance(2) * LEN)
    }

    fn item(&self, _: usize) -> usize {
        chance(self.0)
    }
}

/// Offsets of segments of 100 items, which go wrong once they have been asked for so often.
#[derive(Clone, Copy, DeviceValue)]
struct Turncoat(usize);

static ASKED: AtomicUsize = AtomicUsize::new(0);

impl Generator for Turncoat {
    type Item = usize;

    fn count(&self) -> Option<usize> {
        Some(LEN / 100 + 1)
    }

    fn item(&self, index: usize) -> usize {
        if ASKED.fetch_add(1, Relaxed) < self.0 { 100 * index } else { chance(LEN << chance(20)) }
    }
}

fn dice(sides: usize) -> impl DeviceIterator<Item = usize> + Copy {
    GeneratorIterator::new(Dice(sides)).take(LEN)
}

fn items() -> impl DeviceIterator<Item = Item> + Copy {
    CountingIterator::new(0usize).take(LEN).map(op!(|k| if k % 2 == 0 {
        Item::Seven
    } else {
        Item::Nine
    }))
}

/// Either is fine, but not an item that was never written.
#[track_caller]
fn is_refused(result: Result<Vec<Item>>) -> bool {
    // SAFETY: an item is one byte.
    let byte = |item: &Item| unsafe { std::ptr::from_ref(item).cast::<u8>().read_volatile() };
    match result {
        Ok(items) => assert!(items.iter().all(|item| [7, 9].contains(&byte(item)))),
        Err(Error::InconsistentOp | Error::BadIndex { .. } | Error::BadOffsets) => return true,
        Err(other) => panic!("{other}"),
    }
    false
}

#[test]
fn a_second_pass_that_differs_is_an_error() -> Result<()> {
    let (s, mut count) = (&cpu(), cpu().zeros(1)?);
    let (mut y, mut z) = (s.full(LEN, Item::Seven)?, s.full(LEN, Item::Seven)?);
    let lucky =
        || items().zip(dice(2)).filter(op!(|(_, side)| side == 0)).map(op!(|(item, _)| item));
    assert!(is_refused(lucky().store(&mut y, &mut count).run(s).and_then(|()| y.to_vec(s))));
    // This has just one pass.
    assert!(!is_refused(lucky().to_vec().run(s)));
    assert!(is_refused(
        reduce_by_key(dice(2), items(), DiscardIterator::new(), &mut y, &mut count, op!(|a, _| a))
            .run(s)
            .and_then(|()| y.to_vec(s))
    ));
    assert!(is_refused(
        radix_sort(dice(999), &mut s.zeros(LEN)?)
            .values(items(), &mut z)
            .run(s)
            .and_then(|()| z.to_vec(s))
    ));
    assert!(!is_refused(
        merge_sort(dice(999), &mut s.zeros(LEN)?, Less)
            .values(items(), &mut z)
            .run(s)
            .and_then(|()| z.to_vec(s))
    ));
    assert!(is_refused(items().gather(dice(2 * LEN)).to_vec().run(s)));
    Ok(())
}

#[test]
fn a_length_is_asked_for_once() -> Result<()> {
    for _ in 0..20 {
        let rolls = GeneratorIterator::new(Dice(6));
        assert_eq!(rolls.to_vec().run(&cpu())?.len(), rolls.count().run(&cpu())?);
    }
    Ok(())
}

#[test]
fn offsets_that_change_reach_nothing_outside() -> Result<()> {
    let (s, mut refusals) = (&cpu(), 0);
    for honest in (0..6000).step_by(75) {
        let (mut y, offsets) = (s.full(LEN, Item::Seven)?, || {
            ASKED.store(0, Relaxed);
            GeneratorIterator::new(Turncoat(honest))
        });
        let key = op!(|item: Item| item as u8);
        refusals += usize::from(is_refused(
            segmented_sort(items(), offsets(), &mut y)
                .by_key(key)
                .run(s)
                .and_then(|()| y.to_vec(s)),
        ));
        is_refused(
            inclusive_segmented_scan(items(), offsets(), &mut y, op!(|_, b| b))
                .run(s)
                .and_then(|()| y.to_vec(s)),
        );
        is_refused(
            segmented_reduce(
                items(),
                offsets(),
                y.slice_mut(..LEN / 100)?,
                op!(|_, b| b),
                Item::Nine,
            )
            .run(s)
            .and_then(|()| y.to_vec(s)),
        );
    }
    assert!((20..80).contains(&refusals), "{refusals}");
    Ok(())
}
