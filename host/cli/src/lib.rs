//! What `cargo warpiter` shares with the workspace's own tools. It is not a stable API.

pub mod bundle;
pub mod cargo;
pub mod ptxas;
