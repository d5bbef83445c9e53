//! Conversations. Each message is a run that follows up the one before, or resumes it if that has
//! not finished. A chat has the ID of its first run, and a file lists the later ones.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::board::busy;
use super::extract::{Body, Params, idempotency_key, words};
use super::problem::{Answer, Problem};
use super::runs::{self, Plan};
use super::status::{self, LONGEST_WAIT, Wait};
use super::terms::Terms;
use super::{App, blocking, detached};
use crate::agent::Errand;
use crate::config::{RunOptions, dirs};
use crate::error::{Error, Result};
use crate::journal::{self, Entry, Listed, RunId, Step};
use crate::objective::{Amendment, Fact};
use crate::surface::{KeyName, Prepared, Task};
use crate::text::one_line;

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct NewMessage {
    /// A task, a follow-up, or the answer to the agent's question.
    #[schemars(length(min = 1), example = &"What does this project do?")]
    message: String,
    /// From an earlier reply. Without it, a new chat begins.
    chat_id: Option<String>,
    /// For a new chat: a folder within the server's workspace, to work in.
    workspace: Option<PathBuf>,
    #[serde(flatten)]
    terms: Terms,
}

#[derive(Serialize, JsonSchema)]
pub struct Chat {
    chat_id: RunId,
    /// The newest run.
    run_id: RunId,
    messages: Vec<Message>,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "role", content = "text", rename_all = "snake_case")]
enum Message {
    User(String),
    /// An answer or a question.
    Assistant(String),
}

pub async fn send(
    State(app): State<Arc<App>>,
    Params(Wait { wait }): Params<Wait>,
    headers: HeaderMap,
    Body(body): Body<NewMessage>,
) -> Answer<Response> {
    let (key, own) = (idempotency_key(&headers)?, Arc::clone(&app));
    let chat = match body.chat_id.clone() {
        Some(id) => Some(blocking(&app, move |app| first(app, &id)).await?.run_id),
        None => None,
    };
    let known = chat.clone();
    let accepted = detached(async move {
        let name = known.as_ref().map(RunId::as_str).or(key.as_deref());
        let _alone = own.board.alone(name).await;
        let plan = blocking(&own, move |app| plan(app, known, body, key)).await?;
        plan.follow(&own, Errand::Work).await
    });
    let (id, wait) = (accepted.await?, wait.unwrap_or(LONGEST_WAIT));
    let mut run = status::settled(&app, id.clone(), wait).await?;
    run.chat_id = chat.or(Some(id));
    Ok(run.accepted(wait))
}

fn plan(app: &App, chat: Option<RunId>, body: NewMessage, key: Option<String>) -> Answer<Plan> {
    let (ceiling, terms) = (&app.ceiling, &body.terms);
    if chat.is_some() && body.workspace.is_some() {
        let fixed = Error::usage("a chat stays in the workspace of its first message");
        return Err(fixed.hint("leave `workspace` out").into());
    }
    let mut desk = ceiling.desk(body.workspace.as_deref(), ceiling.options(), terms)?;
    let place = (chat.as_ref()).map_or(desk.workspace.display().to_string(), RunId::to_string);
    let scope = Some(format!("/v1/chat {place}"));
    let mut task = Task {
        text: words("message", &body.message)?,
        key: key.map(|name| KeyName { name, scope }),
        ..Task::default()
    };
    if let Some(id) = desk.keyed(&task)? {
        return Ok(Plan::Known(id));
    }
    let Some(chat) = chat else {
        return runs::prepare(app, &desk, task, terms).map(Plan::Submit);
    };
    let last = newest(app, &chat)?;
    if app.board.get(&last.run_id).is_some() {
        return Err(busy(&last.run_id));
    }
    let journal = runs::open(&last)?;
    let earlier = &journal.state().settings;
    // What one message has narrowed stays so. Its checks were for its own task.
    let base = RunOptions {
        check: Vec::new(),
        until: Vec::new(),
        protect: Vec::new(),
        output_schema: None,
        ..earlier.options.clone()
    };
    desk = ceiling.desk(Some(&earlier.workspace), &base, terms)?;
    task.follows = Some(journal);
    let prepared = runs::prepare(app, &desk, task, terms)?;
    if let Prepared::Order(order) = &prepared
        && *order.id() != last.run_id
    {
        extend(app, &chat, order.id())?;
    }
    Ok(Plan::Submit(prepared))
}

pub async fn show(State(app): State<Arc<App>>, Path(id): Path<String>) -> Answer<Json<Chat>> {
    blocking(&app, move |app| {
        let chat_id = first(app, &id)?.run_id;
        let last = newest(app, &chat_id)?;
        let entries = journal::read(&last.journal)?.entries;
        Ok(Json(Chat {
            chat_id,
            run_id: last.run_id,
            messages: entries.into_iter().filter_map(message).collect(),
        }))
    })
    .await
}

fn message(entry: Entry) -> Option<Message> {
    match entry.step {
        Step::Requested(request) => Some(Message::User(request.task)),
        Step::Stopped(report) => report.answer.or(report.question).map(Message::Assistant),
        _ => entry.facts.into_iter().find_map(|fact| match fact {
            Fact::Amended(Amendment::Said { text, .. }) => Some(Message::User(text)),
            _ => None,
        }),
    }
}

fn first(app: &App, id: &str) -> Answer<Listed> {
    status::find(app, id).map_err(|_| {
        Problem::missing(format!("there is no chat {:?}", one_line(id, 60)))
            .hint("a message without `chat_id` begins one")
    })
}

fn folder(app: &App) -> PathBuf {
    app.store.served(app.ceiling.root()).join("chats")
}

/// A run is listed before it is made, so that no crash can part it from its chat. One that never
/// came to be is passed over.
fn extend(app: &App, chat: &RunId, run: &RunId) -> Result<()> {
    dirs::create_private(&folder(app))?;
    let path = folder(app).join(chat.as_str());
    let file = File::options().append(true).create(true).open(&path);
    let written = file.and_then(|mut file| file.write_all(format!("\n{run}").as_bytes()));
    written.map_err(|cause| dirs::unwritable(&path, cause))
}

fn newest(app: &App, chat: &RunId) -> Answer<Listed> {
    let later = fs::read_to_string(folder(app).join(chat.as_str())).unwrap_or_default();
    let found = later
        .lines()
        .rev()
        .find_map(|id| status::find(app, id).ok());
    found.map_or_else(|| first(app, chat.as_str()), Ok)
}
