//! Deciding one question from a frozen record: a planner frames seats, each seat finds on its own
//! evidence, a judge rules, and the host checks every step. It knows models, and not the agent.

pub mod admission;
pub mod case;
pub mod fault;
pub mod finding;
mod plan;
pub mod proceedings;
mod prompt;
pub mod quote;
pub mod receipt;
pub mod record;
mod reply;
mod report;
mod schema;
pub mod signature;
pub mod store;
pub mod tap;
pub mod verify;

mod bench;
mod court;
mod event;
mod hearing;

pub use bench::Bench;
pub use court::{Court, DEFAULT_CONCURRENCY, Heard};
pub use event::Event;
