//! Tables that come from a build script, a file of bytes and a procedural macro.

#![no_std]

/// A constant, which an op captures.
pub const SCALE: u32 = 1000;

/// The sum of what each has at `index`.
pub fn entry(index: usize) -> u32 {
    let square = if cfg!(has_squares) {
        include!(concat!(env!("OUT_DIR"), "/squares.rs"))[index]
    } else {
        0
    };
    square + u32::from(include_bytes!("bytes.bin")[index]) + test_thousand::thousand!()
}
