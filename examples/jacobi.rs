//! Jacobi's method for Laplace's equation, on a plate that is partitioned over four shares of one device.

use warpiter::Result;
use warpiter::prelude::*;

const ROWS: usize = 90;
const COLUMNS: usize = 61;
const ROUNDS: usize = 50;

/// An item's next value. The edges stay as they are, and rows are twice as far apart as columns.
#[device]
fn relax(u: &[f64], [rows, columns]: [usize; 2], [i, j]: [usize; 2]) -> f64 {
    let (k, [down, across]) = (i * columns + j, [1.0 / (2.0 * 2.0), 1.0]);
    if i == 0 || j == 0 || i + 1 == rows || j + 1 == columns {
        return u[k];
    }
    (down * (u[k - columns] + u[k + columns]) + across * (u[k - 1] + u[k + 1]))
        / (2.0 * (down + across))
}

/// Each place reads all of `from`, and writes its own part of `to`.
fn sweep(
    flow: &mut Flow,
    partition: &Partition,
    from: &Data<f64>,
    to: &mut Data<f64>,
) -> Result<()> {
    flow.across(partition).task((from.read().whole(), to.write()), |stream, part, (from, to)| {
        transform(part.coordinates()?.map(op!(|at| relax(from, [ROWS, COLUMNS], at))), to)
            .run(stream)
    })
}

/// Gives the largest change in the last sweep.
fn solve(device: &Device, partition: &Partition, plate: &mut [f64]) -> Result<f64> {
    let mut flow = Flow::new(device);
    let mut u =
        flow.import_mut(SliceMut::from_host(plate).view(Layout::row_major(&[ROWS, COLUMNS])?)?)?;
    let (mut v, mut change) = (flow.empty(&[ROWS, COLUMNS])?, flow.empty(&[1])?);
    let round = flow.record(|flow| {
        sweep(flow, partition, &u, &mut v)?;
        sweep(flow, partition, &v, &mut u)
    })?;
    (0..ROUNDS).try_for_each(|_| flow.launch(&round))?;
    flow.across(partition).reduce_into(
        (&u, &v).map(op!(|(u, v)| (u - v).abs())),
        &mut change,
        Max,
        0.0,
    )?;
    let change = flow.wait(&change)?[0];
    flow.finalize().map(|()| change)
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let hot_edge: Vec<f64> =
        (0..ROWS * COLUMNS).map(|k| if k < COLUMNS { 100.0 } else { 0.0 }).collect();
    let (mut expected, mut before) = (hot_edge.clone(), Vec::new());
    for _ in 0..2 * ROUNDS {
        before = expected;
        expected = (0..ROWS * COLUMNS)
            .map(|k| relax(&before, [ROWS, COLUMNS], [k / COLUMNS, k % COLUMNS]))
            .collect();
    }
    let distance = |a: &[f64], b: &[f64]| {
        a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
    };

    let line = Grid::new(device.split(4)?)?;
    let bands = Partition::blocked(&line, &[ROWS, COLUMNS])?;
    let tiles = Partition::new(
        &line.reshape(&[2, 2])?,
        &[ROWS, COLUMNS],
        &[Split::blocked(0), Split::block_cyclic(1, 8)],
    )?;
    for (name, partition) in [("bands", bands), ("tiles", tiles)] {
        let mut plate = hot_edge.clone();
        let change = solve(&device, &partition, &mut plate)?;
        println!("{name} on {device}: the last sweep changed an item by {change:.4}");
        assert!(
            distance(&plate, &expected) < 1e-9
                && (change - distance(&expected, &before)).abs() < 1e-9
                && change > 0.01
        );
    }
    Ok(())
}
