//! Maps, folds and scans within groups.

use super::{Case, assert_same, for_each_grouping};
use crate::{compose, everywhere, on_best, on_gpu, then, words};
use warpiter::prelude::*;

fn running(items: &[u32]) -> Vec<u32> {
    items
        .iter()
        .scan(None, |total, &v| Some(*total.insert(total.map_or(v, |total| then(total, v)))))
        .collect()
}

#[test]
fn folds_and_scans_chain_with_their_operands_in_order() {
    everywhere(|s| {
        for_each_grouping!(s, |len| words(1, len), |groups, case, x| {
            let mut y = s.full(case.len, 7)?;
            let centred = groups()?
                .with_fold(BitXor)
                .enumerate()
                .map(op!(|(j, (v, all))| v ^ all ^ j as u32));
            centred
                .scan(compose())
                .with_fold(compose())
                .map(op!(|(v, all)| v.wrapping_sub(all)))
                .store(&mut y)
                .run(s)?;
            let expected = case.per_item(x, 7, |items| {
                let all = items.iter().fold(0, |a, b| a ^ b);
                let scanned =
                    running(&items.iter().zip(0..).map(|(v, j)| v ^ all ^ j).collect::<Vec<_>>());
                let all = scanned.iter().copied().reduce(then).unwrap_or(0);
                scanned.iter().map(|v| v.wrapping_sub(all)).collect()
            });
            assert_same(&y.to_vec(s)?, &expected);
        });
        Ok(())
    });
}

#[test]
fn an_exclusive_scan_of_bytes_widens_them() {
    everywhere(|s| {
        for_each_grouping!(
            s,
            |len| words(2, len).iter().map(|&v| v as u8).collect::<Vec<_>>(),
            |groups, case, x| {
                let mut y = s.zeros(case.len)?;
                groups()?.cast::<u32>().exclusive_scan(Sum, 5).store(&mut y).run(s)?;
                let sums = |items: Vec<u8>| {
                    items
                        .iter()
                        .scan(5u32, |sum, &v| {
                            Some(std::mem::replace(sum, sum.wrapping_add(v.into())))
                        })
                        .collect()
                };
                assert_same(&y.to_vec(s)?, &case.per_item(x, 0, sums));
            }
        );
        Ok(())
    });
}

#[test]
fn a_chain_ends_in_a_fold_of_two_inputs() {
    everywhere(|s| {
        for_each_grouping!(s, |len| words(3, len), |groups, case, x| {
            let (other, mut y, mut sums) =
                (words(4, case.len), s.zeros(case.groups.len())?, s.zeros(case.groups.len())?);
            let zipped = s.upload(&other)?;
            let mixed =
                groups()?.with_fold(Max).zip(&zipped).map(op!(|((v, top), w)| (top - v) ^ w));
            mixed.reduce(compose(), 3).store(&mut y).run(s)?;
            let expected = case.items(x).zip(case.items(&other)).map(|(items, other)| {
                let top = items.iter().copied().max().unwrap_or(0);
                items.iter().zip(other).map(|(v, w)| (top - v) ^ w).fold(3, then)
            });
            assert_same(&y.to_vec(s)?, &expected.collect::<Vec<_>>());

            groups()?.sum().store(&mut sums).run(s)?;
            let expected = case.items(x).map(|items| items.into_iter().fold(0, u32::wrapping_add));
            assert_same(&sums.to_vec(s)?, &expected.collect::<Vec<_>>());
        });
        Ok(())
    });
}

#[test]
fn argmax_finds_the_first_greatest_or_an_empty_group() {
    everywhere(|s| {
        for_each_grouping!(
            s,
            |len| words(5, len).iter().map(|v| (v % 999) as i16).collect::<Vec<_>>(),
            |groups, case, x| {
                let (mut at, mut best) = (s.zeros(case.groups.len())?, s.zeros(case.groups.len())?);
                let outcome = groups()?
                    .argmax()
                    .store((&mut at, &mut best))
                    .run(s)
                    .and_then(|()| s.synchronize());
                let first = |items: Vec<i16>| {
                    items.into_iter().enumerate().reduce(|a, b| if b.1 > a.1 { b } else { a })
                };
                match case.items(x).map(first).collect::<Option<Vec<_>>>() {
                    Some(expected) => assert_same(
                        &at.to_vec(s)?.into_iter().zip(best.to_vec(s)?).collect::<Vec<_>>(),
                        &expected,
                    ),
                    None => crate::assert_error!(outcome, ShortGroup),
                }
            }
        );
        Ok(())
    });
}

