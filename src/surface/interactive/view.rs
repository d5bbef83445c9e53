//! A run's events as what a person sees: blocks for the transcript, and the work in hand below them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use console::Style;

use super::block::{ACCENT, BAD, Block, DIM, PLAIN, WARY, brief, paint};
use super::call::{self, Call, ending_in};
use super::markdown::{self, Stream};
use super::{closing, diff};
use crate::config::Grant;
use crate::error::Error;
use crate::event::Event;
use crate::journal::{ReasonKind, Report, Status};
use crate::objective::{CriterionId, EffectState, EvidenceId};

pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MOST_CRITERIA: usize = 5;

/// Blocks of one kind stand together, and a blank line parts them from the next.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Aside,
    Words,
    Steps,
}

#[derive(Default)]
pub struct View {
    /// Not yet printed.
    transcript: Vec<Block>,
    kind: Option<Kind>,
    /// The one that last answered.
    pub model: Option<String>,
    work: Option<Work>,
    /// What the sandbox has refused in this task.
    refusals: Vec<(EvidenceId, Grant)>,
}

struct Work {
    began: Instant,
    doing: String,
    /// False when the answer may yet lose its URLs, so that only the report's is shown.
    shows_replies: bool,
    stream: Stream,
    /// The latest reply, if it was shown.
    reply: String,
    /// The innermost is last.
    calls: Vec<Call>,
    open: BTreeMap<CriterionId, String>,
    tokens: u64,
    awaits_password: bool,
    /// The latest call that tried to do anything was refused.
    just_refused: bool,
}

impl View {
    fn say(&mut self, kind: Kind, blocks: impl IntoIterator<Item = Block>) {
        let mut blocks = blocks.into_iter().peekable();
        if blocks.peek().is_some() && self.kind.replace(kind) != Some(kind) {
            self.transcript.push(Block::BLANK);
        }
        self.transcript.extend(blocks);
    }

    /// Says something that stands apart from what came before.
    pub fn aside(&mut self, blocks: impl IntoIterator<Item = Block>) {
        self.kind = None;
        self.say(Kind::Aside, blocks);
    }

    pub fn note(&mut self, style: &Style, text: &str) {
        self.say(Kind::Steps, Block::lines("", style, text));
    }

    pub fn complain(&mut self, error: &Error) {
        let mut blocks = Block::lines(&paint(&BAD, "error: "), &PLAIN, &error.to_string());
        blocks.extend(error.hint.iter().flat_map(|it| closing::hint(it)));
        self.aside(blocks);
    }

    pub fn take_transcript(&mut self) -> Vec<Block> {
        if let Some(settled) = self.work.as_mut().map(|work| work.stream.settled()) {
            self.say(Kind::Words, settled);
        }
        std::mem::take(&mut self.transcript)
    }

    pub fn begin(&mut self, doing: &str, shows_replies: bool) {
        self.work = Some(Work {
            began: Instant::now(),
            doing: doing.into(),
            shows_replies,
            stream: Stream::default(),
            reply: String::new(),
            calls: Vec::new(),
            open: BTreeMap::new(),
            tokens: 0,
            awaits_password: false,
            just_refused: false,
        });
    }

    pub fn set_doing(&mut self, doing: String) {
        if let Some(work) = &mut self.work {
            work.doing = doing;
        }
    }

    pub fn awaits_password(&self) -> bool {
        self.work.as_ref().is_some_and(|work| work.awaits_password)
    }

    /// How long the work in hand has taken, in whole seconds.
    pub fn clock(&self) -> String {
        self.work.as_ref().map(Work::clock).unwrap_or_default()
    }

    pub fn take(&mut self, event: Event, width: usize) {
        let Some(mut work) = self.work.take() else {
            return;
        };
        match event {
            Event::Model { name, because } => {
                if let Some(because) = because {
                    self.note(&DIM, &format!("using {name}, because {because}"));
                }
                self.model = Some(name.into());
            }
            Event::Turn { .. } => {
                self.end_stream(&mut work);
                work.doing = "thinking".into();
            }
            Event::Delta { text } if work.shows_replies => work.stream.push(text),
            Event::Reply { text, tokens, .. } => {
                if work.shows_replies {
                    if work.stream.is_empty() {
                        work.stream.push(text);
                    }
                    work.reply = text.into();
                }
                work.tokens = tokens;
                self.end_stream(&mut work);
            }
            Event::Retry { wait_ms, cause, .. } => {
                work.stream = Stream::default();
                let seconds = wait_ms as f64 / 1e3;
                self.note(&WARY, &format!("trying again in {seconds:.1} s: {cause}"));
            }
            Event::Call {
                id,
                tool,
                arguments,
            } => work.calls.push(Call::new(id, tool, arguments)),
            Event::CallResult { id, outcome, text } => {
                work.awaits_password = false;
                if let Some(call) = work.calls.pop_if(|call| call.id == id) {
                    if !call.speaks_to_the_user() {
                        work.just_refused = call.grant.is_some();
                    }
                    self.say(Kind::Steps, call.finish(outcome, text, width));
                }
            }
            Event::Elevating { command } => {
                work.awaits_password = true;
                let lead = paint(&WARY, "as root: ");
                self.say(Kind::Steps, Block::lines(&lead, &PLAIN, command));
                self.note(
                    &DIM,
                    "Any prompt below is the system's own. Ctrl-C stops the run.",
                );
            }
            Event::Elevated => work.awaits_password = false,
            Event::Criterion {
                criterion,
                holds: true,
                ..
            } => _ = work.open.remove(&criterion),
            Event::Criterion {
                criterion,
                description,
                ..
            } => {
                work.open.insert(criterion, description.into());
            }
            Event::Check { description, .. } => work.doing = format!("checking {description}"),
            Event::CheckResult {
                description,
                outcome,
                text,
                ..
            } => {
                let (title, passed) = (format!("check {description}"), outcome.satisfies());
                let text = if passed { "" } else { text };
                self.say(Kind::Steps, call::result(&title, passed, text, width));
            }
            Event::AgentResult {
                agent,
                answered,
                text,
            } => {
                let title = format!("sub-agent {agent}");
                self.say(Kind::Steps, call::result(&title, answered, text, width));
            }
            Event::Warning { text } => self.note(&WARY, &format!("warning: {text}")),
            Event::Compacted { .. } => self.note(&DIM, "shortened the conversation to fit"),
            Event::NoDelta { .. } => self.note(&DIM, "no progress: the model is told so"),
            _ => self.add_to_call(work.calls.last_mut(), event),
        }
        self.work = Some(work);
    }

