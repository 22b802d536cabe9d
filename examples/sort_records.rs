//! Sorts records that many ranks share, and checks the result.
//!
//! ```sh
//! cargo build --release --features mpi --example sort_records
//! mpirun -n 4 target/release/examples/sort_records
//! ```

use warpiter::prelude::*;

#[device]
mod orders {
    #[derive(Clone, Copy, Debug, DeviceValue)]
    pub struct Order {
        pub customer: u32,
        pub cents: u32,
        pub number: u64,
    }

    impl Order {
        pub fn with_number(number: u64) -> Self {
            let bits = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            Self { customer: (bits >> 54) as u32, cents: (bits >> 20) as u32 % 10_000, number }
        }
    }
}

const EACH: usize = 50_000;

/// Runs one rank.
pub fn main() -> warpiter::Result<()> {
    let world = Communicator::from_env()?;
    let stream = world.device().stream()?;
    let numbers = CountingIterator::new((world.rank() * EACH) as u64).take(EACH);
    let mut orders =
        numbers.map(op!(|number| orders::Order::with_number(number))).to_buffer().run(&stream)?;
    let revenue = op!(|order: orders::Order| u64::from(order.cents));
    let before = orders.iter().map(revenue).sum().over(&world).run(&stream)?;

    orders.sort_by_key(op!(|order| order.customer)).over(&world).run(&stream)?;

    // The sort is stable, so each customer's numbers still ascend. A fold keeps the first and last keys of each run of orders,
    // and whether the run ascends.
    let runs = orders.iter().map(op!(|order| (
        (order.customer, order.number),
        (order.customer, order.number),
        true
    )));
    let join = op!(|(first, a, p), (b, last, q)| (first, last, p && q && a < b));
    let whole = runs.reduce(join).over(&world).run(&stream)?;
    assert!(whole.is_some_and(|(_, _, ascends)| ascends));
    assert_eq!(orders.iter().map(revenue).sum().over(&world).run(&stream)?, before);

    let (first, last) = (orders.get(0, &stream)?, orders.get(EACH - 1, &stream)?);
    println!("{world:?} has customers {} to {}", first.customer, last.customer);
    Ok(())
}