#[test]
fn softmax_of_halves_is_close_and_repeats() {
    everywhere(|s| {
        let logits = |len| {
            words(6, len)
                .iter()
                .map(|&v| bf16::from_f32((v % 2001) as f32 / 200.0 - 5.0))
                .collect::<Vec<_>>()
        };
        for_each_grouping!(s, logits, |groups, case, x| {
            let softmax = || {
                let (shifted, mut y) = (groups()?.cast::<f32>().with_fold(Max), s.zeros(case.len)?);
                let powers = shifted.map(op!(|(v, top)| (v - top).exp())).with_fold(Sum);
                powers.map(op!(|(e, total)| bf16::from_f32(e / total))).store(&mut y).run(s)?;
                y.to_vec(s)
            };
            let (found, expected) = (
                softmax()?,
                case.per_item(x, 0.0, |items| {
                    let total: f64 = items.iter().map(|v| v.to_f64().exp()).sum();
                    items.iter().map(|v| v.to_f64().exp() / total).collect()
                }),
            );
            assert!(
                found
                    .iter()
                    .zip(expected)
                    .all(|(found, exact)| (found.to_f64() - exact).abs() <= exact / 240.0)
            );
            if s.device().is_cuda() {
                assert_same(&softmax()?, &found);
            }
        });
        Ok(())
    });
}

#[test]
fn sums_of_halves_keep_their_totals_in_f32() {
    everywhere(|s| {
        let (x, mut y) = (s.full(2 * 4096, bf16::ONE)?, s.zeros(2 * 4096)?);
        x.iter().rows(4096).with_fold(Sum).map(op!(|(_, total)| total)).store(&mut y).run(s)?;
        assert_eq!(y.to_vec(s)?, [bf16::from_f32(4096.0); 2 * 4096]);
        Ok(())
    });
}

#[test]
fn lanes_of_any_view_give_results_in_c_order() {
    everywhere(|s| {
        let (values, shape) = (words(8, 6 * 50 * 40), [40, 3, 50]);
        let x = s.upload(&values)?;
        let view = x.shaped(&[6, 50, 40])?.slice(0, .., -2)?.permute(&[2, 0, 1])?;
        let dense = strided_iter(view.clone()).to_vec().run(s)?;
        for axis in 0..3 {
            let case = Case::lanes([
                shape[..axis].iter().product(),
                shape[axis],
                shape[axis + 1..].iter().product(),
            ]);
            let mut y = s.zeros(case.len)?;
            view.lanes(axis)?
                .scan(compose())
                .store(y.shaped_mut(&[50, 3, 40])?.permute(&[2, 1, 0])?)
                .run(s)?;
            let found =
                strided_iter(y.shaped(&[50, 3, 40])?.permute(&[2, 1, 0])?).to_vec().run(s)?;
            assert_same(&found, &case.per_item(&dense, 0, |items| running(&items)));
        }
        Ok(())
    });
}

#[test]
fn large_items_take_smaller_tiles() {
    everywhere(|s| {
        let items: Vec<[u32; 64]> = words(9, 1400).iter().map(|&v| [v; 64]).collect();
        let (x, mut y) = (s.upload(&items)?, s.zeros(items.len())?);
        let outer = op!(|a: [u32; 64], b: [u32; 64]| {
            let mut both = a;
            both[63] = b[63];
            both
        });
        for width in [7, 700] {
            x.iter()
                .rows(width)
                .with_fold(outer)
                .map(op!(|(v, ends)| v[1] ^ ends[0] ^ ends[63]))
                .store(&mut y)
                .run(s)?;
            let results = |row: Vec<[u32; 64]>| {
                row.iter().map(|v| v[1] ^ row[0][0] ^ row[width - 1][63]).collect()
            };
            assert_same(
                &y.to_vec(s)?,
                &Case::lanes([1400 / width, width, 1]).per_item(&items, 0, results),
            );
        }
        Ok(())
    });
}

#[test]
fn jobs_work_in_scratch_of_the_size_that_they_ask_for() {
    on_best(|s| {
        let (x, offsets, mut y) =
            (s.full(1 << 20, 1u32)?, s.upload(&[0u32, 5, 1 << 20])?, s.zeros(1 << 20)?);
        let job = x.iter().segments(&offsets).with_fold(Sum).map(op!(|(_, sum)| sum)).store(&mut y);
        let mut memory = s.full(job.scratch_bytes()?, 0xa5)?;
        job.scratch(&mut memory).run(s)?;
        assert_eq!(y.slice(4..6)?.to_vec(s)?, [5, (1 << 20) - 5]);
        Ok(())
    });
}

