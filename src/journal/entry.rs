//! One line of a journal. This is a stored format: add optional fields, and change nothing else
//! without a new schema version and a migration.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::attachment::Attachment;
use super::child::ChildStep;
use super::history::Summary;
use super::report::Report;
use crate::config::{Actions, ModelOptions, RunOptions};
use crate::model::{Image, Reply, ToolSpec, Usage};
use crate::objective::{CriterionId, EvidenceId, Fact, Signal};
use crate::workspace::Guarded;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Milliseconds since 1970.
    pub at: u64,
    pub step: Step,
    /// What the step means for the objective. They share its line, so a crash cannot part them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<Fact>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<Signal>,
}

impl Entry {
    pub fn now(step: Step, facts: Vec<Fact>) -> Self {
        Self {
            at: super::now(),
            step,
            facts,
            signals: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A request. A run that follows up another holds that one's entries before this.
    Requested(Request),
    /// Files that came with the request, or with an answer.
    Attached(Vec<Attachment>),
    /// A process takes the run up.
    Began(Box<Settings>),
    /// The model is opened. Its URL is without credentials.
    Chose {
        model: String,
        base_url: Option<String>,
    },
    Guarded(Guarded),
    /// The conversation starts, or starts over before the model's first reply.
    Opened {
        /// Left out where the last one stays, as in a follow-up.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opening: Option<Opening>,
        message: String,
    },
    /// The conversation starts afresh with this message, to fit the window.
    Compacted {
        message: String,
        /// A new one, if the model wrote it now.
        summary: Option<Summary>,
        /// Whether the images that the model has yet to see come along.
        #[serde(default)]
        with_images: bool,
        usage: Usage,
    },
    /// Words of the host or the user for the model.
    Told(String),
    Replied {
        reply: Reply,
        usage: Usage,
    },
    /// The model was asked, and gave nothing that can be used.
    Missed {
        usage: Usage,
    },
    /// The oldest open call is about to run.
    Dispatched,
    /// The oldest open call has its result.
    Returned {
        text: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        wrote: Option<String>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        image: Option<Image>,
        /// The task of the sub-agent that the call starts.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        delegated: Option<String>,
    },
    /// A step of the sub-agent that the call with this result started.
    Child(EvidenceId, ChildStep),
    /// Tokens that a tool spent.
    Spent(Usage),
    Checked {
        criterion: CriterionId,
        text: String,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        made: BTreeSet<String>,
    },
    /// A write goes ahead, though what it takes to undo it could not be kept.
    Lapsed,
    /// Nothing but its facts.
    Observed,
    Stopped(Box<Report>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub task: String,
    /// What came on stdin, as the model sees it.
    pub context: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub workspace: PathBuf,
    pub options: RunOptions,
    pub model: ModelOptions,
    /// The base URL was the environment's, so a resumed run looks there again.
    pub url_from_environment: bool,
}

/// What every request of a conversation starts with, kept so that an upgrade cannot change it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub system: String,
    pub tools: Vec<ToolSpec>,
    pub actions: Actions,
}
