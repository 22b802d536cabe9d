//! Built-in sums and products of `f16` and `bf16` work in `f32`, and round once.

use crate::{everywhere, noise, on_best, prefix};
use warpiter::Result;
use warpiter::prelude::*;

/// A sum of ones in either type stalls long before this.
const ROW: usize = 5003;

macro_rules! for_both {
    ($($module:ident: $half:ident)*) => {$(
        mod $module {
            use super::*;

            const ONE: $half = $half::ONE;
            const ZERO: $half = $half::ZERO;

            fn rounded(totals: impl IntoIterator<Item = usize>) -> Vec<$half> {
                totals.into_iter().map(|total| $half::from_f32(total as f32)).collect()
            }

            #[test]
            fn whole_folds() {
                everywhere(|s| {
                    let (x, mut one) = (s.full(3 * ROW, ONE)?, s.zeros::<$half>(1)?);
                    let [all, from_seven] = rounded([3 * ROW, 3 * ROW + 7])[..] else { unreachable!() };
                    assert_eq!(x.iter().sum().run(s)?, all);
                    assert_eq!(x.iter().reduce(Sum).run(s)?, Some(all));
                    assert_eq!(x.iter().reduce(Sum).commutative().run(s)?, Some(all));
                    assert_eq!(x.iter().filter(op!(|v| v > ZERO)).sum().run(s)?, all);
                    assert_eq!(x.iter().filter(op!(|v| v > ZERO)).reduce(Sum).run(s)?, Some(all));
                    assert_eq!(x.iter().take(&s.upload(&[ROW])?).sum().run(s)?, rounded([ROW])[0]);
                    reduce_into(&x, &mut one, Sum, 3 * ROW, $half::from_f32(7.0)).run(s)?;
                    assert_eq!(one.to_vec(s)?, [from_seven]);
                    Ok(())
                });
            }

            #[test]
            fn partial_results_can_leave_the_range() {
                on_best(|s| {
                    let eights = [8.0, -8.0].map(|v| vec![$half::from_f32(v); 1 << 20]).concat();
                    assert_eq!(s.upload(&eights)?.iter().sum().run(s)?, ZERO);
                    let factors = [1024.0, 1.0 / 1024.0].map(|v| [$half::from_f32(v); 6]).concat();
                    assert_eq!(s.upload(&factors)?.iter().product().run(s)?, ONE);
                    Ok(())
                });
            }

            #[test]
            fn ops_compute_and_compare_as_the_host_does() {
                let all = (0..=u16::MAX).map($half::from_bits);
                let others = noise(3).map(|bits| $half::from_bits(bits as u16));
                let pairs: Vec<_> = all.clone().zip(others).chain(all.map(|v| (v, -v))).collect();
                // The sign and the payload of a NaN can differ.
                let bits = |v: $half| if v.is_nan() { 0xffff } else { v.to_bits() };
                on_best(|s| {
                    let both = op!(|(a, b): ($half, $half)| {
                        let mean = $half::from_f32(a.to_f32() * 0.37 + b.to_f32());
                        ([a + b, a - b, a * b + a, a / b, mean], [a < b, a <= b, a == b, a >= b, a > b])
                    });
                    for ((a, b), (values, tests)) in pairs.iter().copied().zip(s.upload(&pairs)?.iter().map(both).to_vec().run(s)?) {
                        let mean = $half::from_f32(a.to_f32() * 0.37 + b.to_f32());
                        assert_eq!(values.map(bits), [a + b, a - b, a * b + a, a / b, mean].map(bits), "{a} and {b}");
                        assert_eq!(tests, [a < b, a <= b, a == b, a >= b, a > b], "{a} and {b}");
                    }
                    Ok(())
                });
            }

            #[test]
            fn products_round_once() {
                everywhere(|s| {
                    let factor = ONE + $half::EPSILON;
                    let found = s.full(300, factor)?.iter().product().run(s)?;
                    assert_eq!(found, $half::from_f64(factor.to_f64().powi(300)));
                    Ok(())
                });
            }

            #[test]
            fn folds_of_parts() {
                everywhere(|s| {
                    let (x, mut y, mut runs) = (s.full(3 * ROW, ONE)?, s.zeros(3)?, s.zeros(1)?);
                    let check = |y: &mut Buffer<$half>| -> Result<()> {
                        assert_eq!(y.to_vec(s)?, rounded([ROW; 3]));
                        fill(y, ZERO).run(s)
                    };
                    reduce_axes(x.shaped(&[3, ROW])?, &[1], &mut y, Sum, ZERO).run(s)?;
                    check(&mut y)?;
                    reduce_axes(x.shaped(&[ROW, 3])?, &[0], &mut y, Sum, ZERO).run(s)?;
                    check(&mut y)?;
                    segmented_reduce(&x, &s.upload(&[0, ROW, 2 * ROW, 3 * ROW])?, &mut y, Sum, ZERO).run(s)?;
                    check(&mut y)?;
                    segmented_reduce_fixed(&x, ROW, &mut y, Sum, ZERO).run(s)?;
                    check(&mut y)?;
                    let keys = CountingIterator::new(0usize).take(3 * ROW).map(op!(|i| i / ROW));
                    reduce_by_key(keys, &x, DiscardIterator::new(), &mut y, &mut runs, Sum).run(s)?;
                    assert_eq!(prefix(s, &y, &runs)?, rounded([ROW; 3]));
                    Ok(())
                });
            }

            #[test]
            fn scans() {
                everywhere(|s| {
                    let len = 3 * ROW;
                    let (x, mut y) = (s.full(len, ONE)?, s.zeros(len)?);
                    inclusive_scan(&x, &mut y, Sum).run(s)?;
                    assert!(y.to_vec(s)? == rounded(1..=len));
                    exclusive_scan(&x, &mut y, Sum, ONE + ONE).run(s)?;
                    assert!(y.to_vec(s)? == rounded(2..len + 2));
                    y.copy_from(&x).run(s)?;
                    inclusive_scan_in_place(&mut y, Sum).run(s)?;
                    assert!(y.to_vec(s)? == rounded(1..=len));

                    let keys = CountingIterator::new(0usize).take(len).map(op!(|i| i / ROW));
                    inclusive_scan_by_key(keys, &x, &mut y, Sum).run(s)?;
                    assert!(y.to_vec(s)? == rounded((0..len).map(|i| i % ROW + 1)));
                    let offsets = s.upload(&[0, ROW, 2 * ROW, len])?;
                    exclusive_segmented_scan(&x, &offsets, &mut y, Sum, ZERO).run(s)?;
                    assert!(y.to_vec(s)? == rounded((0..len).map(|i| i % ROW)));
                    Ok(())
                });
            }
        }
    )*};
}
for_both!(of_f16: f16 of_bf16: bf16);

