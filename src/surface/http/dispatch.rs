//! Seeing a run through, from its acceptance to its stop. It is in its journal before any client
//! hears of it. While it waits for its turn it is a stopped run, with no thread and no open file.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use super::board::{self, Claim, Phase};
use super::events::Log;
use super::problem::Answer;
use super::terms::Terms;
use super::{App, blocking, lost, owed, runs, status};
use crate::agent::{self, Errand, Order, Origin};
use crate::event::{Event, Sink};
use crate::journal::{Progress, Report, RunId, Status};
use crate::surface::{self, Prepared};

/// Whoever looks at a journal holds its lock for an instant, which on a busy machine can be long.
const LOCK_TRIES: u32 = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(100);

type Begun = Option<oneshot::Sender<()>>;

/// An order gets its real sink when its turn comes.
pub fn unheard() -> Sink {
    Arc::new(|_| {})
}

/// Accepts what the desk has prepared. An error means that nothing ran.
pub async fn submit(app: &Arc<App>, prepared: Prepared, errand: Errand) -> Answer<RunId> {
    let order = match prepared {
        Prepared::Order(order) => order,
        Prepared::Waiting(report) => return Ok(report.run_id),
    };
    let claim = app.board.claim(order.id().clone())?;
    let (id, (begun, heard)) = (claim.id.clone(), oneshot::channel());
    let carried = tokio::spawn(carry(
        Arc::clone(app),
        claim,
        Some((order, errand)),
        Some(begun),
    ));
    match heard.await {
        Ok(()) => Ok(id),
        Err(_) => (carried.await.map_err(lost)?).and(Err(board::closing())),
    }
}

/// Queues a run that an earlier server accepted.
pub fn recover(app: &Arc<App>, id: RunId) {
    tokio::spawn(carry(Arc::clone(app), app.board.seat(id), None, None));
}

async fn carry(
    app: Arc<App>,
    claim: Claim,
    work: Option<(Box<Order>, Errand)>,
    begun: Begun,
) -> Answer<()> {
    let stopped = match work {
        None => queue(&app, &claim).await,
        Some((order, errand @ Errand::Call(_))) => match turn(&app.board.calls, &claim).await {
            Some(_turn) => launch(&app, &claim, order, errand, begun).await.map(Some),
            None => Ok(None),
        },
        Some((order, _)) => start(&app, &claim, order, begun).await,
    };
    let is_cut_short = |report: &Option<Report>| {
        (report.as_ref()).is_none_or(|report| report.status == Status::Interrupted)
    };
    if !(claim.live.is_stopped_by_shutdown() && stopped.as_ref().is_ok_and(is_cut_short)) {
        let id = claim.id.clone();
        blocking(&app, move |app| {
            owed::clear(app, &id);
            Ok(())
        })
        .await?;
    }
    stopped.map(drop)
}

/// Gives the run's result, or none if it was stopped in the queue.
async fn start(
    app: &Arc<App>,
    claim: &Claim,
    order: Box<Order>,
    begun: Begun,
) -> Answer<Option<Report>> {
    if let Ok(_turn) = app.board.runs.try_acquire() {
        return launch(app, claim, order, Errand::Work, begun)
            .await
            .map(Some);
    }
    let accept = move || begun.map(|begun| begun.send(()));
    // A finished run, whose key has come again, is only checked again. Its journal must say no more.
    if matches!(&order.origin, Origin::Resumed { journal, .. } if journal.state().is_finished()) {
        accept();
        return match turn(&app.board.runs, claim).await {
            Some(_turn) => launch(app, claim, order, Errand::Work, None)
                .await
                .map(Some),
            None => Ok(None),
        };
    }
    launch(app, claim, order, Errand::Queue, None).await?;
    accept();
    queue(app, claim).await
}

async fn queue(app: &Arc<App>, claim: &Claim) -> Answer<Option<Report>> {
    let Some(_turn) = turn(&app.board.runs, claim).await else {
        return Ok(None);
    };
    let stopped = match reopen(app, &claim.id).await {
        Ok(Some(order)) => launch(app, claim, order, Errand::Work, None)
            .await
            .map(Some),
        other => other.map(|_| None),
    };
    if let Err(problem) = &stopped {
        let text = format!("run {} cannot go on: {}", claim.id, problem.detail);
        let log = Log::new(app, claim);
        blocking(app, move |app| {
            log.append(&Event::Warning { text: &text });
            (app.warn)(&text);
            Ok(())
        })
        .await?;
    }
    stopped
}

async fn turn<'a>(turns: &'a Semaphore, claim: &Claim) -> Option<SemaphorePermit<'a>> {
    let turn = claim.live.stop.run_until_cancelled(turns.acquire()).await;
    turn?.ok()
}

/// The order for a queued run, unless somebody else has taken it further meanwhile.
async fn reopen(app: &Arc<App>, id: &RunId) -> Answer<Option<Box<Order>>> {
    let mut tries = 1;
    loop {
        let id = id.to_string();
        let prepared = blocking(app, move |app| {
            let run = status::find(app, &id)?;
            match run.status {
                Progress::Stopped(status) if status != Status::Interrupted => Ok(None),
                _ => runs::prepare_resume(app, &run, None, None, &Terms::default()).map(Some),
            }
        });
        match prepared.await {
            Ok(Some(Prepared::Order(order))) => return Ok(Some(order)),
            Ok(_) => return Ok(None),
            Err(problem) if tries == LOCK_TRIES || !problem.is_conflict() => return Err(problem),
            Err(_) => tokio::time::sleep(LOCK_PAUSE).await,
        }
        tries += 1;
    }
}

async fn launch(
    app: &Arc<App>,
    claim: &Claim,
    mut order: Box<Order>,
    errand: Errand,
    begun: Begun,
) -> Answer<Report> {
    let log = (!matches!(errand, Errand::Queue)).then(|| Arc::new(Log::new(app, claim)));
    if let Some(log) = log.clone() {
        order.events = Arc::new(move |event| log.append(&event));
        claim.live.phase.send_replace(Phase::Running);
    }
    let (app, id) = (Arc::clone(app), claim.id.clone());
    let running = surface::spawn_with(claim.live.stop.clone(), move |stop| async move {
        // Nobody waits for a direct call once its connection is gone.
        if !matches!(errand, Errand::Call(_)) {
            owed::mark(&app, &id)?;
        }
        let begun = || _ = begun.map(|begun| begun.send(()));
        let report = agent::take_up(*order, errand, stop.cancelled_owned(), begun).await?;
        log.inspect(|log| log.conclude(&report));
        Ok(report)
    });
    Ok(running?.await?)
}
