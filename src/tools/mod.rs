//! The tools that a model calls, and the one path from a call to its journaled result.

mod adjudicate;
mod agent;
mod ask;
mod blocked;
mod changes;
mod discover;
mod done;
mod edit;
mod effects;
pub mod extended;
mod host;
mod job;
mod mcp;
mod objective;
pub mod permit;
mod placeholders;
mod read;
mod refusal;
mod search;
mod shell;
mod web;
mod write;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use self::done::{Done, Halt, Ran};
pub use self::host::Host;
pub use self::web::CONVERTER;
use crate::digest::Digest;
use crate::error::Result;
use crate::event::Event;
use crate::journal::Step;
use crate::model::{Call, ToolSpec};
use crate::objective::intent::Footprint;
use crate::objective::{Action, EvidenceId, Fact, Fate, Outcome, Refusal};

/// In every request, in this order.
const LISTED: [fn() -> ToolSpec; 10] = [
    shell::spec,
    read::spec,
    write::spec,
    edit::spec,
    objective::spec,
    ask::spec,
    blocked::spec,
    adjudicate::spec,
    discover::spec,
    discover::use_spec,
];

/// Found through `discover` and called through `use`.
const UNLISTED: [fn() -> ToolSpec; 5] = [
    job::spec,
    agent::spec,
    search::spec,
    web::fetch::spec,
    web::search::spec,
];

/// A client may call these with no agent. The others speak to the host, or spend tokens or money.
const DIRECT_READERS: [&str; 3] = ["read", "search", "fetch"];
pub const DIRECT_WRITERS: [&str; 3] = ["shell", "write", "edit"];

pub fn is_direct(name: &str) -> bool {
    DIRECT_READERS.contains(&name) || DIRECT_WRITERS.contains(&name)
}

pub fn listed() -> Vec<ToolSpec> {
    LISTED.map(|spec| spec()).into()
}

/// The list that a sub-agent gets.
pub fn listed_for_child() -> Vec<ToolSpec> {
    let mut tools = listed();
    tools.retain(|tool| !agent::WITHHELD.contains(&tool.name.as_str()));
    tools
}

pub fn specs() -> Vec<ToolSpec> {
    LISTED.iter().chain(&UNLISTED).map(|spec| spec()).collect()
}

fn spec(name: &str, description: &str, required: &[&str], properties: Value) -> ToolSpec {
    ToolSpec {
        name: name.into(),
        description: description.into(),
        parameters: serde_json::json!({
            "type": "object", "properties": properties, "required": required,
        }),
    }
}

/// Runs the oldest open call, and journals its result.
pub async fn call(host: &mut Host, call: &Call) -> Result<()> {
    host.processes.make_temp()?;
    host.emit(Event::Call {
        id: host.objective().next_evidence(),
        tool: &call.name,
        arguments: &call.arguments,
    });
    host.secrets.search(&host.root);
    let done = match run(host, call).await {
        Ok(done) => done,
        Err(Halt::Early(done)) => *done,
        Err(Halt::Fatal(error)) => return Err(error),
    };
    finish(host, call, done)
}

/// Gives a result to each call that a stop or a crash left without one, and runs none of them.
pub fn abandon(host: &mut Host) -> Result<()> {
    while let Some(call) = host.state().conversation.open.front().cloned() {
        let mut done = Done::void("not run: the run stopped before this call");
        if host.state().conversation.in_flight {
            done = Done::new(
                Outcome::Interrupted,
                "interrupted, outcome unknown: the run stopped while this call ran. \
                 Find out what it did before you do it again.",
            );
            done.footprint = Footprint::MayWrite;
            let by = host.objective().next_evidence();
            lose_pending(host)?;
            done.text += &effects::describe(host, by);
        }
        finish(host, &call, done)?;
    }
    lose_pending(host)
}

/// Nobody will see the outcome of what is pending now. What needs a process has ended with it.
fn lose_pending(host: &mut Host) -> Result<()> {
    let effects = host.objective().ledger.all().iter();
    let facts: Vec<Fact> = (effects.filter(|effect| effect.fate == Fate::Pending))
        .map(|effect| Fact::Settled {
            effect: effect.id,
            fate: if effect.lasting {
                Fate::Exited
            } else {
                Fate::Lost
            },
            made: None,
        })
        .collect();
    host.observe(&facts)
}

