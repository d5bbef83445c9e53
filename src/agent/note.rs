//! What the host tells the model between turns. A note goes at the end of the conversation, so
//! that all before it stays as it was.

use std::fmt::Write;
use std::time::{Duration, Instant};

use super::cycle::Cycle;
use super::schema;
use crate::event::Event;
use crate::model::ModelError;
use crate::objective::{Criterion, Decision, Delivery, Objection, Rung, Source, Verdict};
use crate::text::{count, ends, one_line};

/// Fewer turns than this are worth counting down.
const LAST_TURNS: u32 = 10;

const UNCHECKED: &str = "You changed files, and no criterion checks them. Add one with `objective`; or, \
    if nothing can check them, answer again.";

pub const RESUMED: &str =
    "[host] The run stopped, and goes on now. Files may have changed meanwhile.";

pub fn compose(
    cycle: &Cycle,
    decision: Decision,
    by_schema: Option<&schema::Turn>,
) -> Option<String> {
    if let Decision::NoDelta(rung) = decision {
        cycle.host.emit(Event::NoDelta { rung });
    }
    let (unchecked, open, left) = match by_schema {
        Some(turn) => (schema::UNCHECKED, turn.task_again(&cycle.host), None),
        None => (UNCHECKED, open_criteria(cycle), bounds(cycle)),
    };
    let objection = cycle.objection.map(|objection| match objection {
        Objection::Unmet => "Your answer is not accepted, because a check does not pass.",
        Objection::Unchecked => unchecked,
    });
    let lines = [
        objection.map(String::from),
        cycle.host.objective().misfit.as_deref().map(misfits),
        open,
        advice(decision).map(String::from),
        left,
    ];
    let lines: Vec<String> = lines.into_iter().flatten().collect();
    (!lines.is_empty()).then(|| format!("[host] {}", lines.join("\n")))
}

pub fn unusable(error: &ModelError) -> String {
    format!(
        "[host] Nothing came of your last reply: {error}. Try again, in smaller steps if it was long."
    )
}

fn misfits(errors: &str) -> String {
    format!(
        "Your answer is not accepted. Give it again as JSON alone that fits the schema, and \
         correct this:\n{errors}"
    )
}

fn open_criteria(cycle: &Cycle) -> Option<String> {
    let (state, objective) = (cycle.host.state(), cycle.host.objective());
    let mut text = String::new();
    for criterion in objective.unmet() {
        let _ = write!(text, "\nOpen: {}", name(criterion));
        let Some(verdict) = objective.verdict(criterion) else {
            continue;
        };
        text += meaning(criterion, verdict);
        let output = state.checks.get(&criterion.id);
        if let Some(output) = output.filter(|output| !output.told || cycle.objection.is_some()) {
            // The window may have proved smaller since the check ran.
            let _ = write!(text, "\n{}", ends(&output.text, cycle.host.shown() + 500));
        }
    }
    for criterion in objective.contract.criteria().filter(|c| objective.holds(c)) {
        let output = state
            .checks
            .get(&criterion.id)
            .filter(|output| !output.told);
        if let Some(output) = output.filter(|_| criterion.source != Source::User) {
            let _ = write!(
                text,
                "\nHolds: {}: {}",
                name(criterion),
                one_line(&output.text, 200)
            );
        }
    }
    (!text.is_empty()).then(|| text.trim_start().into())
}

fn name(criterion: &Criterion) -> String {
    let description = one_line(&criterion.description, 400);
    match criterion.source {
        Source::User => format!("{} `{description}`", criterion.id),
        _ => format!("{} {description}", criterion.id),
    }
}

fn meaning(criterion: &Criterion, verdict: Verdict) -> &'static str {
    match (verdict, criterion.source) {
        (Verdict::VerifierInvalid, Source::Model) => {
            ": verifier_invalid. Repair the check with `objective`; do not redo the work."
        }
        (Verdict::VerifierInvalid, _) => ": verifier_invalid, which says nothing of the work.",
        (Verdict::Inconclusive, _) => ": inconclusive, which says nothing of the work.",
        _ => " fails.",
    }
}

fn advice(decision: Decision) -> Option<&'static str> {
    Some(match decision {
        Decision::DeliverDue(Delivery::Closing) => {
            "Every check passes, and tool use has ended. Give your answer now."
        }
        Decision::DeliverDue(_) => "Every criterion holds. If the task is done, give your answer.",
        Decision::NoDelta(Rung::Scrutiny) => {
            "You are repeating yourself, with no progress. Look again at what the results say."
        }
        Decision::NoDelta(_) => {
            "Still no progress. Take a different action, or use `ask` or `blocked`, or the run pauses."
        }
        _ => return None,
    })
}

fn bounds(cycle: &Cycle) -> Option<String> {
    let turns = Some(cycle.turns_left()).filter(|left| *left < LAST_TURNS);
    let time = cycle.deadline.map(|deadline| {
        let left = deadline.saturating_duration_since(Instant::now());
        humantime::format_duration(Duration::from_secs(left.as_secs())).to_string()
    });
    let left = turns
        .map(|left| count(left as usize, "turn"))
        .into_iter()
        .chain(time);
    let left: Vec<String> = left.collect();
    (!left.is_empty()).then(|| format!("Left: {}.", left.join(", ")))
}
