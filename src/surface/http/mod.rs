//! The HTTP API. `routes` lists what it serves, `ceiling` keeps each request within the server's
//! settings, and `dispatch` sees a run through. All that must last is in the state folder.

mod auth;
mod board;
mod ceiling;
mod chat;
mod discovery;
mod dispatch;
mod events;
mod extract;
mod narrow;
mod openapi;
mod owed;
mod problem;
mod routes;
mod runs;
mod status;
mod terms;
mod tools;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use tokio::net::TcpListener;

pub use self::auth::{TOKEN_VARIABLE, Token};
use self::board::Board;
use self::ceiling::Ceiling;
use self::problem::{Answer, Problem};
use super::Desk;
use crate::error::{Error, Result};
use crate::journal::Store;

/// How long clients get to read their last replies, once every run has stopped.
const GRACE: Duration = Duration::from_secs(2);

pub struct Options {
    pub token: Token,
    pub max_runs: usize,
    pub max_queued: usize,
    /// Takes what the operator should know.
    pub warn: fn(&str),
}

pub struct Server {
    app: Arc<App>,
    listener: TcpListener,
}

struct App {
    store: Store,
    ceiling: Ceiling,
    board: Arc<Board>,
    token: Token,
    port: u16,
    warn: fn(&str),
}

impl Server {
    pub fn new(listener: TcpListener, desk: Desk, options: Options) -> Result<Self> {
        let address = listener.local_addr().context("cannot listen")?;
        let app = Arc::new(App {
            store: desk.store.clone(),
            ceiling: Ceiling::new(desk)?,
            board: Board::new(options.max_runs, options.max_queued),
            token: options.token,
            port: address.port(),
            warn: options.warn,
        });
        Ok(Self { app, listener })
    }

    /// Queues the runs that an earlier server left unfinished, and says how many.
    pub fn recover(&self) -> usize {
        let owed = owed::runs(&self.app).into_iter();
        owed.map(|id| dispatch::recover(&self.app, id)).count()
    }

    /// Serves until `stop` is ready, and then interrupts the runs and waits for them.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let board = Arc::clone(&self.app.board);
        let service = routes::router(self.app).into_make_service_with_connect_info::<auth::Peer>();
        let serving = axum::serve(self.listener, service)
            .with_graceful_shutdown(board.closing.clone().cancelled_owned());
        let mut serving = pin!(serving.into_future());
        tokio::select! {
            served = &mut serving => return Ok(served.context("cannot serve")?),
            () = stop => {}
        }
        board.close().await;
        let _ = tokio::time::timeout(GRACE, serving).await;
        Ok(())
    }
}

/// Does work on files away from the thread that serves every client.
async fn blocking<T: Send + 'static>(
    app: &Arc<App>,
    work: impl FnOnce(&App) -> Answer<T> + Send + 'static,
) -> Answer<T> {
    let app = Arc::clone(app);
    (tokio::task::spawn_blocking(move || work(&app)).await).map_err(lost)?
}

/// Does work to its end, even if the client hangs up.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Answer<T>> + Send + 'static,
) -> Answer<T> {
    tokio::spawn(work).await.map_err(lost)?
}

fn lost(cause: impl std::fmt::Display) -> Problem {
    Error::failed(format!("the request was lost: {cause}")).into()
}
