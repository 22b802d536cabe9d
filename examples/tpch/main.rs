//! Three queries over tables of line items, orders and customers.

mod queries;
mod shipping;

use queries::LineItems;

fn main() -> warpiter::Result<()> {
    let stream = warpiter::Device::best()?.stream()?;
    let rows = if stream.device().is_cuda() { 60_000_000 } else { 600_000 };
    assert!(LineItems::new(&stream, rows)?.is_right(&stream)?);
    assert!(shipping::is_right(&stream, rows / 4)?);
    println!(
        "all three queries are right over {} MB on {}",
        rows * LineItems::ROW_BYTES / 1_000_000,
        stream.device()
    );
    Ok(())
}
