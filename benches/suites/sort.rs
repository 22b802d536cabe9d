//! The `sort` suite. `y` is our output, and `z` CUB's. Our times include taking scratch from the pool.

use crate::beside_cub::{Group, Suite, at, case, outputs, same};
use crate::data::{collect, offsets, random, sorted};
use crate::harness::{Lengths, Result, large};
use warpiter::bounds::{CastTo, SortKey};
use warpiter::prelude::*;

/// How many values there are among few distinct keys.
const FEW: u64 = 16;
/// Each kind of segments: its name, the share of the items that is one segment, and the longest other.
const SEGMENTS: [(&str, usize, usize); 7] = [
    ("tiny", 0, 16),
    ("100", 0, 200),
    ("1000", 0, 2000),
    ("5000", 0, 10_000),
    ("100000", 0, 200_000),
    ("huge", 0, usize::MAX),
    ("skewed", 64, 16),
];

trait Key: SortKey + PartialOrd + CastTo<u64> {}
impl<T: SortKey + PartialOrd + CastTo<u64>> Key for T {}

fn keys<T: Key>(s: &Stream, len: usize, spread: &str) -> Result<Buffer<T>>
where
    u64: CastTo<T>,
{
    match spread {
        "uniform" => random(s, len, 1, 0),
        "few" => collect(
            s,
            random::<T>(s, FEW as usize, 2, 0)?.iter().gather(&random::<u8>(s, len, 1, FEW)?),
        ),
        _ => sorted(s, len, 1),
    }
}

