//! `reduce_by_index`.

use crate::{assert_error, compose, everywhere, on_best, on_gpu, sized, then, words};
use warpiter::prelude::*;

/// Indices that are uniform, that are mostly the first few, and that ascend.
fn indices(len: usize, bins: usize) -> [Vec<u32>; 3] {
    let uniform: Vec<_> = words(1, len).iter().map(|word| word % bins as u32).collect();
    let skewed =
        uniform.iter().zip(words(2, len)).map(|(bin, shift)| bin >> (shift % 32)).collect();
    let mut sorted = uniform.clone();
    sorted.sort_unstable();
    [uniform, skewed, sorted]
}

/// Numbers of items and of bins. The bins fit in a lane's table, a warp's, and neither.
fn sizes(s: &Stream) -> [(usize, usize); 9] {
    let large = sized(s, 5_000_001, 70_001);
    [
        (0, 3),
        (0, 5000),
        (1, 1),
        (1000, 6),
        (large, 40),
        (large, 1500),
        (large, 5000),
        (large, 300_000),
        (300, 2_000_000),
    ]
}

fn folded<T: Copy>(
    mut table: Vec<T>,
    items: impl Iterator<Item = (u32, T)>,
    op: impl Fn(T, T) -> T,
) -> Vec<T> {
    items.for_each(|(bin, value)| table[bin as usize] = op(table[bin as usize], value));
    table
}

#[test]
fn each_bin_takes_its_values_in_order_after_what_it_held() {
    everywhere(|s| {
        for (len, bins) in sizes(s) {
            let (values, start) = (words(3, len), words(4, bins));
            for indices in indices(len, bins) {
                let (at, x, mut table) =
                    (s.upload(&indices)?, s.upload(&values)?, s.upload(&start)?);
                at.iter().zip(&x).reduce_by_index(&mut table, compose()).run(s)?;
                let expected =
                    folded(start.clone(), indices.into_iter().zip(values.iter().copied()), then);
                assert!(table.to_vec(s)? == expected, "{len} items in {bins} bins");
            }
        }
        Ok(())
    });
}

#[test]
fn a_filter_with_a_length_on_the_device_sums_into_a_table_or_its_columns() {
    everywhere(|s| {
        for (len, bins) in sizes(s) {
            let [_, indices, _] = indices(len, bins);
            let (at, count) = (s.upload(&indices)?, s.upload(&[len * 3 / 4])?);
            let kept = || at.iter().enumerate().take(&count).filter(op!(|(row, _)| row % 3 > 0));
            let (mut rows, mut counts, mut plain) =
                (s.zeros(bins)?, s.zeros(bins)?, s.zeros(bins)?);
            let job = kept()
                .map(op!(|(row, bin)| (bin, (row, 1u16))))
                .reduce_by_index((&mut rows, &mut counts), Sum);
            let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
            job.scratch(&mut memory).run(s)?;
            kept()
                .map(op!(|(row, bin)| (i64::from(bin), row)))
                .reduce_by_index(&mut plain, Sum)
                .run(s)?;
            let items =
                (0..len * 3 / 4).filter(|row| row % 3 > 0).map(|row| (indices[row], (row, 1)));
            let expected =
                folded(vec![(0, 0u16); bins], items, |a, b| (a.0 + b.0, a.1.wrapping_add(b.1)));
            assert!(
                rows.iter().zip(&counts).to_vec().run(s)? == expected,
                "{len} items in {bins} bins"
            );
            assert!(plain.to_vec(s)? == rows.to_vec(s)?, "{len} items in {bins} bins");
        }
        Ok(())
    });
}

#[test]
fn sums_of_floats_repeat_and_any_order_is_as_close() {
    everywhere(|s| {
        for (len, bins) in sizes(s).into_iter().skip(3) {
            let ([indices, ..], values) = (
                indices(len, bins),
                words(5, len).iter().map(|&word| word as f32 / 4e9).collect::<Vec<_>>(),
            );
            let (at, x) = (s.upload(&indices)?, s.upload(&values)?);
            let (mut first, mut second, mut any) = (s.zeros(bins)?, s.zeros(bins)?, s.zeros(bins)?);
            at.iter().zip(&x).reduce_by_index(&mut first, Sum).run(s)?;
            at.iter().zip(&x).reduce_by_index(&mut second, Sum).run(s)?;
            at.iter().zip(&x).reduce_by_index(&mut any, Sum).any_order().run(s)?;
            assert!(first.to_vec(s)? == second.to_vec(s)?);
            let exact = folded(
                vec![0.0; bins],
                indices.into_iter().zip(values.into_iter().map(f64::from)),
                |a, b| a + b,
            );
            for found in [first, any] {
                assert!(
                    found.to_vec(s)?.into_iter().zip(&exact).all(|(found, exact)| (f64::from(
                        found
                    ) - exact)
                        .abs()
                        <= 1e-4 * exact)
                );
            }
        }
        Ok(())
    });
}

