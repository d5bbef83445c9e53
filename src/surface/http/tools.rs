//! The tools that a client can call with no model. Each call is a run of one step.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::extract::{Body, compile, idempotency_key, validate};
use super::problem::{Answer, Problem};
use super::runs::{self, Plan};
use super::terms::{Reach, Terms};
use super::{App, blocking, detached, status};
use crate::agent::{self, Errand};
use crate::error::Error;
use crate::journal::{self, Report, RunId};
use crate::model::{Call, CallId, ToolSpec};
use crate::objective::Outcome;
use crate::surface::{KeyName, Task};
use crate::text::one_line;
use crate::tools;
use crate::tools::permit::selection;

#[derive(Serialize, JsonSchema)]
pub struct Tool {
    name: String,
    description: String,
    /// The JSON Schema of its arguments.
    parameters: Value,
    /// The path to post a call to.
    call: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Tools {
    tools: Vec<Tool>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub struct NewCall {
    /// As the tool's `parameters` describe them.
    #[schemars(example = serde_json::json!({"path": "."}))]
    arguments: Map<String, Value>,
    /// A folder within the server's workspace, to work in.
    workspace: Option<PathBuf>,
    #[serde(flatten)]
    reach: Reach,
}

#[derive(Serialize, JsonSchema)]
pub struct Called {
    run_id: RunId,
    outcome: Outcome,
    /// What a model would have been told.
    text: String,
    /// With the call's effects and changed files. Null if the server was killed during the call.
    result: Option<Report>,
}

impl From<ToolSpec> for Tool {
    fn from(mut spec: ToolSpec) -> Self {
        spec.parameters["additionalProperties"] = false.into();
        Self {
            call: format!("/v1/tools/{}/call", spec.name),
            name: spec.name,
            description: spec.description,
            parameters: spec.parameters,
        }
    }
}

pub async fn list(State(app): State<Arc<App>>) -> Json<Tools> {
    let names = tools::specs().into_iter().map(|spec| spec.name);
    let tools = names.filter_map(|name| find(&app, &name).ok()).collect();
    Json(Tools { tools })
}

pub async fn show(State(app): State<Arc<App>>, Path(name): Path<String>) -> Answer<Json<Tool>> {
    find(&app, &name).map(Json)
}

fn find(app: &App, name: &str) -> Answer<Tool> {
    // The catalog's ID for a tool names it too.
    let name = name.strip_prefix("tool.").unwrap_or(name);
    let not_direct = || {
        Problem::missing(format!("only an agent can call `{}`", one_line(name, 200)))
            .hint("give the agent the task, with POST /v1/run or POST /v1/chat")
    };
    match tools::specs().into_iter().find(|spec| spec.name == name) {
        None if name.starts_with("mcp.") || name.starts_with("skill.") => Err(not_direct()),
        None => Err(
            Problem::missing(format!("there is no tool {:?}", one_line(name, 60)))
                .hint("GET /v1/tools lists those that can be called"),
        ),
        Some(_) if !tools::is_direct(name) => Err(not_direct()),
        Some(_) if !selection::allows(app.ceiling.options(), name) => {
            Err(Problem::wider(format!("the server has no `{name}`")))
        }
        Some(spec) => Ok(spec.into()),
    }
}

pub async fn call(
    State(app): State<Arc<App>>,
    Path(name): Path<String>,
    headers: HeaderMap,
    body: Answer<Body<NewCall>>,
) -> Answer<Json<Called>> {
    // Whoever has the wrong route should hear of that first.
    let (tool, Body(body)) = (find(&app, &name)?, body?);
    let (key, own) = (idempotency_key(&headers)?, Arc::clone(&app));
    let call = Call {
        id: CallId("direct".into()),
        name: tool.name.clone(),
        arguments: body.arguments.clone(),
        opaque: Map::new(),
    };
    let accepted = detached(async move {
        let _alone = own.board.alone(key.as_deref()).await;
        let plan = blocking(&own, move |app| plan(app, &tool, body, key)).await?;
        plan.follow(&own, Errand::Call(call)).await
    });
    let id = status::settled(&app, accepted.await?, u32::MAX)
        .await?
        .run_id;
    blocking(&app, move |app| called(app, id).map(Json)).await
}

fn plan(app: &App, tool: &Tool, body: NewCall, key: Option<String>) -> Answer<Plan> {
    let arguments = Value::Object(body.arguments);
    validate(&compile(&tool.parameters)?, &arguments).map_err(|problem| {
        Error::usage(format!("bad arguments: {}", problem.detail))
            .hint(format!("GET /v1/tools/{} gives their schema", tool.name))
    })?;
    let terms = Terms {
        reach: body.reach,
        ..Terms::default()
    };
    let ceiling = &app.ceiling;
    let mut desk = ceiling.desk(body.workspace.as_deref(), ceiling.options(), &terms)?;
    // The server's checks judge a task, and one call is none.
    (desk.options.check, desk.options.until) = Default::default();
    let arguments = serde_json_canonicalizer::to_string(&arguments).map_err(Error::usage)?;
    let scope = Some(format!("/v1/tools {}", desk.workspace.display()));
    let task = Task {
        text: format!("Call `{}` with {arguments}", tool.name),
        key: key.map(|name| KeyName { name, scope }),
        ..Task::default()
    };
    match desk.keyed(&task)? {
        Some(id) => Ok(Plan::Known(id)),
        None => runs::prepare(app, &desk, task, &terms).map(Plan::Submit),
    }
}

fn called(app: &App, run_id: RunId) -> Answer<Called> {
    let path = status::find(app, run_id.as_str())?.journal;
    let state = journal::replay(journal::read(&path)?.entries);
    let unknown = (Outcome::Interrupted, "interrupted, outcome unknown");
    let (outcome, text) = agent::direct::result(&state).unwrap_or(unknown);
    Ok(Called {
        run_id,
        outcome,
        text: text.into(),
        result: state.stopped,
    })
}
