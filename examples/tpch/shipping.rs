//! Query 3 of the TPC-H benchmark, on generated columns: the largest orders of one market that have not been shipped.
//!
//! Each of its two joins probes an index while it reads a table, and nothing waits until the result.

use crate::queries::{LAST_DAY, draw};
use std::collections::{HashMap, HashSet};
use warpiter::Result;
use warpiter::prelude::*;

const MARKET: u8 = 1;
/// The 15th of March 1995.
const DAY: u16 = 1169;
const TOP: usize = 10;

/// A customer's key and market.
#[device]
fn customer(row: usize) -> (u32, u8) {
    (3 * row as u32, draw(row, 0, 5) as u8)
}

/// An order's key, customer and date.
#[device]
fn order(row: usize, orders: usize) -> (u64, u32, u16) {
    (
        4 * row as u64 + 1,
        customer(draw(row, 1, orders as u64 / 10) as usize).0,
        draw(row, 2, LAST_DAY as u64) as u16,
    )
}

/// A line item's order, the date on which it ships, its price in cents and its discount in hundredths.
#[device]
fn line_item(row: usize, orders: usize) -> (u64, u16, u32, u8) {
    let (key, _, date) = order(draw(row, 3, orders as u64) as usize, orders);
    (
        key,
        date + 1 + draw(row, 4, 121) as u16,
        draw(row, 5, 10_000_000) as u32,
        draw(row, 6, 11) as u8,
    )
}

#[device]
fn revenue(price: u32, discount: u8) -> u64 {
    price as u64 * (100 - discount as u64)
}

/// The revenue and the key of each of the largest orders.
fn query(stream: &Stream, orders: usize) -> Result<Vec<(u64, u64)>> {
    let rows = |len| CountingIterator::new(0usize).take(len);
    let customers = rows(orders / 10).map(op!(|row| customer(row))).to_buffer().run(stream)?;
    let all_orders = rows(orders).map(op!(|row| order(row, orders))).to_buffer().run(stream)?;
    let items = rows(4 * orders).map(op!(|row| line_item(row, orders))).to_buffer().run(stream)?;

    let (mut buyers, mut keys, mut count) =
        (stream.zeros(customers.len())?, stream.zeros(orders)?, stream.zeros(1)?);
    let in_market = customers.iter().filter(op!(|(_, market)| market == MARKET));
    in_market.map(op!(|(key, _)| key)).store(&mut buyers, &mut count).run(stream)?;
    let buyers = HashIndex::build(buyers.iter().take(&count)).run(stream)?;
    all_orders
        .iter()
        .filter(op!(|(_, _, date)| date < DAY))
        .join(&buyers, op!(|(_, customer, _)| customer))
        .map(op!(|((key, _, _), _)| key))
        .store(&mut keys, &mut count)
        .run(stream)?;
    let open = HashIndex::build(keys.iter().take(&count)).run(stream)?;

    let (mut revenues, mut best) = (stream.zeros(orders)?, stream.zeros(TOP)?);
    items
        .iter()
        .filter(op!(|(_, ships, _, _)| ships > DAY))
        .join(&open, op!(|(key, _, _, _)| key))
        .map(op!(|((key, _, price, discount), _)| (key, revenue(price, discount))))
        .group_reduce(Sum)
        .store(&mut revenues, &mut count)
        .run(stream)?;
    top_k(revenues.iter().take(&count).map(op!(|(key, sum)| (sum, key))), &mut best).run(stream)?;
    best.to_vec(stream)
}

/// Whether the query over so many orders gives what plain loops do.
pub fn is_right(stream: &Stream, orders: usize) -> Result<bool> {
    let buyers: HashSet<_> =
        (0..orders / 10).map(customer).filter(|row| row.1 == MARKET).map(|row| row.0).collect();
    let open = (0..orders)
        .map(|row| order(row, orders))
        .filter(|row| row.2 < DAY && buyers.contains(&row.1));
    let mut revenues: HashMap<_, _> = open.map(|row| (row.0, 0)).collect();
    for (key, _, price, discount) in
        (0..4 * orders).map(|row| line_item(row, orders)).filter(|row| row.1 > DAY)
    {
        revenues.entry(key).and_modify(|sum| *sum += revenue(price, discount));
    }
    let mut expected: Vec<_> = revenues.into_iter().map(|(key, sum)| (sum, key)).collect();
    expected.sort_unstable_by(|a, b| b.cmp(a));
    Ok(query(stream, orders)? == expected[..TOP] && expected[TOP].0 > 0)
}