#[test]
fn halves_are_summed_in_f32_and_values_can_be_large() {
    everywhere(|s| {
        for bins in [2, 200_000] {
            let (rows, mut halves, mut arrays) =
                (CountingIterator::new(0u32).take(8192), s.zeros(bins)?, s.zeros(bins.min(900))?);
            rows.map(op!(|row| (row % 2, bf16::ONE))).reduce_by_index(&mut halves, Sum).run(s)?;
            assert_eq!(halves.slice(..2)?.to_vec(s)?, [bf16::from_f32(4096.0); 2]);
            rows.map(op!(|row| (row % 2, [row; 40]))).reduce_by_index(&mut arrays, Max).run(s)?;
            assert_eq!(arrays.slice(..2)?.to_vec(s)?, [[8190; 40], [8191; 40]]);
        }
        Ok(())
    });
}

#[test]
fn a_bad_index_or_a_panic_is_an_error_and_nothing_outside_the_table_is_written() {
    everywhere(|s| {
        for bins in [0, 10, 1000, 300_000] {
            for bad in [-1, bins as i32] {
                let pairs = CountingIterator::new(0)
                    .take(9000)
                    .map(op!(|row| (if row == 7000 { bad } else { row % 10 }, 1u32)));
                let (mut sums, mut others) = (s.zeros(bins + 8)?, s.zeros(bins + 8)?);
                pairs.reduce_by_index(sums.slice_mut(..bins)?, Sum).run(s)?;
                assert_error!(s.synchronize(), BadIndex { .. });
                pairs.reduce_by_index(others.slice_mut(..bins)?, compose()).run(s)?;
                assert_error!(others.to_vec(s), BadIndex { .. });
                let _ = s.synchronize();
                assert_eq!(
                    [sums.slice(bins..)?.to_vec(s)?, others.slice(bins..)?.to_vec(s)?],
                    [[0; 8]; 2]
                );
            }
            let add = op!(|a: u32, b: u32| {
                assert!(b != 777);
                a.max(b)
            });
            CountingIterator::new(0u32)
                .take(9000)
                .map(op!(|row| (row, row)))
                .reduce_by_index(&mut s.zeros(bins + 9000)?, add)
                .run(s)?;
            assert_error!(s.synchronize(), Panic { .. });
        }
        Ok(())
    });
}

#[test]
fn many_items_are_sorted_in_rounds_that_keep_their_order_and_scratch_within_twice_their_size() {
    on_best(|s| {
        let (len, bins) = (3_000_001, 300_000);
        let ([indices, ..], values) = (indices(len, bins), words(3, len));
        let (at, x, mut table) = (s.upload(&indices)?, s.upload(&values)?, s.zeros(bins)?);
        let job = at.iter().zip(&x).reduce_by_index(&mut table, compose());
        assert!(job.scratch_bytes()? <= 2 * 8 * len);
        job.run(s)?;
        assert!(table.to_vec(s)? == folded(vec![0; bins], indices.into_iter().zip(values), then));
        assert!(HashIndex::build(&at).scratch_bytes()? <= 2 * 4 * len);
        Ok(())
    });
}

#[test]
fn a_table_is_filled_in_a_graph() {
    on_best(|s| {
        for bins in [7, 400_000] {
            let ([indices, ..], zeros) = (indices(50_000, bins), vec![0u32; bins]);
            let mut flow = Flow::builder().backend(Backend::Graph).on(s.device());
            let (at, mut table) = (flow.import(&indices[..])?, flow.empty::<u32>(&[bins])?);
            flow.task((&at, table.write()), |s, (at, mut table)| {
                fill(&mut table, 0).run(s)?;
                at.iter().zip(at).reduce_by_index(table, compose()).run(s)
            })?;
            assert!(
                flow.wait(&table)? == folded(zeros, indices.iter().map(|&bin| (bin, bin)), then)
            );
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn bins_count_past_two_to_the_32() {
    on_gpu(|s| {
        let (rows, mut table) = (CountingIterator::new(0usize).take(3 << 31), s.zeros(3)?);
        rows.map(op!(|row| (u8::from(row >= 5 << 30), 1u64)))
            .reduce_by_index(&mut table, Sum)
            .run(s)?;
        assert_eq!(table.to_vec(s)?, [5 << 30, 1 << 30, 0]);
        Ok(())
    });
}
