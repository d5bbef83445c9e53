//! Settings: where they come from and which layer wins.

pub mod dirs;