#[test]
fn a_million_ones_add_up() {
    on_best(|s| {
        assert_eq!(s.full(1 << 20, bf16::ONE)?.iter().sum().run(s)?.to_f32(), 1_048_576.0);
        Ok(())
    });
}

#[test]
fn tuples_and_arrays_fold_field_by_field_in_the_precision_of_each() {
    crate::everywhere(|s| {
        let item = op!(|k: i32| (
            bf16::ONE,
            (k % 7 - 3, [f16::from_f32(0.5), f16::from_f32((k % 3) as f32)])
        ));
        let items = CountingIterator::new(0).take(6144).map(&item);
        let halves = |a, b| [f16::from_f32(a), f16::from_f32(b)];
        let total = (bf16::from_f32(6144.0), (-5, halves(3072.0, 6144.0)));
        assert_eq!(items.sum().run(s)?, total);
        assert_eq!(items.filter(op!(|_| true)).reduce(Sum).run(s)?, Some(total));
        assert_eq!(items.min().run(s)?, Some((bf16::ONE, (-3, halves(0.5, 0.0)))));
        assert_eq!(items.max().run(s)?, Some((bf16::ONE, (3, halves(0.5, 2.0)))));
        let mut running = s.zeros(6144)?;
        inclusive_scan(items, &mut running, Sum).run(s)?;
        assert_eq!(running.to_vec(s)?[6143], total);
        Ok(())
    });
}