async fn run(host: &mut Host, call: &Call) -> Ran {
    if host.objective().is_closing() {
        return Err(refusal::of(host, Refusal::Closing));
    }
    let (name, arguments) = match call.name.as_str() {
        "use" => discover::unwrap(parse(&call.arguments)?)?,
        _ => (call.name.clone(), call.arguments.clone()),
    };
    if host.state().acting.is_some() && agent::WITHHELD.contains(&name.as_str()) {
        return Ok(Done::void(format!(
            "not run: a sub-agent has no `{name}`. Say in your answer what is needed."
        )));
    }
    let is_use = call.name == "use";
    let allowed = permit::selection::allows(&host.state().settings.options, &name);
    if !allowed && specs().iter().any(|tool| tool.name == name) {
        return Err(permit::Barrier::Tool(name).refuse(host));
    }
    match name.as_str() {
        "shell" => shell::run(host, parse(&arguments)?).await,
        "read" => read::run(host, parse(&arguments)?),
        "write" => write::run(host, parse(&arguments)?),
        "edit" => edit::run(host, parse(&arguments)?),
        "objective" => objective::run(host, parse(&arguments)?),
        "ask" => ask::run(parse(&arguments)?),
        "blocked" => blocked::run(host, parse(&arguments)?),
        "adjudicate" => adjudicate::run(host, parse(&arguments)?).await,
        "discover" => discover::run(host, parse(&arguments)?).await,
        "agent" => agent::run(parse(&arguments)?),
        "search" => search::run(host, parse(&arguments)?).await,
        "fetch" => web::fetch::run(host, parse(&arguments)?).await,
        "web_search" => web::search::run(host, parse(&arguments)?).await,
        "job" => job::run(host, parse(&arguments)?).await,
        _ if let Some(ran) = extended::call(host, &name, &arguments, is_use).await => ran,
        _ if is_use => Ok(Done::void(
            "the catalog has no such ID; find one with `discover`",
        )),
        _ => {
            let names: Vec<String> = listed().into_iter().map(|tool| tool.name).collect();
            let (name, names) = (crate::text::one_line(&name, 60), names.join(", "));
            Ok(Done::void(format!(
                "there is no tool {name:?}; the tools are {names}"
            )))
        }
    }
}

/// A null argument is one that was left out.
fn parse<T: DeserializeOwned>(arguments: &Map<String, Value>) -> Result<T, Halt> {
    let mut given = arguments.clone();
    given.retain(|_, value| !value.is_null());
    serde_path_to_error::deserialize(Value::Object(given)).map_err(|error| {
        let error = crate::text::one_line(&error.to_string(), 300);
        Done::void(format!("not run: bad arguments: {error}")).into()
    })
}

fn finish(host: &mut Host, call: &Call, done: Done) -> Result<()> {
    let id = host.objective().next_evidence();
    // New words in a call that did nothing do not make it a new action.
    let digest = done.action.unwrap_or_else(|| Digest::of(&call.name));
    // A sub-agent repeats nothing by reading what another has read.
    let own = |agent: EvidenceId| Digest::of_parts([Digest::of(agent.to_string()), digest]);
    let action = Action {
        digest: host.state().acting.map_or(digest, own),
        footprint: done.footprint,
        outcome: done.outcome,
        failure: done.failure,
        rewrote: done.rewrote,
        altered: done.altered,
        agent: host.state().acting,
        waited_ms: done.waited.as_millis() as u64,
    };
    let mut facts = [vec![Fact::Returned(action)], done.facts].concat();
    if host.state().conversation.open.len() == 1 {
        facts.push(Fact::TurnEnded);
    }
    let step = Step::Returned {
        text: format!("[{id}] {}", done.text),
        wrote: done.wrote,
        image: done.image,
        delegated: done.delegated,
    };
    host.record(step, &facts)?;
    host.emit(Event::CallResult {
        id,
        outcome: done.outcome,
        text: &done.text,
    });
    Ok(())
}
