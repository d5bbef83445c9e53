//! `blocked`: end the run on a blocker that a result shows.

use serde::Deserialize;
use serde_json::json;

use super::done::{Done, Ran};
use super::host::Host;
use crate::model::ToolSpec;
use crate::objective::{Claim, EvidenceId, Fact};

#[derive(Deserialize)]
pub struct Args {
    reason: String,
    evidence_ids: Vec<String>,
}

pub fn spec() -> ToolSpec {
    super::spec(
        "blocked",
        "Stop because something outside your control prevents the task. Say what would lift it, \
         and cite failed or refused results, such as r3.",
        &["reason", "evidence_ids"],
        json!({
            "reason": {"type": "string"},
            "evidence_ids": {"type": "array", "items": {"type": "string"}},
        }),
    )
}

pub fn run(host: &Host, args: Args) -> Ran {
    let (objective, conversation) = (host.objective(), &host.state().conversation);
    let cited = args
        .evidence_ids
        .iter()
        .filter_map(|id| conversation.evidence(id));
    let evidence: Vec<EvidenceId> = cited.filter(|id| objective.shows_a_blocker(*id)).collect();
    if evidence.is_empty() {
        let failed = objective.blockers().take(5);
        let failed: Vec<String> = failed.map(|id| id.to_string()).collect();
        let advice = match failed.is_empty() {
            true => "None has failed so far: try the task, or `ask`".into(),
            false => format!("Those that failed are {}", failed.join(", ")),
        };
        let text = format!("not accepted: cite a result that failed or was refused. {advice}.");
        return Ok(Done::void(text));
    }
    let claim = Claim {
        reason: args.reason,
        evidence,
    };
    Ok(Done::ok("The run stops as blocked.").with([Fact::Blocked(claim)]))
}
