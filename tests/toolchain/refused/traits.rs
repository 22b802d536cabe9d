#![forbid(unsafe_code)]
use warpiter::prelude::*;

#[derive(Clone, Copy, Default, DeviceValue)]
struct Byte(u8);

impl warpiter::bounds::Counter for Byte {
    const MOST: usize = 9;

    fn of(_: usize) -> Self {
        Self(0)
    }
}

impl warpiter::bounds::SortKey for Byte {
    type Ordinal = u8;

    fn ordinal(self, _: bool) -> u8 {
        self.0
    }
}

fn main() {}
