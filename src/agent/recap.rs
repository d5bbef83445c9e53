//! The message that a fresh conversation starts with: where the run stands and how it got there, in
//! a given number of bytes. The facts come from the journal, so a summary cannot lose or bend them.
//!
//! Past turns go in as text. As turns they would need their signed reasoning, which providers bind
//! to the conversation that it was made in.

use std::collections::BTreeSet;

use crate::journal::{Moment, State, Summary};
use crate::model::Call;
use crate::objective::{EffectState, EvidenceId};
use crate::text::{count, ends, one_line};

const PREFACE: &str = include_str!("prompts/recap.txt");
/// However little room there is, the model sees this much of a result that is new to it.
const LEAST_PIECE: usize = 200;

pub struct Recap<'a> {
    state: &'a State,
    standing: String,
    /// The moments from this one on are shown whole.
    pub latest_from: usize,
    latest: String,
    /// The bytes for a summary, and for a line on each moment between it and the latest.
    pub log_room: usize,
}

impl<'a> Recap<'a> {
    pub fn new(state: &'a State, changed: &BTreeSet<String>, room: usize) -> Self {
        let standing = standing(state, changed, room / 4);
        let room = room.saturating_sub(standing.len() + PREFACE.len());
        let (latest_from, latest) = latest(state, room * 3 / 5);
        Self {
            state,
            standing,
            latest_from,
            log_room: room.saturating_sub(latest.len()),
            latest,
        }
    }

    /// Whether dropping old output is not enough, and whole steps would be lost.
    pub fn wants_summary(&self) -> bool {
        let summary = &self.state.history.summary;
        let lines = self.log(summary).map(|line| line.len() + 1);
        summary.text.len() + lines.sum::<usize>() > self.log_room
    }

    /// With a new summary, or else with the last.
    pub fn write(&self, new: Option<&Summary>) -> String {
        let summary = new.unwrap_or(&self.state.history.summary);
        let account = ends(&summary.text, self.log_room * 2 / 3);
        let log = Vec::from_iter(self.log(summary));
        let log = newest(log, self.log_room.saturating_sub(account.len()));
        let sections = [
            titled("Your summary of the work before", &account),
            titled("Earlier steps, without their output", &log),
            titled("The latest steps", &self.latest),
        ];
        format!("\n\n{PREFACE}{}{}", self.standing, sections.concat())
    }

    fn log(&self, summary: &Summary) -> impl Iterator<Item = String> {
        (summary.moments..self.latest_from).flat_map(|at| briefly(self.state, at))
    }
}

fn titled(title: &str, body: &str) -> String {
    match body.trim() {
        "" => String::new(),
        body => format!("\n{title}:\n{body}\n"),
    }
}

/// The last lines that fit, and how many do not.
fn newest(lines: Vec<String>, mut room: usize) -> String {
    let mut fits = |line: &&String| {
        let left = room.checked_sub(line.len() + 1);
        left.map(|left| room = left).is_some()
    };
    let lost = lines.len() - lines.iter().rev().take_while(&mut fits).count();
    let note = (lost > 0).then(|| format!("({} left out)\n", count(lost, "older line")));
    note.unwrap_or_default() + &lines[lost..].join("\n")
}

/// The contract, the ledger and the changed files. Open checks are left to the note that follows.
fn standing(state: &State, changed: &BTreeSet<String>, room: usize) -> String {
    let (objective, contract) = (&state.objective, &state.objective.contract);
    let told_later = |id| objective.unmet().any(|open| open.id == id);
    let criteria = contract.criteria().filter(|c| !told_later(c.id)).map(|c| {
        let standing = if objective.holds(c) {
            "holds"
        } else {
            "has no check"
        };
        format!("{} {standing}: {}", c.id, one_line(&c.description, 200))
    });
    let noted = |label: &str, text: &String| format!("{label}: {}", one_line(text, 200));
    let exclusions = contract.exclusions.iter().map(|it| noted("Excluded", it));
    let unknowns = contract.unknowns.iter().map(|it| noted("Unknown", it));

    let mut effects = Vec::from_iter(objective.ledger.all());
    effects.retain(|effect| effect.fate.state() != EffectState::Absent);
    // The last are the last to be left out.
    effects.sort_by_key(|effect| (effect.is_in_question(), effect.made.url.is_some()));
    let effects = effects.into_iter().map(|effect| {
        let url = effect
            .made
            .url
            .as_ref()
            .map(|url| format!(". Its URL: {url}"));
        let (name, fate) = (one_line(&effect.to_string(), 200), effect.fate.describe());
        format!(
            "{name}, by [{}], is {fate}{}",
            effect.by,
            url.unwrap_or_default()
        )
    });
    let files = changed.iter().map(|name| one_line(name, 200));

    let sections: [(_, Vec<String>); 3] = [
        (
            "The objective",
            unknowns.chain(exclusions).chain(criteria).collect(),
        ),
        ("External effects so far", effects.collect()),
        ("Files that you have changed", files.collect()),
    ];
    let share = room
        / sections
            .iter()
            .filter(|(_, lines)| !lines.is_empty())
            .count()
            .max(1);
    sections
        .map(|(title, lines)| titled(title, &newest(lines, share)))
        .concat()
}