#[test]
fn chains_are_recorded_in_graphs() {
    on_best(|s| {
        for width in [100, 100_000, 1_000_000] {
            let len = 2 * width;
            let (ones, offsets) = (vec![1u32; len], [0, width, len]);
            let mut flow = Flow::builder().backend(Backend::Graph).on(s.device());
            let (x, ends, mut sums) =
                (flow.import(&ones[..])?, flow.import(&offsets)?, flow.empty::<u32>(&[len])?);
            let mut y = flow.empty::<u32>(&[len])?;
            flow.task((&x, sums.write()), |s, (x, y)| {
                x.iter().rows(width).with_fold(Sum).map(op!(|(_, sum)| sum)).store(y).run(s)
            })?;
            flow.task((&sums, &ends, y.write()), |s, (x, ends, y)| {
                x.iter().segments(ends).scan(Max).store(y).run(s)
            })?;
            assert_same(&flow.wait(&y)?, &vec![width as u32; len]);
        }
        Ok(())
    });
}

#[test]
#[cfg_attr(not(gpu), ignore = "needs a GPU")]
fn groups_reach_past_two_to_the_32() {
    on_gpu(|s| {
        let (len, mut best) = ((1usize << 32) + (1 << 21), s.zeros(1)?);
        let items = || {
            CountingIterator::new(0usize).take(len).map(op!(|i| u8::from(i == (1 << 32) + 5) + 1))
        };
        let mut y = s.zeros::<u8>(len)?;
        for width in [1 << 10, len] {
            items().rows(width).with_fold(Max).map(op!(|(v, top)| top - v)).store(&mut y).run(s)?;
            assert_eq!(y.iter().cast::<usize>().sum().run(s)?, width - 1);
        }
        items().rows(len).argmax().store(&mut best).run(s)?;
        assert_eq!(best.to_vec(s)?, [((1 << 32) + 5, 2)]);
        items().rows(len).top_k(1).store(&mut best).run(s)?;
        assert_eq!(best.to_vec(s)?, [((1 << 32) + 5, 2)]);
        let offsets = s.upload(&[3, 1 << 32, (1 << 32) + 100, len])?;
        items()
            .segments(&offsets)
            .with_fold(Max)
            .map(op!(|(v, top)| top - v))
            .store(&mut y)
            .run(s)?;
        assert_eq!(y.iter().cast::<usize>().sum().run(s)?, 3 + 99);
        items().windows(9).max().store(y.slice_mut(8..)?).run(s)?;
        assert_eq!(y.iter().skip(8).cast::<usize>().sum().run(s)?, len - 8 + 9);
        Ok(())
    });
}

#[test]
fn rows_of_short_items_fold_the_same_wherever_they_start() {
    everywhere(|s| {
        for (count, width) in [(300, 40), (70, 64), (9, 1000), (3, 2560), (2, 8192)] {
            let items: Vec<_> =
                words(2, count * width + 1).iter().map(|&word| word as u16).collect();
            let (x, mut y) = (s.upload(&items)?, s.zeros(items.len())?);
            for range in [0..count * width, 1..items.len()] {
                let above = x
                    .slice(range.clone())?
                    .iter()
                    .rows(width)
                    .with_fold(Min)
                    .map(op!(|(v, least)| v - least));
                above
                    .with_fold(Sum)
                    .map(op!(|(v, sum)| v ^ sum))
                    .store(y.slice_mut(range.clone())?)
                    .run(s)?;
                let expected = items[range.clone()].chunks(width).flat_map(|row| {
                    let least = row.iter().min().unwrap();
                    let above: Vec<_> = row.iter().map(|v| v - least).collect();
                    let sum = above.iter().fold(0u16, |sum, &v| sum.wrapping_add(v));
                    above.into_iter().map(move |v| v ^ sum)
                });
                assert_same(&y.slice(range.clone())?.to_vec(s)?, &expected.collect::<Vec<_>>());
            }
        }
        Ok(())
    });
}

#[test]
fn argmin_of_halves_skips_nan_and_takes_the_first_of_equals() {
    everywhere(|s| {
        for width in [7, 40, 333, 4096, 70_000] {
            let value = |word: u32| match word % 8 {
                0..5 => f32::NAN,
                5 => [0.0, -0.0][word as usize / 8 % 2],
                _ => (word >> 8) as f32,
            };
            let mut items: Vec<_> =
                words(9, 5 * width).into_iter().map(|word| bf16::from_f32(value(word))).collect();
            items[..2 * width - 1].fill(bf16::NAN);
            let (x, mut at) = (s.upload(&items)?, s.zeros(5)?);
            x.iter().rows(width).argmin().store((&mut at, DiscardIterator::new())).run(s)?;
            let first_least = |row: &[bf16]| {
                let least = row.iter().map(|v| v.to_f32()).fold(f32::NAN, f32::min);
                row.iter().position(|v| v.to_f32() == least).unwrap_or(0)
            };
            assert_eq!(at.to_vec(s)?, items.chunks(width).map(first_least).collect::<Vec<_>>());
        }
        Ok(())
    });
}
