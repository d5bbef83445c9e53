//! The runs that are live in this server, and their turns. Nothing of a run stays once it stops.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use axum::http::StatusCode;
use tokio::sync::{OwnedMutexGuard, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use super::problem::{Answer, Problem};
use crate::journal::RunId;
use crate::sync::lock;

pub struct Board {
    live: Mutex<HashMap<String, Arc<Live>>>,
    most: usize,
    /// Turns are given in the order in which they are asked for.
    pub runs: Semaphore,
    /// Direct calls have turns of their own, so that none waits for a long run.
    pub calls: Semaphore,
    pub closing: CancellationToken,
    names: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Queued,
    Running,
    Over,
}

pub struct Live {
    /// It is also sent, unchanged, after each event.
    pub phase: watch::Sender<Phase>,
    pub stop: CancellationToken,
    cancelled: AtomicBool,
}

/// A run's place on the board, until it is dropped.
pub struct Claim {
    pub id: RunId,
    pub live: Arc<Live>,
    board: Arc<Board>,
}

impl Board {
    pub fn new(max_runs: usize, max_queued: usize) -> Arc<Self> {
        Arc::new(Self {
            live: Mutex::default(),
            most: max_runs + max_queued,
            runs: Semaphore::new(max_runs),
            calls: Semaphore::new(max_runs),
            closing: CancellationToken::new(),
            names: Mutex::default(),
        })
    }

    pub fn get(&self, id: &RunId) -> Option<Arc<Live>> {
        lock(&self.live).get(id.as_str()).cloned()
    }

    pub fn claim(self: &Arc<Self>, id: RunId) -> Answer<Claim> {
        let mut live = lock(&self.live);
        if self.closing.is_cancelled() {
            return Err(closing());
        } else if live.contains_key(id.as_str()) {
            return Err(busy(&id));
        } else if live.len() >= self.most {
            let full = Problem::new(StatusCode::TOO_MANY_REQUESTS, "the queue of runs is full");
            return Err(full.hint("try again later, or raise --max-runs or --max-queued"));
        }
        Ok(self.enter(&mut live, id))
    }

    /// Like [`Self::claim`], for a run that has been accepted already.
    pub fn seat(self: &Arc<Self>, id: RunId) -> Claim {
        self.enter(&mut lock(&self.live), id)
    }

    fn enter(self: &Arc<Self>, all: &mut HashMap<String, Arc<Live>>, id: RunId) -> Claim {
        let live = Arc::new(Live {
            phase: watch::Sender::new(Phase::Queued),
            stop: self.closing.child_token(),
            cancelled: AtomicBool::new(false),
        });
        all.insert(id.to_string(), Arc::clone(&live));
        let board = Arc::clone(self);
        Claim { id, live, board }
    }

    /// Makes the requests that name one key or chat come one after another.
    pub async fn alone(&self, name: Option<&str>) -> Option<OwnedMutexGuard<()>> {
        let mutex = {
            let mut names = lock(&self.names);
            names.retain(|_, mutex| mutex.strong_count() > 0);
            let known = names.entry(name?.into()).or_default();
            let mutex = known.upgrade().unwrap_or_default();
            *known = Arc::downgrade(&mutex);
            mutex
        };
        Some(mutex.lock_owned().await)
    }

    /// Stops every run, and waits until each has said so in its journal.
    pub async fn close(&self) {
        self.closing.cancel();
        let all = Vec::from_iter(lock(&self.live).values().cloned());
        for live in all {
            live.over().await;
        }
    }
}

impl Live {
    pub async fn over(&self) {
        let _ = (self.phase.subscribe().wait_for(|it| *it == Phase::Over)).await;
    }

    /// Stops the run for a client, so that no restart takes it up.
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::SeqCst);
        self.stop.cancel();
    }

    pub fn is_stopped_by_shutdown(&self) -> bool {
        self.stop.is_cancelled() && !self.cancelled.load(Ordering::SeqCst)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        lock(&self.board.live).remove(self.id.as_str());
        self.live.phase.send_replace(Phase::Over);
    }
}

pub fn busy(id: &RunId) -> Problem {
    Problem::conflict(format!("run {id} is live"))
        .hint(format!("GET /v1/runs/{id}?wait=60 waits for it to stop"))
}

pub fn closing() -> Problem {
    Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the server is stopping")
}
