//! A run's events as what a person sees: blocks for the transcript, and the work in hand below them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use console::Style;
use serde_json::{Map, Value};

use super::block::{ACCENT, BAD, Block, DIM, GOOD, PLAIN, WARY, brief, fit, paint};
use super::hearing::Hearing;
use super::markdown::{self, Stream};
use super::{closing, diff};
use crate::config::Grant;
use crate::error::Error;
use crate::event::Event;
use crate::journal::{ReasonKind, Report, Status};
use crate::objective::{CriterionId, EffectState, EvidenceId, Outcome};
use crate::surface::summary;
use crate::text::count;

pub const TICK: Duration = Duration::from_millis(100);
const SPINNER: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
const MOST_CRITERIA: usize = 5;
/// How many of its last lines a result shows, when it went well and when it did not.
const GOOD_LINES: usize = 3;
const BAD_LINES: usize = 8;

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

struct Call {
    id: EvidenceId,
    tool: String,
    title: String,
    details: Vec<Block>,
    hearing: Option<Hearing>,
    grant: Option<Grant>,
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
            } => work.calls.push(Call {
                id,
                tool: tool.into(),
                title: title(tool, arguments),
                details: Vec::new(),
                hearing: None,
                grant: None,
            }),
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
                let passed = outcome.satisfies();
                let mut blocks = vec![heading(passed, &format!("check {description}"), "", width)];
                blocks.extend(last_lines(text, if passed { 0 } else { BAD_LINES }));
                self.say(Kind::Steps, blocks);
            }
            Event::AgentResult {
                agent,
                answered,
                text,
            } => {
                let mut blocks = vec![heading(answered, &format!("sub-agent {agent}"), "", width)];
                blocks.extend(last_lines(
                    text,
                    if answered { GOOD_LINES } else { BAD_LINES },
                ));
                self.say(Kind::Steps, blocks);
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
    pub fn conclude(&mut self, report: &Report, offered: bool) {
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

impl Call {
    /// The report says what these said.
    fn speaks_to_the_user(&self) -> bool {
        ["ask", "blocked"].contains(&self.tool.as_str())
    }

    fn finish(self, outcome: Outcome, text: &str, width: usize) -> Vec<Block> {
        let good = outcome == Outcome::Succeeded;
        if good && self.speaks_to_the_user() {
            return Vec::new();
        }
        let output = || text.split_once('\n').map_or("", |(_status, output)| output);
        let (remark, text, lines) = match (outcome, &self.grant) {
            (Outcome::Interrupted, _) => ("stopped".into(), "", 0),
            (Outcome::Refused(_), Some(grant)) => (format!("needs {grant}"), "", 0),
            (Outcome::Exited(code), _) => (format!("exit {code}"), output(), BAD_LINES),
            (Outcome::Succeeded, _) if self.tool == "shell" => {
                (String::new(), output(), GOOD_LINES)
            }
            _ if good || self.hearing.is_some() => (String::new(), "", 0),
            _ => (String::new(), text, BAD_LINES),
        };
        let mut blocks = vec![heading(good, &self.title, &remark, width)];
        blocks.extend(last_lines(text, lines));
        blocks.extend(self.hearing.iter().flat_map(|it| it.blocks("·", width)));
        blocks.extend(self.details);
        blocks
    }
}

/// A tool that is called through `use` goes by its own name.
fn title(tool: &str, arguments: &Map<String, Value>) -> String {
    let inner = || {
        Some((
            arguments.get("id")?.as_str()?,
            arguments.get("arguments")?.as_object()?,
        ))
    };
    let (tool, arguments) = inner()
        .filter(|_| tool == "use")
        .unwrap_or((tool, arguments));
    summary::describe_call(tool.trim_start_matches("tool."), arguments)
}

fn heading(good: bool, title: &str, remark: &str, width: usize) -> Block {
    let mark = if good {
        paint(&GOOD, "✓")
    } else {
        paint(&BAD, "✗")
    };
    ending_in(&format!("{mark} {}", brief(&PLAIN, title)), remark, width)
}

/// A row whose start is cut to leave room for the remark.
fn ending_in(start: &str, remark: &str, width: usize) -> Block {
    if remark.is_empty() {
        return Block::Cut(start.into());
    }
    let remark = paint(&DIM, &format!(" · {remark}"));
    let room = width.saturating_sub(console::measure_text_width(&remark));
    Block::Cut(fit(start, room.max(width / 2)) + &remark)
}

fn last_lines(text: &str, most: usize) -> Vec<Block> {
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    let (hidden, shown) = lines.split_at(lines.len().saturating_sub(most));
    let more = format!("… {}", count(hidden.len(), "earlier line"));
    let more = (most > 0 && !hidden.is_empty()).then_some(more.as_str());
    let block = |line| Block::Cut(format!("  {}", paint(&DIM, line)));
    more.into_iter()
        .chain(shown.iter().copied())
        .map(block)
        .collect()
}
