//! What a tool gives back. A tool that fails gives a value too; only the host's own faults are errors.

use std::time::Duration;

use crate::digest::Digest;
use crate::error::{Error, shortage};
use crate::model::Image;
use crate::objective::intent::Footprint;
use crate::objective::{Fact, Outcome};

pub type Ran = Result<Done, Halt>;

#[derive(Debug)]
pub struct Done {
    pub outcome: Outcome,
    pub text: String,
    /// What was asked for. Without it, any two calls of the tool are the same action.
    pub action: Option<Digest>,
    pub footprint: Footprint,
    pub failure: Option<Digest>,
    pub rewrote: Option<Digest>,
    pub altered: bool,
    pub waited: Duration,
    pub wrote: Option<String>,
    pub image: Option<Image>,
    /// The task of a sub-agent to start.
    pub delegated: Option<String>,
    pub facts: Vec<Fact>,
}

impl Done {
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        Self {
            outcome,
            text: text.into(),
            action: None,
            footprint: Footprint::Reads,
            failure: None,
            rewrote: None,
            altered: false,
            waited: Duration::ZERO,
            wrote: None,
            image: None,
            delegated: None,
            facts: Vec::new(),
        }
    }

    pub fn ok(text: impl Into<String>) -> Self {
        Self::new(Outcome::Succeeded, text)
    }

    pub fn failed(cause: impl std::fmt::Display) -> Self {
        Self::new(Outcome::Failed, format!("error: {cause}"))
    }

    pub fn void(text: impl Into<String>) -> Self {
        Self::new(Outcome::Void, text)
    }

    pub fn of(mut self, action: Digest) -> Self {
        self.action = Some(action);
        self
    }

    pub fn with(mut self, facts: impl IntoIterator<Item = Fact>) -> Self {
        self.facts.extend(facts);
        self
    }
}

/// Why a tool did not get to its end.
#[derive(Debug)]
pub enum Halt {
    Early(Box<Done>),
    Fatal(Error),
}

impl Halt {
    /// A shortage of the machine's ends the cycle, since no words of the model can make up for it.
    pub fn of_io(what: &str, cause: &std::io::Error) -> Self {
        let text = format!("{what}: {cause}");
        match shortage(cause) {
            Some(hint) => Self::Fatal(Error::failed(text).hint(hint)),
            None => Done::failed(text).into(),
        }
    }

    pub fn of(self, action: Digest) -> Self {
        match self {
            Self::Early(done) if done.action.is_none() => done.of(action).into(),
            other => other,
        }
    }
}

impl From<Done> for Halt {
    fn from(done: Done) -> Self {
        Self::Early(Box::new(done))
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}