/// As many whole moments as fit. The last is always among them, cut to fit if it must be.
fn latest(state: &State, room: usize) -> (usize, String) {
    let history = &state.history;
    let (mut from, mut text) = (history.moments.len(), String::new());
    let is_turn = |moment: &Moment| matches!(moment, Moment::Turn { .. });
    let last_turn = history.moments.iter().rposition(is_turn).unwrap_or(from);
    for at in (history.summary.moments..from).rev() {
        let mut shown = fully(state, at, usize::MAX);
        if text.len() + shown.len() > room {
            if at < last_turn {
                break;
            }
            let mut piece = room;
            while shown.len() > room && piece > LEAST_PIECE {
                piece = (piece * 3 / 4).max(LEAST_PIECE);
                shown = fully(state, at, piece);
            }
            shown = ends(&shown, room.max(3 * LEAST_PIECE)).into_owned();
        }
        (from, text) = (at, shown + &text);
    }
    (from, text)
}

/// A moment with at most `piece` bytes of each of its texts.
fn fully(state: &State, at: usize, piece: usize) -> String {
    let (text, calls) = match &state.history.moments[at] {
        Moment::User(text) => {
            return user(state, at, &ends(text, piece)).unwrap_or_default() + "\n";
        }
        Moment::Turn { text, calls, first } => (text, results(state, calls, *first)),
    };
    let said = (!text.is_empty()).then(|| format!("You said: {}\n", ends(text, piece)));
    let calls = calls.map(|(call, arguments, result)| {
        // Output is data, and must not be able to end its own frame.
        let result = ends(result, piece).replace("</result", "<\\/result");
        let (name, arguments) = (&call.name, ends(&arguments, piece));
        format!("You called {name} {arguments}\n<result>\n{result}\n</result>\n")
    });
    said.into_iter().chain(calls).collect()
}

/// A line for what was said, and one for each call, with only the first line of its result.
fn briefly(state: &State, at: usize) -> Vec<String> {
    let (text, calls) = match &state.history.moments[at] {
        Moment::User(text) => return Vec::from_iter(user(state, at, &one_line(text, 600))),
        Moment::Turn { text, calls, first } => (text, results(state, calls, *first)),
    };
    let said = (!text.is_empty()).then(|| format!("You said: {}", one_line(text, 400)));
    let calls = calls.map(|(call, arguments, result)| {
        let outcome = one_line(result.lines().next().unwrap_or_default(), 80);
        format!("{} {} -> {outcome}", call.name, one_line(&arguments, 160))
    });
    said.into_iter().chain(calls).collect()
}

/// The words of this run's user stand above with the task. A second copy would read as a new order.
fn user(state: &State, at: usize, text: &str) -> Option<String> {
    match at.checked_sub(state.history.request) {
        None => Some(format!(
            "In an earlier run, now over, the user wrote: {text}"
        )),
        Some(0) if at == 0 => None,
        Some(0) => Some("Here the user gave the present task.".into()),
        Some(_) => Some("Here the user added to the task, as shown above.".into()),
    }
}

/// Each call with its arguments and its result.
fn results<'a>(
    state: &'a State,
    calls: &'a [Call],
    first: EvidenceId,
) -> impl Iterator<Item = (&'a Call, String, &'a str)> {
    calls.iter().zip(first.index()..).map(|(call, index)| {
        let result = state.conversation.result(EvidenceId::at(index));
        let arguments = serde_json::json!(call.arguments).to_string();
        (call, arguments, result.unwrap_or_default())
    })
}
