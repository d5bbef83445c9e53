//! The routes that start, list, show, resume and cancel runs.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::busy;
use super::dispatch::{submit, unheard};
use super::extract::{Body, Params, idempotency_key, words};
use super::problem::{Answer, Problem};
use super::status::{self, Run, Wait};
use super::terms::Terms;
use super::{App, blocking, detached};
use crate::agent::Errand;
use crate::journal::{Journal, Listed, Progress, RunId};
use crate::surface::{Desk, KeyName, Prepared, Task};

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct NewRun {
    /// What to do.
    #[schemars(length(min = 1), example = &"Fix the failing test")]
    task: String,
    /// Input beside the task, as on stdin.
    context: Option<String>,
    /// A folder within the server's workspace, to work in.
    workspace: Option<PathBuf>,
    #[serde(flatten)]
    terms: Terms,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct Resume {
    /// The answer to the run's question, or advice for a run that has none.
    #[schemars(length(min = 1))]
    answer: Option<String>,
    /// Refuse unless this is the `resume_token` of the waiting question.
    token: Option<String>,
    #[serde(flatten)]
    terms: Terms,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Page {
    /// List at most so many; 100 if it is left out.
    #[schemars(range(min = 1, max = 10_000))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct Runs {
    runs: Vec<Run>,
}

/// What a request comes to.
pub enum Plan {
    /// Its key names this run, and there is nothing more to do.
    Known(RunId),
    Submit(Prepared),
}

impl Plan {
    pub async fn follow(self, app: &Arc<App>, errand: Errand) -> Answer<RunId> {
        match self {
            Self::Known(id) => Ok(id),
            Self::Submit(prepared) => submit(app, prepared, errand).await,
        }
    }
}

pub async fn start(
    State(app): State<Arc<App>>,
    Params(Wait { wait }): Params<Wait>,
    headers: HeaderMap,
    Body(body): Body<NewRun>,
) -> Answer<Response> {
    let (key, own) = (idempotency_key(&headers)?, Arc::clone(&app));
    let accepted = detached(async move {
        let _alone = own.board.alone(key.as_deref()).await;
        let plan = blocking(&own, move |app| plan(app, body, key)).await?;
        plan.follow(&own, Errand::Work).await
    });
    let wait = wait.unwrap_or(0);
    let run = status::settled(&app, accepted.await?, wait).await?;
    Ok(run.accepted(wait))
}

fn plan(app: &App, body: NewRun, key: Option<String>) -> Answer<Plan> {
    let (ceiling, terms) = (&app.ceiling, &body.terms);
    let desk = ceiling.desk(body.workspace.as_deref(), ceiling.options(), terms)?;
    let task = Task {
        text: words("task", &body.task)?,
        input: (body.context.filter(|it| !it.is_empty())).map(String::into_bytes),
        key: key.map(|name| KeyName { name, scope: None }),
        ..Task::default()
    };
    if let Some(id) = desk.keyed(&task)? {
        let is_live = app.board.get(&id).is_some();
        let (run, result) = status::find_with_result(app, id.as_str())?;
        let stands = result.is_some_and(|it| it.status.is_final() && it.criteria.is_empty());
        if is_live || stands || run.status == Progress::Running {
            return Ok(Plan::Known(id));
        }
    }
    prepare(app, &desk, task, terms).map(Plan::Submit)
}

pub fn prepare(app: &App, desk: &Desk, task: Task, terms: &Terms) -> Answer<Prepared> {
    app.ceiling.hold(desk, desk.begin(task, unheard())?, terms)
}

pub async fn resume(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    Params(Wait { wait }): Params<Wait>,
    Body(body): Body<Resume>,
) -> Answer<Response> {
    let answer = body.answer.map(|it| words("answer", &it)).transpose()?;
    let prepared = blocking(&app, move |app| {
        let run = status::find(app, &id)?;
        if app.board.get(&run.run_id).is_some() {
            return Err(busy(&run.run_id));
        }
        prepare_resume(app, &run, answer, body.token.as_deref(), &body.terms)
    });
    let prepared = prepared.await?;
    if let Prepared::Waiting(report) = &prepared {
        let waits = Problem::conflict(format!("run {} waits for an answer", report.run_id));
        return Err(waits.hint("its result has the question; send `answer`"));
    }
    let (id, wait) = (
        submit(&app, prepared, Errand::Work).await?,
        wait.unwrap_or(0),
    );
    Ok(status::settled(&app, id, wait).await?.accepted(wait))
}

pub fn prepare_resume(
    app: &App,
    run: &Listed,
    answer: Option<String>,
    token: Option<&str>,
    terms: &Terms,
) -> Answer<Prepared> {
    let journal = open(run)?;
    let settings = &journal.state().settings;
    let desk = (app.ceiling).desk(Some(&settings.workspace), &settings.options, terms)?;
    let refused = |error| {
        Problem::conflict(error).hint(format!("GET /v1/runs/{} shows how it stands", run.run_id))
    };
    let prepared = desk.resume(journal, answer, token, unheard());
    app.ceiling.hold(&desk, prepared.map_err(refused)?, terms)
}

/// It fails while the run is live, and if its journal is damaged.
pub fn open(run: &Listed) -> Answer<Journal> {
    Journal::open(&run.journal).map_err(|error| Problem::conflict(&error).hint_of(error))
}

pub async fn cancel(State(app): State<Arc<App>>, Path(id): Path<String>) -> Answer<Json<Run>> {
    let id = status::locate(&app, id).await?.run_id;
    let live = app.board.get(&id);
    if let Some(live) = &live {
        live.cancel();
        live.over().await;
    }
    let run = status::show(&app, id).await?;
    if live.is_none() && run.status.is_live() && app.board.get(&run.run_id).is_none() {
        let cause = format!("run {} is live in another process", run.run_id);
        return Err(Problem::conflict(cause).hint("stop it there"));
    }
    Ok(Json(run))
}

pub async fn show(
    State(app): State<Arc<App>>,
    Path(id): Path<String>,
    Params(Wait { wait }): Params<Wait>,
) -> Answer<Json<Run>> {
    let id = status::locate(&app, id).await?.run_id;
    status::settled(&app, id, wait.unwrap_or(0)).await.map(Json)
}

pub async fn list(State(app): State<Arc<App>>, Params(page): Params<Page>) -> Answer<Json<Runs>> {
    blocking(&app, move |app| {
        let all = app.store.list(None).into_iter();
        let own = all.filter(|run| app.ceiling.covers(&run.workspace));
        let newest = own.take(page.limit.unwrap_or(100));
        let runs = newest.map(|run| Run::listed(app, run)).collect();
        Ok(Json(Runs { runs }))
    })
    .await
}
