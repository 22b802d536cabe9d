//! Seeded random ops, each beside the same text in plain Rust. `build.rs` writes them.

use warpiter::Result;
use warpiter::prelude::*;

/// What the ops give: the value of one text as an op's own, in a device function and in a device module, and three more.
type Values = [u32; 6];

fn compare(
    s: &Stream,
    text: &str,
    op: impl Op<((u32, u32),), Out = Values>,
    plain: impl Fn((u32, u32)) -> Values,
) -> Result<()> {
    let ends = [0, 1, 2, 3, 77, 256, 65_535, 0x8000_0000, 0x9e37_79b9, u32::MAX];
    let inputs: Vec<_> = ends.into_iter().flat_map(|a| ends.map(|b| (a, b))).collect();
    let found = s.upload(&inputs)?.iter().map(op).to_vec().run(s)?;
    for (input, found) in inputs.into_iter().zip(found) {
        assert_eq!(found, plain(input), "of {input:?}, in {text}");
    }
    Ok(())
}

#[allow(warnings, clippy::all, reason = "random code is not tidy")]
mod cases {
    include!(concat!(env!("OUT_DIR"), "/cases.rs"));
}

/// Checks that each op gives on the stream's device what its text gives in plain Rust.
pub fn check(s: &Stream) -> Result<()> {
    cases::ALL.iter().try_for_each(|case| case(s))
}
