//! Conjugate gradients for Poisson's equation on a square, with zeros around it.

use warpiter::Result;
use warpiter::prelude::*;

/// The five-point Laplacian at item `k` of a square of this side.
#[device]
pub fn laplacian(v: &[f64], side: u32, k: u32) -> f64 {
    let at = |k: u32| v.get(k as usize).copied().unwrap_or(0.0);
    let column = k % side;
    let left = if column > 0 { at(k - 1) } else { 0.0 };
    let right = if column + 1 < side { at(k + 1) } else { 0.0 };
    4.0 * at(k) - left - right - at(k.wrapping_sub(side)) - at(k + side)
}

/// `a / b`, or 0 once the solution is exact and both are 0.
#[device]
fn ratio(a: &[f64], b: &[f64]) -> f64 {
    if b[0] == 0.0 { 0.0 } else { a[0] / b[0] }
}

/// `q = A p`.
pub fn apply(stream: &Stream, side: u32, p: Slice<f64>, q: SliceMut<f64>) -> Result<()> {
    transform(CountingIterator::new(0u32).map(op!(|k| laplacian(p, side, k))), q).run(stream)
}

pub fn dot(stream: &Stream, a: Slice<f64>, b: Slice<f64>, result: SliceMut<f64>) -> Result<()> {
    a.iter().zip(b).map(op!(|(a, b)| a * b)).sum().store(result).run(stream)
}

/// Moves the solution `x` along `p`, and its residual `r` with it.
pub fn advance(
    stream: &Stream,
    (x, r): (SliceMut<f64>, SliceMut<f64>),
    [p, q, rr, pq]: [Slice<f64>; 4],
) -> Result<()> {
    let step = op!(|(x, r), (p, q)| {
        let alpha = ratio(rr, pq);
        (x + alpha * p, r - alpha * q)
    });
    update((x, r), (p, q), step).run(stream)
}

/// Finds the next direction.
pub fn turn(stream: &Stream, p: SliceMut<f64>, [r, rr, old]: [Slice<f64>; 3]) -> Result<()> {
    update(p, r, op!(|p, r| r + ratio(rr, old) * p)).run(stream)
}

/// Solves `A x = b` from zero, until the residual's square is at most `limit` or is NaN, or for `most` passes. Gives `x` and
/// the number of passes.
pub fn solve(
    flow: &mut Flow,
    b: &Data<f64>,
    side: u32,
    limit: f64,
    most: u64,
) -> Result<(Data<f64>, Data<u32>)> {
    let (mut x, mut passes) = (flow.full(b.shape(), 0.0)?, flow.full(&[1], 0u32)?);
    let (mut r, mut p, mut rr) =
        (flow.empty(b.shape())?, flow.empty(b.shape())?, flow.empty(&[1])?);
    flow.task((b, r.write(), p.write(), rr.write()), |stream, (b, r, p, rr)| {
        transform((b, b), (r, p)).run(stream)?;
        dot(stream, b, b, rr)
    })?;
    flow.repeat_while(most, |flow| {
        let (mut q, mut pq, mut old) =
            (flow.empty(b.shape())?, flow.empty(&[1])?, flow.empty(&[1])?);
        flow.task((&p, q.write()), |stream, (p, q)| apply(stream, side, p, q))?;
        flow.task((&p, &q, pq.write()), |stream, (p, q, pq)| dot(stream, p, q, pq))?;
        // This overlaps with the two tasks above.
        flow.task((&rr, old.write(), &mut passes), |stream, (rr, old, passes)| {
            update((old, passes), rr, op!(|(_, passes), rr| (rr, passes + 1))).run(stream)
        })?;
        flow.task((&mut x, &mut r, &p, &q, &old, &pq), |stream, (x, r, p, q, old, pq)| {
            advance(stream, (x, r), [p, q, old, pq])
        })?;
        flow.task((&r, rr.write()), |stream, (r, rr)| dot(stream, r, r, rr))?;
        flow.task((&mut p, &r, &rr, &old), |stream, (p, r, rr, old)| {
            turn(stream, p, [r, rr, old])
        })?;
        flow.continue_if(rr.map(op!(|rr| rr > limit)))
    })?;
    Ok((x, passes))
}
