//! What a chat is told of a run, and the host's few words of its own. Pure.

use super::ledger::{Fence, Job};
use crate::error::Result;
use crate::journal::{ReasonKind, Report, Standing, Status};
use crate::surface::summary;
use crate::text::one_line;

pub const HELP: &str = "\
Send me a task or a question. If I ask you something, your next message is the answer. \
A message while I work replaces the task.

/stop ends the task
/new starts over, with none of this conversation
/help shows this";
pub const HELP_IN_GROUP: &str = "\
Ask me with /ask and your question, or reply to a message of mine. In a group I change nothing, \
and I stay silent unless I have an answer or a question.

/stop ends your task
/new starts over, with none of your conversation";
pub const ONLY_TEXT: &str = "I can read only text.";
pub const STOPPED: &str = "Stopped. What was already done stays done.";
pub const NOTHING_TO_STOP: &str = "Nothing is running.";
pub const FRESH: &str = "Starting over. What is the task?";
pub const TOO_MUCH: &str = "Too much is waiting, so I left this message out. Send it again later.";
const CANNOT_START: &str = "I could not start. The bot's log says why.";

pub struct Reply {
    pub text: String,
    /// The next message goes to this run.
    pub waits: bool,
}

/// `vouch` takes the URLs that have no receipt out of a text. The answer has been through it.
pub fn reply(
    outcome: &Result<Report>,
    is_group: bool,
    vouch: impl Fn(&str) -> String,
) -> Option<Reply> {
    let Ok(report) = outcome else {
        let (text, waits) = (CANNOT_START.into(), false);
        return (!is_group).then_some(Reply { text, waits });
    };
    let (text, waits) = match report.status {
        Status::Verified | Status::Answered => (answer(report, is_group)?, false),
        Status::NeedsInput => {
            let question = report.question.as_ref()?;
            (vouch(&format!("{question}{}", ruling(report))), true)
        }
        _ if is_group => return None,
        _ => (vouch(&shortfall(report)), can_go_on(report)),
    };
    Some(Reply { text, waits })
}

/// How the job ended, for the operator, who also learns what a group does not.
pub fn account(job: &Job, outcome: &Result<Report>) -> String {
    let (end, cause, hint) = match (job.fence, outcome) {
        (_, Err(error)) => (
            "cannot start".into(),
            Some(error.to_string()),
            error.hint.clone(),
        ),
        (Some(Fence::Replaced), _) => ("replaced".into(), None, None),
        (Some(Fence::Cancelled), _) => ("cancelled".into(), None, None),
        (None, Ok(Report { status, reason, .. })) => {
            let (cause, hint) = reason.clone().map(|it| (it.message, it.hint)).unzip();
            (status.to_string(), cause, hint.flatten())
        }
    };
    let cause = cause.map(|it| format!(": {it}")).unwrap_or_default();
    let hint = hint.map(|it| format!(" (hint: {it})")).unwrap_or_default();
    one_line(&format!("run {} {end}{cause}{hint}", job.run), 1_000)
}

fn answer(report: &Report, is_group: bool) -> Option<String> {
    let answer = report.answer.clone().filter(|it| !it.trim().is_empty());
    if is_group {
        return answer;
    }
    let is_unchecked = report.status == Status::Answered && summary::unverified(report).is_some();
    let answer = answer.unwrap_or_else(|| match report.status {
        Status::Verified => "Every check passes.".into(),
        _ => "The model gave no answer.".into(),
    });
    Some(match is_unchecked {
        true => answer + "\n\n[Not verified: this made changes, and the bot has no --check.]",
        false => answer,
    })
}

fn shortfall(report: &Report) -> String {
    let reason = report.reason.as_ref().map_or("", |it| &it.message);
    let mut text = format!("Not done: {}", one_line(reason, 600));
    let open = (report.criteria.iter()).filter(|it| it.status == Standing::Open);
    for criterion in open.take(10) {
        text += &format!("\nStill open: {}", one_line(&criterion.description, 200));
    }
    text += &ruling(report);
    if can_go_on(report) {
        text += "\n\nWrite back to have me go on with it, or use /new for something else.";
    }
    text
}

/// How to settle an effect that is in doubt. Other hints name flags, and are for the operator.
fn ruling(report: &Report) -> String {
    let settles = |kind| matches!(kind, ReasonKind::Question | ReasonKind::EffectUnknown);
    let reason = report.reason.as_ref().filter(|it| settles(it.kind));
    let hint = reason.and_then(|it| it.hint.as_ref());
    hint.map(|hint| format!("\n[{hint}]")).unwrap_or_default()
}

/// No message can lift a refusal, so after one the next message is a task of its own.
fn can_go_on(report: &Report) -> bool {
    let kind = report.reason.as_ref().map(|it| it.kind);
    report.status != Status::Blocked || kind == Some(ReasonKind::EffectUnknown)
}