    /// The events that belong to the call in hand, if there is one.
    fn add_to_call(&mut self, call: Option<&mut Call>, event: Event) {
        match (event, call) {
            (Event::Refused { id, grant }, Some(call)) => {
                call.grant = Some(grant.clone());
                self.refusals.push((id, grant.clone()));
            }
            (Event::Edited { before, after, .. }, Some(call)) => {
                call.details.extend(diff::blocks(before, after));
            }
            (Event::Hearing { role, stage, text }, Some(call)) => {
                call.hearing.get_or_insert_default().take(role, stage, text);
            }
            (Event::Notice { .. }, Some(call)) if call.hearing.is_some() => {}
            (Event::Notice { text }, _) => self.note(&DIM, text),
            (
                Event::Effect {
                    kind,
                    target,
                    state,
                    ..
                },
                call,
            ) if state != EffectState::Pending => {
                let text = brief(&WARY, &format!("{kind} {target}: {state}"));
                match call {
                    Some(call) => call.details.push(Block::led("  ", text)),
                    None => self.say(Kind::Steps, [Block::led("  ", text)]),
                }
            }
            _ => {}
        }
    }

    fn end_stream(&mut self, work: &mut Work) {
        let stream = std::mem::take(&mut work.stream);
        if !stream.is_empty() {
            self.say(Kind::Words, stream.rest());
            self.kind = None;
        }
    }

    /// The work in hand, top to bottom.
    pub fn live(&self, width: usize) -> Vec<Block> {
        let Some(work) = &self.work else {
            return Vec::new();
        };
        let mut blocks = Vec::new();
        if !work.stream.is_empty() {
            blocks.extend((!work.stream.has_given()).then_some(Block::BLANK));
            blocks.extend(work.stream.rest());
        }
        if self.kind != Some(Kind::Steps) || !blocks.is_empty() {
            blocks.push(Block::BLANK);
        }
        let frame = work.began.elapsed().as_millis() / TICK.as_millis();
        let spinner = SPINNER[frame as usize % SPINNER.len()];
        let call = work.calls.last();
        let doing = call.map_or(&work.doing, |call| &call.title);
        let doing = format!("{} {}", paint(&ACCENT, spinner), brief(&PLAIN, doing));
        blocks.push(ending_in(&doing, &work.clock(), width));
        if let Some(hearing) = call.and_then(|call| call.hearing.as_ref()) {
            blocks.extend(hearing.blocks(spinner, width));
        }
        let open = work.open.values().take(MOST_CRITERIA);
        blocks.extend(open.map(|it| Block::Cut(brief(&DIM, &format!("○ open: {it}")))));
        if let more @ 1.. = work.open.len().saturating_sub(MOST_CRITERIA) {
            blocks.push(Block::Cut(paint(&DIM, &format!("  and {more} more"))));
        }
        blocks
    }

    pub fn tokens(&self) -> u64 {
        self.work.as_ref().map_or(0, |work| work.tokens)
    }

    /// Ends work that has no report.
    pub fn end(&mut self) {
        self.work = None;
    }

    /// Shows a run's end, or that of an earlier run. A grant may be `offered` after it.
    pub fn conclude(&mut self, report: &Report, offered: Option<&Grant>) {
        let mut work = self.work.take();
        work.iter_mut().for_each(|work| self.end_stream(work));
        let shown = work.as_ref().map(|work| &work.reply);
        if let Some(answer) = report.answer.as_ref().filter(|it| Some(*it) != shown) {
            self.aside(markdown::render(answer));
        }
        if report.status.is_final() {
            self.forget_refusals();
        }
        self.aside(closing::blocks(
            report,
            work.as_ref().map(Work::clock),
            offered,
        ));
    }

    pub fn forget_refusals(&mut self) {
        self.refusals.clear();
    }

    /// What the sandbox refused, if that is where the run stands.
    pub fn refusal_behind(&self, report: &Report) -> Option<Grant> {
        use ReasonKind::{NeedsPrivilege, Network, Sandbox};
        let reason = report.reason.as_ref();
        let blocked =
            reason.is_some_and(|it| matches!(it.kind, Sandbox | Network | NeedsPrivilege));
        let gave_up = matches!(
            report.status,
            Status::Verified | Status::Answered | Status::NeedsInput | Status::Blocked
        );
        let cited =
            |(id, _): &&(EvidenceId, Grant)| reason.is_some_and(|it| it.evidence.contains(id));
        let (_, grant) = self.refusals.iter().rfind(cited).or(self.refusals.last())?;
        (blocked || (gave_up && self.work.as_ref()?.just_refused)).then(|| grant.clone())
    }
}

impl Work {
    fn clock(&self) -> String {
        humantime::format_duration(Duration::from_secs(self.began.elapsed().as_secs())).to_string()
    }
}
