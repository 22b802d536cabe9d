//! An iterator of your own: the cells of a square in Z order, which keeps neighbours together.

use warpiter::prelude::*;

#[device]
mod z_order {
    use warpiter::prelude::*;

    /// Gives the row-major position of each cell of a square whose side is `2^bits`.
    #[derive(Clone, Copy, Debug, DeviceValue)]
    pub struct ZOrder {
        pub bits: u32,
    }

    impl Generator for ZOrder {
        type Item = usize;

        fn count(&self) -> Option<usize> {
            Some(1 << (2 * self.bits))
        }

        fn item(&self, index: usize) -> usize {
            let every_other =
                |from: usize| (0..self.bits).fold(0, |bits, k| bits | (from >> (2 * k) & 1) << k);
            every_other(index >> 1) << self.bits | every_other(index)
        }
    }
}

fn main() -> warpiter::Result<()> {
    let stream = Device::best()?.stream()?;
    let image = stream.upload(&(0..16u32).collect::<Vec<_>>())?;
    let cells = GeneratorIterator::new(z_order::ZOrder { bits: 2 });

    // In Z order, each four cells are a square of two by two. All of this is one kernel.
    let mut sums = stream.zeros(4)?;
    segmented_reduce_fixed(image.iter().gather(cells), 4, &mut sums, Sum, 0).run(&stream)?;
    let sums = sums.to_vec(&stream)?;
    assert_eq!(sums, [10, 18, 42, 50]);
    println!("sums of the quarters: {sums:?}");
    Ok(())
}
