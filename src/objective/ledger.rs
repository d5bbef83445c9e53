//! The ledger of external effects: what has happened, may have happened, or has not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::{EffectId, EvidenceId};
use super::intent::{Intent, Inverse};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Pending,
    Applied,
    /// No outcome came: a timeout, a dropped connection, a crash.
    Lost,
    /// The server reported an error that leaves open what it had done by then.
    ServerError,
    /// A tool reported an error, which does not say how far it had got.
    ToolError,
    /// The command ended without reaching it.
    NotRun,
    /// The sandbox had no network for it.
    Refused,
    /// It failed in a way that proves that nothing happened.
    Failed,
    /// It failed because nothing at that address takes it.
    Misaddressed,
    /// It was taken back on purpose.
    Undone,
    /// The process that kept it up has gone.
    Exited,
}

/// A fate as the result document tells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectState {
    Pending,
    Applied,
    Unknown,
    Absent,
}

serde_plain::derive_display_from_serialize!(EffectState);

impl Fate {
    pub fn state(self) -> EffectState {
        match self {
            Self::Pending => EffectState::Pending,
            Self::Applied => EffectState::Applied,
            Self::Lost | Self::ServerError | Self::ToolError => EffectState::Unknown,
            Self::NotRun
            | Self::Refused
            | Self::Failed
            | Self::Misaddressed
            | Self::Undone
            | Self::Exited => EffectState::Absent,
        }
    }

    /// The fate of a program that exited, or did not (`None`). `absent_on` are its harmless
    /// failures, and `statuses` are the HTTP statuses that the host saw it receive.
    pub fn of_program(code: Option<i32>, absent_on: &[i32], statuses: &[u16]) -> Self {
        let answers = || statuses.iter().filter(|status| **status >= 200);
        match answers().next_back() {
            // A redirect may come after the work is done, as in post, redirect, get.
            Some(_) if answers().any(|s| (200..304).contains(s)) => Self::Applied,
            Some(404 | 405) => Self::Misaddressed,
            Some(..500) if answers().all(|status| *status < 500) => Self::Failed,
            Some(_) => Self::ServerError,
            None => match code {
                Some(0) => Self::Applied,
                Some(126 | 127) => Self::Failed,
                Some(code) if absent_on.contains(&code) => Self::Failed,
                _ => Self::Lost,
            },
        }
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Applied => "applied",
            Self::Lost => "unknown: it may have happened",
            Self::ServerError => "unknown: the server failed, perhaps after acting",
            Self::ToolError => "unknown: the tool failed, perhaps after acting",
            Self::Refused => "absent: tools have no network",
            Self::NotRun => "absent: it did not run",
            Self::Failed | Self::Misaddressed => "absent: it failed",
            Self::Undone => "absent: it was undone",
            Self::Exited => "absent: its process has exited",
        }
    }
}

/// A process, told from a later one of the same number by when it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ProcessId {
    pub pid: i32,
    pub started: u64,
}

/// What an applied effect brought into being.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Made {
    pub url: Option<String>,
    /// A name that its program printed, such as a container's ID.
    pub handle: Option<String>,
    /// The process that keeps it up.
    pub process: Option<ProcessId>,
    /// The local port that it leads to.
    pub origin_port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Effect {
    pub id: EffectId,
    pub intent: Intent,
    pub by: EvidenceId,
    /// It lasts only as long as its process.
    pub lasting: bool,
    pub fate: Fate,
    pub made: Made,
    /// A repeat of it was refused since the user last spoke.
    pub(super) contested: bool,
    /// The user has asked for it again, so it bars nothing.
    pub(super) released: bool,
}

impl Effect {
    pub fn is_undone_by(&self, inverse: &Inverse) -> bool {
        let handle = self.made.handle.as_deref().unwrap_or_default();
        self.intent.identity.kind == inverse.kind
            && self.fate.state() != EffectState::Absent
            && !inverse.name.is_empty()
            && (self.intent.identity.target == inverse.name || handle.starts_with(&inverse.name))
    }

    /// Whether the user's next words are about this effect.
    pub fn is_in_question(&self) -> bool {
        !self.released && (self.contested || self.fate.state() == EffectState::Unknown)
    }

    fn same_target(&self, intent: &Intent) -> bool {
        let (own, other) = (&self.intent.identity, &intent.identity);
        own.kind == other.kind && own.target == other.target
    }

    pub(super) fn bars(&self, intent: &Intent) -> bool {
        let same = self.intent.identity == intent.identity;
        !self.released
            && match self.fate {
                // The calls of one command are pending together, and may differ in payload alone.
                Fate::Pending | Fate::Applied => same,
                // Most such errors ask for other arguments.
                Fate::ToolError => same,
                Fate::ServerError if self.intent.loopback => same,
                Fate::Lost | Fate::ServerError => self.same_target(intent),
                _ => false,
            }
    }
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let identity = &self.intent.identity;
        write!(f, "{} ({} {})", self.id, identity.kind, identity.target)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    effects: Vec<Effect>,
    /// How many effects belong to the runs that this one follows up.
    inherited: usize,
}

