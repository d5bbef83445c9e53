//! A call of an MCP server's tool, with its arguments checked and its effect accounted for.

mod result;

use serde_json::{Map, Value};

use super::done::{Done, Halt, Ran};
use super::host::Host;
use super::permit::{self, Barrier, selection};
use super::{effects, extended, placeholders};
use crate::config::SandboxMode;
use crate::digest::Digest;
use crate::extensions::{Access, Address, Fault, Server, Tool};
use crate::objective::intent::{Footprint, Identity, Intent};
use crate::objective::{Fact, Fate, Outcome, Plan, admit_effect, fingerprint};
use crate::schema::Schema;
use crate::text::{ends, nearest, one_line};

const KIND: &str = "mcp.call";

/// What the running server says of the tool counts, and never what the cache says.
pub async fn run(host: &mut Host, at: usize, name: &str, arguments: &Map<String, Value>) -> Ran {
    let check = |host: &Host, id: String| {
        let allowed = selection::allows(&host.state().settings.options, &id);
        allowed
            .then_some(())
            .ok_or_else(|| Barrier::Tool(id).refuse(host))
    };
    check(host, host.extensions.servers[at].id_of(name))?;
    let listing = match extended::ready(host, at).await {
        Ok(listing) => listing,
        Err(halt) => return unsent(host, at, name, arguments).and(Err(halt)),
    };
    let server = &host.extensions.servers[at];
    let Some(tool) = listing.tool(name) else {
        let near = nearest(name, server.handles().iter().map(String::as_str));
        let advice = near.map_or("find one with `discover`".into(), |near| {
            format!("did you mean {}?", server.id_of(near))
        });
        let (id, name) = (server.id(), one_line(name, 80));
        return Ok(Done::void(format!("{id} has no tool {name:?}; {advice}")));
    };
    let (id, access) = (server.id_of(&tool.handle), server.access(tool));
    check(host, id.clone())?;
    if is_barred(host, access) {
        return Err(Barrier::Unmarked(id).refuse(host));
    }
    let action = Digest::of_parts([&id, &canonical(arguments)]);
    let ran = match checked(host, tool, arguments.clone()) {
        Ok(arguments) => execute(host, at, tool, arguments, action).await,
        Err(done) => Ok(*done),
    };
    ran.map(|done| done.of(action))
        .map_err(|halt| halt.of(action))
}

/// An effect whose server is down enters the ledger, so that the run cannot end well without it.
fn unsent(
    host: &mut Host,
    at: usize,
    name: &str,
    arguments: &Map<String, Value>,
) -> Result<(), Halt> {
    let server = &host.extensions.servers[at];
    let listing = server.listing();
    let tool = listing.as_ref().and_then(|listing| listing.tool(name));
    let Some(tool) = tool.filter(|tool| server.access(tool) == Access::Effect) else {
        return Ok(());
    };
    let intent = intent(server, tool, &canonical(arguments));
    // What has happened already is not missing.
    if admit_effect(host.objective(), &intent, &[]).is_ok() {
        let by = host.objective().next_evidence();
        permit::record_unrun(host, &intent, by, Fate::Failed)?;
    }
    Ok(())
}

fn canonical(arguments: &Map<String, Value>) -> String {
    let mut sorted = Value::from(arguments.clone());
    sorted.sort_all_objects();
    sorted.to_string()
}

/// A tool that is idempotent still writes.
pub fn is_barred(host: &Host, access: Access) -> bool {
    host.sandbox.mode == SandboxMode::ReadOnly && access != Access::ReadOnly
}

/// A null that the schema does not take is an argument that was left out.
fn checked(
    host: &Host,
    tool: &Tool,
    mut arguments: Map<String, Value>,
) -> Result<Map<String, Value>, Box<Done>> {
    let schema = Schema::compile(&tool.parameters).map_err(Done::failed)?;
    let mut errors = schema.errors(&arguments.clone().into());
    if !errors.is_empty() {
        arguments.retain(|_, value| !value.is_null());
        errors = schema.errors(&arguments.clone().into());
    }
    if errors.is_empty() {
        return Ok(arguments);
    }
    let (errors, schema) = (errors.join("; "), tool.parameters.to_string());
    let text = format!("not run: bad arguments: {errors}\nIts arguments: {schema}");
    Err(Done::void(ends(&text, host.shown())).into())
}

async fn execute(
    host: &mut Host,
    at: usize,
    tool: &Tool,
    arguments: Map<String, Value>,
    action: Digest,
) -> Ran {
    let payload = canonical(&arguments);
    placeholders::in_command(host, &payload)?;
    let server = &host.extensions.servers[at];
    let (access, name) = (server.access(tool), server.id());
    let footprint = match access {
        Access::ReadOnly => Footprint::Reads,
        _ => Footprint::MayWrite,
    };
    let intent = (access == Access::Effect).then(|| intent(server, tool, &payload));
    let plan = Plan {
        action,
        footprint,
        intents: intent.as_slice(),
        inverses: &[],
    };
    let (by, lasting) = (host.objective().next_evidence(), false);
    let effect = (intent.as_ref()).map(|_| host.objective().ledger.next_id());
    let intended = intent.iter().cloned().map(|intent| Fact::Intended {
        intent,
        by,
        lasting,
    });
    // The footprint is only the server's word.
    host.dispatch(&plan, true, intended.collect())?;

    let limit = host.state().settings.options.command_timeout();
    let server = &mut host.extensions.servers[at];
    let (mut done, fate) = match server.call(tool, arguments, limit).await {
        Ok(answer) if answer.is_error == Some(true) => {
            (result::show(host, answer), Fate::ToolError)
        }
        Ok(answer) => (result::show(host, answer), Fate::Applied),
        Err(Fault::TimedOut(after)) => {
            let text = format!("timed out after {}", humantime::format_duration(after));
            (Done::new(Outcome::TimedOut, text), Fate::Lost)
        }
        Err(Fault::Refused(fate, why) | Fault::Broke(fate, why)) => {
            let why = result::bounded(host, &why);
            (Done::failed(format!("{name}: {why}")), fate)
        }
    };
    let fate = match fate {
        // With nothing beyond it that could have acted, the server knows that it failed.
        Fate::ToolError if tool.closed_world => Fate::Failed,
        fate => fate,
    };
    done.footprint = footprint;
    done.altered = fate == Fate::Applied && footprint != Footprint::Reads;
    if done.outcome != Outcome::Succeeded && footprint != Footprint::Reads {
        done.failure = Some(fingerprint(&done.text));
    }
    let made = None;
    host.observe(
        effect
            .map(|effect| Fact::Settled { effect, fate, made })
            .as_slice(),
    )?;
    done.text += &effects::describe(host, by);
    Ok(done)
}

/// The target has a slash in it, so that `--repeatable SERVER` covers all of its tools.
fn intent(server: &Server, tool: &Tool, payload: &str) -> Intent {
    let is_local = matches!(server.address(), Ok(Address::Program { .. }));
    Intent {
        identity: Identity {
            kind: KIND.into(),
            target: format!("{}/{}", server.name, tool.handle),
            payload: Digest::of(payload),
        },
        loopback: is_local && tool.closed_world,
    }
}
