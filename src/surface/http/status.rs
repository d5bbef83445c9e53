//! How far a run has come, by its journal and the board.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::LOCATION;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::Phase;
use super::problem::{Answer, Problem};
use super::{App, blocking};
use crate::journal::{Listed, Progress, Report, RunId, Status};
use crate::text::one_line;

/// How often a run of another process is looked at.
pub const POLL: Duration = Duration::from_millis(250);
pub const LONGEST_WAIT: u32 = 3600;

#[derive(Serialize, JsonSchema)]
pub struct Run {
    pub run_id: RunId,
    /// In a reply of `POST /v1/chat`: what to send with the next message.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chat_id: Option<RunId>,
    pub status: Progress,
    /// The start of the task.
    task: String,
    workspace: PathBuf,
    /// Milliseconds since 1970.
    started_at: u64,
    /// How it last stopped. Null while it is live or killed, and in a list of runs.
    pub result: Option<Report>,
}

#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Wait {
    /// Reply when the run stops, or after this many seconds.
    #[schemars(range(max = LONGEST_WAIT))]
    pub wait: Option<u32>,
}

impl Run {
    pub fn listed(app: &App, listed: Listed) -> Self {
        let phase = app.board.get(&listed.run_id).map(|it| *it.phase.borrow());
        Self::of(listed, phase)
    }

    fn of(listed: Listed, phase: Option<Phase>) -> Self {
        Self {
            run_id: listed.run_id,
            chat_id: None,
            status: match phase {
                Some(Phase::Queued) => Progress::Queued,
                Some(Phase::Running) => Progress::Running,
                // It is in the queue of another server, so this one is free to resume it.
                _ if listed.status == Progress::Queued => Progress::Stopped(Status::Interrupted),
                Some(Phase::Over) | None => listed.status,
            },
            task: listed.task,
            workspace: listed.workspace,
            started_at: listed.started_at,
            result: None,
        }
    }

    /// The reply to a request that has started or resumed the run, and waited for so long.
    pub fn accepted(self, waited: u32) -> Response {
        let status = match waited == 0 || self.status.is_live() {
            true => StatusCode::ACCEPTED,
            false => StatusCode::OK,
        };
        let location = [(LOCATION, format!("/v1/runs/{}", self.run_id))];
        (status, location, Json(self)).into_response()
    }
}

/// A run of the server's workspace, or of a folder in it, whoever started it.
pub fn find(app: &App, id: &str) -> Answer<Listed> {
    find_with_result(app, id).map(|(listed, _)| listed)
}

pub fn find_with_result(app: &App, id: &str) -> Answer<(Listed, Option<Report>)> {
    let found = app.store.find(id).ok().map(Listed::with_result);
    (found.filter(|(listed, _)| app.ceiling.covers(&listed.workspace))).ok_or_else(|| {
        Problem::missing(format!("there is no run {:?}", one_line(id, 60)))
            .hint("GET /v1/runs lists the runs of the server's workspace")
    })
}

pub async fn locate(app: &Arc<App>, id: String) -> Answer<Listed> {
    blocking(app, move |app| find(app, &id)).await
}

pub async fn show(app: &Arc<App>, id: RunId) -> Answer<Run> {
    // The board first: a run leaves it only once its journal is whole.
    let phase = || app.board.get(&id).map(|live| *live.phase.borrow());
    let (before, name) = (phase(), id.to_string());
    let (listed, result) = blocking(app, move |app| find_with_result(app, &name)).await?;
    let mut run = Run::of(listed, phase().or(before));
    run.result = result.filter(|_| !run.status.is_live());
    Ok(run)
}

/// Like [`show`], once the run has stopped or the time is up.
pub async fn settled(app: &Arc<App>, id: RunId, seconds: u32) -> Answer<Run> {
    let stopped = async {
        loop {
            if let Some(live) = app.board.get(&id) {
                live.over().await;
            }
            let run = show(app, id.clone()).await?;
            if !run.status.is_live() || app.board.closing.is_cancelled() {
                return Ok(run);
            }
            tokio::time::sleep(POLL).await;
        }
    };
    let patience = Duration::from_secs(seconds.into());
    if seconds > 0
        && let Ok(run) = tokio::time::timeout(patience, stopped).await
    {
        return run;
    }
    show(app, id.clone()).await
}