impl Ledger {
    pub fn all(&self) -> &[Effect] {
        &self.effects
    }

    /// The effects of this run, without those of the runs that it follows up.
    pub fn own(&self) -> &[Effect] {
        &self.effects[self.inherited..]
    }

    pub fn get(&self, id: EffectId) -> Option<&Effect> {
        self.effects.get(id.index())
    }

    pub fn next_id(&self) -> EffectId {
        EffectId::at(self.effects.len())
    }

    /// The first effect that keeps the run from ending well.
    pub fn unsettled(&self) -> Option<&Effect> {
        self.own().iter().find(|effect| {
            // Another effect of the same command is no second try, unless it is the same effect.
            let retries = |e: &&Effect| e.by > effect.by || e.intent == effect.intent;
            let later = || self.effects[effect.id.index() + 1..].iter().filter(retries);
            let applied = || later().filter(|e| matches!(e.fate, Fate::Applied | Fate::Undone));
            let retargeted = |e: &Effect| {
                let (own, other) = (&effect.intent.identity, &e.intent.identity);
                own.kind == other.kind && own.payload == other.payload
            };
            match effect.fate {
                Fate::Pending | Fate::Lost | Fate::ServerError | Fate::ToolError => {
                    !later().any(|e| e.same_target(&effect.intent) && e.fate != Fate::NotRun)
                }
                Fate::Refused => {
                    // It never came to the gate, which would have filled its target in.
                    let own = &effect.intent.identity;
                    let filled = |e: &Effect| {
                        own.target.contains("${") && own.kind == e.intent.identity.kind
                    };
                    !later().any(|e| {
                        (e.same_target(&effect.intent) || filled(e)) && e.fate != Fate::NotRun
                    })
                }
                _ if effect.intent.loopback => false,
                Fate::Failed => !applied().any(|e| e.same_target(&effect.intent)),
                Fate::Misaddressed => {
                    !applied().any(|e| e.same_target(&effect.intent) || retargeted(e))
                }
                _ => false,
            }
        })
    }

    /// Whether a later PUT, PATCH or DELETE has changed what this one set, so that it can be set anew.
    pub(super) fn is_superseded(&self, effect: &Effect) -> bool {
        let sets = |e: &Effect| {
            ["http.put", "http.patch", "http.delete"].contains(&e.intent.identity.kind.as_str())
                && e.fate == Fate::Applied
        };
        let (own, later) = (
            &effect.intent.identity,
            &self.effects[effect.id.index() + 1..],
        );
        let differs =
            |e: &Effect| e.intent.identity.target == own.target && e.intent.identity != *own;
        sets(effect) && later.iter().any(|e| sets(e) && differs(e))
    }

    pub(super) fn open(&mut self, intent: &Intent, by: EvidenceId, lasting: bool) {
        self.effects.push(Effect {
            id: self.next_id(),
            intent: intent.clone(),
            by,
            lasting,
            fate: Fate::Pending,
            made: Made::default(),
            contested: false,
            released: false,
        });
    }

    pub(super) fn get_mut(&mut self, id: EffectId) -> Option<&mut Effect> {
        self.effects.get_mut(id.index())
    }

    /// A new request is the user asking again, but it does not clear up a doubt.
    pub(super) fn hand_down(&mut self) {
        self.inherited = self.effects.len();
        for effect in &mut self.effects {
            effect.released |= effect.fate == Fate::Applied;
        }
    }

    pub(super) fn hear(&mut self, ruling: Option<Ruling>) {
        for effect in self.effects.iter_mut().filter(|e| e.is_in_question()) {
            let unknown = effect.fate.state() == EffectState::Unknown;
            effect.contested = false;
            match ruling {
                Some(Ruling::Again) => effect.released = true,
                Some(Ruling::Done) if unknown => effect.fate = Fate::Applied,
                _ => {}
            }
        }
    }
}

/// What the user says of the effects in question.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ruling {
    Again,
    Done,
}

impl Ruling {
    /// "Yes" is no ruling: it answers "did it arrive?" as well as "shall I resend it?".
    pub fn of(answer: &str) -> Option<Self> {
        const DENIALS: [&str; 8] = [
            "no", "not", "dont", "never", "without", "stop", "avoid", "unless",
        ];
        let answer = answer.to_lowercase().replace('’', "'");
        let words: Vec<&str> = (answer.split(|c: char| !c.is_alphanumeric() && c != '\''))
            .filter(|word| !word.is_empty())
            .collect();
        let denies = |word: &&str| DENIALS.contains(word) || word.ends_with("n't");
        // In "run the tests again", it is not the effect that is meant.
        let meant = |pair: &[&str]| {
            ["it", "that", "send", "post", "try"].contains(&pair[0]) && pair[1] == "again"
        };
        let again = words.first() == Some(&"again") || words.windows(2).any(meant);
        if words.first() == Some(&"done") {
            Some(Self::Done)
        } else if again && !words.iter().any(denies) {
            Some(Self::Again)
        } else {
            None
        }
    }
}
