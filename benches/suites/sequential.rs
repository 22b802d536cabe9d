//! The `sequential` suite: the CPU back end's algorithms beside the same work in rayon.
//!
//! Rayon has no scans, keyed folds or merges, so those peers run a plain loop on each part of the input.

use crate::cpu::{check, compare};
use crate::harness::{HEADER, Result, random};
use rayon::prelude::*;
use warpiter::prelude::*;

const LEN: usize = 1 << 25;
/// The number of items in a part of the input.
const PART: usize = 1 << 16;

/// Cuts `out` into consecutive parts of these lengths.
fn split<T>(mut out: &mut [T], lens: Vec<usize>) -> Vec<&mut [T]> {
    lens.into_iter().filter_map(|len| out.split_off_mut(..len)).collect()
}

fn sum(items: &[u32]) -> u32 {
    items.iter().fold(0, |a, &b| a.wrapping_add(b))
}

pub fn run() -> Result<()> {
    eprintln!("on {} threads", rayon::current_num_threads());
    println!("{HEADER}");
    let (s, items) = (&Device::cpu().stream()?, random(LEN, 1, |bits| bits as u32));
    let sums = |step: fn(u32) -> u32| -> Vec<u32> {
        items.iter().scan(0, |sum, &v| Some(std::mem::replace(sum, *sum + step(v)))).collect()
    };
    let (keys, ascending) = (sums(|v| u32::from(v % 8 == 0)), sums(|v| v % 11));
    let cuts = &ascending[..ascending.partition_point(|&cut| cut as usize <= LEN)];
    let (x, k, count) = (Slice::from_host(&items), Slice::from_host(&keys), &mut s.zeros(1)?);

    /// `$job` and `$peer` each write to `$out`, which has `$len` slots.
    macro_rules! case {
        ($name:literal, $out:ident[$len:expr]: $type:ty, $job:expr, $peer:expr) => {{
            let [mut ours, mut theirs] = [(); 2].map(|()| vec![<$type>::default(); $len]);
            let job = &mut || {
                let $out = SliceMut::from_host(&mut ours);
                Ok($job.run(s)?)
            };
            let peer = &mut || {
                let $out = &mut theirs[..];
                $peer;
                Ok(())
            };
            compare($name, 4 * LEN, job, ("rayon", peer))?;
            check($name, ours == theirs)?;
        }};
    }
    case!("argmin", out[1]: (usize, u32), x.iter().argmin().store(out), {
        let least = items.par_chunks(PART).map(|part| part.iter().copied().fold(u32::MAX, u32::min));
        let (least, part) = least.zip(0..LEN / PART).min().unwrap_or_default();
        out[0] = (part * PART + items[part * PART..].iter().take_while(|&&v| v != least).count(), least);
    });
    case!("position", out[1]: Option<usize>, k.iter().position(op!(|v| v == u32::MAX)).store(out), {
        let part = keys.par_chunks(PART).position_first(|part| part.contains(&u32::MAX));
        out[0] = part.and_then(|part| (part * PART..LEN).find(|&i| keys[i] == u32::MAX));
    });
    case!("scan", out[LEN]: u32, inclusive_scan(x, out, Sum), {
        let totals: Vec<_> = items.par_chunks(PART).map(sum).collect();
        items.par_chunks(PART).zip(out.par_chunks_mut(PART)).enumerate().for_each(|(part, (items, out))| {
            items.iter().zip(out).fold(sum(&totals[..part]), |sum, (&v, slot)| {
                *slot = sum.wrapping_add(v);
                *slot
            });
        });
    });
    // The keyed peers are given parts that start where runs do.
    let starts: Vec<_> = (0..LEN)
        .step_by(PART)
        .map(|i| keys.partition_point(|&key| key < keys[i]))
        .chain([LEN])
        .collect();
    let parts =
        || starts.par_windows(2).map(|pair| (&keys[pair[0]..pair[1]], &items[pair[0]..pair[1]]));
    let runs = || {
        parts()
            .map(|(keys, _)| 1 + keys.windows(2).filter(|pair| pair[0] != pair[1]).count())
            .collect()
    };
    case!("scan_by_key", out[LEN]: u32, inclusive_scan_by_key(k, x, out, Sum), parts().zip(split(out, parts().map(|part| part.0.len()).collect())).for_each(|((keys, items), out)| {
        keys.iter().zip(items).zip(out).fold((0, 0), |(last, sum), ((&key, &v), slot)| {
            *slot = v.wrapping_add(if key == last { sum } else { 0 });
            (key, *slot)
        });
    }));
    case!("select", out[LEN]: u32, select(x, out, &mut *count, op!(|v| v % 2 == 0)), {
        let kept = items.par_chunks(PART).map(|part| part.iter().filter(|&v| v % 2 == 0).count()).collect();
        items.par_chunks(PART).zip(split(out, kept)).for_each(|(items, out)| {
            items.iter().fold(0, |next, &v| {
                out.get_mut(next).into_iter().for_each(|slot| *slot = v);
                next + usize::from(v % 2 == 0)
            });
        });
    });
    case!("unique", out[LEN]: u32, unique(k, out, &mut *count), parts().zip(split(out, runs())).for_each(|((keys, _), out)| {
        keys.iter().fold((keys[0], 0), |(last, run), &key| {
            out[run + usize::from(key != last)] = key;
            (key, run + usize::from(key != last))
        });
    }));
    case!("reduce_by_key", out[LEN]: u32, reduce_by_key(k, x, DiscardIterator::new(), out, &mut *count, Sum), parts().zip(split(out, runs())).for_each(|((keys, items), out)| {
        keys.iter().zip(items).fold((keys[0], 0, 0), |(last, run, sum), (&key, &v)| {
            let run = run + usize::from(key != last);
            out[run] = v.wrapping_add(sum * u32::from(key == last));
            (key, run, out[run])
        });
    }));
    case!("segmented_reduce", out[cuts.len() - 1]: u32, segmented_reduce(x, Slice::from_host(cuts), out, Sum, 0), cuts.par_windows(2).zip(out).for_each(|(pair, slot)| {
        *slot = sum(&items[pair[0] as usize..pair[1] as usize]);
    }));
    case!("histogram", out[1000]: u32, histogram_even(x, out, 0..=u32::MAX), {
        let parts = items.par_chunks(PART).fold(|| [0; 1000], |mut bins, part| {
            part.iter().for_each(|&v| bins[(v as usize * 1000) >> 32] += 1);
            bins
        });
        out.copy_from_slice(&parts.reduce(|| [0; 1000], |a, b| std::array::from_fn(|bin| a[bin] + b[bin])));
    });
    let (table, values) = (&ascending[..1 << 16], &items[..LEN / 8]);
    let limit = table[table.len() - 1];
    case!("lower_bound", out[values.len()]: usize, lower_bound(Slice::from_host(table), Slice::from_host(values).iter().map(op!(|v| v % limit)), out), values.par_iter().zip(out).for_each(|(v, slot)| {
        *slot = table.partition_point(|&item| item < v % limit);
    }));
    let (a, b) = (&ascending[..LEN / 2], &sums(|v| (v >> 8) % 11)[..LEN / 2]);
    case!("merge", out[LEN]: u32, merge(Slice::from_host(a), Slice::from_host(b), out), {
        let cut = |part: usize| a.get(part * PART).map_or(b.len(), |&first| b.partition_point(|&v| part > 0 && v < first));
        let parts = a.par_chunks(PART).enumerate().map(|(part, a)| (a, &b[cut(part)..cut(part + 1)]));
        split(out, parts.clone().map(|(a, b)| a.len() + b.len()).collect()).into_par_iter().zip(parts).for_each(|(out, (a, b))| {
            out.iter_mut().fold((0, 0), |(i, j), slot| {
                let takes_a = j == b.len() || i < a.len() && a[i] <= b[j];
                *slot = if takes_a { a[i] } else { b[j] };
                (i + usize::from(takes_a), j + usize::from(!takes_a))
            });
        });
    });
    Ok(())
}
