//! A sub-agent's conversation. Its calls are journaled as the run's own, so all else is shared.

use serde::{Deserialize, Serialize};

use super::entry::Opening;
use crate::model::{Message, Reply, Usage};

/// A stored format, like [`super::Step`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChildStep {
    Opened {
        opening: Opening,
        message: String,
    },
    Told(String),
    /// A reply with calls, which become the run's open calls.
    Replied {
        reply: Reply,
        usage: Usage,
    },
    /// What its parent is told: its answer, or why there is none.
    Ended {
        text: String,
        usage: Usage,
    },
}

/// A sub-agent that has not ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Child {
    pub task: String,
    pub opening: Option<Opening>,
    pub messages: Vec<Message>,
    pub turns: u32,
    /// The size of its conversation at its last reply, by the server's count.
    pub tokens: u64,
}
