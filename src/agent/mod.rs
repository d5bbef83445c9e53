//! One run of the agent. `start` takes a request or a stopped run up, `cycle` is the loop, and
//! `finish` turns the way that it ended into the result document.

mod announce;
mod answer;
mod brief;
mod children;
mod compact;
mod cycle;
pub mod direct;
mod engage;
mod finish;
mod note;
mod order;
mod probe;
mod protection;
mod reason;
mod recap;
mod redact;
mod schema;
mod snapshot;
mod start;
mod turn;
mod unwrap;
mod verify;

use std::time::Instant;

use futures_util::FutureExt;

pub use self::order::{Order, Origin};
use crate::error::{Error, Result};
use crate::journal::{ReasonKind, Report};
use crate::model::{Call, ModelError};
use crate::objective::Blocker;

/// Why a cycle stopped.
#[derive(Debug)]
enum End {
    Verified,
    Answered,
    Question,
    Blocked(Blocker),
    Paused(ReasonKind),
    Provider(ModelError),
    Interrupted,
    Queued,
    Failed(Error),
}

/// What a cycle is for.
pub enum Errand {
    Work,
    /// Only to journal the order, which a later cycle works on.
    Queue,
    /// One call of a tool, with no model.
    Call(Call),
}

/// Runs one cycle, until the host ends it or `stop` is ready. An error means that nothing ran.
pub async fn run(order: Order, stop: impl Future<Output = ()>) -> Result<Report> {
    take_up(order, Errand::Work, stop, || {}).await
}

/// Like [`run`], for any errand. It calls `begun` once all of the order is in the journal.
pub async fn take_up(
    order: Order,
    errand: Errand,
    stop: impl Future<Output = ()>,
    begun: impl FnOnce(),
) -> Result<Report> {
    let (stop, on_stop) = (stop.shared(), order.on_stop);
    let mut cycle = start::begin(order, &errand, stop.clone()).await?;
    begun();
    let out_of_time = reach(cycle.deadline);
    let work = async {
        match errand {
            Errand::Work => cycle.run().await,
            Errand::Queue => Ok(End::Queued),
            Errand::Call(call) => direct::run(&mut cycle, call).await,
        }
    };
    let end = tokio::select! {
        biased;
        () = stop => End::Interrupted,
        () = out_of_time => End::Paused(ReasonKind::MaxTime),
        end = work => end.unwrap_or_else(End::Failed),
    };
    finish::conclude(cycle, end, on_stop).await
}

async fn reach(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
