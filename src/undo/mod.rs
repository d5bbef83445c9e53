//! What a run changed in its workspace, and putting it back.
//!
//! Each cycle has a `snapshot`, which `watch` takes while the model thinks. When the cycle ends,
//! the files that differ from it enter the run's `record`, and the snapshot is dropped.

mod company;
mod compare;
mod diff;
mod git;
mod record;
mod restore;
mod rewrites;
mod scan;
mod snapshot;
mod watch;

pub use self::diff::diff;
pub use self::record::{Archive, Limit, Record};
pub use self::restore::{Later, Plan};
pub use self::rewrites::{Rewrites, Rewritten, Stamps};
pub use self::watch::{Watch, recover};
