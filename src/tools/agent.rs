//! `agent`: hand a task to a sub-agent. The call only journals the task. The loop runs the
//! sub-agents of a turn together, and puts each answer in place of its call's result.

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use crate::digest::Digest;
use crate::model::ToolSpec;

/// These speak for the whole run, or multiply its cost, so no sub-agent has them.
pub const WITHHELD: [&str; 5] = ["adjudicate", "agent", "ask", "blocked", "objective"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Args {
    task: String,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "agent",
        "Give a task to a sub-agent, and get its answer. It sees nothing of this conversation, so \
         say all that it needs. Calls in one reply run at once.",
        &["task"],
        json!({"task": {"type": "string"}}),
    )
}

pub fn run(Args { task }: Args) -> Ran {
    if task.trim().is_empty() {
        return Ok(Done::void("not run: the task is empty"));
    }
    let mut done = Done::ok("the sub-agent has not answered yet");
    done.action = Some(Digest::of_parts(["agent", task.trim()]));
    done.delegated = Some(task);
    Ok(done)
}
