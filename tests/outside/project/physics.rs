#![no_std]

pub fn unit() -> u32 {
    (if cfg!(feature = "metric") { 100_000 } else { 304_800 }) + cfg!(feature = "fine") as u32
}

pub fn add(a: u32, b: u32) -> u32 {
    a + b
}

pub const MODE: Option<&str> = option_env!("PHYSICS_MODE");
