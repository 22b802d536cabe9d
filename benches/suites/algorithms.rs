//! The `algorithms` suite. `y` is our output, and `z` CUB's.

use crate::beside_cub::{Group, Suite, at, case, outputs, same};
use crate::data::{collect, offsets, random, runs, sorted};
use crate::harness::{Lengths, Result, large};
use warpiter::bounds::{Arithmetic, CastTo, Sample, Summand};
use warpiter::num_traits::PrimInt;
use warpiter::prelude::*;

trait Item: Arithmetic + Sample + PrimInt + CastTo<u64> {}
impl<T: Arithmetic + Sample + PrimInt + CastTo<u64>> Item for T {}

fn below<T: Item>(bound: T) -> impl Op<(T,), Out = bool> + Copy {
    op!(<T: PartialOrd> |v: T| v < bound)
}

fn number<T: Item>(item: T) -> usize {
    item.cast_to() as usize
}

fn folds<T: Item>(g: &Group<'_>, s: &Stream, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<T>,
{
    let (n, size) = (g.len, size_of::<T>());
    case! { g, "argmin";
        let (mut y, least, index) = (s.zeros(1)?, s.zeros::<T>(1)?, s.zeros::<usize>(1)?);
        => x.iter().argmin().store(&mut y), "argmin" [x, least, index] [n, 0, 0];
        n * size, y.to_vec(s)?[0] == (index.to_vec(s)?[0], least.to_vec(s)?[0])
    }
    for (name, place) in [("position/middle", n / 2), ("position/last", n - 1)] {
        case! { g, name;
            let (mut x, wanted) = (random::<T>(s, n, 2, 200)?, T::max_value());
            let (mut y, z, ()) = (s.full(1, None)?, s.zeros::<usize>(1)?, fill(x.slice_mut(place..=place)?, wanted).run(s)?);
            => x.iter().position(op!(<T: PartialEq> |v: T| v == wanted)).store(&mut y), "position" [x, z] [n, number(wanted), 0];
            place * size, y.to_vec(s)? == [Some(place)] && z.to_vec(s)? == [place]
        }
    }
    for mean in [4, 500] {
        case! { g, &format!("reduce_by_key/{mean}");
            let (keys, (mut y, z), (mut yk, zk), (mut yn, zn)) = (runs::<T>(s, n, mean)?, outputs(s, n)?, outputs(s, n)?, outputs(s, 1)?);
            => reduce_by_key(&keys, x, &mut yk, &mut y, &mut yn, Sum), "reduce_by_key" [keys, x, zk, z, zn] [n, 0, 0];
            2 * (n + yn.to_vec(s)?[0]) * size, same(s, &y, &z)? && same(s, &yk, &zk)? && same(s, &yn, &zn)?
        }
        case! { g, &format!("run_length_encode/{mean}");
            let (keys, (mut y, z), (mut yk, zk), (mut yn, zn)) = (runs::<T>(s, n, mean)?, outputs(s, n)?, outputs(s, n)?, outputs(s, 1)?);
            => run_length_encode(&keys, &mut yk, &mut y, &mut yn), "run_length_encode" [keys, zk, z, zn] [n, 0, 0];
            n * size + yn.to_vec(s)?[0] * (size + 8), same(s, &y, &z)? && same(s, &yk, &zk)? && same(s, &yn, &zn)?
        }
    }
    let part = n / 8 * 3;
    for (name, len, first, longest) in [
        ("long", n, 0, 100_000.min(n / 4)),
        ("medium", n, 0, 2000),
        ("tiny", part, 0, 10),
        ("skewed", part, part / 2, 10),
    ] {
        for peer in ["segmented_reduce", "segmented_reduce_hinted"] {
            case! { g, &format!("{peer}/{name}");
                let cuts = offsets(s, len, first, longest)?;
                // The last segment takes whatever is left, so it is dropped to keep CUB's hint true.
                let (mut y, z) = outputs(s, cuts.len() - 2)?;
                => segmented_reduce(x, cuts.slice(..cuts.len() - 1)?, &mut y, Sum, T::zero()), peer [x, cuts, z] [n, z.len(), longest.max(first)];
                (len + z.len()) * size + 4 * cuts.len(), same(s, &y, &z)?
            }
        }
    }
    for width in [12, 1000] {
        case! { g, &format!("segmented_reduce_fixed/{width}");
            let (mut y, z) = outputs(s, n / width)?;
            => segmented_reduce_fixed(x.slice(..n / width * width)?, width, &mut y, Sum, T::zero()), "segmented_reduce_fixed" [x, z] [n, z.len(), width];
            (n + z.len()) * size, same(s, &y, &z)?
        }
    }
    Ok(())
}

fn scans<T: Item>(g: &Group<'_>, s: &Stream, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<T>,
{
    let (n, size) = (g.len, size_of::<T>());
    case! { g, "scan/sum";
        let (mut y, z) = outputs(s, n)?;
        => inclusive_scan(x, &mut y, Sum), "inclusive_sum" [x, z] [n, 0, 0];
        2 * n * size, same(s, &y, &z)?
    }
    case! { g, "scan/exclusive-closure";
        let (mut y, z) = outputs(s, n)?;
        => exclusive_scan(x, &mut y, op!(<T: PartialOrd> |a: T, b: T| if a > b { a } else { b }), T::one()), "exclusive_closure" [x, z] [n, 1, 0];
        2 * n * size, same(s, &y, &z)?
    }
    case! { g, "scan_by_key";
        let (keys, (mut y, z)) = (runs::<T>(s, n, 50)?, outputs(s, n)?);
        => inclusive_scan_by_key(&keys, x, &mut y, Sum), "scan_by_key" [keys, x, z] [n, 0, 0];
        3 * n * size, same(s, &y, &z)?
    }
    for (name, longest) in [("long", 100_000), ("medium", 2000)] {
        case! { g, &format!("segmented_scan/{name}");
            let (cuts, (mut y, z)) = (offsets(s, n, 0, longest)?, outputs(s, n)?);
            => inclusive_segmented_scan(x, &cuts, &mut y, Sum), "segmented_scan" [x, cuts, z] [n, cuts.len() - 1, 0];
            2 * n * size + 4 * cuts.len(), same(s, &y, &z)?
        }
    }
    Ok(())
}

/// CUB is asked for the same bits on every run, which ours always gives.
fn float_sum<T: Arithmetic + Summand>(g: &Group<'_>) -> Result<()>
where
    f64: CastTo<T>,
    u64: CastTo<T>,
{
    let (s, n) = (&g.suite.bench.stream, g.len);
    case! { g, "scan/float-sum";
        let (x, (mut y, z)) = (random::<T>(s, n, 1, 1000)?, outputs(s, n)?);
        => inclusive_scan(&x, &mut y, Sum), "float_sum" [x, z] [n, 0, 0];
        2 * n * size_of::<T>(), y.iter().cast::<f64>().zip(z.iter().cast::<f64>()).all(op!(|(y, z)| (y - z).abs() <= 1e-3 * z)).run(s)?
    }
    // CUB is asked for the same bits on every GPU. It keeps other bins than ours, so the last bits can differ.
    case! { g, "sum/reproducible";
        let (bits, (mut y, z)) = (random::<u64>(s, n, 1, 0)?, outputs::<T>(s, 1)?);
        let x = collect(s, bits.iter().map(op!(|v| (v as i32 as f64) * ((v >> 59) as f64).exp2())).cast::<T>())?;
        => x.iter().sum().reproducible().store(&mut y), "reproducible_sum" [x, z] [n, 0, 0];
        n * size_of::<T>(), (y.to_vec(s)?[0].cast_to() / z.to_vec(s)?[0].cast_to() - 1.0).abs() < 1e-3
    }
    Ok(())
}

fn selections<T: Item>(g: &Group<'_>, s: &Stream, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<T>,
{
    let (n, size, half) = (g.len, size_of::<T>(), T::max_value() >> 1);
    for (name, bound) in [("select/half", half), ("select/few", half >> 5)] {
        case! { g, name;
            let ((mut y, z), (mut yn, zn)) = (outputs(s, n)?, outputs(s, 1)?);
            => select(x, &mut y, &mut yn, below(bound)), "select" [x, z, zn] [n, number(bound), 0];
            (n + yn.to_vec(s)?[0]) * size, same(s, &y, &z)? && same(s, &yn, &zn)?
        }
    }
    case! { g, "select_flagged";
        let flags = collect(s, random::<u64>(s, n, 5, 2)?.iter().map(op!(|v| v == 0)))?;
        let ((mut y, z), (mut yn, zn)) = (outputs(s, n)?, outputs(s, 1)?);
        => select_flagged(x, &flags, &mut y, &mut yn), "select_flagged" [x, flags, z, zn] [n, 0, 0];
        n + (n + yn.to_vec(s)?[0]) * size, same(s, &y, &z)? && same(s, &yn, &zn)?
    }
    case! { g, "partition";
        let ((mut y, z), (mut yn, zn), mut rest) = (outputs(s, n)?, outputs(s, 1)?, s.zeros(n)?);
        => partition(x, &mut y, &mut rest, &mut yn, below(half)), "partition" [x, z, zn] [n, number(half), 0];
        2 * n * size, {
            // CUB puts the rest at the end, backwards.
            let count = yn.to_vec(s)?[0];
            transform(rest.slice(..n - count)?.iter().rev(), y.slice_mut(count..)?).run(s)?;
            same(s, &y, &z)? && same(s, &yn, &zn)?
        }
    }
    case! { g, "three_way_partition";
        let ((mut ya, za), (mut yb, zb), (mut yc, zc), (mut yn, zn)) = (outputs(s, n)?, outputs(s, n)?, outputs(s, n)?, outputs(s, 2)?);
        => three_way_partition(x, &mut ya, &mut yb, &mut yc, &mut yn, below(half >> 1), below(half)), "three_way_partition" [x, za, zb, zc, zn] [n, number(half >> 1), number(half)];
        2 * n * size, same(s, &ya, &za)? && same(s, &yb, &zb)? && same(s, &yc, &zc)? && same(s, &yn, &zn)?
    }
    case! { g, "unique";
        let (keys, (mut y, z), (mut yn, zn)) = (runs::<T>(s, n, 4)?, outputs(s, n)?, outputs(s, 1)?);
        => unique(&keys, &mut y, &mut yn), "unique" [keys, z, zn] [n, 0, 0];
        (n + yn.to_vec(s)?[0]) * size, same(s, &y, &z)? && same(s, &yn, &zn)?
    }
    case! { g, "unique_by_key";
        let (keys, (mut y, z), (mut yk, zk), (mut yn, zn)) = (runs::<T>(s, n, 4)?, outputs(s, n)?, outputs(s, n)?, outputs(s, 1)?);
        => unique_by_key(&keys, x, &mut yk, &mut y, &mut yn), "unique_by_key" [keys, x, zk, z, zn] [n, 0, 0];
        2 * (n + yn.to_vec(s)?[0]) * size, same(s, &y, &z)? && same(s, &yk, &zk)? && same(s, &yn, &zn)?
    }
    case! { g, "adjacent_difference";
        let (mut y, z) = outputs(s, n)?;
        => adjacent_difference(x, &mut y, op!(<T: PrimInt> |a: T, b: T| a - b)), "adjacent_difference" [x, z] [n, 0, 0];
        2 * n * size, same(s, &y, &z)?
    }
    Ok(())
}

fn histograms<T: Item>(g: &Group<'_>, s: &Stream) -> Result<()>
where
    u64: CastTo<T>,
{
    let (n, size) = (g.len, size_of::<T>());
    let kinds = [
        ("2", 2, false),
        ("256", 256, false),
        ("256-one-bin", 256, true),
        ("2048", 2048, false),
        ("1000000", 1_000_000, false),
        ("1000000-one-bin", 1_000_000, true),
    ];
    for (name, bins, is_one_bin) in kinds.into_iter().filter(|kind| size > 1 || kind.1 <= 256) {
        let width = if size == 1 { 256 } else { 3_000_001 };
        case! { g, &format!("histogram_even/{name}");
            let (x, (mut y, z)) = (random::<T>(s, n, 6, if is_one_bin { 1 } else { width })?, outputs::<u32>(s, bins)?);
            => histogram_even(&x, &mut y, T::zero()..=(width - 1).cast_to()), "histogram_even" [x, z] [n, bins, width as usize];
            n * size + 4 * bins, same(s, &y, &z)?
        }
    }
    case! { g, "histogram_range";
        let (x, edges, (mut y, z)) = (random::<T>(s, n, 6, 0)?, sorted::<T>(s, 101, 7)?, outputs::<u32>(s, 100)?);
        => histogram_range(&x, &edges, &mut y), "histogram_range" [x, edges, z] [n, 100, 0];
        n * size, same(s, &y, &z)?
    }
    Ok(())
}

fn searches<T: Item>(g: &Group<'_>, s: &Stream, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<T>,
{
    let (n, size) = (g.len, size_of::<T>());
    case! { g, "lower_bound";
        let (table, (mut y, z)) = (sorted::<T>(s, n / 250, 7)?, outputs(s, n)?);
        => lower_bound(&table, x, &mut y), "lower_bound" [table, x, z] [n, table.len(), 0];
        n * (size + 8), same(s, &y, &z)?
    }
    case! { g, "merge";
        let (a, b, (mut y, z)) = (sorted::<T>(s, n / 2, 7)?, sorted::<T>(s, n / 2, 8)?, outputs(s, n / 2 * 2)?);
        => merge(&a, &b, &mut y), "merge" [a, b, z] [n / 2, n / 2, 0];
        2 * n * size, same(s, &y, &z)?
    }
    Ok(())
}

/// A text whose lines have about 50 bytes, and whose words have about 6.
fn text(g: &Group<'_>) -> Result<()> {
    let (s, n) = (&g.suite.bench.stream, g.len);
    let letter = op!(|v: u8| match v {
        0 => b'\n',
        1..8 => b' ',
        _ => b'A' + v,
    });
    let x = &collect(s, random::<u8>(s, n, 8, 50)?.iter().map(letter))?;
    case! { g, "text/line-ends";
        let ((mut y, z), (mut yn, zn)) = (outputs::<usize>(s, n / 8)?, outputs(s, 1)?);
        => x.iter().enumerate().filter(op!(|(_, byte)| byte == b'\n')).map(op!(|(index, _)| index)).store(&mut y, &mut yn), "line_ends" [x, z, zn] [n, 0, 0];
        n + 8 * yn.to_vec(s)?[0], same(s, &y, &z)? && same(s, &yn, &zn)?
    }
    case! { g, "text/words";
        let (mut y, z) = outputs::<usize>(s, 1)?;
        => x.iter().zip(x.iter().skip(1)).filter(op!(|(before, byte)| before <= b' ' && byte > b' ')).count().store(&mut y), "words" [x, z] [n, 0, 0];
        n, same(s, &y, &z)?
    }
    Ok(())
}

fn all<T: Item>(g: &Group<'_>) -> Result<()>
where
    u64: CastTo<T>,
{
    let s = &g.suite.bench.stream;
    let x = &random::<T>(s, g.len, 1, 0)?;
    folds(g, s, x)?;
    scans(g, s, x)?;
    selections(g, s, x)?;
    histograms::<T>(g, s)?;
    searches(g, s, x)
}

pub fn run(filters: Vec<String>, lengths: &Lengths) -> Result<()> {
    let suite = &Suite::new("algorithms", filters)?;
    for len in lengths.or(&[1 << 20, large()]) {
        all::<u8>(&Group { suite, len, item_bytes: 1 })?;
        text(&Group { suite, len, item_bytes: 1 })?;
        all::<u32>(&Group { suite, len, item_bytes: 4 })?;
        float_sum::<f32>(&Group { suite, len, item_bytes: 4 })?;
        all::<u64>(&Group { suite, len, item_bytes: 8 })?;
        float_sum::<f64>(&Group { suite, len, item_bytes: 8 })?;
    }
    Ok(())
}
