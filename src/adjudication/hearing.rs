//! Asking the planner, the seats and the judge, each in a context of its own, and keeping minutes.

use std::sync::{Mutex, MutexGuard};

use futures_util::{StreamExt, stream};
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::bench::{Panel, provider};
use super::case::{Assignment, Constituents};
use super::event::Event;
use super::fault::{Code, Fault, MAX_FAULTS};
use super::finding::Finding;
use super::proceedings::{Failure, Proceedings, Role, Seat};
use super::record::{Evidence, Record};
use super::reply::{self, Rejected};
use super::schema::{self, Dialect};
use super::tap::Tap;
use super::{plan, prompt};
use crate::model::{
    Message, Model, ModelError, ModelErrorKind, Progress, Reply, Request, Schema, Usage,
};
use crate::sync::lock;

/// A request, and one more with the codes of what was wrong.
const ATTEMPTS: u32 = 2;
/// The room that one reply needs in a context, and takes up in the judge's.
const REPLY_TOKENS: usize = 256;

pub struct Hearing<'a> {
    pub record: &'a Record,
    events: &'a (dyn Fn(Event<'_>) + Sync),
    /// Outside the futures that add to it, so that it outlives an interruption.
    minutes: Mutex<Minutes>,
}

#[derive(Default)]
struct Minutes {
    proceedings: Proceedings,
    usage: Usage,
    trouble: Option<ModelError>,
}

