//! What a run must achieve and what it has shown so far. Pure: no I/O, clock or model.

pub mod intent;
pub mod recognise;
