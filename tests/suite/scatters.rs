//! Scatters of whole items, and what a bad index tells.

use crate::{assert_error, everywhere, noise, sized};
use std::fmt::Debug;
use warpiter::prelude::*;
use warpiter::{Error, Result};

/// Scatters `make` of each number, and checks that each slot has what one of its own writers made.
fn check<T: DeviceValue + PartialEq + Debug>(
    s: &Stream,
    make: impl Op<(u32,), Out = T>,
    number: fn(T) -> u32,
) -> Result<()> {
    let len = sized(s, 4_000_000, 20_000);
    let made = CountingIterator::new(0u32).take(len).map(&make).to_vec().run(s)?;
    for slots in [1, 37, len / 8] {
        let places: Vec<_> = noise(7)
            .zip(0..len)
            .map(|(bits, i)| if i < slots { i } else { bits as usize % slots })
            .collect();
        let mut y = s.full(slots, made[0])?;
        transform(
            CountingIterator::new(0u32).map(&make),
            PermutationOutputIterator::new(&mut y, &s.upload(&places)?),
        )
        .run(s)?;
        for (slot, item) in y.to_vec(s)?.into_iter().enumerate() {
            let writer = number(item) as usize;
            assert_eq!((slot, item), (places[writer], made[writer]));
        }
    }
    Ok(())
}

#[test]
fn one_writers_whole_item_wins() {
    everywhere(|s| {
        check(s, op!(|v| (v, !v)), |item| item.0)?;
        check(s, op!(|v| (v as u8, u64::from(v) << 32 | u64::from(v))), |item| item.1 as u32)?;
        check(s, op!(|v| [v, !v, v ^ 5]), |item| item[0])?;
        check(s, op!(|v| Some([u64::from(v); 9])), |item| item.map_or(0, |words| words[0] as u32))
    });
}

#[test]
fn a_bad_index_names_its_job_its_value_and_the_length() {
    everywhere(|s| {
        let (x, mut y) = (s.upload(&[1u32, 2, 3])?, s.zeros::<u32>(3)?);
        let told = |line: u32| match s.synchronize() {
            Err(Error::BadIndex { location: Some(at), index, len: 3 })
                if at.file == file!() && at.line == line =>
            {
                index
            }
            other => panic!("{other:?}"),
        };
        for bad in [3i64, -1, 1 << 40] {
            let places = s.upload(&[0, bad, 2])?;
            transform(x.iter().gather(&places), &mut y).run(s)?;
            assert_eq!(told(line!() - 1), Some(bad.into()));
            transform(&x, PermutationOutputIterator::new(&mut y, &places)).run(s)?;
            assert_eq!(told(line!() - 1), Some(bad.into()));
            fill(&mut y, 0).run(s)?;
            (&places, &x).reduce_by_index(&mut y, Sum).run(s)?;
            assert_eq!(told(line!() - 1), Some(3).filter(|_| bad == 3));
        }
        let huge = s.upload(&[u64::MAX])?;
        let error = x.iter().gather(&huge).to_vec().run(s).unwrap_err().to_string();
        assert!(
            error.starts_with(&format!(
                "the index {} is out of range for a length of 3, in the job at",
                u64::MAX
            )),
            "{error}"
        );
        assert_error!(
            x.slice(..0)?.iter().gather(&huge).to_vec().run(s),
            BadIndex { location: Some(_), index: None, len: 0 }
        );
        Ok(())
    });
}
