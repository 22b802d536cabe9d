//! Writes a table of squares, and sets a `cfg`.

use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let len: u32 = fs::read_to_string("length.txt")?.trim().parse()?;
    let squares: Vec<_> = (0..len).map(|i| i * i).collect();
    fs::write(env::var("OUT_DIR")? + "/squares.rs", format!("{squares:?}"))?;
    println!("cargo::rustc-check-cfg=cfg(has_squares)\ncargo::rustc-cfg=has_squares");
    Ok(())
}
