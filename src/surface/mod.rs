//! The ways in to a run. Each turns its input into an order at the [`Desk`], and the run's events
//! into its output. None has a loop of its own.

pub mod attach;
mod desk;
pub mod http;
mod input;
pub mod interactive;
mod signals;
pub mod summary;
pub mod telegram;
mod thread;

pub use self::desk::{Desk, KeyName, Prepared, Task};
pub use self::signals::{Signal, Signals};
pub use self::thread::{Running, block_on, spawn, spawn_until, spawn_with};
