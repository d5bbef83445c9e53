//! Telling work from going round in circles.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use regex_lite::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fact::{Action, Outcome};
use super::id::EvidenceId;
use super::intent::Footprint;
use crate::digest::Digest;

/// How long one action may be polled with nothing else changing.
const PATIENCE_MS: u64 = 30 * 60 * 1000;
/// A shorter wait is a busy loop.
const SHORTEST_WAIT_MS: u64 = 50;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Rung {
    /// The model is told to look again at what it is doing.
    Scrutiny,
    /// A repeated action is refused.
    Alternate,
    Pause,
}

/// The repetitions at which each rung is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limits([u32; 3]);

impl Default for Limits {
    fn default() -> Self {
        Self([2, 4, 6])
    }
}

impl Limits {
    pub const MOST: u32 = 50;

    /// Three rising numbers from 2 to [`Self::MOST`], and nothing else.
    pub fn new(limits: &[u32]) -> Option<Self> {
        let [a, b, c] = *<&[u32; 3]>::try_from(limits).ok()?;
        (2 <= a && a < b && b < c && c <= Self::MOST).then_some(Self([a, b, c]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Seen {
    outcome: Outcome,
    /// How many new edits there had been when it last ran.
    edits: u64,
    output: Option<Digest>,
    /// How many times in a row it has failed with that output.
    failures: u32,
    waited_ms: u64,
    excuse: Excuse,
}

/// Reading again what was dropped from the window is no repetition. It is excused once between
/// edits, or a loop of large reads would never end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Excuse {
    Unused,
    Open,
    Gone,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Turn {
    agent: Option<EvidenceId>,
    repeated: bool,
    novel: bool,
    progressed: bool,
    failures: u32,
}

/// How far one agent has gone round in circles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Rut {
    /// Turns of nothing but repetition, less the turns of something new between them.
    streak: u32,
    /// The longest run of one failure among the last turn's actions.
    failures: u32,
}

impl Rut {
    fn level(self) -> u32 {
        self.streak.max(self.failures)
    }

    fn follow(&mut self, turn: &Turn) {
        self.failures = turn.failures;
        if turn.progressed {
            self.streak = 0;
        } else if turn.novel {
            self.streak = self.streak.saturating_sub(1);
        } else if turn.repeated {
            self.streak += 1;
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Convergence {
    pub(super) limits: Limits,
    seen: HashMap<Digest, Seen>,
    edits: u64,
    turn: Turn,
    own: Rut,
    /// A sub-agent that is stuck costs only itself.
    children: BTreeMap<EvidenceId, Rut>,
    /// The files that have been written whole since `--until` last failed in a new way.
    rewritten: HashSet<Digest>,
    /// Whether the last new edit wrote one of them yet again.
    retried: bool,
    /// How often `--until` has then failed as before.
    retries: u32,
}

impl Convergence {
    pub fn level(&self) -> u32 {
        self.own.level()
    }

    pub fn rung(&self) -> Option<Rung> {
        self.reached(self.own)
    }

    pub fn rung_of(&self, child: EvidenceId) -> Option<Rung> {
        self.reached(*self.children.get(&child)?)
    }

    fn reached(&self, rut: Rut) -> Option<Rung> {
        let rungs = [Rung::Scrutiny, Rung::Alternate, Rung::Pause];
        let reached = self.limits.0.iter().zip(rungs);
        (reached.filter(|(limit, _)| rut.level() >= **limit))
            .map(|(_, rung)| rung)
            .next_back()
    }

    /// Whether the action has been seen, with no new edit since.
    pub fn would_repeat(&self, action: Digest) -> bool {
        (self.seen.get(&action))
            .is_some_and(|seen| seen.edits == self.edits && seen.excuse != Excuse::Open)
    }

    pub(super) fn excuse_reads(&mut self) {
        for seen in self
            .seen
            .values_mut()
            .filter(|seen| seen.excuse == Excuse::Unused)
        {
            seen.excuse = Excuse::Open;
        }
    }

    /// Takes note of an action, and says whether it was a new edit of a file.
    pub(super) fn observe(&mut self, action: &Action) -> bool {
        let earlier = self.seen.get(&action.digest);
        let is_edit = action.footprint == Footprint::Edits;
        let new_edit = (is_edit || action.altered)
            && action.outcome.may_have_acted()
            && earlier.is_none_or(|seen| !seen.outcome.may_have_acted());
        // A refusal of a repeat is not a new outcome.
        let alike = earlier.filter(|seen| {
            seen.outcome == action.outcome
                || seen.outcome.is_refusal()
                || action.outcome.is_refusal()
        });
        let repeat = alike.filter(|seen| seen.edits == self.edits && !new_edit);
        let excuse = match repeat.map(|seen| seen.excuse) {
            None | Some(Excuse::Unused) if action.footprint == Footprint::Reads => Excuse::Unused,
            _ => Excuse::Gone,
        };
        let repeat = repeat.filter(|seen| seen.excuse != Excuse::Open);
        let waited_ms = repeat.map_or(0, |seen| seen.waited_ms) + action.waited_ms;
        let polling = action.waited_ms >= SHORTEST_WAIT_MS && waited_ms < PATIENCE_MS;
        let failures = match action.failure {
            Some(_) if !polling => {
                let same = alike.filter(|seen| seen.output == action.failure);
                same.map_or(0, |seen| seen.failures) + 1
            }
            _ => 0,
        };

        self.turn.agent = action.agent;
        self.turn.repeated |= repeat.is_some() && !polling;
        self.turn.novel |= repeat.is_none();
        self.turn.progressed |= new_edit;
        self.turn.failures = self.turn.failures.max(failures);
        self.edits += u64::from(new_edit);
        if new_edit {
            self.retried = action
                .rewrote
                .is_some_and(|file| !self.rewritten.insert(file));
        }
        let seen = Seen {
            outcome: action.outcome,
            edits: self.edits,
            output: action.failure,
            failures,
            waited_ms,
            excuse,
        };
        self.seen.insert(action.digest, seen);
        new_edit && is_edit
    }

    /// An `--until` has failed. It is tried after every edit, so its failing alike says nothing
    /// while edits add up; only new attempts at the same file are repetition.
    pub(super) fn fell_short(&mut self, as_before: bool) {
        if !as_before {
            self.retries = 0;
            self.rewritten.clear();
        } else if std::mem::take(&mut self.retried) {
            self.retries += 1;
            self.own.failures = self.own.failures.max(self.retries);
        }
    }

    /// A criterion holds for the first time.
    pub(super) fn progress(&mut self) {
        self.own = Rut::default();
    }

    pub(super) fn end_turn(&mut self) {
        let turn = std::mem::take(&mut self.turn);
        match turn.agent {
            Some(child) => self.children.entry(child).or_default().follow(&turn),
            None => self.own.follow(&turn),
        }
    }

    /// A new cycle remembers what was tried, and leaves room to try something else. The user may
    /// have changed anything in between, so each action may run once more.
    pub(super) fn new_cycle(&mut self) {
        self.own.streak = self.level().min(self.limits.0[1]);
        (self.own.failures, self.retries) = (0, 0);
        self.edits += 1;
    }

    pub(super) fn forget(&mut self) {
        *self = Self {
            limits: self.limits,
            ..Self::default()
        };
    }
}

/// A digest of output with times and IDs masked. Small numbers stay: "3 failed" is not "2 failed".
pub fn fingerprint(output: &str) -> Digest {
    static NOISE: LazyLock<Regex> = LazyLock::new(|| {
        let parts = [
            r"\d\d?:\d\d:\d\d(?:[.,]\d+)?",
            r"\d+(?:\.\d+)? ?(?:[nuµm]?s|secs?|seconds?|milliseconds?)\b",
            r"(?:duration|elapsed|time|took|pid|seed)\w*[:= ]+\d+(?:\.\d+)?",
            r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
            r"0x[0-9a-f]+|[0-9a-f]{7,}|\(\d{4,}\)",
            r"tmp\.?\w{6,}|pytest-\d+",
        ];
        Regex::new(&format!("(?i){}", parts.join("|"))).expect("the pattern is valid")
    });
    Digest::of(NOISE.replace_all(output, "#").as_bytes())
}