fn radix_pairs<T: Key, V: Key>(g: &Group<'_>, s: &Stream, spread: &str, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<V>,
{
    let (n, peer) = (g.len, &*format!("radix_pairs_{}", size_of::<V>()));
    case! { g, &format!("radix/pairs+{}B/{spread}", size_of::<V>());
        let (v, (mut y, z), (mut yv, zv)) = (random::<V>(s, n, 5, 0)?, outputs(s, n)?, outputs(s, n)?);
        => radix_sort(x, &mut y).values(&v, &mut yv), peer [x, z, v, zv] [n, 0, 0];
        2 * n * (size_of::<T>() + size_of::<V>()), same(s, &y, &z)? && same(s, &yv, &zv)?
    }
    Ok(())
}

fn whole<T: Key, F: Key>(g: &Group<'_>, s: &Stream, spread: &str, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<T>,
    f64: CastTo<F>,
{
    let (n, bytes) = (g.len, 2 * g.len * size_of::<T>());
    case! { g, &format!("radix/keys/{spread}");
        let (mut y, z) = outputs(s, n)?;
        => radix_sort(x, &mut y), "radix_keys" [x, z] [n, 0, 0];
        bytes, same(s, &y, &z)?
    }
    case! { g, &format!("radix/floats/{spread}");
        let middle = 2f64.powi(8 * size_of::<T>() as i32 - 1);
        let (x, (mut y, z)) = (collect(s, x.iter().cast::<u64>().map(op!(|v| v as f64 / middle - 1.0)).cast::<F>())?, outputs(s, n)?);
        => radix_sort(&x, &mut y), "radix_floats" [x, z] [n, 0, 0];
        bytes, same(s, &y, &z)?
    }
    radix_pairs::<T, u32>(g, s, spread, x)?;
    radix_pairs::<T, u64>(g, s, spread, x)?;
    case! { g, &format!("merge/keys/{spread}");
        let (mut y, z) = outputs(s, n)?;
        => merge_sort(x, &mut y, Less), "merge_keys" [x, z] [n, 0, 0];
        bytes, same(s, &y, &z)?
    }
    case! { g, &format!("merge/pairs/{spread}");
        let (v, (mut y, z), (mut yv, zv)) = (random::<T>(s, n, 5, 0)?, outputs(s, n)?, outputs(s, n)?);
        => merge_sort(x, &mut y, Less).values(&v, &mut yv), "merge_pairs" [x, z, v, zv] [n, 0, 0];
        2 * bytes, same(s, &y, &z)? && same(s, &yv, &zv)?
    }
    Ok(())
}

fn segmented<T: Key>(g: &Group<'_>, s: &Stream, spread: &str, x: &Buffer<T>) -> Result<()>
where
    u64: CastTo<T>,
{
    let (n, bytes) = (g.len, 2 * g.len * size_of::<T>());
    for (name, share, longest) in SEGMENTS {
        let cuts = || offsets(s, n, n.checked_div(share).unwrap_or(0), longest.min(n / 16));
        if longest > n / 16 && longest < usize::MAX {
            continue;
        }
        case! { g, &format!("segmented/keys/{name}/{spread}");
            let (cuts, (mut y, z)) = (cuts()?, outputs(s, n)?);
            => segmented_sort(x, &cuts, &mut y), "segmented_keys" [x, z, x, z, cuts] [n, cuts.len() - 1, 0];
            bytes, same(s, &y, &z)?
        }
        if spread == "uniform" {
            case! { g, &format!("segmented/pairs/{name}/{spread}");
                let (cuts, v, (mut y, z), (mut yv, zv)) = (cuts()?, random::<T>(s, n, 5, 0)?, outputs(s, n)?, outputs(s, n)?);
                => segmented_sort(x, &cuts, &mut y).values(&v, &mut yv), "segmented_pairs" [x, z, v, zv, cuts] [n, cuts.len() - 1, 0];
                2 * bytes, same(s, &y, &z)? && same(s, &yv, &zv)?
            }
        }
    }
    Ok(())
}

/// CUB's results are in any order, and so are ours, except in the `in-order` cases.
fn top<T: Key>(g: &Group<'_>, s: &Stream, spread: &str, x: &Buffer<T>) -> Result<()> {
    let (n, bytes) = (g.len, g.len * size_of::<T>());
    let agree = |y: &Buffer<T>, z: &mut Buffer<T>| {
        z.sort().descending().run(s).map_err(Into::into).and_then(|()| same(s, y, z))
    };
    for k in [10, 1000, n / 256] {
        let name = if k == n / 256 { "n÷256".into() } else { k.to_string() };
        case! { g, &format!("top/in-order/{name}/{spread}");
            let (mut y, mut z) = outputs(s, k)?;
            => top_k(x, &mut y), "top_keys" [x, z] [n, k, 0];
            bytes, agree(&y, &mut z)?
        }
        case! { g, &format!("top/keys/{name}/{spread}");
            let (mut y, mut z) = outputs(s, k)?;
            => top_k(x, &mut y).unsorted(), "top_keys" [x, z] [n, k, 0];
            bytes, y.sort().descending().run(s).map(|()| agree(&y, &mut z))??
        }
        case! { g, &format!("top/indices/{name}/{spread}");
            let ((mut y, mut z), (mut yi, zi)) = (outputs(s, k)?, outputs::<u32>(s, k)?);
            => top_k(x, &mut y).indices(&mut yi).unsorted(), "top_indices" [x, z, zi] [n, k, 0];
            bytes, same(s, &y, &collect(s, x.iter().gather(&yi))?)? && y.sort().descending().run(s).map(|()| agree(&y, &mut z))??
        }
    }
    Ok(())
}

fn all<T: Key, F: Key>(g: &Group<'_>) -> Result<()>
where
    u64: CastTo<T>,
    f64: CastTo<F>,
{
    let (s, n) = (&g.suite.bench.stream, g.len);
    for spread in ["uniform", "few", "sorted"] {
        let x = &keys::<T>(s, n, spread)?;
        whole::<T, F>(g, s, spread, x)?;
        segmented(g, s, spread, x)?;
        top(g, s, spread, x)?;
    }
    for (name, peer) in [("all-bits", "radix_keys"), ("end-bit", "radix_low_bits")] {
        case! { g, &format!("radix/below-2^24/{name}");
            let (x, (mut y, z)) = (random::<T>(s, n, 1, 1 << 24)?, outputs(s, n)?);
            => radix_sort(&x, &mut y), peer [x, z] [n, 24, 0];
            2 * n * size_of::<T>(), same(s, &y, &z)?
        }
    }
    Ok(())
}

pub fn run(filters: Vec<String>, lengths: &Lengths) -> Result<()> {
    let suite = &Suite::new("sort", filters)?;
    for len in lengths.or(&[1 << 16, 1 << 22, large()]) {
        all::<u32, f32>(&Group { suite, len, item_bytes: 4 })?;
        all::<u64, f64>(&Group { suite, len, item_bytes: 8 })?;
    }
    Ok(())
}
