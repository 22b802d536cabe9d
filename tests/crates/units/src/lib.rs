//! Lengths, which depend on a feature.

#![no_std]

/// The small units in a large one.
pub const PARTS: u32 = if cfg!(feature = "metric") { 100 } else { 12 };
