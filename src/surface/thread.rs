//! Where a run executes. It does blocking work on files and knows its processes by its thread, so
//! it has a thread to itself.

use std::pin::Pin;
use std::task::{Context, Poll};

use anyhow::Context as _;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::agent::{self, Order};
use crate::error::{Error, Result};
use crate::journal::Report;

/// What the first thread of a process usually has. Only the part in use takes memory.
const STACK_BYTES: usize = 8 << 20;

/// Runs a command on this thread alone, which starts faster than a pool.
pub fn block_on<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().build().context("cannot start")?;
    let result = runtime.block_on(command);
    // A name look-up that is still waiting must not delay the exit.
    runtime.shutdown_background();
    result
}

/// A run on another thread. Await it for the report, by when the journal and the key are free.
/// To drop it leaves the run going.
pub struct Running {
    /// Cancel it to interrupt the run, which can then resume.
    pub stop: CancellationToken,
    report: oneshot::Receiver<Result<Report>>,
}

pub fn spawn(order: Order) -> Result<Running> {
    spawn_until(order, CancellationToken::new())
}

/// With a `stop` that is cancelled already, the run only cleans up after an earlier crash.
pub fn spawn_until(order: Order, stop: CancellationToken) -> Result<Running> {
    let work = |stop: CancellationToken| agent::run(order, stop.cancelled_owned());
    spawn_with(stop, work)
}

/// Like [`spawn`], for a caller that has more to do on the run's thread. `work` is given `stop`.
pub fn spawn_with<F: Future<Output = Result<Report>>>(
    stop: CancellationToken,
    work: impl FnOnce(CancellationToken) -> F + Send + 'static,
) -> Result<Running> {
    let (stopped, (sender, report)) = (stop.clone(), oneshot::channel());
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let run = move || _ = sender.send(block_on(work(stopped)));
    (thread.name("run".into()).spawn(run)).context("cannot start a thread for the run")?;
    Ok(Running { stop, report })
}

impl Future for Running {
    type Output = Result<Report>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let lost = |_| Err(Error::failed("the run ended without a result"));
        (Pin::new(&mut self.report).poll(context)).map(|report| report.unwrap_or_else(lost))
    }
}
