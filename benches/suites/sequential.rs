//! The `sequential` suite: the CPU back end's algorithms beside the plain loops that they replace.

use crate::cpu::{check, compare};
use crate::harness::{HEADER, Result, random};
use warpiter::prelude::*;

const LEN: usize = 1 << 25;

fn into<T: DeviceValue>(items: &mut [T]) -> SliceMut<'_, T> {
    SliceMut::from_host(items)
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

    /// `$job` and `$plain` each write to `$out`, which has `$len` slots.
    macro_rules! case {
        ($name:literal, $out:ident[$len:expr]: $type:ty, $job:expr, $plain:expr) => {{
            let [mut ours, mut theirs] = [(); 2].map(|()| vec![<$type>::default(); $len]);
            let job = &mut || {
                let $out = into(&mut ours);
                Ok($job.run(s)?)
            };
            let plain = &mut || {
                let $out = &mut theirs[..];
                $plain;
                Ok(())
            };
            compare($name, 4 * LEN, job, ("loop", plain))?;
            check($name, ours == theirs)?;
        }};
    }
    case!("argmin", out[1]: (usize, u32), x.iter().argmin().store(out), out[0] = items.iter().copied().enumerate().min_by_key(|pair| pair.1).unwrap_or_default());
    case!("position", out[1]: Option<usize>, k.iter().position(op!(|v| v == u32::MAX)).store(out), out[0] = keys.iter().position(|&v| v == u32::MAX));
    case!("scan", out[LEN]: u32, inclusive_scan(x, out, Sum), items.iter().zip(out).fold(0u32, |sum, (&v, slot)| {
        *slot = sum.wrapping_add(v);
        *slot
    }));
    case!("scan_by_key", out[LEN]: u32, inclusive_scan_by_key(k, x, out, Sum), (0..LEN).fold(0u32, |sum, i| {
        out[i] = items[i].wrapping_add(if i > 0 && keys[i] == keys[i - 1] { sum } else { 0 });
        out[i]
    }));
    case!("select", out[LEN]: u32, select(x, out, &mut *count, op!(|v| v % 2 == 0)), items.iter().filter(|&v| v % 2 == 0).zip(out).for_each(|(&v, slot)| *slot = v));
    case!("unique", out[LEN]: u32, unique(k, out, &mut *count), keys.chunk_by(u32::eq).zip(out).for_each(|(run, slot)| *slot = run[0]));
    case!("reduce_by_key", out[LEN]: u32, reduce_by_key(k, x, DiscardIterator::new(), out, &mut *count, Sum), keys.chunk_by(u32::eq).zip(out).fold(0, |start, (run, slot)| {
        *slot = items[start..][..run.len()].iter().fold(0, |a, &b| a.wrapping_add(b));
        start + run.len()
    }));
    case!("segmented_reduce", out[cuts.len() - 1]: u32, segmented_reduce(x, Slice::from_host(cuts), out, Sum, 0), cuts.windows(2).zip(out).for_each(|(pair, slot)| {
        *slot = items[pair[0] as usize..pair[1] as usize].iter().fold(0, |a, &b| a.wrapping_add(b));
    }));
    case!("histogram", out[1000]: u32, histogram_even(x, out, 0..=u32::MAX), {
        out.fill(0);
        items.iter().for_each(|&v| out[(v as usize * 1000) >> 32] += 1);
    });
    let (table, values) = (&ascending[..1 << 16], &items[..LEN / 8]);
    let limit = table[table.len() - 1];
    case!("lower_bound", out[values.len()]: usize, lower_bound(Slice::from_host(table), Slice::from_host(values).iter().map(op!(|v| v % limit)), out), values.iter().zip(out).for_each(|(v, slot)| {
        *slot = table.partition_point(|&item| item < v % limit);
    }));
    let (a, b) = (&ascending[..LEN / 2], &sums(|v| (v >> 8) % 11)[..LEN / 2]);
    case!("merge", out[LEN]: u32, merge(Slice::from_host(a), Slice::from_host(b), out), out.iter_mut().fold((0, 0), |(i, j), slot| {
        let takes_a = j == b.len() || i < a.len() && a[i] <= b[j];
        *slot = if takes_a { a[i] } else { b[j] };
        (i + usize::from(takes_a), j + usize::from(!takes_a))
    }));
    Ok(())
}
