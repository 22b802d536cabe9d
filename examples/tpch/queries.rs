//! Queries 1 and 6 of the TPC-H benchmark, on generated columns. Each is one job that reads its columns once.

use warpiter::Result;
use warpiter::prelude::*;

/// Dates are days from the start of 1992.
pub const LAST_DAY: u16 = 2526;
/// Query 1 has a group for each of three return flags and two line statuses.
pub const GROUPS: usize = 6;

/// The sums of a group's quantities, prices, discounted prices, charges and discounts, and its number of rows.
pub type Summary = ([f64; 5], u64);

/// The columns of the table of line items.
pub struct LineItems {
    quantity: Buffer<f64>,
    price: Buffer<f64>,
    discount: Buffer<f64>,
    tax: Buffer<f64>,
    return_flag: Buffer<u8>,
    status: Buffer<u8>,
    shipped: Buffer<u16>,
}

/// A number below `count` for one column of a row.
#[device]
pub fn draw(row: usize, column: usize, count: u64) -> u64 {
    let bits = ((8 * row + column) as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((bits ^ bits >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 24) % count
}

/// What a row adds to its group in query 1.
#[device]
fn summary((quantity, price, discount, tax): (f64, f64, f64, f64)) -> ([f64; 5], u64) {
    let discounted = price * (1.0 - discount);
    ([quantity, price, discounted, discounted * (1.0 + tax), discount], 1)
}

/// Whether query 6 wants a row: a small order of 1994, with a discount of about 6%.
#[device]
fn is_wanted(shipped: u16, discount: f64, quantity: f64) -> bool {
    (731..1096).contains(&shipped) && (0.045..0.075).contains(&discount) && quantity < 24.0
}

impl LineItems {
    /// The bytes that query 1 reads for each row.
    pub const ROW_BYTES: usize = 36;

    pub fn new(stream: &Stream, len: usize) -> Result<Self> {
        let rows = CountingIterator::new(0usize).take(len);
        let column = |number: usize, count: u64| rows.map(op!(|row| draw(row, number, count)));
        let hundredths = |number, count| {
            column(number, count).map(op!(|v| v as f64 / 100.0)).to_buffer().run(stream)
        };
        Ok(Self {
            quantity: column(0, 50).map(op!(|v| (v + 1) as f64)).to_buffer().run(stream)?,
            price: hundredths(1, 10_000_000)?,
            discount: hundredths(2, 11)?,
            tax: hundredths(3, 9)?,
            return_flag: column(4, 3).cast().to_buffer().run(stream)?,
            status: column(5, 2).cast().to_buffer().run(stream)?,
            shipped: column(6, LAST_DAY.into()).cast().to_buffer().run(stream)?,
        })
    }

    /// Query 1: adds each row that was shipped over 90 days before the last to its group.
    pub fn pricing_summary(&self, stream: &Stream, groups: &mut Buffer<Summary>) -> Result<()> {
        let keys = (&self.return_flag, &self.status, &self.shipped);
        let amounts = (&self.quantity, &self.price, &self.discount, &self.tax);
        (keys, amounts)
            .into_device_iter()
            .filter(op!(|((_, _, shipped), _)| shipped <= LAST_DAY - 90))
            .map(op!(|((flag, status, _), amounts)| (2 * flag + status, summary(amounts))))
            .reduce_by_index(groups, Sum)
            .run(stream)
    }

    /// Query 6: the revenue that some discounts have cost.
    pub fn lost_revenue(&self, stream: &Stream) -> Result<f64> {
        (&self.shipped, &self.discount, &self.quantity, &self.price)
            .into_device_iter()
            .filter(op!(|(shipped, discount, quantity, _)| is_wanted(shipped, discount, quantity)))
            .map(op!(|(_, discount, _, price)| price * discount))
            .sum()
            .run(stream)
    }

    /// Whether both queries give what a plain loop does.
    pub fn is_right(&self, stream: &Stream) -> Result<bool> {
        let (mut groups, mut revenue) = ([([0.0; 5], 0); GROUPS], 0.0);
        for row in 0..self.price.len() {
            let hundredths = |column, count| draw(row, column, count) as f64 / 100.0;
            let (quantity, shipped) =
                ((draw(row, 0, 50) + 1) as f64, draw(row, 6, LAST_DAY.into()) as u16);
            let (price, discount) = (hundredths(1, 10_000_000), hundredths(2, 11));
            if shipped <= LAST_DAY - 90 {
                let (sums, rows) = &mut groups[(2 * draw(row, 4, 3) + draw(row, 5, 2)) as usize];
                let (own, _) = summary((quantity, price, discount, hundredths(3, 9)));
                (*sums, *rows) = (std::array::from_fn(|k| sums[k] + own[k]), *rows + 1);
            }
            revenue += if is_wanted(shipped, discount, quantity) { price * discount } else { 0.0 };
        }
        let (is_close, mut found) =
            (|a: f64, b: f64| (a - b).abs() <= 1e-9 * b, stream.zeros(GROUPS)?);
        self.pricing_summary(stream, &mut found)?;
        let agree =
            |(a, b): (Summary, Summary)| a.1 == b.1 && (0..5).all(|k| is_close(a.0[k], b.0[k]));
        Ok(found.to_vec(stream)?.into_iter().zip(groups).all(agree)
            && is_close(self.lost_revenue(stream)?, revenue))
    }
}
