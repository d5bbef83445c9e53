//! What a surface hands to the agent.

use crate::config::Source;
use crate::config::mcp::Declared;
use crate::event::Sink;
use crate::journal::{Attachment, Entry, Journal, Key, Request, RunId, Settings, Store};
use crate::{exec, model};

pub struct Order {
    pub store: Store,
    pub origin: Origin,
    /// Held while the run is live. A new key is bound to the run.
    pub key: Option<Key>,
    /// With the request or the answer, and as the model will see them.
    pub attachments: Vec<Attachment>,
    /// As they are recorded.
    pub settings: Settings,
    pub model: model::Settings,
    /// The user's own effect recognisers.
    pub effects: Vec<Source>,
    /// The MCP servers of the configuration.
    pub servers: Vec<Declared>,
    pub events: Sink,
    /// What its processes get when the run is stopped.
    pub on_stop: exec::Notice,
}

pub enum Origin {
    New {
        id: RunId,
        request: Request,
        /// The entries of the run that this one follows up.
        after: Vec<Entry>,
    },
    Resumed {
        journal: Box<Journal>,
        answer: Option<String>,
    },
}

impl Order {
    pub fn id(&self) -> &RunId {
        match &self.origin {
            Origin::New { id, .. } => id,
            Origin::Resumed { journal, .. } => &journal.id,
        }
    }
}