impl<'a> Hearing<'a> {
    pub fn new(
        record: &'a Record,
        admission: Vec<Fault>,
        events: &'a (dyn Fn(Event<'_>) + Sync),
    ) -> Self {
        let mut minutes = Minutes::default();
        minutes.proceedings.admission = admission;
        Self {
            record,
            events,
            minutes: Mutex::new(minutes),
        }
    }

    pub async fn proceed(&self, panel: &Panel, concurrency: usize) {
        let Some(seats) = self.appoint(panel).await else {
            return;
        };
        self.minutes().proceedings.seats.clone_from(&seats);
        seats
            .iter()
            .for_each(|seat| (self.events)(Event::Seated(seat)));
        let sit = |at: usize| self.sit(&seats[at], &panel.seats[at]);
        stream::iter(0..seats.len())
            .for_each_concurrent(concurrency.max(1), sit)
            .await;

        let heard = self.so_far();
        if !heard.quorum(self.record).met {
            return;
        }
        let findings = Vec::from_iter(
            heard
                .findings()
                .map(|(seat, finding)| (&seat.evidence_ids[..], finding)),
        );
        let prompt = prompt::ruling(self.record, &findings);
        let whole = Vec::from_iter(&self.record.evidence);
        let ruling = self
            .find(Role::Judge, &panel.presiding, &whole, &prompt)
            .await;
        self.minutes().proceedings.ruling = ruling;
    }

    /// Whether every request will fit its model, as far as that can be told before the first.
    pub fn admit(&self, panel: &Panel) -> bool {
        let (record, model) = (self.record, panel.presiding.name());
        self.minutes().proceedings.model = Some(model.into());
        let replies = 1 + panel.seats.len();
        let mut fault = too_big(
            &panel.presiding,
            "evidence",
            &prompt::ruling(record, &[]),
            replies,
        );
        if let Constituents::Assigned(assignments) = &record.constituents {
            let mut seats = assignments.iter().zip(&panel.seats).enumerate();
            fault = fault.or_else(|| {
                seats.find_map(|(at, (seat, model))| {
                    let prompt =
                        prompt::finding(record, &record.scope(&seat.evidence_ids), &seat.focus, at);
                    too_big(
                        model,
                        &format!("constituents[{at}].evidence_ids"),
                        &prompt,
                        1,
                    )
                })
            });
        }
        if let Some(fault) = fault {
            self.refuse(fault);
            return false;
        }
        (self.events)(Event::Admitted { record, model });
        true
    }

    async fn appoint(&self, panel: &Panel) -> Option<Vec<Seat>> {
        let record = self.record;
        let (assignments, widened) = match &record.constituents {
            Constituents::Assigned(assignments) => (assignments.clone(), None),
            Constituents::Planned(_) => self.plan(&panel.presiding).await?,
        };
        let seats = assignments.into_iter().zip(&panel.seats).enumerate();
        let seats = seats.map(|(at, (assignment, model))| Seat {
            seat: at + 1,
            evidence_ids: Vec::from_iter(
                record
                    .scope(&assignment.evidence_ids)
                    .iter()
                    .map(|item| item.id.clone()),
            ),
            focus: assignment.focus,
            widened: widened == Some(at),
            model: model.name().into(),
            finding: None,
        });
        Some(seats.collect())
    }

    /// The assignments, and which of them the host widened.
    async fn plan(&self, model: &Model) -> Option<(Vec<Assignment>, Option<usize>)> {
        let record = self.record;
        let read = |text: &str| {
            let assignments = reply::plan(text)?;
            let faults = plan::check(record, &assignments, "assignments");
            if faults.is_empty() {
                Ok(assignments)
            } else {
                Err(faults)
            }
        };
        let schema = |_: &[Fault]| schema::plan(record, dialect(model));
        let mut assignments = self
            .obtain(Role::Planner, model, &prompt::plan(record), schema, read)
            .await?;
        let widened = plan::seat_to_widen(record, &assignments);
        if let Some(at) = widened {
            assignments[at].evidence_ids = record.ids();
        }
        Some((assignments, widened))
    }

    async fn sit(&self, seat: &Seat, model: &Model) {
        let (at, scope) = (seat.seat - 1, self.record.scope(&seat.evidence_ids));
        let prompt = prompt::finding(self.record, &scope, &seat.focus, at);
        let finding = self
            .find(Role::Seat(seat.seat), model, &scope, &prompt)
            .await;
        self.minutes().proceedings.seats[at].finding = finding;
    }

    async fn find(
        &self,
        role: Role,
        model: &Model,
        scope: &[&Evidence],
        prompt: &str,
    ) -> Option<Finding> {
        let read = |text: &str| {
            let finding = reply::finding(text)?;
            let faults = finding.check(self.record, scope);
            if faults.is_empty() {
                Ok(finding)
            } else {
                Err(faults)
            }
        };
        // Behind an unknown server may be a small model; a misquote is the sign.
        let schema = |faults: &[Fault]| {
            let misquoted = faults.iter().any(|fault| fault.code == Code::QuoteNotFound);
            let dialect = dialect(model);
            schema::finding(
                self.record,
                scope,
                dialect,
                misquoted || dialect == Dialect::Grammar,
            )
        };
        let finding = self.obtain(role, model, prompt, schema, read).await?;
        (self.events)(Event::Found {
            role,
            finding: &finding,
        });
        Some(finding)
    }

    /// Asks until `read` takes a reply. A second request is a fresh context too: it has the faults
    /// of the first reply, and none of its words.
    async fn obtain<T>(
        &self,
        role: Role,
        model: &Model,
        prompt: &str,
        schema: impl Fn(&[Fault]) -> Value,
        read: impl Fn(&str) -> Result<T, Vec<Fault>>,
    ) -> Option<T> {
        let mut faults = Vec::new();
        for attempt in 1..=ATTEMPTS {
            let prompt = prompt::with_faults(prompt, &faults);
            let reply = match self.ask(role, model, prompt, &schema(&faults)).await {
                Ok(reply) => reply,
                Err(error) => {
                    self.lose(role, attempt, error);
                    return None;
                }
            };
            faults = match read(&reply.text) {
                _ if !reply.calls.is_empty() => vec![Code::ToolCall.at("reply")],
                Ok(valid) => return Some(valid),
                Err(faults) => faults,
            };
            faults.truncate(MAX_FAULTS);
            self.fail(Failure {
                role,
                attempt,
                faults: faults.clone(),
                response: Some(Rejected::of(&reply.text)),
            });
        }
        None
    }

    async fn ask(
        &self,
        role: Role,
        model: &Model,
        prompt: String,
        schema: &Value,
    ) -> Result<Reply, ModelError> {
        let schema = to_raw_value(schema).expect("a JSON value");
        let name = match role {
            Role::Seat(_) => "finding",
            Role::Judge => "ruling",
            Role::Planner | Role::Host => "plan",
        };
        let request = Request {
            system: prompt::SYSTEM,
            messages: &[Message::User(prompt)],
            schema: Some(Schema {
                name,
                schema: &schema,
            }),
            // Hosted reasoning models refuse any temperature.
            temperature: (dialect(model) == Dialect::Grammar).then_some(0.0),
            ..Request::default()
        };
        let mut tap = Tap::default();
        let mut listen = |progress: Progress<'_>| match progress {
            Progress::Text(piece) => tap
                .feed(piece)
                .iter()
                .for_each(|line| (self.events)(Event::Said { role, line })),
            Progress::Retry { cause, .. } => {
                tap = Tap::default();
                (self.events)(Event::Waiting { role, cause });
            }
            Progress::Reasoning(_) => {}
        };
        let answered = model.ask(&request, &mut listen).await?;
        self.spend(answered.usage);
        Ok(answered.reply)
    }

    /// Runs `work`, unless `stop` comes first.
    pub async fn until<T>(
        &self,
        stop: impl Future<Output = ()>,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        tokio::select! {
            biased;
            () = stop => {
                self.interrupt();
                None
            }
            done = work => Some(done),
        }
    }

    pub fn interrupt(&self) {
        self.minutes().proceedings.interrupted = true;
    }

    pub fn refuse(&self, fault: Fault) {
        self.minutes().proceedings.admission.push(fault);
    }

    /// Notes a request that the model layer gave up on, after retries of its own.
    pub fn lose(&self, role: Role, attempt: u32, error: ModelError) {
        let fault = match error.kind {
            ModelErrorKind::Overflow { .. } => Code::TooBigForModel.at("request"),
            ModelErrorKind::Truncated | ModelErrorKind::Refused | ModelErrorKind::Malformed => {
                Code::UnusableReply.at("reply")
            }
            _ => Code::ProviderError.at("reply"),
        };
        self.fail(Failure {
            role,
            attempt,
            faults: vec![fault],
            response: None,
        });
        self.spend(error.usage);
        self.minutes().trouble = Some(error);
    }

    fn spend(&self, usage: Usage) {
        self.minutes().usage += usage;
        (self.events)(Event::Spent(usage));
    }

    fn fail(&self, failure: Failure) {
        (self.events)(Event::Failed(&failure));
        self.minutes().proceedings.failures.push(failure);
    }

    pub fn so_far(&self) -> Proceedings {
        self.minutes().proceedings.clone()
    }

    pub fn close(&self) -> (Proceedings, Usage, Option<ModelError>) {
        let mut minutes = std::mem::take(&mut *self.minutes());
        minutes
            .proceedings
            .failures
            .sort_by_key(|failure| (failure.role, failure.attempt));
        (minutes.proceedings, minutes.usage, minutes.trouble)
    }

    fn minutes(&self) -> MutexGuard<'_, Minutes> {
        lock(&self.minutes)
    }
}

fn dialect(model: &Model) -> Dialect {
    match provider(model.name()) {
        "ollama" | "local" => Dialect::Grammar,
        _ => Dialect::Portable,
    }
}

/// The estimate is low, so that it holds no record that would fit; the provider refuses the rest.
fn too_big(model: &Model, field: &str, prompt: &str, replies: usize) -> Option<Fault> {
    let context = model.context_size()? as usize;
    let tokens = (prompt::SYSTEM.len() + prompt.len()) / 4 + replies * REPLY_TOKENS;
    let cause = || {
        format!(
            "it needs about {tokens} tokens, and {} takes {context}",
            model.name()
        )
    };
    (tokens > context).then(|| Code::TooBigForModel.at(field).because(cause()))
}
