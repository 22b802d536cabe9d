//! Ops that call other ops and closures.

use crate::{assert_error, check_map, compose, everywhere, then, words};
use warpiter::prelude::*;

fn after<A: DeviceValue, B: DeviceValue, C: DeviceValue>(
    f: impl Op<(A,), Out = B>,
    g: impl Op<(B,), Out = C>,
) -> impl Op<(A,), Out = C> {
    op!(|v| g.apply((f.apply((v,)),)))
}

fn softened<T: Float + DeviceValue>(
    f: impl Op<(T,), Out = T>,
    fold: impl Op<(T, T), Out = T>,
    is_kept: impl Op<(T,), Out = bool>,
) -> impl Op<(T,), Out = T> {
    op!(<T: Float> |v: T| if is_kept.apply((v,)) { fold.apply((f.apply((v,)).sqrt(), v)) } else { T::zero() })
}

#[test]
fn an_op_calls_those_that_it_captures() {
    let (inputs, step) = (words(1, 300), 7);
    let (shift, fold) = (op!(|v: u32| v.wrapping_add(step)), compose());
    check_map(&inputs, op!(|v| fold.apply((shift.apply((v,)), v)).count_ones()), |v| {
        then(v.wrapping_add(7), v).count_ones()
    });
    check_map(
        &inputs,
        after(
            after(&shift, op!(|v| (v as u8, v > 1 << 31))),
            op!(|(low, is_high)| i64::from(low) - i64::from(is_high)),
        ),
        |v| {
            let v = v.wrapping_add(7);
            i64::from(v as u8) - i64::from(v > 1 << 31)
        },
    );
}

#[test]
fn a_generic_op_calls_generic_ops() {
    let op = softened(op!(|v: f32| v * 4.0), Sum, op!(|v: f32| v > 0.0));
    check_map(&[4.0f32, -1.0, 9.0], op, |v| if v > 0.0 { 2.0 * v.sqrt() + v } else { 0.0 });
}

#[test]
fn an_op_calls_a_closure_that_is_written_in_it() {
    let scale = 3;
    let op = op!(|v: u32| {
        let low = |bits: u32| (v & ((1 << bits) - 1)) * scale;
        low(4) + low(8)
    });
    check_map(&words(2, 100), op, |v| 3 * ((v & 15) + (v & 255)));
}

#[test]
fn a_method_called_apply_is_still_a_method() {
    #[device]
    mod filters {
        #[derive(Clone, Copy, DeviceValue)]
        pub struct Gain(pub u32);
        impl Gain {
            pub fn apply(self, v: u32) -> u32 {
                self.0 * v
            }
        }
    }
    let gain = filters::Gain(3);
    check_map(&[1, 2], op!(|v| gain.apply(v)), |v| 3 * v);
}

#[test]
fn a_callee_reads_its_buffers_and_reports_its_panics() {
    everywhere(|s| {
        let mut table = s.zeros::<u32>(3)?;
        CountingIterator::new(10).store(&mut table).run(s)?;
        let (table, line) = (&table, line!() + 1);
        let look_up = op!(|i: usize| table[i]);
        let doubled = op!(|i: usize| 2 * look_up.apply((i,)));
        assert_eq!(CountingIterator::new(0).take(3).map(&doubled).to_vec().run(s)?, [20, 22, 24]);
        let error = CountingIterator::new(0).take(4).map(&doubled).to_vec().run(s).unwrap_err();
        assert!(error.to_string().contains(&format!("calls.rs:{line}")), "{error}");
        Ok(())
    });
}

#[test]
fn a_callee_can_write_in_for_each() {
    everywhere(|s| {
        let mut total = s.zeros::<usize>(1)?;
        let cells = total.atomic();
        let add = op!(|v: usize| cells[0].fetch_add(v));
        let add_twice = op!(|v: usize| add.apply((2 * v,)));
        for_each(5, &add_twice).run(s)?;

        assert_eq!(total.get(0, s)?, 20);
        Ok(())
    });
}

#[test]
fn the_host_applies_an_op() -> warpiter::Result<()> {
    assert_eq!(compose().apply((5, 9))?, then(5, 9));
    assert_eq!(Max.apply((f32::NAN, 1.0))?, 1.0);
    let table = &Device::cpu().stream()?.upload(&[4, 5])?;
    let look_up = op!(|i: usize| table[i]);
    assert_error!(look_up.apply((2,)), Panic { .. });
    assert_eq!(look_up.apply((1,))?, 5);
    everywhere(|s| {
        let table = &s.upload(&[4])?;
        let look_up = op!(|i: usize| table[i]);
        match look_up.apply((0,)) {
            Ok(found) => assert!(found == 4 && !s.device().is_cuda()),
            error => assert_error!(error, WrongDevice { .. }),
        }
        Ok(())
    });
    Ok(())
}

#[device]
mod sparse {
    #[derive(Clone, Copy, Debug, Capture)]
    pub struct Csr<S, F> {
        pub offsets: S,
        pub columns: S,
        pub weight: F,
        pub scale: u32,
    }

    #[derive(Clone, Copy, Debug, Capture)]
    pub struct Both<A, B>(pub A, pub B);

    impl<F> Csr<&[u32], F> {
        pub fn row(&self, v: usize) -> &[u32] {
            &self.columns[self.offsets[v] as usize..self.offsets[v + 1] as usize]
        }
    }

    pub fn total<F>(csr: Csr<&[u32], F>, v: usize) -> u32 {
        csr.row(v).iter().sum::<u32>() * csr.scale
    }
}

#[test]
fn a_struct_of_slices_values_and_ops_is_captured_whole() {
    everywhere(|s| {
        let (offsets, mut columns) = (s.upload(&[0u32, 2, 2, 3])?, s.upload(&[1u32, 2, 0])?);
        columns.map_in_place(op!(|v| v + 1)).run(s)?;
        let csr = sparse::Csr {
            offsets: &offsets,
            columns: &columns,
            weight: op!(|v: u32| v + 100),
            scale: 10,
        };
        let totals = CountingIterator::new(0)
            .take(3)
            .map(op!(|v| sparse::total(csr, v) + csr.row(v).len() as u32));
        assert_eq!(totals.to_vec().run(s)?, [52, 0, 11]);

        let mut out = s.zeros::<u32>(3)?;
        let both = &sparse::Both(csr, out.slots());
        let write = op!(|v: usize| {
            let sparse::Both(csr, slots) = both;
            slots[v].set(csr.weight.apply((sparse::total(csr, v),)));
        });
        for_each(3, write).run(s)?;
        assert_eq!(out.to_vec(s)?, [150, 100, 110]);
        Ok(())
    });
}
