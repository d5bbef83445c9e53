//! `adjudicate`: put an impasse to a panel that sees the case and nothing of the conversation.
//! Its result carries no fact for the objective, so a verdict cannot satisfy a criterion.

use std::fmt::Write;
use std::fs::File;
use std::io;
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::done::{Done, Ran};
use super::host::Host;
use crate::adjudication::admission::{Frozen, Resolver, ToolResult, freeze, open_regular};
use crate::adjudication::case::{Case, EvidenceId};
use crate::adjudication::proceedings::{Hold, Role, Status};
use crate::adjudication::record::canonical_hash;
use crate::adjudication::{self, Bench, Court, DEFAULT_CONCURRENCY, Heard};
use crate::config::SandboxMode;
use crate::error::Result;
use crate::event::{Event, Stage};
use crate::journal::Step;
use crate::model::{Model, ToolSpec};
use crate::objective::Outcome;
use crate::sync::lock;
use crate::text::{ends, one_line};
use crate::workspace;

/// The most of a call's arguments that the record keeps beside its result.
const CALL_CHARS: usize = 500;

/// The rest of a case's fields are taken too. Every request pays for those that are listed here.
pub fn spec() -> ToolSpec {
    let (text, texts) = (
        json!({"type": "string"}),
        json!({"type": "array", "items": {"type": "string"}}),
    );
    let item = json!({"type": "object", "properties": {"id": text, "path": text, "content": text}});
    super::spec(
        "adjudicate",
        "Only for a real impasse that no command can settle: a fresh panel picks an outcome from \
         the evidence alone. Each item is a result's id (such as r3), a path, or your content. \
         A verdict is advice, and satisfies no criterion.",
        &["question", "outcomes", "evidence"],
        json!({
            "question": text,
            "outcomes": texts,
            "evidence": {"type": "array", "items": item},
            "rules": texts,
        }),
    )
}

pub async fn run(host: &mut Host, mut case: Case) -> Ran {
    let Some(model) = host.model.clone() else {
        return Ok(Done::void("not run: no model is open"));
    };
    // Some models fill in every field of a schema.
    for offer in &mut case.evidence {
        offer.id.take_if(|id| id.0.is_empty());
        offer.path.take_if(|path| path.is_empty());
    }
    let frozen = freeze(case, &Cited(host));
    let action = canonical_hash(&frozen.record);
    let done = match hear(host, model, frozen).await? {
        Ok(heard) => {
            announce(host, &heard);
            let text = &format!("receipt: {}", heard.path.display());
            host.emit(Event::Notice { text });
            Done::new(outcome(&heard), describe(host, &heard))
        }
        Err(error) => Done::failed(error),
    };
    Ok(done.of(action))
}

/// The outer error is the journal's, which ends the run. The inner one only fails the call.
async fn hear(host: &mut Host, model: Model, frozen: Frozen) -> Result<Result<Heard>> {
    let folder = match host.sandbox.mode {
        SandboxMode::ReadOnly => host.store.root.clone(),
        _ => host.root.clone(),
    };
    let court = Court {
        secrets: &host.secrets.clone(),
        workspace: &folder,
        bench: &Bench::only(model),
        concurrency: DEFAULT_CONCURRENCY,
        key: None,
    };
    let stop = CancellationToken::new();
    if host.spent_bound().is_some() {
        stop.cancel();
    }
    let shared = Mutex::new((host, Ok(())));
    let events = |event: adjudication::Event<'_>| {
        let (host, journaled) = &mut *lock(&shared);
        if let Some((role, stage, text)) = event.step() {
            report(host, role, stage, &text);
        }
        if let Some(text) = &event.line() {
            host.emit(Event::Notice { text });
        }
        // At once, so that it counts even if the run is stopped before the verdict.
        if let (adjudication::Event::Spent(usage), Ok(())) = (event, &journaled) {
            *journaled = host.record(Step::Spent(usage), &[]);
            if journaled.is_err() || host.spent_bound().is_some() {
                stop.cancel();
            }
        }
    };
    let heard = court.hear(frozen, &events, stop.cancelled()).await;
    let (_, journaled) = shared.into_inner().unwrap_or_else(PoisonError::into_inner);
    journaled.map(|()| heard)
}

fn report(host: &Host, role: Role, stage: Stage, text: &str) {
    let role = &role.to_string();
    host.emit(Event::Hearing { role, stage, text });
}

/// Reports how the case ended.
fn announce(host: &Host, heard: &Heard) {
    let decision = &heard.receipt.decision;
    if let Some(ruling) = heard.receipt.verdict() {
        report(host, Role::Judge, Stage::Ruled, &ruling.outcome);
        report(host, Role::Judge, Stage::Explained, &ruling.reasoning);
    } else if let Some(obstacle) = heard.obstacle() {
        report(host, Role::Host, Stage::Held, &obstacle);
    }
    for dissent in &decision.dissent {
        let text = format!("{}: {}", dissent.outcome, dissent.reasoning);
        report(host, Role::Seat(dissent.seat), Stage::Dissented, &text);
    }
    let receipt = workspace::name(&host.root, &heard.path);
    report(host, Role::Host, Stage::Filed, &receipt);
}

/// A case that the model wrote badly is no blocker.
fn outcome(heard: &Heard) -> Outcome {
    let decision = &heard.receipt.decision;
    match (decision.status, decision.held) {
        (Status::Decided | Status::InsufficientEvidence, _) => Outcome::Succeeded,
        (Status::Interrupted, _) | (_, Some(Hold::Inadmissible)) => Outcome::Void,
        (Status::Held | Status::ProviderError, _) => Outcome::Failed,
    }
}

fn describe(host: &Host, heard: &Heard) -> String {
    let decision = &heard.receipt.decision;
    let mut text = decision.status.to_string();
    if let Some(detail) = decision.outcome.clone().or_else(|| heard.obstacle()) {
        let _ = write!(text, ": {detail}");
    }
    if let Some(ruling) = heard.receipt.verdict() {
        let _ = write!(text, "\n{}", ruling.reasoning);
        for dissent in &decision.dissent {
            let (seat, outcome) = (dissent.seat, &dissent.outcome);
            let reasoning = one_line(&dissent.reasoning, 300);
            let _ = write!(text, "\ndissent: seat {seat} found {outcome}: {reasoning}");
        }
    }
    let advice = match decision.status {
        Status::Decided => "This is advice: it satisfies no criterion.",
        Status::InsufficientEvidence => "Gather the evidence that would settle it, or `ask`.",
        _ => "There is no verdict, so do not report one.",
    };
    let receipt = workspace::name(&host.root, &heard.path);
    format!(
        "{}\n{advice}\nreceipt: {receipt}",
        ends(&text, host.shown())
    )
}

/// What the model may cite: the files that `read` would give it, and this conversation's results.
struct Cited<'a>(&'a Host);

impl Resolver for Cited<'_> {
    fn open(&self, path: &str) -> io::Result<File> {
        let real = self.0.resolve(path);
        let real = real.map_err(|_| io::Error::other("it is not a path that can be read"))?;
        self.0.secrets.mind(&real);
        open_regular(&real)
    }

    fn tool_result(&self, id: &EvidenceId) -> Option<ToolResult> {
        let conversation = &self.0.state().conversation;
        let id = conversation.evidence(&id.0)?;
        let call = self.0.state().history.call(id)?;
        let arguments = Value::Object(call.arguments.clone());
        let text = conversation.result(id)?;
        Some(ToolResult {
            call: one_line(&format!("{} {arguments}", call.name), CALL_CHARS),
            text: text
                .strip_prefix(&format!("[{id}] "))
                .unwrap_or(text)
                .into(),
        })
    }
}
